"""Operators that move a sparse tensor's elements. Only a compressed transpose is a view."""

from __future__ import annotations

from collections.abc import Callable
from math import prod
from typing import Any

from .. import _core
from .._base.checks import wrap_dim
from .._base.devices import META
from .._base.dtypes import int32, int64
from .._base.layouts import sparse_bsc, sparse_bsr, sparse_csc, sparse_csr
from .._core import Op, Tensor
from .._dispatch.annotations import Ints
from .._tensor import functions as ops
from ._conversion import from_entries, laid_out_like, summands, with_sparse_dims
from ._indices import as_coo, indices_of, keys_of, picked
from ._stored import Stored, coo, is_sparse, refuse, rule, stored, wrap

_TRANSPOSED = {sparse_csr: sparse_csc, sparse_bsr: sparse_bsc}
_TRANSPOSED |= {other: own for own, other in _TRANSPOSED.items()}


def _form(input: Tensor, strides: Any = None) -> Tensor:
    """A meta tensor of its shape, on which the dense operator checks its arguments."""
    return _core.new_empty(input.shape, input.dtype, META, strides or [0] * input.ndim)


def _with_size(shape: Ints, dim: int, *sizes: int) -> Ints:
    return (*shape[:dim], *sizes, *shape[dim + 1 :])


def _with_row(indices: Tensor, dim: int, *rows: Tensor) -> Tensor:
    return ops.cat([indices[:dim], *[row.unsqueeze(0) for row in rows], indices[dim + 1 :]])


def _in_own_layout(result: Tensor, input: Tensor) -> Tensor:
    """As far as the result is still a matrix, or a batch of them."""
    is_matrix = is_sparse(result) and stored(result).indexed_ndim >= 2
    return laid_out_like(result, input) if is_matrix and not stored(input).blocksize else result


def matching(keys: Tensor, wanted: Tensor) -> tuple[Tensor, Tensor]:
    """Each pair of places at which `wanted` and the sorted `keys` are equal, in that order."""
    keys, wanted = keys.contiguous(), wanted.contiguous()
    starts = ops.searchsorted(keys, wanted)
    counts = ops.searchsorted(keys, wanted, right=True) - starts
    owners = ops.repeat_interleave(counts)
    shifts = (starts + counts - counts.cumsum(0)).index_select(0, owners)
    return owners, shifts.add_(ops.arange(len(owners), device=keys.device))


@rule("permute", "transpose", "swapaxes", "movedim", "t", "Tensor.T", "Tensor.mT", takes_op=True)
def _permute(op: Op, input: Tensor, *arguments: Any) -> Tensor:
    moved = op.run((_form(input, [*range(input.ndim)]), *arguments))
    order, ndim = list(moved.stride()), stored(input).indexed_ndim
    while sorted(order[:ndim]) != [*range(ndim)]:  # a dense dim that moves ahead becomes sparse
        ndim += 1
    parts = stored(with_sparse_dims(input, ndim))
    if parts.offsets is not None and order == [
        *range(ndim - 2),
        ndim - 1,
        ndim - 2,
        *range(ndim, input.ndim),
    ]:
        values = parts.values.transpose(ndim - 1, ndim) if parts.blocksize else parts.values
        layout = _TRANSPOSED[parts.layout]
        return wrap(
            Stored(layout, moved.shape, parts.offsets, parts.indices, values, parts.is_ordered)
        )
    parts = as_coo(parts)
    values = parts.values.permute(0, *[dim - ndim + 1 for dim in order[ndim:]]).clone()
    indices = ops.stack([parts.indices[dim] for dim in order[:ndim]]) if ndim else parts.indices
    is_ordered = parts.is_ordered and order[:ndim] == [*range(ndim)]
    return laid_out_like(wrap(coo(moved.shape, indices, values, is_ordered)), input)


def _along(
    input: Tensor,
    dim: int,
    shape: Ints,
    of_dense: Callable[[Tensor, int], Tensor],
    of_sparse: Callable[[Tensor, Tensor], tuple[Tensor, Tensor]],
) -> Tensor:
    """Changes one dim, by the function for its kind."""
    indices, values = summands(input)
    if dim >= len(indices):
        indices, values = indices.clone(), of_dense(values, dim - len(indices) + 1).clone()
    else:
        indices, values = of_sparse(indices, values)
    if len(indices) == 0:
        return values.sum(0, dtype=values.dtype)
    return _in_own_layout(from_entries(shape, indices, values), input)


def _kept(is_kept: Tensor, indices: Tensor, values: Tensor) -> tuple[Tensor, Tensor]:
    places = is_kept.nonzero().squeeze(1)
    return picked(indices, places), values.index_select(0, places)


@rule("select", records=True)
def _select(input: Tensor, dim: int, index: int) -> Tensor:
    shape, dim = _form(input).select(dim, index).shape, wrap_dim(dim, input.ndim)

    def of_sparse(indices: Tensor, values: Tensor) -> tuple[Tensor, Tensor]:
        indices, values = _kept(indices[dim] == index % input.size(dim), indices, values)
        return _with_row(indices, dim), values

    return _along(input, dim, shape, lambda values, dim: values.select(dim, index), of_sparse)


@rule("_slice_dim", records=True, takes_op=True)
def _slice(op: Op, input: Tensor, dim: int, start: int, length: int, step: int) -> Tensor:
    def of_dense(values: Tensor, dim: int) -> Tensor:
        return op.run((values, dim, start, length, step))

    def of_sparse(indices: Tensor, values: Tensor) -> tuple[Tensor, Tensor]:
        steps = (indices[dim] - start) // step
        is_kept = (steps >= 0) & (steps < length) & (steps * step + start == indices[dim])
        return _kept(is_kept, _with_row(indices, dim, steps), values)

    return _along(input, dim, of_dense(_form(input), dim).shape, of_dense, of_sparse)


@rule("narrow", records=True)
def _narrow(input: Tensor, dim: int, start: int, length: int) -> Tensor:
    _form(input).narrow(dim, start, length)
    dim = wrap_dim(dim, input.ndim)
    start += input.size(dim) * (start < 0)
    return input[(*[slice(None)] * dim, slice(start, start + length))]


@rule("unbind", records=True)
def _unbind(input: Tensor, dim: int) -> tuple[Tensor, ...]:
    return tuple(input.select(dim, index) for index in range(input.size(dim)))


@rule("index_select", records=True)
def _index_select(input: Tensor, dim: int, index: Tensor) -> Tensor:
    size, dim = input.size(dim), wrap_dim(dim, input.ndim)
    if is_sparse(index) or index.ndim > 1 or index.dtype not in (int32, int64):
        raise IndexError(f"'index' must be a dense vector of integers, not {index!r:.60}")
    index = index.reshape(-1).to(input.device, int64)
    for end in map(int, index.aminmax() if len(index) else ()):
        if not -size <= end < size:
            raise IndexError(f"index {end} is out of bounds for dimension {dim} with size {size}")
    index = index % max(size, 1)

    def of_sparse(indices: Tensor, values: Tensor) -> tuple[Tensor, Tensor]:
        keys, order = indices[dim].sort(stable=True)
        rows, places = matching(keys, index)
        places = order.index_select(0, places)
        return _with_row(picked(indices, places), dim, rows), values.index_select(0, places)

    shape = _with_size(input.shape, dim, len(index))
    return _along(input, dim, shape, lambda values, dim: values.index_select(dim, index), of_sparse)


@rule("_index", records=True)
def _index(input: Tensor, indices: tuple[Tensor | None, ...]) -> Tensor:
    given = [(dim, index) for dim, index in enumerate(indices) if index is not None]
    if len(given) != 1 or given[0][1].ndim != 1:
        refuse("a sparse tensor takes ints, slices, and one vector as its indices")
    return _index_select(input, *given[0])


@rule("unsqueeze", records=True)
def _unsqueeze(input: Tensor, dim: int) -> Tensor:
    shape, dim = _form(input).unsqueeze(dim).shape, wrap_dim(dim, input.ndim + 1)
    indices, values = summands(input)
    if dim > len(indices):
        return from_entries(
            shape, indices.clone(), values.unsqueeze(dim - len(indices) + 1).clone()
        )
    indices = ops.cat([indices[:dim], indices.new_zeros(1, len(values)), indices[dim:]])
    return from_entries(shape, indices, values.clone())


@rule("reshape", "squeeze", "unflatten", records=True, takes_op=True)
def _reshape(op: Op, input: Tensor, *arguments: Any) -> Tensor:
    shape = op.run((_form(input), *arguments)).shape
    indices, values = summands(input)
    count = prod(input.shape[: len(indices)])
    splits = [ndim for ndim in range(len(shape) + 1) if prod(shape[:ndim]) == count]
    if not splits:
        refuse(f"the shape {list(shape)} would mix sparse dims with dense ones")
    ndim = min(splits, key=lambda ndim: abs(len(shape) - ndim - values.ndim + 1))
    indices = indices_of(keys_of(indices, input.shape), shape[:ndim])
    return from_entries(shape, indices, values.reshape(len(values), *shape[ndim:]).clone())


@rule("Tensor.expand", "broadcast_to", records=True)
def _expand(input: Tensor, size: Ints) -> Tensor:
    shape = _form(input).expand(size).shape
    indices, values = summands(input)
    extra = len(shape) - input.ndim
    ndim, old = extra + len(indices), (*[1] * extra, *input.shape)
    spread = [new if size != new else 1 for size, new in zip(old[:ndim], shape)]
    shifts = indices_of(ops.arange(prod(spread), device=indices.device), spread)
    indices = ops.cat([indices.new_zeros(extra, len(values)), indices])
    indices = (shifts.unsqueeze(2) + indices.unsqueeze(1)).flatten(1)
    values = values.expand(prod(spread), len(values), *shape[ndim:]).clone().flatten(0, 1)
    return _in_own_layout(from_entries(shape, indices, values), input)


@rule("cat", records=True)
def _cat(tensors: tuple[Tensor, ...], dim: int) -> Tensor:
    first = tensors[0]
    ndim, dim = max(stored(x).indexed_ndim for x in tensors), wrap_dim(dim, first.ndim)
    if not first.ndim or len({_with_size(x.shape, dim, x.ndim) for x in tensors}) > 1:
        raise RuntimeError(f"the shapes {[list(x.shape) for x in tensors]} do not join along {dim}")
    shape = _with_size(first.shape, dim, sum(x.size(dim) for x in tensors))
    all_indices, all_values, start = [], [], 0
    for tensor in tensors:
        indices, values = summands(with_sparse_dims(tensor, ndim))
        if dim < ndim:
            indices = _with_row(indices, dim, indices[dim] + start)
        else:
            zeros = values.new_zeros(len(values), *shape[ndim:])
            values = zeros.slice_scatter(values, dim - ndim + 1, start, start + tensor.size(dim))
        all_indices.append(indices)
        all_values.append(values)
        start += tensor.size(dim)
    return _in_own_layout(from_entries(shape, ops.cat(all_indices, 1), ops.cat(all_values)), first)


@rule("stack", records=True)
def _stack(tensors: tuple[Tensor, ...], dim: int) -> Tensor:
    if len({x.shape for x in tensors}) > 1:
        raise RuntimeError(f"the shapes {[list(x.shape) for x in tensors]} must all be the same")
    return _cat(tuple(x.unsqueeze(dim) for x in tensors), dim)
