"""Runs of neighbouring elements, given by their lengths or by the offsets at which they start."""

from __future__ import annotations

import math

from ..._base.checks import check_category, wrap_dim
from ..._base.dtypes import int32, int64
from ..._dispatch.annotations import Scalar, Tensor
from ..._dispatch.declare import composite
from ..._formulas.flags import FLOAT, FUNCTION
from ..copies.joining import cat
from ..creation.ranges import arange
from ..ordering.searching import searchsorted

# Each reduction's name in scatter_reduce(), and its value for an empty segment.
_REDUCTIONS = {
    "sum": ("sum", 0),
    "mean": ("sum", 0),
    "prod": ("prod", 1),
    "max": ("amax", -math.inf),
    "min": ("amin", math.inf),
}


def _owners(offsets: Tensor, count: int) -> Tensor:
    """For each of `count` places, how many offsets are at or before it."""
    places = arange(count, dtype=offsets.dtype, device=offsets.device)
    return searchsorted(offsets, places.expand(*offsets.shape[:-1], -1).contiguous(), right=True)


@composite(FUNCTION, aliases=("_segment_reduce",))
def segment_reduce(
    data: Tensor,
    reduce: str,
    *,
    lengths: Tensor | None = None,
    indices: Tensor | None = None,
    offsets: Tensor | None = None,
    axis: int = 0,
    unsafe: bool = False,
    initial: Scalar | None = None,
) -> Tensor:
    """The "sum", "mean", "prod", "max" or "min" of each segment along `axis`, from `initial`.

    `unsafe` skips the check that the lengths cover the axis.
    """
    if indices is not None:
        raise NotImplementedError("'indices' is not implemented; use scatter_reduce()")
    kind, empty = _REDUCTIONS.get({"amax": "max", "amin": "min"}.get(reduce, reduce), (None, 0))
    if kind is None:
        raise RuntimeError(f"'reduce' must be one of {list(_REDUCTIONS)}, not {reduce!r}")
    check_category(data.dtype, FLOAT)
    axis = wrap_dim(axis, data.ndim)
    if offsets is None:
        if lengths is None:
            raise RuntimeError("give 'lengths' or 'offsets'")
        if not unsafe and ((lengths < 0).any() or (lengths.sum(-1) != data.size(axis)).any()):
            raise RuntimeError(f"'lengths' must be from 0 up, and sum to {data.size(axis)}")
        offsets = cat([lengths.new_zeros(*lengths.shape[:-1], 1), lengths.cumsum(-1)], -1)
    if offsets.shape[:-1] != data.shape[:axis] or offsets.ndim == 0:
        raise RuntimeError(f"the segments must have the leading sizes {list(data.shape[:axis])}")
    spread, count = (..., *[None] * (data.ndim - axis - 1)), offsets.size(-1) - 1
    # What lies before the first segment, or after the last, goes to one more at each end.
    start = data.new_full((*data.shape[:axis], count + 2, *data.shape[axis + 1 :]), empty)
    owners = _owners(offsets.contiguous(), data.size(axis))[spread].expand_as(data)
    start = start if initial is None else start.fill_(initial)
    result = start.scatter_reduce(axis, owners, data, kind, include_self=initial is not None)
    result = result.narrow(axis, 1, count)
    if reduce == "mean":
        sizes = offsets.diff()[spread]
        result = result / (sizes if initial is None else sizes.clamp_min(1))
    return result.contiguous()


@composite(FUNCTION)
def _convert_indices_from_coo_to_csr(
    input: Tensor, size: int, *, out_int32: bool = False
) -> Tensor:
    """The offset at which each of `size` rows starts among sorted row numbers, and the end."""
    rows = arange(size + 1, device=input.device)
    return searchsorted(input.to(int64).flatten().contiguous(), rows, out_int32=out_int32)


@composite(FUNCTION)
def _convert_indices_from_csr_to_coo(
    crow_indices: Tensor, col_indices: Tensor, *, out_int32: bool = False, transpose: bool = False
) -> Tensor:
    """Each element's row and column, from the rows' offsets."""
    rows = _owners(crow_indices.contiguous(), len(col_indices)) - 1
    pair = [rows[None], col_indices[None]]
    return cat(pair[::-1] if transpose else pair).to(int32 if out_int32 else int64)
