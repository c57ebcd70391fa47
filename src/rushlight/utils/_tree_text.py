"""The structure of a tree as JSON, in PyTorch's protocol 1."""

from __future__ import annotations

import enum
import functools
import importlib
import json
from collections import OrderedDict, defaultdict, deque, namedtuple
from typing import Any, NamedTuple

from .._base.sizes import Size
from .._base.trees import LEAF, TreeSpec, checked_spec


class Spelling(NamedTuple):
    """How one class is written. Without the two functions, its context is JSON inside a string."""

    typ: Any
    serialized_type_name: str | None
    to_dumpable_context: Any = None
    from_dumpable_context: Any = None


SUPPORTED_SERIALIZED_TYPES: dict[Any, Spelling] = {}
SERIALIZED_TYPE_TO_PYTHON_TYPE: dict[str, Any] = {}


def spell(cls: Any, name: str | None, dump: Any = None, load: Any = None) -> None:
    SUPPORTED_SERIALIZED_TYPES[cls] = Spelling(cls, name, dump, load)
    if name is not None:
        SERIALIZED_TYPE_TO_PYTHON_TYPE[name] = cls


def _name_of(cls: Any) -> str:
    spelling = SUPPORTED_SERIALIZED_TYPES.get(cls)
    if spelling is None or spelling.serialized_type_name is None:
        raise NotImplementedError(
            f"treespec_dumps(): {cls} was not registered with a serialized_type_name"
        )
    return spelling.serialized_type_name


def _class_named(name: str) -> Any:
    if name not in SERIALIZED_TYPE_TO_PYTHON_TYPE:
        raise NotImplementedError(f"treespec_loads(): no class is registered as {name!r}")
    return SERIALIZED_TYPE_TO_PYTHON_TYPE[name]


def _global(module: str, name: str) -> Any:
    return functools.reduce(getattr, name.split("."), importlib.import_module(module))


def _dump_defaultdict(context: Any) -> dict[str, Any]:
    factory, keys = context
    return {
        "default_factory_module": factory.__module__,
        "default_factory_name": factory.__qualname__,
        "dict_context": keys,
    }


def _load_defaultdict(entry: dict[str, Any]) -> list[Any]:
    factory = _global(entry["default_factory_module"], entry["default_factory_name"])
    return [factory, entry["dict_context"]]


for _cls in (tuple, list, dict, OrderedDict, deque):
    spell(_cls, f"{_cls.__module__}.{_cls.__name__}")
spell(Size, "torch.Size")
spell(namedtuple, "collections.namedtuple", _name_of, _class_named)
spell(defaultdict, "collections.defaultdict", _dump_defaultdict, _load_defaultdict)


def _dump_enum(value: Any) -> dict[str, Any]:
    cls = type(value)
    if not isinstance(value, enum.Enum):
        raise TypeError(
            f"treespec_dumps(): JSON cannot hold the {cls.__name__} in a node's context; register "
            "the node's class with to_dumpable_context and from_dumpable_context"
        )
    return {"__enum__": True, "fqn": f"{cls.__module__}:{cls.__qualname__}", "name": value.name}


def _load_enum(entry: dict[str, Any]) -> Any:
    return _global(*entry["fqn"].split(":"))[entry["name"]] if "__enum__" in entry else entry


def _dumped(spec: TreeSpec) -> dict[str, Any]:
    name = context = None
    if not spec.is_leaf():
        name, dump = _name_of(spec.type), SUPPORTED_SERIALIZED_TYPES[spec.type].to_dumpable_context
        context = dump(spec.context) if dump else json.dumps(spec.context, default=_dump_enum)
    return {"type": name, "context": context, "children_spec": [*map(_dumped, spec.children())]}


def _loaded(entry: dict[str, Any]) -> TreeSpec:
    if entry["type"] is None:
        return LEAF
    cls, text = _class_named(entry["type"]), entry["context"]
    load = SUPPORTED_SERIALIZED_TYPES[cls].from_dumpable_context
    context = load(text) if load else json.loads(text, object_hook=_load_enum)
    return TreeSpec(cls, context, map(_loaded, entry["children_spec"]))


def _check_protocol(operation: str, protocol: object) -> None:
    if protocol not in (None, 1):
        raise ValueError(f"{operation}(): protocol must be 1, not {protocol!r}")


def treespec_dumps(treespec: TreeSpec, protocol: int | None = None) -> str:
    """A structure as JSON. Each class in it needs a serialized_type_name."""
    _check_protocol("treespec_dumps", protocol)
    return json.dumps([1, _dumped(checked_spec("treespec_dumps", treespec))], default=_dump_enum)


def treespec_loads(serialized: str) -> TreeSpec:
    """The inverse of treespec_dumps(). It imports the modules of enums and default factories."""
    protocol, entry = json.loads(serialized)
    _check_protocol("treespec_loads", protocol)
    return _loaded(entry)
