"""Pickling under PyTorch's names, with the storages set aside."""

from __future__ import annotations

import functools
import io
import pickle
from collections.abc import Callable
from typing import Any, NamedTuple

from .._base.dtypes import dtype as DType
from .._base.dtypes import uint8
from .._base.layouts import layout
from .._base.stored_names import stored_name
from .._core import UntypedStorage
from .._utils import _get_layout
from ..storage import CLASSES, TypedStorage
from ._bytes import write_storage


class Stored(NamedTuple):
    """A storage, as the pickle describes it."""

    key: str
    storage: UntypedStorage
    dtype: DType
    nbytes: int

    def write_with(self, write: Callable[[bytes], object]) -> None:
        storage = self.storage._lend() if self.storage.device.type == "cpu" else self.storage
        if storage.nbytes() != self.nbytes:
            raise RuntimeError(
                f"a storage was resized from {self.nbytes} to {storage.nbytes()} bytes meanwhile"
            )
        write_storage(storage, write)


class _Pickler(pickle._Pickler):
    """Only a Python pickler can write a name under which the object cannot be imported."""

    storages: dict[int, Stored]  # by identity
    id_suffix: tuple[None, ...]
    reduce_otherwise: Callable[[object], Any] | None

    def save_global(self, value: object, name: str | None = None) -> None:
        if (stored := stored_name(value, name)) is None:
            super().save_global(value, name)  # type: ignore[misc]
            return
        module, (first, *members) = stored[0], stored[1].split(".")
        # Protocols below 4 have no dotted names.
        for _ in members:
            self.save(getattr)  # type: ignore[attr-defined]
            self.write(pickle.MARK)  # type: ignore[attr-defined]
        self.write(pickle.GLOBAL + f"{module}\n{first}\n".encode())  # type: ignore[attr-defined]
        for member in members:
            self.save(member)  # type: ignore[attr-defined]
            self.write(pickle.TUPLE + pickle.REDUCE)  # type: ignore[attr-defined]
        self.memoize(value)  # type: ignore[attr-defined]

    def reducer_override(self, value: Any) -> Any:
        if type(value) is layout:  # the one spelling that PyTorch's weights_only allows
            return _get_layout, (repr(value),)
        if callable(value) and hasattr(value, "__qualname__") and stored_name(value):
            return value.__qualname__
        return self.reduce_otherwise(value) if self.reduce_otherwise else NotImplemented

    def persistent_id(self, value: Any) -> tuple[Any, ...] | None:
        if type(value) is not UntypedStorage and not isinstance(value, TypedStorage):
            return None
        untyped, dtype = value.untyped(), getattr(value, "dtype", uint8)
        new = Stored(str(len(self.storages)), untyped, dtype, untyped.nbytes())
        first = self.storages.setdefault(id(untyped), new)
        is_mixed = first.dtype is not dtype and first.nbytes > 0
        if is_mixed or (value is not untyped and dtype not in CLASSES):
            raise RuntimeError(f"one storage cannot be saved as both {first.dtype} and {dtype}")
        kind = UntypedStorage if value is untyped else CLASSES[dtype]
        count = first.nbytes // dtype.itemsize
        return ("storage", kind, first.key, str(untyped.device), count, *self.id_suffix)


@functools.cache
def _extending(kind: type) -> Any:
    return type(kind.__name__, (_Pickler, kind), {})


def pickled(obj: object, module: Any, protocol: int, is_legacy: bool) -> tuple[bytes, list[Stored]]:
    """The pickle, and the storages that it refers to."""
    buffer = io.BytesIO()
    theirs = module.Pickler(buffer, protocol)
    if isinstance(theirs, pickle._Pickler):
        pickler = _extending(module.Pickler)(buffer, protocol)
    else:  # a native pickler can add to the standard one only by a table and a function
        pickler = _Pickler(buffer, protocol)
        if hasattr(theirs, "dispatch_table"):
            pickler.dispatch_table = theirs.dispatch_table
    pickler.reduce_otherwise = getattr(theirs, "reducer_override", None)
    pickler.storages, pickler.id_suffix = {}, (None,) * is_legacy
    pickler.dump(obj)
    return buffer.getvalue(), list(pickler.storages.values())
