"""Ending child processes, and saying how one ended."""

from __future__ import annotations

import signal
import time
from typing import Any


def end_all(processes: list[Any], seconds: float) -> None:
    """Ask those that still run to end, and kill those that have not after `seconds`."""
    try:
        for process in processes:
            process.terminate()
        deadline = time.monotonic() + seconds
        for process in processes:
            process.join(max(deadline - time.monotonic(), 0))
    finally:
        for process in processes:
            process.kill()
            process.join()


def signal_name(exit_code: int) -> str | None:
    if exit_code >= 0:
        return None
    return next((known.name for known in signal.Signals if known == -exit_code), f"{-exit_code}")


def how_it_ended(exit_code: int) -> str:
    name = signal_name(exit_code)
    return f"was killed by {name}" if name else f"exited with status {exit_code}"
