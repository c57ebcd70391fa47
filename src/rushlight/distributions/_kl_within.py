"""Divergences between distributions of one family."""

from __future__ import annotations

import math
from typing import Any

from .. import linalg
from .._core import Tensor
from .._ops.fused.activations import log_sigmoid
from .._ops.fused.densities import gamma_log_density, normal_divergence
from .._ops.reductions.reduction import _is_all_true
from .._tensor import functions as ops
from ._kl_registry import kl_divergence, register_kl
from ._matrices import half_log_det
from ._shared import gamma_peak, was_given_logits
from .bernoulli import Bernoulli
from .beta import Beta
from .binomial import Binomial
from .categorical import Categorical
from .cauchy import Cauchy
from .continuous_bernoulli import ContinuousBernoulli
from .dirichlet import Dirichlet
from .exp_family import ExponentialFamily
from .exponential import Exponential
from .gamma import Gamma
from .geometric import Geometric
from .gumbel import Gumbel
from .half_normal import HalfNormal
from .independent import Independent
from .laplace import Laplace
from .lowrank_multivariate_normal import LowRankMultivariateNormal
from .multivariate_normal import MultivariateNormal
from .normal import Normal
from .one_hot_categorical import OneHotCategorical
from .pareto import Pareto
from .poisson import Poisson
from .transformed_distribution import TransformedDistribution
from .uniform import Uniform
from .utils import _sum_rightmost, euler_constant
from .wishart import Wishart


@register_kl(ExponentialFamily, ExponentialFamily)
def _kl_expfamily_expfamily(p: ExponentialFamily, q: ExponentialFamily) -> Tensor:
    """How far the log normalizer at `q` lies above its tangent at `p`."""
    if type(p) is not type(q):
        p._lacks(f"kl_divergence() to {type(q).__name__}")
    natural = q._natural_params
    return q._log_normalizer(*natural) - p._tangent_at(natural)


def _outcome(chance: Tensor, log_ratio: Tensor, q: Any, chance_under_q: Tensor) -> Tensor:
    """An outcome's part in a divergence. Logits that came from chances are clamped."""
    part = chance * ops.where(chance == 0, 0, log_ratio)
    return (
        part
        if was_given_logits(q)
        else part.masked_fill((chance_under_q == 0) & (chance != 0), math.inf)
    )


@register_kl(Bernoulli, Bernoulli)
def _of_one_trial(p: Any, q: Any) -> Tensor:
    ours, theirs = p._exact_logits(), q._exact_logits()
    success = _outcome(p.probs, log_sigmoid(ours) - log_sigmoid(theirs), q, q.probs)
    log_ratio = log_sigmoid(-ours) - log_sigmoid(-theirs)
    return success + _outcome(p._failure_chance(), log_ratio, q, q._failure_chance())


@register_kl(Binomial, Binomial)
def _(p: Binomial, q: Binomial) -> Tensor:
    if not _is_all_true(p.total_count >= q.total_count):
        p._lacks("kl_divergence() to one with a larger 'total_count'")
    return ops.where(p.total_count > q.total_count, math.inf, p.total_count * _of_one_trial(p, q))


@register_kl(Geometric, Geometric)
def _(p: Geometric, q: Geometric) -> Tensor:
    return _of_one_trial(p, q) / p.probs


@register_kl(Categorical, Categorical)
def _of_choices(p: Categorical, q: Categorical) -> Tensor:
    return _outcome(p.probs, p.logits - q.logits, q, q.probs).sum(-1)


@register_kl(OneHotCategorical, OneHotCategorical)
def _(p: OneHotCategorical, q: OneHotCategorical) -> Tensor:
    return _of_choices(p._categorical, q._categorical)


@register_kl(Poisson, Poisson)
def _(p: Poisson, q: Poisson) -> Tensor:
    log_ratio = (ops.where(p.rate == 0, 1, p.rate) / ops.where(p.rate == 0, 1, q.rate)).log()
    return p.rate * log_ratio + (q.rate - p.rate)


@register_kl(Gamma, Gamma)
def _(p: Gamma, q: Gamma) -> Tensor:
    """The log ratio at the mean, and what the spread of `log(x)` adds to that."""
    a, b, mean = p.concentration, q.concentration, p.mean
    at_mean = gamma_log_density(mean, a, p.rate) - gamma_log_density(mean, b, q.rate)
    return at_mean + (a - b) * _log_gap(a)


def _log_gap(shape: Tensor) -> Tensor:
    """`digamma(shape) - log(shape)`, whose terms are nearly equal at a large shape."""
    wide = shape.double()
    return (wide.digamma() - wide.log()).to(ops.result_type(shape, 1.0))


@register_kl(Dirichlet, Dirichlet)
def _of_shares(p: Dirichlet, q: Dirichlet) -> Tensor:
    a, b, mean = p.concentration, q.concentration, p.mean
    ours, theirs = a.sum(-1, True), b.sum(-1, True)
    at_mean = gamma_log_density(mean, a, ours) - gamma_log_density(mean, b, theirs)
    each = at_mean + (a - b) * (_log_gap(a) - _log_gap(ours))
    return each.sum(-1) + (gamma_peak(theirs) - gamma_peak(ours)).squeeze(-1)


@register_kl(Beta, Beta)
def _(p: Beta, q: Beta) -> Tensor:
    return _of_shares(p._dirichlet, q._dirichlet)


@register_kl(ContinuousBernoulli, ContinuousBernoulli)
def _(p: ContinuousBernoulli, q: ContinuousBernoulli) -> Tensor:
    normalizers = q._log_normalizer(q.logits) - p._log_normalizer(p.logits)
    return p.mean * (p.logits - q.logits) + normalizers


@register_kl(Exponential, Exponential)
def _(p: Exponential, q: Exponential) -> Tensor:
    ratio = q.rate / p.rate
    return ratio - 1 - ratio.log()


@register_kl(Normal, Normal)
def _(p: Normal, q: Normal) -> Tensor:
    return normal_divergence(p.loc, p.scale, q.loc, q.scale)


@register_kl(HalfNormal, HalfNormal)
def _(p: HalfNormal, q: HalfNormal) -> Tensor:
    return kl_divergence(p.base_dist, q.base_dist)


@register_kl(Cauchy, Cauchy)
def _(p: Cauchy, q: Cauchy) -> Tensor:
    """After Chyzak and Nielsen (2019)."""
    distance = (p.scale - q.scale).square() + (p.loc - q.loc).square()
    return (distance / (4 * p.scale * q.scale)).log1p()


@register_kl(Laplace, Laplace)
def _(p: Laplace, q: Laplace) -> Tensor:
    ratio, distance = p.scale / q.scale, (p.loc - q.loc).abs()
    return distance / q.scale + ratio * (-distance / p.scale).exp() - 1 - ratio.log()


@register_kl(Gumbel, Gumbel)
def _(p: Gumbel, q: Gumbel) -> Tensor:
    ratio, shift = p.scale / q.scale, (p.loc - q.loc) / q.scale
    return (
        shift - ratio.log() + euler_constant * (ratio - 1) + ((1 + ratio).lgamma() - shift).expm1()
    )


@register_kl(Pareto, Pareto)
def _(p: Pareto, q: Pareto) -> Tensor:
    ratio = q.alpha / p.alpha
    finite = q.alpha * (p.scale / q.scale).log() + (ratio - 1 - ratio.log())
    return finite.masked_fill(p.scale < q.scale, math.inf)


@register_kl(Uniform, Uniform)
def _(p: Uniform, q: Uniform) -> Tensor:
    finite = ((q.high - q.low) / (p.high - p.low)).log()
    return finite.masked_fill((p.low < q.low) | (p.high > q.high), math.inf)


@register_kl(Wishart, Wishart)
def _(p: Wishart, q: Wishart) -> Tensor:
    ours, theirs, size = p._unbroadcasted_scale_tril, q._unbroadcasted_scale_tril, p.event_shape[0]
    trace = linalg.solve_triangular(theirs, ours, upper=False).square().sum((-2, -1))
    scales = p.df / 2 * (trace - size) + q.df * (half_log_det(theirs) - half_log_det(ours))
    digammas = p._dist_chi2.concentration.digamma().sum(-1)
    normalizers = (q.df / 2).mvlgamma(size) - (p.df / 2).mvlgamma(size)
    return scales + (p.df - q.df) / 2 * digammas + normalizers


@register_kl(Independent, Independent)
def _(p: Independent[Any], q: Independent[Any]) -> Tensor:
    if p.reinterpreted_batch_ndims != q.reinterpreted_batch_ndims:
        p._lacks("kl_divergence() to one with other 'reinterpreted_batch_ndims'")
    return _sum_rightmost(kl_divergence(p.base_dist, q.base_dist), p.reinterpreted_batch_ndims)


@register_kl(TransformedDistribution, TransformedDistribution)
def _(p: TransformedDistribution, q: TransformedDistribution) -> Tensor:
    if p.transforms != q.transforms or p.event_shape != q.event_shape:
        p._lacks("kl_divergence() to one with other transforms or another event shape")
    return kl_divergence(p.base_dist, q.base_dist)


@register_kl(LowRankMultivariateNormal, LowRankMultivariateNormal)
@register_kl(LowRankMultivariateNormal, MultivariateNormal)
@register_kl(MultivariateNormal, LowRankMultivariateNormal)
@register_kl(MultivariateNormal, MultivariateNormal)
def _(p: Any, q: Any) -> Tensor:
    if p.event_shape != q.event_shape:
        raise ValueError(f"kl_divergence(): the events differ: {p.event_shape}, {q.event_shape}")
    is_full = isinstance(p, MultivariateNormal)
    root = p._unbroadcasted_scale_tril if is_full else p._unbroadcasted_cov_factor
    # The trace of q's precision times p's covariance, a column of a root of that at a time.
    columns = root[(None,) * max(len(q.batch_shape) + 2 - root.ndim, 0)].movedim(-1, 0)
    trace = q._mahalanobis(columns).sum(0)
    if not is_full:
        if isinstance(q, MultivariateNormal):
            precisions = q._unbroadcasted_scale_tril.cholesky_inverse().diagonal(0, -2, -1)
        else:
            precisions = 1 / q._unbroadcasted_cov_diag - q._correction().square().sum(-2)
        trace = trace + (precisions * p._unbroadcasted_cov_diag).sum(-1)
    squares = trace - p.event_shape[0] + q._mahalanobis(p.loc - q.loc)
    return q._half_log_det() - p._half_log_det() + squares / 2
