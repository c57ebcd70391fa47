"""Normalised exponentials."""

from __future__ import annotations

import math

from ... import _core
from ..._base.checks import check_category, reduced_dims
from ..._base.dtypes import computed_in
from ..._base.layouts import contiguous_format
from ..._core import launch
from ..._dispatch.annotations import Dims, DType, Ints, Tensor
from ..._dispatch.declare import pointwise, primitive, reduction
from ..._dispatch.layers import is_differentiating
from ..._formulas.flags import ALONG_DIMS, FLOAT, INEXACT, INTERNAL, OUT, PROMOTE, WITH_OUT
from ..pointwise.exponential import share_of
from ..pointwise.selection import where
from .reduction import largest, plus, total_product, with_dims_kept

_LEAST_ABREAST = 16  # rows that lie side by side, and so fill a vector


@reduction(combine=plus, identity=0, dtypes=INEXACT)
def total_exponential(input: Tensor, shift: Tensor) -> Tensor:
    return (input - shift).exp()


@pointwise(PROMOTE, INTERNAL | OUT, dtypes=FLOAT)
def exponential_share(input: Tensor, peak: Tensor, total: Tensor) -> Tensor:
    return (input - peak).exp() / total


@pointwise(PROMOTE, INTERNAL | OUT, dtypes=FLOAT)
def logarithmic_share(input: Tensor, peak: Tensor, log_total: Tensor) -> Tensor:
    return input - peak - log_total


def _normalised_abreast(input: Tensor, dims: Ints, as_logarithm: bool) -> Tensor:
    """Three passes in memory's order cost less than transposing there and back."""
    wide = computed_in(input.dtype)
    peaks = largest(dims, True, wide, input)
    totals = total_exponential(dims, True, wide, input, peaks)
    result = _core.new_empty(input.shape, input.dtype, input.device)
    if as_logarithm:
        return logarithmic_share(input, peaks, totals.log_(), out=result)
    return exponential_share(input, peaks, totals, out=result)


def _normalised(input: Tensor, dim: int, dtype: DType | None, as_logarithm: bool) -> Tensor:
    dtype = dtype or input.dtype
    check_category(dtype, FLOAT)
    dims = reduced_dims((dim,), input.ndim)
    if dims and input.is_contiguous() and input.stride(dim) >= _LEAST_ABREAST:
        return _normalised_abreast(input.to(dtype), dims, as_logarithm)
    rows = input.to(dtype).transpose(dim, -1)
    result = _core.new_empty(rows.shape, computed_in(dtype), input.device)
    is_ready = rows.dtype is result.dtype and rows.stride()[-1:] == (1,)
    launch("softmax", result, rows if is_ready else result.copy_(rows), as_logarithm)
    return result.transpose(dim, -1).to(dtype, memory_format=contiguous_format).contiguous()


# A row of minus infinity has NaN for results. If nothing used them, they pass no gradient back.


@pointwise(PROMOTE, INTERNAL, dtypes=FLOAT)
def through_softmax(grad: Tensor, result: Tensor, mean_grad: Tensor) -> Tensor:
    return 0 if grad == 0 and result.isnan() else result * (grad - mean_grad)


@pointwise(PROMOTE, INTERNAL, dtypes=FLOAT)
def through_log_softmax(grad: Tensor, result: Tensor, total_grad: Tensor) -> Tensor:
    return 0 if grad == 0 and result.isnan() else grad - result.exp() * total_grad


@primitive(WITH_OUT | ALONG_DIMS, aliases=("special.softmax",), plan="softmax")
def softmax(input: Tensor, dim: int, dtype: DType | None = None) -> Tensor:
    """The exponentials, scaled to sum to 1 along `dim`."""
    return _normalised(input, dim, dtype, False)


@primitive(INTERNAL | ALONG_DIMS)
def softmax_backward(grad: Tensor, result: Tensor, dim: int) -> Tensor:
    dims, wide = reduced_dims((dim,), grad.ndim), computed_in(grad.dtype)
    mean_grad = total_product(dims, True, wide, grad, result)
    return through_softmax(grad, result, mean_grad).to(grad.dtype)


@softmax.derivative("input")
def softmax_gradient(grad: Tensor, result: Tensor, dim: int) -> Tensor:
    if is_differentiating():
        result = where((grad == 0) & result.isnan(), 0, result)
        return result * (grad - (grad * result).sum(dim, True))
    return softmax_backward(grad, result, dim)


@primitive(WITH_OUT | ALONG_DIMS, aliases=("special.log_softmax",), plan="log_softmax")
def log_softmax(input: Tensor, dim: int, dtype: DType | None = None) -> Tensor:
    """The logarithm of softmax, without its rounding."""
    return _normalised(input, dim, dtype, True)


@log_softmax.derivative("input")
def _(grad: Tensor, result: Tensor, dim: int) -> Tensor:
    total_grad = grad.sum(dim, True, dtype=computed_in(grad.dtype))
    if is_differentiating():
        result = where((grad == 0) & result.isnan(), -math.inf, result)
        return (grad - result.exp() * total_grad).to(grad.dtype)
    return through_log_softmax(grad, result, total_grad).to(grad.dtype)


@primitive(WITH_OUT | ALONG_DIMS, aliases=("special.logsumexp",))
def logsumexp(input: Tensor, dim: Dims, keepdim: bool = False) -> Tensor:
    """The logarithm of the sum of exponentials over `dim`, without overflow."""
    dims, dtype = reduced_dims(dim, input.ndim), _core.result_type(input, 1.0)
    wide = computed_in(dtype)
    peaks = largest(dims, True, wide.to_real(), input.real)
    peaks = where(peaks.isinf(), 0, peaks)
    sums = total_exponential(dims, keepdim, wide, input, peaks)
    return sums.log_().add_(peaks.view(sums.shape)).to(dtype)


@primitive(INTERNAL | ALONG_DIMS)
def _peaks(input: Tensor, dim: Dims, dtype: DType) -> Tensor:
    return largest(reduced_dims(dim, input.ndim), True, dtype, input)


@logsumexp.derivative("input")
def _(grad: Tensor, input: Tensor, result: Tensor, dim: Dims) -> Tensor:
    wide = computed_in(result.dtype)
    grad, result = (with_dims_kept(part, input.shape, dim).to(wide) for part in (grad, result))
    if input.is_complex():
        return grad * share_of(input, result).conj()
    # Measured from a large result, which is coarsely rounded, the shares would not sum to 1.
    shares = share_of(input, _peaks(input, dim, wide))
    totals = shares.sum(dim, True)
    return shares * (grad / where(totals == 0, 1, totals))
