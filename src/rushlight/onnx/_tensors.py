"""Rules for making, casting, reshaping and joining tensors."""

from __future__ import annotations

from typing import Any

from .._base.dtypes import float64, int64
from ._builder import LAST, RULES, Builder, Value, each, rule

# ---- Making and casting. An ONNX graph has no devices and no strides. ----


@rule("to type type_as cpu cuda bool byte char short int long half bfloat16 float double")
def _(
    g: Builder,
    input: Any = None,
    self: Any = None,
    target: Any = None,
    second: Any = None,
    third: Any = None,
    other: Any = None,
    device: Any = None,
    dtype: Any = None,
    non_blocking: Any = None,
    copy: Any = None,
    memory_format: Any = None,
) -> Value:
    return (input or self) if g.is_view else g.cast(input or self)


@rule("contiguous clone detach resolve_conj resolve_neg conj real _alias")
def _(g: Builder, input: Value, memory_format: Any = None) -> Value:
    return input


def _add_factory(names: str, number: Any) -> None:
    @rule(names)
    def _(
        g: Builder,
        input: Any = None,
        size: Any = None,
        fill_value: Any = number,
        value: Any = None,
        dtype: Any = None,
        device: Any = None,
        memory_format: Any = None,
        requires_grad: Any = None,
        layout: Any = None,
    ) -> Value:
        shape = g.shape(input) if size is None else g.ints(size)
        if fill_value in ("Uniform", "Normal"):
            return g.node(f"Random{fill_value}Like", g.full(shape, 0))
        return g.full(shape, fill_value if value is None else value)


_add_factory(
    "zeros zeros_like new_zeros empty empty_like new_empty zero full full_like new_full fill", 0
)
_add_factory("ones ones_like new_ones", 1)
_add_factory("rand rand_like", "Uniform")
_add_factory("randn randn_like", "Normal")
RULES["copy"] = lambda g, input, other, non_blocking: g.Expand(g.cast(other), g.shape(input))


@rule("tensor as_tensor new_tensor scalar_tensor")
def _(
    g: Builder,
    input: Any = None,
    data: Any = None,
    s: Any = None,
    dtype: Any = None,
    device: Any = None,
    requires_grad: Any = None,
) -> Value:
    def has_values(item: Any) -> bool:
        return (
            any(map(has_values, item))
            if isinstance(item, (tuple, list))
            else isinstance(item, Value)
        )

    def built(item: Any) -> Value:
        if not has_values(item) or isinstance(item, Value):
            return g.cast(item)
        return g.Concat(*(g.Unsqueeze(built(part), g.ints(0)) for part in item), axis=0)

    return built(s if data is None else data)


@rule("arange")
def _(g: Builder, start: Any, end: Any, step: Any, dtype: Any, device: Any) -> Value:
    bounds = (0, start, step) if end is None else (start, end, step)
    is_whole = not any(
        type(x) is float or getattr(x, "dtype", int64).is_floating_point for x in bounds
    )
    return g.cast(g.Range(*(g.cast(x, int64 if is_whole else float64) for x in bounds)))


@rule("linspace")
def _(g: Builder, start: Any, end: Any, steps: Any, dtype: Any, device: Any) -> Value:
    first, last, count = (g.cast(x, float64) for x in (start, end, steps))
    step = g.Div(g.Sub(last, first), g.Max(g.Sub(count, 1), 1))
    return g.cast(g.Add(first, g.Mul(g.cast(g.count_up(steps), float64), step)))


@rule("eye")
def _(g: Builder, n: Any, m: Any, dtype: Any, device: Any) -> Value:
    rows = g.Unsqueeze(g.count_up(n), g.ints(1))
    return g.cast(g.test("Equal", rows, g.count_up(n if m in (None, ...) else m)))


# ---- Shapes ----

RULES["python.sym_size"] = lambda g, args: g.size(*args)
RULES["python.item"] = lambda g, args: g.cast(g.reshape(args[0], []))
RULES["view"] = lambda g, input, size: g.reshape(input, size)
RULES["reshape"] = lambda g, input, shape: g.reshape(input, shape)
RULES["view_as"] = RULES["reshape_as"] = lambda g, input, other: g.Reshape(input, g.shape(other))
RULES["expand_as"] = lambda g, input, other: g.Expand(input, g.shape(other))
RULES["unsqueeze"] = lambda g, input, dim: g.Unsqueeze(input, g.ints(dim))
RULES["permute"] = lambda g, input, dims: _permuted(g, input, [dim % input.rank for dim in dims])
RULES["t"] = RULES["T"] = lambda g, input: _permuted(g, input, [*range(input.rank)][::-1])
RULES["mT"] = lambda g, input: RULES["transpose"](g, input, -1, -2)
RULES["cat"] = lambda g, tensors, dim: g.Concat(
    *(g.cast(x) for x in tensors if x.rank == g.rank), axis=dim
)
RULES["stack"] = lambda g, tensors, dim: g.Concat(
    *(g.Unsqueeze(g.cast(x), g.ints(dim)) for x in tensors), axis=dim
)
RULES["flip"] = lambda g, input, dims: g.Slice(
    input, *(g.ints(each(x, len(dims))) for x in (-1, -LAST, dims, -1))
)


def _permuted(g: Builder, x: Value, order: list[int]) -> Value:
    return x if order == sorted(order) else g.Transpose(x, perm=order)


@rule("transpose")
def transposed(g: Builder, input: Value, dim0: int, dim1: int) -> Value:
    order = list(range(max(input.rank, 1)))
    order[dim0], order[dim1] = order[dim1], order[dim0]
    return _permuted(g, input, order)


@rule("movedim")
def _(g: Builder, input: Value, source: Any, destination: Any) -> Value:
    moved = {
        to % input.rank: dim % input.rank for dim, to in zip(each(source, 1), each(destination, 1))
    }
    rest = (dim for dim in range(input.rank) if dim not in moved.values())
    return _permuted(
        g, input, [moved[to] if to in moved else next(rest) for to in range(input.rank)]
    )


@rule("flatten")
def _(g: Builder, input: Value, start_dim: int, end_dim: int) -> Value:
    first, last = (dim % max(input.rank, 1) for dim in (start_dim, end_dim))
    if (first, last) == (1, input.rank - 1):
        return g.Flatten(input, axis=1)
    return g.Reshape(input, g.ints([*[0] * first, -1, *g.sizes(input)[last + 1 :]]))


@rule("unflatten")
def _(g: Builder, input: Value, dim: int, sizes: Any) -> Value:
    dim %= input.rank
    return g.Reshape(input, g.ints([*[0] * dim, *sizes, *g.sizes(input)[dim + 1 :]]))


@rule("squeeze _squeeze_spread")
def _(g: Builder, input: Value, dim: Any) -> Value:
    dims = range(input.rank) if dim is None or not input.rank else each(dim, 1)
    ones = [each for each in dims if input.example[each] == 1]
    return g.Squeeze(input, g.ints(ones)) if ones else input


@rule("expand broadcast_to")
def _(g: Builder, input: Value, size: Any) -> Value:
    return g.Expand(input, g.ints([1 if each == -1 else each for each in size]))


@rule("broadcast_tensors")
def broadcast(g: Builder, tensors: Any) -> list[Value]:
    shape = g.shape(tensors[0])
    for each_tensor in tensors[1:]:
        shape = g.shape(g.Expand(each_tensor, shape))
    return [g.Expand(x, shape) for x in tensors]


@rule("repeat")
def _(g: Builder, input: Value, repeats: Any) -> Value:
    padded = g.Expand(input, g.ints([1] * len(repeats))) if len(repeats) > input.rank else input
    return g.Tile(padded, g.ints(repeats))


@rule("repeat_interleave")
def _(g: Builder, input: Value, repeats: Any, dim: Any, output_size: Any) -> Value:
    x, dim = (g.reshape(input, [-1]), 0) if dim is None else (input, dim)
    size, counts = g.size(x, dim), g.cast(repeats, int64)
    if not counts.sizes:
        return g.Gather(x, g.Div(g.count_up(g.Mul(size, counts)), counts), axis=dim)
    ends = g.CumSum(g.Expand(counts, g.ints([size])), 0)
    passed = g.test("LessOrEqual", ends, g.Unsqueeze(g.count_up(g.Gather(ends, -1)), g.ints(1)))
    return g.Gather(x, g.reduce("Sum", g.cast(passed, int64), 1, False), axis=dim)


@rule("roll")
def _(g: Builder, input: Value, shifts: Any, dims: Any) -> Value:
    x = input if dims else g.reshape(input, [-1])
    for shift, dim in zip(each(shifts, 1), each(dims or 0, 1)):
        cut = g.Mod(g.Neg(g.cast(shift, int64)), g.size(x, dim))
        x = g.Concat(g.slice(x, dim, cut, None), g.slice(x, dim, 0, cut), axis=dim)
    return x if dims else g.Reshape(x, g.shape(input))


@rule("split _split_evenly split_with_sizes chunk")
def _(
    g: Builder,
    dim: int,
    input: Any = None,
    tensor: Any = None,
    split_size: Any = None,
    split_size_or_sections: Any = None,
    split_sizes: Any = None,
    chunks: Any = None,
) -> Any:
    x, given = input or tensor, split_size or split_size_or_sections or split_sizes
    if not isinstance(given, (tuple, list)):
        size = g.size(x, dim)
        step = g.cast(given, int64) if chunks is None else g.Div(g.Add(size, chunks - 1), chunks)
        given = [step] * (g.parts - 1) + [g.Sub(size, g.Mul(step, g.parts - 1))]
    return g.Split(x, g.ints(given), axis=dim, gives=[x.dtype] * g.parts)


@rule("unbind")
def _(g: Builder, input: Value, dim: int) -> Any:
    parts = g.Split(input, g.ints([1] * g.parts), axis=dim, gives=[input.dtype] * g.parts)
    return [g.Squeeze(part, g.ints(dim)) for part in parts]


@rule("unfold")
def _(g: Builder, input: Value, dimension: int, size: int, step: int) -> Value:
    dim = dimension % input.rank
    starts = g.Range(g.cast(0, int64), g.Sub(g.size(input, dim), size - 1), step)
    windows = g.Gather(input, g.Add(g.Unsqueeze(starts, g.ints(1)), g.count_up(size)), axis=dim)
    return _permuted(g, windows, [*range(dim + 1), *range(dim + 2, input.rank + 1), dim + 1])


def _add_triangle(name: str, test: str) -> None:
    @rule(name)
    def _(g: Builder, input: Value, diagonal: Any) -> Value:
        rows, columns = (g.count_up(g.size(input, dim)) for dim in (-2, -1))
        edge = g.Add(g.Unsqueeze(rows, g.ints(1)), g.cast(diagonal, int64))
        return g.where(g.test(test, columns, edge), input, g.cast(0))


_add_triangle("tril", "LessOrEqual")
_add_triangle("triu", "GreaterOrEqual")
