"""Which GPUs there are, and which is current."""

from __future__ import annotations

import contextlib
import importlib
import threading
from functools import cache
from types import SimpleNamespace
from typing import Any

from .. import _core
from .._base.devices import GPUS, resolve, usable_gpus
from .._base.devices import device as Device

DeviceLike = Device | str | int | None


@cache
def _driver_or_absence() -> Any:
    try:
        return importlib.import_module("rushlight.cuda._driver")
    except (RuntimeError, ImportError) as error:
        return str(error)


def driver() -> Any:
    if isinstance(found := _driver_or_absence(), str):
        raise RuntimeError(found)
    return found


@cache
def _count(found: Any) -> int:
    return 0 if isinstance(found, str) else min(found.device_count(), len(GPUS))


def device_count() -> int:
    """The number of GPUs that can hold tensors."""
    return _count(_driver_or_absence())


def is_available() -> bool:
    """Whether tensors can be put on a GPU."""
    return device_count() > 0


def is_initialized() -> bool:
    """Whether anything has used a GPU yet."""
    return bool(usable_gpus)


def init() -> None:
    """Get CUDA ready now, which otherwise happens on first use."""
    gpu(None)


def check_usable(requested: Device) -> None:
    driver()
    if (requested.index or 0) >= device_count():
        raise RuntimeError(f"there is no '{requested}': the number of GPUs is {device_count()}")
    usable_gpus.add(requested)


def gpu(requested: DeviceLike) -> Device:
    """The GPU that an argument of torch.cuda's functions means."""
    if (named := Device("cuda" if requested is None else requested)).type != "cuda":
        raise ValueError(f"expected a cuda device, not '{named}'")
    return resolve(named)


class _Detour(threading.local):
    """Selecting a GPU takes memory on it. So a block does not go back to one that this thread had
    never used: the runtime stays `on` the block's GPU, and "cuda" still `means` the earlier one.
    """

    on: int | None = None
    means = 0


_detour = _Detour()


def current_gpu() -> Device:
    """The runtime keeps the choice, so that other libraries share it."""
    if device_count() < 2:
        return GPUS[0]
    _core.abandon_recording()
    index = driver().selected_device()
    return GPUS[_detour.means if index == _detour.on else index]


def current_device() -> int:
    """The index of the GPU that "cuda" means in this thread."""
    return gpu(None).index or 0


def set_device(device: DeviceLike) -> None:
    """Choose the GPU that "cuda" means in this thread. A negative index changes nothing."""
    if isinstance(device, int) and device < 0:
        return
    if (index := gpu(device).index) != driver().selected_device():
        driver().select_device(index)
    _detour.on = None


class device:
    """A block in which another GPU is current."""

    def __init__(self, device: DeviceLike) -> None:
        self._wanted, self._is_idle = device, isinstance(device, int) and device < 0

    def __enter__(self) -> None:
        if not self._is_idle:
            self._before = current_device()
            self._was_in_use = _detour.on is None and driver().has_context()
            set_device(self._wanted)

    def __exit__(self, *exception: object) -> None:
        if self._is_idle:
            return
        if self._was_in_use:
            with contextlib.suppress(RuntimeError):  # the block's own outcome matters more
                return set_device(self._before)
        selected = driver().selected_device()
        _detour.on, _detour.means = None if selected == self._before else selected, self._before


class device_of(device):
    """A block in which the GPU of a tensor is current, if it is on one."""

    def __init__(self, obj: Any) -> None:
        super().__init__(obj.device if obj.is_cuda else -1)


@cache
def _properties(index: int) -> SimpleNamespace:
    found = driver().properties(index)
    return SimpleNamespace(
        name=found["name"].decode(),
        major=found["major"],
        minor=found["minor"],
        total_memory=found["totalGlobalMem"],
        multi_processor_count=found["multiProcessorCount"],
        max_threads_per_multi_processor=found["maxThreadsPerMultiProcessor"],
        L2_cache_size=found["l2CacheSize"],
        warp_size=found["warpSize"],
    )


def get_device_properties(device: DeviceLike = None) -> SimpleNamespace:
    """A GPU's `name`, `major`, `minor`, `total_memory`, `multi_processor_count` and more."""
    return _properties(gpu(device).index)


def get_device_name(device: DeviceLike = None) -> str:
    """A GPU's model."""
    return get_device_properties(device).name


def get_device_capability(device: DeviceLike = None) -> tuple[int, int]:
    """A GPU's compute capability, such as (9, 0)."""
    found = get_device_properties(device)
    return found.major, found.minor


def is_bf16_supported(including_emulation: bool = True) -> bool:
    """Whether the current GPU computes on bfloat16; in hardware, unless `including_emulation`."""
    return is_available() and (including_emulation or get_device_capability() >= (8, 0))


def is_current_stream_capturing() -> bool:
    """False, as CUDA graphs are not implemented."""
    return False
