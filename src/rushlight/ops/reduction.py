"""Sums, products and extremes over dims."""

from __future__ import annotations

import math

from .._checks import check_category, reduced_dims
from .._declare import formula, primitive, reduction
from .._dtypes import bool_, computed_in, int64, uint8
from .._forms import INEXACT, INTEGRAL, REAL, SAME_OUT, WITH_OUT
from .._types import Dims, DType, Ints, Tensor
from .selection import larger, smaller

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable


@formula
def plus(first: Tensor, second: Tensor) -> Tensor:
    return first + second


@reduction(combine=plus, identity=0)
def total(input: Tensor) -> Tensor:
    return input


@reduction(combine=larger, identity=-math.inf, dtypes=REAL)
def largest(input: Tensor) -> Tensor:
    return input


@reduction(combine=smaller, identity=math.inf, dtypes=REAL)
def smallest(input: Tensor) -> Tensor:
    return input


def accumulating_dtype(input: Tensor, dtype: DType | None) -> DType:
    """Integers and bools are summed as int64 unless `dtype` says otherwise."""
    return dtype or (int64 if input.dtype.category & INTEGRAL else input.dtype)


def count_of(shape: Ints, dim: Dims | None) -> int:
    """How many elements each result stands for."""
    return math.prod([shape[d] for d in reduced_dims(dim, len(shape))])


def with_dims_kept(result: Tensor, shape: Ints, dim: Dims | None) -> Tensor:
    """A result, or its gradient, with size 1 in the reduced dims, so that it broadcasts."""
    dims = reduced_dims(dim, len(shape))
    return result.reshape([1 if d in dims else size for d, size in enumerate(shape)])


@primitive(WITH_OUT, name="sum")
def sum_over(
    input: Tensor, dim: Dims | None = None, keepdim: bool = False, *, dtype: DType | None = None
) -> Tensor:
    """The sum over `dim`, or of all elements. The elements are cast to `dtype` first."""
    dims, dtype = reduced_dims(dim, input.ndim), accumulating_dtype(input, dtype)
    return (largest if dtype is bool_ else total)(dims, keepdim, dtype, input)


@sum_over.derivative("input")
def _(grad: Tensor, input_shape: Ints, dim: Dims | None) -> Tensor:
    return (with_dims_kept(grad, input_shape, dim) if dim else grad).expand(input_shape)


@primitive(WITH_OUT)
def mean(
    input: Tensor, dim: Dims | None = None, keepdim: bool = False, *, dtype: DType | None = None
) -> Tensor:
    """The average over `dim`, or of all elements."""
    dims, dtype = reduced_dims(dim, input.ndim), dtype or input.dtype
    check_category(dtype, INEXACT, RuntimeError)
    sums = total(dims, keepdim, dtype, input, result_dtype=computed_in(dtype))
    return sums.true_divide_(count_of(input.shape, dim)).to(dtype)


@mean.derivative("input")
def _(grad: Tensor, input_shape: Ints, dim: Dims | None) -> Tensor:
    share = grad / count_of(input_shape, dim)
    return (with_dims_kept(share, input_shape, dim) if dim else share).expand(input_shape)


def nonempty_dims(input: Tensor, dim: Dims | None) -> Dims:
    """The reduced dims of an operator that has no answer for no elements."""
    dims = reduced_dims(dim, input.ndim)
    if any(input.size(d) == 0 for d in dims):
        error = IndexError if dim else RuntimeError
        raise error(f"cannot reduce an empty dim of the shape {list(input.shape)}")
    return dims


def shared_among_ties(grad: Tensor, input: Tensor, result: Tensor, dim: Dims | None) -> Tensor:
    """The gradient of an extreme goes evenly to the elements that reach it."""
    is_extreme = input == with_dims_kept(result, input.shape, dim)
    return with_dims_kept(grad, input.shape, dim) / is_extreme.sum(dim, True) * is_extreme


@primitive(WITH_OUT | SAME_OUT)
def amax(input: Tensor, dim: Dims | None = None, keepdim: bool = False) -> Tensor:
    """The largest value over `dim`, or of all elements."""
    return largest(nonempty_dims(input, dim), keepdim, input.dtype, input)


@primitive(WITH_OUT | SAME_OUT)
def amin(input: Tensor, dim: Dims | None = None, keepdim: bool = False) -> Tensor:
    """The smallest value over `dim`, or of all elements."""
    return smallest(nonempty_dims(input, dim), keepdim, input.dtype, input)


amax.derivative("input")(shared_among_ties)
amin.derivative("input")(shared_among_ties)


def _truth(reduce: Callable[..., Tensor], input: Tensor, dim: Dims | None, keepdim: bool) -> Tensor:
    dims = () if dim == () else reduced_dims(dim, input.ndim)
    return reduce(
        dims, keepdim, bool_, input, result_dtype=uint8 if input.dtype is uint8 else bool_
    )


@primitive(WITH_OUT, name="any")
def any_true(input: Tensor, dim: Dims | None = None, keepdim: bool = False) -> Tensor:
    """Whether any element over `dim` is true."""
    return _truth(largest, input, dim, keepdim)


@primitive(WITH_OUT, name="all")
def all_true(input: Tensor, dim: Dims | None = None, keepdim: bool = False) -> Tensor:
    """Whether every element over `dim` is true."""
    return _truth(smallest, input, dim, keepdim)
