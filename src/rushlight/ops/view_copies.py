"""Views as new tensors: a copy of a view, or a copy of the input in which a view is replaced."""

from __future__ import annotations

from .._checks import wrap_dim
from .._core import abandon_recording, restride
from .._declare import composite, primitive
from .._forms import BOTH, FUNCTION, INTERNAL, OUT, SAME_OUT, WITH_OUT
from .._types import Dims, DType, Ints, Tensor, Tensors
from .diagonals import diagonal
from .strided import as_strided, view_as_complex, view_as_real
from .views import contiguous_copy, select, slice_dim

COPY = FUNCTION | OUT | SAME_OUT


def _copies(views: Tensors, out: Tensors | None) -> Tensors | None:
    """Unlike other operators, these return nothing when they are given `out`."""
    if out is None:
        return tuple([contiguous_copy(view) for view in views])
    if len(out) != len(views):
        raise RuntimeError(f"argument 'out' must hold {len(views)} tensors, not {len(out)}")
    for view, target in zip(views, out):
        alias_copy(view, out=target)
    return None


def _slice(input: Tensor, dim: int, start: int | None, end: int | None, step: int) -> Tensor:
    if input.ndim == 0:
        raise IndexError("a 0-dim tensor has no dim to slice")
    if step <= 0:
        raise RuntimeError(f"'step' must be positive, not {step}")
    dim = wrap_dim(dim, input.ndim)
    span = range(input.size(dim))[start:end:step]
    return slice_dim(input, dim, span.start, len(span), step if len(span) > 1 else 1)


@composite(COPY, node="AliasBackward0_copy")
def alias_copy(input: Tensor) -> Tensor:
    """A contiguous copy."""
    return contiguous_copy(input)


@composite(COPY)
def detach_copy(input: Tensor) -> Tensor:
    """A contiguous copy without history."""
    return contiguous_copy(input.detach())


@composite(COPY, node="AsStridedBackward0_copy")
def as_strided_copy(
    input: Tensor, size: Ints, stride: Ints, storage_offset: int | None = None
) -> Tensor:
    """A contiguous copy of what as_strided() views."""
    return contiguous_copy(as_strided(input, size, stride, storage_offset))


@composite(COPY, node="DiagonalBackward0_copy")
def diagonal_copy(input: Tensor, offset: int = 0, dim1: int = 0, dim2: int = 1) -> Tensor:
    """A contiguous copy of what diagonal() views."""
    return contiguous_copy(diagonal(input, offset, dim1, dim2))


@composite(COPY, node="ExpandBackward0_copy")
def expand_copy(input: Tensor, size: Ints) -> Tensor:
    """A contiguous copy of what expand() views."""
    return contiguous_copy(input.expand(size))


@composite(WITH_OUT | SAME_OUT, node="NarrowCopyBackward0")
def narrow_copy(input: Tensor, dim: int, start: int, length: int) -> Tensor:
    """A contiguous copy of what narrow() views."""
    if dim >= input.ndim:
        raise RuntimeError(f"the shape {list(input.shape)} has no dim {dim}")
    return contiguous_copy(input.narrow(dim, start, length))


@composite(COPY, node="PermuteBackward0_copy")
def permute_copy(input: Tensor, dims: Ints) -> Tensor:
    """A contiguous copy of what permute() views."""
    return contiguous_copy(input.permute(dims))


@composite(COPY, node="SelectBackward0_copy")
def select_copy(input: Tensor, dim: int, index: int) -> Tensor:
    """A contiguous copy of what select() views."""
    return contiguous_copy(select(input, dim, index))


@composite(COPY, node="SliceBackward0_copy")
def slice_copy(
    input: Tensor, dim: int = 0, start: int | None = None, end: int | None = None, step: int = 1
) -> Tensor:
    """A contiguous copy of the slice `start:end:step` along `dim`."""
    return contiguous_copy(_slice(input, dim, start, end, step))


@composite(FUNCTION)
def split_copy(
    input: Tensor, split_size: int, dim: int = 0, *, out: Tensors | None = None
) -> Tensors | None:
    """Contiguous copies of what split() views."""
    return _copies(input.split(split_size, dim), out)


@composite(FUNCTION)
def split_with_sizes_copy(
    input: Tensor, split_sizes: Ints, dim: int = 0, *, out: Tensors | None = None
) -> Tensors | None:
    """Contiguous copies of what split_with_sizes() views."""
    return _copies(input.split_with_sizes(split_sizes, dim), out)


@composite(COPY, node="SqueezeBackward0_copy")
def squeeze_copy(input: Tensor, dim: Dims | None = None) -> Tensor:
    """A contiguous copy of what squeeze() views."""
    return contiguous_copy(input.squeeze() if dim is None else input.squeeze(dim))


@composite(COPY, node="TBackward0_copy")
def t_copy(input: Tensor) -> Tensor:
    """A contiguous copy of what t() views."""
    return contiguous_copy(input.t())


@composite(COPY, node="TransposeBackward0_copy")
def transpose_copy(input: Tensor, dim0: int, dim1: int) -> Tensor:
    """A contiguous copy of what transpose() views."""
    return contiguous_copy(input.transpose(dim0, dim1))


@composite(FUNCTION)
def unbind_copy(input: Tensor, dim: int = 0, *, out: Tensors | None = None) -> Tensors | None:
    """Contiguous copies of what unbind() views."""
    return _copies(input.unbind(dim), out)


@composite(COPY, node="UnfoldBackward0_copy")
def unfold_copy(input: Tensor, dimension: int, size: int, step: int) -> Tensor:
    """A contiguous copy of what unfold() views."""
    return contiguous_copy(input.unfold(dimension, size, step))


@composite(COPY, node="UnsqueezeBackward0_copy")
def unsqueeze_copy(input: Tensor, dim: int) -> Tensor:
    """A contiguous copy of what unsqueeze() views."""
    return contiguous_copy(input.unsqueeze(dim))


@composite(COPY, node="ViewBackward0_copy")
def view_copy(input: Tensor, size: Ints) -> Tensor:
    """A contiguous copy in another shape; or of the bytes, as another dtype."""
    return contiguous_copy(input.reshape(size))


@view_copy.overload
@composite(INTERNAL | OUT | SAME_OUT)
def view_copy_with_dtype(input: Tensor, dtype: DType) -> Tensor:
    return contiguous_copy(input.view(dtype))


@composite(COPY, node="ViewAsRealBackward0_copy")
def view_as_real_copy(input: Tensor) -> Tensor:
    """A contiguous copy of what view_as_real() views."""
    return contiguous_copy(view_as_real(input))


@composite(COPY, node="ViewAsComplexBackward0_copy")
def view_as_complex_copy(input: Tensor) -> Tensor:
    """A contiguous copy of what view_as_complex() views."""
    return contiguous_copy(view_as_complex(input))


def _replace(view: Tensor, src: Tensor) -> None:
    if view.shape != src.shape:
        raise RuntimeError(
            f"'src' has the shape {list(src.shape)}, and the part that it replaces "
            f"{list(view.shape)}"
        )
    view.copy_(src)


def _zeros_for(part: Tensor) -> Tensor:
    return part.new_zeros(()).expand(part.shape)


@primitive(BOTH)
def select_scatter(input: Tensor, src: Tensor, dim: int, index: int) -> Tensor:
    """A copy of `input` with `src` in place of what select() views."""
    result = input.clone()
    _replace(select(result, dim, index), src)
    return result


@select_scatter.derivative("input")
def _(grad: Tensor, dim: int, index: int) -> Tensor:
    return select_scatter(grad, _zeros_for(select(grad, dim, index)), dim, index)


@select_scatter.derivative("src")
def _(grad: Tensor, dim: int, index: int) -> Tensor:
    return select(grad, dim, index)


@primitive(WITH_OUT | SAME_OUT)
def slice_scatter(
    input: Tensor,
    src: Tensor,
    dim: int = 0,
    start: int | None = None,
    end: int | None = None,
    step: int = 1,
) -> Tensor:
    """A copy of `input` with `src` in place of the slice `start:end:step` along `dim`."""
    result = input.clone()
    _replace(_slice(result, dim, start, end, step), src)
    return result


@slice_scatter.derivative("input")
def _(grad: Tensor, dim: int, start: int | None, end: int | None, step: int) -> Tensor:
    zeros = _zeros_for(_slice(grad, dim, start, end, step))
    return slice_scatter(grad, zeros, dim, start, end, step)


@slice_scatter.derivative("src")
def _(grad: Tensor, dim: int, start: int | None, end: int | None, step: int) -> Tensor:
    return _slice(grad, dim, start, end, step)


@primitive(BOTH)
def diagonal_scatter(
    input: Tensor, src: Tensor, offset: int = 0, dim1: int = 0, dim2: int = 1
) -> Tensor:
    """A copy of `input` with `src` in place of what diagonal() views."""
    result = input.clone()
    _replace(diagonal(result, offset, dim1, dim2), src)
    return result


@diagonal_scatter.derivative("input")
def _(grad: Tensor, offset: int, dim1: int, dim2: int) -> Tensor:
    zeros = _zeros_for(diagonal(grad, offset, dim1, dim2))
    return diagonal_scatter(grad, zeros, offset, dim1, dim2)


@diagonal_scatter.derivative("src")
def _(grad: Tensor, offset: int, dim1: int, dim2: int) -> Tensor:
    return diagonal(grad, offset, dim1, dim2)


@composite(BOTH)
def as_strided_scatter(
    input: Tensor, src: Tensor, size: Ints, stride: Ints, storage_offset: int | None = None
) -> Tensor:
    """A copy of `input` with `src` in place of what as_strided() views."""
    result = copy_with_storage(input)
    _replace(as_strided(result, size, stride, storage_offset), src)
    return result


@primitive(INTERNAL, node="CloneBackward0")
def copy_with_storage(input: Tensor) -> Tensor:
    """A copy at the same place in a copy of the whole storage, unless `input` is expanded."""
    if any(stride == 0 and size > 1 for size, stride in zip(input.shape, input.stride())):
        return input.clone()
    abandon_recording()  # a replay knows neither the offset nor the size of the storage
    offset, count = input.storage_offset(), input.untyped_storage().nbytes() // input.itemsize
    storage = restride(input, (count,), (1,), -offset).clone()
    return restride(storage, input.shape, input.stride(), offset)


copy_with_storage.passes_gradient("input")
