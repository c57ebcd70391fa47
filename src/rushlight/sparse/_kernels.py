"""The two products, on a sparse matrix's own tensors. Each is a derivative of the other."""

from __future__ import annotations

from .._base.dtypes import computed_in, float32, float64
from .._core import Tensor, launch
from .._dispatch.annotations import Ints
from .._dispatch.declare import primitive
from .._formulas.flags import BILINEAR, INTERNAL
from ._indices import lines_of

# Without a kernel, products are formed about this many at a time.
_BAND = 1 << 24


def _has_kernel(values: Tensor) -> bool:
    return values.is_cpu and values.dtype in (float32, float64)


def _with_contiguous_rows(matrix: Tensor) -> Tensor:
    matrix = matrix.to(computed_in(matrix.dtype))
    return matrix if matrix.stride(1) == 1 or matrix.size(1) == 1 else matrix.contiguous()


def _bands(count: int, width: int) -> list[slice]:
    step = max(_BAND // max(width, 1), 1)
    return [slice(start, start + step) for start in range(0, count, step)]


@primitive(INTERNAL | BILINEAR)
def times_dense(
    rows: Tensor, columns: Tensor, values: Tensor, dense: Tensor, count: int, has_offsets: bool
) -> Tensor:
    """A matrix of `count` rows times `dense`. With `has_offsets`, `rows` is compressed."""
    dtype, dense = dense.dtype, _with_contiguous_rows(dense)
    rows, columns = rows.long().contiguous(), columns.long().contiguous()
    values = values.to(dense.dtype).contiguous()
    result = dense.new_empty(count, dense.size(1))
    if not _has_kernel(values):
        rows = lines_of(rows, len(columns)) if has_offsets else rows
        result.zero_()
        for band in _bands(len(rows), dense.size(1)):
            terms = dense.index_select(0, columns[band]).mul_(values[band, None])
            result.index_add_(0, rows[band], terms)
        return result.to(dtype)
    grouped = rows, columns, values
    if not has_offsets:
        grouped = rows.new_empty(count + 1), rows.new_empty(len(rows)), values.new_empty(len(rows))
        launch("group_by_row", *grouped, rows, columns, values)
    launch("sparse_product", result, *grouped, dense)
    return result.to(dtype)


@times_dense.derivative("values")
def _(grad: Tensor, rows: Tensor, columns: Tensor, dense: Tensor, has_offsets: bool) -> Tensor:
    rows = lines_of(rows, len(columns)) if has_offsets else rows
    return sampled(rows, columns, grad.to_dense(), dense.conj())


@times_dense.derivative("dense")
def _(
    grad: Tensor,
    rows: Tensor,
    columns: Tensor,
    values: Tensor,
    dense_shape: Ints,
    has_offsets: bool,
) -> Tensor:
    rows = lines_of(rows, len(columns)) if has_offsets else rows
    return times_dense(columns, rows, values.conj(), grad.to_dense(), dense_shape[0], False)


@primitive(INTERNAL | BILINEAR)
def sampled(rows: Tensor, columns: Tensor, left: Tensor, right: Tensor) -> Tensor:
    """The elements of `left @ right.T` at these rows and columns."""
    dtype, left, right = left.dtype, _with_contiguous_rows(left), _with_contiguous_rows(right)
    rows, columns = rows.long().contiguous(), columns.long().contiguous()
    result = left.new_empty(len(rows))
    if _has_kernel(left):
        launch("sampled_product", result, rows, columns, left, right)
        return result.to(dtype)
    for band in _bands(len(rows), left.size(1)):
        terms = left.index_select(0, rows[band]).mul_(right.index_select(0, columns[band]))
        result[band].copy_(terms.sum(1))
    return result.to(dtype)


@sampled.derivative("left")
def _(grad: Tensor, rows: Tensor, columns: Tensor, left_shape: Ints, right: Tensor) -> Tensor:
    return times_dense(rows, columns, grad, right.conj(), left_shape[0], False)


@sampled.derivative("right")
def _(grad: Tensor, rows: Tensor, columns: Tensor, left: Tensor, right_shape: Ints) -> Tensor:
    return times_dense(columns, rows, grad, left.conj(), right_shape[0], False)
