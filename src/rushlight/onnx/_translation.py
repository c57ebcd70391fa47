"""Walks a recorded graph through the rules. ONNX has no writes, so each becomes a new value."""

from __future__ import annotations

import operator
from typing import Any

from .._base.checks import warn
from .._base.dtypes import OF_PYTHON_TYPE, bool_
from .._formulas.flags import Kind
from .._graph import steps
from .._graph.calls import call_of, example_of
from .._graph.capture import Capture
from .._graph.indexing import subscript_steps
from .._graph.nodes import Node, map_arg, name_of
from . import OnnxExporterError, _layers, _norms, _pointwise, _windows  # noqa: F401 - their rules
from ._builder import RULES, Builder, Value
from ._indexing import places_of, subscripted, written


def _parts(node: Node) -> list[Node]:
    """The nodes that take a node's several results apart."""
    return (
        []
        if "tensor_meta" in node.meta
        else [
            x
            for x in node.users
            if "tensor_meta" in x.meta and x.target is operator.getitem and x.args[0] is node
        ]
    )


class Translation:
    def __init__(self, captured: Capture, opset: int) -> None:
        self.g, self.attributes = Builder(opset), captured.attributes
        self.values: dict[Node, Any] = {}
        self.bases: dict[Node, Node] = {}  # of views
        self.targets: dict[Node, Node] = {}  # of writes in place, which return them
        self.writes: dict[Node, int] = {}  # a count, for each tensor that is no view
        self.seen: dict[Node, int] = {}  # that count when a view's value was found
        self.inputs: list[Node] = []
        for node in captured.graph.nodes:
            if node.op == "output":
                self.outputs = [x for x in node.args[0] if x is not None]
            elif node.op != "call_function":
                self._source(node)
            elif node.target not in steps.ASSUMPTIONS:
                self._add(node)

    def _source(self, node: Node) -> None:
        self.values[node] = Value(
            name := f"{node.op[0]}:{node.target}", node.meta["tensor_meta"].dtype
        )
        free, shape = node.meta.get("free_dims", ()), node.meta["tensor_meta"].shape
        self.g.note_shape(
            self.values[node], [None if d in free else n for d, n in enumerate(shape)]
        )
        if node.op == "placeholder":
            self.inputs.append(node)
        else:
            self.g.tensors[name] = self.attributes[node.target]

    def _root(self, node: Node) -> Node:
        while (parent := self.targets.get(node) or self.bases.get(node)) is not None:
            node = parent
        return node

    def value(self, node: Node) -> Any:
        """Its present value. That of a view is found anew after a write."""
        while node in self.targets:
            node = self.targets[node]
        if node in self.bases and self.seen[node] != (
            count := self.writes.get(self._root(node), 0)
        ):
            self.values[node], self.seen[node] = self._translated(node)[0], count
        found = self.values[node]
        if "tensor_meta" not in node.meta:
            found = self.g.number_in(found)
            return (
                found
                if _parts(node) or not isinstance(found, Value)
                else Value(found.name, found.dtype, [], True)
            )
        self.g.note_shape(found, [None] * len(node.meta["sizes"]))
        made = Value(found.name, found.dtype, node.meta["sizes"])
        made.example = node.meta["tensor_meta"].shape
        return made

    def _subscript(self, x: Value, node: Node, key: Any) -> Value:
        rank = len(node.meta["tensor_meta"].shape)
        return subscripted(self.g, x, rank, *map_arg(subscript_steps(key, rank), self.value))

    def _translated(self, node: Node) -> tuple[Any, bool]:
        """The call's result, and whether that replaces its first argument."""
        g, args = self.g, node.args
        if node.target is operator.getitem:
            whole = self.value(args[0])
            return (
                self._subscript(whole, *args) if isinstance(whole, Value) else whole[args[1]]
            ), False
        if node.target is operator.setitem:
            x, new = self.value(args[0]), map_arg(args[2], self.value)
            if getattr(example_of(args[1]), "dtype", None) is bool_ and not getattr(
                new, "sizes", None
            ):
                mask = g.reshape(
                    mask := self.value(args[1]), g.sizes(mask) + [1] * (x.rank - mask.rank)
                )
                g.dtype = x.dtype
                return g.where(mask, g.cast(new), x), True
            return written(g, x, self._subscript(places_of(g, x), *args[:2]), new), True
        is_arithmetic = node.target in steps.ARITHMETIC.values()
        if is_arithmetic and not any(isinstance(x, Value) for x in map_arg(args, self.value)):
            return node.meta["val"], False
        call = call_of(node.target, args, node.kwargs, example_of)
        if call.name not in RULES:
            raise NotImplementedError("")
        given = map_arg(call.given_to(RULES[call.name]), self.value)
        shown = next(iter(_parts(node)), node).meta
        shape, g.dtype = (
            node.meta.get("first_part")
            or shown.get("tensor_meta")
            or ((), OF_PYTHON_TYPE.get(type(shown.get("val")), g.dtype))
        )
        g.name, g.rank, g.is_view = call.name, len(shape), shown.get("is_view", False)
        g.parts = node.meta.get("count", 0)
        g.spatial = int(call.name[-2]) if call.name[-2:-1].isdigit() else 0
        reshapes = call.writes and call.op.declaration.kind == Kind.VIEW  # as unsqueeze_ does
        return RULES[call.name](g, **given), call.writes and not reshapes

    def _add(self, node: Node) -> None:
        self.g.prefix = f"/{node.name}/"
        try:
            result, writes = self._translated(node)
            if writes:
                self.targets[node] = node.args[0] if node.args else node.kwargs["input"]
                return self._write(self.targets[node], result)
        except NotImplementedError as error:
            name = node.meta.get("within", f"{name_of(node.target)}()")
            reason = (
                f"cannot be written as ONNX with {error}"
                if str(error)
                else "has no operator in ONNX"
            )
            raise OnnxExporterError(f"export(): {name} {reason}:\n{node.stack_trace}") from None
        self.values[node] = result
        if any(each.meta.get("is_view") for each in (node, *_parts(node))):
            self.bases[node] = node.all_input_nodes[0]
            self.seen[node] = self.writes.get(self._root(node), 0)
        return None

    def _write(self, target: Node, new: Value) -> None:
        root = self._root(target)
        while target in self.targets:
            target = self.targets[target]
        if root.op == "get_attr" and not root.target.startswith("_tensor_constant"):
            warn(f"export(): the model writes to {root.target!r}, but ONNX keeps no state")
        if target is not root:
            before = self.value(root)
            self._replace(root, places_of(self.g, before))
            new = written(self.g, before, self.value(target), new)
        self._replace(root, new)

    def _replace(self, root: Node, value: Value) -> None:
        self.values[root], self.writes[root] = value, self.writes.get(root, 0) + 1
