"""Exchanging tensors with other libraries without a copy, by the DLPack protocol."""

from __future__ import annotations

from .. import _core
from .._base import late
from .._base.devices import CPU, resolve
from .._base.devices import device as Device
from .._core import Tensor

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

__all__ = ["from_dlpack", "to_dlpack"]

_HOST, _GPU, _PINNED = 1, 2, 3
# How the protocols name the default stream, whose handle is 0.
_DEFAULT_STREAM = 1


def place_of(tensor: Tensor) -> tuple[int, int]:
    """DLPack's code for the kind of device, and the device's index."""
    if tensor.is_meta:
        raise BufferError(f"a tensor on {tensor.device} has no memory to share")
    return (_GPU, tensor.get_device()) if tensor.is_cuda else (_HOST, 0)


def _stream_number(device: Device) -> int:
    return late.current_stream(device).cuda_stream or _DEFAULT_STREAM


def _hold_back(stream: int, device: Device) -> None:
    """Make a consumer's stream wait for what has been queued here."""
    if stream != _stream_number(device):
        event = late.current_stream(device).record_event()
        with late.on_gpu(device):
            late.driver().make_wait(stream, event._native)


def cuda_array_interface(tensor: Tensor) -> dict[str, Any]:
    if not tensor.is_cuda:
        raise AttributeError(f"a tensor on {tensor.device} has no __cuda_array_interface__")
    if tensor.requires_grad or tensor.is_conj() or tensor.is_neg():
        raise RuntimeError("share tensor.detach().resolve_conj().resolve_neg() in its place")
    _core.to_capsule(tensor, *place_of(tensor), False, False)  # from now on it cannot be resized
    return {
        "version": 3,
        "shape": tuple(tensor.shape),
        "typestr": tensor.new_empty(0, device=CPU).numpy().dtype.str,
        "strides": tuple(stride * tensor.itemsize for stride in tensor.stride()),
        "data": (tensor.data_ptr(), False),
        "stream": _stream_number(tensor.device),
    }


def from_cuda_array(array: Any) -> Tensor:
    # CuPy would copy an array that is not on the selected GPU.
    address = array.__cuda_array_interface__["data"][0]
    with late.on_gpu(late.driver().device_holding(address) if address else -1):
        return from_dlpack(late.driver().as_dlpack_producer(array))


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
    if tensor.is_cpu and stream not in (None, -1):
        raise AssertionError(f"__dlpack__(): 'stream' must be None on the CPU, not {stream!r}")
    # PyTorch aborts on a negative stride, and only a versioned capsule can say "read only".
    is_versioned = bool(max_version and max_version[0] >= 1)
    is_read_only = tensor.untyped_storage()._is_read_only() and not is_versioned
    is_unfit = min(tensor.stride(), default=0) < 0 or is_read_only
    if is_unfit and copy is False:
        raise BufferError(
            "__dlpack__(): a reversed tensor, or a read-only one without max_version, needs a copy"
        )
    is_copied = bool(copy or is_unfit)
    shared = tensor.clone() if is_copied else tensor
    if tensor.is_cuda and stream != -1:
        _hold_back(stream or _DEFAULT_STREAM, tensor.device)
    return _core.to_capsule(shared, *place_of(tensor), is_versioned, is_copied)


def to_dlpack(tensor: Tensor) -> Any:
    """A capsule that gives one consumer the tensor's memory."""
    return export(tensor.detach(), -1, None, None, None)


def from_dlpack(ext_tensor: Any, *, device: Any = None, copy: bool | None = None) -> Tensor:
    """A tensor over the memory of another library's array, or of a capsule.

    copy=True gives a copy instead, and copy=False raises where one would be needed.
    """
    capsule = ext_tensor
    if hasattr(ext_tensor, "__dlpack__"):
        kind, index = ext_tensor.__dlpack_device__()
        options = {"stream": _stream_number(_device_at(kind, index))} if kind == _GPU else {}
        try:
            sharing = {"copy": False} if copy is False else {}
            capsule = ext_tensor.__dlpack__(max_version=(1, 0), **sharing, **options)
        except TypeError:  # the protocol says to ask a producer from before 1.0 again
            capsule = ext_tensor.__dlpack__(**options)
    shared = _core.from_capsule(capsule, _device_at)
    result = shared.to(device and Device(device), copy=bool(copy))
    if copy is False and result is not shared:
        raise ValueError(f"from_dlpack(): copy=False, but moving to {device} needs a copy")
    return result


def _device_at(kind: int, index: int) -> Device:
    if kind == _GPU:
        return resolve(Device("cuda", index))
    if kind not in (_HOST, _PINNED):
        raise BufferError(f"from_dlpack(): DLPack's device ({kind}, {index}) is not available")
    return CPU
