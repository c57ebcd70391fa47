"""One step of a graph."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from .._base.sizes import Size
from .._base.trees import is_namedtuple_class
from .._core import Tensor
from .._dispatch.signatures import Description
from .._formulas.flags import RANDOM

if TYPE_CHECKING:
    from .graph import Graph

Target = Callable[..., Any] | str
KINDS = ("placeholder", "get_attr", "call_function", "call_method", "call_module", "output")
# Functions whose calls stay in a graph though nothing uses their results.
EFFECTS: set[Any] = set()


def has_side_effect(function: Any) -> Any:
    """A decorator, after which eliminate_dead_code() keeps the calls of a function."""
    EFFECTS.add(function)
    return function


def map_aggregate(a: Any, fn: Callable[[Any], Any]) -> Any:
    """`a`, with `fn` applied to all that its tuples, lists, dicts and slices hold."""
    if isinstance(a, tuple):
        items = [map_aggregate(item, fn) for item in a]
        is_special = type(a) is not tuple and type(a) is not Size
        return type(a)(*items) if is_special and is_namedtuple_class(type(a)) else tuple(items)
    if isinstance(a, list):
        return [map_aggregate(item, fn) for item in a]
    if isinstance(a, dict):
        return {key: map_aggregate(item, fn) for key, item in a.items()}
    if type(a) is slice:
        return slice(*[map_aggregate(item, fn) for item in (a.start, a.stop, a.step)])
    return fn(a)


def map_arg(a: Any, fn: Callable[[Node], Any]) -> Any:
    """`a`, with `fn` applied to each node in it."""
    return map_aggregate(a, lambda item: fn(item) if isinstance(item, Node) else item)


class Node:
    """A call, an input, an attribute or the output. `op` says which, and `target` says what."""

    def __init__(
        self,
        graph: Graph,
        name: str,
        op: str,
        target: Any,
        args: Any,
        kwargs: Any,
        type: Any = None,
    ) -> None:
        self.graph, self.name, self.op, self.target, self.type = graph, name, op, target, type
        self.meta: dict[str, Any] = {}
        self.users: dict[Node, None] = {}
        self._inputs: dict[Node, None] = {}
        self._prev = self._next = self
        self._erased = False
        self._take(tuple(args), kwargs)

    def _take(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        for old in self._inputs:
            del old.users[self]
        inputs = self._inputs = {}

        def note(item: Any) -> Any:
            if isinstance(item, Node):
                inputs[item] = item.users[self] = None
            return item

        self._args, self._kwargs = map_aggregate(args, note), map_aggregate(kwargs, note)

    @property
    def args(self) -> tuple[Any, ...]:
        return self._args

    @args.setter
    def args(self, args: tuple[Any, ...]) -> None:
        self._take(tuple(args), self._kwargs)

    @property
    def kwargs(self) -> dict[str, Any]:
        return self._kwargs

    @kwargs.setter
    def kwargs(self, kwargs: dict[str, Any]) -> None:
        self._take(self._args, kwargs)

    @property
    def all_input_nodes(self) -> list[Node]:
        return list(self._inputs)

    @property
    def next(self) -> Node:
        return self._next

    @property
    def prev(self) -> Node:
        return self._prev

    @property
    def stack_trace(self) -> str | None:
        """The line that the node was recorded at, if it was."""
        return self.meta.get("stack_trace")

    def _unlink(self) -> None:
        self._prev._next, self._next._prev = self._next, self._prev

    def prepend(self, x: Node) -> None:
        """Move `x` to just before this node."""
        if x.graph is not self.graph:
            raise AssertionError(f"prepend(): {x} and {self} are in different graphs")
        if x is not self:
            x._unlink()
            x._prev, x._next = self._prev, self
            self._prev._next = x
            self._prev = x

    def append(self, x: Node) -> None:
        """Move `x` to just after this node."""
        self._next.prepend(x)

    def update_arg(self, idx: int, arg: Any) -> None:
        args = list(self._args)
        args[idx] = arg
        self.args = tuple(args)

    def insert_arg(self, idx: int, arg: Any) -> None:
        self.args = (*self._args[:idx], arg, *self._args[idx:])

    def update_kwarg(self, key: str, arg: Any) -> None:
        self.kwargs = {**self._kwargs, key: arg}

    def replace_input_with(self, old_input: Node, new_input: Any) -> None:
        both = self._args, self._kwargs
        self._take(*map_arg(both, lambda node: new_input if node is old_input else node))

    def replace_all_uses_with(
        self,
        replace_with: Any,
        delete_user_cb: Callable[[Node], bool] | None = None,
        *,
        propagate_meta: bool = False,
    ) -> list[Node]:
        """Give the users that `delete_user_cb` picks another input, and return them."""
        if propagate_meta:
            replace_with.meta.update(self.meta)
        users = [user for user in self.users if delete_user_cb is None or delete_user_cb(user)]
        for user in users:
            user.replace_input_with(self, replace_with)
        return users

    def is_impure(self, impure_random: bool = True) -> bool:
        """Whether the node matters beyond its result, as a write in place does."""
        if self.op == "call_module":
            owner = self.graph.owning_module
            return getattr(owner and owner.get_submodule(self.target), "inplace", False) is True
        if self.op not in ("call_function", "call_method"):
            return self.op != "get_attr"
        name = name_of(self.target).partition(".")[0]
        if (name[-1:] == "_" and name[-2:] != "__") or name in ("setitem", "_assert"):
            return name not in ("and_", "or_", "not_", "is_")
        writes = self._kwargs.get("inplace") is True or self._kwargs.get("out") is not None
        return writes or self.target in EFFECTS or (impure_random and self.isNondeterministic())

    def kind(self) -> str:
        """As TorchScript's nodes say it, such as "aten::relu"."""
        return f"aten::{name_of(self.target)}" if self.op[:4] == "call" else f"prim::{self.op}"

    def isNondeterministic(self) -> bool:
        """Whether the node calls an operator that takes a generator."""
        op: Any = getattr(Tensor, self.target, None) if self.op == "call_method" else self.target
        return hasattr(op, "declaration") and bool(Description(op.declaration).traits & RANDOM)

    def format_node(self) -> str:
        """The node's line in its graph's text."""
        if self.op == "output":
            return f"return {self._args[0]}"
        target = self.target if isinstance(self.target, str) else path_of(self.target)
        head = f"%{self.name} : [num_users={len(self.users)}] = {self.op}[target={target}]"
        if self.op == "placeholder" and self._args:
            return f"{head}(default={self._args[0]})"
        if self.op in ("placeholder", "get_attr"):
            return head
        return f"{head}(args = {_shown(self._args)}, kwargs = {_shown(self._kwargs)})"

    def __repr__(self) -> str:
        return self.name


def name_of(target: Any) -> str:
    return target if isinstance(target, str) else getattr(target, "__name__", "function")


def path_of(function: Any) -> str:
    """A function's dotted name, under `torch` if it is ours."""
    if type(function).__name__ == "Method":
        return f"torch.Tensor.{function.__name__}"
    module = getattr(function, "__module__", None) or ""
    root, dot, rest = module.replace("._ops.", ".ops.").partition(".")
    root = {"rushlight": "torch", "_operator": "operator"}.get(root, root)
    return f"{root}{dot}{rest}.{name_of(function)}"


def _shown(value: Any) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key}: {_shown(item)}" for key, item in value.items()) + "}"
    if isinstance(value, (tuple, list)):
        items = ", ".join(map(_shown, value))
        return f"[{items}]" if isinstance(value, list) else f"({items}{',' * (len(value) == 1)})"
    return f"%{value}" if isinstance(value, Node) else str(value)
