"""Copies of views."""

from __future__ import annotations

from ..._dispatch.annotations import Dims, DType, Ints, Tensor, Tensors
from ..._dispatch.declare import composite
from ..._formulas.flags import FUNCTION, INTERNAL, OUT, SAME_OUT, WITH_OUT
from ..views.complex_parts import view_as_complex, view_as_real
from ..views.diagonals import diagonal
from ..views.shapes import contiguous_copy
from ..views.slices import python_slice, select
from ..views.strided import as_strided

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


@composite(COPY)
def alias_copy(input: Tensor) -> Tensor:
    """A contiguous copy."""
    return contiguous_copy(input)


@composite(COPY)
def detach_copy(input: Tensor) -> Tensor:
    """A contiguous copy without history."""
    return contiguous_copy(input.detach())


@composite(COPY)
def as_strided_copy(
    input: Tensor, size: Ints, stride: Ints, storage_offset: int | None = None
) -> Tensor:
    """A contiguous copy of what as_strided() views."""
    return contiguous_copy(as_strided(input, size, stride, storage_offset))


@composite(COPY)
def diagonal_copy(input: Tensor, offset: int = 0, dim1: int = 0, dim2: int = 1) -> Tensor:
    """A contiguous copy of what diagonal() views."""
    return contiguous_copy(diagonal(input, offset, dim1, dim2))


@composite(COPY)
def expand_copy(input: Tensor, size: Ints) -> Tensor:
    """A contiguous copy of what expand() views."""
    return contiguous_copy(input.expand(size))


@composite(WITH_OUT | SAME_OUT)
def narrow_copy(input: Tensor, dim: int, start: int, length: int) -> Tensor:
    """A contiguous copy of what narrow() views."""
    if dim >= input.ndim:
        raise RuntimeError(f"the shape {list(input.shape)} has no dim {dim}")
    return contiguous_copy(input.narrow(dim, start, length))


@composite(COPY)
def permute_copy(input: Tensor, dims: Ints) -> Tensor:
    """A contiguous copy of what permute() views."""
    return contiguous_copy(input.permute(dims))


@composite(COPY)
def select_copy(input: Tensor, dim: int, index: int) -> Tensor:
    """A contiguous copy of what select() views."""
    return contiguous_copy(select(input, dim, index))


@composite(COPY)
def slice_copy(
    input: Tensor, dim: int = 0, start: int | None = None, end: int | None = None, step: int = 1
) -> Tensor:
    """A contiguous copy of the slice `start:end:step` along `dim`."""
    return contiguous_copy(python_slice(input, dim, start, end, step))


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


@composite(COPY)
def squeeze_copy(input: Tensor, dim: Dims | None = None) -> Tensor:
    """A contiguous copy of what squeeze() views."""
    return contiguous_copy(input.squeeze() if dim is None else input.squeeze(dim))


@composite(COPY)
def t_copy(input: Tensor) -> Tensor:
    """A contiguous copy of what t() views."""
    return contiguous_copy(input.t())


@composite(COPY)
def transpose_copy(input: Tensor, dim0: int, dim1: int) -> Tensor:
    """A contiguous copy of what transpose() views."""
    return contiguous_copy(input.transpose(dim0, dim1))


@composite(FUNCTION)
def unbind_copy(input: Tensor, dim: int = 0, *, out: Tensors | None = None) -> Tensors | None:
    """Contiguous copies of what unbind() views."""
    return _copies(input.unbind(dim), out)


@composite(COPY)
def unfold_copy(input: Tensor, dimension: int, size: int, step: int) -> Tensor:
    """A contiguous copy of what unfold() views."""
    return contiguous_copy(input.unfold(dimension, size, step))


@composite(COPY)
def unsqueeze_copy(input: Tensor, dim: int) -> Tensor:
    """A contiguous copy of what unsqueeze() views."""
    return contiguous_copy(input.unsqueeze(dim))


@composite(COPY)
def view_copy(input: Tensor, size: Ints) -> Tensor:
    """A contiguous copy in another shape; or of the bytes, as another dtype."""
    return contiguous_copy(input.reshape(size))


@view_copy.overload
@composite(INTERNAL | OUT | SAME_OUT)
def view_copy_with_dtype(input: Tensor, dtype: DType) -> Tensor:
    return contiguous_copy(input.view(dtype))


@composite(COPY)
def view_as_real_copy(input: Tensor) -> Tensor:
    """A contiguous copy of what view_as_real() views."""
    return contiguous_copy(view_as_real(input))


@composite(COPY)
def view_as_complex_copy(input: Tensor) -> Tensor:
    """A contiguous copy of what view_as_complex() views."""
    return contiguous_copy(view_as_complex(input))
