"""The classes and functions that a checkpoint may use when no code from it is to run."""

from __future__ import annotations

from collections import Counter, OrderedDict
from collections.abc import Iterable
from typing import Any

from .. import _utils, storage
from .._base import dtypes, layouts
from .._base.devices import device
from .._base.sizes import Size
from .._base.stored_names import stored_name
from .._core import Tensor, UntypedStorage
from .._tensor import typed
from ..nn.parameter import Parameter

Name = tuple[str, str]


def _latin1(text: str, encoding: str) -> bytes:
    """Protocol 2 spells bytes as a call of _codecs.encode, which could load any other codec too."""
    if encoding != "latin1":
        raise ValueError(f"the pickle asks for the encoding {encoding!r}")
    return text.encode(encoding)


def _name_of(value: Any) -> Name:
    """A dtype or a layout has no __qualname__."""
    name = getattr(value, "__qualname__", None) or value.name
    return stored_name(value, name) or (value.__module__, name)


_CONSTANTS = (typed.tensortype, layouts.layout, layouts.memory_format, layouts.qscheme)
_MENTIONED = [
    *(
        Tensor,
        UntypedStorage,
        storage.TypedStorage,
        *dtypes.BY_CODE,
        *dtypes.QUANTIZED,
        *storage.CLASSES.values(),
    ),
    *(value for value in (vars(typed) | vars(layouts)).values() if isinstance(value, _CONSTANTS)),
]
_CALLED = [Parameter, Size, device, OrderedDict, Counter, set, complex, bytes, bytearray]
_CALLED.append(_utils.ScriptObject)
# What a file may call. The rest of the trusted names may only be mentioned.
CALLABLE: dict[Name, Any] = {_name_of(value): value for value in (*_utils.STORED, *_CALLED)}
CALLABLE["_codecs", "encode"] = _latin1
TRUSTED = CALLABLE | {_name_of(value): value for value in _MENTIONED}

_added: dict[Name, Any] = {}
_blocks: list[safe_globals] = []


def _named(entries: Iterable[Any]) -> dict[Name, Any]:
    table = {}
    for entry in entries:
        if isinstance(entry, tuple):
            module, _, name = entry[1].rpartition(".")
            table[module, name] = entry[0]
        else:
            table[_name_of(entry)] = entry
    return table


def add_safe_globals(safe_globals: Iterable[Any]) -> None:
    """Let load() use these classes and functions. A pair gives one with its dotted stored name."""
    _added.update(_named(safe_globals))


def get_safe_globals() -> list[Any]:
    """What add_safe_globals() has allowed."""
    return list(allowed().values())


def clear_safe_globals() -> None:
    """Forget what add_safe_globals() has allowed."""
    _added.clear()
    _blocks.clear()


class safe_globals:
    """add_safe_globals() for the length of a `with` block."""

    def __init__(self, safe_globals: Iterable[Any]) -> None:
        self._entries = _named(safe_globals)

    def __enter__(self) -> None:
        _blocks.append(self)

    def __exit__(self, *exception: object) -> None:
        if self in _blocks:
            _blocks.remove(self)


def allowed() -> dict[Name, Any]:
    """What has been added for good, and by the blocks that any thread is in."""
    return _added | {name: x for block in _blocks.copy() for name, x in block._entries.items()}
