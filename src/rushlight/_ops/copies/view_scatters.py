"""Copies of a tensor in which the part that a view shows is replaced."""

from __future__ import annotations

from ..._core import abandon_recording, restride
from ..._dispatch.annotations import Ints, Tensor
from ..._dispatch.declare import composite, primitive
from ..._formulas.flags import ALONG_DIMS, BOTH, INTERNAL, LINEAR, SAME_OUT, WITH_OUT
from ..views.diagonals import diagonal
from ..views.slices import python_slice, select
from ..views.strided import as_strided
from .memory import as_batched_as


def _replace(view: Tensor, src: Tensor) -> None:
    if view.shape != src.shape:
        raise RuntimeError(
            f"'src' has the shape {list(src.shape)}, and the part that it replaces "
            f"{list(view.shape)}"
        )
    view.copy_(src)


def _zeros_for(part: Tensor) -> Tensor:
    return part.new_zeros(()).expand(part.shape)


@primitive(BOTH | ALONG_DIMS | LINEAR)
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


@primitive(WITH_OUT | SAME_OUT | ALONG_DIMS | LINEAR)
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
    _replace(python_slice(result, dim, start, end, step), src)
    return result


@slice_scatter.derivative("input")
def _(grad: Tensor, dim: int, start: int | None, end: int | None, step: int) -> Tensor:
    zeros = _zeros_for(python_slice(grad, dim, start, end, step))
    return slice_scatter(grad, zeros, dim, start, end, step)


@slice_scatter.derivative("src")
def _(grad: Tensor, dim: int, start: int | None, end: int | None, step: int) -> Tensor:
    return python_slice(grad, dim, start, end, step)


@primitive(BOTH | ALONG_DIMS | LINEAR)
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
    result = copy_with_storage(as_batched_as(input, src))
    _replace(as_strided(result, size, stride, storage_offset), src)
    return result


@primitive(INTERNAL)
def copy_with_storage(input: Tensor) -> Tensor:
    """A copy at the same place in a copy of the whole storage, unless `input` is expanded."""
    if any(stride == 0 and size > 1 for size, stride in zip(input.shape, input.stride())):
        return input.clone()
    abandon_recording()  # a replay knows neither the offset nor the size of the storage
    offset, count = input.storage_offset(), input.untyped_storage().nbytes() // input.itemsize
    storage = restride(input, (count,), (1,), -offset).clone()
    return restride(storage, input.shape, input.stride(), offset)


copy_with_storage.passes_gradient("input")
