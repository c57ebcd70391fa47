"""Running sums, products and extremes."""

from __future__ import annotations

from ..._base.checks import check_category
from ..._base.dtypes import computed_in, int64
from ..._core import launch, new_empty
from ..._dispatch.annotations import DType, Ints, Tensor
from ..._dispatch.declare import primitive
from ..._formulas.flags import (
    ALL,
    ALONG_DIMS,
    ANY_DTYPE,
    BOOL,
    INEXACT,
    LINEAR,
    REAL,
    SAME_OUT,
    WITH_OUT,
)
from ..copies.joining import cat
from ..pointwise.exponential import share_of
from .reduction import accumulating_dtype, can_be_divided

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable


def _scan(kernel: str, input: Tensor, dim: int, dtype: DType) -> Tensor:
    check_category(dtype, ANY_DTYPE & ~BOOL)
    result = new_empty(input.shape, dtype, input.device)
    source = input if input.dtype is dtype else result.copy_(input)
    launch(kernel, result.transpose(dim, -1), source.transpose(dim, -1))
    return result


def _sum_from_the_end(terms: Tensor, dim: int) -> Tensor:
    return terms.flip(dim).cumsum(dim).flip(dim)


def _solve_from_the_end(terms: Tensor, factor_over: Callable[[int], Tensor]) -> Tensor:
    """s[i] = terms[i] + f[i] * s[i + 1] along the last dim, doubling the reach each round.

    factor_over(n) gives the products of n neighbours in f, for n = 1, 2, 4, ... in turn.
    """
    reach = 1
    while reach < terms.size(-1):
        nearer = terms[..., :-reach] + factor_over(reach) * terms[..., reach:]
        terms = cat((nearer, terms[..., -reach:]), -1)
        reach *= 2
    return terms


def _wide_rows(dim: int, *tensors: Tensor) -> list[Tensor]:
    return [tensor.to(computed_in(tensor.dtype)).transpose(dim, -1) for tensor in tensors]


@primitive(ALL | ALONG_DIMS | LINEAR)
def cumsum(input: Tensor, dim: int, *, dtype: DType | None = None) -> Tensor:
    """The running sum along `dim`."""
    return _scan("cumsum", input, dim, accumulating_dtype(input, dtype))


@cumsum.derivative("input")
def _(grad: Tensor, dim: int) -> Tensor:
    return _sum_from_the_end(grad, dim)


@primitive(ALL | ALONG_DIMS)
def cumprod(input: Tensor, dim: int, *, dtype: DType | None = None) -> Tensor:
    """The running product along `dim`."""
    return _scan("cumprod", input, dim, accumulating_dtype(input, dtype))


@cumprod.derivative("input")
def _(grad: Tensor, input: Tensor, result: Tensor, dim: int) -> Tensor:
    if input.numel() <= 1:
        return grad
    if can_be_divided(result):
        return _sum_from_the_end(grad * result.conj(), dim) / input.conj()
    grad, factors, result = _wide_rows(dim, grad, input.conj(), result.conj())
    factors = factors[..., 1:]

    def product_over(reach: int) -> Tensor:
        nonlocal factors
        if half := reach // 2:
            factors = factors[..., :-half] * factors[..., half:]
        return factors

    earlier = cat((result.new_ones(*result.shape[:-1], 1), result[..., :-1]), -1)
    return (earlier * _solve_from_the_end(grad, product_over)).transpose(dim, -1)


@primitive(WITH_OUT | SAME_OUT | ALONG_DIMS)
def logcumsumexp(input: Tensor, dim: int) -> Tensor:
    """The logarithm of the running sum of exponentials, without overflow."""
    check_category(input.dtype, INEXACT)
    return _scan("logcumsumexp", input, dim, input.dtype)


@logcumsumexp.derivative("input")
def _(grad: Tensor, input: Tensor, result: Tensor, dim: int) -> Tensor:
    if input.ndim == 0:
        return grad
    grad, input, result = _wide_rows(dim, grad, input.conj(), result.conj())
    later = _solve_from_the_end(grad, lambda n: share_of(result[..., :-n], result[..., n:]))
    return (share_of(input, result) * later).transpose(dim, -1)


def _running_extreme(input: Tensor, dim: int, is_largest: bool) -> tuple[Tensor, Tensor]:
    check_category(input.dtype, REAL)
    values, indices = (
        new_empty(input.shape, dtype, input.device) for dtype in (input.dtype, int64)
    )
    rows = [part.transpose(dim, -1) for part in (values, indices, input)]
    launch("cumulative_extremum", *rows, is_largest)
    return values, indices


@primitive(WITH_OUT | SAME_OUT | ALONG_DIMS, returns=("values", "indices"))
def cummax(input: Tensor, dim: int) -> tuple[Tensor, Tensor]:
    """The largest element so far along `dim`, and its index."""
    return _running_extreme(input, dim, True)


@primitive(WITH_OUT | SAME_OUT | ALONG_DIMS, returns=("values", "indices"))
def cummin(input: Tensor, dim: int) -> tuple[Tensor, Tensor]:
    """The smallest element so far along `dim`, and its index."""
    return _running_extreme(input, dim, False)


@cummax.derivative("input")
@cummin.derivative("input")
def _(grad: Tensor, input_shape: Ints, indices: Tensor, dim: int) -> Tensor:
    return grad.new_zeros(input_shape).scatter_add_(dim, indices, grad)
