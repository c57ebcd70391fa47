"""Storages in memory that other processes can map."""

from __future__ import annotations

import contextlib
import os
import tempfile
import threading
import weakref
from multiprocessing.reduction import DupFd, ForkingPickler
from typing import Any, BinaryIO

from .. import _core
from .._core import UntypedStorage


def nameless_file() -> BinaryIO:
    """It is in memory where the system allows, and vanishes with its last user."""
    if hasattr(os, "memfd_create"):
        return open(os.memfd_create("rushlight"), "w+b")
    return tempfile.TemporaryFile()


class _Region:
    """Lives as long as a mapping. Another process finds it by its path, or is sent its file."""

    def __init__(self, nbytes: int, place: BinaryIO | str) -> None:
        self.nbytes, self.place = nbytes, place

    def __del__(self) -> None:
        if not isinstance(self.place, str):
            self.place.close()


_by_address: weakref.WeakValueDictionary[int, _Region] = weakref.WeakValueDictionary()
shares_what_is_sent = False  # turned on by importing rushlight.multiprocessing
# Each queue pickles in a thread of its own, and two must not move one storage to two places.
_moving = threading.RLock()
os.register_at_fork(
    before=_moving.acquire,
    after_in_parent=_moving.release,
    after_in_child=_moving._at_fork_reinit,  # type: ignore[attr-defined]
)


def map_shared(file: BinaryIO, nbytes: int, path: str | None = None) -> UntypedStorage:
    """Without a path, the mapping takes over `file`."""
    region = _Region(nbytes, path or file)
    storage = _core.map_file(file.fileno(), nbytes, True, region)
    _by_address[storage.data_ptr()] = region
    return storage


def is_shared(storage: UntypedStorage) -> bool:
    return storage.device.type == "cuda" or storage.data_ptr() in _by_address


def share(storage: UntypedStorage) -> UntypedStorage:
    with _moving:
        if storage.device.type == "cpu" and storage.nbytes() and not is_shared(storage):
            (file := nameless_file()).truncate(storage.nbytes())
            storage._move_into(map_shared(file, storage.nbytes()))
    return storage


def _received(place: Any, nbytes: int) -> UntypedStorage:
    if not isinstance(place, str):
        return map_shared(open(place.detach(), "r+b"), nbytes)
    with open(place, "r+b") as file:
        if (length := file.seek(0, os.SEEK_END)) < nbytes:
            raise RuntimeError(f"the shared file {place!r} has {length} of {nbytes} bytes")
        return map_shared(file, nbytes, place)


def _sent(storage: UntypedStorage) -> Any:
    if shares_what_is_sent:
        # While a kernel works on it, it cannot move. A queue would drop the item for an exception.
        with contextlib.suppress(RuntimeError):
            share(storage)
    region = _by_address.get(storage.data_ptr())
    if region is None or region.nbytes != storage.nbytes():
        return storage.__reduce__()
    place = region.place
    return _received, (place if isinstance(place, str) else DupFd(place.fileno()), region.nbytes)


ForkingPickler.register(UntypedStorage, _sent)
