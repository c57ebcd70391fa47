"""Factorizations on cuSOLVER and cuBLAS. The operands are those of csrc/cpu/lapack/."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from .._base.devices import CPU
from .._base.dtypes import int32, int64
from .._core import Tensor, launch, new_empty
from .._ops.creation.ranges import arange
from ..linalg._matrices import NOT_FINITE, diagonals, new_matrices, new_status
from ._devices import driver
from ._launching import composed
from ._products import address_of_one

_LETTERS = {"float32": "s", "float64": "d", "complex64": "c", "complex128": "z"}
_COMPLEX_NAMES = {"orgqr": "ungqr", "syevd": "heevd"}
_LEFT, _ADJOINT = 0, 2
# Up to this size, one batched call beats a call for each matrix.
_LARGEST_BATCHED = 256


def _named(routine: str, like: Tensor) -> str:
    name = _COMPLEX_NAMES.get(routine, routine) if like.is_complex() else routine
    return _LETTERS[like.dtype.name] + name


def _addresses(tensor: Tensor, batch_dims: int, device: Any) -> Tensor:
    """Of each matrix or vector in the batch."""
    addresses = new_empty((), int64, device).fill_(tensor.data_ptr())
    for size, stride in zip(tensor.shape[:batch_dims], tensor.stride()):
        steps = arange(size, device=device) * (stride * tensor.itemsize)
        addresses = addresses.unsqueeze(-1) + steps
    return addresses.flatten()


def _each(matrices: Tensor, *others: Tensor) -> Iterator[tuple[int, ...]]:
    """The operands' addresses, for each matrix in turn."""
    columns = [_addresses(x, matrices.ndim - 2, CPU).tolist() for x in (matrices, *others)]
    return zip(*columns) if matrices.numel() else iter(())


def _is_batched(matrices: Tensor) -> bool:
    rows, columns = matrices.shape[-2:]
    return matrices.numel() > rows * columns and max(rows, columns) <= _LARGEST_BATCHED


def _table(matrices: Tensor) -> Tensor:
    return _addresses(matrices, matrices.ndim - 2, matrices.device)


def _solve(routine: str, like: Tensor, arguments: tuple[int, ...], info: int, *after: int) -> None:
    """Call a routine whose query for scratch space takes the same leading arguments."""
    name = _named(routine, like)
    queried = arguments[:4] if routine == "geqrf" else arguments
    count = driver().solver(f"{name}_bufferSize", *queried, *after)
    scratch = like.new_empty(count)
    driver().solver(name, *arguments, scratch.data_ptr(), count, info, *after)


def _cleared_of_non_finite(matrices: Tensor, counted: Tensor) -> Tensor:
    """Zeroes the matrices on which an iteration might never end, and says which those were."""
    is_bad = ~counted.isfinite().all((-2, -1))
    matrices.masked_fill_(is_bad[..., None, None], 0)
    return is_bad


@composed("lu")
def _lu(A: Tensor, pivots: Tensor, original: Tensor, info: Tensor) -> None:
    rows, columns = A.shape[-2:]
    if rows == columns and _is_batched(A):
        table, outputs = _table(A), (pivots.data_ptr(), info.data_ptr())
        return driver().blas(
            _named("getrfBatched", A), rows, table.data_ptr(), rows, *outputs, len(table)
        )
    name = _named("getrf", A)
    for a, *results in _each(A, pivots, info):
        scratch = A.new_empty(driver().solver(f"{name}_bufferSize", rows, columns, a, rows))
        driver().solver(name, rows, columns, a, rows, scratch.data_ptr(), *results)


@composed("triangular_solve")
def _triangular_solve(B: Tensor, A: Tensor, upper: bool, unit: bool, adjoint: bool) -> None:
    rows, columns = B.shape[-2:]
    head = _LEFT, int(upper), _ADJOINT * adjoint, int(unit), rows, columns, address_of_one(B.dtype)
    if _is_batched(B):
        of_a, of_b = _table(A), _table(B)
        operands = of_a.data_ptr(), rows, of_b.data_ptr(), rows
        return driver().blas(_named("trsmBatched", B), *head, *operands, len(of_b))
    for b, a in _each(B, A):
        driver().blas(_named("trsm", B), *head, a, rows, b, rows)


@composed("lu_solve")
def _lu_solve(B: Tensor, LU: Tensor, pivots: Tensor, adjoint: bool) -> None:
    if not adjoint:
        launch("pivot_rows", B, pivots, False)
    for upper in (adjoint, not adjoint):
        _triangular_solve(B, LU, upper, not upper, adjoint)
    if adjoint:
        launch("pivot_rows", B, pivots, True)


@composed("cholesky")
def _cholesky(A: Tensor, info: Tensor, upper: bool) -> None:
    size = A.size(-1)
    if _is_batched(A):
        # The batched routine has only the lower form.
        lower = A.copy_(A.mH.clone()) if upper else A
        table = _table(lower)
        arguments = 0, size, table.data_ptr(), size, info.data_ptr(), len(table)
        driver().solver(_named("potrfBatched", A), *arguments)
        lower = lower.tril()
        A.copy_(lower.mH if upper else lower)
    else:
        for a, status in _each(A, info):
            _solve("potrf", A, (int(upper), size, a, size), status)
        A.copy_(A.triu() if upper else A.tril())
    if size:  # NaN may pass for positive
        found, first = diagonals(A).isnan().max(-1)
        info.copy_(info.where((info != 0) | ~found, (first + 1).to(int32)))


@composed("qr")
def _qr(A: Tensor, tau: Tensor) -> None:
    (rows, columns), info = A.shape[-2:], new_status(A)
    for a, scales, status in _each(A, tau, info):
        _solve("geqrf", A, (rows, columns, a, rows, scales), status)


@composed("householder_product")
def _householder_product(A: Tensor, tau: Tensor) -> None:
    (rows, columns), info = A.shape[-2:], new_status(A)
    if tau.size(-1) == 0:
        diagonals(A.zero_()).fill_(1)
        return
    for a, scales, status in _each(A, tau, info):
        _solve("orgqr", A, (rows, columns, tau.size(-1), a, rows, scales), status)


@composed("eigh")
def _eigh(A: Tensor, values: Tensor, info: Tensor, upper: bool, with_vectors: bool) -> None:
    size, is_bad = A.size(-1), _cleared_of_non_finite(A, A.triu() if upper else A.tril())
    for a, w, status in _each(A, values, info):
        _solve("syevd", A, (int(with_vectors), int(upper), size, a, size, w), status)
    info.masked_fill_(is_bad, NOT_FINITE)


@composed("svd")
def _svd(A: Tensor, U: Tensor, values: Tensor, Vh: Tensor, info: Tensor) -> None:
    if A.numel() == 0:
        return
    (rows, columns), rank, is_bad = A.shape[-2:], values.size(-1), _cleared_of_non_finite(A, A)
    with_vectors, is_full = U.size(-1) > 0, max(U.size(-1), Vh.size(-2)) > rank
    left = U if with_vectors else new_matrices(A, rows, rank)
    right = new_matrices(A, columns, columns if is_full else rank)
    for a, s, u, v, status in _each(A, values, left, right, info):
        head = int(with_vectors), int(not is_full), rows, columns
        arguments = (*head, a, rows, s, u, rows, v, columns)
        _solve("gesvdj", A, arguments, status, driver().jacobi_settings())
    if with_vectors:
        Vh.copy_(right.mH)
    info.masked_fill_(is_bad, NOT_FINITE)
