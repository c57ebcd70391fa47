"""Stand-ins for values, which add a node for whatever is done to them."""

from __future__ import annotations

import dis
import operator
import sys
from collections.abc import Callable, Iterator
from typing import Any

from .._base.devices import device
from .._base.dtypes import dtype
from .._base.layouts import layout, memory_format
from .._core import Method, Op, Tensor
from .._graph.code import SYMBOLS
from .._graph.graph import Graph
from .._graph.nodes import Node, map_aggregate

_CONSTANTS = (str, int, float, complex, type(None), type(...), range, type, Node, Op)
_CONSTANTS += (dtype, device, layout, memory_format)  # type: ignore[assignment]


class TraceError(ValueError):
    """The code asked a proxy for something that only a real value has."""


class TracerBase:
    """Makes the nodes of `graph`."""

    graph: Graph

    def create_node(
        self,
        kind: str,
        target: Any,
        args: Any,
        kwargs: Any,
        name: str | None = None,
        type_expr: Any = None,
    ) -> Node:
        return self.graph.create_node(kind, target, args, kwargs, name, type_expr)

    def proxy(self, node: Node) -> Proxy:
        return Proxy(node, self)

    def create_proxy(
        self,
        kind: str,
        target: Any,
        args: Any,
        kwargs: Any,
        name: str | None = None,
        type_expr: Any = None,
        proxy_factory_fn: Callable[[Node], Proxy] | None = None,
    ) -> Proxy:
        args, kwargs = self.create_arg(tuple(args)), self.create_arg(kwargs)
        node = self.create_node(kind, target, args, kwargs, name, type_expr)
        return (proxy_factory_fn or self.proxy)(node)

    def create_arg(self, a: Any) -> Any:
        """What a node's arguments hold for a value."""
        if isinstance(a, (tuple, list, dict, slice)):
            return map_aggregate(a, self.create_arg)
        if isinstance(a, Proxy):
            return a.node
        if hasattr(a, "__dataclass_fields__") and not isinstance(a, type):
            fields = {name: self.create_arg(getattr(a, name)) for name in a.__dataclass_fields__}
            return self.create_node("call_function", type(a), (), fields)
        if isinstance(a, _CONSTANTS):
            return a
        raise NotImplementedError(f"a graph cannot hold an argument of type {type(a).__name__}")

    def to_bool(self, obj: Proxy) -> bool:
        raise TraceError("symbolically traced variables cannot be used as inputs to control flow")

    def iter(self, obj: Proxy) -> Iterator[Any]:
        raise TraceError(
            f"{obj} cannot be iterated, since its length is unknown; index it, or move the loop "
            "into a function under fx.wrap()"
        )

    def keys(self, obj: Proxy) -> Any:
        return Attribute(obj, "keys")()


class GraphAppendingTracer(TracerBase):
    """Adds to a graph that exists."""

    def __init__(self, graph: Graph) -> None:
        self.graph = graph


def proxies_in(value: Any) -> list[Proxy]:
    found: list[Proxy] = []
    map_aggregate(value, lambda item: found.append(item) if isinstance(item, Proxy) else None)
    return found


class Proxy:
    """The value of a node."""

    def __init__(self, node: Node, tracer: TracerBase | None = None) -> None:
        self.node, self.tracer = node, tracer or GraphAppendingTracer(node.graph)

    def __repr__(self) -> str:
        return f"Proxy({self.node.name})"

    def __getattr__(self, k: str) -> Attribute:
        if k[:2] == "__" == k[-2:] or k in ("tracer", "node"):
            raise AttributeError(f"a Proxy has no attribute {k!r}", name=k)
        return Attribute(self, k)

    def __call__(self, *args: Any, **kwargs: Any) -> Proxy:
        return self.tracer.create_proxy("call_method", "__call__", (self, *args), kwargs)

    def __iter__(self) -> Iterator[Any]:
        """`a, b = proxy` says how many items there are."""
        caller = sys._getframe(1)
        code, place = caller.f_code.co_code, caller.f_lasti
        if code[place] == dis.opmap["UNPACK_SEQUENCE"]:
            return (operator.getitem(self, index) for index in range(code[place + 1]))
        return self.tracer.iter(self)

    def __bool__(self) -> bool:
        return self.tracer.to_bool(self)

    def keys(self) -> Any:
        return self.tracer.keys(self)

    def __len__(self) -> int:
        raise RuntimeError(
            "len() cannot be traced symbolically; call fx.wrap('len') in that module"
        )

    @classmethod
    def __torch_function__(cls, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        tracer = proxies_in((args, kwargs))[0].tracer
        name = getattr(func, "__name__", "")
        if type(func) is Method or getattr(Tensor, name, None) is func:
            return tracer.create_proxy("call_method", name, args, kwargs or {})
        return tracer.create_proxy("call_function", func, args, kwargs or {})


class Attribute(Proxy):
    """It gets a node only if it is used as a value, and not called as a method."""

    def __init__(self, root: Proxy, attr: str) -> None:
        self.root, self.attr, self.tracer = root, attr, root.tracer
        self._node: Node | None = None

    @property
    def node(self) -> Node:  # type: ignore[override]
        if self._node is None:
            arguments = self.root, self.attr
            self._node = self.tracer.create_proxy("call_function", getattr, arguments, {}).node
        return self._node

    def __call__(self, *args: Any, **kwargs: Any) -> Proxy:
        return self.tracer.create_proxy("call_method", self.attr, (self.root, *args), kwargs)


def _symbol(function: Any, step: int) -> Callable[..., Proxy]:
    def apply(self: Proxy, *others: Any) -> Proxy:
        return self.tracer.create_proxy("call_function", function, (self, *others)[::step], {})

    return apply


for _name in (*SYMBOLS, "neg", "pos", "invert", "abs", "getitem", "setitem"):
    setattr(Proxy, f"__{_name.rstrip('_')}__", _symbol(getattr(operator, _name), 1))
    if _name in SYMBOLS and _name not in ("eq", "ne", "lt", "le", "gt", "ge"):
        setattr(Proxy, f"__r{_name.rstrip('_')}__", _symbol(getattr(operator, _name), -1))
