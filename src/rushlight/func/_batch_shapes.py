"""Batching rules of the views and copies that share none."""

from __future__ import annotations

from typing import Any

from .._base.layouts import contiguous_format
from .._core import Op, Tensor
from ._batch import Batch, rule, shifted
from ._batch_rules import along_dims, each_element
from ._levels import Arguments, is_write


@rule("Tensor.expand")
def _expand(batch: Batch, op: Op, arguments: Arguments) -> Any:
    shape = op.plan(arguments).shape
    return batch.wrapped(batch.rows(arguments[0], len(shape)).expand(batch.size, *shape))


@rule("permute")
def _permute(batch: Batch, op: Op, arguments: Arguments) -> Any:
    op.plan(arguments)
    input, dims = arguments
    return batch.wrapped(op.run((batch.rows(input), (0, *map(shifted, dims)))))


@rule("Tensor.repeat")
def _repeat(batch: Batch, op: Op, arguments: Arguments) -> Any:
    op.plan(arguments)
    input, repeats = arguments
    return batch.wrapped(op.run((batch.rows(input, len(repeats)), (1, *repeats))))


@rule("roll")
def _roll(batch: Batch, op: Op, arguments: Arguments) -> Any:
    input, shifts, dims = arguments
    if dims:
        return along_dims(batch, op, arguments)
    model = op.plan(arguments)
    return batch.shaped(op.run((batch.rows(input, 1).flatten(1), shifts, 1)), model)


@rule("cat stack")
def _join(batch: Batch, op: Op, arguments: Arguments) -> Any:
    model = op.plan(arguments)
    tensors, dim = arguments
    if op.key == "cat":  # which passes over tensors of this shape
        kept = [tensor for tensor in tensors if tensor.shape != (0,)]
        tensors, dim = (kept, dim) if kept else (tensors, 0)
    return batch.wrapped(op.run(([*map(batch.rows, tensors)], shifted(dim))).to(model.dtype))


@rule("as_strided")
def _as_strided(batch: Batch, op: Op, arguments: Arguments) -> Any:
    input, size, stride, offset = arguments
    rows = batch.rows(input)
    return batch.wrapped(op.run((rows, (batch.size, *size), (rows.stride(0), *stride), offset)))


@rule("_reinterpret")
def _reinterpret(batch: Batch, op: Op, arguments: Arguments) -> Any:
    input, size, stride, shift, dtype, *bits = arguments
    rows = batch.rows(input)
    strides = rows.stride(0) * rows.itemsize // dtype.itemsize, *stride
    return batch.wrapped(op.run((rows, (batch.size, *size), strides, shift, dtype, *bits)))


@rule("Tensor.new_empty_strided")
def _new_empty_strided(batch: Batch, op: Op, arguments: Arguments) -> Any:
    input, size, stride, *options = arguments
    span = 1 + sum(max(length - 1, 0) * step for length, step in zip(size, stride))
    return batch.wrapped(
        op.run((batch.rows(input), (batch.size, *size), (span, *stride), *options))
    )


@rule("Tensor.contiguous")
def _contiguous(batch: Batch, op: Op, arguments: Arguments) -> Any:
    input, format = arguments
    if format is contiguous_format and input.is_contiguous():  # though the rows may lie apart
        return input
    return each_element(batch, op, arguments)


@rule("fill_ fill")
def _fill(batch: Batch, op: Op, arguments: Arguments) -> Any:
    input, value = arguments
    if not batch.owns(value):
        return batch.wrapped(op.run((batch.rows(input), value)))
    op.plan(arguments)
    values: Tensor = batch.rows(value, input.ndim)
    target = batch.rows(input)
    if not is_write(op):
        return batch.wrapped(values.expand(target.shape).to(input.dtype, copy=True))
    return target.copy_(values)
