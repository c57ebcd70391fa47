"""Layers whose weights are quantized."""

from ...._base.lazy import on_first_use
from ...._base.stored_names import publish
from ..._layers import Embedding
from . import dynamic

__all__ = ["Embedding"]
__getattr__, __dir__ = on_first_use(__name__)
publish(globals(), __all__)
