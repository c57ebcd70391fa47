"""What vmap's `randomness` means for the operators that take a generator."""

from __future__ import annotations

from typing import Any

from .._core import Op, Tensor
from .._formulas.flags import READS_NO_DATA
from .._ops.copies.joining import stack
from ._batch import Batch, rule
from ._batch_rules import each_element, to_size
from ._levels import Arguments, is_write, parameter_names


def draw(batch: Batch, op: Op, arguments: Arguments) -> Any:
    if batch.randomness == "error":
        raise RuntimeError(
            "vmap() met a random operator; say whether the samples share its numbers, by "
            "randomness='same' or 'different'"
        )
    return (_same if batch.randomness == "same" else _different)(batch, op, arguments)


def _same(batch: Batch, op: Op, arguments: Arguments) -> Any:
    first, *rest = arguments
    has_chance = op.key == "bernoulli" and rest[0] is not None
    is_form = is_write(op) or has_chance or op.declaration.forms & READS_NO_DATA
    if any(map(batch.owns, rest if is_form else arguments)):
        raise RuntimeError(
            "under vmap(randomness='same'), the parameters of a draw cannot vary between samples"
        )
    if not batch.owns(first):
        return op.run(arguments)
    rows = batch.rows(first)
    drawn = op.run((rows.new_empty(first.shape), *rest))
    if not is_write(op):
        return drawn
    rows.copy_(drawn)
    return first


def _different(batch: Batch, op: Op, arguments: Arguments) -> Any:
    first = arguments[0]
    if not any(isinstance(value, Tensor) for value in arguments):
        if "size" in parameter_names(op):
            return to_size(batch, op, arguments)
        draws = [op.run(arguments) for _ in range(max(batch.size, 1))]
        return batch.wrapped(stack(draws)[: batch.size])
    if is_write(op) and not batch.owns(first):
        raise RuntimeError(
            "under vmap(randomness='different'), a tensor that the samples share cannot be filled "
            "in place; use the form that returns a new one"
        )
    if op.key == "multinomial":
        model = op.plan(arguments)
        return batch.shaped(op.run((batch.rows(first).flatten(0, -2), *arguments[1:])), model)
    for_each = [batch.wrapped(batch.rows(x)) if isinstance(x, Tensor) else x for x in arguments]
    drawn = each_element(batch, op, tuple(for_each))
    return first if is_write(op) else drawn


@rule("_is_all_true")
def _(batch: Batch, op: Op, arguments: Arguments) -> Tensor:
    """One verdict for all samples, so that a distribution can branch on it."""
    return op.run((batch.rows(arguments[0]),))
