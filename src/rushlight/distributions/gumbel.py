"""The largest of many draws."""

from __future__ import annotations

import math

from .._base.limits import finfo
from .._core import Tensor
from .._tensor import functions as ops
from . import constraints
from ._shared import LOC_AND_SCALE
from .distribution import Param, expands
from .transformed_distribution import TransformedDistribution
from .transforms import AffineTransform, ExpTransform
from .uniform import Uniform
from .utils import broadcast_all, euler_constant

__all__ = ["Gumbel"]


@expands("loc scale")
class Gumbel(TransformedDistribution):
    """With the distribution function `exp(-exp((loc - x) / scale))`."""

    arg_constraints, support = LOC_AND_SCALE, constraints.real

    def __init__(self, loc: Param, scale: Param, validate_args: bool | None = None) -> None:
        self.loc, self.scale = broadcast_all(loc, scale)
        limits, log = finfo(self.loc.dtype), ExpTransform().inv
        base = Uniform(ops.full_like(self.loc, limits.tiny), 1 - limits.eps, False)
        steps = [log, AffineTransform(0, -1), log, AffineTransform(self.loc, -self.scale)]
        super().__init__(base, steps, validate_args)

    @property
    def mean(self) -> Tensor:
        return self.loc + self.scale * euler_constant

    @property
    def mode(self) -> Tensor:
        return self.loc

    @property
    def stddev(self) -> Tensor:
        return self.scale * (math.pi / math.sqrt(6))

    @property
    def variance(self) -> Tensor:
        return self.stddev.square()

    def log_prob(self, value: Tensor) -> Tensor:
        if self._validate_args:
            self._validate_sample(value)
        shortfall = (self.loc - value) / self.scale
        return shortfall - shortfall.exp() - self.scale.log()

    def cdf(self, value: Tensor) -> Tensor:
        if self._validate_args:
            self._validate_sample(value)
        return (-((self.loc - value) / self.scale).exp()).exp()

    def icdf(self, value: Tensor) -> Tensor:
        return self.loc - self.scale * (-value.log()).log()

    def _forward(self, x: Tensor) -> Tensor:
        return self.icdf(x)

    def entropy(self) -> Tensor:
        return self.scale.log() + (1 + euler_constant)
