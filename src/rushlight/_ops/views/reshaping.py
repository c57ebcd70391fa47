"""Changes of shape that are spelled in terms of another tensor, or of a number of dims."""

from __future__ import annotations

from ... import _core
from ..._base.checks import broadcasts_to, wrap_dim
from ..._base.devices import META
from ..._base.sizes import Size
from ..._core import restride
from ..._dispatch.annotations import Ints, Tensor, Tensors
from ..._dispatch.declare import composite, plain, view
from ..._formulas.flags import ALONG_DIMS, BOTH, BY_PARTS, METHOD, RESHAPES
from ..creation.ranges import arange
from .shapes import expand, in_shape_of_input, reshape, view_with_shape

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from typing import Any


@composite(METHOD)
def view_as(input: Tensor, other: Tensor) -> Tensor:
    """view() in the shape of `other`."""
    return view_with_shape(input, other.shape)


@composite(METHOD)
def reshape_as(input: Tensor, other: Tensor) -> Tensor:
    """reshape() to the shape of `other`."""
    return reshape(input, other.shape)


@composite(METHOD)
def expand_as(input: Tensor, other: Tensor) -> Tensor:
    """expand() to the shape of `other`."""
    return expand(input, other.shape)


@view(BOTH | BY_PARTS)
def broadcast_to(input: Tensor, size: Ints) -> Tensor:
    """expand(), with NumPy's name."""
    return expand(input, size)


broadcast_to.passes_gradient("input")


@composite()
def ravel(input: Tensor) -> Tensor:
    """The elements as a contiguous vector, which is a view if `input` is contiguous."""
    return view_with_shape(input.contiguous(), (-1,))


@view(BOTH | RESHAPES)
def unflatten(input: Tensor, dim: int, sizes: Ints) -> Tensor:
    """A view with `dim` split into dims of these sizes, of which one may be -1."""
    dim = wrap_dim(dim, input.ndim)
    if not sizes or input.ndim == 0:
        raise RuntimeError(
            f"cannot split dim {dim} of the shape {list(input.shape)} into the sizes {list(sizes)}"
        )
    sizes = _core.new_empty((input.size(dim),), input.dtype, META).view(sizes).shape
    return view_with_shape(input, (*input.shape[:dim], *sizes, *input.shape[dim + 1 :]))


unflatten.derivative("input")(in_shape_of_input)


@view(METHOD | ALONG_DIMS)
def unfold(input: Tensor, dimension: int, size: int, step: int) -> Tensor:
    """A view of windows of `size` along `dimension`, `step` apart. A new last dim spans each."""
    dim = wrap_dim(dimension, input.ndim)
    sizes, strides = list(input.shape or (1,)), list(input.stride() or (1,))
    if not 0 <= size <= sizes[dim]:
        raise RuntimeError(f"'size' must be from 0 to {sizes[dim]} for dim {dim}, not {size}")
    if step <= 0:
        raise RuntimeError(f"'step' must be greater than 0, not {step}")
    stride = strides[dim]
    sizes[dim], strides[dim] = (sizes[dim] - size) // step + 1, stride * step
    return restride(input, [*sizes[: input.ndim], size], [*strides[: input.ndim], stride])


@unfold.derivative("input")
def _(grad: Tensor, input_shape: Ints, dimension: int, size: int, step: int) -> Tensor:
    total = grad.new_zeros(input_shape)
    if step >= size or not input_shape:  # no two windows meet
        unfold(total, dimension, size, step).copy_(grad)
        return total
    dim = dimension % len(input_shape)
    places = unfold(arange(input_shape[dim], device=grad.device), 0, size, step).reshape(-1)
    return total.index_add_(dim, places, grad.movedim(-1, dim + 1).flatten(dim, dim + 1))


def sum_to_shape(grad: Tensor, shape: tuple[int, ...]) -> Tensor:
    """Undo broadcasting."""
    extra = grad.ndim - len(shape)
    spread = [extra + dim for dim, size in enumerate(shape) if size != grad.size(extra + dim)]
    if not spread:
        return grad.sum(tuple(range(extra))) if extra else grad
    return grad.sum((*range(extra), *spread), True).view(shape)


@composite(METHOD)
def sum_to_size(input: Tensor, size: Ints) -> Tensor:
    """Sum over the dims along which a tensor of shape `size` would broadcast to this one."""
    if not broadcasts_to(size, input.shape):
        raise RuntimeError(f"the size {list(size)} does not broadcast to {list(input.shape)}")
    return sum_to_shape(input, size) if size else input.sum()


def spread_or_listed(name: str, tensors: tuple[Any, ...]) -> Tensors:
    """The arguments of a function that takes tensors one by one, or as one sequence."""
    if len(tensors) == 1 and isinstance(tensors[0], (tuple, list)):
        tensors = tuple(tensors[0])
    for tensor in tensors:
        if not isinstance(tensor, Tensor):
            raise TypeError(f"'{name}' must be Tensors, not {type(tensor).__name__}")
    return tensors


@plain()
def broadcast_shapes(*shapes: int | Sequence[int]) -> Size:
    """The shape that tensors of these shapes broadcast to. An int stands for a vector's."""
    sizes = [(shape,) if isinstance(shape, int) else shape for shape in shapes]
    for shape in sizes:
        if not isinstance(shape, (tuple, list)):
            raise RuntimeError(f"a shape must be an int or a sequence of ints, not {shape!r}")
        if min(shape, default=0) < 0:
            raise ValueError(f"the shape {list(shape)} has a negative size")
    return _core.broadcast_shapes(*map(Size, sizes))


@plain()
def broadcast_tensors(*tensors: Tensor) -> Tensors:
    """Views of the tensors, all expanded to one shape."""
    tensors = spread_or_listed("tensors", (tensors,))
    shape = _core.broadcast_shapes(*[tensor.shape for tensor in tensors])
    return tuple([t if t.shape == shape else expand(t, shape) for t in tensors])


def at_least(ndim: int, tensor: Tensor) -> Tensor:
    """A vector becomes a row, and a matrix gets its third dim last."""
    if tensor.ndim == 0:
        return view_with_shape(tensor, (1,) * ndim)
    if tensor.ndim == 1 < ndim:
        tensor = tensor.unsqueeze(0)
    return tensor.unsqueeze(2) if tensor.ndim == 2 < ndim else tensor


def _each_at_least(ndim: int, arguments: tuple[Any, ...]) -> Any:
    if len(arguments) == 1 and isinstance(arguments[0], Tensor):
        return at_least(ndim, arguments[0])
    return tuple([at_least(ndim, tensor) for tensor in spread_or_listed("tensors", arguments)])


@plain()
def atleast_1d(*tensors: Tensor | Sequence[Tensor]) -> Any:
    """Each tensor, with a dim if it had none. One tensor gives a tensor, and several a tuple."""
    return _each_at_least(1, tensors)


@plain()
def atleast_2d(*tensors: Tensor | Sequence[Tensor]) -> Any:
    """Each tensor, with leading dims of size 1 added until it has two."""
    return _each_at_least(2, tensors)


@plain()
def atleast_3d(*tensors: Tensor | Sequence[Tensor]) -> Any:
    """Each tensor with three dims or more: (n,) becomes (1, n, 1), and (m, n) becomes (m, n, 1)."""
    return _each_at_least(3, tensors)


@plain()
def meshgrid(*tensors: Tensor | Sequence[Tensor], indexing: str | None = None) -> Tensors:
    """Views that repeat each vector over a grid with a dim for each.

    With `indexing="xy"` the first two dims are exchanged; the default is "ij".
    """
    vectors = spread_or_listed("tensors", tensors)
    if not vectors:
        raise RuntimeError("expected at least one tensor")
    if indexing not in (None, "ij", "xy"):
        raise RuntimeError(f"'indexing' must be 'ij' or 'xy', not {indexing!r}")
    for vector in vectors:
        if vector.ndim > 1:
            raise RuntimeError(f"expected vectors or numbers, not the shape {list(vector.shape)}")
        if vector.dtype is not vectors[0].dtype or vector.device is not vectors[0].device:
            raise RuntimeError(
                f"expected one dtype and device, but got {vectors[0].dtype} on {vectors[0].device} "
                f"and {vector.dtype} on {vector.device}"
            )
    dims = list(range(len(vectors)))
    if indexing == "xy":
        dims[:2] = dims[1::-1]
    shape = [vectors[dim].numel() for dim in dims]
    lines = [[size if d == dim else 1 for d, size in enumerate(shape)] for dim in dims]
    return tuple([expand(vector.view(line), shape) for vector, line in zip(vectors, lines)])
