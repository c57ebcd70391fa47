"""The nodes and constants of an ONNX graph, as rules add them."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from .._base import dtypes
from .._base.dtypes import bool_, int64
from .._base.dtypes import dtype as DType
from .._core import Tensor
from .._graph.calls import each
from .._tensor.functions import tensor
from ._sizes import inferred

_TYPES = """- float32 uint8 int8 uint16 int16 int32 int64 - bool_ float16 float64 uint32 uint64 - -
    bfloat16"""
CODES = {getattr(dtypes, name): code for code, name in enumerate(_TYPES.split()) if name != "-"}
LAST = 2**63 - 1  # as the end of a slice
RULES: dict[str, Callable[..., Any]] = {}


def rule(names: str) -> Callable[[Any], Any]:
    """The function is given the builder, and those of an operator's arguments that it names."""

    def add(function: Any) -> Any:
        RULES.update(dict.fromkeys(names.split(), function))
        return function

    return add


def code_of(dtype: DType) -> int:
    if dtype not in CODES:
        raise NotImplementedError(f"tensors of {dtype}")
    return CODES[dtype]


class Value:
    """A tensor of the graph. Only an argument has `sizes`, with None for each free dim."""

    def __init__(self, name: str, dtype: DType, sizes: Any = None, is_number: bool = False) -> None:
        self.example: tuple[int, ...] = ()  # an argument's shape when it was recorded
        self.name, self.dtype, self.sizes, self.is_number = name, dtype, sizes, is_number

    @property
    def rank(self) -> int:
        return len(self.sizes)

    def __repr__(self) -> str:
        return "<a value that varies>"


class Builder:
    """`g.Add(a, b)` adds a node. Numbers among its inputs take the first tensor's dtype."""

    def __init__(self, opset: int) -> None:
        self.opset = opset
        self.nodes: list[tuple[str, list[str], list[str], dict[str, Any]]] = []
        self.tensors: dict[str, Tensor] = {}
        self.prefix, self.count = "/", 0
        self._known: dict[Any, Any] = {}
        # By a value's name: its sizes, as _sizes.py has them; and its numbers, if it holds sizes.
        self.shapes: dict[str, list[Any]] = {}
        self.contents: dict[str, Any] = {}
        self.roots: dict[str, Value] = {}  # by the name of each one's reciprocal
        # Of the call that is being translated.
        self.dtype: DType = int64
        self.name, self.rank, self.is_view = "", 0, False
        self.parts = self.spatial = 0  # how many results it has, and the number in its name

    def fresh(self) -> str:
        self.count += 1
        return f"{self.prefix}{self.count}"

    def __getattr__(self, kind: str) -> Callable[..., Any]:
        if not kind[0].isupper():
            raise AttributeError(kind)
        return lambda *inputs, **attributes: self.node(kind, *inputs, **attributes)

    def node(self, kind: str, *inputs: Any, gives: Any = None, **attributes: Any) -> Any:
        """`gives` is the result's dtype, or a list of them for several results."""
        common = next(
            (x.dtype for x in inputs[kind == "Where" :] if isinstance(x, Value)), self.dtype
        )
        names = [
            "" if x is None else (x if isinstance(x, Value) else self.cast(x, common)).name
            for x in inputs
        ]
        while names and not names[-1]:
            names.pop()
        attributes = {key: value for key, value in attributes.items() if value is not None}
        if any(isinstance(x, Value) for value in attributes.values() for x in each(value, 1)):
            raise NotImplementedError(
                "a setting that varies with the inputs, where ONNX needs a constant"
            )
        key = (
            kind,
            *names,
            repr(attributes),
            self.count if kind.startswith("Random") or kind == "Dropout" else 0,
        )
        if key not in self._known:
            kinds = gives if isinstance(gives, list) else [gives or common]
            outputs = [Value(self.fresh(), each) for each in kinds]
            self.nodes.append((kind, names, [output.name for output in outputs], attributes))
            self._known[key] = tuple(outputs) if isinstance(gives, list) else outputs[0]
            if not isinstance(gives, list):
                known = [
                    list(map(table.get, filter(None, names)))
                    for table in (self.shapes, self.contents)
                ]
                self.note_shape(outputs[0], inferred(kind, known[0], known[1], attributes))
        return self._known[key]

    def note_shape(self, x: Value, sizes: list[Any] | None) -> None:
        """A size that is None becomes a token: the tensor's name, and the dim."""
        if sizes is not None and x.name not in self.shapes:
            self.shapes[x.name] = [(x.name, d) if n is None else n for d, n in enumerate(sizes)]

    def number_in(self, value: Any) -> Any:
        """The int that a value surely holds, or else the value."""
        known = self.contents.get(value.name) if isinstance(value, Value) else None
        return known if type(known) is int else value

    def constant(self, data: Any, dtype: DType | None = None) -> Value:
        if (key := (repr(data), dtype)) not in self._known:
            self.tensors[name := self.fresh()] = made = tensor(data, dtype=dtype, device="cpu")
            self._known[key] = Value(name, made.dtype, list(made.shape))
            self.shapes[name] = list(made.shape)
            if made.dtype is int64 and made.ndim < 2:
                self.contents[name] = made.tolist()
        return self._known[key]

    def cast(self, value: Any, dtype: DType | None = None) -> Value:
        """A value or a number as `dtype`, which by default is the result's."""
        dtype = dtype or self.dtype
        if not isinstance(value, Value):
            return self.constant(value, dtype)
        if value.dtype is dtype:
            return value
        return Value(self.Cast(value, to=code_of(dtype), gives=dtype).name, dtype, value.sizes)

    def ints(self, items: Any) -> Value:
        """A vector of ints, of which some may be values."""
        items = list(map(self.number_in, each(items, 1)))
        if not any(isinstance(item, Value) for item in items):
            return self.constant(items, int64)
        parts = [self._in_vector(x) if isinstance(x, Value) else self.ints([x]) for x in items]
        vector = self.Concat(*parts, axis=0) if len(parts) > 1 else parts[0]
        self.contents[vector.name] = [
            self.contents.get(x.name, x.name)
            if isinstance(x, Value) and not x.sizes
            else getattr(x, "name", x)
            for x in items
        ]
        self.note_shape(vector, [len(items)])
        return vector

    def _in_vector(self, item: Value) -> Value:
        step = self.Reshape if item.sizes else self.Unsqueeze
        return step(self.cast(item, int64), self.ints([1 if item.sizes else 0]))

    def shape(self, x: Value) -> Value:
        return self.Shape(x, gives=int64)

    def size(self, x: Value, dim: int) -> Value:
        known = self.shapes[x.name][dim] if x.name in self.shapes else (x.name, dim)
        if type(known) is int:
            return self.constant(known, int64)
        found = self.Gather(self.Shape(Value(known[0], x.dtype), gives=int64), known[1], axis=0)
        self.contents[found.name], self.shapes[found.name] = known, []
        return found

    def sizes(self, x: Value) -> list[Any]:
        return [self.size(x, dim) for dim in range(x.rank)]

    def reshape(self, x: Value, sizes: Any) -> Value:
        sizes = list(map(self.number_in, each(sizes, 1)))
        varies = any(isinstance(size, Value) or size == 0 for size in each(sizes, 1))
        keeps_zero = varies and self.opset >= 14 and -1 not in each(sizes, 1)
        return self.Reshape(x, self.ints(sizes), allowzero=1 if keeps_zero else None)

    def full(self, shape: Value, value: Any, dtype: DType | None = None) -> Value:
        return self.Expand(self.cast(value, dtype), shape)

    def reduce(self, kind: str, x: Value, dims: Any, keepdim: Any) -> Value:
        dims = None if dims is None or dims in ((), []) or x.sizes == [] else each(dims, 1)
        if self.opset >= 18 or kind == "Sum":
            return self.node(
                f"Reduce{kind}", x, dims and self.ints(dims), keepdims=int(bool(keepdim))
            )
        return self.node(f"Reduce{kind}", x, axes=dims, keepdims=int(bool(keepdim)))

    def slice(self, x: Value, dim: int, start: Any, stop: Any, step: Any = 1) -> Value:
        bounds = 0 if start is None else start, LAST if stop is None else stop, dim, step
        return self.Slice(x, *map(self.ints, bounds))

    def count_up(self, count: Any) -> Value:
        return self.Range(self.cast(0, int64), self.cast(count, int64), 1)

    def test(self, kind: str, *inputs: Any) -> Value:
        return self.node(kind, *inputs, gives=bool_)

    def where(self, condition: Value, a: Any, b: Any) -> Value:
        if self.dtype is bool_ and getattr(a, "dtype", getattr(b, "dtype", bool_)) is bool_:
            return self.Or(self.And(condition, a), self.And(self.Not(condition), b))
        return self.Where(condition, a, b)

    def needs(self, opset: int) -> None:
        if self.opset < opset:
            raise NotImplementedError(f"opset_version={self.opset}, since it needs {opset}")
