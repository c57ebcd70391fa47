"""A thread that polls the calls that nobody waits for, since MPI moves data only when polled."""

from __future__ import annotations

import atexit
import queue
import threading
import time
from collections.abc import Callable

_NAP_SECONDS = 2e-4

# Each says whether its transfers have ended. It keeps alive the memory whose addresses MPI has.
_polls: queue.SimpleQueue[Callable[[], bool] | None] = queue.SimpleQueue()
_starting = threading.Lock()
_thread: threading.Thread | None = None


def _poll_in_turn() -> None:
    while (has_ended := _polls.get()) is not None:
        if not has_ended():
            _polls.put(has_ended)
            time.sleep(_NAP_SECONDS)


def _stop(thread: threading.Thread) -> None:
    """No thread may be inside MPI when it is finalised."""
    _polls.put(None)
    thread.join()


def keep_going(has_ended: Callable[[], bool]) -> None:
    global _thread
    _polls.put(has_ended)
    with _starting:
        if _thread is None:
            _thread = threading.Thread(target=_poll_in_turn, name="rushlight-mpi", daemon=True)
            _thread.start()
            atexit.register(_stop, _thread)
