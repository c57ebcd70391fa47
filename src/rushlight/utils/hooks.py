"""The handle that registering a hook returns."""

from ..autograd._hooks import RemovableHandle

__all__ = ["RemovableHandle"]
