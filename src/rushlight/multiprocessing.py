"""Python's multiprocessing, with tensors sent through shared memory, and spawn()."""

from __future__ import annotations

import multiprocessing
import os
import signal
import sys
import threading
import time
import traceback
from collections.abc import Callable
from multiprocessing import *  # noqa: F403
from multiprocessing.connection import wait
from typing import Any

from ._base import sharing
from ._base.processes import end_all, signal_name

sharing.shares_what_is_sent = True
_TERMINATION_SECONDS = 30  # for a handler of SIGTERM to save its work


class ProcessException(Exception):
    """One of the processes of spawn() failed."""

    def __init__(self, msg: str, error_index: int, error_pid: int) -> None:
        super().__init__(msg)
        self.error_index, self.error_pid = error_index, error_pid
        self.msg, self.pid = msg, error_pid

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.msg, self.error_index, self.error_pid)


class ProcessRaisedException(ProcessException):
    """It raised an exception, whose traceback is the message."""


class ProcessExitedException(ProcessException):
    """It was killed, or exited with a status other than 0."""

    def __init__(
        self,
        msg: str,
        error_index: int,
        error_pid: int,
        exit_code: int,
        signal_name: str | None = None,
    ) -> None:
        super().__init__(msg, error_index, error_pid)
        self.exit_code, self.signal_name = exit_code, signal_name

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (*super().__reduce__()[1], self.exit_code, self.signal_name)


def _end_with_parent() -> None:
    parent: Any = multiprocessing.parent_process()
    parent.join()
    os.kill(os.getpid(), signal.SIGINT)


def _run(function: Callable[..., object], index: int, args: tuple[Any, ...], failures: Any) -> None:
    threading.Thread(target=_end_with_parent, daemon=True).start()
    try:
        function(index, *args)
    except Exception:
        text = traceback.format_exc().encode(errors="backslashreplace")
        failures.send((time.monotonic(), text[-30_000:]))  # no more than a pipe holds unread
        sys.exit(1)


class ProcessContext:
    """The processes of one spawn()."""

    def __init__(self, processes: list[Any], failures: list[Any]) -> None:
        self.processes, self._failures = processes, failures

    def pids(self) -> list[int]:
        """Their process ids."""
        return [process.pid for process in self.processes]

    def join(self, timeout: float | None = None, grace_period: float | None = None) -> bool:
        """Wait for one to end, and say whether all have. If one failed, end the rest and raise.

        The rest have `grace_period` seconds to end by themselves, and as long again after SIGTERM.
        """
        if running := {p.sentinel: p for p in self.processes if p.exitcode is None}:
            for sentinel in wait(list(running), timeout):
                running[sentinel].join()
        for index, failed in enumerate(self.processes):
            if not (code := failed.exitcode):
                continue
            deadline = time.monotonic() + (grace_period or 0)
            for process in self.processes:
                process.join(max(deadline - time.monotonic(), 0))
            end_all(self.processes, _TERMINATION_SECONDS if grace_period is None else grace_period)
            if code == 1 and self._failures[index][0].poll():
                raise self._first_raised()
            name = signal_name(code)
            how = f"signal {name}" if name else f"exit code {code}"
            message = f"process {index} terminated with {how}"
            raise ProcessExitedException(message, index, failed.pid, code, name)
        return all(process.exitcode == 0 for process in self.processes)

    def _first_raised(self) -> ProcessRaisedException:
        """The others may have raised only because that one left them."""
        pipes = enumerate(receiver for receiver, _ in self._failures)
        (_, text), index = min((pipe.recv(), index) for index, pipe in pipes if pipe.poll())
        message = f"process {index} raised:\n{text.decode(errors='ignore')}"
        return ProcessRaisedException(message, index, self.processes[index].pid)


def spawn(
    fn: Callable[..., object],
    args: tuple[Any, ...] = (),
    nprocs: int = 1,
    join: bool = True,
    daemon: bool = False,
    start_method: str = "spawn",
) -> ProcessContext | None:
    """Run fn(index, *args) in `nprocs` new processes. If one fails, the others are ended."""
    starter: Any = multiprocessing.get_context(start_method)
    failures = [starter.Pipe(duplex=False) for _ in range(nprocs)]
    processes = [
        starter.Process(target=_run, args=(fn, index, args, pipe[1]), daemon=daemon)
        for index, pipe in enumerate(failures)
    ]
    for process in processes:
        process.start()
    context = ProcessContext(processes, failures)
    while join and not context.join():
        pass
    return None if join else context


start_processes = spawn
