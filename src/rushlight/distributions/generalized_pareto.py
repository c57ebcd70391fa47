"""Excesses over a threshold."""

from __future__ import annotations

import math
from collections.abc import Callable

from .._base.limits import finfo
from .._core import Tensor
from .._tensor import functions as ops
from . import constraints
from ._shared import LOC_AND_SCALE, uniform_draws
from .constraints import Constraint
from .distribution import SCALAR, Distribution, Param, Shape, expands
from .utils import broadcast_all

__all__ = ["GeneralizedPareto"]


def _straightened(
    function: Callable[[Tensor], Tensor], series: tuple[float, ...], bend: Tensor, x: Tensor
) -> Tensor:
    """`function(bend * x) / bend`, and where that nears 0 / 0, `x` times a series in `bend * x`."""
    product = ops.where((bend == 0) & x.isinf(), 0, bend * x)
    is_slight = product.abs() < finfo(product.dtype).eps ** 0.25
    slight = ops.where(is_slight, product, 0)
    near = 1 + slight * (series[0] + slight * (series[1] + slight * series[2]))
    return ops.where(is_slight, x * near, function(product) / ops.where(is_slight, 1, bend))


@expands("loc scale concentration")
class GeneralizedPareto(Distribution):
    """With the tail `(1 + concentration * (x - loc) / scale) ** (-1 / concentration)`."""

    arg_constraints = {**LOC_AND_SCALE, "concentration": constraints.real}
    has_rsample = True

    def __init__(
        self, loc: Param, scale: Param, concentration: Param, validate_args: bool | None = None
    ) -> None:
        self.loc, self.scale, self.concentration = broadcast_all(loc, scale, concentration)
        super().__init__(self.loc.shape, validate_args=validate_args)

    def _end(self) -> Tensor:
        is_bounded = self.concentration < 0
        width = -self.scale / ops.where(is_bounded, self.concentration, -1)
        return ops.where(is_bounded, self.loc + width, math.inf)

    @constraints.dependent_property(is_discrete=False, event_dim=0)
    def support(self) -> Constraint:
        return constraints.interval(self.loc, self._end())

    @property
    def mean(self) -> Tensor:
        exists = self.concentration < 1
        excess = self.scale / (1 - ops.where(exists, self.concentration, 0))
        return ops.where(exists, self.loc + excess, math.nan)

    @property
    def mode(self) -> Tensor:
        return ops.where(self.concentration < -1, self._end(), self.loc)

    @property
    def variance(self) -> Tensor:
        exists = self.concentration < 0.5
        bend = ops.where(exists, self.concentration, 0)
        return ops.where(exists, (self.scale / (1 - bend)).square() / (1 - 2 * bend), math.nan)

    def rsample(self, sample_shape: Shape = SCALAR) -> Tensor:
        return self.icdf(uniform_draws(self.loc, self._extended_shape(sample_shape)))

    def log_survival_function(self, value: Tensor) -> Tensor:
        """`log(1 - cdf(value))`"""
        if self._validate_args:
            self._validate_sample(value)
        excess, series = (value - self.loc) / self.scale, (-1 / 2, 1 / 3, -1 / 4)
        return -_straightened(lambda x: x.clamp_min(-1).log1p(), series, self.concentration, excess)

    def log_prob(self, value: Tensor) -> Tensor:
        tail = self.log_survival_function(value)
        tail = ops.where((self.concentration == -1) & tail.isinf(), 0, tail)
        return (1 + self.concentration) * tail - self.scale.log()

    def cdf(self, value: Tensor) -> Tensor:
        return -self.log_survival_function(value).expm1()

    def log_cdf(self, value: Tensor) -> Tensor:
        """`log(cdf(value))`"""
        tail = self.log_survival_function(value)
        return ops.where(tail > -1, (-tail.expm1()).log(), (-tail.clamp_max(-1).exp()).log1p())

    def icdf(self, value: Tensor) -> Tensor:
        wait, series = -(-value).log1p(), (1 / 2, 1 / 6, 1 / 24)
        return self.loc + self.scale * _straightened(Tensor.expm1, series, self.concentration, wait)

    def entropy(self) -> Tensor:
        return self.scale.log() + self.concentration + 1
