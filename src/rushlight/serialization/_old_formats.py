"""Reading the two formats from before PyTorch 1.6. Their numbers are always little-endian."""

from __future__ import annotations

import io
import struct
from collections.abc import Callable
from typing import Any

from .. import _core, _utils
from .._base.devices import device as Device
from .._base.dtypes import dtype as DType
from .._base.dtypes import uint8
from .._core import UntypedStorage
from ..storage import TypedStorage
from ._bytes import LEGACY_MAGIC, LEGACY_VERSION, as_bytes, read_storage
from ._reader import Reader, as_text


def _part(whole: TypedStorage, offset: int, count: int) -> TypedStorage:
    """Before 0.4, a storage could be a part of another."""
    part = as_bytes(whole.untyped()).view(whole.dtype).narrow(0, offset, count).view(uint8)
    shared = part.clone() if part.is_meta else _core.from_buffer(part.numpy(), uint8)
    return TypedStorage(wrap_storage=shared.untyped_storage(), dtype=whole.dtype)


class _Sequential(Reader):
    claimed = 0

    def allocate(self, nbytes: int, device: Device) -> UntypedStorage:
        self.claimed += nbytes
        if self.source.reach(self.claimed) < self.claimed:
            raise RuntimeError(f"the file is truncated: it cannot hold {self.claimed} bytes")
        return UntypedStorage(nbytes, device=device)

    def fill(self, storage: UntypedStorage) -> UntypedStorage:
        if storage.device.type == "meta":
            self.source.seek(storage.nbytes(), io.SEEK_CUR)
        else:
            read_storage(storage, self.source.read)
        return storage

    def numbers(self, count: int) -> tuple[int, ...]:
        if count < 0 or len(data := self.source.read(8 * count)) != 8 * count:
            raise RuntimeError(f"the file is truncated or corrupt at byte {self.source.tell()}")
        return struct.unpack(f"<{count}q", data)


class LegacyReader(_Sequential):
    """Pickles, and after them the storages' bytes."""

    def read(self) -> Any:
        source = self.source
        self.actions: list[Callable[[], object]] = []
        if self.unpickle(source) != LEGACY_MAGIC or self.unpickle(source) != LEGACY_VERSION:
            raise RuntimeError("this pickle is not a checkpoint; read it with pickle.load()")
        self.unpickle(source)  # facts about the system that wrote it
        self.views: dict[str, TypedStorage] = {}
        result, keys = self.unpickle(source), list(map(as_text, self.unpickle(source)))
        if sorted(keys) != sorted(self.storages):
            raise RuntimeError("the file is corrupt: it does not list the storages that it uses")
        for key in keys:
            if self.numbers(1) != (len(self.storages[key]),):
                raise RuntimeError(f"the file is truncated or corrupt at storage {key}")
            self.fill(self.storages[key].untyped())
        while self.actions:
            self.actions.pop(0)()
        return result

    def once_filled(self, action: Callable[[], object]) -> None:
        self.actions.append(action)

    def storage_for(self, identity: Any) -> Any:
        if as_text(identity[0]) == "module":  # a class, with its source
            return identity[1]
        whole = super().storage_for(identity)
        if identity[5] is None:
            return whole
        key, offset, count = identity[5]
        if key not in self.views:
            self.views[key] = _part(whole, offset, count)
        return self.views[key]

    def obtain(self, key: Any, nbytes: int, dtype: DType, device: Device) -> UntypedStorage:
        return self.allocate(nbytes, device)


class TarReader(_Sequential):
    """The earliest format: a member for the storages, one for the tensors, and the pickle."""

    def read(self) -> Any:
        import tarfile

        try:
            with tarfile.open(fileobj=self.source, mode="r:") as archive:  # type: ignore[call-overload]
                starts = {member.name: member.offset_data for member in archive}
        except tarfile.TarError as error:
            raise RuntimeError(f"the file is truncated or corrupt: {error}") from None
        if not starts.keys() >= {"storages", "tensors", "pickle"}:
            raise RuntimeError("this tar archive is not a checkpoint; unpack it first")
        self.objects: dict[int, Any] = {}
        self.source.seek(starts["storages"])
        self.read_storages()
        self.source.seek(starts["tensors"])
        self.read_tensors()
        self.source.seek(starts["pickle"])
        return self.unpickle(self.source)

    def read_storages(self) -> None:
        for _ in range(self.unpickle(self.source)):
            key, location, kind = self.unpickle(self.source)
            identity = ("storage", kind, key, location, *self.numbers(1))
            self.objects[key] = super().storage_for(identity)
        for key, whole, offset, count in self.unpickle(self.source):
            self.objects[key] = _part(self.objects[whole], offset, count)

    def read_tensors(self) -> None:
        for _ in range(self.unpickle(self.source)):
            key, storage, _ = self.unpickle(self.source)
            dims = self.numbers(1)[0] % 2**32  # the high half is padding
            shape, strides, (offset,) = self.numbers(dims), self.numbers(dims), self.numbers(1)
            self.objects[key] = _utils._rebuild_tensor(
                self.objects[storage], offset, shape, strides
            )

    def storage_for(self, identity: Any) -> Any:
        is_class = isinstance(identity, tuple)  # with its source
        return identity[0] if is_class else self.objects[int(identity)]

    def obtain(self, key: Any, nbytes: int, dtype: DType, device: Device) -> UntypedStorage:
        return self.fill(self.allocate(nbytes, device))
