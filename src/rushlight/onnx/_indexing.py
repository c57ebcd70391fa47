"""Rules for reading and writing elements by their places."""

from __future__ import annotations

from typing import Any

from .._base.dtypes import bool_, int64, uint8
from ._builder import RULES, Builder, Value, rule
from ._tensors import broadcast

RULES["select"] = lambda g, input, dim, index: g.Gather(input, g.cast(index, int64), axis=dim)
RULES["gather"] = lambda g, input, dim, index, sparse_grad=False: g.GatherElements(
    input, index, axis=dim
)


@rule("narrow _narrow_from_tensor")
def _(g: Builder, input: Value, dim: int, start: Any, length: Any) -> Value:
    return g.slice(g.slice(input, dim, start, None), dim, 0, length)


@rule("index_select")
def _(g: Builder, input: Value, dim: int, index: Value) -> Value:
    return g.Gather(input, index if index.rank else g.ints([index]), axis=dim)


@rule("nonzero")
def _nonzero(g: Builder, input: Value, as_tuple: bool) -> Any:
    rows = g.NonZero(input, gives=int64)
    return (
        [g.Gather(rows, dim, axis=0) for dim in range(input.rank)]
        if as_tuple
        else g.Transpose(rows)
    )


@rule("masked_select")
def _(g: Builder, input: Value, mask: Value) -> Value:
    x = g.Expand(input, g.shape(mask))
    return g.Compress(g.reshape(x, [-1]), g.reshape(g.Expand(mask, g.shape(x)), [-1]))


@rule("one_hot")
def _(g: Builder, tensor: Value, num_classes: Any) -> Value:
    count = g.Add(g.reduce("Max", tensor, None, False), 1) if num_classes == -1 else num_classes
    return g.cast(g.test("Equal", g.Unsqueeze(tensor, g.ints(-1)), g.count_up(count)))


def _scattered(
    g: Builder, input: Value, dim: int, index: Value, source: Any, reduction: Any
) -> Value:
    shape = g.shape(index)
    if isinstance(source, Value) and source.sizes != []:
        source = g.Slice(source, g.Mul(shape, 0), shape)
    g.needs(16 if reduction else 0)
    return g.ScatterElements(
        input, index, g.Expand(g.cast(source), shape), axis=dim, reduction=reduction
    )


@rule("scatter _scatter_value")
def _(
    g: Builder, input: Value, dim: int, index: Value, src: Any = None, value: Any = None
) -> Value:
    return _scattered(g, input, dim, index, value if src is None else src, None)


@rule("scatter_add")
def _(g: Builder, input: Value, dim: int, index: Value, src: Value) -> Value:
    return _scattered(g, input, dim, index, src, "add")


@rule("scatter_reduce")
def _(
    g: Builder, input: Value, dim: int, index: Value, src: Value, reduce: str, include_self: bool
) -> Value:
    if reduce == "mean":
        raise NotImplementedError("its argument reduce='mean'")
    g.needs(18)
    kind = {"sum": "add", "prod": "mul"}.get(reduce, reduce[1:])
    if not include_self:  # any of an element's own sources is a fair start for its extreme
        input = _scattered(g, input, dim, index, {"add": 0, "mul": 1}.get(kind, src), None)
    return _scattered(g, input, dim, index, src, kind)


@rule("diagonal")
def _(g: Builder, input: Value, offset: int, dim1: int, dim2: int) -> Value:
    dims = [dim1 % input.rank, dim2 % input.rank]
    x = g.Transpose(input, perm=[*dims, *(dim for dim in range(input.rank) if dim not in dims)])
    x = g.slice(g.slice(x, 0, max(-offset, 0), None), 1, max(offset, 0), None)
    steps = g.Unsqueeze(g.count_up(g.Min(g.size(x, 0), g.size(x, 1))), g.ints(1))
    return g.Transpose(g.GatherND(x, g.Concat(steps, steps, axis=1)), perm=[*range(1, g.rank), 0])


def _along(g: Builder, index: Value, dim: int, source: Value) -> Value:
    sizes = [-1 if each == dim % source.rank else 1 for each in range(source.rank)]
    return g.Expand(g.reshape(g.cast(index, int64), sizes), g.shape(source))


@rule("index_add")
def _(g: Builder, input: Value, dim: int, index: Value, source: Value, alpha: Any) -> Value:
    return _scattered(g, input, dim, _along(g, index, dim, source), g.Mul(source, alpha), "add")


@rule("index_copy")
def _(g: Builder, input: Value, dim: int, index: Value, source: Value) -> Value:
    return _scattered(g, input, dim, _along(g, index, dim, source), source, None)


def subscripted(g: Builder, x: Value, rank: int, views: Any, indices: list[Any]) -> Value:
    """By the steps that subscript_steps() gives."""
    for name, dim, *settings in views:
        x = g.slice(x, dim, *settings) if name == "slice" else RULES[name](g, x, dim, *settings)
        rank += {"select": -1, "unsqueeze": 1}.get(name, 0)
    found: list[Any] = []  # for each dim, None or its index and that one's rank
    for index in indices:
        index = g.constant(index) if isinstance(index, (tuple, list)) else index
        if index is not None and index.dtype in (bool_, uint8):
            found += [(row, 1) for row in _nonzero(g, index, True)]
        else:
            found.append(index and (g.cast(index, int64), index.rank))
    dims = [dim for dim, index in enumerate(found) if index]
    if len(dims) < 2:
        return g.Gather(x, found[dims[0]][0], axis=dims[0]) if dims else x
    rest, parts = [dim for dim in range(rank) if dim not in dims], [found[dim][0] for dim in dims]
    places = g.Concat(*(g.Unsqueeze(part, g.ints(-1)) for part in broadcast(g, parts)), axis=-1)
    picked = g.GatherND(g.Transpose(x, perm=dims + rest) if dims[-1] >= len(dims) else x, places)
    if dims[0] == 0 or dims[-1] - dims[0] >= len(dims):
        return picked
    # Indices that stand together leave their dims where they were.
    count = max(found[dim][1] for dim in dims)
    others = list(range(count, count + len(rest)))
    return g.Transpose(picked, perm=[*others[: dims[0]], *range(count), *others[dims[0] :]])


def places_of(g: Builder, x: Value) -> Value:
    """Each element's place in the flattened tensor. A view of it says where a write goes."""
    return Value(g.Reshape(g.count_up(g.Size(x, gives=int64)), g.shape(x)).name, int64, x.sizes)


def written(g: Builder, x: Value, places: Value, new: Any, reduction: str | None = None) -> Value:
    g.needs(16 if reduction else 0)
    flat = [
        g.reshape(each, [-1])
        for each in (x, places, g.Expand(g.cast(new, x.dtype), g.shape(places)))
    ]
    return g.Reshape(g.ScatterElements(*flat, reduction=reduction), g.shape(x))


@rule("index_put")
def _(g: Builder, input: Value, indices: Any, values: Value, accumulate: bool) -> Value:
    places = subscripted(g, places_of(g, input), input.rank, [], indices)
    return written(g, input, places, values, "add" if accumulate else None)
