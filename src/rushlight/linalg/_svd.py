"""Singular values and vectors: A = USV*."""

from __future__ import annotations

from .._core import launch
from .._dispatch.annotations import Tensor, Tensors
from .._dispatch.declare import composite, primitive
from .._dispatch.layers import needs_gradient
from .._formulas.flags import FUNCTION, INTERNAL, LAST_DIMS
from .._ops.creation.random_tensors import randn
from ._eigen import divided_by_gaps
from ._matrices import (
    LINALG,
    STALLED,
    check_matrices,
    check_phase_is_free,
    check_precise,
    check_status,
    diagonals,
    identity,
    new_matrices,
    new_status,
    new_vectors,
    working_copy,
)
from ._qr import qr


@primitive(INTERNAL | LAST_DIMS, returns=("U", "S", "Vh", "info"))
def factor_svd(A: Tensor, full: bool, with_vectors: bool) -> Tensors:
    check_matrices(A)
    check_precise(A)
    rows, columns = A.shape[-2:]
    rank = min(rows, columns)
    left = new_matrices(A, rows, (rows if full else rank) * with_vectors)
    right = new_matrices(A, (columns if full else rank) * with_vectors, columns)
    values, info = new_vectors(A, rank, A.dtype.to_real()), new_status(A)
    if rank == 0:
        for vectors in (left, right):
            vectors.copy_(identity(A, *vectors.shape[-2:]))
    launch("svd", working_copy(A), left, values, right, info)
    return left, values, right, info


def _turning(vectors: Tensor, by_vectors: Tensor, values: Tensor) -> tuple[Tensor, Tensor]:
    """The pull on one side's vectors: the turn among them, and what leads out of their span."""
    overlaps = vectors.mH @ by_vectors
    if vectors.size(-2) == vectors.size(-1):
        return overlaps - overlaps.mH, vectors.new_zeros(vectors.shape)
    return overlaps - overlaps.mH, (by_vectors - vectors @ overlaps) / values.unsqueeze(-2)


@factor_svd.derivative("A")
def _(grads: list[Tensor | None], U: Tensor, S: Tensor, Vh: Tensor) -> Tensor:
    by_left, by_values, by_right, _ = grads
    rank = S.size(-1)
    left, right = U[..., :rank], Vh[..., :rank, :].mH
    if by_left is None and by_right is None:
        assert by_values is not None
        return left * by_values.unsqueeze(-2) @ right.mH
    left_turn = right_turn = left.new_zeros(*S.shape, rank)
    total = left.new_zeros(())
    if by_left is not None:
        left_turn, outward = _turning(left, by_left[..., :rank], S)
        total = total + outward @ right.mH
    if by_right is not None:
        right_turn, outward = _turning(right, by_right[..., :rank, :].mH, S)
        total = total + left @ outward.mH
    inner = divided_by_gaps(left_turn * S.unsqueeze(-2) + S.unsqueeze(-1) * right_turn, S * S)
    inner = inner if by_values is None else inner + by_values.diag_embed()
    if U.is_complex():
        check_phase_is_free(diagonals(left_turn + right_turn).imag / 2, "singular vectors")
        if by_left is not None and by_right is not None:
            inner = inner + (diagonals(left_turn) / (2 * S)).diag_embed()
    return total + left @ inner @ right.mH


def _checked_svd(A: Tensor, full: bool, with_vectors: bool, driver: str | None) -> Tensors:
    if driver is not None and not A.is_cuda:
        raise RuntimeError(
            f"driver={driver!r} chooses among a GPU's methods, but A is on {A.device}"
        )
    if driver not in (None, "gesvdj"):
        raise NotImplementedError(f"driver={driver!r} is not implemented; only 'gesvdj' is")
    *factors, info = factor_svd(A, full, with_vectors)
    check_status(info, STALLED)
    return tuple(factors)


@composite(LINALG, name="linalg.svd", returns=("U", "S", "Vh"))
def svd(A: Tensor, full_matrices: bool = True, *, driver: str | None = None) -> Tensors:
    """Left vectors as columns, the descending singular values, and right vectors as rows."""
    return _checked_svd(A, full_matrices, True, driver)


@composite(LINALG, name="linalg.svdvals")
def svdvals(A: Tensor, *, driver: str | None = None) -> Tensor:
    """The singular values of svd() alone."""
    return _checked_svd(A, False, needs_gradient(A), driver)[1]


@composite(FUNCTION)
def svd_lowrank(
    A: Tensor, q: int | None = 6, niter: int | None = 2, M: Tensor | None = None
) -> Tensors:
    """About the first `q` columns of U, S and V of A - M, by random subspace iteration.

    The method is that of Halko, Martinsson and Tropp (2011), with `niter` power steps.
    """
    check_matrices(A)
    A = A if M is None else A - M
    tall = A.mH if (is_wide := A.size(-2) < A.size(-1)) else A
    probes = randn(tall.size(-1), 6 if q is None else q, dtype=A.dtype, device=A.device)
    basis = qr(tall @ probes).Q
    for _ in range(2 if niter is None else niter):
        basis = qr(tall @ qr(tall.mH @ basis).Q).Q
    left, values, right = svd(basis.mH @ tall, False)
    return (right.mH, values, basis @ left) if is_wide else (basis @ left, values, right.mH)


@composite(FUNCTION)
def pca_lowrank(A: Tensor, q: int | None = None, center: bool = True, niter: int = 2) -> Tensors:
    """svd_lowrank() of samples in rows, less their mean. V holds the principal directions."""
    check_matrices(A)
    rank = min(A.shape[-2:])
    q = min(6, rank) if q is None else q
    if not 0 <= q <= rank or niter < 0:
        raise ValueError(f"expected 0 <= q <= {rank} and niter >= 0, but got {q} and {niter}")
    return svd_lowrank(A - A.mean(-2, True) if center else A, q, niter)
