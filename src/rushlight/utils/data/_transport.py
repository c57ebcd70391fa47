"""Passing a batch to another process, as a file that has no name and so cannot be left behind."""

from __future__ import annotations

import io
import os
import pickle
from multiprocessing import reduction
from multiprocessing.connection import Connection
from typing import Any, BinaryIO

from ... import _core
from ..._core import Tensor
from ..._device import CPU
from ..._sharing import nameless_file
from ...serialization._bytes import write_storage


class _Writer(pickle.Pickler):
    """A tensor's own elements go to `file`, and the pickle says only what they are."""

    def __init__(self, outline: BinaryIO, file: BinaryIO) -> None:
        super().__init__(outline, pickle.HIGHEST_PROTOCOL)
        self.file = file

    def persistent_id(self, value: Any) -> Any:
        if type(value) is not Tensor or not value.is_cpu or value.requires_grad or vars(value):
            return None
        is_whole = _core.is_dense(value) and value.untyped_storage().nbytes() == value.nbytes
        is_reversed = min(value.stride(), default=0) < 0
        is_as_stored = is_whole and not (is_reversed or value.is_conj() or value.is_neg())
        dense = value if is_as_stored else value.clone()
        write_storage(dense.untyped_storage(), self.file.write)
        return tuple(dense.shape), dense.dtype, dense.stride()


class _Reader(pickle.Unpickler):
    def __init__(self, outline: BinaryIO, file: Any) -> None:
        super().__init__(outline)
        self.file = file

    def persistent_load(self, form: Any) -> Tensor:
        shape, dtype, strides = form
        tensor = _core.new_empty(shape, dtype, CPU, strides)
        self.file.readinto(tensor.untyped_storage()._lend(True))
        return tensor


def pack(value: object) -> tuple[BinaryIO, int]:
    """The file, and where in it the pickle starts."""
    file, outline = nameless_file(), io.BytesIO()
    _Writer(outline, file).dump(value)
    start = file.tell()
    file.write(outline.getbuffer())
    file.flush()
    return file, start


def send(connection: Connection, header: tuple[Any, ...], file: BinaryIO, start: int) -> None:
    with file:
        connection.send((*header, start))
        reduction.send_handle(connection, file.fileno(), os.getppid())


def receive(connection: Connection) -> tuple[Any, ...]:
    """The header's items, and then the value."""
    *header, start = connection.recv()
    with open(reduction.recv_handle(connection), "rb") as file:
        file.seek(start)
        outline = io.BytesIO(file.read())
        file.seek(0)
        return *header, _Reader(outline, file).load()
