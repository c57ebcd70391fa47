"""Questions about PyTorch's back ends, and the switches that scripts set on them."""

from .._base.lazy import on_first_use
from . import cuda, cudnn, mps, quantized

__getattr__, __dir__ = on_first_use(__name__)
