"""Writing checkpoints."""

from __future__ import annotations

import contextlib
import io
import os
import pickle
import shutil
import struct
import sys
import zipfile
from collections.abc import Iterator
from typing import IO, Any

from .._checks import name_error
from .._core import UntypedStorage
from .._dtypes import dtype as DType
from .._dtypes import uint8
from ..storage import CLASSES, TypedStorage
from ._bytes import LEGACY_MAGIC, LEGACY_VERSION, write_storage
from ._globals import stored_name

_ALIGNMENT = 64
# By the identity of each storage: its key in the file, the storage, and the dtype it is read as.
Storages = dict[int, tuple[str, UntypedStorage, DType]]


def _pickled(obj: object, module: Any, protocol: int, id_suffix: tuple[None, ...]) -> Any:
    """The pickle, and the storages that it refers to."""
    storages: Storages = {}

    # Only a Python pickler can write a name under which the object cannot be imported.
    class Pickler(getattr(module, "_Pickler", module.Pickler)):  # type: ignore[misc]
        def save_global(self, value: object, name: str | None = None) -> None:
            if (stored := stored_name(value, name)) is None:
                super().save_global(value, name)
                return
            self.write(pickle.GLOBAL + "{}\n{}\n".format(*stored).encode())
            self.memoize(value)

        def reducer_override(self, value: object) -> Any:
            is_ours = callable(value) and hasattr(value, "__qualname__") and stored_name(value)
            return value.__qualname__ if is_ours else NotImplemented  # type: ignore[attr-defined]

        def persistent_id(self, value: Any) -> tuple[Any, ...] | None:
            if type(value) is not UntypedStorage and not isinstance(value, TypedStorage):
                return None
            untyped, dtype = value.untyped(), getattr(value, "dtype", uint8)
            key, _, first = storages.setdefault(id(untyped), (str(len(storages)), untyped, dtype))
            if first is not dtype or (value is not untyped and dtype not in CLASSES):
                raise RuntimeError(f"one storage cannot be saved as both {first} and {dtype}")
            kind = UntypedStorage if value is untyped else CLASSES[dtype]
            return ("storage", kind, key, str(untyped.device), value.size(), *id_suffix)

    buffer = io.BytesIO()
    Pickler(buffer, protocol).dump(obj)
    return buffer.getvalue(), storages.values()


def _aligned_record(archive: zipfile.ZipFile, name: str, size: int) -> IO[bytes]:
    """The padding lets a mapped file's tensors be aligned."""
    info, is_large = zipfile.ZipInfo(name), size * 1.05 > zipfile.ZIP64_LIMIT
    info.file_size, info.compress_size, info.CRC = size, size, 0
    padding = -(archive.start_dir + len(info.FileHeader(is_large)) + 4) % _ALIGNMENT
    info.extra = struct.pack("<2sH", b"FB", padding) + b"Z" * padding
    return archive.open(info, "w", force_zip64=is_large)


def _write_zip(file: IO[bytes], obj: object, module: Any, protocol: int) -> None:
    data, storages = _pickled(obj, module, protocol, ())
    with zipfile.ZipFile(file, "w") as archive:
        for name, text in (("data.pkl", data), ("byteorder", sys.byteorder.encode())):
            with _aligned_record(archive, f"archive/{name}", len(text)) as record:
                record.write(text)
        for key, storage, _ in storages:
            with _aligned_record(archive, f"archive/data/{key}", storage.nbytes()) as record:
                write_storage(storage, record.write)
        # It comes last, and both libraries need it, so a save that fails leaves no valid file.
        archive.writestr(zipfile.ZipInfo("archive/version"), "3\n")


def _write_legacy(file: IO[bytes], obj: object, module: Any, protocol: int) -> None:
    data, storages = _pickled(obj, module, protocol, (None,))
    sizes = {"short": 2, "int": 4, "long": 4}
    system = {"protocol_version": LEGACY_VERSION, "little_endian": True, "type_sizes": sizes}
    for preamble in (LEGACY_MAGIC, LEGACY_VERSION, system):
        pickle.dump(preamble, file, protocol)
    file.write(data)
    pickle.dump([key for key, _, _ in storages], file, protocol)
    for _, storage, dtype in storages:
        file.write(struct.pack("<q", storage.nbytes() // dtype.itemsize))
        write_storage(storage, file.write)


@contextlib.contextmanager
def _replacing(path: str) -> Iterator[IO[bytes]]:
    """A new file that takes the old one's place only once it is whole."""
    if os.path.exists(path) and not os.path.isfile(path):  # a pipe or a device has no place to take
        with open(path, "wb") as file:
            yield file
        return
    path = os.path.realpath(path)
    folder = os.path.dirname(path)
    if not os.path.isdir(folder):
        raise RuntimeError(f"the parent directory {folder!r} does not exist")
    if os.path.exists(path) and not os.access(path, os.W_OK):
        raise RuntimeError(f"the file {path!r} is read-only")
    draft = os.path.join(folder, f".{os.urandom(8).hex()}.partial")
    try:
        with open(draft, "xb") as file:
            if os.path.exists(path):
                shutil.copymode(path, draft)
            yield file
        os.replace(draft, path)
    except BaseException:
        with contextlib.suppress(FileNotFoundError):
            os.remove(draft)
        raise


def save(
    obj: object,
    f: str | os.PathLike[str] | IO[bytes],
    pickle_module: Any = pickle,
    pickle_protocol: int = 2,
    _use_new_zipfile_serialization: bool = True,
) -> None:
    """Write `obj` to a path or a binary file, in PyTorch's format. A view saves all its storage."""
    is_path = isinstance(f, (str, bytes, os.PathLike))
    if not is_path and not hasattr(f, "write"):
        raise AttributeError(f"save(): 'f' must be a path or have a write method, not {f!r:.60}")
    write = _write_zip if _use_new_zipfile_serialization else _write_legacy
    target: Any = _replacing(os.fsdecode(f)) if is_path else contextlib.nullcontext(f)  # type: ignore[arg-type]
    try:
        with target as file:
            write(file, obj, pickle_module, pickle_protocol)
    except Exception as error:
        name_error(error, "save")
        raise
