"""Waiting for other ranks, and noticing one that has exited.

MPI would leave a rank that exits waiting in MPI_Finalize, and the others in their calls.
"""

from __future__ import annotations

import atexit
import os
import threading
import time
import zlib
from collections import Counter
from collections.abc import Callable
from typing import Any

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


class DistError(RuntimeError):
    """A call between ranks failed, or timed out."""


def enter(world: Any) -> None:
    global _control, _owner
    if _control is None:
        _control, _owner = world.Dup(), os.getpid()


def exited_ranks() -> dict[int, tuple[float, Counter[GroupKey]]]:
    with _reading:
        while message := _control.improbe(tag=_FAREWELL_TAG):
            rank, started = message.recv()
            _farewells[rank] = time.monotonic(), started
        return dict(_farewells)


@atexit.register  # at import, so that it runs after any handler that uses this package
def _say_farewell() -> None:
    if os.getpid() != _owner:
        return
    from mpi4py import MPI

    if MPI.Is_finalized():
        return
    others = set(range(_control.Get_size())) - {_control.Get_rank(), *exited_ranks()}
    farewell = _control.Get_rank(), collectives_started
    sends = [_control.isend(farewell, rank, _FAREWELL_TAG) for rank in others]
    deadline = time.monotonic() + _SPIN_SECONDS
    while not MPI.Request.Testall(sends) and time.monotonic() < deadline:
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
    from mpi4py import MPI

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
