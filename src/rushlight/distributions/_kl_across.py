"""Divergences from one family to another.

Each is the cross entropy less the entropy. A rule gives the cross entropy with one family, from the
means of that family's statistics.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

from .._core import Tensor, broadcast_shapes
from .._ops.fused.densities import normal_log_density
from ._kl_registry import Rule, register_kl
from ._shared import filled
from .bernoulli import Bernoulli
from .beta import Beta
from .binomial import Binomial
from .continuous_bernoulli import ContinuousBernoulli
from .distribution import Distribution
from .exponential import Exponential
from .gamma import Gamma
from .gumbel import Gumbel
from .laplace import Laplace
from .normal import Normal
from .pareto import Pareto
from .poisson import Poisson
from .uniform import Uniform
from .utils import euler_constant


def _mean_log(p: Any) -> Tensor:
    """The mean of `log(x)`."""
    if isinstance(p, Beta):
        return p.concentration1.digamma() - (p.concentration1 + p.concentration0).digamma()
    if isinstance(p, Exponential):
        return -euler_constant - p.rate.log()
    if isinstance(p, Pareto):
        return p.scale.log() + 1 / p.alpha
    return _mean_log_between(p.low, p.high)


def _mean_log_between(low: Tensor, high: Tensor) -> Tensor:
    return (high.xlogy(high) - low.xlogy(low)) / (high - low) - 1


def _log_mean_decay(p: Any, scale: Tensor) -> Tensor:
    """The logarithm of the mean of `exp(-x / scale)`."""
    if isinstance(p, Normal):
        return (p.scale / scale).square() / 2 - p.loc / scale
    if isinstance(p, Uniform):
        width = (p.high - p.low) / scale
        return (-(-width).expm1() / width).log() - p.low / scale
    return -getattr(p, "concentration", 1) * (1 / (p.rate * scale)).log1p()


def _bounds(distribution: Distribution) -> tuple[Any, Any]:
    """Only those that are tensors can rule a pair out."""
    support = distribution.support
    return getattr(support, "lower_bound", -math.inf), getattr(support, "upper_bound", math.inf)


def _cross_entropy(family: type, *sources: type) -> Callable[[Rule], None]:
    def register(cross_entropy: Rule) -> None:
        def divergence(p: Distribution, q: Distribution) -> Tensor:
            (low, high), (lowest, highest) = _bounds(p), _bounds(q)
            finite, strays = cross_entropy(p, q) - p.entropy(), (low < lowest) | (high > highest)
            return finite.masked_fill(strays, math.inf) if isinstance(strays, Tensor) else finite

        for source in sources:
            register_kl(source, family)(divergence)

    return register


@_cross_entropy(
    Normal, Beta, ContinuousBernoulli, Exponential, Gamma, Gumbel, Laplace, Pareto, Uniform
)
def _(p: Distribution, q: Normal) -> Tensor:
    return p.variance / (2 * q.variance) - normal_log_density(p.mean, q.loc, q.scale)


@_cross_entropy(Exponential, Beta, ContinuousBernoulli, Gamma, Pareto, Uniform)
def _(p: Distribution, q: Exponential) -> Tensor:
    return q.rate * p.mean - q.rate.log()


@_cross_entropy(Gamma, Beta, Exponential, Pareto, Uniform)
def _(p: Distribution, q: Gamma) -> Tensor:
    return (
        q._log_normalizer(*q._natural_params)
        + q.rate * p.mean
        - (q.concentration - 1) * _mean_log(p)
    )


@_cross_entropy(Beta, Uniform)
def _(p: Uniform, q: Beta) -> Tensor:
    a, b = q.concentration1, q.concentration0
    logs = (a - 1) * _mean_log(p) + (b - 1) * _mean_log_between(1 - p.high, 1 - p.low)
    return q._log_normalizer(a, b) - logs


@_cross_entropy(ContinuousBernoulli, Beta, Uniform)
def _(p: Distribution, q: ContinuousBernoulli) -> Tensor:
    return q._log_normalizer(q.logits) - q.logits * p.mean


@_cross_entropy(Uniform, Beta, ContinuousBernoulli)
def _(p: Distribution, q: Uniform) -> Tensor:
    return q.entropy()


@_cross_entropy(Pareto, Uniform)
def _(p: Uniform, q: Pareto) -> Tensor:
    return (q.alpha + 1) * _mean_log(p) - q.alpha.log() - q.alpha * q.scale.log()


@_cross_entropy(Gumbel, Exponential, Gamma, Normal, Uniform)
def _(p: Distribution, q: Gumbel) -> Tensor:
    decay = (q.loc / q.scale + _log_mean_decay(p, q.scale)).exp()
    return q.scale.log() + (p.mean - q.loc) / q.scale + decay


@_cross_entropy(Laplace, Normal)
def _(p: Normal, q: Laplace) -> Tensor:
    offset = (p.loc - q.loc) / (math.sqrt(2) * p.scale)
    distance = offset * offset.erf() + (-offset.square()).exp() / math.sqrt(math.pi)
    return (2 * q.scale).log() + math.sqrt(2) * p.scale * distance / q.scale


@_cross_entropy(Poisson, Bernoulli)
def _(p: Bernoulli, q: Poisson) -> Tensor:
    return q.rate - p.probs.xlogy(q.rate)


def _infinite(p: Distribution, q: Distribution) -> Tensor:
    return filled(p.mean, broadcast_shapes(p.batch_shape, q.batch_shape), math.inf)


# Whatever the parameters, the first reach where the second do not.
_BOUNDED = Beta, ContinuousBernoulli, Pareto, Uniform
for _sources, _families in (
    ((Gumbel, Laplace, Normal), (*_BOUNDED, Exponential, Gamma)),
    ((Exponential, Gamma), _BOUNDED),
    ((Pareto,), (Beta, ContinuousBernoulli, Uniform)),
    ((Beta, ContinuousBernoulli), (Pareto,)),
    ((Poisson,), (Bernoulli, Binomial)),
):
    for _source in _sources:
        for _family in _families:
            register_kl(_source, _family)(_infinite)
