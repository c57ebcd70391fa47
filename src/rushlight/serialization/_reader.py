"""What the readers of all formats share: the meaning of a storage's id, and of `map_location`."""

from __future__ import annotations

import pickle
from collections.abc import Callable
from typing import Any

from .. import _core, _utils
from .._base.devices import CPU, resolve
from .._base.devices import device as Device
from .._base.dtypes import dtype as DType
from .._base.dtypes import uint8
from .._core import UntypedStorage
from ..storage import CLASSES, TypedStorage
from ._streams import Source


def as_text(word: Any) -> Any:
    """Python 2 wrote names as byte strings, which `encoding="bytes"` leaves as they are."""
    return word.decode("ascii") if isinstance(word, bytes) else word


def default_restore_location(storage: Any, location: Any) -> Any:
    """The storage on the device that `location` names, as load() gives with no `map_location`."""
    device = _available(None, location)
    if storage.device is device:
        return storage
    return storage._like(storage._tensor().to(device))


def _available(wanted: Any, location: str) -> Device:
    if wanted is not None:
        return resolve(Device(wanted))
    try:
        return resolve(Device(location))
    except RuntimeError as error:
        raise RuntimeError(
            f"the file holds tensors for the device {location!r}, which is not available; pass "
            'map_location="cpu" to load them on the CPU'
        ) from error


class Reader:
    """Supplies the storages that a file's pickle asks for."""

    def __init__(
        self, source: Source, unpickler: Callable[..., Any], map_location: Any, use_mmap: bool
    ) -> None:
        self.source, self.unpickler, self.map_location = source, unpickler, map_location
        self.storages: dict[Any, TypedStorage] = {}
        self.mapping: memoryview | None = None
        if use_mmap:
            self.mapping = memoryview(_core.map_file(source.file.fileno(), source.size, False))

    def read(self) -> Any:
        raise NotImplementedError

    def obtain(self, key: Any, nbytes: int, dtype: DType, device: Device) -> UntypedStorage:
        raise NotImplementedError

    def note_dtype(self, storage: UntypedStorage, dtype: DType) -> None:
        """A storage of the newer dtypes is stored as bytes, and only its tensor tells which."""

    def once_filled(self, action: Callable[[], object]) -> None:
        """Do something that reads the values of the tensors built so far."""
        action()

    def unpickle(self, file: Any) -> Any:
        unpickler = self.unpickler(file)
        unpickler.persistent_load = self.storage_for
        token = _utils.current_reader.set(self)
        try:
            return unpickler.load()
        finally:
            _utils.current_reader.reset(token)

    def storage_for(self, identity: Any) -> Any:
        tag, kind, key, location, count, *_ = map(as_text, identity)
        is_known = kind is UntypedStorage or any(kind is known for known in CLASSES.values())
        if tag != "storage" or not is_known or type(count) is not int or count < 0:
            raise pickle.UnpicklingError(f"{identity!r:.200} does not describe a storage")
        dtype = getattr(kind, "dtype", uint8)
        if key not in self.storages:
            untyped = self.placed(key, count * dtype.itemsize, dtype, location)
            self.storages[key] = TypedStorage(wrap_storage=untyped, dtype=dtype)
        return TypedStorage(wrap_storage=self.storages[key].untyped(), dtype=dtype)

    def placed(self, key: Any, nbytes: int, dtype: DType, location: str) -> UntypedStorage:
        device = CPU if callable(self.map_location) else self.device_for(location)
        return self.moved(self.obtain(key, nbytes, dtype, device), location)

    def device_for(self, location: str) -> Device:
        wanted = self.map_location
        return _available(wanted.get(location) if isinstance(wanted, dict) else wanted, location)

    def moved(self, storage: UntypedStorage, location: str) -> UntypedStorage:
        """Where `map_location` wants a storage that was saved from `location`."""
        if not callable(self.map_location):
            return default_restore_location(storage, self.device_for(location))
        chosen = self.map_location(storage, location)
        return default_restore_location(storage, location) if chosen is None else chosen.untyped()


def part_of(mapping: memoryview, start: int, nbytes: int) -> UntypedStorage:
    return _core.from_buffer(mapping[start : start + nbytes], uint8).untyped_storage()
