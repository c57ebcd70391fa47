"""Eigenvalues and eigenvectors."""

from __future__ import annotations

from .._core import launch
from .._dispatch.annotations import Tensor, Tensors
from .._dispatch.declare import composite, primitive
from .._dispatch.layers import needs_gradient
from .._formulas.flags import INTERNAL, LAST_DIMS
from ._matrices import (
    LINALG,
    STALLED,
    check_phase_is_free,
    check_precise,
    check_square,
    check_status,
    diagonals,
    identity,
    new_matrices,
    new_status,
    new_vectors,
    working_copy,
)
from ._solving import solve_ex

_PAIRS = ("eigenvalues", "eigenvectors")


def divided_by_gaps(numerators: Tensor, values: Tensor) -> Tensor:
    """Element (i, j) over values[j] - values[i], with zeros on the diagonal."""
    on_diagonal = identity(values, values.size(-1)).bool()
    gaps = (values.unsqueeze(-2) - values.unsqueeze(-1)).masked_fill(on_diagonal, 1)
    return (numerators / gaps).masked_fill(on_diagonal, 0)


def _overlaps(vectors: Tensor, by_vectors: Tensor) -> Tensor:
    overlaps = vectors.mH @ by_vectors
    if overlaps.is_complex():
        check_phase_is_free(diagonals(overlaps).imag, "eigenvectors")
    return overlaps


@primitive(INTERNAL | LAST_DIMS, returns=(*_PAIRS, "info"))
def factor_hermitian(input: Tensor, UPLO: str, with_vectors: bool) -> Tensors:
    check_square(input)
    check_precise(input)
    if UPLO.upper() not in ("L", "U"):
        raise RuntimeError(f"'UPLO' must be 'L' or 'U', not {UPLO!r}")
    values = new_vectors(input, input.size(-1), input.dtype.to_real())
    vectors, info = working_copy(input), new_status(input)
    launch("eigh", vectors, values, info, UPLO.upper() == "U", with_vectors)
    return values, vectors, info


@factor_hermitian.derivative("input")
def _(grads: list[Tensor | None], eigenvalues: Tensor, eigenvectors: Tensor) -> Tensor:
    by_values, by_vectors, _ = grads
    if by_vectors is None:
        assert by_values is not None
        return eigenvectors * by_values.unsqueeze(-2) @ eigenvectors.mH
    overlaps = _overlaps(eigenvectors, by_vectors)
    inner = divided_by_gaps((overlaps - overlaps.mH) / 2, eigenvalues)
    inner = inner if by_values is None else inner + by_values.diag_embed()
    return eigenvectors @ inner @ eigenvectors.mH


@composite(LINALG, name="linalg.eigh", returns=_PAIRS)
def eigh(input: Tensor, UPLO: str = "L") -> Tensors:
    """The ascending eigenvalues and the eigenvectors of Hermitian matrices given by a triangle."""
    values, vectors, info = factor_hermitian(input, UPLO, True)
    check_status(info, STALLED)
    return values, vectors


@composite(LINALG, name="linalg.eigvalsh")
def eigvalsh(input: Tensor, UPLO: str = "L") -> Tensor:
    """The eigenvalues of eigh() alone."""
    values, _, info = factor_hermitian(input, UPLO, needs_gradient(input))
    check_status(info, STALLED)
    return values


@primitive(INTERNAL | LAST_DIMS, returns=(*_PAIRS, "info"))
def factor_general(input: Tensor, with_vectors: bool) -> Tensors:
    check_square(input)
    check_precise(input)
    size, dtype, info = input.size(-1), input.dtype.to_complex(), new_status(input)
    values = new_vectors(input, size, dtype)
    vectors = new_matrices(input, size, size * with_vectors, dtype)
    launch("eig", working_copy(input), values, vectors, info)
    return values, vectors, info


@factor_general.derivative("input")
def _(grads: list[Tensor | None], eigenvalues: Tensor, eigenvectors: Tensor) -> Tensor:
    by_values, by_vectors, _ = grads
    inner = eigenvectors.new_zeros(eigenvectors.shape)
    if by_vectors is not None:
        overlaps = _overlaps(eigenvectors, by_vectors)
        # Each vector keeps unit length, so the pull along it does nothing.
        along = eigenvectors.mH @ (eigenvectors * diagonals(overlaps).real.unsqueeze(-2))
        inner = divided_by_gaps(overlaps - along, eigenvalues.conj())
    inner = inner if by_values is None else inner + by_values.diag_embed()
    return solve_ex(eigenvectors.mH, inner @ eigenvectors.mH)[0]


@composite(LINALG, name="linalg.eig", returns=_PAIRS)
def eig(input: Tensor) -> Tensors:
    """The complex eigenvalues, in no order, and the unit eigenvectors, as columns."""
    values, vectors, info = factor_general(input, True)
    check_status(info, STALLED)
    return values, vectors


@composite(LINALG, name="linalg.eigvals")
def eigvals(input: Tensor) -> Tensor:
    """The eigenvalues of eig() alone."""
    values, _, info = factor_general(input, needs_gradient(input))
    check_status(info, STALLED)
    return values
