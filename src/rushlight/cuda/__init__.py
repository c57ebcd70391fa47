"""What programs ask before they choose a device. Tensors cannot live on a GPU, so there is none."""

from __future__ import annotations


def is_available() -> bool:
    """Whether tensors can be put on a GPU."""
    return device_count() > 0


def device_count() -> int:
    """The number of GPUs that can hold tensors."""
    return 0


def manual_seed(seed: int) -> None:
    """Seed the current GPU's generator, if there is a GPU."""


def manual_seed_all(seed: int) -> None:
    """Seed every GPU's generator."""


def empty_cache() -> None:
    """Give every GPU's unused memory back."""
