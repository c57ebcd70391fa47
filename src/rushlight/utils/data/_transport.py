"""A worker's messages. A batch goes as a file that has no name, and so cannot be left behind."""

from __future__ import annotations

import io
import pickle
import socket
import struct
from collections.abc import Callable
from multiprocessing.reduction import ForkingPickler
from typing import Any, BinaryIO

from ... import _core
from ..._base.devices import CPU
from ..._base.sharing import nameless_file
from ..._core import Tensor

Header = tuple[int, int, int]  # an answer's epoch, serial number and kind
_ANSWER = struct.Struct("4q")


class _Writer(pickle.Pickler):
    """A tensor's own elements go to `file`, and the pickle says only what they are."""

    def __init__(self, outline: BinaryIO, file: BinaryIO) -> None:
        super().__init__(outline, pickle.HIGHEST_PROTOCOL)
        self.file = file

    def persistent_id(self, value: Any) -> Any:
        if type(value) is not Tensor or not value.is_cpu or value.requires_grad or vars(value):
            return None
        if _core.unwrap(value) is not None:  # such as a sparse tensor, whose parts come here next
            return None
        is_whole = _core.is_dense(value) and value.untyped_storage().nbytes() == value.nbytes
        is_reversed = min(value.stride(), default=0) < 0
        is_as_stored = is_whole and not (is_reversed or value.is_conj() or value.is_neg())
        dense = value if is_as_stored else value.clone()
        self.file.write(dense.untyped_storage()._lend())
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


def unpack(file: BinaryIO, start: int) -> Any:
    file.seek(start)
    outline = io.BytesIO(file.read())
    file.seek(0)
    return _Reader(outline, file).load()


def send_answer(channel: socket.socket, header: Header, file: BinaryIO, start: int) -> None:
    """As one small message, which arrives whole or not at all."""
    rights = socket.SOL_SOCKET, socket.SCM_RIGHTS, struct.pack("i", file.fileno())
    channel.sendmsg([_ANSWER.pack(*header, start)], [rights], socket.MSG_NOSIGNAL)


def receive_answer(channel: socket.socket) -> tuple[Header, BinaryIO, int]:
    message, descriptors, _, _ = socket.recv_fds(channel, _ANSWER.size, 1)
    if not message:
        raise EOFError
    if not descriptors:
        raise RuntimeError("DataLoader: too many files are open to take a batch; see `ulimit -n`")
    epoch, serial, kind, start = _ANSWER.unpack(message)
    return (epoch, serial, kind), open(descriptors[0], "rb"), start


def packed_task(task: object) -> bytes:
    data = ForkingPickler.dumps(task)
    return len(data).to_bytes(8) + data


def read_task(read: Callable[[int], bytes]) -> Any:
    return pickle.loads(read(int.from_bytes(read(8))))
