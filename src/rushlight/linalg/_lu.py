"""Elimination with pivoting: A = PLU, and A = LDL* for symmetric matrices."""

from __future__ import annotations

from .._base.checks import check_category
from .._base.dtypes import int32
from .._core import launch
from .._dispatch.annotations import Tensor, Tensors
from .._dispatch.declare import composite, primitive
from .._formulas.flags import FUNCTION, INTEGER, INTERNAL, LAST_DIMS, OUT
from .._ops.copies.joining import cat
from ._matrices import (
    LINALG,
    broadcast,
    check_matrices,
    check_precise,
    check_square,
    check_status,
    identity,
    new_status,
    new_vectors,
    system_batch,
    working_copy,
)
from ._triangular import checked_pivots, substitute, substitute_right, swap_rows

SINGULAR = "the matrix is singular: diagonal element {} of its factorization is zero"


@primitive(INTERNAL | LAST_DIMS, returns=("LU", "pivots", "info"))
def factor_lu(A: Tensor) -> Tensors:
    check_matrices(A)
    check_precise(A)
    factors, pivots, info = working_copy(A), new_vectors(A, min(A.shape[-2:]), int32), new_status(A)
    launch("lu", factors, pivots, A, info)
    return factors, pivots, info


def _triangles(LU: Tensor) -> tuple[Tensor, Tensor]:
    rows, rank = LU.size(-2), min(LU.shape[-2:])
    return LU[..., :rank].tril(-1) + identity(LU, rows, rank), LU[..., :rank, :].triu()


@factor_lu.derivative("A")
def _(grad: Tensor, LU: Tensor, pivots: Tensor) -> Tensor:
    rank = min(LU.shape[-2:])
    lower, upper = _triangles(LU[..., :rank, :rank])
    # The part beyond the square is that part of A, divided by one of the square's triangles.
    by_lower = by_upper = grad[..., :rank, :rank]
    if is_wide := LU.size(-1) > rank:
        rest = substitute(lower.mH, grad[..., rank:], True, True)
        by_lower = by_lower - rest @ LU[..., rank:].mH
    else:
        rest = substitute_right(upper.mH, grad[..., rank:, :], False)
        by_upper = by_upper - LU[..., rank:, :].mH @ rest
    inner = (lower.mH @ by_lower).tril(-1) + (by_upper @ upper.mH).triu()
    square = substitute(lower.mH, substitute_right(upper.mH, inner, False), True, True)
    return swap_rows(cat((square, rest), -1 if is_wide else -2), pivots, True)


@composite(LINALG, name="linalg.lu_factor_ex", returns=("LU", "pivots", "info"))
def lu_factor_ex(A: Tensor, *, pivot: bool = True, check_errors: bool = False) -> Tensors:
    """lu_factor(), with a status for each matrix in place of an exception."""
    if not pivot:
        error = NotImplementedError if A.is_cuda else RuntimeError  # PyTorch has it only on GPUs
        raise error("pivot=False is not implemented")
    factors, pivots, info = factor_lu(A)
    if check_errors:
        check_status(info, SINGULAR)
    return factors, pivots, info


@composite(LINALG, name="linalg.lu_factor", returns=("LU", "pivots"))
def lu_factor(A: Tensor, *, pivot: bool = True) -> Tensors:
    """L and U in one matrix, and the row that each step swapped in, counted from 1."""
    return lu_factor_ex(A, pivot=pivot, check_errors=True)[:2]


@composite(FUNCTION | OUT, returns=("P", "L", "U"))
def lu_unpack(
    LU_data: Tensor, LU_pivots: Tensor, unpack_data: bool = True, unpack_pivots: bool = True
) -> Tensors:
    """The three matrices that linalg.lu_factor() packs. Those not asked for are empty."""
    check_matrices(LU_data, "LU_data")
    permutation, *triangles = [LU_data.new_empty(0) for _ in range(3)]
    if unpack_pivots:
        check_precise(LU_data)
        pivots = checked_pivots(LU_pivots, LU_data)
        permutation = swap_rows(identity(LU_data, LU_data.size(-2)), pivots, True)
    return permutation, *(_triangles(LU_data) if unpack_data else triangles)


@composite(LINALG, name="linalg.lu", returns=("P", "L", "U"))
def lu(A: Tensor, *, pivot: bool = True) -> Tensors:
    """A permutation, a unit lower triangular and an upper triangular matrix whose product is A."""
    return tuple(lu_unpack(*lu_factor_ex(A, pivot=pivot)[:2]))


@composite(LINALG, name="linalg.lu_solve")
def lu_solve(
    LU: Tensor, pivots: Tensor, B: Tensor, *, left: bool = True, adjoint: bool = False
) -> Tensor:
    """The X of AX = B, or of XA = B, from lu_factor(A). With `adjoint`, A.mH stands for A."""
    system_batch(LU, B, left)
    pivots = checked_pivots(pivots, LU)
    if not left:
        return lu_solve(LU, pivots, B.mH, adjoint=not adjoint).mH.resolve_conj()
    if adjoint:
        return swap_rows(substitute(LU.mH, substitute(LU.mH, B, False), True, True), pivots, True)
    return substitute(LU, substitute(LU, swap_rows(B, pivots, False), False, True), True)


@primitive(LINALG | LAST_DIMS, name="linalg.ldl_factor_ex", returns=("LD", "pivots", "info"))
def ldl_factor_ex(input: Tensor, *, hermitian: bool = False, check_errors: bool = False) -> Tensors:
    """ldl_factor(), with a status for each matrix in place of an exception."""
    check_square(input)
    check_precise(input)
    factors, info = working_copy(input), new_status(input)
    pivots = new_vectors(input, input.size(-1), int32).zero_()
    launch("ldl", factors, pivots, info, hermitian)
    if check_errors:
        check_status(info, SINGULAR)
    return factors, pivots, info


@composite(LINALG, name="linalg.ldl_factor", returns=("LD", "pivots"))
def ldl_factor(input: Tensor, *, hermitian: bool = False) -> Tensors:
    """L and the block diagonal D of a symmetric matrix, packed as LAPACK's sytrf packs them."""
    return ldl_factor_ex(input, hermitian=hermitian, check_errors=True)[:2]


@primitive(LINALG, name="linalg.ldl_solve")
def ldl_solve(LD: Tensor, pivots: Tensor, B: Tensor, *, hermitian: bool = False) -> Tensor:
    """The X of AX = B, from ldl_factor(A)."""
    batch = system_batch(LD, B)
    check_category(pivots.dtype, INTEGER, RuntimeError)
    pivots = checked_pivots(pivots.to(int32, copy=True), LD)
    solution, factors = working_copy(B, batch), broadcast(working_copy(LD), batch)
    launch("ldl_solve", solution, factors, broadcast(pivots, batch, 1), hermitian)
    return solution


ldl_factor_ex.lacks_derivative("input")
ldl_solve.lacks_derivative("LD", "B")
