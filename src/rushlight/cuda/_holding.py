"""Memory that nothing refers to any more, but that queued work still uses.

The pool would hand a block straight to later work on the stream that allocated it. So a block that
another stream has used is held until an event says that the use is over. The host never waits.
"""

from __future__ import annotations

from collections import deque
from typing import Any

from .. import _core
from .._core import Tensor
from .._dispatch.annotations import Device
from ._devices import device as on_device
from ._devices import driver

_MOST_ASKED = 4  # unfinished events that one allocation looks at
held: deque[tuple[Any, object]] = deque()


def hold(memory: object, stream: Any = None) -> None:
    """Until the current GPU's `stream`, by default its current one, has done what is queued."""
    (event := driver().new_event()).record(stream)
    held.append((event, memory))


def release_finished(wait: bool = False) -> None:
    unfinished: list[tuple[Any, object]] = []
    while len(unfinished) < _MOST_ASKED:
        try:
            entry = held.popleft()
        except IndexError:
            break
        if wait:
            entry[0].synchronize()
        elif not entry[0].done:
            unfinished.append(entry)
    held.extend(unfinished)  # last, so that a busy stream does not hide an idle one's blocks


class _UsedElsewhere:
    """Stands between a storage and its block."""

    def __init__(self) -> None:
        self.block: object = None
        self.streams: set[tuple[Device, Any]] = set()

    def __del__(self) -> None:
        for device, stream in self.streams:
            with on_device(device):
                hold(self.block, stream)


def note_use(tensor: Tensor, device: Device, stream: Any) -> None:
    owner = _UsedElsewhere()
    owner.block = _core.exchange_owner(tensor.untyped_storage(), owner)
    if isinstance(earlier := owner.block, _UsedElsewhere):
        _core.exchange_owner(tensor.untyped_storage(), owner := earlier)
    owner.streams.add((device, stream))
