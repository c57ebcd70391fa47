"""Arithmetic, and every other pointwise operator whose result is zero where nothing is stored."""

from __future__ import annotations

from typing import Any

from .. import _core
from .._base.dtypes import bool_, can_cast
from .._base.layouts import sparse_coo
from .._core import Op, Tensor
from .._dispatch.declare import in_form
from .._formulas.flags import Form
from .._tensor import functions as ops
from ._conversion import (
    in_pattern_of,
    laid_out_like,
    ordered,
    values_at,
    values_of,
    with_sparse_dims,
    with_values,
)
from ._copies import overwrite
from ._indices import as_coo, coordinates, is_in_order, merged
from ._stored import NOT_RECORDING, POINTWISE, coo, is_sparse, refuse, rule, stored, wrap


def _is_single(value: Any) -> bool:
    return not is_sparse(value) and not (isinstance(value, Tensor) and value.ndim)


def _check_shapes(*tensors: Tensor) -> None:
    if len({tensor.shape for tensor in tensors}) > 1:
        shapes = " and ".join(str(list(tensor.shape)) for tensor in tensors)
        raise RuntimeError(f"a sparse operand does not broadcast here, and the shapes are {shapes}")


def _check_cast(dtype: Any, target: Tensor) -> None:
    if not can_cast(dtype, target.dtype):
        raise RuntimeError(f"result type {dtype} can't be cast to the output type {target.dtype}")


def _terms(input: Tensor) -> Tensor:
    """So that its values may be added one by one, which those of bool may not."""
    return ordered(input) if input.dtype is bool_ else input


def _add_into(op: Any, target: Tensor, other: Tensor, alpha: Any) -> Tensor:
    """add_() or sub_() of a sparse tensor to a dense one."""
    _check_shapes(target, other)
    parts = as_coo(stored(_terms(other)))
    _check_cast(_core.result_type(target, other), target)
    values = parts.values.to(target.dtype)
    if op.key == "sub" or alpha != 1:
        values = op(values.new_zeros(()), values, alpha=alpha)
    if len(parts.indices) == 0:
        return target.add_(values.sum(0, dtype=values.dtype))
    if len(parts.indices) == 1:
        return target.index_add_(0, parts.indices[0], values)
    return target.index_put_(tuple(parts.indices), values, accumulate=True)


def _add(op: Op, input: Tensor, other: Tensor, alpha: Any) -> Tensor:
    _check_shapes(input, other)
    dtype = _core.promote_types(input.dtype, other.dtype)
    if not is_sparse(input):
        return _add_into(op, input.to(dtype, copy=True), other, alpha)
    if not is_sparse(other):
        start = op(other.new_zeros((), dtype=dtype), other.to(dtype), alpha=alpha)
        return _add_into(ops.add, start, input, 1)
    ndim = max(stored(input).indexed_ndim, stored(other).indexed_ndim)
    left, right = (as_coo(stored(with_sparse_dims(_terms(x), ndim))) for x in (input, other))
    added = right.values.to(dtype)
    if op.key == "sub" or alpha != 1:
        added = op(added.new_zeros(()), added, alpha=alpha)
    indices = ops.cat([left.indices, right.indices], 1)
    total = coo(input.shape, indices, ops.cat([left.values.to(dtype), added]))
    if is_in_order(left) and is_in_order(right):
        total = merged(total, len(left.values))
    elif total.values.numel() > input.numel():  # or repeated sums would grow without end
        total = merged(total)
    return laid_out_like(wrap(total), input)


def _scale(op: Op, arguments: tuple[Any, ...]) -> Tensor:
    """A linear function of one sparse tensor."""
    input = _terms(next(filter(is_sparse, arguments)))
    values = op.run([stored(input).values if is_sparse(x) else x for x in arguments])
    return in_pattern_of(stored(input), values)


def _multiply(input: Tensor, other: Tensor) -> Tensor:
    input, other = (input, other) if is_sparse(input) else (other, input)
    shape = _core.broadcast_shapes(input.shape, other.shape)
    input, other = (x if x.shape == shape else x.expand(shape) for x in (input, other))
    if not is_sparse(other):
        parts = stored(input := ordered(input))
        return in_pattern_of(parts, values_of(input) * values_at(other, parts))
    ndim = max(stored(input).indexed_ndim, stored(other).indexed_ndim)
    left, right = (merged(stored(with_sparse_dims(x, ndim))) for x in (input, other))
    marks = wrap(right.holding(right.values.new_ones(len(right.values), dtype=bool_)))
    is_shared = values_at(marks, left)
    both = coo(shape, left.indices[:, is_shared], left.values[is_shared], True)
    return laid_out_like(wrap(both.holding(both.values * values_at(wrap(right), both))), input)


def _on_stored(op: Op, arguments: tuple[Any, ...]) -> Tensor:
    """At each place where any operand stores an element."""
    operands = [x for x in arguments if not _is_single(x)]
    if not all(map(is_sparse, operands)) or op.declaration.outputs > 1:
        refuse("not implemented for these sparse operands")
    _check_shapes(*operands)
    zeros = [stored(x).values.new_zeros(1) if is_sparse(x) else x for x in arguments]
    with NOT_RECORDING:
        if not (zero := op.run(zeros)).is_meta and zero.item() != 0:
            refuse(f"the result would be dense, with {zero.item()} wherever nothing is stored")
    if len(operands) == 1:
        parts = stored(input := ordered(operands[0]))
        return in_pattern_of(
            parts, op.run([values_of(input) if is_sparse(x) else x for x in arguments])
        )
    ndim = max(stored(x).indexed_ndim for x in operands)
    indices = ops.cat([coordinates(stored(with_sparse_dims(x, ndim))) for x in operands], 1)
    marks = indices.new_zeros(indices.size(1), dtype=bool_)
    parts = merged(coo(operands[0].shape[:ndim], indices, marks))
    values = op.run([values_at(x, parts) if is_sparse(x) else x for x in arguments])
    return laid_out_like(with_values(parts.holding(values), values), operands[0])


def _compute(op: Op, arguments: tuple[Any, ...]) -> Tensor:
    """The linear operators keep their own derivatives, which hold where nothing is stored too."""
    key, (input, *others) = op.key, arguments
    are_tensors = bool(others) and isinstance(input, Tensor) and isinstance(others[0], Tensor)
    is_scaling = key in ("neg", "true_divide", "mul") and all(map(_is_single, others))
    if is_scaling or (key == "mul" and _is_single(input)):
        with NOT_RECORDING:
            return _scale(op, arguments)
    if key in ("add", "sub") and are_tensors:
        with NOT_RECORDING:
            return _add(op, *arguments)
    if key != "mul":
        return _on_stored(op, arguments)
    if input.shape != others[0].shape and not all(map(is_sparse, arguments)):
        return _multiply(*arguments)
    with NOT_RECORDING:
        return _multiply(*arguments)


@rule(POINTWISE, records=True, takes_op=True)
def _pointwise(op: Op, *arguments: Any) -> Tensor:
    function, target = in_form(op, Form.AS_FUNCTION), arguments[0]
    if not op.form & Form.AS_IN_PLACE:
        return _compute(function, arguments)
    with NOT_RECORDING:
        if not is_sparse(target) and op.key in ("add", "sub"):
            return _add_into(function, *arguments)
        result = _compute(function, arguments)
        _check_shapes(target, result)
        _check_cast(result.dtype, target)
        if not is_sparse(target):
            return target.copy_(result)
        if not is_sparse(result):
            refuse("the result is dense, and cannot be written to a sparse tensor")
        parts = stored(laid_out_like(result, target))
        return overwrite(target, parts, op.key not in ("add", "sub", "mul"))


@rule("_conjugated", "_negated", takes_op=True)
def _with_bit(op: Op, input: Tensor) -> Tensor:
    return in_pattern_of(stored(input), op.run((stored(input).values,)).clone())


@rule("_stored_parts", records=True)
def _as_real(input: Tensor) -> Tensor:
    parts = stored(input := ordered(input), sparse_coo)
    values = ops.view_as_real(values_of(input))
    return with_values(parts.holding(values), values)
