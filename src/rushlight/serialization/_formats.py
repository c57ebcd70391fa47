"""Readers of the two checkpoint formats. Each supplies the storages that the pickle asks for."""

from __future__ import annotations

import io
import mmap
import pickle
import struct
import sys
import zipfile
import zlib
from collections.abc import Callable
from typing import IO, Any

from .. import _core, _utils
from .._core import UntypedStorage
from .._device import device as Device
from .._device import resolve
from .._dtypes import dtype as DType
from .._dtypes import uint8
from ..storage import CLASSES, TypedStorage
from ._bytes import LEGACY_MAGIC, LEGACY_VERSION, as_bytes, read_storage, swap_bytes

_GREATEST_DEFLATION = 1032
_NEWEST_VERSION = 10


class Reader:
    """What the formats share: the meaning of a storage's id, and of `map_location`."""

    def __init__(self, file: IO[bytes], unpickler: Callable[..., Any], map_location: Any) -> None:
        self.file, self.unpickler, self.map_location = file, unpickler, map_location
        self.storages: dict[str, TypedStorage] = {}
        start = file.tell()
        self.end = file.seek(0, io.SEEK_END)
        file.seek(start)

    def unpickle(self, source: Any) -> Any:
        unpickler = self.unpickler(source)
        unpickler.persistent_load = self.storage_for
        return unpickler.load()

    def storage_for(self, identity: Any) -> Any:
        tag, kind, key, location, count, *_ = identity
        is_known = kind is UntypedStorage or any(kind is known for known in CLASSES.values())
        if tag != "storage" or not is_known or type(count) is not int or count < 0:
            raise pickle.UnpicklingError(f"{identity!r:.200} does not describe a storage")
        dtype = getattr(kind, "dtype", uint8)
        if key not in self.storages:
            untyped = self.placed(key, count * dtype.itemsize, dtype, location)
            self.storages[key] = TypedStorage(wrap_storage=untyped, dtype=dtype)
        return TypedStorage(wrap_storage=self.storages[key].untyped(), dtype=dtype)

    def placed(self, key: str, nbytes: int, dtype: DType, location: str) -> UntypedStorage:
        wanted = self.map_location
        if not callable(wanted):
            wanted = wanted.get(location) if isinstance(wanted, dict) else wanted
            return self.obtain(key, nbytes, dtype, _available(wanted, location))
        on_cpu = self.obtain(key, nbytes, dtype, Device("cpu"))
        if (moved := wanted(on_cpu, location)) is not None:
            return moved.untyped()
        return as_bytes(on_cpu).to(_available(None, location)).untyped_storage()

    def obtain(self, key: str, nbytes: int, dtype: DType, device: Device) -> UntypedStorage:
        raise NotImplementedError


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


class ZipReader(Reader):
    mapping: memoryview | None = None

    def read(self, use_mmap: bool) -> Any:
        try:
            with zipfile.ZipFile(self.file) as self.archive:
                return self.read_archive(use_mmap)
        except (zipfile.BadZipFile, zlib.error, EOFError) as error:
            raise RuntimeError(f"the file is truncated or corrupt: {error}") from None

    def read_archive(self, use_mmap: bool) -> Any:
        entries = self.archive.infolist()
        pickles = [e.filename for e in entries if e.filename.rpartition("/")[2] == "data.pkl"]
        folder = min(pickles, key=len, default="").removesuffix("data.pkl")
        self.records = {entry.filename.removeprefix(folder): entry for entry in entries}
        if "constants.pkl" in self.records:
            raise RuntimeError("this is a TorchScript archive, which only PyTorch's jit can load")
        if not pickles:
            raise RuntimeError("this zip archive is not a checkpoint: it has no data.pkl")
        if sum(entry.compress_size for entry in entries) > self.end:
            raise zipfile.BadZipFile("its records claim more bytes than it has")
        version = self.text(".data/version" if ".data/version" in self.records else "version")
        if not 1 <= int(version) <= _NEWEST_VERSION:
            raise RuntimeError(
                f"the file has version {int(version)}; {_NEWEST_VERSION} is the last"
            )
        order = self.text("byteorder").decode() if "byteorder" in self.records else "little"
        if order not in ("little", "big"):
            raise ValueError(f"the file names the unknown byte order {order!r}")
        self.is_swapped = order != sys.byteorder
        if use_mmap:
            self.mapping = memoryview(mmap.mmap(self.file.fileno(), 0, access=mmap.ACCESS_COPY))
        return self.unpickle(io.BytesIO(self.text("data.pkl")))

    def record(self, name: str) -> zipfile.ZipInfo:
        if (entry := self.records.get(name)) is None:
            raise zipfile.BadZipFile(f"it has no record {name!r}")
        ratio = {zipfile.ZIP_STORED: 1, zipfile.ZIP_DEFLATED: _GREATEST_DEFLATION}
        if entry.file_size > entry.compress_size * ratio.get(entry.compress_type, 0):
            raise zipfile.BadZipFile(f"its record {name!r} cannot hold {entry.file_size} bytes")
        if entry.CRC == 0:  # PyTorch can be told to write no checksums
            entry.CRC = None  # type: ignore[assignment]
        return entry

    def text(self, name: str) -> bytes:
        return self.archive.read(self.record(name))

    def obtain(self, key: str, nbytes: int, dtype: DType, device: Device) -> UntypedStorage:
        entry = self.record(f"data/{key}")
        if entry.file_size != nbytes:
            raise zipfile.BadZipFile(f"storage {key} has {entry.file_size} bytes, not {nbytes}")
        if device.type == "meta":
            return UntypedStorage(nbytes, device=device)
        if self.mapping and device.type == "cpu" and entry.compress_type == zipfile.ZIP_STORED:
            storage = _mapped(self.mapping, entry)
        else:
            storage = UntypedStorage(nbytes, device=device)
            with self.archive.open(entry) as record:
                read_storage(storage, record.read)
        if self.is_swapped:
            swap_bytes(storage, dtype)
        return storage

    def unpickle(self, source: Any) -> Any:
        if not self.is_swapped:
            return super().unpickle(source)
        # A storage of the newer dtypes is stored as bytes; only its tensor knows what to swap.
        swapped: set[UntypedStorage] = set()

        def swap_once(storage: UntypedStorage, dtype: DType) -> None:
            if storage not in swapped:
                swap_bytes(storage, dtype)
                swapped.add(storage)

        token = _utils.on_untyped_storage.set(swap_once)
        try:
            return super().unpickle(source)
        finally:
            _utils.on_untyped_storage.reset(token)


def _mapped(mapping: memoryview, entry: zipfile.ZipInfo) -> UntypedStorage:
    start = entry.header_offset + 30
    header = bytes(mapping[max(entry.header_offset, 0) : start])
    if len(header) == 30 and header.startswith(b"PK\3\4"):
        start += sum(struct.unpack("<2H", header[26:]))
        if start + entry.file_size <= len(mapping):
            return _core.from_buffer(mapping[start:][: entry.file_size], uint8).untyped_storage()
    raise zipfile.BadZipFile(f"the record {entry.filename!r} is not where the directory says")


class LegacyReader(Reader):
    """Pickles, and after them the storages' bytes, which are always little-endian."""

    claimed = 0

    def read(self, use_mmap: bool) -> Any:
        if use_mmap:
            raise RuntimeError("mmap=True needs the zip format; load the file, and save it again")
        source = _Bounded(self.file, self.end)
        if self.unpickle(source) != LEGACY_MAGIC or self.unpickle(source) != LEGACY_VERSION:
            raise RuntimeError("this pickle is not a checkpoint; read it with pickle.load()")
        self.unpickle(source)  # facts about the system that wrote it
        self.views: dict[str, TypedStorage] = {}
        result, keys = self.unpickle(source), self.unpickle(source)
        if sorted(keys) != sorted(self.storages):
            raise RuntimeError("the file is corrupt: it does not list the storages that it uses")
        for key in keys:
            storage = self.storages[key]
            if self.file.read(8) != struct.pack("<q", len(storage)):
                raise RuntimeError(f"the file is truncated or corrupt at storage {key}")
            if storage.device.type == "meta":
                self.file.seek(storage.nbytes(), io.SEEK_CUR)
            else:
                read_storage(storage.untyped(), self.file.read)
        return result

    def storage_for(self, identity: Any) -> Any:
        if identity[0] == "module":  # a class, with its source
            return identity[1]
        whole = super().storage_for(identity)
        if identity[5] is None:
            return whole
        key, offset, count = identity[5]  # before 0.4, a storage could be a part of another
        if key not in self.views:
            part = as_bytes(whole.untyped()).view(whole.dtype).narrow(0, offset, count).view(uint8)
            shared = part.clone() if part.is_meta else _core.from_buffer(part.numpy(), uint8)
            self.views[key] = TypedStorage(wrap_storage=shared.untyped_storage(), dtype=whole.dtype)
        return self.views[key]

    def obtain(self, key: str, nbytes: int, dtype: DType, device: Device) -> UntypedStorage:
        self.claimed += nbytes
        if self.claimed > self.end:
            raise RuntimeError(f"the file is truncated: it cannot hold {self.claimed} bytes")
        return UntypedStorage(nbytes, device=device)


class _Bounded:
    """A file whose reads are never larger than it is, whatever length a pickle claims."""

    def __init__(self, file: IO[bytes], size: int) -> None:
        self._file, self._size, self.readline = file, size, file.readline

    def read(self, count: int) -> bytes:
        return self._file.read(min(count, self._size))
