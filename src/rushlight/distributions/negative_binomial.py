"""Trials until several failures."""

from __future__ import annotations

from .._core import Tensor
from .._ops.fused.densities import binomial_log_mass
from .._tensor import functions as ops
from . import constraints
from ._shared import Odds, counts_and_odds, one_of
from .distribution import SCALAR, Distribution, Param, Shape, expands
from .gamma import Gamma
from .utils import lazy_property

__all__ = ["NegativeBinomial"]


@expands("total_count probs logits _param")
class NegativeBinomial(Odds, Distribution):
    """The successes, each of the chance `probs`, before `total_count` failures."""

    arg_constraints = {
        "total_count": constraints.greater_than_eq(0),
        "probs": constraints.half_open_interval(0.0, 1.0),
        "logits": constraints.real,
    }
    support = constraints.nonnegative_integer

    def __init__(
        self,
        total_count: Param,
        probs: Param | None = None,
        logits: Param | None = None,
        validate_args: bool | None = None,
    ) -> None:
        self.total_count, given = counts_and_odds(total_count, one_of(self, probs, logits))
        self._set_odds(given, probs is None)
        super().__init__(given.shape, validate_args=validate_args)

    @property
    def mean(self) -> Tensor:
        return self.total_count * self._exact_logits().exp()

    @property
    def mode(self) -> Tensor:
        return ((self.total_count - 1) * self.logits.exp()).floor().clamp_min(0)

    @property
    def variance(self) -> Tensor:
        return self.mean / self._failure_chance()

    @lazy_property
    def _gamma(self) -> Gamma:
        """Of the rate of a Poisson count that has this distribution."""
        return Gamma(self.total_count, (-self._exact_logits()).exp(), validate_args=False)

    def sample(self, sample_shape: Shape = SCALAR) -> Tensor:
        return ops.poisson(self._gamma.sample(sample_shape))

    def log_prob(self, value: Tensor) -> Tensor:
        if self._validate_args:
            self._validate_sample(value)
        # A binomial count, whose last trial is a failure.
        failures = self.total_count
        mass = binomial_log_mass(value, failures, self._exact_logits())
        return mass - (value / ops.where((failures == 0) & (value == 0), 1, failures)).log1p()
