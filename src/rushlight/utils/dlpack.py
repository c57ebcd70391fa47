"""Exchanging tensors with other libraries without a copy, by the DLPack protocol."""

from __future__ import annotations

from .. import _core
from .._core import Tensor
from .._device import CPU
from .._device import device as Device

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

__all__ = ["from_dlpack", "to_dlpack"]

_HOST = (1, 0)


def place_of(tensor: Tensor) -> tuple[int, int]:
    """DLPack's code for the kind of device, and the device's index."""
    if tensor.device is not CPU:
        raise BufferError(f"a tensor on {tensor.device} has no memory to share")
    return _HOST


def export(
    tensor: Tensor,
    stream: Any,
    max_version: tuple[int, int] | None,
    dl_device: tuple[int, int] | None,
    copy: bool | None,
) -> Any:
    if tensor.requires_grad or tensor.is_conj() or tensor.is_neg():
        step = "detach" if tensor.requires_grad else "resolve_conj().resolve_neg"
        raise BufferError(f"__dlpack__(): export tensor.{step}() in place of this tensor")
    if dl_device is not None and tuple(dl_device) != place_of(tensor):
        raise BufferError(f"__dlpack__(): cannot export to the device {dl_device}")
    if stream not in (None, -1):
        raise AssertionError(f"__dlpack__(): 'stream' must be None on the CPU, not {stream!r}")
    # PyTorch aborts on a negative stride, and a consumer may write to what it is given.
    is_unfit = min(tensor.stride(), default=0) < 0 or tensor.untyped_storage()._is_read_only()
    if is_unfit and copy is False:
        raise BufferError(
            "__dlpack__(): a reversed or read-only tensor needs a copy to be exported"
        )
    is_copied, is_versioned = bool(copy or is_unfit), bool(max_version and max_version[0] >= 1)
    shared = tensor.clone() if is_copied else tensor
    return _core.to_capsule(shared, *place_of(tensor), is_versioned, is_copied)


def to_dlpack(tensor: Tensor) -> Any:
    """A capsule that gives one consumer the tensor's memory."""
    return export(tensor.detach(), None, None, None, None)


def from_dlpack(ext_tensor: Any, *, device: Any = None, copy: bool | None = None) -> Tensor:
    """A tensor over the memory of another library's array, or of a capsule.

    copy=True gives a copy instead, and copy=False refuses a `device` that would need one.
    """
    capsule = ext_tensor
    if hasattr(ext_tensor, "__dlpack__"):
        try:
            capsule = ext_tensor.__dlpack__(max_version=(1, 0))
        except TypeError:  # the protocol says to ask a producer from before 1.0 again
            capsule = ext_tensor.__dlpack__()
    shared = _core.from_capsule(capsule, _device_at)
    result = shared.to(device and Device(device), copy=bool(copy))
    if copy is False and result is not shared:
        raise ValueError(f"from_dlpack(): copy=False, but moving to {device} needs a copy")
    return result


def _device_at(kind: int, index: int) -> Device:
    if kind != _HOST[0]:
        raise BufferError(f"from_dlpack(): DLPack's device ({kind}, {index}) is not available")
    return CPU
