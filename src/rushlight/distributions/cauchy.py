"""The ratio of two normal variates."""

from __future__ import annotations

import math

from .._core import Tensor
from .._tensor import functions as ops
from . import constraints
from ._shared import LOC_AND_SCALE, blank, filled
from .distribution import SCALAR, Distribution, Param, Shape, expands
from .utils import broadcast_all

__all__ = ["Cauchy"]


@expands("loc scale")
class Cauchy(Distribution):
    """With the median `loc`, and half its mass within `scale` of that."""

    arg_constraints, support, has_rsample = LOC_AND_SCALE, constraints.real, True

    def __init__(self, loc: Param, scale: Param, validate_args: bool | None = None) -> None:
        self.loc, self.scale = broadcast_all(loc, scale)
        super().__init__(self.loc.shape, validate_args=validate_args)

    @property
    def mean(self) -> Tensor:
        return filled(self.loc, self._batch_shape, math.nan)

    @property
    def mode(self) -> Tensor:
        return self.loc

    @property
    def variance(self) -> Tensor:
        return filled(self.loc, self._batch_shape, math.inf)

    def rsample(self, sample_shape: Shape = SCALAR) -> Tensor:
        noise = blank(self.loc, self.scale, self._extended_shape(sample_shape)).cauchy_()
        return self.loc + noise * self.scale

    def log_prob(self, value: Tensor) -> Tensor:
        if self._validate_args:
            self._validate_sample(value)
        return self.scale.log() - 2 * (value - self.loc).hypot(self.scale).log() - math.log(math.pi)

    def cdf(self, value: Tensor) -> Tensor:
        if self._validate_args:
            self._validate_sample(value)
        return self.scale.atan2(self.loc - value) / math.pi

    def icdf(self, value: Tensor) -> Tensor:
        is_low = value < 0.5
        tail = ops.where(is_low, value, 1 - value)
        distance = (math.pi * (0.5 - tail)).sin() / (math.pi * tail).sin()
        return self.loc + self.scale * ops.where(is_low, -distance, distance)

    def entropy(self) -> Tensor:
        return self.scale.log() + math.log(4 * math.pi)
