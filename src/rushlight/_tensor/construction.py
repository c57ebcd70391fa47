"""Tensors from Python data: nested sequences, arrays and other tensors."""

from __future__ import annotations

import math

from .. import _core
from .._base.checks import warn
from .._base.devices import CPU, resolve
from .._base.dtypes import int64, plain_number, uint8
from .._base.numpy_values import is_numpy
from .._core import Tensor, from_list
from .._dispatch.annotations import Device, DType
from .._dispatch.declare import composite
from .._dispatch.layers import adopted
from .._formulas.flags import FACTORY, FUNCTION, METHOD
from .numpy_bridge import from_any_array

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_DEEPEST = 64


class _Walk:
    """Flattens data that holds more than plain lists of plain numbers."""

    def __init__(self, data: Any) -> None:
        self.leaves: list[Any] = []
        self.lengths: list[int] = []  # of the sequences at each depth
        self.leaf_depth: int | None = None
        self.visit(data, 0)

    def visit(self, data: Any, depth: int) -> None:
        if isinstance(data, (str, bytes)):
            error = ValueError if depth else TypeError
            raise error(f"the data holds the {type(data).__name__} {data!r:.40}, not numbers")
        if isinstance(data, Tensor):
            if data.numel() != 1:
                raise ValueError(
                    f"the data holds a tensor of shape {list(data.shape)}, but only one-element "
                    "tensors can stand for numbers; use torch.stack()"
                )
            self.add_leaf(data.detach().reshape(()), depth)
        elif is_numpy(data):
            self.add_leaf(from_any_array(data), depth)
        elif isinstance(data, (int, float, complex)):
            self.add_leaf(plain_number(data), depth)
        elif (
            hasattr(data, "__len__") and hasattr(data, "__getitem__") and not hasattr(data, "keys")
        ):
            self.visit_sequence(data, depth)
        else:
            raise RuntimeError(f"could not infer the dtype of {type(data).__name__}")

    def visit_sequence(self, data: Any, depth: int) -> None:
        if depth == _DEEPEST:
            raise ValueError(
                f"the data is nested more than {_DEEPEST} deep; does it contain itself?"
            )
        self.note_length(len(data), depth)
        for index in range(len(data)):
            self.visit(data[index], depth + 1)

    def note_length(self, length: int, depth: int) -> None:
        if depth == len(self.lengths) and self.leaf_depth is None:
            self.lengths.append(length)
        elif depth >= len(self.lengths):
            raise TypeError(
                f"the data is ragged: expected a number at dim {depth}, found a sequence"
            )
        elif length != self.lengths[depth]:
            raise ValueError(
                f"the data is ragged: expected a sequence of length {self.lengths[depth]} at dim "
                f"{depth}, found one of length {length}"
            )

    def add_leaf(self, leaf: Any, depth: int) -> None:
        for size in leaf.shape if isinstance(leaf, Tensor) else ():
            self.note_length(size, depth)
            depth += 1
        self.leaf_depth = depth
        if depth != len(self.lengths):
            raise TypeError(
                f"the data is ragged: expected a sequence at dim {depth}, found a number"
            )
        self.leaves.append(leaf)

    def common_dtype(self) -> DType:
        samples = {
            leaf.dtype if isinstance(leaf, Tensor) else type(leaf): leaf for leaf in self.leaves
        }
        dtype, *others = [_core.result_type(leaf) for leaf in samples.values() or [0.0]]
        for other in others:
            dtype = _core.promote_types(dtype, other)
        return dtype

    def to_tensor(self, dtype: DType | None) -> Tensor:
        dtype = dtype or self.common_dtype()
        flat = _core.new_empty((math.prod(self.lengths),), dtype, CPU)
        filled, numbers = 0, []
        for leaf in [*self.leaves, flat[:0]]:
            if not isinstance(leaf, Tensor) or leaf.ndim == 0:
                numbers.append(leaf.item() if isinstance(leaf, Tensor) else leaf)
                continue
            for part in (from_list(numbers, dtype), leaf) if numbers else (leaf,):
                _core.launch_copy(_core.restride(flat, part.shape, None, filled), part)
                filled += part.numel()
            numbers = []
        return _core.restride(flat, self.lengths).data


def _as_tensor_or_none(data: Any, copy: bool | None = None) -> Tensor | None:
    """A tensor itself, or one over the array of a library other than NumPy."""
    if isinstance(data, Tensor):
        return data
    if hasattr(data, "__cuda_array_interface__"):
        from .dlpack import from_cuda_array

        return from_cuda_array(data)
    if is_numpy(data) or not (hasattr(data, "__dlpack__") or type(data).__name__ == "PyCapsule"):
        return None
    from .dlpack import from_dlpack

    return from_dlpack(data, copy=copy)


def _elements_of(storage: Any, dtype: DType) -> Tensor:
    """A vector over all of a storage, typed or not."""
    if getattr(storage, "dtype", dtype) is not dtype:
        raise RuntimeError(f"the storage holds {storage.dtype}, and cannot be read as {dtype}")
    empty = _core.from_storage(storage.untyped(), dtype)
    return _core.restride(empty, (storage.nbytes() // dtype.itemsize,))


def _from_data(data: Any, dtype: DType | None, device: Device | None, copy: bool) -> Tensor:
    result = from_list(data, dtype)
    if result is not None:
        return adopted(result) if resolve(device) is CPU else result.to(resolve(device))
    if hasattr(data, "untyped"):
        data = _elements_of(data, dtype or getattr(data, "dtype", int64))
    if (shared := _as_tensor_or_none(data)) is not None:
        return shared.to(device or shared.device, dtype or shared.dtype, copy=copy)
    if is_numpy(data):
        shared = from_any_array(data)
        return shared.to(resolve(device), dtype or shared.dtype, copy=copy)
    return adopted(_Walk(data).to_tensor(dtype)).to(resolve(device))


@composite(FUNCTION | FACTORY)
def tensor(data: Any, *, dtype: DType | None = None, device: Device | None = None) -> Tensor:
    """A new tensor with a copy of `data`: a number, nested sequences, an array or a tensor."""
    if isinstance(data, Tensor):
        warn("to copy a tensor, use source.detach().clone() rather than torch.tensor(source)")
        data = data.detach()
    return _from_data(data, dtype, device, True)


@composite(FUNCTION)
def as_tensor(data: Any, dtype: DType | None = None, device: Device | None = None) -> Tensor:
    """`data` as a tensor, sharing its memory and history where dtype and device allow."""
    return _from_data(data, dtype, device, False)


@composite(METHOD | FACTORY)
def new_tensor(
    input: Tensor, data: Any, *, dtype: DType | None = None, device: Device | None = None
) -> Tensor:
    """A copy of `data`, by default with this tensor's dtype and device."""
    return tensor(data, dtype=dtype or input.dtype, device=device or input.device)


@composite(FUNCTION | FACTORY)
def frombuffer(buffer: Any, *, dtype: DType, count: int = -1, offset: int = 0) -> Tensor:
    """A vector over the bytes of a buffer: `count` elements, or all, from byte `offset` on."""
    try:
        memory = memoryview(buffer).cast("B")
    except TypeError as error:
        raise ValueError(f"'buffer' does not offer contiguous bytes: {error}") from None
    length = len(memory) - offset if count < 0 else count * dtype.itemsize
    if offset < 0 or not 0 < length <= len(memory) - offset or length % dtype.itemsize:
        raise ValueError(
            f"a buffer of {len(memory)} bytes does not hold count={count} elements of {dtype} "
            f"from offset={offset}"
        )
    return _core.from_buffer(memory[offset : offset + length], uint8).view(dtype)


def _shared_with(obj: Any, dtype: DType | None, copy: bool | None) -> Tensor | None:
    """A tensor over the memory of `obj`, if it has any to share."""
    if isinstance(obj, _core.UntypedStorage):
        return _elements_of(obj, dtype or _core.default_dtype())
    if (shared := _as_tensor_or_none(obj, False if copy is False else None)) is not None:
        return shared
    if is_numpy(obj):
        return from_any_array(obj)
    try:
        memory = memoryview(obj)
    except TypeError:
        return None
    return frombuffer(memory, dtype=dtype or _core.default_dtype())


@composite(FUNCTION)
def asarray(
    obj: Any,
    *,
    dtype: DType | None = None,
    device: Device | None = None,
    copy: bool | None = None,
    requires_grad: bool | None = None,
) -> Tensor:
    """`obj` as a tensor. It shares memory if it can; copy=True forbids that, False demands it."""
    shared = _shared_with(obj, dtype, copy)
    if shared is None:
        result = tensor(obj, dtype=dtype, device=device)
    else:
        result = shared.to(device or shared.device, dtype or shared.dtype, copy=bool(copy))
    if copy is False and result is not shared:
        raise ValueError(
            f"copy=False, but this {type(obj).__name__} must be copied to be converted"
        )
    if requires_grad is None or requires_grad == result.requires_grad:
        return result
    return result.requires_grad_() if requires_grad else result.detach()
