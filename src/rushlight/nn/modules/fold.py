"""Images as columns of windows, and back."""

from __future__ import annotations

from typing import Any

from ..._base.forwarding import forwarded
from ..._core import Tensor
from .. import functional as F
from ._layer import Layer

__all__ = ["Fold", "Unfold"]


class Fold(Layer):
    """functional.fold() as a layer."""

    _shown = "output_size kernel_size dilation padding stride"

    def __init__(
        self,
        output_size: Any,
        kernel_size: Any,
        dilation: Any = 1,
        padding: Any = 0,
        stride: Any = 1,
    ) -> None:
        super().__init__(**forwarded(locals()))

    def forward(self, input: Tensor) -> Tensor:
        return F.fold(
            input, self.output_size, self.kernel_size, self.dilation, self.padding, self.stride
        )


class Unfold(Layer):
    """functional.unfold() as a layer."""

    _shown = "kernel_size dilation padding stride"

    def __init__(
        self, kernel_size: Any, dilation: Any = 1, padding: Any = 0, stride: Any = 1
    ) -> None:
        super().__init__(kernel_size=kernel_size, dilation=dilation, padding=padding, stride=stride)

    def forward(self, input: Tensor) -> Tensor:
        return F.unfold(input, self.kernel_size, self.dilation, self.padding, self.stride)
