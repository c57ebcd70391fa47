"""The older home of ao.quantization."""

from typing import Any

from .ao import quantization as _home
from .ao.quantization import *  # noqa: F403

__all__ = _home.__all__


def __getattr__(name: str) -> Any:
    return getattr(_home, name)
