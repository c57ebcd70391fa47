"""Affine maps."""

from __future__ import annotations

import math
from typing import Any

from ..._core import Tensor
from .. import functional as F
from .. import init
from ._layer import Layer, reset_uniformly
from .lazy import LazyLayer

__all__ = ["Bilinear", "Identity", "LazyLinear", "Linear"]


def reset_by_fan_in(weight: Tensor, bias: Tensor | None) -> None:
    """Both are drawn evenly from within 1 / sqrt(fan in) of zero."""
    init.kaiming_uniform_(weight, a=math.sqrt(5))
    if bias is not None:
        fan_in = math.prod(weight.shape[1:])
        bound = 1 / math.sqrt(fan_in) if fan_in else 0
        init.uniform_(bias, -bound, bound)


class Identity(Layer):
    """Returns its input. It takes any arguments, so that it can stand in for any layer."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__()

    def forward(self, input: Any) -> Any:
        return input


class Linear(Layer):
    """`input @ weight.T + bias`."""

    _shown = "in_features out_features bias!"

    def __init__(
        self,
        in_features: int,
        out_features: int,
        bias: bool = True,
        device: Any = None,
        dtype: Any = None,
    ) -> None:
        super().__init__(in_features=in_features, out_features=out_features)
        self._add_weight("weight", (out_features, in_features), True, device, dtype)
        self._add_weight("bias", out_features, bias, device, dtype)
        self.reset_parameters()

    def reset_parameters(self) -> None:
        reset_by_fan_in(self.weight, self.bias)

    def forward(self, input: Tensor) -> Tensor:
        return F.linear(input, self.weight, self.bias)


class NonDynamicallyQuantizableLinear(Linear):
    """The name under which attention's output projection is printed and pickled."""


class Bilinear(Layer):
    """A learned bilinear form of two inputs for each output feature."""

    _shown = "in1_features in2_features out_features bias!"

    def __init__(
        self,
        in1_features: int,
        in2_features: int,
        out_features: int,
        bias: bool = True,
        device: Any = None,
        dtype: Any = None,
    ) -> None:
        super().__init__(
            in1_features=in1_features, in2_features=in2_features, out_features=out_features
        )
        self._add_weight("weight", (out_features, in1_features, in2_features), True, device, dtype)
        self._add_weight("bias", out_features, bias, device, dtype)
        self.reset_parameters()

    def reset_parameters(self) -> None:
        reset_uniformly(self, self.in1_features)

    def forward(self, input1: Tensor, input2: Tensor) -> Tensor:
        return F.bilinear(input1, input2, self.weight, self.bias)


class LazyLinear(LazyLayer, Linear):
    """A Linear that takes `in_features` from its first input. The other arguments are the same."""

    cls_to_become, _size_name = Linear, "in_features"

    def _size_of(self, input: Tensor) -> int:
        return input.size(-1)

    def _shapes(self) -> dict[str, tuple[int, ...]]:
        return {"weight": (self.out_features, self.in_features), "bias": (self.out_features,)}
