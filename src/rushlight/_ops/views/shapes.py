"""Views of all the elements, in another shape or order."""

from __future__ import annotations

import math

from ..._base.checks import check_ndim, wrap_dim, wrap_dims
from ..._base.layouts import contiguous_format
from ..._core import restride
from ..._dispatch.annotations import Dims, DType, Ints, Tensor
from ..._dispatch.declare import composite, view
from ..._formulas.flags import (
    ALONG_DIMS,
    BOTH,
    BY_PARTS,
    EACH_ELEMENT,
    IN_PLACE,
    INTERNAL,
    LAST_DIMS,
    METHOD,
    PROPERTY,
    RESHAPES,
)


def _with_dims(input: Tensor, dims: list[int] | tuple[int, ...]) -> Tensor:
    """The view that has these of `input`'s dims, in this order."""
    return restride(input, [input.size(dim) for dim in dims], [input.stride(dim) for dim in dims])


def in_shape_of_input(grad: Tensor, input_shape: Ints) -> Tensor:
    return grad.reshape(input_shape)


def contiguous_copy(input: Tensor) -> Tensor:
    return input.clone(memory_format=contiguous_format)


@view(INTERNAL | EACH_ELEMENT)
def alias(input: Tensor) -> Tensor:
    return input


alias.passes_gradient("input")


@view(METHOD | RESHAPES, name="view", plan="view")
def view_with_shape(input: Tensor, size: Ints) -> Tensor:
    """The same memory in another shape, where one size may be -1; or as another dtype."""


view_with_shape.derivative("input")(in_shape_of_input)


@view_with_shape.overload
@view(INTERNAL | LAST_DIMS, name="view")
def view_with_dtype(input: Tensor, dtype: DType) -> Tensor:
    old, new = input.dtype.itemsize, dtype.itemsize
    if input.is_conj() or input.is_neg():
        raise RuntimeError(
            "a lazily conjugated or negated tensor cannot change dtype; resolve it first"
        )
    if old == new:
        return restride(input, input.shape, input.stride(), 0, dtype)
    *sizes, row = input.shape or (0,)
    *strides, step = input.stride() or (0,)
    if step != 1 or any(length * old % new for length in (row, *strides)):
        raise RuntimeError(
            f"to view {input.dtype} as {dtype}, the last dim must be contiguous and hold whole "
            f"elements, but the size is {list(input.shape)} and the strides {list(input.stride())}"
        )
    strides = [stride * old // new for stride in strides]
    return restride(input, [*sizes, row * old // new], [*strides, 1], 0, dtype)


@view(BOTH | RESHAPES, plan="reshape")
def reshape(input: Tensor, shape: Ints) -> Tensor:
    """The elements in another shape: a view if the strides allow, otherwise a copy."""


reshape.derivative("input")(in_shape_of_input)


@composite()
def flatten(input: Tensor, start_dim: int = 0, end_dim: int = -1) -> Tensor:
    """Merge the dims from `start_dim` to `end_dim`."""
    shape = tuple(input.shape) or (1,)
    first, last = wrap_dim(start_dim, len(shape)), wrap_dim(end_dim, len(shape))
    if first > last:
        raise RuntimeError(f"start_dim {start_dim} comes after end_dim {end_dim}")
    if first == last and input.ndim > 0:
        return input
    return reshape(input, (*shape[:first], math.prod(shape[first : last + 1]), *shape[last + 1 :]))


@view(BOTH | IN_PLACE | RESHAPES)
def squeeze(input: Tensor, dim: Dims = ...) -> Tensor:  # type: ignore[assignment]
    """Drop the dims of size 1: all of them, or those among `dim`."""
    chosen = range(input.ndim) if dim is ... else wrap_dims(dim, input.ndim)  # type: ignore[comparison-overlap]
    return _with_dims(
        input, [d for d, size in enumerate(input.shape) if size != 1 or d not in chosen]
    )


squeeze.derivative("input")(in_shape_of_input)


@squeeze.overload
@composite(INTERNAL)
def squeeze_spread(input: Tensor, dim: Ints) -> Tensor:
    return squeeze(input, dim)


@view(BOTH | IN_PLACE | RESHAPES, plan="unsqueeze")
def unsqueeze(input: Tensor, dim: int) -> Tensor:
    """Insert a dim of size 1."""


unsqueeze.derivative("input")(in_shape_of_input)


@view(plan="permute")
def permute(input: Tensor, dims: Ints) -> Tensor:
    """Put the dims in the given order."""


@permute.derivative("input")
def _(grad: Tensor, dims: Ints) -> Tensor:
    return permute(grad, sorted(range(len(dims)), key=lambda place: dims[place] % len(dims)))


@view(BOTH | IN_PLACE | ALONG_DIMS, aliases=("swapdims",), plan="transpose")
def transpose(input: Tensor, dim0: int, dim1: int) -> Tensor:
    """Exchange two dims."""


@transpose.derivative("input")
def _(grad: Tensor, dim0: int, dim1: int) -> Tensor:
    return transpose(grad, dim0, dim1)


@view(BOTH | IN_PLACE | BY_PARTS)
def swapaxes(input: Tensor, axis0: int, axis1: int) -> Tensor:
    """transpose(), with NumPy's names."""
    return transpose(input, axis0, axis1)


@swapaxes.derivative("input")
def _(grad: Tensor, axis0: int, axis1: int) -> Tensor:
    return transpose(grad, axis0, axis1)


@view(BOTH | ALONG_DIMS, aliases=("moveaxis",))
def movedim(input: Tensor, source: Dims, destination: Dims) -> Tensor:
    """Move dims to new places. The others keep their order."""
    if len(source) != len(destination):
        raise RuntimeError(
            f"'source' {list(source)} and 'destination' {list(destination)} differ in length"
        )
    source = wrap_dims(source, input.ndim)
    order = [dim for dim in range(input.ndim) if dim not in source]
    for place, dim in sorted(zip(wrap_dims(destination, input.ndim), source)):
        order.insert(place, dim)
    return _with_dims(input, order[: input.ndim])


@movedim.derivative("input")
def _(grad: Tensor, source: Dims, destination: Dims) -> Tensor:
    return movedim(grad, destination, source)


@view(BOTH | IN_PLACE | BY_PARTS)
def t(input: Tensor) -> Tensor:
    """The transpose of a matrix. Vectors and numbers stay as they are."""
    if input.ndim > 2:
        raise RuntimeError(f"expected at most 2 dims, but the shape is {list(input.shape)}")
    return transpose(input, 0, -1)


@t.derivative("input")
def _(grad: Tensor) -> Tensor:
    return t(grad)


@view(PROPERTY | BY_PARTS, name="T")
def reversed_dims(input: Tensor) -> Tensor:
    """The dims in reverse order."""
    return permute(input, tuple(reversed(range(input.ndim))))


@reversed_dims.derivative("input")
def _(grad: Tensor) -> Tensor:
    return reversed_dims(grad)


@view(PROPERTY | BY_PARTS, name="mT")
def matrix_transpose(input: Tensor) -> Tensor:
    """The last two dims exchanged."""
    if input.ndim == 1:
        raise RuntimeError(
            f"expected a matrix or a batch of them, but the shape is {list(input.shape)}"
        )
    return transpose(input, -2, -1) if input.ndim else input


@matrix_transpose.derivative("input")
def _(grad: Tensor) -> Tensor:
    return matrix_transpose(grad)


@composite()
def adjoint(input: Tensor) -> Tensor:
    """A view of the conjugate transpose of each matrix."""
    return matrix_transpose(input).conj() if input.ndim else input.conj()


@composite(PROPERTY, name="mH")
def matrix_adjoint(input: Tensor) -> Tensor:
    """The last two dims exchanged, and the elements conjugated."""
    return adjoint(input)


@composite(PROPERTY, name="H")
def conjugate_transpose(input: Tensor) -> Tensor:
    """The conjugate transpose of a matrix."""
    check_ndim("input", input, 0, 2)
    return adjoint(input)


@view(METHOD, plan="expand")
def expand(input: Tensor, size: Ints) -> Tensor:
    """Repeat dims of size 1, and add new ones in front, without copying. -1 keeps a size."""


expand.passes_gradient("input")
