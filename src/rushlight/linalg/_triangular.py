"""Solving with triangular matrices, and swapping rows: the steps that follow a factorization."""

from __future__ import annotations

from .. import _core
from .._base.dtypes import int32
from .._core import launch
from .._dispatch.annotations import Tensor
from .._dispatch.declare import composite, primitive
from .._formulas.flags import INTERNAL, LAST_DIMS, LAZY_BITS, LINEAR
from ._matrices import LINALG, broadcast, column_major, system_batch, working_copy


@primitive(INTERNAL | LAZY_BITS | LAST_DIMS)
def substitute(A: Tensor, B: Tensor, upper: bool, unit: bool = False) -> Tensor:
    """The X of AX = B. Only one triangle of A is read, and with `unit` not its diagonal."""
    batch = system_batch(A, B)
    # The adjoint of a column-major matrix needs no copy.
    adjoint = A.is_contiguous() and A.is_conj() == A.is_complex()
    stored = column_major((A.mH if adjoint else A).resolve_conj().resolve_neg())
    solution = working_copy(B, batch)
    launch("triangular_solve", solution, broadcast(stored, batch), upper != adjoint, unit, adjoint)
    return solution


@substitute.derivative("B")
def _through_triangle(grad: Tensor, A: Tensor, upper: bool, unit: bool) -> Tensor:
    return substitute(A.mH, grad, not upper, unit)


@substitute.derivative("A")
def _(grad: Tensor, A: Tensor, result: Tensor, upper: bool, unit: bool) -> Tensor:
    whole = -_through_triangle(grad, A, upper, unit) @ result.mH
    return whole.triu(int(unit)) if upper else whole.tril(-int(unit))


def substitute_right(A: Tensor, B: Tensor, upper: bool, unit: bool = False) -> Tensor:
    """The X of XA = B."""
    return substitute(A.mT, B.mT, not upper, unit).mT


@composite(LINALG, name="linalg.solve_triangular")
def solve_triangular(
    A: Tensor, B: Tensor, *, upper: bool, left: bool = True, unitriangular: bool = False
) -> Tensor:
    """The X of AX = B, or of XA = B, for a triangular A."""
    system_batch(A, B, left)
    return (substitute if left else substitute_right)(A, B, upper, unitriangular)


def checked_pivots(pivots: Tensor, factors: Tensor) -> Tensor:
    """Dense, if they could have come with `factors`. The kernels check their values."""
    expected = (*factors.shape[:-2], min(factors.shape[-2:]))
    if pivots.dtype is not int32 or pivots.shape != expected:
        raise RuntimeError(
            f"'pivots' must be torch.int32 of shape {list(expected)}, but are {pivots.dtype} of "
            f"shape {list(pivots.shape)}"
        )
    return pivots.contiguous()


@primitive(INTERNAL | LAST_DIMS | LINEAR)
def swap_rows(B: Tensor, pivots: Tensor, undo: bool) -> Tensor:
    """B with the row swaps of an LU factorization made, or undone."""
    batch = _core.broadcast_shapes(B.shape[:-2], pivots.shape[:-1])
    result = working_copy(B, batch)
    launch("pivot_rows", result, broadcast(pivots.contiguous(), batch, 1), undo)
    return result


@swap_rows.derivative("B")
def _(grad: Tensor, pivots: Tensor, undo: bool) -> Tensor:
    return swap_rows(grad, pivots, not undo)
