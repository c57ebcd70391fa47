"""Layers that quantize their inputs as they come."""

from ...._base.stored_names import publish
from ..._layers import Linear
from ..._recurrent import GRU, LSTM

__all__ = ["GRU", "LSTM", "Linear"]
publish(globals(), __all__)
