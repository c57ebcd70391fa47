"""How much of a GPU's memory is in use."""

from __future__ import annotations

from .. import _core
from .._base.devices import usable_gpus
from .._base.errors import OutOfMemoryError
from .._dispatch.annotations import Device
from ._devices import DeviceLike, driver, gpu, is_initialized
from ._devices import device as on_device
from ._holding import release_finished

# The pool shrinks only when it is emptied, so that is when its peak has to be noted.
_most_reserved: dict[Device, int] = {}


def out_of_memory(device: Device, nbytes: int) -> OutOfMemoryError:
    free, total = mem_get_info(device)
    return OutOfMemoryError(
        f"CUDA out of memory: cannot allocate {nbytes:,} bytes on {device}, which has {free:,} of "
        f"{total:,} free; tensors hold {memory_allocated(device):,}"
    )


def mem_get_info(device: DeviceLike = None) -> tuple[int, int]:
    """A GPU's free and total bytes, as its driver sees them."""
    with on_device(gpu(device)):
        return driver().free_and_total_bytes()


def memory_allocated(device: DeviceLike = None) -> int:
    """The bytes that tensors hold."""
    return _core.storage_bytes(gpu(device), False)[0] if is_initialized() else 0


def max_memory_allocated(device: DeviceLike = None) -> int:
    """The most that memory_allocated() has been since the peaks were reset."""
    return _core.storage_bytes(gpu(device), False)[1] if is_initialized() else 0


def memory_reserved(device: DeviceLike = None) -> int:
    """The bytes that the pool has taken from the driver, in use or not."""
    if not is_initialized():
        return 0
    with on_device(gpu(device)):
        return driver().reserved_bytes()


def max_memory_reserved(device: DeviceLike = None) -> int:
    """The most that memory_reserved() has been since the peaks were reset."""
    earlier = _most_reserved.get(gpu(device), 0) if is_initialized() else 0
    return max(earlier, memory_reserved(device))


def reset_peak_memory_stats(device: DeviceLike = None) -> None:
    """Start the peaks again from the present use."""
    _core.storage_bytes(gpu(device), True)
    _most_reserved.pop(gpu(device), None)


def memory_stats(device: DeviceLike = None) -> dict[str, int]:
    """The four figures above, under PyTorch's keys."""
    return {
        "allocated_bytes.all.current": memory_allocated(device),
        "allocated_bytes.all.peak": max_memory_allocated(device),
        "reserved_bytes.all.current": memory_reserved(device),
        "reserved_bytes.all.peak": max_memory_reserved(device),
    }


def empty_cache() -> None:
    """Give the memory that no tensor holds back to the driver."""
    release_finished(wait=True)
    for device in {gpu(device) for device in usable_gpus}:
        _most_reserved[device] = max_memory_reserved(device)
        with on_device(device):
            driver().release_cached()
