"""New tensors of a given size."""

from __future__ import annotations

import math

from .. import _core
from .._checks import check_category
from .._core import launch, new_empty
from .._declare import primitive
from .._device import resolve
from .._dtypes import int64
from .._forms import FACTORY, FLOAT, FUNCTION, INTEGER, LAZY_BITS, METHOD, OUT
from .._layout import strides_in, strides_like
from .._types import Device, DType, Ints, MemoryFormat, Scalar, Tensor, TensorOrScalar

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


@primitive(FUNCTION | FACTORY)
def empty_strided(
    size: Ints, stride: Ints, *, dtype: DType | None = None, device: Device | None = None
) -> Tensor:
    """An uninitialised tensor with the given strides."""
    if len(size) != len(stride) or min(stride, default=0) < 0:
        raise RuntimeError(
            f"'stride' {list(stride)} must have an entry, not negative, for each of {list(size)}"
        )
    return new_empty(size, dtype or _core.default_dtype(), resolve(device), stride)


@primitive(NEW)
def new_empty_strided(
    input: Tensor,
    size: Ints,
    stride: Ints,
    *,
    dtype: DType | None = None,
    device: Device | None = None,
) -> Tensor:
    """empty_strided(), by default with this tensor's dtype and device."""
    return empty_strided(size, stride, dtype=dtype or input.dtype, device=device or input.device)


@primitive(FUNCTION | FACTORY)
def empty_permuted(
    size: Ints, physical_layout: Ints, *, dtype: DType | None = None, device: Device | None = None
) -> Tensor:
    """An uninitialised tensor whose dims lie in memory in the given order, outermost first."""
    if sorted(physical_layout) != list(range(len(size))):
        raise RuntimeError(
            f"'physical_layout' {list(physical_layout)} is not an order of the dims of {list(size)}"
        )
    stored = empty([size[dim] for dim in physical_layout], dtype=dtype, device=device)
    return stored.permute([physical_layout.index(dim) for dim in range(len(size))])


@primitive(FUNCTION | FACTORY)
def scalar_tensor(s: Scalar, *, dtype: DType | None = None, device: Device | None = None) -> Tensor:
    """A 0-dim tensor that holds a number, by default as a float."""
    return empty((), dtype=dtype, device=device).fill_(s)


@primitive(FUNCTION | LAZY_BITS)
def fill(input: Tensor, value: TensorOrScalar) -> Tensor:
    """A tensor like `input` that holds a number, or the value of a 0-dim tensor, everywhere."""
    return empty_like(input).fill_(value)


@fill.derivative("input")
def _(grad: Tensor) -> Tensor:
    return zeros_like(grad)


fill.passes_gradient("value")


@primitive(SIZED)
def eye(
    n: int,
    m: int = ...,  # type: ignore[assignment]
    *,
    dtype: DType | None = None,
    device: Device | None = None,
) -> Tensor:
    """A matrix of `n` rows and `m` columns, by default square, with ones on its diagonal."""
    result = zeros((n, n if m is ... else m), dtype=dtype, device=device)  # type: ignore[comparison-overlap]
    result.diagonal().fill_(1)
    return result


def check_steps(start: Scalar, end: Scalar, step: Scalar) -> None:
    bounds = f"from {start} to {end} in steps of {step}"
    if _core.result_type(start, end, step).is_complex:
        raise RuntimeError(f"cannot count {bounds}")
    if not (math.isfinite(start) and math.isfinite(end)) or not (step > 0 or step < 0):
        raise RuntimeError(f"cannot count {bounds}")
    if end != start and (end > start) != (step > 0):
        raise RuntimeError(f"the step has the wrong sign to count {bounds}")
    if not (end - start) / step < 2**63:
        raise RuntimeError(f"the length overflows 64 bits when counting {bounds}")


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
    dtype = dtype or _core.result_type(start, end, step, 0)
    check_category(dtype, INTEGER | FLOAT)
    check_steps(start, end, step)
    if dtype is int64:  # its fractions go before the length is known, and other integers' after
        start, end, step = int(start), int(end), int(step)
        if step == 0:
            raise ValueError("'step' is less than 1, which is 0 as a torch.int64")
    are_whole = all(isinstance(number, int) for number in (start, end, step))
    length = -((start - end) // step) if are_whole else math.ceil((end - start) / step)
    result = empty(length, dtype=dtype, device=device)
    if not dtype.is_floating_point:
        start, step = int(start), int(step)
    launch("arange", result, start, step)
    return result
