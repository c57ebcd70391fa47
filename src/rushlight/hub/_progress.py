"""A progress bar: tqdm's where that is installed, and otherwise a count."""

from __future__ import annotations

import sys
from typing import Any, Self


class _Counter:
    """As much of tqdm as a download needs. It takes no styling."""

    def __init__(self, total: int | None = None, disable: bool = False, **style: Any) -> None:
        self.total, self.disable, self.n, self._shown = total, disable, 0, ""

    def update(self, n: int = 1) -> None:
        self.n += n
        text = f"{100 * self.n // self.total}%" if self.total else f"{self.n >> 20} MB"
        if not self.disable and text != self._shown:
            print(f"\r{text}", end="", file=sys.stderr, flush=True)
            self._shown = text

    def close(self) -> None:
        if self._shown:
            print(file=sys.stderr)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


try:
    from tqdm import tqdm  # type: ignore[import-untyped]
except ImportError:
    tqdm = _Counter
