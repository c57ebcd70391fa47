"""Diagonals and triangles of matrices."""

from __future__ import annotations

from ..._base.checks import check_category, check_least_ndim, check_ndim, wrap_dim
from ..._base.dtypes import bool_, int64
from ..._core import launch, new_empty, restride
from ..._dispatch.annotations import Device, DType, Ints, Scalar, Tensor
from ..._dispatch.declare import composite, primitive, view
from ..._formulas.flags import (
    ALL,
    ALONG_DIMS,
    ANY_DTYPE,
    BOOL,
    BOTH,
    BY_PARTS,
    FACTORY,
    FUNCTION,
    INTERNAL,
    LAST_DIMS,
    LINEAR,
    METHOD,
    SAME_OUT,
    WITH_OUT,
)
from ..creation.ranges import arange
from ..creation.sized import empty
from ..pointwise.selection import where_function as where
from .placed import Placed
from .shapes import contiguous_copy


def _two_dims(dim1: int, dim2: int, ndim: int) -> tuple[int, int]:
    first, second = wrap_dim(dim1, ndim), wrap_dim(dim2, ndim)
    if first == second:
        raise RuntimeError(f"'dim1' {dim1} and 'dim2' {dim2} must be different dims")
    return first, second


@view(BOTH | ALONG_DIMS)
def diagonal(input: Tensor, offset: int = 0, dim1: int = 0, dim2: int = 1) -> Tensor:
    """A view whose last dim runs along the diagonal of two dims, `offset` above the main one."""
    rows, columns = _two_dims(dim1, dim2, input.ndim)
    down, right = max(-offset, 0), max(offset, 0)
    length = max(min(input.size(rows) - down, input.size(columns) - right), 0)
    others = [dim for dim in range(input.ndim) if dim not in (rows, columns)]
    return restride(
        input,
        [*map(input.size, others), length],
        [*map(input.stride, others), input.stride(rows) + input.stride(columns)],
        down * input.stride(rows) + right * input.stride(columns) if length else 0,
    )


@diagonal.derivative("input")
def _(grad: Tensor, input_shape: Ints, offset: int, dim1: int, dim2: int) -> Placed:
    return Placed(grad, input_shape, lambda whole: diagonal(whole, offset, dim1, dim2))


@primitive(BOTH | ALONG_DIMS | LINEAR)
def diag_embed(input: Tensor, offset: int = 0, dim1: int = -2, dim2: int = -1) -> Tensor:
    """Square matrices over `dim1` and `dim2`, each with a row of `input` on a diagonal."""
    dims = _two_dims(dim1, dim2, input.ndim + 1)
    shape = list(input.shape[:-1])
    for dim in sorted(dims):
        shape.insert(dim, input.size(-1) + abs(offset))
    result = input.new_zeros(shape)
    diagonal(result, offset, *dims).copy_(input)
    return result


@diag_embed.derivative("input")
def _(grad: Tensor, offset: int, dim1: int, dim2: int) -> Tensor:
    return diagonal(grad, offset, dim1, dim2)


@composite(WITH_OUT)
def diag(input: Tensor, diagonal: int = 0) -> Tensor:
    """The square matrix with a vector on a diagonal; or a copy of a matrix's diagonal."""
    check_ndim("input", input, 1, 2)
    if input.ndim == 1:
        return diag_embed(input, diagonal)
    return copied_diagonal(input, diagonal)


@composite(INTERNAL)
def copied_diagonal(input: Tensor, offset: int) -> Tensor:
    return contiguous_copy(diagonal(input, offset))


@composite()
def diagflat(input: Tensor, offset: int = 0) -> Tensor:
    """The square matrix with all of `input`'s elements on a diagonal."""
    return diag_embed(input.reshape(-1), offset)


@composite(METHOD)
def fill_diagonal_(input: Tensor, fill_value: Scalar, wrap: bool = False) -> Tensor:
    """Fill the elements whose indices are all equal.

    With `wrap`, the diagonal of a tall matrix skips a row at the right edge and starts again.
    """
    if input.ndim < 2 or (input.ndim > 2 and len(set(input.shape)) > 1):
        raise RuntimeError(
            f"expected a matrix, or more dims of one size, but the shape is {list(input.shape)}"
        )
    line = input
    while line.ndim > 1:
        line = diagonal(line)
    line.fill_(fill_value)
    if wrap and input.ndim == 2:
        period = input.size(1) + 1
        whole = len(input) // period
        diagonal(input[: whole * period].unflatten(0, (whole, period)), 0, 1, 2).fill_(fill_value)
        diagonal(input[whole * period :]).fill_(fill_value)
    return input


@primitive(BOTH | BY_PARTS | LINEAR)
def trace(input: Tensor) -> Tensor:
    """The sum of a matrix's main diagonal."""
    check_ndim("input", input, 2)
    check_category(input.dtype, ANY_DTYPE & ~BOOL)
    return diagonal(input).sum()


@trace.derivative("input")
def _(grad: Tensor, input_shape: Ints) -> Placed:
    return Placed(grad, input_shape, diagonal)


def _triangle(input: Tensor, first_above: int, keep_above: bool) -> Tensor:
    check_least_ndim("input", input, 2)
    result = new_empty(input.shape, input.dtype, input.device)
    if input.numel() == 0:
        return result
    if input.is_cpu and input.stride(-1) == 1:
        launch("triangle", result, input, min(first_above, 2**62), keep_above)
        return result
    # A flag for each diagonal, from the bottom left; every row sees them shifted by one.
    rows, columns = input.shape[-2:]
    flags = input.new_full((rows + columns - 1,), not keep_above, dtype=bool_)
    flags[max(rows - 1 + first_above, 0) :].fill_(keep_above)
    kept = restride(flags, (rows, columns), (-1, 1), rows - 1)
    return where(kept, input, input.new_zeros(()), out=result)


@primitive(ALL | SAME_OUT | LAST_DIMS | LINEAR)
def tril(input: Tensor, diagonal: int = 0) -> Tensor:
    """Each matrix with zeros above the given diagonal."""
    return _triangle(input, diagonal + 1, False)


@tril.derivative("input")
def _(grad: Tensor, diagonal: int) -> Tensor:
    return tril(grad, diagonal)


@primitive(ALL | SAME_OUT | LAST_DIMS | LINEAR)
def triu(input: Tensor, diagonal: int = 0) -> Tensor:
    """Each matrix with zeros below the given diagonal."""
    return _triangle(input, diagonal, True)


@triu.derivative("input")
def _(grad: Tensor, diagonal: int) -> Tensor:
    return triu(grad, diagonal)


def _band_indices(
    row: int, col: int, lowest: int, highest: int, dtype: DType | None, device: Device | None
) -> Tensor:
    """The places in a matrix where column minus row is from `lowest` to `highest`."""
    if row < 0 or col < 0:
        raise RuntimeError(f"'row' and 'col' must not be negative, but are {row} and {col}")
    lowest, highest = max(lowest, -row), min(highest, col)
    top, bottom = max(-highest, 0), min(col - lowest, row)
    if top >= bottom or col == 0:
        return empty((2, 0), dtype=dtype or int64, device=device)
    rows = arange(top, bottom, device="cpu")
    starts = (rows + lowest).clamp_min(0)
    lengths = (rows + (highest + 1)).clamp_max(col) - starts
    # The steps from each place to the next, which are then added up.
    steps, firsts = (
        empty((2, int(lengths.sum())), dtype=int64, device="cpu"),
        lengths.cumsum(0) - lengths,
    )
    steps[0], steps[1] = 0, 1
    steps[0, firsts], steps[1, firsts[1:]] = 1, starts[1:] - (starts + lengths - 1)[:-1]
    steps[0, 0], steps[1, 0] = top, starts[0]
    return steps.cumsum(1).to(empty((), device=device).device, dtype or int64)


@primitive(FUNCTION | FACTORY)
def tril_indices(
    row: int, col: int, offset: int = 0, *, dtype: DType | None = None, device: Device | None = None
) -> Tensor:
    """The rows, and below them the columns, of the elements that tril() keeps."""
    return _band_indices(row, col, -row, offset, dtype, device)


@primitive(FUNCTION | FACTORY)
def triu_indices(
    row: int, col: int, offset: int = 0, *, dtype: DType | None = None, device: Device | None = None
) -> Tensor:
    """The rows, and below them the columns, of the elements that triu() keeps."""
    return _band_indices(row, col, offset, col, dtype, device)
