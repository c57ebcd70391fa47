"""Finding where values belong, and turning positions into indices."""

from __future__ import annotations

import math

from ... import _core
from ..._base.checks import check_category, check_ndim, check_same_device
from ..._base.dtypes import int64
from ..._core import launch
from ..._dispatch.annotations import Dims, DType, Tensor, TensorOrScalar
from ..._dispatch.declare import composite, primitive
from ..._formulas.flags import BOOL, FLOAT, FUNCTION, INTEGER, METHOD, OUT, REAL, SAME_OUT
from ..creation.sized import full
from ..indexing.advanced import nonzero_rows

SEARCH = FUNCTION | OUT | SAME_OUT


def _as_tensor(value: TensorOrScalar, dtype: DType, like: Tensor) -> Tensor:
    if isinstance(value, Tensor):
        return value.to(dtype)
    return full((), value, device=like.device).to(dtype)


def _in_order(sequence: Tensor, sorter: Tensor) -> Tensor:
    if sorter.dtype is not int64 or sorter.shape != sequence.shape:
        raise RuntimeError(
            f"'sorter' must be torch.int64{list(sequence.shape)}, not "
            f"{sorter.dtype}{list(sorter.shape)}"
        )
    return sequence.gather(-1, sorter)


@primitive(SEARCH)
def searchsorted(
    sorted_sequence: Tensor,
    input: TensorOrScalar,
    *,
    out_int32: bool = False,
    right: bool = False,
    side: str | None = None,
    sorter: Tensor | None = None,
) -> Tensor:
    """Where each value would be inserted in its sorted row: before its equals, or to their right.

    One row serves all values. `sorter` gives the order of rows that are not sorted.
    """
    if side not in (None, "left", "right") or (right and side == "left"):
        raise RuntimeError(f"'side' must be 'left' or 'right', as right={right} is, not {side!r}")
    dtype = _core.result_type(sorted_sequence, input)
    check_category(dtype, INTEGER | FLOAT)
    values = _as_tensor(input, dtype, sorted_sequence)
    check_same_device(sorted_sequence, values)
    rows = sorted_sequence.shape[:-1]
    if sorted_sequence.ndim == 0 or (rows and rows != values.shape[:-1]):
        raise RuntimeError(
            f"the sorted shape {list(sorted_sequence.shape)} must be a vector's, or differ from "
            f"the values' shape {list(values.shape)} only in the last dim"
        )
    if sorter is not None:
        sorted_sequence = _in_order(sorted_sequence, sorter)
    result = values.new_empty(values.shape, dtype=int64)
    places, values = (result, values) if rows else (result.view(-1), values.reshape(-1))
    launch("searchsorted", places, sorted_sequence.to(dtype), values, right or side == "right")
    return result.int() if out_int32 else result


@primitive(SEARCH)
def bucketize(
    input: TensorOrScalar, boundaries: Tensor, *, out_int32: bool = False, right: bool = False
) -> Tensor:
    """Which interval between the sorted `boundaries` each element is in."""
    check_ndim("boundaries", boundaries, 1)
    return searchsorted(boundaries, input, out_int32=out_int32, right=right)


@primitive(SEARCH)
def isin(
    elements: TensorOrScalar,
    test_elements: TensorOrScalar,
    *,
    assume_unique: bool = False,
    invert: bool = False,
) -> Tensor:
    """Whether each element occurs among `test_elements`. Duplicates never change the answer."""
    tensors = [side for side in (elements, test_elements) if isinstance(side, Tensor)]
    if not tensors:
        raise TypeError(f"expected at least one Tensor, but got {elements} and {test_elements}")
    for side in (elements, test_elements):
        check_category(_core.result_type(side), REAL & ~BOOL, RuntimeError)
    dtype = _core.result_type(elements, test_elements)
    wanted, known = (_as_tensor(side, dtype, tensors[0]) for side in (elements, test_elements))
    if known.numel() == 0:
        return wanted.new_full(wanted.shape, invert, dtype=bool)
    if known.numel() <= 4 and wanted.ndim > 0:  # too few to repay a search
        found = wanted.new_zeros(wanted.shape, dtype=bool)
        for value in known.reshape(-1):
            found |= wanted == value
        return found.logical_not_() if invert else found
    known = known.reshape(-1).sort()[0]
    # NaNs sort last, and would lead a search astray.
    boundaries = known.nan_to_num(math.inf, math.inf, -math.inf)
    nearest = known.take(searchsorted(boundaries[:-1], wanted))
    return nearest != wanted if invert else nearest == wanted


@composite()
def argwhere(input: Tensor) -> Tensor:
    """A row of indices for each element that is not zero."""
    return nonzero_rows(input)


@primitive(SEARCH | METHOD)
def nonzero_static(input: Tensor, *, size: int, fill_value: int = -1) -> Tensor:
    """nonzero(), cut or padded with `fill_value` to `size` rows."""
    if size < 0:
        raise RuntimeError(f"'size' must not be negative, but is {size}")
    result = input.new_full((size, input.ndim), fill_value, dtype=int64)
    if not input.is_meta:
        found = nonzero_rows(input)[:size]
        result[: len(found)] = found
    return result


@composite(FUNCTION)
def unravel_index(indices: Tensor, shape: Dims) -> tuple[Tensor, ...]:
    """For flat positions in a tensor of `shape`, a tensor of indices for each dim."""
    if indices.dtype.category != INTEGER:
        raise TypeError(f"'indices' must hold integers, not {indices.dtype}")
    if min(shape, default=0) < 0:
        raise ValueError(f"the shape {list(shape)} has a negative size")
    rest, parts = indices.long(), []
    for size in reversed(shape):
        parts.append(rest % size)
        rest = rest // size
    return tuple(reversed(parts))
