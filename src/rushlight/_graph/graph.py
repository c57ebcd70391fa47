"""A list of nodes that can be edited while it is walked."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Callable, Iterator
from typing import Any

from .code import PythonCode, python_code
from .names import Names
from .nodes import KINDS, Node, map_aggregate, map_arg, name_of


class _Nodes:
    def __init__(self, graph: Graph) -> None:
        self.graph = graph

    def __len__(self) -> int:
        return self.graph._count

    def _walk(self, direction: str) -> Iterator[Node]:
        node = root = self.graph._root
        while (node := getattr(node, direction)) is not root:
            if not node._erased:
                yield node

    def __iter__(self) -> Iterator[Node]:
        return self._walk("_next")

    __call__ = __iter__  # as in TorchScript's graph.nodes()

    def __reversed__(self) -> Iterator[Node]:
        return self._walk("_prev")


class _Inserting(contextlib.AbstractContextManager[None]):
    """Takes effect when it is made, since it also serves without `with`."""

    def __init__(self, graph: Graph, insert: Callable[[Node], None]) -> None:
        self.graph, self.before, graph._insert = graph, graph._insert, insert

    def __exit__(self, *exception: object) -> None:
        self.graph._insert = self.before


class Graph:
    """The steps of a function, in order."""

    def __init__(self, owning_module: Any = None, tracer_cls: type | None = None) -> None:
        self.owning_module, self._tracer_cls = owning_module, tracer_cls
        self._root = Node(self, "", "root", "", (), {})
        self._insert: Callable[[Node], None] = self._root.prepend
        self._names, self._count = Names(), 0

    @property
    def nodes(self) -> _Nodes:
        return _Nodes(self)

    def find_nodes(self, *, op: str, target: Any = None, sort: bool = True) -> list[Node]:
        """Those of one kind, and perhaps of one target. They are always in order."""
        return [n for n in self.nodes if n.op == op and (target is None or n.target == target)]

    def output_node(self) -> Node:
        return next(node for node in reversed(self.nodes) if node.op == "output")

    def create_node(
        self,
        op: str,
        target: Any,
        args: Any = None,
        kwargs: Any = None,
        name: str | None = None,
        type_expr: Any = None,
    ) -> Node:
        """Add a node at the place of insertion, which at first is the end."""
        if op not in KINDS:
            raise AssertionError(f"create_node(): 'op' must be one of {KINDS}, not {op!r}")
        if not (callable(target) if op == "call_function" else isinstance(target, str)):
            raise ValueError(f"create_node(): a {op} node cannot have the target {target!r}")
        if name is None:
            name = name_of(target).lstrip("*")
            name = name[2:-2] if name[:2] == "__" == name[-2:] else name
            name = name if name.islower() else re.sub("(?<=[a-z])(?=[A-Z])", "_", name).lower()
        node = Node(self, self._names.fresh(name), op, target, args or (), kwargs or {}, type_expr)
        self._insert(node)
        self._count += 1
        return node

    def placeholder(self, name: str, type_expr: Any = None, default_value: Any = ...) -> Node:
        args = () if default_value is ... else (default_value,)
        return self.create_node("placeholder", name, args, type_expr=type_expr)

    def get_attr(self, qualified_name: str, type_expr: Any = None) -> Node:
        return self.create_node("get_attr", qualified_name, type_expr=type_expr)

    def call_module(
        self, module_name: str, args: Any = None, kwargs: Any = None, type_expr: Any = None
    ) -> Node:
        return self.create_node("call_module", module_name, args, kwargs, None, type_expr)

    def call_method(
        self, method_name: str, args: Any = None, kwargs: Any = None, type_expr: Any = None
    ) -> Node:
        return self.create_node("call_method", method_name, args, kwargs, None, type_expr)

    def call_function(
        self,
        the_function: Callable[..., Any],
        args: Any = None,
        kwargs: Any = None,
        type_expr: Any = None,
        name: str | None = None,
    ) -> Node:
        return self.create_node("call_function", the_function, args, kwargs, name, type_expr)

    def output(self, result: Any, type_expr: Any = None) -> Node:
        return self.create_node("output", "output", (result,), type_expr=type_expr)

    def inserting_before(self, n: Node | None = None) -> _Inserting:
        """New nodes go before `n`, or without one at the start."""
        return _Inserting(self, self._root.append if n is None else n.prepend)

    def inserting_after(self, n: Node | None = None) -> _Inserting:
        """Each new node goes straight after `n`, or without one at the end."""
        return _Inserting(self, self._root.prepend if n is None else n.append)

    def erase_node(self, to_erase: Node) -> None:
        """Remove a node that nothing uses."""
        if to_erase.graph is not self:
            raise RuntimeError(f"erase_node(): {to_erase} is in another graph")
        if to_erase.users:
            raise RuntimeError(f"erase_node(): {to_erase} is still used by {list(to_erase.users)}")
        if not to_erase._erased:
            to_erase._unlink()
            to_erase._take((), {})
            to_erase._erased = True
            self._count -= 1

    def node_copy(self, node: Node, arg_transform: Callable[[Node], Any] = lambda x: x) -> Node:
        """Add a node like one of another graph, whose inputs `arg_transform` translates."""
        args, kwargs = map_arg((node.args, node.kwargs), arg_transform)
        copy = self.create_node(node.op, node.target, args, kwargs, node.name, node.type)
        copy.meta = dict(node.meta)
        return copy

    def graph_copy(
        self, g: Graph, val_map: dict[Node, Any], return_output_node: bool = False
    ) -> Any:
        """Add the nodes of `g` that `val_map` lacks, and return what stands for its result."""
        for node in g.nodes:
            if node.op == "output":
                result = map_arg(node.args[0], val_map.__getitem__)
                return (result, node) if return_output_node else result
            if node not in val_map:
                val_map[node] = self.node_copy(node, val_map.__getitem__)
        return None

    def eliminate_dead_code(self, is_impure_node: Callable[[Node], bool] | None = None) -> bool:
        """Remove the pure nodes that nothing uses, and say whether there were any."""
        count = self._count
        for node in reversed(self.nodes):
            if not node.users and not (is_impure_node or Node.is_impure)(node):
                self.erase_node(node)
        return self._count < count

    def lint(self) -> None:
        """Raise unless each node comes after its inputs, and each attribute exists."""
        seen: set[Node] = set()
        for node in self.nodes:
            for source in node._inputs.keys() - seen:
                fault = "before it is defined" if source.graph is self else "from another graph"
                raise RuntimeError(f"lint(): {node} uses {source} {fault}")
            seen.add(node)
            if node.op in ("get_attr", "call_module") and self.owning_module is not None:
                try:
                    attribute_at(self.owning_module, node.target)
                except AttributeError as error:
                    raise RuntimeError(f"lint(): {node} names {node.target!r}: {error}") from None

    def python_code(self, root_module: str = "self") -> PythonCode:
        """The source of a function `forward`, and the globals that it needs."""
        return python_code(list(self.nodes), root_module)

    def print_tabular(self) -> None:
        rows = [("opcode", "name", "target", "args", "kwargs")]
        rows += [(n.op, n.name, str(n.target), str(n.args), str(n.kwargs)) for n in self.nodes]
        widths = [max(map(len, column)) for column in zip(*rows)]
        for row in (rows[0], ["-" * width for width in widths], *rows[1:]):
            print("  ".join(map(str.ljust, row, widths)).rstrip())

    def __str__(self) -> str:
        return "\n    ".join(["graph():", *(node.format_node() for node in self.nodes)])

    def __getstate__(self) -> Any:
        """Flat, since copying the links would recurse once for each node."""
        places = {node: Place(place) for place, node in enumerate(self.nodes)}
        return [
            (n.op, n.target, *map_arg((n.args, n.kwargs), places.get), n.name, n.type, n.meta)
            for n in self.nodes
        ]

    def __setstate__(self, rows: Any) -> None:
        Graph.__init__(self)
        made: list[Node] = []
        for *row, meta in rows:
            row[2:4] = map_aggregate(row[2:4], lambda x: made[x] if type(x) is Place else x)
            made.append(self.create_node(*row))
            made[-1].meta = meta


class Place(int):
    """Stands for a node in a graph's pickle."""


def attribute_at(root: Any, path: str) -> Any:
    for step in path.split("."):
        root = getattr(root, step)
    return root
