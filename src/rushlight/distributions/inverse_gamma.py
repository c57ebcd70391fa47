"""The reciprocal of a gamma variate."""

from __future__ import annotations

import math

from .._core import Tensor
from .._ops.fused.densities import gamma_entropy
from .._tensor import functions as ops
from . import constraints
from .distribution import Param, expands
from .gamma import Gamma
from .transformed_distribution import TransformedDistribution
from .transforms import PowerTransform

__all__ = ["InverseGamma"]


@expands()
class InverseGamma(TransformedDistribution):
    """`1 / x`, for `x` from `Gamma(concentration, rate)`."""

    arg_constraints, support, has_rsample = Gamma.arg_constraints, constraints.positive, True
    concentration = property(lambda self: self.base_dist.concentration)
    rate = property(lambda self: self.base_dist.rate)

    def __init__(
        self, concentration: Param, rate: Param, validate_args: bool | None = None
    ) -> None:
        base = Gamma(concentration, rate, False)
        super().__init__(base, PowerTransform(base.rate.new_full((), -1)), validate_args)

    @property
    def mean(self) -> Tensor:
        return ops.where(self.concentration > 1, self.rate / (self.concentration - 1), math.inf)

    @property
    def mode(self) -> Tensor:
        return self.rate / (self.concentration + 1)

    @property
    def variance(self) -> Tensor:
        shape = self.concentration
        return ops.where(shape > 2, (self.rate / (shape - 1)).square() / (shape - 2), math.inf)

    def cdf(self, value: Tensor) -> Tensor:
        if self._validate_args:
            self._validate_sample(value)
        return self.concentration.igammac(self.rate / value)

    def entropy(self) -> Tensor:
        shape = self.concentration
        return gamma_entropy(shape) - 2 * shape.digamma() + self.rate.log()
