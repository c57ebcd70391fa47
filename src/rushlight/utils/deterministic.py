"""Whether use_deterministic_algorithms() also fills uninitialised memory."""

from __future__ import annotations

import sys
from types import ModuleType

from .._base import settings

fill_uninitialized_memory: bool


class _Switches(ModuleType):
    @property
    def fill_uninitialized_memory(self) -> bool:
        return settings._deterministic["fills"]

    @fill_uninitialized_memory.setter
    def fill_uninitialized_memory(self, mode: bool) -> None:
        settings.set_deterministic(fills=bool(mode))


sys.modules[__name__].__class__ = _Switches
