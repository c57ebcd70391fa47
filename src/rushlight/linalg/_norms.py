"""Norms of matrices, and condition numbers."""

from __future__ import annotations

import math

from .._base.checks import wrap_dims
from .._dispatch.annotations import Dims, DType, Ints, Tensor
from .._dispatch.declare import composite
from .._ops.reductions.norms import computing_dtype, vector_norm
from ._matrices import LINALG, check_matrices, check_square
from ._solving import inv_ex
from ._svd import svdvals

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def _check_order(ord: object) -> None:
    if isinstance(ord, complex) or ord not in ("fro", "nuc", 1, -1, 2, -2, math.inf, -math.inf):
        raise RuntimeError(f"the order {ord!r} is not 'fro', 'nuc', or plus or minus 1, 2 or inf")


def _extreme(sizes: Tensor, dim: int, ord: float) -> Tensor:
    """The largest for a positive order, where that of nothing is 0; else the smallest."""
    if ord > 0 and sizes.size(dim) == 0:
        return sizes.sum(dim, True)
    return sizes.amax(dim, True) if ord > 0 else sizes.amin(dim, True)


@composite(LINALG, name="linalg.matrix_norm")
def matrix_norm(
    input: Tensor,
    ord: Any = "fro",
    dim: Ints = (-2, -1),
    keepdim: bool = False,
    *,
    dtype: DType | None = None,
) -> Tensor:
    """The Frobenius norm; the nuclear norm; or the extreme column, singular value or row."""
    check_matrices(input, "input")
    _check_order(ord)
    if len(dim) != 2:
        raise RuntimeError(f"'dim' must name two dims, but is {list(dim)}")
    rows, columns = dim = wrap_dims(dim, input.ndim)
    if ord == "fro":
        return vector_norm(input, 2, dim, keepdim, dtype=dtype)
    if ord in ("nuc", 2, -2):
        values = svdvals(input.to(computing_dtype(input, dtype)).movedim(dim, (-2, -1)))
        norms = values.sum(-1, True) if ord == "nuc" else _extreme(values, -1, ord)
        norms = norms.unsqueeze(-1).movedim((-2, -1), dim)
    else:
        summed, compared = (rows, columns) if abs(ord) == 1 else (columns, rows)
        norms = _extreme(vector_norm(input, 1, summed, True, dtype=dtype), compared, ord)
    return norms if keepdim else norms.squeeze(dim)


@composite(LINALG, name="linalg.norm")
def norm(
    input: Tensor,
    ord: Any = None,
    dim: Dims | None = None,
    keepdim: bool = False,
    *,
    dtype: DType | None = None,
) -> Tensor:
    """vector_norm() over one dim, or matrix_norm() over two. By default, the 2-norm of all."""
    count = input.ndim if dim is None else len(dim)
    if count not in (1, 2) and (dim is not None or ord is not None):
        raise RuntimeError(f"an order or a 'dim' needs one or two dims, but there are {count}")
    if ord is not None and (count == 2 or isinstance(ord, str)):
        return matrix_norm(input, ord, dim or (0, 1), keepdim, dtype=dtype)
    return vector_norm(input, 2 if ord is None else ord, dim, keepdim, dtype=dtype)


@composite(LINALG, name="linalg.cond")
def cond(input: Tensor, p: Any = None) -> Tensor:
    """The condition number under matrix_norm() of order `p`, by default 2."""
    check_matrices(input, "input")
    _check_order(p := 2 if p is None else p)
    if input.numel() == 0:
        return input.new_zeros(input.shape[:-2], dtype=input.dtype.to_real())
    if p in (2, -2):
        values = svdvals(input)
        return values[..., 0] / values[..., -1] if p == 2 else values[..., -1] / values[..., 0]
    check_square(input, "input")
    inverse, info = inv_ex(input)
    is_singular = info > 0
    inverse = inverse.masked_fill(is_singular[..., None, None], 0)
    return (matrix_norm(input, p) * matrix_norm(inverse, p)).masked_fill(is_singular, math.inf)
