"""Checking, ordering and converting the indices. Nothing here has a gradient."""

from __future__ import annotations

from collections.abc import Sequence
from math import prod

from .._base.dtypes import bool_, int32, int64
from .._base.layouts import layout as Layout
from .._base.layouts import sparse_coo, sparse_csr
from .._core import Tensor, launch
from .._dispatch.annotations import Ints
from .._tensor import functions as ops
from ._stored import BLOCKED, BY_COLUMNS, Stored, coo


def keys_of(indices: Tensor | Sequence[Tensor], sizes: Sequence[int]) -> Tensor:
    """Each element's place in a contiguous tensor of `sizes`."""
    if len(indices) == 0:
        assert isinstance(indices, Tensor)
        return indices.new_zeros(indices.size(1))
    keys = indices[0]
    for dim in range(1, len(indices)):
        keys = indices[dim].add(keys, alpha=sizes[dim])
    return keys


def indices_of(keys: Tensor, sizes: Sequence[int]) -> Tensor:
    """The inverse of keys_of()."""
    indices = keys.new_empty(len(sizes), len(keys))
    for dim in reversed(range(1, len(sizes))):
        before = keys // max(sizes[dim], 1)
        ops.sub(keys, before, alpha=sizes[dim], out=indices[dim])
        keys = before
    indices[:1] = keys
    return indices


def picked(indices: Tensor, places: Tensor) -> Tensor:
    """`indices[:, places]`, a row at a time, which keeps each in the cache."""
    rows = [row.index_select(0, places) for row in indices]
    return ops.stack(rows) if rows else indices.new_empty(0, len(places))


def runs(keys: Tensor) -> Tensor:
    """Whether each of the sorted keys is the first of its value."""
    is_first = keys.new_ones(len(keys), dtype=bool_)
    ops.ne(keys[1:], keys[:-1], out=is_first[1:])
    return is_first


def lines_of(offsets: Tensor, count: int) -> Tensor:
    """For each of `count` elements, its line, counted on through any batch."""
    return ops.repeat_interleave(offsets.diff().reshape(-1).long(), output_size=count)


def _grid(parts: Stored) -> Ints:
    """The batch's size, the count of lines, and the length of one."""
    rows, columns = parts.shape[parts.batch_ndim :][:2]
    height, width = parts.blocksize or (1, 1)
    grid = rows // height, columns // width
    return prod(parts.shape[: parts.batch_ndim]), *grid[:: -1 if parts.layout in BY_COLUMNS else 1]


def is_in_order(parts: Stored) -> bool:
    """Finds out, where the layout or the user only says so."""
    if parts.is_ordered or (parts.layout is sparse_coo and not parts.is_coalesced):
        return parts.is_ordered
    if parts.layout is sparse_coo:
        keys = keys_of(parts.indices, parts.shape)
    else:
        within = parts.indices.reshape(-1).long()
        keys = keys_of([lines_of(parts.offsets, len(within)), within], _grid(parts)[1:])
    parts.is_ordered = keys.is_meta or bool((keys[1:] > keys[:-1]).all())
    return parts.is_ordered


def coordinates(parts: Stored) -> Tensor:
    """COO's indices for the values, in the order in which they are stored."""
    if parts.layout is sparse_coo:
        return parts.indices
    within = parts.indices.reshape(-1).long()
    lines, batch = lines_of(parts.offsets, len(within)), parts.shape[: parts.batch_ndim]
    *leading, lines = indices_of(lines, (*batch, _grid(parts)[1])) if batch else (lines,)
    rows, columns = (within, lines) if parts.layout in BY_COLUMNS else (lines, within)
    indices = ops.stack([*leading, rows, columns])
    if block := parts.blocksize:
        ones = [1] * len(batch)
        steps = indices_of(ops.arange(prod(block), device=indices.device), (*ones, *block))
        corners = indices * indices.new_tensor([*ones, *block]).unsqueeze(1)
        indices = (corners.unsqueeze(2) + steps.unsqueeze(1)).flatten(1)
    return indices


def listed(parts: Stored, values: Tensor) -> Tensor:
    """Values in the form that `parts` stores them in, with one first dim as in COO."""
    return values.flatten(0, values.ndim - len(parts.dense_shape) - 1)


def as_coo(parts: Stored) -> Stored:
    """With the elements in the same order."""
    if parts.layout is sparse_coo:
        return parts
    is_ordered = parts.layout is sparse_csr and is_in_order(parts)
    return coo(parts.shape, coordinates(parts), listed(parts, parts.values), is_ordered)


def merged(parts: Stored, middle: int | None = None) -> Stored:
    """COO in order, with the values that share a place summed.

    With `middle`, the elements before it are in order already, and so are the rest.
    """
    if is_in_order(parts := as_coo(parts)):
        return parts
    keys = keys_of(parts.indices, parts.shape)
    if middle is not None and keys.is_cpu:
        given, keys, order = keys.contiguous(), keys.new_empty(len(keys)), keys.new_empty(len(keys))
        launch("merge_keys", keys, order, given, middle)
    else:
        keys, order = keys.sort(stable=True)
    is_first = runs(keys)
    firsts = order.masked_select(is_first)
    values = parts.values.index_select(0, firsts)
    if len(firsts) < len(order):
        repeats = is_first.logical_not_().nonzero().squeeze(1)
        # Each earlier repeat has moved a repeat's first one place up.
        owners = repeats - ops.arange(1, len(repeats) + 1, device=keys.device)
        values.index_add_(0, owners, parts.values.index_select(0, order.index_select(0, repeats)))
    return coo(parts.shape, picked(parts.indices, firsts), values, True)


def compressed(parts: Stored, layout: Layout, blocksize: Ints | None = None) -> Stored:
    """From COO, whose last two sparse dims become the matrices'."""
    ndim, dense = parts.indexed_ndim, parts.dense_shape
    if ndim < 2:
        raise RuntimeError(f"{layout} needs two sparse dims, but the tensor has {ndim}")
    *batch, rows, columns = parts.shape[:ndim]
    height, width = block = blocksize or (1, 1)
    if min(block) < 1 or rows % height or columns % width:
        raise RuntimeError(f"blocks of {list(block)} do not tile a matrix of {[rows, columns]}")
    grid = [*batch, rows // height, columns // width]
    if layout in BLOCKED:
        parts = merged(parts)
        *leading, row, column = parts.indices
        keys = keys_of([*leading, row // height, column // width], grid)
        keys, owners = keys.unique(return_inverse=True)
        blocks = parts.values.new_zeros(len(keys), *block, *dense)
        blocks[owners, row % height, column % width] = parts.values
        grouped = coo((*grid, *block, *dense), indices_of(keys, grid), blocks, True)
    else:
        grouped = parts
    if layout in BY_COLUMNS:
        grid[-2:] = grid[-1], grid[-2]
        swapped = grouped.indices[[*range(ndim - 2), ndim - 1, ndim - 2]]
        grouped = coo((*grid, *grouped.dense_shape), swapped, grouped.values)
    grouped = merged(grouped)
    lines = keys_of(grouped.indices[:-1], grid).contiguous()
    matrices, length, device = prod(batch), grid[-2], lines.device
    starts = ops.arange(matrices, device=device).unsqueeze(1) * length
    offsets = ops.searchsorted(lines, starts + ops.arange(length + 1, device=device))
    count = len(lines) // max(matrices, 1)
    if batch:
        offsets = offsets - offsets[:, :1]
        if (offsets[:, -1] != count).any():
            raise RuntimeError(f"in {layout}, each matrix of a batch must store as many elements")
    indices = grouped.indices[-1].reshape(*batch, count).clone()
    values = grouped.values.reshape(*batch, count, *grouped.dense_shape)
    return Stored(layout, parts.shape, offsets.view(*batch, length + 1), indices, values, True)


def check_form(parts: Stored) -> None:
    """That the shapes and dtypes fit together. It reads no data."""
    indices, offsets, values, shape = parts.indices, parts.offsets, parts.values, parts.shape
    if min(shape, default=0) < 0:
        raise RuntimeError(f"the size {list(shape)} has a negative dimension")
    if any(x is not None and x.device != values.device for x in (indices, offsets)):
        raise RuntimeError(f"the indices must be on the values' device, {values.device}")
    if offsets is None:
        if indices.ndim != 2 or indices.dtype is not int64 or len(indices) > len(shape):
            raise RuntimeError(
                f"the indices must be a torch.int64 matrix with a row for each sparse dim of "
                f"{list(shape)}, not {indices.dtype}{list(indices.shape)}"
            )
        leading = indices.shape[1:]
    else:
        if indices.dtype not in (int32, int64) or offsets.dtype is not indices.dtype:
            raise RuntimeError(
                "the indices must be both torch.int32 or both torch.int64, not "
                f"{offsets.dtype} and {indices.dtype}"
            )
        block, matrix = parts.blocksize, shape[parts.batch_ndim :][:2]
        is_tiled = block is None or (
            len(block) == 2 and all(side and size % side == 0 for size, side in zip(matrix, block))
        )
        batch = shape[: parts.batch_ndim]
        is_matrix = len(matrix) == 2 and is_tiled and indices.shape[:-1] == batch
        if not is_matrix or offsets.shape != (*batch, _grid(parts)[1] + 1):
            raise RuntimeError(
                f"compressed indices of {list(offsets.shape)}, plain ones of {list(indices.shape)} "
                f"and values of {list(values.shape)} do not suit the size {list(shape)}"
            )
        leading = (*indices.shape, *(block or ()))
    if values.shape != (wanted := (*leading, *parts.dense_shape)):
        raise RuntimeError(
            f"for the size {list(shape)} and indices of {list(indices.shape)}, the values must "
            f"have the shape {list(wanted)}, not {list(values.shape)}"
        )


def check_indices(parts: Stored, and_order: bool = False) -> None:
    """That each is in range. `and_order` asks too for the order that the layout promises."""
    indices, offsets = parts.indices, parts.offsets
    if indices.is_meta:
        return
    if offsets is None:
        bounds = [(f"dim {dim}", row, parts.shape[dim]) for dim, row in enumerate(indices)]
    else:
        count = indices.size(-1)
        is_falling = offsets[..., 1:] < offsets[..., :-1]
        if ((offsets[..., 0] != 0) | (offsets[..., -1] != count) | is_falling.any(-1)).any():
            raise RuntimeError(f"the compressed indices must rise from 0 to {count}, not {offsets}")
        bounds = [("the plain dim", indices, _grid(parts)[2])]
    for name, row, size in bounds if indices.numel() else ():
        for index in map(int, row.aminmax()):
            if not 0 <= index < size:
                raise RuntimeError(f"the index {index} is outside {name}, whose size is {size}")
    if and_order and (offsets is not None or parts.is_coalesced) and not is_in_order(parts):
        raise RuntimeError("the indices must be sorted and distinct")
