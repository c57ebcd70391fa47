"""The difference of two waiting times."""

from __future__ import annotations

import math

from .._base.limits import finfo
from .._core import Tensor
from .._tensor import functions as ops
from . import constraints
from ._shared import LOC_AND_SCALE, blank
from .distribution import SCALAR, Distribution, Param, Shape, expands
from .utils import broadcast_all

__all__ = ["Laplace"]


@expands("loc scale")
class Laplace(Distribution):
    """With the density `exp(-abs(x - loc) / scale) / (2 * scale)`."""

    arg_constraints, support, has_rsample = LOC_AND_SCALE, constraints.real, True

    def __init__(self, loc: Param, scale: Param, validate_args: bool | None = None) -> None:
        self.loc, self.scale = broadcast_all(loc, scale)
        super().__init__(self.loc.shape, validate_args=validate_args)

    @property
    def mean(self) -> Tensor:
        return self.loc

    mode = mean

    @property
    def variance(self) -> Tensor:
        return 2 * self.scale.square()

    @property
    def stddev(self) -> Tensor:
        return math.sqrt(2) * self.scale

    def rsample(self, sample_shape: Shape = SCALAR) -> Tensor:
        draws = blank(self.loc, self.scale, self._extended_shape(sample_shape))
        draws.uniform_(finfo(draws.dtype).eps - 1, 1)
        return self.loc + self.scale * (-draws.abs()).log1p().copysign(draws)

    def log_prob(self, value: Tensor) -> Tensor:
        if self._validate_args:
            self._validate_sample(value)
        return -(2 * self.scale).log() - (value - self.loc).abs() / self.scale

    def cdf(self, value: Tensor) -> Tensor:
        if self._validate_args:
            self._validate_sample(value)
        offset = (value - self.loc) / self.scale
        tail = ops.where(offset < 0, offset, -offset).exp() / 2
        return ops.where(offset < 0, tail, 1 - tail)

    def icdf(self, value: Tensor) -> Tensor:
        is_low = value < 0.5
        depth = (2 * ops.where(is_low, value, 1 - value)).log()
        return self.loc + self.scale * ops.where(is_low, depth, -depth)

    def entropy(self) -> Tensor:
        return 1 + (2 * self.scale).log()
