"""The largest and smallest elements, and where they are."""

from __future__ import annotations

from ..._base.checks import check_category, reduced_dims, wrap_dim
from ..._base.dtypes import int64
from ..._core import launch, new_empty
from ..._dispatch.annotations import Choice, Dims, Ints, Tensor, TensorOrScalar
from ..._dispatch.declare import front, primitive
from ..._formulas.flags import ALONG_DIMS, BOOL, BY_PARTS, INTERNAL, REAL, SAME_OUT, WITH_OUT
from ..pointwise.selection import maximum, minimum
from .reduction import largest, smallest, with_dims_kept

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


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


@primitive(WITH_OUT | SAME_OUT | ALONG_DIMS)
def amax(input: Tensor, dim: Dims | None = None, keepdim: bool = False) -> Tensor:
    """The largest value over `dim`, or of all elements."""
    return largest(nonempty_dims(input, dim), keepdim, input.dtype, input)


@primitive(WITH_OUT | SAME_OUT | ALONG_DIMS)
def amin(input: Tensor, dim: Dims | None = None, keepdim: bool = False) -> Tensor:
    """The smallest value over `dim`, or of all elements."""
    return smallest(nonempty_dims(input, dim), keepdim, input.dtype, input)


amax.derivative("input")(shared_among_ties)
amin.derivative("input")(shared_among_ties)


@primitive(WITH_OUT | SAME_OUT | ALONG_DIMS, returns=("min", "max"))
def aminmax(
    input: Tensor, *, dim: int | None = None, keepdim: bool = False
) -> tuple[Tensor, Tensor]:
    """The smallest and the largest value along `dim`, or of all elements."""
    dims = None if dim is None else (dim,)
    return amin(input, dims, keepdim), amax(input, dims, keepdim)


@aminmax.derivative("input")
def _(
    grads: list[Tensor | None], input: Tensor, min: Tensor, max: Tensor, dim: int | None
) -> Tensor:
    dims = None if dim is None else (dim,)
    first, *rest = [
        _shared_with_nan(grad, input, extreme, dims)
        for grad, extreme in zip(grads, (min, max))
        if grad is not None
    ]
    return sum(rest, first)


def _find(input: Tensor, dim: int | None, keepdim: bool, is_largest: bool) -> tuple[Tensor, Tensor]:
    """The extremes and their indices. Without `dim`, elements count in logical order."""
    check_category(input.dtype, REAL, RuntimeError)
    if dim is None and input.numel() == 0:
        raise IndexError(f"the tensor of shape {list(input.shape)} is empty, so a dim is needed")
    dims = nonempty_dims(input, None if dim is None else (dim,))
    kept = [d for d in range(input.ndim) if d not in dims]
    shape = [input.size(d) for d in kept]
    values, indices = (new_empty(shape, dtype, input.device) for dtype in (input.dtype, int64))
    rows = input.permute(*kept, *dims) if dims else input
    launch("arg_extremum", values, indices, rows, is_largest, len(dims))
    if keepdim:
        return with_dims_kept(values, input.shape, dims), with_dims_kept(indices, input.shape, dims)
    return values, indices


def _to_chosen_index(grad: Tensor, input_shape: Ints, indices: Tensor, dim: int) -> Tensor:
    places, shares = (with_dims_kept(part, input_shape, (dim,)) for part in (indices, grad))
    return grad.new_zeros(input_shape).scatter_(wrap_dim(dim, len(input_shape)), places, shares)


def _shared_with_nan(grad: Tensor, input: Tensor, result: Tensor, dim: Dims | None) -> Tensor:
    """As shared_among_ties, but a NaN result goes back to the NaNs."""
    is_extreme = (input == with_dims_kept(result, input.shape, dim)) | input.isnan()
    return (with_dims_kept(grad, input.shape, dim) / is_extreme.sum(dim, True)).where(is_extreme, 0)


def _shared_among_all(grad: Tensor, input: Tensor, result: Tensor) -> Tensor:
    return _shared_with_nan(grad, input, result, None)


@primitive(INTERNAL | SAME_OUT | ALONG_DIMS, name="max", returns=("values", "indices"))
def max_along(input: Tensor, dim: int, keepdim: bool) -> tuple[Tensor, Tensor]:
    return _find(input, dim, keepdim, True)


@primitive(INTERNAL | SAME_OUT | ALONG_DIMS, name="min", returns=("values", "indices"))
def min_along(input: Tensor, dim: int, keepdim: bool) -> tuple[Tensor, Tensor]:
    return _find(input, dim, keepdim, False)


@primitive(INTERNAL | SAME_OUT | BY_PARTS)
def max_of_all(input: Tensor) -> Tensor:
    return amax(input)


@primitive(INTERNAL | SAME_OUT | BY_PARTS)
def min_of_all(input: Tensor) -> Tensor:
    return amin(input)


max_along.derivative("input")(_to_chosen_index)
min_along.derivative("input")(_to_chosen_index)
max_of_all.derivative("input")(_shared_among_all)
min_of_all.derivative("input")(_shared_among_all)


def _second_operand(dim: TensorOrScalar, keepdim: bool, other: Tensor | None) -> Tensor | None:
    if keepdim or (dim is not None and other is not None):
        raise TypeError("'keepdim' needs a 'dim', and neither goes with a second tensor")
    return other if dim is None else dim


@front(WITH_OUT, name="max")
def max_function(
    input: Tensor,
    dim: TensorOrScalar | None = None,
    keepdim: bool = False,
    *,
    other: Tensor | None = None,
) -> Choice[Any]:
    """The largest element; the largest along `dim`, with indices; or the larger of two tensors."""
    if type(dim) is int and other is None:
        return max_along, input, dim, keepdim
    other = _second_operand(dim, keepdim, other)
    return (max_of_all, input) if other is None else (maximum, input, other)


@front(WITH_OUT, name="min")
def min_function(
    input: Tensor,
    dim: TensorOrScalar | None = None,
    keepdim: bool = False,
    *,
    other: Tensor | None = None,
) -> Choice[Any]:
    """The smallest element; the smallest along `dim`, with indices; or the smaller of two."""
    if type(dim) is int and other is None:
        return min_along, input, dim, keepdim
    other = _second_operand(dim, keepdim, other)
    return (min_of_all, input) if other is None else (minimum, input, other)


@primitive(WITH_OUT | SAME_OUT | ALONG_DIMS)
def argmax(input: Tensor, dim: int | None = None, keepdim: bool = False) -> Tensor:
    """The index of the first largest element along `dim`, or in the flattened tensor."""
    check_category(input.dtype, REAL & ~BOOL, RuntimeError)
    return _find(input, dim, keepdim, True)[1]


@primitive(WITH_OUT | SAME_OUT | ALONG_DIMS)
def argmin(input: Tensor, dim: int | None = None, keepdim: bool = False) -> Tensor:
    """The index of the first smallest element along `dim`, or in the flattened tensor."""
    check_category(input.dtype, REAL & ~BOOL, RuntimeError)
    return _find(input, dim, keepdim, False)[1]
