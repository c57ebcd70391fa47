"""Copies between devices, and page-locked memory."""

from __future__ import annotations

from functools import cache
from typing import Any

from .. import _core
from .._base.devices import CPU
from .._base.dtypes import uint8
from .._core import Tensor, launch_copy, new_empty, restride, strides_following
from .._dispatch.annotations import Device
from ._devices import driver, init, is_initialized
from ._elementwise import cast
from ._holding import hold, release_finished
from ._launching import Launcher, planned
from .streams import current_stream, wait_for_current_stream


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
    release_finished()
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


@cache
def _connect(device: Device, peer: Device) -> None:
    """`device` must be the selected one. Without this, a copy goes through the host's memory."""
    driver().allow_access_to(peer.index)


def _copy_between_gpus(target: Tensor, source: Tensor) -> None:
    """The copy joins one GPU's stream, and stands in the other's like work of its own."""
    here = current_stream(driver().selected_device())
    there = current_stream(source.device if target.device is here.device else target.device)
    here.wait_stream(there)
    _connect(here.device, there.device)
    driver().copy(target.data_ptr(), source.data_ptr(), target.nbytes)
    there.wait_stream(here)


def _copy_bytes(target: Tensor, source: Tensor, non_blocking: bool = False) -> None:
    on_host = source if source.is_cpu else target
    if not on_host.is_cpu:
        return _copy_between_gpus(target, source)
    driver().copy(target.data_ptr(), source.data_ptr(), target.nbytes)
    if non_blocking and is_pinned(on_host):
        release_finished()
        hold(on_host)
    elif not (non_blocking and source.is_cpu):  # the driver has already read pageable memory
        wait_for_current_stream()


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
