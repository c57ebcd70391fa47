"""Pieces that several distributions use."""

from __future__ import annotations

from typing import Any

from .._base.limits import finfo
from .._base.sizes import Size
from .._core import Tensor
from .._ops.fused.densities import gamma_log_density
from .._tensor import functions as ops
from . import constraints
from .distribution import Param, Shape
from .utils import broadcast_all, lazy_property, logits_to_probs, probs_to_logits


def one_of(owner: object, probs: Any, logits: Any) -> Any:
    if (probs is None) == (logits is None):
        raise ValueError(f"{type(owner).__name__} takes exactly one of 'probs' and 'logits'")
    return logits if probs is None else probs


def counts_and_odds(total_count: Param, odds: Param) -> tuple[Tensor, Tensor]:
    """Of one shape, and of the dtype of the odds."""
    if isinstance(total_count, Tensor) and not total_count.is_floating_point():
        total_count = total_count.to(ops.result_type(odds, 1.0))
    counts, given = broadcast_all(total_count, odds)
    return counts.to(given.dtype), given


def log_temperature(distribution: Any, like: Tensor) -> Tensor:
    temperature = distribution.temperature
    return (temperature if isinstance(temperature, Tensor) else like.new_tensor(temperature)).log()


def was_given_logits(distribution: Any) -> bool:
    """If so the chances may have underflowed, and otherwise the logits are clamped."""
    given = vars(distribution)
    return "logits" in given and given.get("_param", given["logits"]) is given["logits"]


def filled(like: Tensor, shape: Shape, number: float) -> Tensor:
    return ops.full(shape, number, dtype=like.dtype, device=like.device)


def uniform_draws(like: Tensor, shape: Shape) -> Tensor:
    return ops.rand(shape, dtype=like.dtype, device=like.device)


def blank(loc: Tensor, scale: Tensor, shape: Shape) -> Tensor:
    """For noise. Under vmap it has room for each sample if either parameter varies."""
    return (loc.new_zeros(()) + scale.new_zeros(())).new_empty(shape, dtype=loc.dtype)


def safe_log(chances: Tensor) -> Tensor:
    """Finite at 0, with a gradient that is too."""
    return chances.clamp_min(finfo(chances.dtype).tiny).log()


def gamma_peak(shape: Tensor) -> Tensor:
    """`shape * log(shape) - shape - lgamma(shape)`, which stays small."""
    return gamma_log_density(1, shape, shape)


def log_rising(start: Tensor, count: Param) -> Tensor:
    """`lgamma(start + count) - lgamma(start)`, without the cancellation."""
    end = start + count
    leading = start * (count / start).log1p() + count * (end.log() - 1)
    return leading + (gamma_peak(start) - gamma_peak(end))


class Odds:
    """For a distribution that is given the chance of a success, or its log odds."""

    def _set_odds(self, given: Tensor, is_logits: bool) -> None:
        setattr(self, "logits" if is_logits else "probs", given)
        self._param = given

    @lazy_property
    def logits(self) -> Tensor:
        """The log odds of a success."""
        return probs_to_logits(self.probs, is_binary=True)

    @lazy_property
    def probs(self) -> Tensor:
        """The chance of a success."""
        return logits_to_probs(self.logits, is_binary=True)

    @property
    def param_shape(self) -> Size:
        return self._param.shape

    def _new(self, *args: Any, **kwargs: Any) -> Tensor:
        return self._param.new(*args, **kwargs)

    def _failure_chance(self) -> Tensor:
        return (-self.logits).sigmoid() if was_given_logits(self) else 1 - self.probs

    def _exact_logits(self) -> Tensor:
        """Over many trials, a chance below a rounding still counts."""
        if was_given_logits(self):
            return self.logits
        return safe_log(self.probs) - safe_log(1 - self.probs)


class OverCategorical:
    """For a distribution whose parameters are those of a Categorical within it."""

    _categorical: Any
    probs = property(lambda self: self._categorical.probs, doc="The chance of each category.")
    logits = property(lambda self: self._categorical.logits, doc="Their logarithms.")
    param_shape = property(lambda self: self._categorical.param_shape)
    _param = property(lambda self: self._categorical._param)

    def _new(self, *args: Any, **kwargs: Any) -> Tensor:
        return self._categorical._new(*args, **kwargs)


ODDS = {"probs": constraints.unit_interval, "logits": constraints.real}
WEIGHTS = {"probs": constraints.simplex, "logits": constraints.real_vector}
LOC_AND_SCALE = {"loc": constraints.real, "scale": constraints.positive}
