"""Functions over nested containers of tensors, and the registration of new containers."""

from __future__ import annotations

import dataclasses
import functools
from collections import OrderedDict, deque, namedtuple
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from .._base import stored_names
from .._base.trees import (
    DICT_TYPES,
    LEAF,
    SUPPORTED_NODES,
    GetAttrKey,
    KeyEntry,
    LeafSpec,
    MappingKey,
    NodeDef,
    SequenceKey,
    TreeSpec,
    checked_spec,
    definition_of,
    is_namedtuple_class,
    map_only,
    node_type,
    tree_flatten,
    tree_iter,
    tree_leaves,
    tree_map,
    tree_map_only,
    tree_unflatten,
    with_keys,
)
from ._tree_text import (
    SERIALIZED_TYPE_TO_PYTHON_TYPE,
    SUPPORTED_SERIALIZED_TYPES,
    spell,
    treespec_dumps,
    treespec_loads,
)

PyTree = Context = DumpableContext = Any
Function = Callable[..., Any]
FlattenFn = UnflattenFn = FlattenWithKeysFn = ToDumpableContextFn = FromDumpableContextFn = Function
FlattenFunc = UnflattenFunc = FlattenWithKeysFunc = Function
IsLeaf = Callable[[Any], bool] | None
KeyPath = tuple[KeyEntry, ...]
PyTreeSpec = TreeSpec
STANDARD_DICT_TYPES = DICT_TYPES
BUILTIN_TYPES = DICT_TYPES | {tuple, list, deque, namedtuple}

# Libraries build their own containers' functions from these.
_get_node_type, _LEAF_SPEC = node_type, LEAF
_, _tuple_flatten, _tuple_unflatten, _tuple_flatten_with_keys = SUPPORTED_NODES[tuple]
_, _list_flatten, _list_unflatten, _list_flatten_with_keys = SUPPORTED_NODES[list]
_, _dict_flatten, _dict_unflatten, _dict_flatten_with_keys = SUPPORTED_NODES[dict]
_, _odict_flatten, _odict_unflatten, _ordereddict_flatten_with_keys = SUPPORTED_NODES[OrderedDict]
_ordereddict_flatten, _ordereddict_unflatten = _odict_flatten, _odict_unflatten


def register_pytree_node(
    cls: type,
    flatten_fn: Function,
    unflatten_fn: Function,
    *,
    serialized_type_name: str | None = None,
    to_dumpable_context: Function | None = None,
    from_dumpable_context: Function | None = None,
    flatten_with_keys_fn: Function | None = None,
) -> None:
    """Make a container of `cls`.

    flatten_fn(node) gives (children, context), and unflatten_fn(children, context) the node again.
    flatten_with_keys_fn gives each child as (key, child). The rest is for treespec_dumps().
    """
    if cls in SUPPORTED_NODES:
        raise ValueError(f"register_pytree_node(): {cls} is already registered as a pytree node")
    if (to_dumpable_context is None) != (from_dumpable_context is None):
        raise ValueError(
            f"register_pytree_node(): {cls} needs both to_dumpable_context and "
            "from_dumpable_context, or neither"
        )
    SUPPORTED_NODES[cls] = NodeDef(cls, flatten_fn, unflatten_fn, flatten_with_keys_fn)
    spell(cls, serialized_type_name, to_dumpable_context, from_dumpable_context)


def _register_pytree_node(cls: type, *functions: Any, **options: Any) -> None:
    """register_pytree_node(), which may replace an earlier registration."""
    SUPPORTED_NODES.pop(cls, None)
    register_pytree_node(cls, *functions, **options)


_private_register_pytree_node = _register_pytree_node


def _deregister_pytree_node(cls: type) -> None:
    del SUPPORTED_NODES[cls]
    name = SUPPORTED_SERIALIZED_TYPES.pop(cls).serialized_type_name
    SERIALIZED_TYPE_TO_PYTHON_TYPE.pop(name or "", None)
    CONSTANT_NODES.discard(cls)


def _register_namedtuple(cls: type, *, serialized_type_name: str) -> None:
    """Give a namedtuple the name that treespec_dumps() needs."""
    spell(cls, serialized_type_name)


def register_dataclass(
    cls: type,
    *,
    field_names: list[str] | None = None,
    drop_field_names: list[str] | None = None,
    serialized_type_name: str | None = None,
) -> None:
    """Make a container whose children are its fields, but for those dropped and those at None."""
    dropped = list(drop_field_names or ())
    if dataclasses.is_dataclass(cls):
        fields = [field.name for field in dataclasses.fields(cls) if field.init]
        field_names = field_names or [name for name in fields if name not in dropped]
        if odd := set(fields) ^ {*field_names, *dropped}:
            raise ValueError(
                "register_dataclass(): field_names and drop_field_names must together be the "
                f"fields of {cls.__name__}, but differ from them in {sorted(odd)}"
            )
    elif field_names is None:
        raise ValueError(f"register_dataclass(): {cls} is no dataclass, so it needs field_names")

    def held(node: Any) -> list[str]:
        return [name for name in field_names if getattr(node, name) is not None]

    def flatten(node: Any) -> tuple[list[Any], Any]:
        names = held(node)
        empty = [name for name in field_names if name not in names]
        return [getattr(node, name) for name in names], [names, empty]

    _register_pytree_node(
        cls,
        flatten,
        lambda values, names: cls(**dict(zip(names[0], values)), **dict.fromkeys(names[1])),
        serialized_type_name=serialized_type_name,
        flatten_with_keys_fn=with_keys(flatten, lambda node: map(GetAttrKey, held(node))),
    )


@dataclasses.dataclass(frozen=True)
class ConstantNode:
    value: Any


CONSTANT_NODES: set[type] = set()


def register_constant(cls: Any) -> None:
    """Make the instances of `cls` part of a tree's structure, with no leaves."""
    if cls.__eq__ is object.__eq__ or cls.__hash__ is None:
        raise TypeError(f"register_constant(): {cls} must define __eq__ and __hash__")

    def flatten(node: Any) -> tuple[list[Any], Any]:
        return [], ConstantNode(node)

    _register_pytree_node(cls, flatten, lambda _, held: held.value, flatten_with_keys_fn=flatten)
    CONSTANT_NODES.add(cls)


def is_constant_class(cls: Any) -> bool:
    """Whether register_constant() has had `cls`."""
    return isinstance(cls, type) and cls in CONSTANT_NODES


def is_namedtuple_instance(obj: object) -> bool:
    """Whether `obj` is an instance of a namedtuple."""
    return is_namedtuple_class(type(obj))


def is_namedtuple(obj: object) -> bool:
    """Whether `obj` is a namedtuple class or an instance of one."""
    return is_namedtuple_class(obj) or is_namedtuple_instance(obj)


def is_structseq_class(cls: Any) -> bool:
    """Whether `cls` is one of `return_types`, or a native named tuple such as time.struct_time."""
    is_tuple = isinstance(cls, type) and issubclass(cls, tuple)
    return is_tuple and (hasattr(cls, "_is_named_result") or hasattr(cls, "n_sequence_fields"))


def is_structseq_instance(obj: object) -> bool:
    """is_structseq_class() of an object's class."""
    return is_structseq_class(type(obj))


def is_structseq(obj: object) -> bool:
    """is_structseq_class() of an object, or of its class."""
    return is_structseq_class(obj) or is_structseq_instance(obj)


def tree_is_leaf(tree: Any, is_leaf: IsLeaf = None) -> bool:
    """Whether `tree` is no container."""
    return definition_of(tree, is_leaf) is None


_is_leaf, _is_namedtuple_instance = tree_is_leaf, is_namedtuple_instance


def tree_structure(tree: Any, is_leaf: IsLeaf = None) -> TreeSpec:
    """The structure without the leaves."""
    return tree_flatten(tree, is_leaf)[1]


def arg_tree_leaves(*args: Any, **kwargs: Any) -> list[Any]:
    """The leaves of a call's arguments."""
    return tree_leaves((args, kwargs))


def tree_map_(func: Function, tree: Any, *rests: Any, is_leaf: IsLeaf = None) -> Any:
    """Call `func` as tree_map() does, for its effects, and return `tree` itself."""
    leaves, spec = tree_flatten(tree, is_leaf)
    for column in zip(leaves, *map(spec.flatten_up_to, rests)):
        func(*column)
    return tree


def tree_map_only_(
    type_or_types_or_pred: Any, /, func: Function, tree: Any, is_leaf: IsLeaf = None
) -> Any:
    """tree_map_() for the leaves of some types, or those that a predicate picks."""
    return tree_map_(map_only(type_or_types_or_pred)(func), tree, is_leaf=is_leaf)


def tree_all(pred: Function, tree: Any, is_leaf: IsLeaf = None) -> bool:
    """Whether `pred` holds for every leaf."""
    return all(map(pred, tree_iter(tree, is_leaf)))


def tree_any(pred: Function, tree: Any, is_leaf: IsLeaf = None) -> bool:
    """Whether `pred` holds for some leaf."""
    return any(map(pred, tree_iter(tree, is_leaf)))


def tree_all_only(type_or_types: Any, /, pred: Function, tree: Any, is_leaf: IsLeaf = None) -> bool:
    """Whether `pred` holds for every leaf of the given types."""
    return tree_all(lambda leaf: not isinstance(leaf, type_or_types) or pred(leaf), tree, is_leaf)


def tree_any_only(type_or_types: Any, /, pred: Function, tree: Any, is_leaf: IsLeaf = None) -> bool:
    """Whether `pred` holds for some leaf of the given types."""
    return tree_any(lambda leaf: isinstance(leaf, type_or_types) and pred(leaf), tree, is_leaf)


def _broadcast_to_and_flatten(
    tree: Any, treespec: TreeSpec, is_leaf: IsLeaf = None
) -> list[Any] | None:
    """One value for each leaf of `treespec`, of which `tree` is the top; or None if it is not."""
    leaves, spec = tree_flatten(tree, is_leaf)
    whole = checked_spec("_broadcast_to_and_flatten", treespec).unflatten([0] * treespec.num_leaves)
    try:
        parts = spec.flatten_up_to(whole)
    except ValueError:
        return None
    return [leaf for leaf, part in zip(leaves, parts) for _ in tree_iter(part)]


def _generate_key_paths(
    key_path: KeyPath, tree: Any, is_leaf: IsLeaf = None
) -> Iterator[tuple[KeyPath, Any]]:
    if (definition := definition_of(tree, is_leaf)) is None:
        yield key_path, tree
    elif definition.flatten_with_keys_fn is None:
        raise ValueError(f"key paths need {definition.type} to register a flatten_with_keys_fn")
    else:
        for key, child in definition.flatten_with_keys_fn(tree)[0]:
            yield from _generate_key_paths((*key_path, key), child, is_leaf)


def tree_leaves_with_path(tree: Any, is_leaf: IsLeaf = None) -> list[tuple[KeyPath, Any]]:
    """Each leaf, after the keys that lead to it."""
    return list(_generate_key_paths((), tree, is_leaf))


def tree_flatten_with_path(
    tree: Any, is_leaf: IsLeaf = None
) -> tuple[list[tuple[KeyPath, Any]], TreeSpec]:
    """tree_leaves_with_path(), and the structure."""
    return tree_leaves_with_path(tree, is_leaf), tree_structure(tree, is_leaf)


def tree_map_with_path(func: Function, tree: Any, *rests: Any, is_leaf: IsLeaf = None) -> Any:
    """tree_map() with each leaf's key path as the first argument."""
    paths = (path for path, _ in tree_leaves_with_path(tree, is_leaf))
    return tree_map(lambda *leaves: func(next(paths), *leaves), tree, *rests, is_leaf=is_leaf)


def keystr(kp: KeyPath) -> str:
    """A key path as Python would spell it, such as `['a'][0].x`."""
    return "".join(map(str, kp))


def key_get(obj: Any, kp: KeyPath) -> Any:
    """What a key path leads to."""
    return functools.reduce(lambda parent, key: key.get(parent), kp, obj)


def treespec_leaf() -> TreeSpec:
    """The structure of one leaf."""
    return LEAF


def treespec_tuple(iterable: Iterable[TreeSpec] = (), /) -> TreeSpec:
    """The structure of a tuple, from those of its items."""
    return TreeSpec(tuple, None, iterable)


def treespec_dict(mapping: Any = (), /, **kwargs: TreeSpec) -> TreeSpec:
    """The structure of a dict, from those of its values."""
    children = dict(mapping, **kwargs)
    return TreeSpec(dict, list(children), children.values())


def treespec_pprint(treespec: TreeSpec) -> str:
    """The text of a tree of this structure, with a star for each leaf."""
    return repr(tree_unflatten([LEAF] * treespec.num_leaves, treespec))


stored_names.publish(globals(), ["GetAttrKey", "LeafSpec", "MappingKey", "SequenceKey", "TreeSpec"])
