"""cuDNN is never used, so its switches change nothing."""

enabled = allow_tf32 = benchmark = deterministic = False


def is_available() -> bool:
    """Always False."""
    return False


def version() -> None:
    """None, as there is no cuDNN."""
