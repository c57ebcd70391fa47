"""Errors that kernels find. A kernel notes one and carries on; the next synchronisation raises."""

from __future__ import annotations

import struct
from functools import cache

from .. import _core
from ._devices import driver

_LAYOUT = struct.Struct("i3q")  # Fault in kernels/operands.cuh
# By operation, class and message. A code is a position here, counted from 1.
_CODES: dict[tuple[str | None, type[Exception], str], int] = {}


@cache
def _record() -> tuple[int, memoryview]:
    block = driver().allocate_pinned(_LAYOUT.size)
    memory = memoryview(block).cast("B")[: _LAYOUT.size]
    memory[:] = bytes(_LAYOUT.size)
    return block.ptr, memory


def fault_words(kind: type[Exception], message: str) -> tuple[int, int]:
    """What a kernel needs to report an error. The message may hold {} for each of its details."""
    key = (_core.current_operation(), kind, message)
    return _record()[0], _CODES.setdefault(key, len(_CODES) + 1)


def raise_pending() -> None:
    if not _CODES:
        return
    memory = _record()[1]
    if not _LAYOUT.unpack(memory)[0]:
        return
    driver().synchronize()  # a kernel on another stream may be half way through its report
    code, *details = _LAYOUT.unpack(memory)
    memory[:] = bytes(_LAYOUT.size)
    operation, kind, message = list(_CODES)[code - 1]
    raise kind(f"in an earlier {operation}() on the GPU: {message.format(*details)}")
