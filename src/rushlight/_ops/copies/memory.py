"""Copies, casts and fills."""

from __future__ import annotations

from ... import _core
from ..._base import dtypes
from ..._base.checks import check_broadcasts_to, warn
from ..._base.devices import CPU, META, resolve
from ..._base.layouts import (
    contiguous_format,
    has_format,
    preserve_format,
    strides_like,
    suggested_format,
)
from ..._core import launch, launch_copy, new_empty
from ..._dispatch.annotations import Device, DType, MemoryFormat, Tensor, TensorOrScalar
from ..._dispatch.declare import composite, primitive
from ..._formulas.flags import (
    BOTH,
    EACH_ELEMENT,
    EXPANDED_OK,
    INTERNAL,
    LAZY_BITS,
    LINEAR,
    MAY_RETURN_INPUT,
    METHOD,
    OVERLAP_OK,
)


def _copy_elements(target: Tensor, source: Tensor, non_blocking: bool = False) -> Tensor:
    if source.dtype.is_complex and not target.dtype.is_complex and target.dtype is not dtypes.bool_:
        warn(f"casting complex values to {target.dtype} discards the imaginary part")
    if source.device is META and target.device is not META:
        raise NotImplementedError("cannot copy out of a meta tensor: it has no data")
    launch_copy(target, source, non_blocking)
    return target


@primitive(METHOD | LAZY_BITS | EACH_ELEMENT | LINEAR)
def copy_(input: Tensor, other: Tensor, non_blocking: bool = False) -> Tensor:
    """Overwrite the elements with `other`'s, broadcast and cast.

    With `non_blocking`, a copy between a GPU and page-locked memory may finish after the call.
    """
    check_broadcasts_to("other", other, input.shape)
    return _copy_elements(input, other, non_blocking)


copy_.passes_gradient("other")


@primitive(BOTH | EXPANDED_OK | OVERLAP_OK | LINEAR)
def fill_(input: Tensor, value: TensorOrScalar) -> Tensor:
    """Set every element to a number, or to the value of a 0-dim tensor."""
    if isinstance(value, Tensor):
        if value.ndim > 0:
            raise RuntimeError(
                f"'value' must be a number or 0-dim, not of shape {list(value.shape)}"
            )
        return _copy_elements(input, value)
    _core.check_fits(value, input.dtype)
    launch("fill", input, value)
    return input


fill_.passes_gradient("value")


@primitive(BOTH | EXPANDED_OK | EACH_ELEMENT)
def zero_(input: Tensor) -> Tensor:
    """Set every element to zero."""
    launch("fill", input, 0)
    return input


@primitive(BOTH | LAZY_BITS | EACH_ELEMENT | LINEAR)
def clone(input: Tensor, *, memory_format: MemoryFormat | None = None) -> Tensor:
    """A copy in new memory, through which gradients flow."""
    strides = strides_like(input, memory_format)
    return _copy_elements(new_empty(input.shape, input.dtype, input.device, strides), input)


clone.passes_gradient("input")


@primitive(METHOD | LAZY_BITS | MAY_RETURN_INPUT | EACH_ELEMENT | LINEAR)
def contiguous(input: Tensor, *, memory_format: MemoryFormat = contiguous_format) -> Tensor:
    """The tensor itself if it is already laid out in `memory_format`, otherwise a copy that is."""
    if has_format(input, memory_format):
        return input
    if memory_format is preserve_format:
        raise RuntimeError("torch.preserve_format does not say how to lay a tensor out")
    return clone(input, memory_format=memory_format)


contiguous.passes_gradient("input")


@primitive(INTERNAL | LAZY_BITS | MAY_RETURN_INPUT | EACH_ELEMENT | LINEAR, name="to")
def convert(
    input: Tensor,
    device: Device | None = None,
    dtype: DType | None = None,
    copy: bool = False,
    memory_format: MemoryFormat | None = None,
    non_blocking: bool = False,
) -> Tensor:
    device, dtype = resolve(device or input.device), dtype or input.dtype
    keeps_layout = memory_format in (None, preserve_format, suggested_format(input))
    if device is input.device and dtype is input.dtype and keeps_layout and not copy:
        return input
    strides = strides_like(input, memory_format)
    return _copy_elements(new_empty(input.shape, dtype, device, strides), input, non_blocking)


convert.passes_gradient("input")

# The methods that cast, such as tensor.double().
CAST_METHODS = {
    "bool": dtypes.bool_,
    "byte": dtypes.uint8,
    "char": dtypes.int8,
    "short": dtypes.int16,
    "int": dtypes.int32,
    "long": dtypes.int64,
    "half": dtypes.float16,
    "bfloat16": dtypes.bfloat16,
    "float": dtypes.float32,
    "double": dtypes.float64,
    "chalf": dtypes.complex32,
    "cfloat": dtypes.complex64,
    "cdouble": dtypes.complex128,
}


def _declare_cast(name: str, dtype: DType) -> None:
    def cast(input: Tensor, *, memory_format: MemoryFormat | None = None) -> Tensor:
        return convert(input, None, dtype, False, memory_format)

    cast.__doc__ = f"The tensor as {dtype}."
    forms = METHOD | LAZY_BITS | MAY_RETURN_INPUT | EACH_ELEMENT | LINEAR
    primitive(forms, name=name)(cast).passes_gradient("input")


for _name, _dtype in CAST_METHODS.items():
    _declare_cast(_name, _dtype)


@composite(METHOD)
def type_as(input: Tensor, other: Tensor) -> Tensor:
    """The tensor with `other`'s dtype and device."""
    return convert(input, other.device, other.dtype)


@composite(METHOD)
def cpu(input: Tensor, memory_format: MemoryFormat | None = None) -> Tensor:
    """The tensor in the host's memory."""
    return convert(input, CPU, None, False, memory_format)


@composite()
def resolve_conj(input: Tensor) -> Tensor:
    """The tensor with any pending conjugation carried out."""
    return clone(input) if input.is_conj() else input


@composite()
def resolve_neg(input: Tensor) -> Tensor:
    """The tensor with any pending negation carried out."""
    return clone(input) if input.is_neg() else input


def as_batched_as(input: Tensor, *others: object) -> Tensor:
    """`input`; or within vmap, a copy for each sample where one of `others` has a value for each.

    Those can then be written into it.
    """
    for other in others:
        if isinstance(other, Tensor) and _core.is_batched(other):
            input = input.where(other.new_ones((), dtype=dtypes.bool_, device=input.device), 0).to(
                input.dtype
            )
    return input
