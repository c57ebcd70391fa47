"""A power of a waiting time."""

from __future__ import annotations

import math

from .._core import Tensor
from .._tensor import functions as ops
from . import constraints
from .distribution import Param, expands
from .exponential import Exponential
from .transformed_distribution import TransformedDistribution
from .transforms import AffineTransform, PowerTransform
from .utils import broadcast_all, euler_constant

__all__ = ["Weibull"]


@expands("scale concentration concentration_reciprocal")
class Weibull(TransformedDistribution):
    """With the tail `exp(-(x / scale) ** concentration)`."""

    arg_constraints = dict.fromkeys(("scale", "concentration"), constraints.positive)
    support = constraints.positive

    def __init__(
        self, scale: Param, concentration: Param, validate_args: bool | None = None
    ) -> None:
        self.scale, self.concentration = broadcast_all(scale, concentration)
        self.concentration_reciprocal = self.concentration.reciprocal()
        steps = [PowerTransform(self.concentration_reciprocal), AffineTransform(0, self.scale)]
        super().__init__(Exponential(ops.ones_like(self.scale), False), steps, validate_args)

    @property
    def mean(self) -> Tensor:
        return self.scale * (1 + self.concentration_reciprocal).lgamma().exp()

    @property
    def mode(self) -> Tensor:
        power = self.concentration_reciprocal
        return (self.scale * (1 - power).pow(power)).masked_fill(power > 1, math.nan)

    @property
    def variance(self) -> Tensor:
        power = self.concentration_reciprocal.double()
        spread = ((1 + 2 * power).lgamma() - 2 * (1 + power).lgamma()).expm1()
        return self.mean.square() * spread.to(self.concentration_reciprocal.dtype)

    def log_prob(self, value: Tensor) -> Tensor:
        if self._validate_args:
            self._validate_sample(value)
        shape, scaled = self.concentration, value / self.scale
        return (shape / self.scale).log() + (shape - 1).xlogy(scaled) - scaled.pow(shape)

    def entropy(self) -> Tensor:
        power = self.concentration_reciprocal
        return euler_constant * (1 - power) + (self.scale * power).log() + 1
