"""Sharing memory with other libraries through DLPack."""

from .._base.stored_names import publish
from .._tensor.dlpack import from_dlpack, to_dlpack

__all__ = ["from_dlpack", "to_dlpack"]
publish(globals(), __all__)
