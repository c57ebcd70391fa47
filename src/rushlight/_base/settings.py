"""Process-wide settings: the default dtype, threads and denormals."""

from __future__ import annotations

from .. import _core
from .dtypes import dtype

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

_interop_threads: int | None = None
_deterministic = {"mode": False, "warn_only": False, "fills": True}
_matmul_precision = "highest"
_warns_always = False
# What backends.cuda.matmul and backends.cudnn set.
gpu_switches = {
    "allow_fp16_reduced_precision_reduction": True,
    "allow_bf16_reduced_precision_reduction": True,
    "enabled": False,
    "allow_tf32": False,
    "benchmark": False,
    "deterministic": False,
}


class changed(_core.Switch):
    """A context in which each of _core's settings has the value that it is paired with."""

    def __init__(self, *changes: tuple[Callable[[Any], Any], Any]) -> None:
        self._changes = changes


def get_default_dtype() -> dtype:
    """The dtype that Python floats and the factories give."""
    return _core.default_dtype()


def set_default_dtype(d: dtype, /) -> None:
    """Choose the floating point dtype that Python floats and the factories give."""
    if not isinstance(d, dtype) or not d.is_floating_point or d.itemsize < 2:
        raise TypeError(f"set_default_dtype(): expected a floating point dtype, not {d!r}")
    _core.default_dtype(d)


def _checked_count(operation: str, count: int) -> int:
    if isinstance(count, bool) or not hasattr(count, "__index__") or count <= 0:
        raise RuntimeError(f"{operation}(): expected a positive integer, not {count!r}")
    return count.__index__()


def get_num_threads() -> int:
    """How many threads share a large operator."""
    return _core.thread_count()


def set_num_threads(count: int, /) -> None:
    """Choose how many threads share a large operator. Results do not depend on it."""
    _core.thread_count(_checked_count("set_num_threads", count))


def get_num_interop_threads() -> int:
    """The most threads that may run operators side by side, on the library's own initiative."""
    return _interop_threads or _core.thread_count()


def set_num_interop_threads(count: int, /) -> None:
    """Set that limit. Operators run only when they are called, so any limit is kept."""
    global _interop_threads
    _interop_threads = _checked_count("set_num_interop_threads", count)


def set_flush_denormal(mode: bool, /) -> bool:
    """Choose whether numbers too small to be normal count as zero. True if the processor can."""
    return _core.set_flush_denormal(mode)


def use_deterministic_algorithms(mode: bool, *, warn_only: bool = False) -> None:
    """Ask for results that repeat from run to run, as those of every CPU operator do.

    Uninitialised memory is then filled with NaN, or with the largest integer. On a GPU, a scatter
    sorts its indices, and applies duplicates in order.
    """
    if not isinstance(mode, bool) or not isinstance(warn_only, bool):
        raise TypeError(f"use_deterministic_algorithms(): expected bools: {mode!r}, {warn_only!r}")
    set_deterministic(mode=mode, warn_only=warn_only)


def set_deterministic(**settings: bool) -> None:
    if not settings.items() <= _deterministic.items():
        _deterministic.update(settings)
        _core.forget_recordings()


def fills_new_memory() -> bool:
    return _deterministic["mode"] and _deterministic["fills"]


def are_deterministic_algorithms_enabled() -> bool:
    """What use_deterministic_algorithms() was last given as `mode`."""
    return _deterministic["mode"]


def is_deterministic_algorithms_warn_only_enabled() -> bool:
    """What use_deterministic_algorithms() was last given as `warn_only`."""
    return _deterministic["warn_only"]


def set_deterministic_debug_mode(debug_mode: int | str) -> None:
    """The same setting as a level: 0 or "default", 1 or "warn", 2 or "error"."""
    levels: dict[int | str, int] = {"default": 0, "warn": 1, "error": 2, 0: 0, 1: 1, 2: 2}
    if debug_mode not in levels:
        raise RuntimeError(f"set_deterministic_debug_mode(): {debug_mode!r} is not a level")
    use_deterministic_algorithms(levels[debug_mode] > 0, warn_only=levels[debug_mode] == 1)


def get_deterministic_debug_mode() -> int:
    """The level of use_deterministic_algorithms()."""
    return (2 - _deterministic["warn_only"]) * _deterministic["mode"]


def set_float32_matmul_precision(precision: str) -> None:
    """Allow float32 products to lose precision. Only a GPU takes the offer, with TF32."""
    global _matmul_precision
    if precision not in ("highest", "high", "medium"):
        raise RuntimeError(
            f"set_float32_matmul_precision(): {precision!r} is not highest, high or medium"
        )
    _matmul_precision = precision


def get_float32_matmul_precision() -> str:
    """The least precision that float32 products may have."""
    return _matmul_precision


def gpu_switch(name: str) -> property:
    def change(owner: object, value: bool) -> None:
        if gpu_switches[name] != bool(value):
            gpu_switches[name] = bool(value)
            _core.forget_recordings()

    return property(lambda owner: gpu_switches[name], change)


def set_warn_always(b: bool, /) -> None:
    """Ask for every warning, not only the first of a kind. Python's filters alone hide any."""
    global _warns_always
    _warns_always = b


def is_warn_always_enabled() -> bool:
    """What set_warn_always() was last given."""
    return _warns_always
