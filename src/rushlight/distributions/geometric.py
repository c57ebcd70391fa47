"""Trials until a success."""

from __future__ import annotations

import math
from typing import Any

from .._base.limits import finfo
from .._core import Tensor
from .._ops.fused.activations import log_sigmoid
from .._ops.reductions.reduction import _is_all_true
from .._tensor import functions as ops
from . import constraints
from ._shared import ODDS, Odds, one_of, safe_log, uniform_draws, was_given_logits
from .distribution import SCALAR, Distribution, Param, Shape, expands
from .utils import broadcast_all

__all__ = ["Geometric"]


@expands("probs logits _param")
class Geometric(Odds, Distribution):
    """The failures before the first success, which has the chance `probs` in each trial."""

    arg_constraints, support = ODDS, constraints.nonnegative_integer
    _param: Any = None  # which PyTorch's pickles lack

    def __init__(
        self,
        probs: Param | None = None,
        logits: Param | None = None,
        validate_args: bool | None = None,
    ) -> None:
        self._set_odds(broadcast_all(one_of(self, probs, logits))[0], probs is None)
        super().__init__(self._param.shape, validate_args=validate_args)
        if self._validate_args and probs is not None and not _is_all_true(self.probs > 0):
            raise ValueError(f"Expected parameter probs of Geometric to be positive, not {probs}")

    def _log_chances(self) -> tuple[Tensor, Tensor]:
        """Of a success, and of a failure. The second is 0 where there is none."""
        if was_given_logits(self):
            return log_sigmoid(self.logits), log_sigmoid(-self.logits)
        return self.probs.log(), (-self.probs.masked_fill(self.probs == 1, 0)).log1p()

    @property
    def mean(self) -> Tensor:
        return self._failure_chance() / self.probs

    @property
    def mode(self) -> Tensor:
        return ops.zeros_like(self.probs)

    @property
    def variance(self) -> Tensor:
        return self.mean / self.probs

    def sample(self, sample_shape: Shape = SCALAR) -> Tensor:
        chances = self.probs.detach()
        draws = uniform_draws(chances, self._extended_shape(sample_shape))
        return (safe_log(draws) / (-chances).log1p()).floor()

    def log_prob(self, value: Tensor) -> Tensor:
        if self._validate_args:
            self._validate_sample(value)
        success, failure = self._log_chances()
        mass = success + value * failure.clamp_min(finfo(failure.dtype).min)
        return (
            mass
            if was_given_logits(self)
            else mass.masked_fill((self.probs == 1) & (value != 0), -math.inf)
        )

    def entropy(self) -> Tensor:
        success, failure = self._log_chances()
        return -success - self.mean * failure
