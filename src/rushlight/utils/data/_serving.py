"""What a DataLoader's worker process does."""

from __future__ import annotations

import contextlib
import errno
import multiprocessing
import os
import pickle
import random
import select
import signal
import socket
import time
import traceback
from typing import Any, BinaryIO

from ..._base.settings import set_num_threads
from ..._tensor.numpy_bridge import seed_global_stream
from ...random import manual_seed
from . import _transport
from ._fetching import Fetcher, WorkerInfo, this_worker

BATCH, END, FAILURE = range(3)
CHECK_SECONDS = 1  # between looks at whether the other side lives


def _seed_everything(base_seed: int, number: int) -> None:
    random.seed(base_seed + number)
    manual_seed(base_seed + number)
    seed_global_stream([number, base_seed % 2**32, base_seed >> 32, 0])


def _portable(error: BaseException, number: int) -> BaseException:
    """The error, or one that can be pickled, with the worker's traceback as a note."""
    frames = "".join(traceback.format_exception(error))
    try:
        error = pickle.loads(pickle.dumps(error))
    except Exception:
        error = RuntimeError(f"{type(error).__name__}: {error}")
    error.add_note(f"Raised in DataLoader worker process {number}:\n{frames}")
    return error


class _Line:
    """The socket to the parent. Forks hold copies of its other end, so it outlives the parent."""

    def __init__(self, channel: socket.socket) -> None:
        self.channel, self.first_parent = channel, os.getppid()
        channel.setblocking(True)

    def _wait_for(self, event: int) -> None:
        parent: Any = multiprocessing.parent_process()
        (poll := select.poll()).register(self.channel, event)
        while not poll.poll(CHECK_SECONDS * 1000):
            if os.getppid() != self.first_parent or not parent.is_alive():
                raise EOFError

    def read(self, count: int) -> bytes:
        data = bytearray()
        while len(data) < count:
            self._wait_for(select.POLLIN)
            if not (piece := self.channel.recv(count - len(data))):
                raise EOFError
            data += piece
        return bytes(data)

    def answer(self, header: tuple[int, int, int], file: BinaryIO, start: int) -> None:
        with file:
            while True:
                self._wait_for(select.POLLOUT)
                try:
                    return _transport.send_answer(self.channel, header, file, start)
                except OSError as error:
                    if error.errno != errno.ETOOMANYREFS:
                        raise
                    time.sleep(0.01)  # too many files are on their way, until the parent takes some


def serve(
    channel: socket.socket, fetcher: Fetcher, number: int, count: int, base_seed: int, prepare: Any
) -> None:
    """Answer tasks, each an epoch, a serial number and indices, until the parent hangs up."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent decides what Ctrl-C ends
    signal.signal(signal.SIGTERM, signal.SIG_DFL)  # its handler might save over a checkpoint
    line, started = _Line(channel), None
    set_num_threads(1)
    _seed_everything(base_seed, number)
    this_worker.append(WorkerInfo(number, count, base_seed + number, fetcher.dataset))
    with contextlib.suppress(EOFError, ConnectionError):
        while True:
            epoch, serial, indices = _transport.read_task(line.read)
            try:
                if started is None and prepare:
                    prepare(number)
                if started != epoch:
                    fetcher.start()
                    started = epoch
                kind, packed = BATCH, _transport.pack(fetcher.fetch(indices))
            except Exception as error:
                kind = END if isinstance(error, StopIteration) and fetcher.stream else FAILURE
                packed = _transport.pack(_portable(error, number))
            line.answer((epoch, serial, kind), *packed)
