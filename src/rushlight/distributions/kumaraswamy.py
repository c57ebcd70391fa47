"""A relative of the beta distribution, with quantiles in closed form."""

from __future__ import annotations

import math

from .._core import Tensor
from .._tensor import functions as ops
from . import constraints
from ._shared import log_rising, safe_log
from .distribution import Param, expands
from .transformed_distribution import TransformedDistribution
from .transforms import AffineTransform, PowerTransform
from .uniform import Uniform
from .utils import broadcast_all, euler_constant

__all__ = ["Kumaraswamy"]


@expands("concentration1 concentration0")
class Kumaraswamy(TransformedDistribution):
    """With the distribution function `1 - (1 - x ** concentration1) ** concentration0`."""

    arg_constraints = dict.fromkeys(("concentration1", "concentration0"), constraints.positive)
    support, has_rsample = constraints.unit_interval, True

    def __init__(
        self, concentration1: Param, concentration0: Param, validate_args: bool | None = None
    ) -> None:
        a, b = self.concentration1, self.concentration0 = broadcast_all(
            concentration1, concentration0
        )
        steps = [PowerTransform(1 / b), AffineTransform(1.0, -1.0), PowerTransform(1 / a)]
        super().__init__(Uniform(ops.zeros_like(b), 1, False), steps, validate_args)

    def _log_moment(self, order: int) -> Tensor:
        power = order / self.concentration1
        return (1 + power).lgamma() - log_rising(1 + self.concentration0, power)

    @property
    def mean(self) -> Tensor:
        return self._log_moment(1).exp()

    @property
    def mode(self) -> Tensor:
        a, b = self.concentration1, self.concentration0
        return ((a - 1) / (a * b - 1)).pow(1 / a).masked_fill((a < 1) | (b < 1), math.nan)

    @property
    def variance(self) -> Tensor:
        return self._log_moment(2).exp() - self.mean.square()

    def _log_rest(self, value: Tensor) -> Tensor:
        """`log(1 - value ** concentration1)`"""
        power = value.pow(self.concentration1)
        is_small = power < 0.5
        near_one = -(self.concentration1 * ops.where(is_small, 0.5, value).log()).expm1()
        return ops.where(is_small, (-power.clamp_max(0.5)).log1p(), near_one.log())

    def _forward(self, x: Tensor) -> Tensor:
        return (-(safe_log(x) / self.concentration0).expm1()).pow(1 / self.concentration1)

    def log_prob(self, value: Tensor) -> Tensor:
        if self._validate_args:
            self._validate_sample(value)
        a, b, rest = self.concentration1, self.concentration0, self._log_rest(value)
        rest = ops.where((b == 1) & rest.isinf(), 0, rest)
        return a.log() + b.log() + (a - 1).xlogy(value) + (b - 1) * rest

    def cdf(self, value: Tensor) -> Tensor:
        if self._validate_args:
            self._validate_sample(value)
        return -(self.concentration0 * self._log_rest(value)).expm1()

    def icdf(self, value: Tensor) -> Tensor:
        return (-((-value).log1p() / self.concentration0).expm1()).pow(1 / self.concentration1)

    def entropy(self) -> Tensor:
        a, b = self.concentration1, self.concentration0
        harmonic = (b + 1).digamma() + euler_constant
        return 1 - 1 / b + (1 - 1 / a) * harmonic - a.log() - b.log()
