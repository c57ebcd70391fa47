"""New tensors of a given size."""

from __future__ import annotations

from math import nan

from ... import _core
from ..._base.devices import resolve
from ..._base.layouts import strides_in, strides_like
from ..._base.settings import fills_new_memory
from ..._core import new_empty
from ..._dispatch.annotations import (
    Device,
    DType,
    Ints,
    MemoryFormat,
    Scalar,
    Tensor,
    TensorOrScalar,
)
from ..._dispatch.declare import primitive
from ..._formulas.flags import (
    EACH_ELEMENT,
    FACTORY,
    FUNCTION,
    INEXACT,
    LAZY_BITS,
    METHOD,
    OUT,
    READS_NO_DATA,
    TO_SIZE,
)

SIZED = FUNCTION | FACTORY | OUT
LIKE = FUNCTION | FACTORY | LAZY_BITS | EACH_ELEMENT | READS_NO_DATA
NEW = METHOD | FACTORY | LAZY_BITS


def uninitialised(new: Tensor) -> Tensor:
    """New memory as users get it, which must not differ from run to run in deterministic mode."""
    if fills_new_memory():
        bits = 8 * new.itemsize - new.dtype.is_signed
        new.fill_(nan if new.dtype.category & INEXACT else 2**bits - 1)
    return new


@primitive(SIZED)
def empty(
    size: Ints,
    *,
    dtype: DType | None = None,
    device: Device | None = None,
    memory_format: MemoryFormat | None = None,
) -> Tensor:
    """A tensor whose elements are whatever the memory held."""
    strides = strides_in(memory_format, size)
    return uninitialised(new_empty(size, dtype or _core.default_dtype(), resolve(device), strides))


@primitive(SIZED, plan="zeros")
def zeros(size: Ints, *, dtype: DType | None = None, device: Device | None = None) -> Tensor:
    """A tensor of zeros."""
    return empty(size, dtype=dtype, device=device).zero_()


@primitive(SIZED, plan="ones")
def ones(size: Ints, *, dtype: DType | None = None, device: Device | None = None) -> Tensor:
    """A tensor of ones."""
    return empty(size, dtype=dtype, device=device).fill_(1)


@primitive(SIZED)
def full(
    size: Ints, fill_value: Scalar, *, dtype: DType | None = None, device: Device | None = None
) -> Tensor:
    """A tensor with `fill_value` everywhere, by default of that number's kind."""
    dtype = dtype or _core.result_type(fill_value)
    return empty(size, dtype=dtype, device=device).fill_(fill_value)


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
    device = resolve(device or input.device)
    return uninitialised(new_empty(input.shape, dtype or input.dtype, device, strides))


@primitive(LIKE, plan="zeros_like")
def zeros_like(
    input: Tensor,
    *,
    dtype: DType | None = None,
    device: Device | None = None,
    memory_format: MemoryFormat | None = None,
) -> Tensor:
    """Zeros in the shape of `input`."""
    return empty_like(input, dtype=dtype, device=device, memory_format=memory_format).zero_()


@primitive(LIKE, plan="ones_like")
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
    result = empty_like(input, dtype=dtype, device=device, memory_format=memory_format)
    return result.fill_(fill_value)


@primitive(NEW | TO_SIZE, name="new_empty")
def new_uninitialised(
    input: Tensor, size: Ints, *, dtype: DType | None = None, device: Device | None = None
) -> Tensor:
    """An uninitialised tensor, by default with this one's dtype and device."""
    return empty(size, dtype=dtype or input.dtype, device=device or input.device)


@primitive(NEW | TO_SIZE)
def new_zeros(
    input: Tensor, size: Ints, *, dtype: DType | None = None, device: Device | None = None
) -> Tensor:
    """Zeros, by default with this tensor's dtype and device."""
    return input.new_empty(size, dtype=dtype, device=device).zero_()


@primitive(NEW | TO_SIZE)
def new_ones(
    input: Tensor, size: Ints, *, dtype: DType | None = None, device: Device | None = None
) -> Tensor:
    """Ones, by default with this tensor's dtype and device."""
    return input.new_empty(size, dtype=dtype, device=device).fill_(1)


@primitive(NEW | TO_SIZE)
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
    return uninitialised(new_empty(size, dtype or _core.default_dtype(), resolve(device), stride))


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


fill.has_zero_gradient("input")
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
