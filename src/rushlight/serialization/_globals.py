"""The names by which checkpoints know classes and functions, and which of them are trusted."""

from __future__ import annotations

from collections import Counter, OrderedDict
from collections.abc import Iterable
from typing import Any

from .. import _dtypes, _layout, _typed, _utils, storage
from .._core import Tensor, UntypedStorage
from .._device import device
from .._size import Size
from ..nn.parameter import Parameter

Name = tuple[str, str]


def _latin1(text: str, encoding: str) -> bytes:
    """Protocol 2 spells bytes as a call of _codecs.encode, which could load any other codec too."""
    if encoding != "latin1":
        raise ValueError(f"the pickle asks for the encoding {encoding!r}")
    return text.encode(encoding)


_REBUILDERS = {name: value for name, value in vars(_utils).items() if name.startswith("_rebuild")}
# What a file may call. The rest of the trusted names may only be mentioned.
CALLABLE: dict[Name, Any] = {
    ("torch._tensor", "_rebuild_from_type_v2"): _REBUILDERS.pop("_rebuild_from_type_v2"),
    **{("torch._utils", name): function for name, function in _REBUILDERS.items()},
    ("torch.nn.parameter", "Parameter"): Parameter,
    ("torch", "Size"): Size,
    ("torch", "device"): device,
    ("collections", "OrderedDict"): OrderedDict,
    ("collections", "Counter"): Counter,
    ("_codecs", "encode"): _latin1,
    **{("builtins", kind.__name__): kind for kind in (set, complex, bytes, bytearray)},
}
TRUSTED: dict[Name, Any] = {
    **CALLABLE,
    ("torch", "Tensor"): Tensor,
    ("torch.storage", "UntypedStorage"): UntypedStorage,
    ("torch.storage", "TypedStorage"): storage.TypedStorage,
    **{("torch", dtype.name): dtype for dtype in _dtypes.BY_CODE},
    **{("torch", kind.__name__): kind for kind in storage.CLASSES.values()},
    **{
        ("torch", name): value
        for name, value in (vars(_typed) | vars(_layout)).items()
        if isinstance(value, (_typed.tensortype, _layout.layout, _layout.memory_format))
    },
}
_NAME_BY_ID = {id(value): name for name, value in TRUSTED.items() if name[0].startswith("torch")}
# Old files from a GPU name its own storage classes, and Python 2 had another name for builtins.
OLD_MODULES = {"torch.cuda": "torch", "__builtin__": "builtins"}

added: dict[Name, Any] = {}


def stored_name(value: object, name: str | None = None) -> Name | None:
    """What PyTorch calls one of this library's classes, functions or constants."""
    root, dot, rest = (getattr(value, "__module__", None) or "").partition(".")
    if id(value) in _NAME_BY_ID or root not in ("rushlight", "torch"):
        return _NAME_BY_ID.get(id(value))
    return f"torch{dot}{rest}", name or value.__qualname__  # type: ignore[attr-defined]


def _named(entries: Iterable[Any]) -> dict[Name, Any]:
    table = {}
    for entry in entries:
        if isinstance(entry, tuple):
            module, _, name = entry[1].rpartition(".")
            table[module, name] = entry[0]
        else:
            table[stored_name(entry) or (entry.__module__, entry.__qualname__)] = entry
    return table


def add_safe_globals(safe_globals: Iterable[Any]) -> None:
    """Let load() use these classes and functions. A pair gives one with its dotted stored name."""
    added.update(_named(safe_globals))


def get_safe_globals() -> list[Any]:
    """What add_safe_globals() has allowed."""
    return list(added.values())


def clear_safe_globals() -> None:
    """Forget what add_safe_globals() has allowed."""
    added.clear()


class safe_globals:
    """add_safe_globals() for the length of a `with` block."""

    def __init__(self, safe_globals: Iterable[Any]) -> None:
        self._entries = _named(safe_globals)

    def __enter__(self) -> None:
        self._hidden = {name: added[name] for name in self._entries if name in added}
        added.update(self._entries)

    def __exit__(self, *exception: object) -> None:
        for name in self._entries:
            added.pop(name, None)
        added.update(self._hidden)
