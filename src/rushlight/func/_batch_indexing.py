"""Batching rules of the operators that take indices, masks or a table to search."""

from __future__ import annotations

from typing import Any

from .._base.dtypes import int64
from .._core import Op, Tensor
from .._ops.creation.ranges import arange
from .._ops.indexing.advanced import index
from .._ops.indexing.scattering import with_a_dim
from ._batch import Batch, rule, shifted
from ._batch_rules import along_dims, one_by_one, refuse_varying_shape
from ._levels import Arguments, is_write

rule("_nonzero_rows _runs _repeated_positions")(refuse_varying_shape)


class _Block:
    """The dims that index tensors broadcast to, and their place in the result."""

    def __init__(self, batch: Batch, indices: tuple[Tensor | None, ...]) -> None:
        used = {dim: given for dim, given in enumerate(indices) if given is not None}
        self.batch, self.ndim = batch, max(given.ndim for given in used.values())
        self.is_one_run = max(used) - min(used) < len(used)
        self.place = min(used) if self.is_one_run else 0
        self.indices = [batch.aligned(given, self.ndim) for given in indices]

    def with_samples(self, rows: Tensor) -> tuple[Tensor | None, ...]:
        """Indices that put the samples first, then the block, and then the other dims."""
        samples = arange(self.batch.size, device=rows.device)
        return samples.view(self.batch.size, *[1] * self.ndim), *self.indices

    def dims(self, place: int) -> tuple[int, ...]:
        return tuple(range(1 + place, 1 + place + self.ndim))


@rule("_index")
def _index(batch: Batch, op: Op, arguments: Arguments) -> Any:
    input, indices = arguments
    if not batch.owns(input):
        block = _Block(batch, indices)
        return batch.wrapped(op.run((input, tuple(block.indices))).movedim(block.place, 0))
    block, rows = _Block(batch, indices), batch.rows(input)
    if block.is_one_run and not any(map(batch.owns, indices)):
        return batch.wrapped(op.run((rows, (None, *indices))))
    found = op.run((rows, block.with_samples(rows)))
    return batch.wrapped(found.movedim(block.dims(0), block.dims(block.place)))


@rule("_put_at")
def _put_at(batch: Batch, op: Op, arguments: Arguments) -> Any:
    op.plan(arguments)
    input, indices, values, accumulate = arguments
    block, rows, ndim = _Block(batch, indices), batch.rows(input), index.plan(arguments[:2]).ndim
    given = batch.rows(values, ndim).to(rows.device)
    given = given.squeeze(tuple(range(1, given.ndim - ndim)))
    given = given.movedim(block.dims(block.place), block.dims(0))
    return op.run((rows, block.with_samples(rows), given, accumulate))


@rule("masked_select")
def _masked_select(batch: Batch, op: Op, arguments: Arguments) -> Any:
    input, mask = arguments
    if batch.owns(mask):
        refuse_varying_shape(batch, op, arguments)
    rows, masks = batch.rows(input, max(mask.ndim, 1)), with_a_dim(mask)
    shape = rows.new_empty(()).expand(rows.shape[1:]).logical_and(masks).shape
    return batch.wrapped(rows.expand(batch.size, *shape)[:, masks.expand(shape)])


def _spread(indices: Tensor, input: Tensor, dim: int) -> Tensor:
    """A vector of indices of slices, as an index for each of their elements."""
    shape = list(with_a_dim(input).shape)
    shape[dim] = indices.numel()
    line = [size if place == dim % len(shape) else 1 for place, size in enumerate(shape)]
    return indices.to(int64).reshape(line).expand(shape)


@rule("index_select")
def _index_select(batch: Batch, op: Op, arguments: Arguments) -> Any:
    model = op.plan(arguments)
    input, dim, indices = arguments
    if not batch.owns(indices):
        return batch.shaped(op.run((batch.rows(input, 1), shifted(dim), indices)), model)
    if batch.owns(input):
        with batch:
            return with_a_dim(input).gather(dim, _spread(indices, input, dim)).view(model.shape)
    dim %= max(input.ndim, 1)
    found = op.run((with_a_dim(input), dim, batch.rows(indices).reshape(-1)))
    return batch.shaped(found.unflatten(dim, (batch.size, indices.numel())).movedim(dim, 0), model)


def _on_slices(batch: Batch, op: Op, arguments: Arguments, scatter: str, values: Any) -> Any:
    """Where each sample has its own indices, a write to slices is a scatter of `values`."""
    input, dim, indices, *_ = arguments
    with batch:
        places = _spread(indices, input, dim)
        values = values.expand(places.shape) if isinstance(values, Tensor) else values
        write = getattr(with_a_dim(input), scatter + "_" * is_write(op))
        return write(dim, places, values).view(input.shape)


@rule("index_add Tensor.index_add_ index_copy Tensor.index_copy_")
def _index_write(batch: Batch, op: Op, arguments: Arguments) -> Any:
    model = op.plan(arguments)
    input, dim, indices, source, *alpha = arguments
    if not batch.owns(indices):
        rows = batch.rows(input, 1), shifted(dim), indices, batch.rows(source, 1)
        return batch.shaped(op.run((*rows, *alpha)), model)
    with batch:
        values = source if alpha in ([], [1]) else source * source.new_full((), *alpha)
    return _on_slices(batch, op, arguments, "scatter_add" if alpha else "scatter", values)


@rule("index_fill Tensor.index_fill_")
def _index_fill(batch: Batch, op: Op, arguments: Arguments) -> Any:
    model = op.plan(arguments)
    input, dim, indices, value = arguments
    if not batch.owns(indices) and not batch.owns(value):
        return batch.shaped(op.run((batch.rows(input, 1), shifted(dim), indices, value)), model)
    with batch:
        size = with_a_dim(input).size(dim)
        flags = indices.new_zeros(size, dtype=bool).index_put_(
            (with_a_dim(indices),), indices.new_ones((), dtype=bool)
        )
        mask = _spread(flags, input, dim).bool().view(input.shape)
        return input.masked_fill_(mask, value) if is_write(op) else input.masked_fill(mask, value)


@rule("scatter Tensor.scatter_")
def _scatter(batch: Batch, op: Op, arguments: Arguments) -> Any:
    input, dim, indices, src = arguments
    if isinstance(src, Tensor) and src.ndim == 0:  # it serves as a number
        with batch:
            src = src.to(input.device, input.dtype).expand(indices.shape)
    return along_dims(batch, op, (input, dim, indices, src))


@rule("take")
def _take(batch: Batch, op: Op, arguments: Arguments) -> Any:
    op.plan(arguments)
    input, indices = arguments
    with batch:
        return index(input.reshape(-1), (indices.reshape(-1),)).view(indices.shape)


@rule("put Tensor.put_")
def _put(batch: Batch, op: Op, arguments: Arguments) -> Any:
    op.plan(arguments)
    input, indices, source, accumulate = arguments
    with batch:
        flat = input.reshape(-1).index_put((indices.reshape(-1),), source.reshape(-1), accumulate)
        return input.copy_(flat.view(input.shape)) if is_write(op) else flat.view(input.shape)


@rule("_look_up")
def _look_up(batch: Batch, op: Op, arguments: Arguments) -> Any:
    weight, indices, padding_idx, scale_grad_by_freq = arguments
    if scale_grad_by_freq:
        return one_by_one(batch, op, arguments)
    if not batch.owns(weight):
        return batch.wrapped(op.run((weight, batch.rows(indices), padding_idx, False)))
    model = op.plan(arguments)
    with batch:
        found = weight.index_select(0, indices.reshape(-1)).view(model.shape)
        if padding_idx is None:
            return found
        return found.where(indices.unsqueeze(-1) != padding_idx % len(weight), found.detach())


@rule("searchsorted")
def _searchsorted(batch: Batch, op: Op, arguments: Arguments) -> Any:
    model = op.plan(arguments)
    table, values, *settings, sorter = arguments
    if not isinstance(values, Tensor):
        return one_by_one(batch, op, arguments)
    rows = batch.rows(values, 1)
    if table.ndim > 1 or batch.owns(table) or batch.owns(sorter):
        rows = rows.flatten(1) if table.ndim == 1 else rows
        table, sorter = (x if x is None else batch.rows(x).contiguous() for x in (table, sorter))
    return batch.shaped(op.run((table, rows.contiguous(), *settings, sorter)), model)


@rule("bucketize isin")
def _against_a_table(batch: Batch, op: Op, arguments: Arguments) -> Any:
    values, table, *settings = arguments
    if batch.owns(table):
        return one_by_one(batch, op, arguments)
    if op.key == "isin":  # the samples together may repeat an element
        settings[0] = False
    return batch.wrapped(op.run((batch.rows(values), table, *settings)))
