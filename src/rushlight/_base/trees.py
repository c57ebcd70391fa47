"""Nested containers, taken apart into their leaves and a structure, and put together again.

`utils._pytree` is the public front. A subclass of a container is a leaf unless it is registered.
"""

from __future__ import annotations

from collections import OrderedDict, defaultdict, deque, namedtuple
from types import UnionType

from .sizes import Size

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable, Iterator
    from typing import Any

    Function = Callable[..., Any]
    IsLeaf = Callable[[Any], bool] | None


class KeyEntry:
    """One step from a container to a child. Subclasses name the step's one field."""

    __match_args__: tuple[str]

    def __init__(self, *step: Any, **named: Any) -> None:
        (self._step,) = (*step, *named.values())
        setattr(self, self.__match_args__[0], self._step)

    def __eq__(self, other: Any) -> bool:
        return type(other) is type(self) and other._step == self._step

    def __hash__(self) -> int:
        return hash(self._step)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.__match_args__[0]}={self._step!r})"

    def __str__(self) -> str:
        return f"[{self._step!r}]"

    def get(self, parent: Any) -> Any:
        return parent[self._step]


class SequenceKey(KeyEntry):
    __match_args__ = ("idx",)


class MappingKey(KeyEntry):
    __match_args__ = ("key",)


class GetAttrKey(KeyEntry):
    __match_args__ = ("name",)

    def __str__(self) -> str:
        return f".{self._step}"

    def get(self, parent: Any) -> Any:
        return getattr(parent, self._step)


NodeDef = namedtuple("NodeDef", "type flatten_fn unflatten_fn flatten_with_keys_fn")
# By class. The function `namedtuple` stands for all the classes that it makes.
SUPPORTED_NODES: dict[Any, NodeDef] = {}
DICT_TYPES = frozenset({dict, OrderedDict, defaultdict})


def with_keys(flatten: Function, keys: Callable[[Any], Iterable[KeyEntry]]) -> Function:
    """A flatten_with_keys_fn, from a flatten_fn and the keys of a container's children."""

    def flatten_with_keys(node: Any) -> tuple[list[tuple[KeyEntry, Any]], Any]:
        children, context = flatten(node)
        return list(zip(keys(node), children)), context

    return flatten_with_keys


def _add_sequence(
    kind: Any,
    build: Function | None = None,
    context: Function = lambda node: None,
    keys: Function = lambda node: map(SequenceKey, range(len(node))),
) -> None:
    def flatten(node: Any) -> tuple[list[Any], Any]:
        return list(node), context(node)

    build = build or (lambda children, _: kind(children))
    SUPPORTED_NODES[kind] = NodeDef(kind, flatten, build, with_keys(flatten, keys))


def _add_mapping(kind: type, build: Function | None = None, context: Function = list) -> None:
    def flatten(node: Any) -> tuple[list[Any], Any]:
        return list(node.values()), context(node)

    build = build or (lambda children, keys: kind(zip(keys, children)))
    keyed = with_keys(flatten, lambda node: map(MappingKey, node))
    SUPPORTED_NODES[kind] = NodeDef(kind, flatten, build, keyed)


_add_sequence(tuple)
_add_sequence(list)
_add_sequence(Size, lambda children, _: tuple(children))  # the new leaves need not be ints
_add_sequence(deque, deque, lambda node: node.maxlen)
_add_sequence(
    namedtuple, lambda children, cls: cls(*children), type, lambda n: map(GetAttrKey, n._fields)
)
_add_mapping(dict)
_add_mapping(OrderedDict)
_add_mapping(
    defaultdict,
    lambda children, context: defaultdict(context[0], zip(context[1], children)),
    lambda node: [node.default_factory, list(node)],
)


def is_namedtuple_class(cls: Any) -> bool:
    """Whether `cls` comes from namedtuple(), or derives from a class that does."""
    is_tuple = isinstance(cls, type) and issubclass(cls, tuple)
    return is_tuple and all(hasattr(cls, name) for name in ("_fields", "_make", "_asdict"))


def node_type(tree: Any) -> Any:
    """The key that `tree` has in SUPPORTED_NODES, if it is a container."""
    cls = type(tree)
    if cls not in SUPPORTED_NODES and issubclass(cls, tuple):
        if is_namedtuple_class(cls):
            return namedtuple
        if hasattr(cls, "_is_named_result"):  # these classes are made on first use
            _add_sequence(cls)
    return cls


def definition_of(tree: Any, is_leaf: IsLeaf = None) -> NodeDef | None:
    """How to take `tree` apart, or None for a leaf."""
    return None if is_leaf and is_leaf(tree) else SUPPORTED_NODES.get(node_type(tree))


def _hashable(context: Any) -> Any:
    if isinstance(context, (list, tuple)):
        return tuple(map(_hashable, context))
    return None if type(context).__hash__ is None else context


class TreeSpec:
    """The structure of a tree: its root's type, what else rebuilds the root, and its children's."""

    def __init__(self, type: Any, context: Any, children_specs: Iterable[TreeSpec]) -> None:
        self.type, self.context, self.children_specs = type, context, list(children_specs)
        self.num_children = len(self.children_specs)
        self.num_nodes: int = 1 + sum(child.num_nodes for child in self.children_specs)
        self.num_leaves: int = (type is None) + sum(c.num_leaves for c in self.children_specs)

    def is_leaf(self) -> bool:
        return self.type is None

    def children(self) -> list[TreeSpec]:
        return list(self.children_specs)

    def child(self, index: int) -> TreeSpec:
        return self.children_specs[index]

    def __eq__(self, other: Any) -> bool:
        if type(other) is not type(self):
            return NotImplemented
        own = self.type, self.context, self.children_specs
        return own == (other.type, other.context, other.children_specs)

    def __hash__(self) -> int:
        return hash((self.type, _hashable(self.context), *self.children_specs))

    def __repr__(self) -> str:
        return self._text("\n  ")

    def _text(self, new_line: str) -> str:
        if self.type is None:
            return "*"
        parts = f",{new_line}".join(child._text(new_line + "  ") for child in self.children_specs)
        return f"TreeSpec({self.type.__name__}, {self.context}, [{parts}])"

    def unflatten(self, leaves: Iterable[Any]) -> Any:
        """A tree of this structure that holds `leaves`."""
        if len(leaves := list(leaves)) != self.num_leaves:
            raise ValueError(
                f"unflatten(): got {len(leaves)} leaves for a tree of {self.num_leaves}: {self}"
            )
        return self._build(iter(leaves))

    def _build(self, leaves: Iterator[Any]) -> Any:
        if self.type is None:
            return next(leaves)
        children = [child._build(leaves) for child in self.children_specs]
        return SUPPORTED_NODES[self.type].unflatten_fn(children, self.context)

    def flatten_up_to(self, tree: Any) -> list[Any]:
        """The subtrees of `tree` that stand where this structure has its leaves."""
        if self.type is None:
            return [tree]
        pairs = zip(self.children_specs, self._children_of(tree))
        return [part for spec, child in pairs for part in spec.flatten_up_to(child)]

    def _children_of(self, tree: Any) -> list[Any]:
        """Dicts of any kind and order match by their keys, and deques whatever their limits."""

        def require(is_same: bool, what: str, expected: Any, got: Any) -> None:
            if not is_same:
                raise ValueError(f"Node {what} mismatch; expected {expected!r}, but got {got!r}.")

        kind = node_type(tree)
        if self.type in DICT_TYPES and kind in DICT_TYPES:
            keys = self.context[1] if self.type is defaultdict else self.context
            require(set(keys) == set(tree), "keys", keys, list(tree))
            return [tree[key] for key in keys]
        require(kind is self.type, "type", self.type, kind)
        children, context = SUPPORTED_NODES[kind].flatten_fn(tree)
        count = len(children := list(children))
        require(count == self.num_children, "arity", self.num_children, count)
        require(kind is deque or context == self.context, "context", self.context, context)
        return children


class LeafSpec(TreeSpec):
    """The structure of a tree that is one leaf."""

    def __init__(self) -> None:
        super().__init__(None, None, ())


LEAF = LeafSpec()


def _take_apart(tree: Any, is_leaf: IsLeaf, leaves: list[Any]) -> TreeSpec:
    if (definition := definition_of(tree, is_leaf)) is None:
        leaves.append(tree)
        return LEAF
    children, context = definition.flatten_fn(tree)
    return TreeSpec(definition.type, context, [_take_apart(c, is_leaf, leaves) for c in children])


def tree_flatten(tree: Any, is_leaf: IsLeaf = None) -> tuple[list[Any], TreeSpec]:
    """The leaves from left to right, and the structure. `is_leaf` may keep containers whole."""
    leaves: list[Any] = []
    return leaves, _take_apart(tree, is_leaf, leaves)


def checked_spec(operation: str, treespec: Any) -> TreeSpec:
    if not isinstance(treespec, TreeSpec):
        raise TypeError(
            f"{operation}(): treespec must be a TreeSpec, not {type(treespec).__name__}"
        )
    return treespec


def tree_unflatten(leaves: Iterable[Any], treespec: TreeSpec) -> Any:
    """The inverse of tree_flatten()."""
    return checked_spec("tree_unflatten", treespec).unflatten(leaves)


def tree_iter(tree: Any, is_leaf: IsLeaf = None) -> Iterator[Any]:
    """The leaves, one at a time."""
    if (definition := definition_of(tree, is_leaf)) is None:
        yield tree
    else:
        for child in definition.flatten_fn(tree)[0]:
            yield from tree_iter(child, is_leaf)


def tree_leaves(tree: Any, is_leaf: IsLeaf = None) -> list[Any]:
    """The leaves from left to right."""
    return list(tree_iter(tree, is_leaf))


def tree_map(func: Function, tree: Any, *rests: Any, is_leaf: IsLeaf = None) -> Any:
    """A tree of what `func` makes of each leaf, and of what `rests` hold in that leaf's place."""
    leaves, spec = tree_flatten(tree, is_leaf)
    columns = zip(leaves, *[spec.flatten_up_to(rest) for rest in rests])
    return spec._build(iter([func(*column) for column in columns]))


def map_only(type_or_types_or_pred: Any, /) -> Callable[[Function], Function]:
    """A decorator, after which a function returns as it is any value that is not chosen."""
    choice = type_or_types_or_pred
    is_type = isinstance(choice, (type, tuple, UnionType))
    if not is_type and not callable(choice):
        raise TypeError(f"map_only(): expected a type, several, or a predicate, not {choice!r}")
    is_chosen = (lambda value: isinstance(value, choice)) if is_type else choice
    return lambda func: lambda value: func(value) if is_chosen(value) else value


def tree_map_only(
    type_or_types_or_pred: Any, /, func: Function, tree: Any, is_leaf: IsLeaf = None
) -> Any:
    """tree_map() for the leaves of some types, or those that a predicate picks."""
    return tree_map(map_only(type_or_types_or_pred)(func), tree, is_leaf=is_leaf)
