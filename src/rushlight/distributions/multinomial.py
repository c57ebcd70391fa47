"""Counts of several categories."""

from __future__ import annotations

import math

from .._core import Tensor
from .._ops.fused.densities import poisson_log_mass
from . import constraints
from ._shared import WEIGHTS, OverCategorical, safe_log, was_given_logits
from .binomial import Binomial
from .categorical import Categorical
from .constraints import Constraint
from .distribution import SCALAR, Distribution, Shape, expands

__all__ = ["Multinomial"]


@expands("_categorical _binomial", shared="total_count")
class Multinomial(OverCategorical, Distribution):
    """How often each category comes up in `total_count` draws."""

    arg_constraints = WEIGHTS

    def __init__(
        self,
        total_count: int = 1,
        probs: Tensor | None = None,
        logits: Tensor | None = None,
        validate_args: bool | None = None,
    ) -> None:
        if not isinstance(total_count, int):
            self._lacks(f"a 'total_count' that is not an int, such as {total_count!r}")
        self.total_count = total_count
        self._categorical = Categorical(probs, logits, False)
        self._binomial = Binomial(total_count, self.probs, validate_args=False)
        super().__init__(self._categorical.batch_shape, self.param_shape[-1:], validate_args)

    @constraints.dependent_property(is_discrete=True, event_dim=1)
    def support(self) -> Constraint:
        return constraints.multinomial(self.total_count)

    @property
    def mean(self) -> Tensor:
        return self.total_count * self.probs

    @property
    def variance(self) -> Tensor:
        return self.mean * (1 - self.probs)

    def sample(self, sample_shape: Shape = SCALAR) -> Tensor:
        draws = self._categorical.sample((self.total_count, *sample_shape)).movedim(0, -1)
        counts = draws.new_zeros(self._extended_shape(sample_shape))
        return counts.scatter_add(-1, draws, draws.new_ones(()).expand(draws.shape)).to(
            self._param.dtype
        )

    def log_prob(self, value: Tensor) -> Tensor:
        if self._validate_args:
            self._validate_sample(value)
        # Poisson counts, given their sum.
        logits = self.logits if was_given_logits(self._categorical) else safe_log(self.probs)
        total = value.sum(-1, True).to(logits.dtype)
        log_total = safe_log(total)
        each = poisson_log_mass(value, total * logits.exp(), log_total + logits)
        return each.sum(-1) - poisson_log_mass(total, total, log_total).squeeze(-1)

    def entropy(self) -> Tensor:
        counts, total = self._binomial.enumerate_support(False), self.total_count
        log_factorials = (self._binomial.log_prob(counts).exp() * (counts + 1).lgamma()).sum(
            (0, -1)
        )
        return total * self._categorical.entropy() - math.lgamma(total + 1) + log_factorials
