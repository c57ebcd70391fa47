"""Sums, products and truth over dims."""

from __future__ import annotations

import math

from ... import _core
from ..._base.checks import check_category, reduced_dims
from ..._base.dtypes import bool_, float16, float32, float64, int64, uint8
from ..._base.limits import finfo
from ..._dispatch.annotations import Dims, DType, Ints, Tensor
from ..._dispatch.declare import composite, formula, primitive, reduction
from ..._dispatch.layers import whole_batch
from ..._formulas.flags import ALONG_DIMS, BOTH, FLOAT, INEXACT, INTEGRAL, LINEAR, REAL, WITH_OUT
from ..copies.joining import cat
from ..pointwise.selection import larger, smaller, where

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable


@formula
def plus(first: Tensor, second: Tensor) -> Tensor:
    return first + second


@reduction(combine=plus, identity=0)
def total(input: Tensor) -> Tensor:
    return input


@reduction(combine=plus, identity=0, dtypes=FLOAT)
def total_of_numbers(input: Tensor) -> Tensor:
    return where(input.isnan(), 0, input)


@reduction(combine=plus, identity=0, dtypes=FLOAT)
def total_product(input: Tensor, other: Tensor) -> Tensor:
    return input * other


@formula
def times(first: Tensor, second: Tensor) -> Tensor:
    return first * second


@reduction(combine=times, identity=1)
def product(input: Tensor) -> Tensor:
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


def moment(
    reduce: Callable[..., Tensor],
    dims: Ints,
    keepdim: bool,
    dtype: DType,
    input: Tensor,
    *others: Tensor,
    divisor: float = 1,
    degree: int = 1,
    root: bool = False,
    result_dtype: DType | None = None,
) -> Tensor:
    """A reduction's total over `divisor`, or the square root of that, though the total overflow.

    Scaling all the inputs by s must scale the total by `s ** degree`.
    """
    result_dtype = result_dtype or dtype
    if not input.is_cuda:  # the kernel scales the inputs of a total that left the range
        settings = divisor, degree, root
        return reduce(
            dims, keepdim, dtype, input, *others, result_dtype=result_dtype, settings=settings
        )
    # Memory bounds a GPU's speed, so there every total is taken in a type that holds it.
    wide = _core.promote_types(dtype, float32 if input.dtype is dtype is float16 else float64)
    if _core.promote_types(input.dtype, dtype) is not dtype:
        input = input.to(dtype)
    kept = wide if result_dtype.is_complex else wide.to_real()
    totals = reduce(dims, keepdim, wide, input, *others, result_dtype=kept)
    shares = totals if divisor == 1 else totals.true_divide_(divisor)
    return (shares.sqrt_() if root else shares).to(result_dtype)


def with_dims_kept(result: Tensor, shape: Ints, dim: Dims | None) -> Tensor:
    """A result, or its gradient, with size 1 in the reduced dims, so that it broadcasts."""
    dims = reduced_dims(dim, len(shape))
    return result.reshape([1 if d in dims else size for d, size in enumerate(shape)])


@primitive(WITH_OUT | ALONG_DIMS | LINEAR, name="sum")
def sum_over(
    input: Tensor, dim: Dims | None = None, keepdim: bool = False, *, dtype: DType | None = None
) -> Tensor:
    """The sum over `dim`, or of all elements. The elements are cast to `dtype` first."""
    dims, dtype = reduced_dims(dim, input.ndim), accumulating_dtype(input, dtype)
    if dtype.category & INEXACT and not input.is_cuda:
        return moment(total, dims, keepdim, dtype, input)
    return (largest if dtype is bool_ else total)(dims, keepdim, dtype, input)


@sum_over.derivative("input")
def _(grad: Tensor, input_shape: Ints, dim: Dims | None) -> Tensor:
    return (with_dims_kept(grad, input_shape, dim) if dim else grad).expand(input_shape)


@primitive(WITH_OUT | ALONG_DIMS | LINEAR)
def mean(
    input: Tensor, dim: Dims | None = None, keepdim: bool = False, *, dtype: DType | None = None
) -> Tensor:
    """The average over `dim`, or of all elements."""
    dims, dtype = reduced_dims(dim, input.ndim), dtype or input.dtype
    check_category(dtype, INEXACT, RuntimeError)
    return moment(total, dims, keepdim, dtype, input, divisor=count_of(input.shape, dim))


@mean.derivative("input")
def _(grad: Tensor, input_shape: Ints, dim: Dims | None) -> Tensor:
    share = grad / count_of(input_shape, dim)
    return (with_dims_kept(share, input_shape, dim) if dim else share).expand(input_shape)


@primitive(WITH_OUT | ALONG_DIMS)
def nansum(
    input: Tensor, dim: Dims | None = None, keepdim: bool = False, *, dtype: DType | None = None
) -> Tensor:
    """The sum of the elements that are not NaN."""
    check_category(input.dtype, REAL, RuntimeError)
    if not accumulating_dtype(input, dtype).is_floating_point:
        return sum_over(input.masked_fill(input.isnan(), 0), dim, keepdim, dtype=dtype)
    return total_of_numbers(reduced_dims(dim, input.ndim), keepdim, dtype or input.dtype, input)


@nansum.derivative("input")
def _(grad: Tensor, input: Tensor, dim: Dims | None) -> Tensor:
    return where(input.isnan(), 0, with_dims_kept(grad, input.shape, dim))


@composite(WITH_OUT)
def nanmean(
    input: Tensor, dim: Dims | None = None, keepdim: bool = False, *, dtype: DType | None = None
) -> Tensor:
    """The average of the elements that are not NaN."""
    check_category(input.dtype, INEXACT, RuntimeError)
    dtype = dtype or input.dtype
    check_category(dtype, INEXACT, RuntimeError)
    is_missing = input.isnan()
    wide = _core.promote_types(dtype, float64)  # which holds the sum
    sums = sum_over(where(is_missing, 0, input), dim, keepdim, dtype=wide)
    return (sums / (count_of(input.shape, dim) - is_missing.sum(dim, keepdim))).to(dtype)


@primitive(WITH_OUT | ALONG_DIMS)
def prod(
    input: Tensor, dim: int | None = None, keepdim: bool = False, *, dtype: DType | None = None
) -> Tensor:
    """The product along `dim`, or of all elements."""
    dims = reduced_dims(None if dim is None else (dim,), input.ndim)
    dtype = accumulating_dtype(input, dtype)
    return (smallest if dtype is bool_ else product)(dims, keepdim, dtype, input)


def _product_of_earlier(rows: Tensor) -> Tensor:
    return cat((rows.new_ones(*rows.shape[:-1], 1), rows[..., :-1].cumprod(-1)), -1)


def product_of_others(rows: Tensor) -> Tensor:
    """For each element, the product of the rest of its row, found without dividing."""
    return _product_of_earlier(rows) * _product_of_earlier(rows.flip(-1)).flip(-1)


def can_be_divided(products: Tensor) -> bool:
    """Whether dividing by a factor gives the product of the rest: none is 0, or out of range."""
    if products.is_meta:
        return True
    sizes, limits = whole_batch(products).detach().abs(), finfo(products.dtype)
    return bool(((sizes >= limits.tiny) & (sizes <= limits.max)).all())


@prod.derivative("input")
def _(grad: Tensor, input: Tensor, result: Tensor, dim: int | None) -> Tensor:
    dims = None if dim is None else (dim,)
    grad = with_dims_kept(grad, input.shape, dims)
    if can_be_divided(result):
        return grad * (with_dims_kept(result, input.shape, dims) / input).conj()
    if dim is None or input.ndim == 0:
        return grad * product_of_others(input.flatten()).view(input.shape).conj()
    return grad * product_of_others(input.transpose(dim, -1)).transpose(dim, -1).conj()


@primitive(BOTH | ALONG_DIMS)
def count_nonzero(input: Tensor, dim: Dims | None = None) -> Tensor:
    """How many elements over `dim` are not zero."""
    return sum_over(input.bool(), dim)


def _truth(reduce: Callable[..., Tensor], input: Tensor, dim: Dims | None, keepdim: bool) -> Tensor:
    dims = () if dim == () else reduced_dims(dim, input.ndim)
    return reduce(
        dims, keepdim, bool_, input, result_dtype=uint8 if input.dtype is uint8 else bool_
    )


@primitive(WITH_OUT | ALONG_DIMS, name="any")
def any_true(input: Tensor, dim: Dims | None = None, keepdim: bool = False) -> Tensor:
    """Whether any element over `dim` is true."""
    return _truth(largest, input, dim, keepdim)


@primitive(WITH_OUT | ALONG_DIMS, name="all")
def all_true(input: Tensor, dim: Dims | None = None, keepdim: bool = False) -> Tensor:
    """Whether every element over `dim` is true."""
    return _truth(smallest, input, dim, keepdim)


@primitive()
def _is_all_true(input: Tensor) -> Tensor:
    """The verdict of a validation, which Python may branch on."""
    if input.dtype is not bool_:
        raise RuntimeError(f"'input' must hold bools, not {input.dtype}")
    return _truth(smallest, input, None, False)
