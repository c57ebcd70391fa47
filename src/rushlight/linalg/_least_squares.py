"""Rank, pseudoinverses and least squares."""

from __future__ import annotations

from .. import _core
from .._base.checks import check_category, check_same_device, check_same_dtype
from .._base.dtypes import float64, int64
from .._base.limits import finfo
from .._core import launch
from .._dispatch.annotations import Tensor, TensorOrScalar, Tensors
from .._dispatch.declare import composite, primitive
from .._dispatch.layers import whole_batch
from .._formulas.flags import FUNCTION, INTERNAL, LAST_DIMS, OUT, REAL
from .._ops.pointwise.selection import where_function as where
from ._eigen import eigh, eigvalsh
from ._matrices import (
    LINALG,
    STALLED,
    check_matrices,
    check_precise,
    check_status,
    holds_vectors,
    new_matrices,
    new_status,
    new_vectors,
    working_copy,
)
from ._products import multiply_chain
from ._svd import svd, svdvals

_DRIVERS = ("gels", "gelsy", "gelsd", "gelss")  # in the order of the lstsq kernel


def _default_rtol(A: Tensor) -> float:
    return finfo(A.dtype).eps * max(A.shape[-2:])


def _are_significant(
    A: Tensor, sizes: Tensor, atol: TensorOrScalar | None, rtol: TensorOrScalar | None
) -> Tensor:
    def per_matrix(tolerance: TensorOrScalar) -> Tensor:
        check_category(_core.result_type(tolerance), REAL, RuntimeError)
        return (sizes.new_zeros((), dtype=float64) + tolerance).unsqueeze(-1)

    floor = per_matrix(0 if atol is None else atol)
    # An absolute tolerance alone switches the relative one off.
    share = where(floor > 0, floor * 0, _default_rtol(A)) if rtol is None else per_matrix(rtol)
    largest = sizes.amax(-1, True) if sizes.size(-1) else sizes
    return sizes > floor.maximum(share * largest)


@primitive(FUNCTION | OUT | LAST_DIMS, name="linalg.matrix_rank")
def matrix_rank(
    input: Tensor,
    *,
    atol: TensorOrScalar | None = None,
    rtol: TensorOrScalar | None = None,
    hermitian: bool = False,
) -> Tensor:
    """How many singular values are above both `atol`, and `rtol` times the largest."""
    sizes = eigvalsh(input).abs() if hermitian else svdvals(input)
    return _are_significant(input, sizes, atol, rtol).sum(-1)


@matrix_rank.overload
@composite(INTERNAL | OUT)
def matrix_rank_by_tol(input: Tensor, tol: TensorOrScalar, hermitian: bool = False) -> Tensor:
    return matrix_rank(input, atol=tol, rtol=0, hermitian=hermitian)


@primitive(LINALG | LAST_DIMS, name="linalg.pinv")
def pinv(
    input: Tensor,
    *,
    atol: TensorOrScalar | None = None,
    rtol: TensorOrScalar | None = None,
    hermitian: bool = False,
) -> Tensor:
    """The Moore-Penrose pseudoinverse. The tolerances are those of matrix_rank()."""
    if hermitian:
        values, left = eigh(input)
        right = left.mH
    else:
        left, values, right = svd(input, False)
    inverted = where(_are_significant(input, values.abs(), atol, rtol), values.reciprocal(), 0)
    return right.mH * inverted.unsqueeze(-2) @ left.mH


@pinv.overload
@composite(INTERNAL | OUT)
def pinv_by_rcond(input: Tensor, rcond: TensorOrScalar, hermitian: bool = False) -> Tensor:
    return pinv(input, atol=0, rtol=rcond, hermitian=hermitian)


@pinv.derivative("input")
def _through_pseudoinverse(grad: Tensor, input: Tensor, result: Tensor) -> Tensor:
    """Golub and Pereyra's formula, which holds while the rank stays the same."""
    by_columns = multiply_chain((grad.mH, result, result.mH))
    by_rows = multiply_chain((result.mH, result, grad.mH))
    by_columns = by_columns - multiply_chain((input, result, by_columns))
    by_rows = by_rows - multiply_chain((by_rows, result, input))
    return by_columns + by_rows - multiply_chain((result.mH, grad, result.mH))


@primitive(INTERNAL)
def fit(A: Tensor, B: Tensor, rcond: float, driver: str) -> Tensors:
    """The solution, the rank and the singular values, for operands of one batch shape."""
    rows, columns = A.shape[-2:]
    solution = new_matrices(A, max(rows, columns), max(B.size(-1), 1)).zero_()
    solution[..., :rows, : B.size(-1)] = B
    values = new_vectors(A, min(rows, columns), A.dtype.to_real())
    rank, info = new_status(A), new_status(A)
    launch("lstsq", working_copy(A), solution, values, rank, info, _DRIVERS.index(driver), rcond)
    deficient = "the driver 'gels' needs full rank, but diagonal element {} of R is zero"
    check_status(info, deficient if driver == "gels" else STALLED)
    return solution[..., :columns, : B.size(-1)], rank.to(int64), values


@fit.derivative("B")
def _(grad: Tensor, A: Tensor, rcond: float) -> Tensor:
    return pinv(A, rtol=max(rcond, _default_rtol(A))).mH @ grad


@fit.derivative("A")
def _(grad: Tensor, A: Tensor, B: Tensor, rcond: float) -> Tensor:
    return _through_pseudoinverse(grad @ B.mH, A, pinv(A, rtol=max(rcond, _default_rtol(A))))


@composite(
    FUNCTION | OUT,
    name="linalg.lstsq",
    returns=("solution", "residuals", "rank", "singular_values"),
)
def lstsq(
    input: Tensor, b: Tensor, rcond: float | None = None, *, driver: str | None = None
) -> Tensors:
    """The shortest X that minimises |input @ X - b|. What `driver` does not find is empty."""
    check_matrices(input, "input")
    check_precise(input)
    check_same_dtype(input=input, b=b)
    check_same_device(input, b)
    driver = driver.lower() if driver else "gels" if input.is_cuda else "gelsy"
    if driver not in _DRIVERS:
        raise RuntimeError(f"'driver' must be one of {_DRIVERS}, not {driver!r}")
    targets = b.unsqueeze(-1) if (is_vectors := b.ndim > 0 and holds_vectors(input, b)) else b
    rows, columns = input.shape[-2:]
    if not 0 <= input.ndim - b.ndim <= 1 or targets.size(-2) != rows:
        raise RuntimeError(f"the shapes {list(input.shape)} and {list(b.shape)} do not fit")
    batch = _core.broadcast_shapes(input.shape[:-2], targets.shape[:-2])
    rcond = _default_rtol(input) if rcond is None else rcond
    solution, rank, values = fit(input.expand(*batch, -1, -1), targets, rcond, driver)
    residuals = solution.real.flatten()[:0].clone()
    is_known = driver == "gels" or (
        driver != "gelsy" and (rank.is_meta or whole_batch(rank == columns).all())
    )
    if rows > columns and is_known:
        errors = input @ solution - targets
        residuals = (errors * errors.conj()).real.sum(-2)
    return (
        solution.squeeze(-1) if is_vectors else solution,
        residuals,
        rank.new_empty(0) if driver == "gels" else rank,
        values if driver in ("gelsd", "gelss") else values.new_empty(0),
    )
