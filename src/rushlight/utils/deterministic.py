"""Whether use_deterministic_algorithms() also fills uninitialised memory."""

from __future__ import annotations

import sys
from types import ModuleType

from .. import _settings

fill_uninitialized_memory: bool


class _Switches(ModuleType):
    @property
    def fill_uninitialized_memory(self) -> bool:
        return _settings._deterministic["fills"]

    @fill_uninitialized_memory.setter
    def fill_uninitialized_memory(self, mode: bool) -> None:
        _settings.set_deterministic(fills=bool(mode))


sys.modules[__name__].__class__ = _Switches
