"""What the extension calls: csrc/dispatch/accelerator.cpp and csrc/tensor/storage.cpp."""

from __future__ import annotations

from typing import Any

from .._core import Tensor
from .._dispatch.annotations import Device
from . import (  # noqa: F401
    _elementwise,
    _fallbacks,
    _folds,
    _indexing,
    _layers,
    _products,
    _sampling,
    _solvers,
    _sorting,
    _transfers,
)
from ._devices import device as on_device
from ._devices import driver
from ._fused import PREFIX
from ._holding import held, release_finished
from ._launching import KERNELS, Launcher
from .memory import out_of_memory

_driver = driver()
selected_gpu = _driver.selected_device


def _new_block(device: Device, nbytes: int) -> Any:
    if held:
        release_finished()
    try:
        return _driver.allocate(nbytes)
    except MemoryError:
        if not held:
            raise out_of_memory(device, nbytes) from None
    release_finished(wait=True)
    return _new_block(device, nbytes)


def allocate(device: Device, nbytes: int, old_address: int, kept: int) -> tuple[object, int]:
    if device.index != selected_gpu():
        with on_device(device):
            return allocate(device, nbytes, old_address, kept)
    block = _new_block(device, nbytes)
    if kept:
        _driver.copy(block.ptr, old_address, kept)
    return block, block.ptr


def _check_devices(device: Device, name: str, plan: tuple[int, ...], tensors: list[Tensor]) -> None:
    """Only a copy crosses devices. From the CPU, formulas take numbers and samplers a state."""
    for position, tensor in enumerate(tensors):
        is_number = len(plan) > 2 and tensor.ndim == 0
        is_state = name in _sampling.TAKE_A_STATE and position == 1
        if tensor.device is not device and not (tensor.is_cpu and (is_number or is_state)):
            raise RuntimeError(
                f"expected all tensors on one device, but one of shape {list(tensor.shape)} is on "
                f"{tensor.device} and another is on {device}"
            )


def prepare(
    device: Device, name: str, plan: tuple[int, ...], arguments: tuple[Any, ...]
) -> Launcher:
    """A formula comes with a plan."""
    if name.startswith(PREFIX):
        with on_device(device):
            return _elementwise.fused(name, arguments)
    if name != "copy":
        _check_devices(device, name, plan, [x for x in arguments if isinstance(x, Tensor)])
    with on_device(device):
        if not plan:
            return KERNELS[name](*arguments)
        if name.startswith("reduce:"):
            return _folds.reduction(name.removeprefix("reduce:"), plan, arguments)
        return _elementwise.pointwise(name, plan, arguments)


def run_on(device: Device, launcher: Launcher, arguments: tuple[Any, ...]) -> None:
    with on_device(device):
        launcher(*arguments)
