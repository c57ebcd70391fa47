"""Square systems, and inverses."""

from __future__ import annotations

import math

from .._base.checks import wrap_dims
from .._core import launch
from .._dispatch.annotations import Ints, Tensor, Tensors
from .._dispatch.declare import composite, primitive
from .._formulas.flags import INTERNAL, LAST_DIMS
from ._lu import SINGULAR, factor_lu
from ._matrices import (
    LINALG,
    broadcast,
    check_square,
    check_status,
    column_major,
    holds_vectors,
    identity,
    system_batch,
    working_copy,
)


@primitive(INTERNAL | LAST_DIMS)
def solve_factored(A: Tensor, B: Tensor, LU: Tensor, pivots: Tensor, adjoint: bool) -> Tensor:
    """The X of AX = B, or of A.mH X = B. A itself is here only to receive its gradient."""
    batch = system_batch(A, B)
    solution = working_copy(B, batch)
    factors = broadcast(column_major(LU), batch), broadcast(pivots, batch, 1)
    launch("lu_solve", solution, *factors, adjoint)
    return solution


@solve_factored.derivative("B")
def _through_system(grad: Tensor, A: Tensor, LU: Tensor, pivots: Tensor, adjoint: bool) -> Tensor:
    return solve_factored(A, grad, LU, pivots, not adjoint)


@solve_factored.derivative("A")
def _(grad: Tensor, A: Tensor, LU: Tensor, pivots: Tensor, adjoint: bool, result: Tensor) -> Tensor:
    pulled = -_through_system(grad, A, LU, pivots, adjoint)
    return result @ pulled.mH if adjoint else pulled @ result.mH


@composite(LINALG, name="linalg.solve_ex", returns=("result", "info"))
def solve_ex(A: Tensor, B: Tensor, *, left: bool = True, check_errors: bool = False) -> Tensors:
    """solve(), with a status for each matrix in place of an exception."""
    if (is_vectors := holds_vectors(A, B)) and not left:
        raise RuntimeError(f"left=False needs matrices in B, but its shape is {list(B.shape)}")
    B = B.unsqueeze(-1) if is_vectors else B
    system_batch(A, B, left)
    A, B = (A, B) if left else (A.mT, B.mT)
    factors, pivots, info = factor_lu(A.detach())
    if check_errors:
        check_status(info, SINGULAR)
    solution = solve_factored(A, B, factors, pivots, False)
    return solution.squeeze(-1) if is_vectors else solution if left else solution.mT, info


@composite(LINALG, name="linalg.solve")
def solve(A: Tensor, B: Tensor, *, left: bool = True) -> Tensor:
    """The X of AX = B, or of XA = B. B may hold one vector, or one for each matrix."""
    return solve_ex(A, B, left=left, check_errors=True)[0]


@primitive(LINALG | LAST_DIMS, name="linalg.inv_ex", returns=("inverse", "info"))
def inv_ex(A: Tensor, *, check_errors: bool = False) -> Tensors:
    """inv(), with a status for each matrix in place of an exception."""
    check_square(A)
    factors, pivots, info = factor_lu(A)
    if check_errors:
        check_status(info, SINGULAR)
    inverse = working_copy(identity(A, A.size(-1)).T, A.shape[:-2])
    launch("lu_solve", inverse, factors, pivots, False)
    return inverse, info


@inv_ex.derivative("A")
def _(grad: Tensor, inverse: Tensor) -> Tensor:
    return -(inverse.mH @ grad @ inverse.mH)


@composite(LINALG, name="linalg.inv")
def inv(A: Tensor) -> Tensor:
    """The inverse of each matrix."""
    inverse, info = inv_ex(A)
    check_status(info, SINGULAR)
    return inverse


def _as_square(input: Tensor, leading_dims: int) -> Tensor:
    rows, columns = math.prod(input.shape[:leading_dims]), math.prod(input.shape[leading_dims:])
    if rows != columns:
        raise RuntimeError(
            f"the first {leading_dims} dims of {list(input.shape)} must hold as many elements as "
            f"the others, but hold {rows} and {columns}"
        )
    return input.reshape(rows, columns)


@composite(LINALG, name="linalg.tensorinv")
def tensorinv(input: Tensor, ind: int = 2) -> Tensor:
    """The inverse under tensordot(), with the first `ind` dims as rows."""
    if ind <= 0:
        raise RuntimeError(f"'ind' must be positive, but is {ind}")
    return inv(_as_square(input, ind)).reshape(input.shape[ind:] + input.shape[:ind])


@composite(LINALG, name="linalg.tensorsolve")
def tensorsolve(input: Tensor, other: Tensor, dims: Ints | None = None) -> Tensor:
    """The X for which tensordot(input, X, X.ndim) is `other`, once `dims` are moved to the end."""
    last = wrap_dims(dims or (), input.ndim)
    input = input.permute([*(dim for dim in range(input.ndim) if dim not in last), *last])
    return solve(_as_square(input, other.ndim), other.flatten()).reshape(input.shape[other.ndim :])
