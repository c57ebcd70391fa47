"""One trial."""

from __future__ import annotations

import math

from .._core import Tensor
from .._ops.fused.activations import log_sigmoid
from .._ops.fused.densities import bernoulli_log_mass
from .._tensor import functions as ops
from . import constraints
from ._shared import ODDS, Odds, one_of, was_given_logits
from .distribution import SCALAR, Param, Shape, expands
from .exp_family import ExponentialFamily
from .utils import broadcast_all

__all__ = ["Bernoulli"]


@expands("probs logits _param")
class Bernoulli(Odds, ExponentialFamily):
    """1 at the chance `probs`, and otherwise 0."""

    arg_constraints, support = ODDS, constraints.boolean
    has_enumerate_support, _mean_carrier_measure = True, 0

    def __init__(
        self,
        probs: Param | None = None,
        logits: Param | None = None,
        validate_args: bool | None = None,
    ) -> None:
        self._set_odds(broadcast_all(one_of(self, probs, logits))[0], probs is None)
        super().__init__(self._param.shape, validate_args=validate_args)

    @property
    def mean(self) -> Tensor:
        return self.probs

    @property
    def mode(self) -> Tensor:
        return ops.where(self.probs == 0.5, math.nan, (self.probs > 0.5).to(self.probs.dtype))

    @property
    def variance(self) -> Tensor:
        return self.probs * self._failure_chance()

    def sample(self, sample_shape: Shape = SCALAR) -> Tensor:
        return self.probs.detach().expand(self._extended_shape(sample_shape)).bernoulli()

    def log_prob(self, value: Tensor) -> Tensor:
        if self._validate_args:
            self._validate_sample(value)
        return bernoulli_log_mass(value, self.logits)

    def entropy(self) -> Tensor:
        if not was_given_logits(self):
            return -bernoulli_log_mass(self.probs, self.logits)
        rarer = -self.logits.abs()
        return -bernoulli_log_mass(rarer.sigmoid(), rarer)

    def enumerate_support(self, expand: bool = True) -> Tensor:
        values = ops.arange(2, dtype=self._param.dtype, device=self._param.device)
        return self._enumerated(values, expand)

    @property
    def _natural_params(self) -> tuple[Tensor]:
        return (self.logits if was_given_logits(self) else self.probs.logit(),)

    def _log_normalizer(self, x: Tensor) -> Tensor:
        return -log_sigmoid(-x)
