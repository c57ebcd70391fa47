"""The handle that registering a hook returns."""

from .._base.stored_names import publish
from ..autograd._hooks import RemovableHandle

__all__ = ["RemovableHandle"]
publish(globals(), __all__)
