"""Factorizations on cuSOLVER and cuBLAS. The operands are those of csrc/cpu/lapack/."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from typing import Any

from .._base.devices import CPU
from .._base.dtypes import int32, int64
from .._core import Tensor, launch, new_empty
from .._ops.creation.ranges import arange
from ..linalg._matrices import NOT_FINITE, diagonals, new_matrices, new_status, working_copy
from ._devices import driver
from ._launching import (
    INT_LIMIT,
    KERNELS,
    Launcher,
    Walk,
    check_fits_int,
    composed,
    instance,
    launcher,
)
from ._products import address_of_one
from ._types import type_of

_LETTERS = {"float32": "s", "float64": "d", "complex64": "c", "complex128": "z"}
_COMPLEX_NAMES = {"orgqr": "ungqr", "syevd": "heevd", "syevjBatched": "heevjBatched"}
_LEFT, _ADJOINT = 0, 2
# Up to this size, one batched call beats a call for each matrix.
_LARGEST_BATCHED = 256
_LARGEST_SMALL = 32  # the limit of the batched Jacobi routines, and of a thread for each matrix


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
    check_fits_int("cuSOLVER", elements=matrices.shape[-2:].numel())
    columns = [_addresses(x, matrices.ndim - 2, CPU).tolist() for x in (matrices, *others)]
    return zip(*columns) if matrices.numel() else iter(())


def _is_batched(matrices: Tensor, largest: int = _LARGEST_BATCHED) -> bool:
    rows, columns = matrices.shape[-2:]
    return rows * columns < matrices.numel() < INT_LIMIT and max(rows, columns) <= largest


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


def _plan_reflectors(name: str, A: Tensor, tau: Tensor) -> Launcher:
    call = instance(name, type_of(A.dtype), type_of(A.dtype.to_real())) + "(given)"
    run = launcher("reflectors.cuh", call, 5, Walk(A.shape[:-2], (A[..., 0, 0], tau[..., 0])))
    extent = *A.shape[-2:], tau.size(-1)
    return lambda A, tau: run(A, tau, *extent)


for _name in ("small_qr", "small_householder_product"):
    KERNELS[_name] = partial(_plan_reflectors, _name)


@composed("qr")
def _qr(A: Tensor, tau: Tensor) -> None:
    if _is_batched(A, _LARGEST_SMALL):
        return launch("small_qr", A, tau)
    (rows, columns), info = A.shape[-2:], new_status(A)
    for a, scales, status in _each(A, tau, info):
        _solve("geqrf", A, (rows, columns, a, rows, scales), status)


@composed("householder_product")
def _householder_product(A: Tensor, tau: Tensor) -> None:
    (rows, columns), info = A.shape[-2:], new_status(A)
    if tau.size(-1) == 0:
        diagonals(A.zero_()).fill_(1)
        return
    if _is_batched(A, _LARGEST_SMALL):
        return launch("small_householder_product", A, tau)
    for a, scales, status in _each(A, tau, info):
        _solve("orgqr", A, (rows, columns, tau.size(-1), a, rows, scales), status)


@composed("eigh")
def _eigh(A: Tensor, values: Tensor, info: Tensor, upper: bool, with_vectors: bool) -> None:
    size, is_bad = A.size(-1), _cleared_of_non_finite(A, A.triu() if upper else A.tril())
    head = int(with_vectors), int(upper), size
    if _is_batched(A, _LARGEST_SMALL):
        arguments = *head, A.data_ptr(), size, values.data_ptr()
        batch = driver().jacobi_settings("Syevj"), info.numel()
        _solve("syevjBatched", A, arguments, info.data_ptr(), *batch)
    else:
        for a, w, status in _each(A, values, info):
            _solve("syevd", A, (*head, a, size, w), status)
    info.masked_fill_(is_bad, NOT_FINITE)


def _jacobi_svd(A: Tensor, U: Tensor, values: Tensor, Vh: Tensor, info: Tensor) -> None:
    (rows, columns), rank = A.shape[-2:], values.size(-1)
    with_vectors, settings = U.size(-1) > 0, driver().jacobi_settings("Gesvdj")
    is_small = _is_batched(A, _LARGEST_SMALL)
    is_full = is_small or max(U.size(-1), Vh.size(-2)) > rank
    left, right = (new_matrices(A, size, size if is_full else rank) for size in (rows, columns))
    if is_small:
        a, s, u, v, status = (x.data_ptr() for x in (A, values, left, right, info))
        arguments = int(with_vectors), rows, columns, a, rows, s, u, rows, v, columns
        _solve("gesvdjBatched", A, arguments, status, settings, info.numel())
    else:
        head = int(with_vectors), int(not is_full), rows, columns
        for a, s, u, v, status in _each(A, values, left, right, info):
            _solve("gesvdj", A, (*head, a, rows, s, u, rows, v, columns), status, settings)
    if with_vectors:
        U.copy_(left[..., : U.size(-1)])
        Vh.copy_(right[..., : Vh.size(-2)].mH)


def _bidiagonal_svd(A: Tensor, U: Tensor, values: Tensor, Vh: Tensor, info: Tensor) -> None:
    """Of one matrix. The routine takes no wide one, whose transpose has the factors' transposes."""
    if A.size(0) < A.size(1):
        A, U, Vh = A.mT, Vh.mT, U.mT
    (rows, columns), kept = A.shape, U.size(1)
    job = ord("N" if kept == 0 else "A" if kept == rows else "S")
    work = working_copy(A)
    left, right = new_matrices(A, rows, kept), new_matrices(A, columns, columns)
    name = _named("gesvd", A)
    scratch = A.new_empty(driver().solver(f"{name}_bufferSize", rows, columns))
    a, s, u, vh, spare = (x.data_ptr() for x in (work, values, left, right, scratch))
    arguments = job, job, rows, columns, a, rows, s, u, rows, vh, columns, spare, len(scratch)
    driver().solver(name, *arguments, 0, info.data_ptr())
    if kept:
        U.copy_(left)
        Vh.copy_(right)


@composed("svd")
def _svd(A: Tensor, U: Tensor, values: Tensor, Vh: Tensor, info: Tensor) -> None:
    if A.numel() == 0:
        return
    is_bad = _cleared_of_non_finite(A, A)
    _jacobi_svd(working_copy(A), U, values, Vh, info)
    if info.any():  # the slower method converges where Jacobi's did not
        for place in map(tuple, info.nonzero().tolist()):
            _bidiagonal_svd(*[x[place] for x in (A, U, values, Vh, info)])
    info.masked_fill_(is_bad, NOT_FINITE)
