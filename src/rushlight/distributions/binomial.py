"""A fixed number of trials."""

from __future__ import annotations

from .._base.limits import finfo
from .._core import Tensor
from .._ops.creation.variates import binomial
from .._ops.fused.densities import binomial_log_mass
from .._tensor import functions as ops
from . import constraints
from ._shared import ODDS, Odds, counts_and_odds, one_of
from .constraints import Constraint
from .distribution import SCALAR, Distribution, Param, Shape, expands

__all__ = ["Binomial"]


@expands("total_count probs logits _param")
class Binomial(Odds, Distribution):
    """The successes among `total_count` trials, each of which has the chance `probs`."""

    arg_constraints = {"total_count": constraints.nonnegative_integer, **ODDS}
    has_enumerate_support = True

    def __init__(
        self,
        total_count: Param = 1,
        probs: Param | None = None,
        logits: Param | None = None,
        validate_args: bool | None = None,
    ) -> None:
        self.total_count, given = counts_and_odds(total_count, one_of(self, probs, logits))
        self._set_odds(given, probs is None)
        super().__init__(given.shape, validate_args=validate_args)

    @constraints.dependent_property(is_discrete=True, event_dim=0)
    def support(self) -> Constraint:
        return constraints.integer_interval(0, self.total_count)

    @property
    def mean(self) -> Tensor:
        return self.total_count * self.probs

    @property
    def mode(self) -> Tensor:
        return ((self.total_count + 1) * self.probs).floor().clamp_max(self.total_count)

    @property
    def variance(self) -> Tensor:
        return self.mean * self._failure_chance()

    def sample(self, sample_shape: Shape = SCALAR) -> Tensor:
        counts = self.total_count.detach().expand(self._extended_shape(sample_shape))
        return binomial(counts, self.probs.detach())

    def log_prob(self, value: Tensor) -> Tensor:
        if self._validate_args:
            self._validate_sample(value)
        return binomial_log_mass(value, self.total_count - value, self._exact_logits())

    def entropy(self) -> Tensor:
        log_masses = self.log_prob(self.enumerate_support(False))
        return -(log_masses.exp() * log_masses.clamp_min(finfo(log_masses.dtype).min)).sum(0)

    def enumerate_support(self, expand: bool = True) -> Tensor:
        fewest, most = map(int, self.total_count.detach().aminmax())
        if fewest != most:
            self._lacks(f"enumeration where 'total_count' varies, as from {fewest} to {most}")
        values = ops.arange(most + 1, dtype=self._param.dtype, device=self._param.device)
        return self._enumerated(values, expand)
