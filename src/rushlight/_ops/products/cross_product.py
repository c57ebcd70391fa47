"""Cross products."""

from __future__ import annotations

from ... import _core
from ..._base.checks import check_category, check_same_dtype
from ..._base.dtypes import computed_in
from ..._dispatch.annotations import Tensor
from ..._dispatch.declare import composite, primitive
from ..._formulas.flags import (
    ALONG_DIMS,
    ANY_DTYPE,
    BILINEAR,
    BOOL,
    DISJOINT,
    FUNCTION,
    OUT,
    SAME_OUT,
)
from .matrices import PRODUCT


@primitive(FUNCTION | OUT | SAME_OUT | DISJOINT | ALONG_DIMS | BILINEAR, name="linalg.cross")
def cross_along(input: Tensor, other: Tensor, *, dim: int = -1) -> Tensor:
    """The cross products of the vectors of three elements along `dim`. Other dims broadcast."""
    if input.ndim != other.ndim or input.size(dim) != 3 or other.size(dim) != 3:
        raise RuntimeError(
            f"the shapes {list(input.shape)} and {list(other.shape)} must have as many dims as "
            f"each other, and size 3 in dim {dim}"
        )
    check_same_dtype(input=input, other=other)
    check_category(input.dtype, ANY_DTYPE & ~BOOL)
    result = input.new_empty(_core.broadcast_shapes(input.shape, other.shape))
    left, right = [side.to(computed_in(side.dtype)).unbind(dim) for side in (input, other)]
    for axis, part in enumerate(result.unbind(dim)):
        part.copy_(left[axis - 2] * right[axis - 1] - left[axis - 1] * right[axis - 2])
    return result


@cross_along.derivative("input")
def _(grad: Tensor, other: Tensor, dim: int) -> Tensor:
    return cross_along(other.conj(), grad, dim=dim)


@cross_along.derivative("other")
def _(grad: Tensor, input: Tensor, dim: int) -> Tensor:
    return cross_along(grad, input.conj(), dim=dim)


@composite(PRODUCT | DISJOINT)
def cross(input: Tensor, other: Tensor, dim: int | None = None) -> Tensor:
    """linalg.cross(), by default along the first dim of size 3."""
    if dim is None:
        if 3 not in input.shape:
            raise RuntimeError(f"the shape {list(input.shape)} has no dim of size 3")
        dim = input.shape.index(3)
    return cross_along(input, other, dim=dim)
