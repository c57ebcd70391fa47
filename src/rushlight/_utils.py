"""How tensors are pickled and copied. Stored data names the functions in STORED, so they stay."""

from __future__ import annotations

import copy
import copyreg
from collections import OrderedDict
from contextvars import ContextVar

from . import _core
from ._base import late, layouts
from ._base.layouts import layout, strided
from ._core import Tensor
from ._tensor.functions import empty_strided
from ._tensor.numpy_bridge import from_numpy
from ._tensor.typed import TYPE_WORDS

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from ._dispatch.annotations import DType, Ints


# The reader of the checkpoint that is being unpickled, if any.
current_reader: ContextVar[Any] = ContextVar("current_reader", default=None)


def _rebuild_tensor_v3(
    storage: Any,
    storage_offset: int,
    size: Ints,
    stride: Ints,
    requires_grad: bool,
    backward_hooks: object,
    dtype: DType,
    metadata: dict[str, bool] | None = None,
) -> Tensor:
    """Hooks are never stored, so `backward_hooks` is always empty."""
    bits = metadata or {}
    if getattr(storage, "dtype", dtype) is not dtype and (reader := current_reader.get()):
        reader.note_dtype(storage.untyped(), dtype)
    view = _core.restride(
        _core.from_storage(storage.untyped(), dtype), size, stride, storage_offset
    )
    return _core.with_bits(view, bits.get("conj"), bits.get("neg")).requires_grad_(requires_grad)


def _rebuild_tensor_v2(
    storage: Any,
    storage_offset: int,
    size: Ints,
    stride: Ints,
    requires_grad: bool,
    backward_hooks: object,
    metadata: dict[str, bool] | None = None,
) -> Tensor:
    place = storage, storage_offset, size, stride
    return _rebuild_tensor_v3(*place, requires_grad, backward_hooks, storage.dtype, metadata)


def _rebuild_tensor(storage: Any, storage_offset: int, size: Ints, stride: Ints) -> Tensor:
    return _rebuild_tensor_v2(storage, storage_offset, size, stride, False, None)


def _rebuild_qtensor(
    storage: Any,
    storage_offset: int,
    size: Ints,
    stride: Ints,
    quantizer_params: tuple[Any, ...],
    requires_grad: bool,
    backward_hooks: object,
) -> Tensor:
    stored = getattr(storage.dtype, "stored", None)
    if stored is None:
        raise RuntimeError(f"a quantized tensor cannot lie in a storage of {storage.dtype}")
    codes = _rebuild_tensor_v3(storage, storage_offset, size, stride, False, None, stored)
    return late.from_codes(codes, *quantizer_params[1:])


class ScriptObject:
    """What PyTorch pickles of one of its native objects, such as a quantized LSTM's weights."""

    __module__ = "rushlight"

    def __setstate__(self, state: tuple[Any, str]) -> None:
        self.state, self.class_name = state

    def __getstate__(self) -> tuple[Any, str]:
        return self.state, self.class_name


def _rebuild_parameter(data: Tensor, requires_grad: bool, backward_hooks: object) -> Tensor:
    return late.Parameter(data, requires_grad)


def _rebuild_parameter_with_state(
    data: Tensor, requires_grad: bool, backward_hooks: object, state: Any
) -> Tensor:
    return _restore(_rebuild_parameter(data, requires_grad, backward_hooks), state)


def _rebuild_meta_tensor_no_storage(
    dtype: DType, size: Ints, stride: Ints, requires_grad: bool
) -> Tensor:
    return empty_strided(size, stride, dtype=dtype, device="meta", requires_grad=requires_grad)


def _rebuild_wrapper_subclass(
    cls: type[Tensor],
    dtype: DType,
    size: Ints,
    stride: Ints,
    storage_offset: int,
    layout: layout,
    device: Any,
    requires_grad: bool,
) -> Tensor:
    """Its attributes, which hold its data, come as its state."""
    if reader := current_reader.get():
        device = reader.moved(_core.UntypedStorage(), str(device)).device
    kind = {"dtype": dtype, "layout": layout, "device": device, "requires_grad": requires_grad}
    return late.make_wrapper_subclass(cls, size, stride, storage_offset, **kind)


def _rebuild_device_tensor_from_cpu_tensor(
    data: Tensor, dtype: DType, device: Any, requires_grad: bool
) -> Tensor:
    """From a device such as XLA's, whose tensors have no storage."""
    if data.nbytes > data.untyped_storage().nbytes():
        raise RuntimeError(f"a tensor of shape {list(data.shape)} is larger than its storage")
    if reader := current_reader.get():
        device = reader.moved(data.untyped_storage(), str(device)).device
    return data.to(device, dtype).requires_grad_(requires_grad)


def _rebuild_device_tensor_from_numpy(
    data: Any, dtype: DType, device: Any, requires_grad: bool
) -> Tensor:
    return _rebuild_device_tensor_from_cpu_tensor(from_numpy(data), dtype, device, requires_grad)


def _rebuild_sparse_tensor(layout: layout, data: tuple[Any, ...]) -> Tensor:
    reader = current_reader.get()
    return late.rebuild_sparse(layout, data, reader.once_filled if reader else lambda run: run())


def _get_layout(name: str) -> layout:
    found = vars(layouts).get(name.removeprefix("torch."))
    if not isinstance(found, layout):
        raise NotImplementedError(f"the layout {name} is not implemented")
    return found


def _element_size(dtype: DType) -> int:
    return dtype.itemsize


def _get_thnn_function_backend() -> None:
    """PyTorch 1.0 kept the result in every layer, and nothing reads it."""


def _rebuild_from_type_v2(
    rebuild: Callable[..., Tensor], cls: type[Tensor], args: tuple[Any, ...], state: Any
) -> Tensor:
    tensor = rebuild(*args)
    return _restore(tensor if type(tensor) is cls else _core.as_subclass(tensor, cls), state)


def _restore(tensor: Tensor, state: Any) -> Tensor:
    if hasattr(tensor, "__setstate__"):
        tensor.__setstate__(state)
        return tensor
    for attributes in state if isinstance(state, tuple) else (state,):  # the second holds slots
        for name, value in (attributes or {}).items():
            setattr(tensor, name, value)
    return tensor


def _reduce_elements(tensor: Tensor) -> tuple[Any, ...]:
    if hasattr(tensor, "__torch_dispatch__"):
        where = tuple(tensor.shape), tensor.stride(), tensor.storage_offset(), tensor.layout
        given = type(tensor), tensor.dtype, *where, tensor.device, tensor.requires_grad
        return _rebuild_wrapper_subclass, given
    if tensor.layout is not strided:
        return late.reduce_sparse(tensor)
    plain = tensor.data
    if min(plain.stride(), default=0) < 0:  # PyTorch could not read it
        plain = plain.clone()
    shape, strides, offset, dtype, conj, neg = _core.geometry(plain)
    if plain.is_meta:
        return _rebuild_meta_tensor_no_storage, (dtype, shape, strides, tensor.requires_grad)
    place: tuple[Any, ...] = (offset, shape, strides, tensor.requires_grad, OrderedDict())
    bits = [{name: True for name, bit in (("conj", conj), ("neg", neg)) if bit}] * (conj or neg)
    if dtype in TYPE_WORDS:
        return _rebuild_tensor_v2, (plain.storage(), *place, *bits)
    return _rebuild_tensor_v3, (plain.untyped_storage(), *place, dtype, *bits)


def state_of(tensor: Tensor) -> Any:
    if type(tensor).__getstate__ is not object.__getstate__:
        return tensor.__getstate__()
    names = copyreg._slotnames(type(tensor))  # type: ignore[attr-defined]
    slots = {name: getattr(tensor, name) for name in names if hasattr(tensor, name)}
    return (vars(tensor), slots) if slots else vars(tensor) or None


def reduce_tensor(tensor: Tensor) -> tuple[Any, ...]:
    rebuild, args = _reduce_elements(tensor)
    state = state_of(tensor)
    if type(tensor) is Tensor and state is None:
        return rebuild, args
    return _rebuild_from_type_v2, (rebuild, type(tensor), args, state)


def copy_deeply(tensor: Tensor, memo: dict[int, Any]) -> Tensor:
    """Tensors that shared a storage share its copy."""
    if not tensor.is_leaf:
        raise RuntimeError("deepcopy(): only leaves of the graph can be copied; detach() it first")
    if hasattr(tensor, "__torch_dispatch__"):
        return _rebuild_from_type_v2(*copy.deepcopy(reduce_tensor(tensor)[1], memo))
    if tensor.layout is strided:
        shape, strides, offset, dtype, conj, neg = _core.geometry(tensor)
        storage, bits = copy.deepcopy(tensor.untyped_storage(), memo), {"conj": conj, "neg": neg}
        plain = _rebuild_tensor_v3(storage, offset, shape, strides, False, None, dtype, bits)
    else:
        plain = tensor.detach().clone()
    plain.requires_grad_(tensor.requires_grad)
    result = memo[id(tensor)] = _core.as_subclass(plain, type(tensor))
    result.grad = copy.deepcopy(tensor.grad, memo)
    return _restore(result, copy.deepcopy(state_of(tensor), memo))


STORED = [value for name, value in globals().items() if name.startswith(("_rebuild", "_get"))]
for _function in STORED:
    _function.__module__ = "rushlight._utils"  # as in PyTorch, wherever this file is
