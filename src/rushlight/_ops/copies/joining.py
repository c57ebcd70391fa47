"""Joining tensors."""

from __future__ import annotations

from ... import _core
from ..._base.checks import check_same_device, wrap_dim
from ..._base.layouts import strides_in, suggested_format
from ..._core import launch_copy, new_empty, restride
from ..._dispatch.annotations import DType, Ints, Tensor, Tensors
from ..._dispatch.declare import primitive
from ..._formulas.flags import DISJOINT, FUNCTION, LAZY_BITS, LINEAR, OUT

JOINS = FUNCTION | OUT | DISJOINT | LAZY_BITS


def common_dtype(tensors: Tensors | list[Tensor]) -> DType:
    dtype = tensors[0].dtype
    for other in {tensor.dtype for tensor in tensors}:
        dtype = _core.promote_types(dtype, other)
    return dtype


@primitive(JOINS | LINEAR, aliases=("concat", "concatenate"))
def cat(tensors: Tensors, dim: int = 0) -> Tensor:
    """Join tensors along an existing dim. Those of shape (0,) are passed over."""
    if not tensors:
        raise ValueError("expected at least one tensor")
    check_same_device(*tensors)
    parts = {i: tensor for i, tensor in enumerate(tensors) if tensor.shape != (0,)}
    if not parts:
        return new_empty((0,), common_dtype(tensors), tensors[0].device)
    first = next(iter(parts.values()))
    if any(part.ndim == 0 for part in parts.values()):
        raise RuntimeError("a zero-dimensional tensor cannot be concatenated; use stack()")
    dim = wrap_dim(dim, first.ndim)
    shape, length = list(first.shape), 0
    for position, part in parts.items():
        shape[dim] = part.size(dim) if part.ndim == first.ndim else -1
        if list(part.shape) != shape:
            raise RuntimeError(
                f"sizes of tensors must match except in dim {dim}, but tensor {position} has the "
                f"shape {list(part.shape)} and the first has {list(first.shape)}"
            )
        length += shape[dim]
    shape[dim] = length
    formats = {suggested_format(tensor) for tensor in tensors} if first.ndim > 3 else set()
    strides = strides_in(formats.pop(), tuple(shape)) if len(formats) == 1 else None
    result = new_empty(shape, common_dtype(tensors), first.device, strides)
    strides, shift = result.stride(), 0
    for part in parts.values():
        launch_copy(restride(result, part.shape, strides, shift), part)
        shift += part.size(dim) * strides[dim]
    return result


@cat.derivative("tensors")
def _(grad: Tensor, tensors_shape: tuple[Ints, ...], dim: int) -> list[Tensor]:
    parts, start = [], 0
    for shape in tensors_shape:
        if shape == (0,):
            parts.append(grad.new_zeros(0))
        else:
            parts.append(grad.narrow(dim, start, shape[dim]))
            start += shape[dim]
    return parts


@primitive(JOINS | LINEAR)
def stack(tensors: Tensors, dim: int = 0) -> Tensor:
    """Join tensors of one shape along a new dim."""
    if not tensors:
        raise RuntimeError("expected at least one tensor")
    for position, tensor in enumerate(tensors):
        if tensor.shape != tensors[0].shape:
            raise RuntimeError(
                f"expected tensors of equal size, but tensor {position} has the shape "
                f"{list(tensor.shape)} and the first has {list(tensors[0].shape)}"
            )
    return cat([tensor.unsqueeze(dim) for tensor in tensors], dim)


@stack.derivative("tensors")
def _(grad: Tensor, dim: int) -> Tensors:
    return grad.unbind(dim)
