"""What the extension calls: csrc/dispatch/accelerator.cpp and csrc/tensor/storage.cpp."""

from __future__ import annotations

from typing import Any

from .. import _core
from .._core import Tensor
from .._dispatch.annotations import Device
from . import (  # noqa: F401
    _elementwise,
    _fallbacks,
    _folds,
    _indexing,
    _products,
    _sampling,
    _solvers,
    _sorting,
    _transfers,
)
from ._devices import device as on_device
from ._devices import driver
from ._launching import KERNELS, Launcher
from .memory import out_of_memory

_driver = driver()


def allocate(device: Device, nbytes: int, old_address: int, kept: int) -> tuple[object, int]:
    if device is not _core.current_accelerator():
        with on_device(device):
            return allocate(device, nbytes, old_address, kept)
    try:
        block = _driver.allocate(nbytes)
    except MemoryError:
        raise out_of_memory(device, nbytes) from None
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
