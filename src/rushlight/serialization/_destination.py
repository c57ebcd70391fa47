"""Putting a checkpoint at a path, so that a save that fails leaves what was there."""

from __future__ import annotations

import contextlib
import fcntl
import functools
import glob
import itertools
import os
import re
import shutil
import stat
import struct
import tempfile
import time
import zlib
from collections.abc import Iterator
from typing import Any, BinaryIO

# A draft's name tells its host, since not every network file system shares its locks.
_HOST = f"{zlib.crc32(os.fsencode(os.uname().nodename)):08x}"
_DRAFT = re.compile(r"\.([0-9a-f]{8})-[0-9a-f]{16}\.partial")
_ABANDONED_SECONDS = 3600  # without a write, for a draft from another host
_MOST_SWEPT = 4096  # entries, or filling a folder would take quadratic time
_LOCK_LAYOUT, _TURN_BYTE = "hhqqi4x", 1 << 62  # of C's struct flock


def _sweep(folder: str) -> None:
    """Remove the drafts of saves that were killed, whose locks ended with them."""
    with contextlib.suppress(OSError), os.scandir(folder) as entries:
        for entry in itertools.islice(entries, _MOST_SWEPT):
            if not (draft := _DRAFT.fullmatch(entry.name)) or not entry.is_file():
                continue
            with contextlib.suppress(OSError), open(entry, "r+b") as file:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                if draft[1] == _HOST or time.time() - entry.stat().st_mtime > _ABANDONED_SECONDS:
                    os.remove(entry)


_sweep_once = functools.lru_cache(_sweep)


def _new_draft(folder: str, mode: int) -> BinaryIO:
    """An empty file, locked for as long as it is open."""
    while True:
        path = os.path.join(folder, f".{_HOST}-{os.urandom(8).hex()}.partial")
        draft = open(path, "x+b", opener=lambda name, flags: os.open(name, flags, mode))  # noqa: SIM115
        with contextlib.suppress(OSError):  # where there are no locks, nothing is swept either
            fcntl.flock(draft, fcntl.LOCK_EX)
        if os.path.exists(path):
            return draft
        draft.close()  # another save swept it before it was locked


def _is_open_for_writing(old: os.stat_result) -> bool:
    """As a NamedTemporaryFile is. Its handle would not follow a replacement."""
    for descriptor in (int(os.path.basename(path)) for path in glob.glob("/dev/fd/*")):
        with contextlib.suppress(OSError):
            access = fcntl.fcntl(descriptor, fcntl.F_GETFL) & os.O_ACCMODE
            if access != os.O_RDONLY and os.path.samestat(os.fstat(descriptor), old):
                return True
    return False


def _is_mapped(path: str, old: os.stat_result) -> bool:
    """By any process whose mappings can be seen."""
    device = f"{os.major(old.st_dev):02x}:{os.minor(old.st_dev):02x}".encode()
    # Some file systems list another device here than they give to stat().
    pattern = re.compile(rb" (\S+) %d +(.*)" % old.st_ino)
    for listing in glob.glob("/proc/[0-9]*/maps"):
        with contextlib.suppress(OSError), open(listing, "rb") as file:
            mappings = pattern.findall(file.read())
            if any(place == device or name == os.fsencode(path) for place, name in mappings):
                return True
    return False


def _replace(draft: BinaryIO, path: str, old: os.stat_result) -> bool:
    """Whether the draft could take the old file's place, with its owner and permissions."""
    os.fsync(draft.fileno())  # or a power cut could leave neither
    try:
        new = os.fstat(draft.fileno())
        if (new.st_uid, new.st_gid) != (old.st_uid, old.st_gid):
            os.chown(draft.fileno(), old.st_uid, old.st_gid)
        with contextlib.suppress(OSError):  # not every file system has permissions
            shutil.copystat(path, draft.name)
            os.utime(draft.name)
        os.replace(draft.name, path)
    except OSError:  # it is another user's, a mount point, or in a closed folder
        return False
    return True


def _take_turn(target: BinaryIO) -> None:
    """Wait for any other save into this file, or the two would mix their bytes.

    Saves lock one byte far past the end, and do not wait for a caller's own lock on the whole file.
    """
    wanted = struct.pack(_LOCK_LAYOUT, fcntl.F_WRLCK, os.SEEK_SET, _TURN_BYTE, 1, 0)
    while True:
        try:
            fcntl.fcntl(target, fcntl.F_OFD_SETLK, wanted)
            return
        except BlockingIOError:
            held = struct.unpack(_LOCK_LAYOUT, fcntl.fcntl(target, fcntl.F_OFD_GETLK, wanted))
            if held[2] != _TURN_BYTE:
                return
            time.sleep(0.01)
        except OSError:  # the file system has no locks
            return


def _overwrite(draft: BinaryIO, path: str) -> None:
    def copy() -> None:
        draft.seek(0)
        target.seek(0)
        shutil.copyfileobj(draft, target)
        target.truncate()
        target.flush()

    with open(os.open(path, os.O_WRONLY), "wb") as target:
        _take_turn(target)
        old_size, size = os.fstat(target.fileno()).st_size, os.fstat(draft.fileno()).st_size
        try:
            if size > old_size:  # a full disk must show before any old byte is lost
                os.posix_fallocate(target.fileno(), old_size, size - old_size)
        except BaseException:
            target.truncate(old_size)
            raise
        try:
            copy()
        except BaseException:  # after Ctrl-C the old file is gone, so finish the new one
            copy()
            raise
        if old_size:
            os.fsync(target.fileno())


def _install(draft: BinaryIO, path: str) -> None:
    real = os.path.realpath(path)
    try:
        old = os.stat(path)
    except FileNotFoundError:
        os.replace(draft.name, real)
        return
    if old.st_size and (not _is_open_for_writing(old) or _is_mapped(real, old)):
        if old.st_nlink and _replace(draft, real, old):
            return
        if _is_mapped(real, old):
            raise RuntimeError(
                f"the file {path!r} cannot be replaced, and cannot be overwritten while it is "
                "mapped; save to another path, or load it without mmap=True"
            )
    _overwrite(draft, path)


@contextlib.contextmanager
def writing_to(path: str) -> Iterator[BinaryIO]:
    """A file whose contents reach `path` only once they are whole."""
    try:
        mode = os.stat(path).st_mode
    except (FileNotFoundError, NotADirectoryError):
        mode = None
    if mode is not None and not stat.S_ISREG(mode):  # a pipe or a device has nothing to protect
        with open(path, "wb") as file:
            yield file
        return
    folder = os.path.dirname(os.path.realpath(path))
    if mode is None:
        if not os.path.isdir(folder):
            raise RuntimeError(f"the parent directory {folder!r} does not exist")
        _sweep_once(folder)
        draft = _new_draft(folder, 0o666)
    else:
        if not os.access(path, os.W_OK, effective_ids=True):
            raise RuntimeError(f"the file {path!r} is read-only")
        if not os.access(folder, os.W_OK, effective_ids=True) or not os.stat(path).st_nlink:
            folder = tempfile.gettempdir()
        _sweep(folder)
        draft = _new_draft(folder, 0o600)
    try:
        with draft:
            yield draft
            draft.flush()
            os.close(os.dup(draft.fileno()))  # a network file system reports a full disk on closing
            _install(draft, path)
    finally:
        with contextlib.suppress(FileNotFoundError):
            os.remove(draft.name)


def opened_for_writing(f: Any) -> contextlib.AbstractContextManager[Any]:
    """writing_to() a path, or else the file that was given."""
    is_path = isinstance(f, (str, bytes, os.PathLike))
    return writing_to(os.fsdecode(f)) if is_path else contextlib.nullcontext(f)
