"""An exponential density, cut off to the unit interval."""

from __future__ import annotations

import math
from collections.abc import Callable

from .._base.limits import finfo
from .._core import Tensor
from .._ops.reductions.reduction import _is_all_true
from .._ops.special.gamma import BERNOULLI
from .._tensor import functions as ops
from . import constraints
from ._shared import ODDS, Odds, one_of, safe_log, uniform_draws
from .distribution import SCALAR, Param, Shape, expands
from .exp_family import ExponentialFamily
from .utils import broadcast_all, clamp_probs, lazy_property

__all__ = ["ContinuousBernoulli"]


# log(sinh(x / 2) / (x / 2)) is the sum of coefficient * x ** power.
_SERIES = [(n, b / (n * math.factorial(n))) for n, b in zip(range(16, 0, -2), BERNOULLI)]


def _spliced(logits: Tensor, order: int, closed_form: Callable[[Tensor], Tensor]) -> Tensor:
    """A derivative of that function: by the series near zero, where its closed form cancels."""
    is_near = logits.abs() < 0.75
    near = ops.where(is_near, logits, 0)
    square, total = near.square(), ops.zeros_like(near)
    for power, coefficient in _SERIES:
        total = total * square + coefficient * math.perm(power, order)
    series = total * (square, near, 1)[order]
    return ops.where(is_near, series, closed_form(ops.where(is_near, 1, logits)))


def _log_peak(logits: Tensor) -> Tensor:
    """The logarithm of the density at the likelier end."""
    size = ops.where(logits > 0, logits, -logits)
    spliced = _spliced(size, 0, lambda x: (-(-x).expm1() / x).log())
    return ops.where(size < 0.75, size / 2, 0) - spliced


def _mean(logits: Tensor) -> Tensor:
    def closed_form(x: Tensor) -> Tensor:
        from_end = 1 / x.abs() + (-x.abs()).exp() / (-x.abs()).expm1()
        return ops.where(x > 0, 1 - from_end, from_end)

    spliced = _spliced(logits, 1, closed_form)
    return ops.where(logits.abs() < 0.75, spliced + 0.5, spliced)


@expands("probs logits _param", shared="_lims")
class ContinuousBernoulli(Odds, ExponentialFamily):
    """With the density `probs ** x * (1 - probs) ** (1 - x)` from 0 to 1, normalised.

    `lims` bounds the chances that need a series. That is used more widely, so results are the same.
    """

    arg_constraints, support = ODDS, constraints.unit_interval
    has_rsample, _mean_carrier_measure = True, 0

    def __init__(
        self,
        probs: Param | None = None,
        logits: Param | None = None,
        lims: tuple[float, float] = (0.499, 0.501),
        validate_args: bool | None = None,
    ) -> None:
        (given,) = broadcast_all(one_of(self, probs, logits))
        if logits is None:
            if validate_args and not _is_all_true(constraints.unit_interval.check(given)):
                raise ValueError(f"ContinuousBernoulli: 'probs' must be from 0 to 1, not {probs}")
            given = clamp_probs(given)
        self._set_odds(given, probs is None)
        self._lims = lims
        super().__init__(given.shape, validate_args=validate_args)

    @lazy_property
    def probs(self) -> Tensor:
        return clamp_probs(self.logits.sigmoid())

    @property
    def mean(self) -> Tensor:
        return _mean(self.logits)

    @property
    def variance(self) -> Tensor:
        return _spliced(
            self.logits, 2, lambda x: x**-2 - (-x.abs()).exp() / (-x.abs()).expm1() ** 2
        )

    def rsample(self, sample_shape: Shape = SCALAR) -> Tensor:
        return self.icdf(uniform_draws(self._param, self._extended_shape(sample_shape)))

    def log_prob(self, value: Tensor) -> Tensor:
        if self._validate_args:
            self._validate_sample(value)
        logits = self.logits
        return _log_peak(logits) + logits * ops.where(logits > 0, value - 1, value)

    def cdf(self, value: Tensor) -> Tensor:
        if self._validate_args:
            self._validate_sample(value)
        logits, x = self.logits, value.clamp(0, 1)
        rise = ops.where(logits > 0, logits, 0) * (x - 1)
        return x * (_log_peak(logits) - _log_peak(logits * x) + rise).exp()

    def icdf(self, value: Tensor) -> Tensor:
        logits = self.logits
        is_flat, is_steep = logits.abs() < finfo(logits.dtype).eps ** 0.25, logits > 30
        slight, usual = ops.where(is_flat, logits, 0), ops.where(is_flat | is_steep, 1, logits)
        series = value + slight * value * (1 - value) * (0.5 + slight * (1 - 2 * value) / 6)
        steep = ops.where(is_steep, logits, 1)
        from_top = 1 + safe_log(value + (1 - value) * (-steep).exp()) / steep
        from_bottom = (value * usual.expm1()).log1p() / usual
        return ops.where(is_flat, series, ops.where(is_steep, from_top, from_bottom)).clamp(0, 1)

    def entropy(self) -> Tensor:
        falling = ops.where(self.logits > 0, -self.logits, self.logits)
        return -_log_peak(falling) - falling * _mean(falling)

    @property
    def _natural_params(self) -> tuple[Tensor]:
        return (self.logits,)

    def _log_normalizer(self, x: Tensor) -> Tensor:
        return ops.where(x > 0, x, 0) - _log_peak(x)
