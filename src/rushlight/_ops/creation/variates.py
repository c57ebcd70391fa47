"""Draws from the gamma, Dirichlet and binomial distributions."""

from __future__ import annotations

from ... import _core
from ..._base.checks import check_category, check_least_ndim, check_same_device, check_same_dtype
from ..._base.dtypes import float64
from ..._base.generators import Generator, state_of
from ..._base.limits import finfo
from ..._core import launch
from ..._dispatch.annotations import Tensor
from ..._dispatch.declare import composite, primitive
from ..._formulas.flags import FLOAT, FUNCTION
from ..special.quantile_slopes import beta_slope, gamma_slope


@primitive(FUNCTION)
def binomial(count: Tensor, prob: Tensor, generator: Generator | None = None) -> Tensor:
    """The numbers of successes among `count` trials, each of which has the chance `prob`."""
    for tensor in (count, prob):
        check_category(tensor.dtype, FLOAT, ValueError)
    check_same_dtype(count=count, prob=prob)
    check_same_device(count, prob)
    shape = _core.broadcast_shapes(count.shape, prob.shape)
    result = count.new_empty(shape)
    launch("binomial", result, state_of(generator, result), count.expand(shape), prob.expand(shape))
    return result


binomial.has_zero_gradient("count", "prob")


@primitive(FUNCTION)
def _standard_gamma(input: Tensor, generator: Generator | None = None) -> Tensor:
    """Gamma variates of rate 1, whose shapes are the elements. None is 0."""
    check_category(input.dtype, FLOAT)
    result = input.new_empty(input.shape)
    launch("gamma", result, state_of(generator, result), input)
    return result.clamp_min_(finfo(input.dtype).tiny)


@_standard_gamma.derivative("input")
def _(grad: Tensor, input: Tensor, result: Tensor) -> Tensor:
    return grad * gamma_slope(input, result)


@composite(FUNCTION)
def _standard_gamma_grad(input: Tensor, output: Tensor) -> Tensor:
    """How fast the gamma variates `output` move with their shapes `input`."""
    return gamma_slope(input, output)


@primitive(FUNCTION)
def _sample_dirichlet(input: Tensor, generator: Generator | None = None) -> Tensor:
    """Points inside the simplex, with concentrations along the last dim."""
    check_category(input.dtype, FLOAT)
    check_least_ndim("input", input, 1)
    # At small concentrations, every gamma variate of a row may underflow.
    logarithms, limits = input.new_empty(input.shape, dtype=float64), finfo(input.dtype)
    launch("log_gamma", logarithms, state_of(generator, logarithms), input)
    return logarithms.softmax(-1).to(input.dtype).clamp_(limits.tiny, 1 - limits.eps / 2)


@_sample_dirichlet.derivative("input")
def dirichlet_gradient(result: Tensor, input: Tensor, grad: Tensor) -> Tensor:
    """A share moves as its beta marginal does, and the others make room in proportion."""
    others = input.sum(-1, True, dtype=float64) - input
    slope = beta_slope(result, input, others).to(input.dtype)
    return slope * (grad - (result * grad).sum(-1, True))


@composite(FUNCTION)
def _dirichlet_grad(x: Tensor, alpha: Tensor, total: Tensor) -> Tensor:
    """How fast a share `x` moves with its concentration `alpha`, over `1 - x`."""
    return beta_slope(x, alpha, total - alpha)
