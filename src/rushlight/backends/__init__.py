"""Questions about PyTorch's back ends, and the switches that scripts set on them."""

from . import cuda, cudnn, mps
