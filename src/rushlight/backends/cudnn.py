"""Switches for cuDNN, which takes convolutions and attention on a GPU if it is `enabled`.

`allow_tf32` lets float32 convolutions round their factors. `deterministic` rules out engines whose
results vary. `benchmark` lets cuDNN take longer over its choice of an engine.
"""

from __future__ import annotations

import contextlib
import sys
from collections.abc import Iterator
from types import ModuleType

from .._base import late
from .._base.settings import gpu_switch
from ..cuda import is_available as _has_gpu

enabled: bool
allow_tf32: bool
benchmark: bool
deterministic: bool


class _WithSwitches(ModuleType):
    enabled, allow_tf32 = gpu_switch("enabled"), gpu_switch("allow_tf32")
    benchmark, deterministic = gpu_switch("benchmark"), gpu_switch("deterministic")


_module = sys.modules[__name__]
_module.__class__ = _WithSwitches


def is_available() -> bool:
    """Whether there is a GPU, and nvidia-cudnn-frontend is installed."""
    return _has_gpu() and late.driver().cudnn() is not None


def version() -> int | None:
    """As 91200 for 9.12.0; None without cuDNN."""
    return late.driver().cudnn().backend_version() if is_available() else None


@contextlib.contextmanager
def flags(
    enabled: bool = False,
    benchmark: bool = False,
    *,
    deterministic: bool = False,
    allow_tf32: bool = True,
) -> Iterator[None]:
    """A block with these switches, for the whole process."""
    wanted = {"enabled": enabled, "benchmark": benchmark}
    wanted |= {"deterministic": deterministic, "allow_tf32": allow_tf32}
    before = {name: getattr(_module, name) for name in wanted}
    try:
        for name, value in wanted.items():
            setattr(_module, name, value)
        yield
    finally:
        for name, value in before.items():
            setattr(_module, name, value)
