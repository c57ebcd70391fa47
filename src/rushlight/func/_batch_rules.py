"""The batching rules that a kind of operator shares. Its declaration names the kind.

Most ask op.plan() first. That refuses what one sample's call would, so that no argument can reach
the dim of the samples, and says what shape each result must have.
"""

from __future__ import annotations

from functools import cache
from typing import Any

from .._base.dtypes import bool_
from .._base.layouts import channels_last, channels_last_3d
from .._core import Op, Tensor, payloads, wrap_each
from .._formulas import flags
from .._ops.copies.joining import stack
from ._batch import Batch, Rule, shifted
from ._levels import Arguments, as_tuple, is_write, parameter_names

_DIM_NAMES = {"dim", "dims", "dim0", "dim1", "dim2", "dimension", "source", "destination"}
# How many last dims are no part of the batch, for the parameters that are not matrices.
_OWN_DIMS = {"pivots": 1, "atol": 0, "rtol": 0}


def _broadcast_rows(batch: Batch, op: Op, arguments: Arguments) -> Any:
    """The arguments, such that the samples of all of them meet along the first dim."""
    rows, ndim, least = payloads(batch, arguments), 0, 64
    for value, row in zip(arguments, rows):
        if isinstance(value, Tensor):
            own = value.ndim
            if own > ndim:
                ndim = own
            if own < least and row is not value:
                least = own
    if least == ndim:
        return rows
    if is_write(op) and arguments[0].ndim < ndim:
        op.plan(arguments)
    return [batch.aligned(value, ndim) for value in arguments]


def pointwise(batch: Batch, op: Op, arguments: Arguments) -> Any:
    rows = _broadcast_rows(batch, op, arguments)
    for value in arguments:
        if isinstance(value, Tensor) and not value.ndim:
            rows = _promoted(op, arguments, rows)
            break
    return wrap_each(batch, op.run(rows))


def _promoted(op: Op, arguments: Arguments, rows: Any) -> list[Any]:
    """A sample without dims has less say in the dtype than its rows would have."""
    common, first = op.common_dtype(arguments), is_write(op)
    return [
        row.to(common)
        if place >= first and isinstance(row, Tensor) and row.dtype not in (common, bool_)
        else row
        for place, row in enumerate(rows)
    ]


def each_element(batch: Batch, op: Op, arguments: Arguments) -> Any:
    if any(value is channels_last or value is channels_last_3d for value in arguments):
        rows = batch.rows(arguments[0], 1)
        result = op.run((rows.flatten(0, 1), *arguments[1:]))
        return wrap_each(batch, result.unflatten(0, rows.shape[:2]))
    rows = _broadcast_rows(batch, op, arguments)
    result = op.run(rows)
    return arguments[0] if result is rows[0] else wrap_each(batch, result)


@cache
def _dim_places(op: Op) -> list[int]:
    return [place for place, name in enumerate(parameter_names(op)) if name in _DIM_NAMES]


def along_dims(batch: Batch, op: Op, arguments: Arguments) -> Any:
    model, rows = op.plan(arguments), list(arguments)
    names = parameter_names(op)
    # A tensor without dims counts as a vector of one element, as do the others beside an index.
    has_index = "index" in names and isinstance(arguments[names.index("index")], Tensor)
    for place, value in enumerate(arguments):
        if isinstance(value, Tensor):
            rows[place] = batch.rows(value, place == 0 or has_index)
    for place in _dim_places(op):
        if type(dim := arguments[place]) is int:
            rows[place] = shifted(dim)
        elif dim:
            rows[place] = tuple(map(shifted, dim))
        else:
            rows[0], rows[place] = _without_named_dims(op, names[place], rows[0], model)
    return batch.shaped(op.run(rows), model)


def _without_named_dims(op: Op, name: str, rows: Tensor, model: Any) -> tuple[Tensor, Any]:
    """Naming no dims means all to some operators and none to others, as the result's size shows."""
    takes_one = op.declaration.body.__annotations__[name].startswith("int")
    if as_tuple(model)[0].numel() != 1:
        return rows.unsqueeze(-1), (-1,)
    return (rows.flatten(1), 1) if takes_one else (rows, tuple(range(1, rows.ndim)))


def last_dims(batch: Batch, op: Op, arguments: Arguments) -> Any:
    model, rows = op.plan(arguments), list(arguments)
    own_dims = {
        place: _OWN_DIMS.get(name, 2)
        for place, name in enumerate(parameter_names(op))
        if isinstance(arguments[place], Tensor)
    }
    leading = max(arguments[place].ndim - own for place, own in own_dims.items())
    for place, own in own_dims.items():
        rows[place] = batch.aligned(arguments[place], leading + own)
    return batch.shaped(op.run(rows), model)


def samplewise(batch: Batch, op: Op, arguments: Arguments) -> Any:
    model = op.plan(arguments)
    return batch.shaped(op.run((batch.rows(arguments[0]).flatten(0, 1), *arguments[1:])), model)


def reshapes(batch: Batch, op: Op, arguments: Arguments) -> Any:
    shape = op.plan(arguments).shape
    return wrap_each(batch, payloads(batch, arguments[0]).reshape(batch.size, *shape))


def to_size(batch: Batch, op: Op, arguments: Arguments) -> Any:
    rows = [
        (batch.size, *value) if name in ("size", "shape") else value
        for name, value in zip(parameter_names(op), payloads(batch, arguments))
    ]
    return wrap_each(batch, op.run(rows))


def by_parts(batch: Batch, op: Op, arguments: Arguments) -> Any:
    body = op.declaration.body
    count = body.__code__.co_argcount
    with batch:
        return body(*arguments[:count], **dict(zip(parameter_names(op)[count:], arguments[count:])))


def one_by_one(batch: Batch, op: Op, arguments: Arguments) -> Any:
    """For the rare operator that has no rule."""
    if batch.size == 0:
        results = as_tuple(model := op.plan(arguments))
        like = next(value for value in arguments if batch.owns(value))
        empties = tuple(batch.rows(like).new_empty(0, *x.shape, dtype=x.dtype) for x in results)
        return wrap_each(batch, empties if isinstance(model, tuple) else empties[0])
    found = [
        op.run([batch.rows(value)[sample] if batch.owns(value) else value for value in arguments])
        for sample in range(batch.size)
    ]
    if is_write(op):
        return None
    columns = list(zip(*map(as_tuple, found)))
    if any(result.shape != column[0].shape for column in columns for result in column):
        refuse_varying_shape(batch, op, arguments)
    stacks = tuple(map(stack, columns))
    return wrap_each(batch, stacks if isinstance(found[0], tuple) else stacks[0])


def refuse_varying_shape(batch: Batch, op: Op, arguments: Arguments) -> None:
    raise RuntimeError(
        "under vmap(), the result's shape would depend on each sample's data, which a batch cannot "
        "hold; a mask with where() keeps the shape fixed"
    )


SHARED_RULES: dict[int, Rule] = {
    flags.EACH_ELEMENT: each_element,
    flags.ALONG_DIMS: along_dims,
    flags.LAST_DIMS: last_dims,
    flags.SAMPLEWISE: samplewise,
    flags.RESHAPES: reshapes,
    flags.TO_SIZE: to_size,
    flags.BY_PARTS: by_parts,
}
