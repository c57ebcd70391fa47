"""Writing checkpoints."""

from __future__ import annotations

import os
import pickle
import struct
import sys
import zipfile
from typing import IO, Any

from .._base.checks import name_error
from ._bytes import LEGACY_MAGIC, LEGACY_VERSION
from ._destination import opened_for_writing
from ._pickling import Stored, pickled
from ._streams import Sink

_ALIGNMENT = 64


def aligned_record(archive: zipfile.ZipFile, name: str, size: int) -> IO[bytes]:
    """The padding lets a mapped file's tensors be aligned."""
    info, is_large = zipfile.ZipInfo(name), size * 1.05 > zipfile.ZIP64_LIMIT
    info.file_size, info.compress_size, info.CRC = size, size, 0
    padding = -(archive.start_dir + len(info.FileHeader(is_large)) + 4) % _ALIGNMENT
    info.extra = struct.pack("<2sH", b"FB", padding) + b"Z" * padding
    return archive.open(info, "w", force_zip64=is_large)


def _write_zip(sink: Any, data: bytes, storages: list[Stored], protocol: int) -> None:
    with zipfile.ZipFile(sink, "w") as archive:
        for name, text in (("data.pkl", data), ("byteorder", sys.byteorder.encode())):
            with aligned_record(archive, f"archive/{name}", len(text)) as record:
                record.write(text)
        for stored in storages:
            with aligned_record(archive, f"archive/data/{stored.key}", stored.nbytes) as record:
                stored.write_with(record.write)
        # It comes last, and both libraries need it, so a save that fails leaves no valid file.
        archive.writestr(zipfile.ZipInfo("archive/version"), "3\n")


def _write_legacy(sink: Sink, data: bytes, storages: list[Stored], protocol: int) -> None:
    sizes = {"short": 2, "int": 4, "long": 4}
    system = {"protocol_version": LEGACY_VERSION, "little_endian": True, "type_sizes": sizes}
    for preamble in (LEGACY_MAGIC, LEGACY_VERSION, system):
        sink.write(pickle.dumps(preamble, protocol))
    sink.write(data)
    sink.write(pickle.dumps([stored.key for stored in storages], protocol))
    for stored in storages:
        sink.write(struct.pack("<q", stored.nbytes // stored.dtype.itemsize))
        stored.write_with(sink.write)
    sink.flush()


def save(
    obj: object,
    f: str | os.PathLike[str] | IO[bytes],
    pickle_module: Any = pickle,
    pickle_protocol: int = 2,
    _use_new_zipfile_serialization: bool = True,
) -> None:
    """Write `obj` in PyTorch's format, to a path or to anything that has a write method.

    A view saves all its storage. A save to a path that fails leaves the file that was there.
    """
    is_path = isinstance(f, (str, bytes, os.PathLike))
    if not is_path and not hasattr(f, "write"):
        raise AttributeError(f"save(): 'f' must be a path or have a write method, not {f!r:.60}")
    write = _write_zip if _use_new_zipfile_serialization else _write_legacy
    try:
        data, storages = pickled(obj, pickle_module, pickle_protocol, write is _write_legacy)
        with opened_for_writing(f) as file:
            write(Sink(file), data, storages, pickle_protocol)
    except Exception as error:
        name_error(error, "save")
        raise
