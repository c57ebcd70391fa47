"""Copies between devices, and page-locked memory."""

from __future__ import annotations

from collections import deque
from typing import Any

from .. import _core
from .._base.devices import CPU
from .._base.dtypes import uint8
from .._core import Tensor, launch_copy, new_empty, restride, strides_following
from ._devices import driver, init, is_initialized
from ._elementwise import cast
from ._launching import Launcher, planned
from .streams import wait_for

# Page-locked tensors that a copy may still be using, each with the event that follows that copy.
_in_flight: deque[tuple[Any, Tensor]] = deque()


def is_pinned(tensor: Tensor) -> bool:
    has_memory = tensor.is_cpu and tensor.untyped_storage().nbytes() > 0
    return (
        has_memory and is_initialized() and driver().is_pinned(tensor.untyped_storage().data_ptr())
    )


def pinned(tensor: Tensor) -> Tensor:
    """A copy in page-locked memory."""
    if not tensor.is_cpu:
        raise RuntimeError(f"only a tensor on the CPU can be pinned, not one on {tensor.device}")
    init()
    size = max(tensor.nbytes, tensor.itemsize)
    memory = _core.from_buffer(memoryview(driver().allocate_pinned(size))[:size], uint8)
    place = restride(memory, tensor.shape, strides_following(tensor), 0, tensor.dtype)
    return place.copy_(tensor)


def _moving_strides(tensor: Tensor) -> list[int]:
    return [stride for size, stride in zip(tensor.shape, tensor.stride()) if size > 1]


def _is_plain(tensor: Tensor) -> bool:
    """Whether its bytes are one run, and mean what they say."""
    is_forward = min(_moving_strides(tensor), default=0) >= 0
    return is_forward and _core.is_dense(tensor) and not (tensor.is_conj() or tensor.is_neg())


def _like(model: Tensor, device: Any) -> Tensor:
    return new_empty(model.shape, model.dtype, device, strides_following(model))


def _copy_bytes(target: Tensor, source: Tensor, non_blocking: bool = False) -> None:
    on_host = source if source.is_cpu else target
    if not on_host.is_cpu:  # two GPUs, whose streams know nothing of each other
        wait_for(source.device)
    driver().copy(target.data_ptr(), source.data_ptr(), target.nbytes)
    is_locked = is_pinned(on_host)
    if is_locked and non_blocking:
        while _in_flight and _in_flight[0][0].done:
            _in_flight.popleft()
        (event := driver().new_event()).record()
        _in_flight.append((event, on_host))
    elif is_locked or not source.is_cpu:  # the driver has already read pageable memory
        wait_for(_core.current_accelerator())


def _by_stages(target: Tensor, source: Tensor, non_blocking: bool = False) -> None:
    """Casts and broadcasts happen on a GPU, where they cost least."""
    if target.is_cpu:
        ready = _like(target, source.device)
        launch_copy(ready, source)
        arrival = target if _is_plain(target) else _like(target, CPU)
        _copy_bytes(arrival, ready, non_blocking and arrival is target)
    else:
        if not _is_plain(source):
            launch_copy(ready := _like(source, source.device), source)
            source = ready
        _copy_bytes(arrival := _like(source, target.device), source, non_blocking)
    if arrival is not target:
        launch_copy(target, arrival)


@planned("copy")
def _copy(target: Tensor, source: Tensor, non_blocking: bool = False) -> Launcher:
    if target.numel() == 0:
        return lambda *arguments: None
    if target.device is source.device or (source.is_cpu and source.numel() == 1):
        run = cast(target, source)
        return lambda target, source, *_: run(target, source)
    layouts = [(x.dtype, x.numel(), _moving_strides(x)) for x in (target, source)]
    is_direct = layouts[0] == layouts[1] and _is_plain(target) and _is_plain(source)
    return _copy_bytes if is_direct else _by_stages
