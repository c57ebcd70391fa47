"""Worker processes that make batches ahead of need, as the main process sees them."""

from __future__ import annotations

import contextlib
import math
import multiprocessing
import os
import select
import socket
import threading
import time
import weakref
from collections import deque
from collections.abc import Iterator
from typing import Any

from ..._base.processes import end_all, how_it_ended
from ..._tensor.numpy_bridge import global_stream
from . import _transport
from ._fetching import Fetcher
from ._serving import BATCH, CHECK_SECONDS, END, FAILURE, serve

_GRACE_SECONDS = 5  # for each worker to finish the batch in hand


def _stop(owner: int, processes: list[Any], channels: list[socket.socket], grace: float) -> None:
    if os.getpid() != owner:  # a forked child holds a copy of the pool
        return
    try:
        for channel in channels:
            with channel:
                channel.shutdown(socket.SHUT_RDWR)  # closing would not do, as forks hold copies
        for process in processes:
            process.join(grace)
    finally:
        end_all(processes, CHECK_SECONDS)


class Pool:
    """The processes. They stop when it is closed or collected, or when this process ends.

    Nothing here blocks but the wait for an answer, so a worker that cannot send is always relieved.
    """

    def __init__(self, loader: Any, fetcher: Fetcher, base_seed: int) -> None:
        self.processes: list[Any] = []
        self.channels: list[socket.socket] = []
        self.unsent = [bytearray() for _ in range(loader.num_workers)]
        self.epochs: weakref.WeakValueDictionary[int, Epoch] = weakref.WeakValueDictionary()
        self.latest_epoch, self.is_stream, self.owner = 0, fetcher.is_stream, os.getpid()
        # It stays set if an exception, such as Ctrl-C's, leaves a message or a record half made.
        self.is_changing, self.lock = False, threading.RLock()
        self.close = weakref.finalize(
            self, _stop, self.owner, self.processes, self.channels, _GRACE_SECONDS
        )
        global_stream()  # or each forked worker would import NumPy anew
        context = loader.multiprocessing_context or multiprocessing
        for number in range(loader.num_workers):
            ours, theirs = socket.socketpair()
            ours.setblocking(False)
            self.channels.append(ours)
            settings = fetcher, number, loader.num_workers, base_seed, loader.worker_init_fn
            process = context.Process(target=serve, args=(theirs, *settings), daemon=True)
            with theirs:
                process.start()
            self.processes.append(process)

    def is_sound(self) -> bool:
        return self.close.alive and not self.is_changing

    def can_serve_again(self) -> bool:
        """Ctrl-C also ends a worker that is still starting."""
        if os.getpid() != self.owner:
            return False
        with self.lock:
            return self.is_sound() and all(process.is_alive() for process in self.processes)

    def _give_up(self, reason: str) -> RuntimeError:
        self.close.detach()
        _stop(self.owner, self.processes, self.channels, 0)
        return RuntimeError(reason)

    def _died(self, number: int) -> RuntimeError:
        process = self.processes[number]
        process.join(CHECK_SECONDS)
        how = how_it_ended(process.exitcode or 0)
        return self._give_up(
            f"DataLoader worker {number} (pid {process.pid}) exited unexpectedly: it {how}"
        )

    def _send_some(self, number: int) -> None:
        unsent = self.unsent[number]
        try:
            with contextlib.suppress(BlockingIOError):
                del unsent[: self.channels[number].send(unsent, socket.MSG_NOSIGNAL)]
        except ConnectionError:
            unsent.clear()  # collect() reports the worker's death, after any answers that it left

    def assign(self, number: int, task: tuple[int, int, Any]) -> None:
        self.unsent[number] += _transport.packed_task(task)
        self._send_some(number)

    def _receive(self, number: int) -> None:
        try:
            (epoch, serial, kind), file, start = _transport.receive_answer(self.channels[number])
        except (EOFError, ConnectionError):
            raise self._died(number) from None
        with file:
            if (asker := self.epochs.get(epoch)) is not None:
                asker.answers[serial] = kind, _transport.unpack(file, start)

    def collect(self, timeout: float) -> None:
        """Wait for an answer from any worker, and give it to the epoch that asked."""
        deadline = time.monotonic() + (timeout or math.inf)
        while True:
            poll = select.poll()
            for channel, unsent in zip(self.channels, self.unsent):
                poll.register(channel, select.POLLIN | select.POLLOUT * bool(unsent))
            seconds = min(max(deadline - time.monotonic(), 0), CHECK_SECONDS)
            self.is_changing = False
            ready = dict(poll.poll(seconds * 1000))
            self.is_changing, has_answer = True, False
            for number, channel in enumerate(self.channels):
                events = ready.get(channel.fileno(), 0)
                if events & select.POLLOUT:
                    self._send_some(number)
                if events & ~select.POLLOUT:
                    self._receive(number)
                    has_answer = True
                elif not ready and self.processes[number].exitcode is not None:
                    raise self._died(number)  # a child of its own keeps the socket open
            if has_answer:
                return
            if time.monotonic() >= deadline:
                raise self._give_up(f"DataLoader timed out after {timeout} seconds")


class Epoch:
    """One pass over the data. Tasks go to the workers in turn, a few ahead for each."""

    def __init__(self, loader: Any, pool: Pool, tasks: Iterator[Any]) -> None:
        self.loader, self.pool, self.tasks = loader, pool, enumerate(tasks)
        self.turns = deque(range(len(pool.processes)))  # of those whose streams have not ended
        self.worker_of: dict[int, int] = {}  # by serial number, oldest first
        self.answers: dict[int, tuple[int, Any]] = {}
        self.has_ended = False
        with pool.lock:
            pool.is_changing = True
            self.number = pool.latest_epoch = pool.latest_epoch + 1
            pool.epochs[self.number] = self
            for _ in range(loader.prefetch_factor * len(self.turns)):
                self._assign()
            pool.is_changing = False

    def _assign(self) -> None:
        if not self.turns or (task := next(self.tasks, None)) is None:
            return
        number = self.turns[0]
        if not self.loader.in_order:
            number = min(self.turns, key=list(self.worker_of.values()).count)
        self.turns.rotate(-1)
        self.worker_of[task[0]] = number
        self.pool.assign(number, (self.number, *task))

    def _next_answer(self) -> tuple[int, Any]:
        while self.worker_of:
            takes_any = self.answers and not self.loader.in_order
            serial = next(iter(self.answers if takes_any else self.worker_of))
            if serial not in self.answers:
                self.pool.collect(self.loader.timeout)
                continue
            kind, value = self.answers.pop(serial)
            number = self.worker_of.pop(serial)
            if kind == END and number in self.turns:
                self.turns.remove(number)
            self._assign()
            if kind != END:
                return kind, value
        self.has_ended = True
        return END, None

    def _check_pool(self) -> None:
        if not self.pool.is_sound():
            raise RuntimeError("the DataLoader's workers were stopped by an earlier fault")
        if self.pool.is_stream and self.pool.latest_epoch != self.number:
            raise RuntimeError(
                "a later iterator of this DataLoader has restarted the stream in its persistent "
                "workers; use another DataLoader for it, or persistent_workers=False"
            )

    def __iter__(self) -> Iterator[Any]:
        return self

    def __next__(self) -> Any:
        if self.has_ended:
            raise StopIteration
        if os.getpid() != self.pool.owner:
            raise RuntimeError("this DataLoader iterator belongs to the process that made it")
        with self.pool.lock:
            self._check_pool()
            self.pool.is_changing = True
            kind, value = self._next_answer()
            self.pool.is_changing = False
        if kind == BATCH:
            return value
        if kind == FAILURE:  # the workers go on, since the caller may ask for the next batch
            try:
                raise value
            finally:
                del value  # or a cycle through its traceback would keep them for longer
        if not self.loader.persistent_workers:
            self.pool.close()
        raise StopIteration
