"""New tensors of a given size."""

from __future__ import annotations

import math

from .. import _core
from .._core import launch, new_empty
from .._declare import primitive
from .._device import resolve
from .._forms import BOOL, FACTORY, FUNCTION, LAZY_BITS, METHOD, OUT
from .._layout import strides_in, strides_like
from .._types import Device, DType, Ints, MemoryFormat, Scalar, Tensor

SIZED = FUNCTION | FACTORY | OUT
LIKE = FUNCTION | FACTORY | LAZY_BITS
NEW = METHOD | FACTORY | LAZY_BITS


@primitive(SIZED)
def empty(
    size: Ints,
    *,
    dtype: DType | None = None,
    device: Device | None = None,
    memory_format: MemoryFormat | None = None,
) -> Tensor:
    """A tensor whose elements are whatever the memory held."""
    return new_empty(
        size, dtype or _core.default_dtype(), resolve(device), strides_in(memory_format, size)
    )


@primitive(SIZED)
def zeros(size: Ints, *, dtype: DType | None = None, device: Device | None = None) -> Tensor:
    """A tensor of zeros."""
    return empty(size, dtype=dtype, device=device).zero_()


@primitive(SIZED)
def ones(size: Ints, *, dtype: DType | None = None, device: Device | None = None) -> Tensor:
    """A tensor of ones."""
    return empty(size, dtype=dtype, device=device).fill_(1)


@primitive(SIZED)
def full(
    size: Ints, fill_value: Scalar, *, dtype: DType | None = None, device: Device | None = None
) -> Tensor:
    """A tensor with `fill_value` everywhere, by default of that number's kind."""
    return empty(size, dtype=dtype or _core.result_type(fill_value), device=device).fill_(
        fill_value
    )


@primitive(LIKE)
def empty_like(
    input: Tensor,
    *,
    dtype: DType | None = None,
    device: Device | None = None,
    memory_format: MemoryFormat | None = None,
) -> Tensor:
    """An uninitialised tensor with `input`'s shape and, by default, its dtype and layout."""
    strides = strides_like(input, memory_format)
    return new_empty(input.shape, dtype or input.dtype, resolve(device or input.device), strides)


@primitive(LIKE)
def zeros_like(
    input: Tensor,
    *,
    dtype: DType | None = None,
    device: Device | None = None,
    memory_format: MemoryFormat | None = None,
) -> Tensor:
    """Zeros in the shape of `input`."""
    return empty_like(input, dtype=dtype, device=device, memory_format=memory_format).zero_()


@primitive(LIKE)
def ones_like(
    input: Tensor,
    *,
    dtype: DType | None = None,
    device: Device | None = None,
    memory_format: MemoryFormat | None = None,
) -> Tensor:
    """Ones in the shape of `input`."""
    return empty_like(input, dtype=dtype, device=device, memory_format=memory_format).fill_(1)


@primitive(LIKE)
def full_like(
    input: Tensor,
    fill_value: Scalar,
    *,
    dtype: DType | None = None,
    device: Device | None = None,
    memory_format: MemoryFormat | None = None,
) -> Tensor:
    """`fill_value` in the shape of `input`."""
    return empty_like(input, dtype=dtype, device=device, memory_format=memory_format).fill_(
        fill_value
    )


@primitive(NEW, name="new_empty")
def new_uninitialised(
    input: Tensor, size: Ints, *, dtype: DType | None = None, device: Device | None = None
) -> Tensor:
    """An uninitialised tensor, by default with this one's dtype and device."""
    return empty(size, dtype=dtype or input.dtype, device=device or input.device)


@primitive(NEW)
def new_zeros(
    input: Tensor, size: Ints, *, dtype: DType | None = None, device: Device | None = None
) -> Tensor:
    """Zeros, by default with this tensor's dtype and device."""
    return input.new_empty(size, dtype=dtype, device=device).zero_()


@primitive(NEW)
def new_ones(
    input: Tensor, size: Ints, *, dtype: DType | None = None, device: Device | None = None
) -> Tensor:
    """Ones, by default with this tensor's dtype and device."""
    return input.new_empty(size, dtype=dtype, device=device).fill_(1)


@primitive(NEW)
def new_full(
    input: Tensor,
    size: Ints,
    fill_value: Scalar,
    *,
    dtype: DType | None = None,
    device: Device | None = None,
) -> Tensor:
    """`fill_value` everywhere, by default with this tensor's dtype and device."""
    return input.new_empty(size, dtype=dtype, device=device).fill_(fill_value)


@primitive(SIZED)
def arange(
    start: Scalar = 0,
    end: Scalar | None = None,
    step: Scalar = 1,
    *,
    dtype: DType | None = None,
    device: Device | None = None,
) -> Tensor:
    """Numbers `step` apart from `start` up to, and without, `end`. A lone argument is the end."""
    if end is None:
        start, end = 0, start
    bounds = f"from {start} to {end} in steps of {step}"
    dtype = dtype or _core.result_type(start, end, step, 0)
    if dtype.is_complex or dtype.category == BOOL:
        raise NotImplementedError(f"not implemented for {dtype}")
    if not (math.isfinite(start) and math.isfinite(end)) or not (step > 0 or step < 0):
        raise RuntimeError(f"cannot count {bounds}")
    if (end - start) * step < 0:
        raise RuntimeError(f"the step has the wrong sign to count {bounds}")
    are_whole = all(isinstance(number, int) for number in (start, end, step))
    length = -((start - end) // step) if are_whole else (end - start) / step
    if length >= 2**63:
        raise RuntimeError(f"the length overflows 64 bits when counting {bounds}")
    result = empty(math.ceil(length), dtype=dtype, device=device)
    if not dtype.is_floating_point:
        start, step = int(start), int(step)
    launch("arange", result, start, step)
    return result
