"""Sorting, and the elements that a sort would put at some rank."""

from __future__ import annotations

import math

from ..._base.checks import check_category, wrap_dim
from ..._base.dtypes import float32, int64
from ..._core import launch
from ..._dispatch.annotations import Choice, Ints, Tensor, TensorOrScalar
from ..._dispatch.declare import composite, front, primitive
from ..._formulas.flags import (
    ALONG_DIMS,
    DISJOINT,
    FLOAT,
    INTEGER,
    INTERNAL,
    OUT,
    REAL,
    SAME_OUT,
    WITH_OUT,
)
from ..creation.sized import empty_like
from ..indexing.scattering import scatter_, with_a_dim
from ..pointwise.selection import where

RANKS = WITH_OUT | SAME_OUT
FIELDS = ("values", "indices")
Ranked = tuple[Tensor, Tensor]
# From this many elements, looking for a NaN beats counting them.
_WORTH_A_LOOK = 10_000


def as_rows(tensor: Tensor, dim: int) -> Tensor:
    """The kernels work along the last dim."""
    return with_a_dim(tensor).movedim(dim, -1)


def _to_its_place(grad: Tensor, input_shape: Ints, dim: int, indices: Tensor) -> Tensor:
    if grad.ndim < len(input_shape):
        grad, indices = grad.unsqueeze(dim), indices.unsqueeze(dim)
    return scatter_(grad.new_zeros(input_shape), dim, indices, grad)


@primitive(RANKS | ALONG_DIMS, returns=FIELDS)
def sort(
    input: Tensor, dim: int = -1, descending: bool = False, *, stable: bool | None = False
) -> Ranked:
    """The values in order along `dim`, and where each was. NaN is the largest.

    Equal values always keep their order, which satisfies either setting of `stable`.
    """
    dim = wrap_dim(dim, input.ndim)
    check_category(input.dtype, REAL, RuntimeError)
    values, indices = empty_like(input), empty_like(input, dtype=int64)
    launch("sort", as_rows(values, dim), as_rows(indices, dim), as_rows(input, dim), descending)
    return values, indices


sort.derivative("input")(_to_its_place)


@primitive(RANKS | ALONG_DIMS)
def argsort(
    input: Tensor, dim: int = -1, descending: bool = False, *, stable: bool = False
) -> Tensor:
    """The indices that sort() gives."""
    return sort(input, dim, descending, stable=stable)[1]


@composite(RANKS)
def msort(input: Tensor) -> Tensor:
    """The values in order along the first dim."""
    return sort(input, 0)[0]


@primitive(RANKS | ALONG_DIMS, returns=FIELDS)
def topk(input: Tensor, k: int, dim: int = -1, largest: bool = True, sorted: bool = True) -> Ranked:
    """The `k` largest, or smallest, values along `dim`, and where they were.

    They always come in order, the earlier of equals first, which satisfies either `sorted`.
    """
    dim = wrap_dim(dim, input.ndim)
    check_category(input.dtype, INTEGER | FLOAT, RuntimeError)
    shape = list(with_a_dim(input).shape)
    if not 0 <= k <= shape[dim]:
        raise RuntimeError(f"k is {k}, which is out of range for dim {dim} with size {shape[dim]}")
    shape[dim] = k
    values = input.new_empty(shape[: input.ndim])
    indices = empty_like(values, dtype=int64)
    launch("topk", as_rows(values, dim), as_rows(indices, dim), as_rows(input, dim), largest)
    return values, indices


topk.derivative("input")(_to_its_place)


def _nonempty_rows(input: Tensor, dim: int, categories: int = INTEGER | FLOAT) -> Tensor:
    rows = as_rows(input, wrap_dim(dim, input.ndim))
    if rows.size(-1) == 0:
        raise IndexError(f"cannot reduce the empty dim {dim} of the shape {list(input.shape)}")
    check_category(input.dtype, categories)
    return rows


def _one_per_row(kernel: str, rows: Tensor, *rank: Tensor) -> Ranked:
    values = rows.new_empty(rows.shape[:-1])
    indices = empty_like(values, dtype=int64)
    launch(kernel, values, indices, rows, *rank)
    return values, indices


def _shaped(found: Ranked, input: Tensor, dim: int, keepdim: bool) -> Ranked:
    if not keepdim or input.ndim == 0:
        return found
    return found[0].unsqueeze(dim), found[1].unsqueeze(dim)


@primitive(INTERNAL)
def at_rank(rows: Tensor, rank: TensorOrScalar) -> Ranked:
    rank = rank if isinstance(rank, Tensor) else rows.new_full((), rank, dtype=int64)
    return _one_per_row("kthvalue", rows, rank)


@primitive(RANKS | DISJOINT | ALONG_DIMS, returns=FIELDS)
def kthvalue(input: Tensor, k: int, dim: int = -1, keepdim: bool = False) -> Ranked:
    """The `k`th smallest value along `dim`, counting from 1, and where it was."""
    rows = _nonempty_rows(input, dim)
    if not 1 <= k <= rows.size(-1):
        raise RuntimeError(
            f"k is {k}, which is out of range for dim {dim} with size {rows.size(-1)}"
        )
    return _shaped(at_rank(rows, k - 1), input, dim, keepdim)


kthvalue.derivative("input")(_to_its_place)


@primitive(RANKS | ALONG_DIMS, returns=FIELDS)
def mode(input: Tensor, dim: int = -1, keepdim: bool = False) -> Ranked:
    """The smallest of the commonest values along `dim`, and its last place."""
    return _shaped(_one_per_row("mode", _nonempty_rows(input, dim, REAL)), input, dim, keepdim)


mode.derivative("input")(_to_its_place)


def _middle(rows: Tensor, skip_nan: bool) -> Ranked:
    """The lower median of each row; or its first NaN, which sorts straight after the numbers."""
    size = rows.size(-1)
    if not rows.dtype.is_floating_point:
        return at_rank(rows, (size - 1) // 2)
    if rows.is_cpu and rows.numel() > _WORTH_A_LOOK and not rows.amax().isnan():
        return at_rank(rows, (size - 1) // 2)
    numbers = (rows == rows).sum(-1)
    if skip_nan:
        return at_rank(rows, (numbers - 1).clamp_min(0) >> 1)
    return at_rank(rows, where(numbers == size, (size - 1) // 2, numbers))


def _middle_of_all(input: Tensor, skip_nan: bool) -> Tensor:
    check_category(input.dtype, INTEGER | FLOAT)
    if input.numel() == 0:
        return input.new_full((), math.nan, dtype=float32).to(input.dtype)
    return _middle(input.reshape(-1), skip_nan)[0]


def _shared_among_equals(grad: Tensor, input: Tensor, result: Tensor) -> Tensor:
    is_equal = where(result != result, input != input, input == result)
    return where(is_equal, grad / is_equal.sum(), 0)


@primitive(INTERNAL)
def median_of_all(input: Tensor) -> Tensor:
    return _middle_of_all(input, False)


@primitive(INTERNAL)
def nanmedian_of_all(input: Tensor) -> Tensor:
    return _middle_of_all(input, True)


@primitive(INTERNAL | OUT | SAME_OUT | ALONG_DIMS, name="median", returns=FIELDS)
def median_along(input: Tensor, dim: int, keepdim: bool = False) -> Ranked:
    return _shaped(_middle(_nonempty_rows(input, dim), False), input, dim, keepdim)


@primitive(INTERNAL | OUT | SAME_OUT | ALONG_DIMS, name="nanmedian", returns=FIELDS)
def nanmedian_along(input: Tensor, dim: int, keepdim: bool = False) -> Ranked:
    return _shaped(_middle(_nonempty_rows(input, dim), True), input, dim, keepdim)


median_of_all.derivative("input")(_shared_among_equals)
nanmedian_of_all.derivative("input")(_shared_among_equals)
median_along.derivative("input")(_to_its_place)
nanmedian_along.derivative("input")(_to_its_place)


@front(WITH_OUT)
def median(input: Tensor, dim: int | None = None, keepdim: bool = False) -> Choice[Tensor | Ranked]:
    """The middle value, or the lower of two; along `dim`, also where it was. NaN wins."""
    if dim is None:
        _refuse_keepdim(keepdim)
        return median_of_all, input
    return median_along, input, dim, keepdim


@front(WITH_OUT)
def nanmedian(
    input: Tensor, dim: int | None = None, keepdim: bool = False
) -> Choice[Tensor | Ranked]:
    """median() of the values that are not NaN."""
    if dim is None:
        _refuse_keepdim(keepdim)
        return nanmedian_of_all, input
    return nanmedian_along, input, dim, keepdim


def _refuse_keepdim(keepdim: bool) -> None:
    if keepdim:
        raise TypeError("keepdim=True needs the argument 'dim'")
