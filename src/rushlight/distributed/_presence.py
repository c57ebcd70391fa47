"""Waiting for other ranks, and noticing one that has exited.

MPI would leave a rank that exits waiting in MPI_Finalize, and the others in their calls.
"""

from __future__ import annotations

import atexit
import contextlib
import os
import threading
import time
import zlib
from collections import Counter
from collections.abc import Callable
from typing import Any

from ._library import mpi

_SPIN_SECONDS, _NAP_SECONDS = 1, 1e-5
_FAREWELL_TAG, _TAGS = 0, 32767  # every MPI has that many

# A group's ranks, and how many groups of the same ranks came before it.
GroupKey = tuple[tuple[int, ...], int]
collectives_started: Counter[GroupKey] = Counter()
# By rank: when it was seen to have exited, and its `collectives_started`.
_farewells: dict[int, tuple[float, Counter[GroupKey]]] = {}
_reading = threading.Lock()
_control: Any = None  # a communicator of all ranks, for this module's messages
_owner = 0
_news: Any = None  # without mpiexec: the lines that name each rank whose process ends
_ended: dict[int, float] = {}


class DistError(RuntimeError):
    """A call between ranks failed, or timed out."""


def enter(world: Any) -> None:
    global _control, _owner
    if _control is None:
        _control, _owner = world.Dup(), os.getpid()


def hear_of_exits(line: Any) -> None:
    from multiprocessing import parent_process
    from multiprocessing.util import Finalize

    global _news
    _news = line.makefile("rb", 0)
    if parent_process():  # which, if it was forked, runs no atexit handlers
        Finalize(None, _say_farewell, exitpriority=0)


def exited_ranks() -> dict[int, tuple[float, Counter[GroupKey]]]:
    with _reading:
        while message := _control.improbe(tag=_FAREWELL_TAG):
            rank, started = message.recv()
            _farewells[rank] = time.monotonic(), started
        now = time.monotonic()
        with contextlib.suppress(OSError):
            if _news and (heard := _news.read(1 << 20)):
                _ended.update(dict.fromkeys(map(int, heard.split()), now))
        # A farewell may still be on its way.
        killed = {
            rank: (when, Counter[GroupKey]()) for rank, when in _ended.items() if when < now - 1
        }
        return killed | _farewells


@atexit.register  # at import, so that it runs after any handler that uses this package
def _say_farewell() -> None:
    global _owner
    if os.getpid() != _owner:
        return
    MPI, _owner = mpi(), 0
    if MPI.Is_finalized():
        return
    others = set(range(_control.Get_size())) - {_control.Get_rank(), *exited_ranks()}
    farewell = _control.Get_rank(), collectives_started
    sends = [_control.isend(farewell, rank, _FAREWELL_TAG) for rank in others]
    deadline = time.monotonic() + _SPIN_SECONDS
    # Without MPI_Finalize, the others may still need this rank to poll for what it has sent.
    while time.monotonic() < deadline:
        if MPI.Request.Testall(sends) and not (_news and others - exited_ranks().keys()):
            break
        time.sleep(_NAP_SECONDS)


def wait_until(
    has_happened: Callable[[], bool],
    name: str,
    ranks: list[int],
    seconds: float,
    deserters: Callable[[], list[int]],
) -> None:
    """`deserters` gives the ranks that have exited without doing their part."""
    start = time.monotonic()
    while not has_happened():
        if (waited := time.monotonic() - start) > seconds:
            raise DistError(
                f"{name}() timed out after {seconds:g} s on rank {_control.Get_rank()}: one of the "
                f"ranks {ranks!r:.200} has not joined it"
            )
        # MPI moves data only while it is polled, so only a long wait sleeps, and briefly.
        if waited < _SPIN_SECONDS:
            os.sched_yield()
            continue
        if (gone := deserters()) and not has_happened():
            raise DistError(
                f"{name}() cannot finish on rank {_control.Get_rank()}: rank {gone[0]} has exited"
            )
        time.sleep(_NAP_SECONDS)


def tag_of(key: GroupKey) -> int:
    """Keeps apart the messages of groups that are being made at the same time."""
    return 1 + zlib.crc32(repr(key).encode()) % _TAGS


def meet(name: str, key: GroupKey, seconds: float) -> None:
    """Return once all of a new group's ranks are here. MPI's own way to make one has no timeout."""
    MPI = mpi()
    members, tag = list(key[0]), tag_of(key)
    leader, *followers = members

    def exchange(post: Any, peers: list[int]) -> None:
        requests = [post([None, MPI.BYTE], peer, tag) for peer in peers]
        wait_until(lambda: MPI.Request.Testall(requests), name, members, seconds, deserters)

    def deserters() -> list[int]:
        return [rank for rank in exited_ranks() if rank in members]

    # Twice, since the first message may be from a rank that has given up since.
    for _ in range(2):
        if _control.Get_rank() == leader:
            exchange(_control.Irecv, followers)
            exchange(_control.Isend, followers)
        else:
            exchange(_control.Isend, [leader])
            exchange(_control.Irecv, [leader])
