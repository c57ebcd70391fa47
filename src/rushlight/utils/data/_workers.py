"""Worker processes that make batches ahead of need."""

from __future__ import annotations

import contextlib
import multiprocessing
import os
import pickle
import random
import signal
import time
import traceback
import weakref
from collections import deque
from collections.abc import Iterator
from multiprocessing.connection import Connection, wait
from typing import Any

from ..._numpy import seed_global_stream
from ..._settings import set_num_threads
from ...random import manual_seed
from . import _transport
from ._fetching import Fetcher, WorkerInfo, this_worker

_BATCH, _END, _FAILURE = range(3)
_GRACE_SECONDS = 2  # for a worker to finish by itself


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


def _serve(
    connection: Connection, fetcher: Fetcher, number: int, count: int, base_seed: int, prepare: Any
) -> None:
    """A task is an epoch, a serial number and the indices. None, or the parent's death, ends it."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent decides what Ctrl-C ends
    set_num_threads(1)
    _seed_everything(base_seed, number)
    this_worker.append(WorkerInfo(number, count, base_seed + number, fetcher.dataset))
    parent, started = multiprocessing.parent_process(), None
    assert parent is not None
    with contextlib.suppress(EOFError, ConnectionError):
        while parent.sentinel not in wait([connection, parent.sentinel]):
            if (task := connection.recv()) is None:
                return
            epoch, serial, indices = task
            try:
                if started is None and prepare:
                    prepare(number)
                if started != epoch:
                    fetcher.start()
                    started = epoch
                kind, packed = _BATCH, _transport.pack(fetcher.fetch(indices))
            except Exception as error:
                has_ended = isinstance(error, StopIteration) and getattr(fetcher, "stream", None)
                kind = _END if has_ended else _FAILURE
                packed = _transport.pack(_portable(error, number))
            _transport.send(connection, (epoch, serial, kind), *packed)


def _stop(
    owner: int, processes: list[Any], connections: list[Connection], grace: float = _GRACE_SECONDS
) -> None:
    if os.getpid() != owner:  # a forked child holds a copy of the pool
        return
    for connection in connections:
        with contextlib.suppress(OSError):
            os.set_blocking(connection.fileno(), False)
            connection.send(None)
        connection.close()
    deadline = time.monotonic() + grace
    for process in processes:
        process.join(max(deadline - time.monotonic(), 0))
        process.kill()
        process.join()


class Pool:
    """The processes. They stop when it is closed or collected, or when this process ends."""

    def __init__(self, loader: Any, fetcher: Fetcher, base_seed: int) -> None:
        self.processes: list[Any] = []
        self.connections: list[Connection] = []
        self.close = weakref.finalize(self, _stop, os.getpid(), self.processes, self.connections)
        self.epoch, context = 0, loader.multiprocessing_context or multiprocessing
        for number in range(loader.num_workers):
            ours, theirs = context.Pipe()
            settings = fetcher, number, loader.num_workers, base_seed, loader.worker_init_fn
            process = context.Process(target=_serve, args=(theirs, *settings), daemon=True)
            with theirs:
                process.start()
            self.processes.append(process)
            self.connections.append(ours)

    def _give_up(self, reason: str) -> RuntimeError:
        _stop(os.getpid(), self.processes, self.connections, 0)
        self.close.detach()
        return RuntimeError(reason)

    def _died(self, number: int) -> RuntimeError:
        process = self.processes[number]
        process.join(_GRACE_SECONDS)
        code = process.exitcode or 0
        how = f"exited with status {code}"
        if code < 0:
            how = f"was killed by {signal.Signals(-code).name}"
        return self._give_up(
            f"DataLoader worker {number} (pid {process.pid}) exited unexpectedly: it {how}"
        )

    def assign(self, number: int, serial: int, indices: Any) -> None:
        try:
            self.connections[number].send((self.epoch, serial, indices))
        except ConnectionError:
            raise self._died(number) from None

    def collect(self, timeout: float) -> tuple[int, int, Any]:
        """The next answer of this epoch, from any worker: its serial number, kind and value."""
        sources: list[Any] = [*self.connections, *[process.sentinel for process in self.processes]]
        while ready := wait(sources, timeout or None):
            number = min(map(sources.index, ready))
            try:
                if number >= len(self.processes):  # a sentinel, and no answer is waiting
                    raise EOFError
                epoch, *answer = _transport.receive(self.connections[number])
            except (EOFError, ConnectionError):
                raise self._died(number % len(self.processes)) from None
            if epoch == self.epoch:
                return tuple(answer)
        raise self._give_up(f"DataLoader timed out after {timeout} seconds")


class Epoch:
    """One pass over the data. Tasks go to the workers in turn, a few ahead for each."""

    def __init__(self, loader: Any, pool: Pool, tasks: Iterator[Any]) -> None:
        self.loader, self.pool, self.tasks = loader, pool, enumerate(tasks)
        self.turns = deque(range(loader.num_workers))  # of those whose streams have not ended
        self.worker_of: dict[int, int] = {}  # by serial number, oldest first
        self.answers: dict[int, tuple[int, Any]] = {}
        pool.epoch += 1
        for _ in range(loader.prefetch_factor * loader.num_workers):
            self._assign()

    def _assign(self) -> None:
        if not self.turns or (task := next(self.tasks, None)) is None:
            return
        number = self.turns[0]
        if not self.loader.in_order:
            number = min(self.turns, key=list(self.worker_of.values()).count)
        self.turns.rotate(-1)
        self.worker_of[task[0]] = number
        self.pool.assign(number, *task)

    def __iter__(self) -> Iterator[Any]:
        return self

    def __next__(self) -> Any:
        while self.worker_of:
            if not self.pool.close.alive:
                raise RuntimeError("the DataLoader's workers were stopped by an earlier fault")
            takes_any = self.answers and not self.loader.in_order
            serial = next(iter(self.answers if takes_any else self.worker_of))
            if serial not in self.answers:
                serial, kind, value = self.pool.collect(self.loader.timeout)
                self.answers[serial] = kind, value
                continue
            kind, value = self.answers.pop(serial)
            number = self.worker_of.pop(serial)
            if kind == _END and number in self.turns:
                self.turns.remove(number)
            self._assign()
            if kind == _BATCH:
                return value
            if kind == _FAILURE:  # the workers go on, since the caller may ask for the next batch
                try:
                    raise value
                finally:
                    del value  # or a cycle through its traceback would keep them for longer
        if not self.loader.persistent_workers:
            self.pool.close()
        raise StopIteration
