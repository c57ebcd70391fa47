"""Joining tensors."""

from __future__ import annotations

from ... import _core
from ..._dispatch.annotations import DType, Ints, Tensor, Tensors
from ..._dispatch.declare import primitive
from ..._formulas.flags import DISJOINT, FUNCTION, LAZY_BITS, LINEAR, OUT

JOINS = FUNCTION | OUT | DISJOINT | LAZY_BITS


def common_dtype(tensors: Tensors | list[Tensor]) -> DType:
    dtype = tensors[0].dtype
    for other in {tensor.dtype for tensor in tensors}:
        dtype = _core.promote_types(dtype, other)
    return dtype


@primitive(JOINS | LINEAR, aliases=("concat", "concatenate"), plan="cat")
def cat(tensors: Tensors, dim: int = 0) -> Tensor:
    """Join tensors along an existing dim. Those of shape (0,) are passed over."""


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


@primitive(JOINS | LINEAR, plan="stack")
def stack(tensors: Tensors, dim: int = 0) -> Tensor:
    """Join tensors of one shape along a new dim."""


@stack.derivative("tensors")
def _(grad: Tensor, dim: int) -> Tensors:
    return grad.unbind(dim)
