"""Reading the zip format, which PyTorch has written since 1.6."""

from __future__ import annotations

import contextlib
import io
import re
import struct
import sys
import zipfile
import zlib
from typing import Any

from .._base.devices import device as Device
from .._base.dtypes import dtype as DType
from .._core import UntypedStorage
from ._bytes import read_storage, swap_bytes
from ._reader import Reader, part_of
from ._streams import Source, Spooled

_GREATEST_DEFLATION = 1032
_NEWEST_VERSION = 10
# An archive ends with a record that tells its directory's size and offset. In a large one, a longer
# record and its locator come before that.
_END = re.compile(rb"PK\x05\x06\x00{4}.{4}(.{8})(..)", re.DOTALL)
_END_BYTES, _LONG_END_BYTES = 22, 56 + 20


def _own_offset(window: bytes, end: re.Match[bytes]) -> int:
    """Where an end record says that it is itself."""
    if end.start() >= 20 and window.startswith(b"PK\6\7", end.start() - 20):
        return struct.unpack_from("<Q", window, end.start() - 12)[0] + _LONG_END_BYTES
    return sum(struct.unpack("<2I", end[1]))


def _seek_first_end(source: Source) -> None:
    """An archive that is some tensor's data counts from its own start, and so is passed over."""
    source.seek(0)
    window = b""
    while piece := source.look_ahead():
        window = window[-_END_BYTES - _LONG_END_BYTES :] + piece
        origin = source.tell() + len(piece) - len(window)
        for end in _END.finditer(window):
            # Some writers count from the start of the file, and not of the archive.
            if _own_offset(window, end) - origin - end.start() in (0, source.start):
                source.seek(origin + end.end() + int.from_bytes(end[2], "little"))
                return
        source.seek(len(piece), io.SEEK_CUR)
    raise zipfile.BadZipFile("it has no directory")


def _first_archive(source: Source) -> zipfile.ZipFile:
    """zipfile looks from the end, where it would find the last of several checkpoints."""
    if not isinstance(source, Spooled):
        with contextlib.suppress(zipfile.BadZipFile):
            archive = zipfile.ZipFile(source)
            if any(entry.header_offset == 0 for entry in archive.infolist()):
                return archive
    _seek_first_end(source)
    source.end_here()
    return zipfile.ZipFile(source)


class ZipReader(Reader):
    storage_folder = "data"

    def read(self) -> Any:
        self.swapped: set[UntypedStorage] = set()
        try:
            with _first_archive(self.source) as self.archive:
                result = self.read_archive()
            self.source.seek(0, io.SEEK_END)  # where the next checkpoint would begin
            return result
        except (zipfile.BadZipFile, zlib.error, EOFError) as error:
            raise RuntimeError(f"the file is truncated or corrupt: {error}") from None

    def read_archive(self) -> Any:
        entries = self.archive.infolist()
        pickles = [e.filename for e in entries if e.filename.rpartition("/")[2] == "data.pkl"]
        folder = min(pickles, key=len, default="").removesuffix("data.pkl")
        self.records = {entry.filename.removeprefix(folder): entry for entry in entries}
        if not pickles:
            raise RuntimeError("this zip archive is not a checkpoint: it has no data.pkl")
        if sum(entry.compress_size for entry in entries) > self.source.size:
            raise zipfile.BadZipFile("its records claim more bytes than it has")
        version = self.text(".data/version" if ".data/version" in self.records else "version")
        self.version = int(version)
        if not 1 <= self.version <= _NEWEST_VERSION:
            raise RuntimeError(
                f"the file has version {self.version}; {_NEWEST_VERSION} is the last"
            )
        order = self.text("byteorder").decode() if "byteorder" in self.records else "little"
        if order not in ("little", "big"):
            raise ValueError(f"the file names the unknown byte order {order!r}")
        self.is_swapped = order != sys.byteorder
        return self.read_contents()

    def read_contents(self) -> Any:
        if "constants.pkl" in self.records:
            raise RuntimeError("this is a TorchScript archive; use torch.jit.load()")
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
        entry = self.record(f"{self.storage_folder}/{key}")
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

    def note_dtype(self, storage: UntypedStorage, dtype: DType) -> None:
        if self.is_swapped and storage not in self.swapped:
            swap_bytes(storage, dtype)
            self.swapped.add(storage)


def _mapped(mapping: memoryview, entry: zipfile.ZipInfo) -> UntypedStorage:
    start = entry.header_offset + 30
    header = bytes(mapping[max(entry.header_offset, 0) : start])
    if len(header) == 30 and header.startswith(b"PK\3\4"):
        start += sum(struct.unpack("<2H", header[26:]))
        if start + entry.file_size <= len(mapping):
            return part_of(mapping, start, entry.file_size)
    raise zipfile.BadZipFile(f"the record {entry.filename!r} is not where the directory says")
