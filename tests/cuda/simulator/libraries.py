"""The routines of cuBLAS, cuSOLVER and cuFFT that are used, with their arguments, on SciPy."""

import ctypes

import numpy as np
import scipy.fft
import scipy.linalg
from scipy.linalg import lapack

BY_LETTER = {"s": np.float32, "d": np.float64, "c": np.complex64, "z": np.complex128}
BFLOAT16 = 14
BY_CODE = {0: np.float32, 1: np.float64, 2: np.float16, 4: np.complex64, 5: np.complex128}


def vector(address, count, dtype):
    size = count * np.dtype(dtype).itemsize
    return np.frombuffer((ctypes.c_char * size).from_address(address), dtype)


def matrix(address, rows, columns, pitch, dtype):
    assert pitch >= max(rows, 1)
    flat = vector(address, (columns - 1) * pitch + rows, dtype)
    steps = (flat.itemsize, pitch * flat.itemsize)
    return np.lib.stride_tricks.as_strided(flat, (rows, columns), steps)


def table(address, count):
    return vector(address, count, np.int64).tolist()


def real_of(dtype):
    return np.finfo(dtype).dtype


def report(info, status):
    vector(info, 1, np.int32)[0] = status


class Blas:
    def setMathMode(mode):
        assert mode in (0, 16)

    def gemmEx(turn_a, turn_b, m, n, k, one, a, code, lda, b, _, ldb, zero, c, __, ldc, *method):
        def factor(address, turned, rows, columns, pitch):
            shape = (columns, rows) if turned else (rows, columns)
            stored = matrix(address, *shape, pitch, BY_CODE.get(code, np.uint16))
            stored = (stored.astype("u4") << 16).view("f4") if code == BFLOAT16 else stored
            return (stored.T if turned else stored).astype(np.result_type(stored, "f4"))

        product = factor(a, turn_a, m, k, lda) @ factor(b, turn_b, k, n, ldb)
        assert (vector(one, 1, product.dtype), vector(zero, 1, product.dtype)) == (1, 0)
        if code == BFLOAT16:
            bits = product.view("u4")
            product = (bits + 0x7FFF + (bits >> 16 & 1)) >> 16
        matrix(c, m, n, ldc, BY_CODE.get(code, np.uint16))[:] = product

    def gemmStridedBatchedEx(*arguments):
        head, a, b = arguments[:6], arguments[6:10], arguments[10:14]
        zero, c = arguments[14], arguments[15:19]
        size = np.dtype(BY_CODE.get(a[1], np.uint16)).itemsize
        for i in range(arguments[19]):
            first, second, result = ((x[0] + i * x[3] * size, *x[1:3]) for x in (a, b, c))
            Blas.gemmEx(*head, *first, *second, zero, *result)

    def trsm(dtype, side, upper, operation, unit, m, n, one, a, lda, b, ldb):
        assert side == 0 and vector(one, 1, dtype) == 1
        a, b = matrix(a, m, m, lda, dtype), matrix(b, m, n, ldb, dtype)
        solve = scipy.linalg.get_blas_funcs("trsm", dtype=dtype)
        b[:] = solve(1, a, b, lower=not upper, trans_a=operation, diag=unit)

    def trsmBatched(*arguments):
        *head, a, lda, b, ldb, count = arguments
        for first, second in zip(table(a, count), table(b, count)):
            Blas.trsm(*head, first, lda, second, ldb)

    def getrfBatched(dtype, n, a, lda, pivots, info, count):
        """Pivots by modulus. LAPACK goes by |real| + |imag|, but cuBLAS promises no such rule."""
        chosen = vector(pivots, count * n, np.int32).reshape(count, n)
        for i, address in enumerate(table(a, count)):
            lu = matrix(address, n, n, lda, dtype)
            for k in range(n):
                row = k + abs(lu[k:, k]).argmax()
                chosen[i, k], lu[[k, row]] = row + 1, lu[[row, k]]
                lu[k + 1 :, k] /= lu[k, k] or 1
                lu[k + 1 :, k + 1 :] -= np.outer(lu[k + 1 :, k], lu[k, k + 1 :])
            report(info + 4 * i, next(iter(np.flatnonzero(lu.diagonal() == 0) + 1), 0))


def routine(name, dtype):
    return lapack.get_lapack_funcs(name, dtype=dtype)


class Solver:
    stalls = False  # whether the Jacobi SVD fails to converge

    def getrf(dtype, m, n, a, lda, work, pivots, info):
        a = matrix(a, m, n, lda, dtype)
        a[:], found, status = routine("getrf", dtype)(a)
        vector(pivots, min(m, n), np.int32)[:] = found + 1
        report(info, status)

    def potrf(dtype, upper, n, a, lda, work, size, info):
        a = matrix(a, n, n, lda, dtype)
        a[:], status = routine("potrf", dtype)(a, lower=not upper, clean=False)
        report(info, status)

    def potrfBatched(dtype, upper, n, a, lda, info, count):
        assert not upper
        for i, address in enumerate(table(a, count)):
            Solver.potrf(dtype, upper, n, address, lda, 0, 0, info + 4 * i)

    def geqrf(dtype, m, n, a, lda, tau, work, size, info):
        a = matrix(a, m, n, lda, dtype)
        a[:], vector(tau, min(m, n), dtype)[:], _, _ = routine("geqrf", dtype)(a)

    def orgqr(dtype, m, n, k, a, lda, tau, work, size, info):
        a = matrix(a, m, n, lda, dtype)
        a[:] = routine("orgqr", dtype)(a, vector(tau, k, dtype))[0]

    def syevd(dtype, with_vectors, upper, n, a, lda, w, work, size, info):
        a = matrix(a, n, n, lda, dtype)
        vector(w, n, real_of(dtype))[:], a[:] = np.linalg.eigh(a, "U" if upper else "L")

    def gesvdj(dtype, with_vectors, is_thin, m, n, a, lda, s, u, ldu, v, ldv, work, size, info, _):
        left, values, right = np.linalg.svd(matrix(a, m, n, lda, dtype), not is_thin)
        vector(s, min(m, n), real_of(dtype))[:] = values
        matrix(u, *left.shape, ldu, dtype)[:] = left
        matrix(v, *right.T.shape, ldv, dtype)[:] = right.conj().T
        if Solver.stalls:
            vector(s, min(m, n), real_of(dtype))[:] = -1
            report(info, min(m, n) + 1)

    def syevjBatched(dtype, with_vectors, upper, n, a, lda, w, work, size, info, settings, count):
        assert n <= 32 and settings == jacobi_settings("Syevj")
        step, real_step = np.dtype(dtype).itemsize * n, real_of(dtype).itemsize * n
        for i in range(count):
            operands = a + i * step * lda, lda, w + i * real_step
            Solver.syevd(dtype, with_vectors, upper, n, *operands, work, size, info + 4 * i)

    def gesvdjBatched(
        dtype, job, m, n, a, lda, s, u, ldu, v, ldv, work, size, info, settings, count
    ):
        assert max(m, n) <= 32 and settings == jacobi_settings("Gesvdj")
        for i in range(count):
            skip, values = i * np.dtype(dtype).itemsize, s + i * min(m, n) * real_of(dtype).itemsize
            factors = values, u + skip * ldu * m, ldu, v + skip * ldv * n, ldv
            given = a + skip * lda * n, lda
            Solver.gesvdj(dtype, job, 0, m, n, *given, *factors, work, size, info + 4 * i, settings)

    def gesvd(dtype, job, other_job, m, n, a, lda, s, u, ldu, vh, ldvh, work, size, spare, info):
        assert m >= n and job == other_job
        left, values, right = np.linalg.svd(matrix(a, m, n, lda, dtype), chr(job) == "A")
        vector(s, n, real_of(dtype))[:] = values
        if chr(job) != "N":
            matrix(u, *left.shape, ldu, dtype)[:], matrix(vh, n, n, ldvh, dtype)[:] = left, right
        report(info, 0)

    ungqr, heevd, heevjBatched = orgqr, syevd, syevjBatched


def blas(name, *arguments):
    assert all(type(argument) is int for argument in arguments), (name, arguments)
    if name.startswith(("gemm", "set")):
        return getattr(Blas, name)(*arguments)
    getattr(Blas, name[1:])(BY_LETTER[name[0]], *arguments)


def solver(name, *arguments):
    assert all(type(argument) is int for argument in arguments), (name, arguments)
    getattr(Solver, name[1:])(BY_LETTER[name[0]], *arguments)


def scratch_size(name, *arguments):
    assert all(type(argument) is int for argument in arguments), (name, arguments)
    return 1


def jacobi_settings(routine):
    return {"Gesvdj": 1, "Syevj": 2}[routine]


def fft(kind, length, batch, target, source, inverse):
    types = {"R": np.float32, "D": np.float64, "C": np.complex64, "Z": np.complex128}
    half = length if kind[0] == kind[2] else length // 2 + 1
    given, result = (
        vector(address, batch * (length if letter in "RD" else half), types[letter]).reshape(
            batch, -1
        )
        for address, letter in ((source, kind[0]), (target, kind[2]))
    )
    if kind[0] in "RD":
        result[:] = scipy.fft.rfft(given)
    elif kind[2] in "RD":
        assert not given[:, 0].imag.any()
        result[:] = scipy.fft.irfft(given, length, norm="forward")
        given[:] = np.nan
    else:
        result[:] = scipy.fft.ifft(given, norm="forward") if inverse else scipy.fft.fft(given)
