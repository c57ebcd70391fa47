"""The size of a normal variate."""

from __future__ import annotations

import math

from .._core import Tensor
from ._folded import Folded
from .distribution import Param, expands
from .normal import Normal
from .transforms import AbsTransform

__all__ = ["HalfNormal"]


@expands()
class HalfNormal(Folded):
    """`abs(x)`, for `x` from `Normal(0, scale)`."""

    def __init__(self, scale: Param, validate_args: bool | None = None) -> None:
        super().__init__(Normal(0, scale, False), AbsTransform(), validate_args)

    @property
    def mean(self) -> Tensor:
        return self.scale * math.sqrt(2 / math.pi)

    @property
    def variance(self) -> Tensor:
        return self.scale.square() * (1 - 2 / math.pi)

    def cdf(self, value: Tensor) -> Tensor:
        if self._validate_args:
            self._validate_sample(value)
        return (value / (math.sqrt(2) * self.scale)).clamp_min(0).erf()

    def icdf(self, prob: Tensor) -> Tensor:
        return math.sqrt(2) * self.scale * prob.erfinv()
