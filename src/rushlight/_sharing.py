"""Storages in memory that other processes can map."""

from __future__ import annotations

import mmap
import os
import tempfile
import weakref
from multiprocessing.reduction import DupFd, ForkingPickler
from typing import Any, BinaryIO

from . import _core
from ._core import UntypedStorage
from ._dtypes import uint8


def nameless_file() -> BinaryIO:
    """It is in memory where the system allows, and vanishes with its last user."""
    if hasattr(os, "memfd_create"):
        return open(os.memfd_create("rushlight"), "w+b")
    return tempfile.TemporaryFile()


class _Mapping(mmap.mmap):
    file: BinaryIO

    def __del__(self) -> None:
        self.file.close()


_by_address: weakref.WeakValueDictionary[int, _Mapping] = weakref.WeakValueDictionary()
shares_what_is_sent = False  # turned on by importing rushlight.multiprocessing


def _mapped(file: BinaryIO, nbytes: int) -> UntypedStorage:
    mapping = _Mapping(file.fileno(), nbytes)
    mapping.file, storage = file, _core.from_buffer(mapping, uint8).untyped_storage()
    _by_address[storage.data_ptr()] = mapping
    return storage


def is_shared(storage: UntypedStorage) -> bool:
    return storage.device.type == "cuda" or storage.data_ptr() in _by_address


def share(storage: UntypedStorage) -> UntypedStorage:
    if storage.device.type == "cpu" and storage.nbytes() and not is_shared(storage):
        (file := nameless_file()).truncate(storage.nbytes())
        storage._move_into(_mapped(file, storage.nbytes()))
    return storage


def _received(handle: Any, nbytes: int) -> UntypedStorage:
    return _mapped(open(handle.detach(), "r+b"), nbytes)


def _sent(storage: UntypedStorage) -> Any:
    mapping = _by_address.get((share(storage) if shares_what_is_sent else storage).data_ptr())
    if mapping is None or len(mapping) != storage.nbytes():
        return storage.__reduce__()
    return _received, (DupFd(mapping.file.fileno()), len(mapping))


ForkingPickler.register(UntypedStorage, _sent)
