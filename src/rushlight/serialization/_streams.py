"""Any object that can be written, or read, as a file that holds one checkpoint from offset 0."""

from __future__ import annotations

import contextlib
import io
import os
import select
import sys
import tempfile
from collections.abc import Iterator
from typing import Any

_PIECE = 1 << 20
_MOST_IN_MEMORY = 1 << 26  # of a stream's bytes; the rest wait in a temporary file
# Their files can seek, but only by decompressing from the start, which a pipe does not allow.
_DECOMPRESSORS = ("bz2", "compression", "gzip", "lzma", "zipfile")


def _is_nonblocking(file: Any) -> bool:
    try:
        return not os.get_blocking(file.fileno())
    except (AttributeError, OSError):
        return False


class Sink:
    """It cannot seek, so zipfile never goes back to patch a header, as appending would defeat."""

    def __init__(self, file: Any) -> None:
        self._file, self._position = file, 0

    def write(self, data: bytes) -> int:
        rest = data
        while rest:
            count = self._file.write(rest)
            if count is None and _is_nonblocking(self._file):
                select.select([], [self._file], [])
            elif type(count) is not int:
                break
            elif count <= 0:
                raise OSError(f"{self._file!r:.60} took none of {len(rest)} bytes")
            else:
                rest = rest[count:]
        self._position += len(data)
        return len(data)

    def tell(self) -> int:
        return self._position

    def flush(self) -> None:
        if hasattr(self._file, "flush"):
            self._file.flush()


def _read_some(file: Any, count: int) -> bytes:
    while (data := file.read(count)) is None and _is_nonblocking(file):
        select.select([file], [], [])
    if isinstance(data, str):
        raise TypeError("the file must be opened in binary mode")
    return bytes(data)


class Source:
    """What a file that can seek holds from its present position on.

    A read is short only at the end, and never larger than the file, whatever a pickle claims.
    """

    def __init__(self, file: Any) -> None:
        self.file, self.start, self._position = file, file.tell(), 0
        file.seek(0, io.SEEK_END)
        self.size: int = file.tell() - self.start
        file.seek(self.start)

    def reach(self, end: int) -> int:
        """`end`, or the size if that is less."""
        return min(end, self.size)

    def read(self, count: int = sys.maxsize) -> bytes:
        missing, pieces = self.reach(self._position + count) - self._position, []
        while missing > 0 and (piece := _read_some(self.file, missing)):
            pieces.append(piece)
            missing -= len(piece)
            self._position += len(piece)
        return b"".join(pieces)

    def readline(self) -> bytes:
        line = bytearray()
        while not line.endswith(b"\n") and (byte := self.read(1)):
            line += byte
        return bytes(line)

    def look_ahead(self) -> bytes:
        """Some of the next bytes. Only seek() takes them from a stream that can peek."""
        start, piece = self._position, self.read(_PIECE)
        self.seek(start)
        return piece

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        target = (0, self._position, self.size)[whence] + offset
        if target < 0:
            raise OSError(f"cannot seek to {target}")
        self._position = self.reach(target)
        self.file.seek(self.start + self._position)
        return self._position

    def end_here(self) -> None:
        """Leave out what follows the present position."""
        self.size = self._position

    def tell(self) -> int:
        return self._position

    def seekable(self) -> bool:
        return True


class Spooled(Source):
    """A stream that cannot seek. It is copied as far as it is needed, and so need not end."""

    def __init__(self, stream: Any, spool: Any) -> None:
        super().__init__(spool)
        self._stream = stream

    def _keep(self, piece: bytes) -> int:
        self.file.seek(self.size)
        self.size += self.file.write(piece)
        self.file.seek(self._position)
        return len(piece)

    def reach(self, end: int) -> int:
        while self.size < end:
            if not self._keep(_read_some(self._stream, min(end - self.size, _PIECE))):
                break
        return min(end, self.size)

    def look_ahead(self) -> bytes:
        if self._position == self.size:
            if hasattr(self._stream, "peek") and (piece := self._stream.peek(_PIECE)):
                return piece
            self._keep(_read_some(self._stream, _PIECE))
        piece = self.file.read(_PIECE)
        self.file.seek(self._position)
        return piece

    def end_here(self) -> None:
        super().end_here()
        self._stream = io.BytesIO()


def _can_seek(file: Any) -> bool:
    if type(file).__module__.partition(".")[0] in _DECOMPRESSORS:
        return False
    try:
        file.seek(file.tell())
    except (AttributeError, OSError):
        return False
    return True


@contextlib.contextmanager
def opened(f: Any) -> Iterator[Source]:
    """The source for a path or a file."""
    with contextlib.ExitStack() as stack:
        if isinstance(f, (str, bytes, os.PathLike)):
            f = stack.enter_context(open(f, "rb"))
        if not hasattr(f, "read"):
            raise AttributeError(f"'f' must be a path or have a read method, not {f!r:.60}")
        if _can_seek(f):
            yield Source(f)
        else:
            yield Spooled(f, stack.enter_context(tempfile.SpooledTemporaryFile(_MOST_IN_MEMORY)))
