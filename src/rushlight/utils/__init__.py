"""Tools around training, and for exchanging tensors."""

from . import checkpoint, dlpack

__all__ = ["checkpoint", "dlpack"]
