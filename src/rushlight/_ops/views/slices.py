"""Views of some of the indices along one dim."""

from __future__ import annotations

from ..._base.checks import wrap_dim
from ..._core import restride
from ..._dispatch.annotations import Ints, Tensor
from ..._dispatch.declare import composite, view
from ..._formulas.flags import ALONG_DIMS, BOTH, INTERNAL
from ..copies.joining import stack
from .placed import Placed


@view(BOTH | ALONG_DIMS)
def select(input: Tensor, dim: int, index: int) -> Tensor:
    """The part at one index along `dim`, without that dim."""
    if input.ndim == 0:
        raise IndexError("a 0-dim tensor has no dim to select from")
    dim = wrap_dim(dim, input.ndim)
    sizes, strides = list(input.shape), list(input.stride())
    size, stride = sizes.pop(dim), strides.pop(dim)
    if not -size <= index < size:
        raise IndexError(f"index {index} is out of bounds for dimension {dim} with size {size}")
    return restride(input, sizes, strides, index % size * stride)


@select.derivative("input")
def _(grad: Tensor, input_shape: Ints, dim: int, index: int) -> Placed:
    return Placed(grad, input_shape, lambda whole: select(whole, dim, index))


@view(INTERNAL | ALONG_DIMS)
def slice_dim(input: Tensor, dim: int, start: int, length: int, step: int = 1) -> Tensor:
    """The caller has wrapped `dim`, and made sure that the elements exist."""
    sizes, strides = list(input.shape), list(input.stride())
    shift = start * strides[dim]
    sizes[dim], strides[dim] = length, strides[dim] * step
    return restride(input, sizes, strides, shift)


@slice_dim.derivative("input")
def _(grad: Tensor, input_shape: Ints, dim: int, start: int, length: int, step: int) -> Placed:
    return Placed(grad, input_shape, lambda whole: slice_dim(whole, dim, start, length, step))


def python_slice(input: Tensor, dim: int, start: int | None, end: int | None, step: int) -> Tensor:
    """`start:end:step` along `dim`, with the bounds clipped as Python clips them."""
    if input.ndim == 0:
        raise IndexError("a 0-dim tensor has no dim to slice")
    if step <= 0:
        raise RuntimeError(f"'step' must be positive, not {step}")
    dim = wrap_dim(dim, input.ndim)
    span = range(input.size(dim))[start:end:step]
    return slice_dim(input, dim, span.start, len(span), step if len(span) > 1 else 1)


@view(BOTH | ALONG_DIMS)
def narrow(input: Tensor, dim: int, start: int, length: int) -> Tensor:
    """The view of `length` indices from `start` along `dim`."""
    if input.ndim == 0:
        raise RuntimeError("a 0-dim tensor has no dim to narrow")
    if length < 0:
        raise RuntimeError(f"the length must not be negative, but is {length}")
    dim = wrap_dim(dim, input.ndim)
    size = input.size(dim)
    if not -size <= start <= size:
        raise IndexError(f"start {start} is out of range for dimension {dim} with size {size}")
    start += size if start < 0 else 0
    if start + length > size:
        raise RuntimeError(f"start {start} + length {length} exceeds the size {size} of dim {dim}")
    return slice_dim(input, dim, start, length)


@narrow.derivative("input")
def _(grad: Tensor, input_shape: Ints, dim: int, start: int, length: int) -> Placed:
    return Placed(grad, input_shape, lambda whole: narrow(whole, dim, start, length))


@narrow.overload
@composite(INTERNAL)
def narrow_from_tensor(input: Tensor, dim: int, start: Tensor, length: int) -> Tensor:
    """Any tensor that could stand for an int has been read as one already."""
    raise RuntimeError(f"'start' must be one integer, not {start.dtype}{list(start.shape)}")


@view(BOTH | ALONG_DIMS)
def unbind(input: Tensor, dim: int = 0) -> tuple[Tensor, ...]:
    """The views at each index along `dim`."""
    if input.ndim == 0:
        raise IndexError(f"a 0-dim tensor has no dim {dim}")
    dim = wrap_dim(dim, input.ndim)
    sizes, strides = list(input.shape), list(input.stride())
    count, stride = sizes.pop(dim), strides.pop(dim)
    return tuple([restride(input, sizes, strides, index * stride) for index in range(count)])


@unbind.derivative("input")
def _(grads: list[Tensor | None], dim: int) -> Tensor:
    zeros = next(grad.new_zeros(()).expand(grad.shape) for grad in grads if grad is not None)
    return stack([zeros if grad is None else grad for grad in grads], dim)
