"""Orthogonal factorization by Householder reflections: A = QR."""

from __future__ import annotations

from .._base.checks import check_same_device, check_same_dtype
from .._core import launch
from .._dispatch.annotations import Tensor, Tensors
from .._dispatch.declare import composite, primitive
from .._formulas.flags import LAST_DIMS, SAME_OUT, WITH_OUT
from .._ops.copies.joining import cat
from ._matrices import (
    LINALG,
    check_matrices,
    check_precise,
    diagonals,
    identity,
    new_matrices,
    new_vectors,
    working_copy,
)
from ._triangular import substitute, substitute_right


@primitive(WITH_OUT | SAME_OUT | LAST_DIMS, returns=("a", "tau"))
def geqrf(input: Tensor) -> Tensors:
    """R with the reflections' vectors below it, and their scales, as LAPACK leaves them."""
    check_matrices(input, "input")
    check_precise(input)
    packed, tau = working_copy(input), new_vectors(input, min(input.shape[-2:]))
    launch("qr", packed, tau)
    return packed, tau


geqrf.lacks_derivative("input")


@primitive(LINALG | LAST_DIMS, name="linalg.qr", returns=("Q", "R"))
def qr(A: Tensor, mode: str = "reduced") -> Tensors:
    """Orthonormal columns Q and an upper triangular R. "complete" makes Q square; "r" omits it."""
    if mode not in ("reduced", "complete", "r"):
        raise RuntimeError(f"'mode' must be 'reduced', 'complete' or 'r', not {mode!r}")
    packed, tau = geqrf(A)
    rows, rank = A.size(-2), tau.size(-1)
    kept = rows if mode == "complete" else rank
    triangle = packed[..., :kept, :].mT.tril().mT
    if mode == "r":
        return A.new_empty(0), triangle
    basis = packed
    if kept != packed.size(-1):
        basis = new_matrices(A, rows, kept).zero_()
        basis[..., :rank] = packed[..., :rank]
    launch("householder_product", basis, tau)
    return basis, triangle


@qr.derivative("A")
def _(grads: list[Tensor | None], Q: Tensor, R: Tensor, mode: str) -> Tensor:
    if mode == "r" or R.size(-2) > R.size(-1):
        raise RuntimeError(f"linalg.qr() has no derivative with mode={mode!r} for this shape")
    by_q, by_r = [x.new_zeros(x.shape) if g is None else g for g, x in zip(grads, (Q, R))]
    # The columns beyond the square are Q.mH times those of A.
    rank = R.size(-2)
    square, rest, by_rest = R[..., :rank], R[..., rank:], by_r[..., rank:]
    by_q = by_q + Q @ (rest @ by_rest.mH)
    inner = by_r[..., :rank] @ square.mH - Q.mH @ by_q
    inner = inner.triu(1) + inner.triu(1).mH + diagonals(inner).real.diag_embed()
    return cat((substitute_right(square.mH, by_q + Q @ inner, False), Q @ by_rest), -1)


def _reflect(packed: Tensor, tau: Tensor, other: Tensor, adjoint: bool) -> Tensor:
    """Q @ other, or Q.mH @ other. The reflections are applied all at once, as I - V T V*."""
    count = tau.size(-1)
    vectors = packed[..., :count].tril(-1) + identity(packed, packed.size(-2), count)
    scales = tau.conj().unsqueeze(-1) if adjoint else tau.unsqueeze(-1)
    coupling = scales * (vectors.mH @ vectors)
    return other - vectors @ substitute(coupling, scales * (vectors.mH @ other), not adjoint, True)


def _check_reflections(input: Tensor, tau: Tensor) -> None:
    check_matrices(input, "input")
    check_precise(input)
    check_same_dtype(input=input, tau=tau)
    check_same_device(input, tau)
    if tau.ndim == 0 or tau.shape[:-1] != input.shape[:-2] or tau.size(-1) > min(input.shape[-2:]):
        raise RuntimeError(
            f"'tau' of shape {list(tau.shape)} cannot scale reflections of shape "
            f"{list(input.shape)}"
        )


@composite(LINALG, name="linalg.householder_product")
def householder_product(input: Tensor, tau: Tensor) -> Tensor:
    """The first columns of the product of the reflections that geqrf() returns."""
    _check_reflections(input, tau)
    if input.size(-2) < input.size(-1):
        raise RuntimeError(f"'input' must not be wide, but has the shape {list(input.shape)}")
    return _reflect(input, tau, identity(input, *input.shape[-2:]), False)


@composite(WITH_OUT | SAME_OUT)
def ormqr(
    input: Tensor, input2: Tensor, input3: Tensor, left: bool = True, transpose: bool = False
) -> Tensor:
    """`input3` times the Q, or Q.mH, that geqrf() returned as `input` and `input2`."""
    _check_reflections(input, input2)
    check_matrices(input3, "input3")
    check_same_dtype(input=input, input3=input3)
    if input3.shape[:-2] != input.shape[:-2] or input3.size(-2 if left else -1) != input.size(-2):
        raise RuntimeError(
            f"reflections of shape {list(input.shape)} cannot multiply {list(input3.shape)} from "
            f"the {'left' if left else 'right'}"
        )
    if left:
        return _reflect(input, input2, input3, transpose)
    return _reflect(input, input2, input3.mH, not transpose).mH.resolve_conj()
