"""The size of a Cauchy variate."""

from __future__ import annotations

import math

from .._core import Tensor
from ._folded import Folded
from ._shared import filled
from .cauchy import Cauchy
from .distribution import Param, expands
from .transforms import AbsTransform

__all__ = ["HalfCauchy"]


@expands()
class HalfCauchy(Folded):
    """`abs(x)`, for `x` from `Cauchy(0, scale)`."""

    def __init__(self, scale: Param, validate_args: bool | None = None) -> None:
        super().__init__(Cauchy(0, scale, False), AbsTransform(), validate_args)

    @property
    def mean(self) -> Tensor:
        return filled(self.scale, self._batch_shape, math.inf)

    variance = mean

    def cdf(self, value: Tensor) -> Tensor:
        if self._validate_args:
            self._validate_sample(value)
        return (value / self.scale).clamp_min(0).atan() * (2 / math.pi)

    def icdf(self, prob: Tensor) -> Tensor:
        return self.scale * (math.pi / 2 * prob).sin() / (math.pi / 2 * (1 - prob)).sin()
