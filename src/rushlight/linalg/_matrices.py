"""What the factorizations share: checks, LAPACK's layout, and the reading of its status."""

from __future__ import annotations

from .. import _core
from .._base.checks import check_least_ndim, check_same_device, check_same_dtype
from .._base.dtypes import int32
from .._core import new_empty
from .._dispatch.annotations import DType, Ints, Tensor
from .._dispatch.layers import whole_batch
from .._formulas.flags import FUNCTION, INEXACT, OUT, SAME_OUT
from .._ops.creation.sized import eye

LINALG = FUNCTION | OUT | SAME_OUT
STALLED = "the iteration did not converge (LAPACK's status is {})"
NOT_FINITE = -1  # as kNotFinite in csrc/cpu/lapack/batch.h


class LinAlgError(RuntimeError):
    """A matrix does not have the numerical property that the operation needs."""

    __module__ = "rushlight.linalg"


def check_matrices(A: Tensor, name: str = "A") -> None:
    check_least_ndim(name, A, 2)


def check_square(A: Tensor, name: str = "A") -> None:
    check_matrices(A, name)
    if A.size(-1) != A.size(-2):
        raise RuntimeError(f"'{name}' must hold square matrices, but has the shape {list(A.shape)}")


def check_precise(A: Tensor) -> None:
    """LAPACK has single and double precision only."""
    if not A.dtype.category & INEXACT:
        raise RuntimeError(f"expected floating point or complex numbers, not {A.dtype}")
    if A.dtype.to_real().itemsize < 4:
        raise NotImplementedError(f"not implemented for {A.dtype}; convert to torch.float32")


def system_batch(A: Tensor, B: Tensor, left: bool = True) -> Ints:
    """The batch shape of the solutions of AX = B, or of XA = B."""
    check_square(A)
    check_matrices(B, "B")
    check_precise(A)
    check_same_dtype(A=A, B=B)
    check_same_device(A, B)
    if A.size(-1) != B.size(-2 if left else -1):
        raise RuntimeError(
            f"A of shape {list(A.shape)} and B of shape {list(B.shape)} do not fit the equation "
            + ("AX = B" if left else "XA = B")
        )
    return _core.broadcast_shapes(A.shape[:-2], B.shape[:-2])


def holds_vectors(A: Tensor, B: Tensor) -> bool:
    """Whether the right-hand sides in `B` are vectors, not matrices."""
    return B.ndim == 1 or B.shape == A.shape[:-1]


def new_matrices(like: Tensor, rows: int, columns: int, dtype: DType | None = None) -> Tensor:
    """Uninitialised and column-major, with `like`'s batch shape."""
    return like.new_empty((*like.shape[:-2], columns, rows), dtype=dtype).mT


def new_vectors(like: Tensor, length: int, dtype: DType | None = None) -> Tensor:
    return new_empty((*like.shape[:-2], length), dtype or like.dtype, like.device)


def new_status(like: Tensor) -> Tensor:
    return new_empty(like.shape[:-2], int32, like.device).zero_()


def broadcast(operand: Tensor, batch: Ints, own_dims: int = 2) -> Tensor:
    return operand.expand(*batch, *operand.shape[operand.ndim - own_dims :])


def working_copy(A: Tensor, batch: Ints | None = None) -> Tensor:
    """A column-major copy, for a kernel to overwrite."""
    A = A if batch is None else broadcast(A, batch)
    return new_matrices(A, A.size(-2), A.size(-1)).copy_(A)


def column_major(A: Tensor) -> Tensor:
    return A if A.mT.is_contiguous() else working_copy(A)


def identity(like: Tensor, rows: int, columns: int | None = None) -> Tensor:
    return eye(rows, rows if columns is None else columns, dtype=like.dtype, device=like.device)


def diagonals(A: Tensor) -> Tensor:
    return A.diagonal(0, -2, -1)


def check_status(info: Tensor, failure: str) -> None:
    """Raise for the first matrix that failed. `failure` may hold {} for LAPACK's status."""
    info = whole_batch(info)
    if info.is_meta or not (info.item() if info.ndim == 0 else info.any()):
        return
    statuses = info.flatten()
    index = int(statuses.nonzero()[0])
    status = int(statuses[index])
    reason = "the matrix holds NaN or infinity" if status == NOT_FINITE else failure.format(status)
    raise LinAlgError(f"(Batch element {index}): {reason}" if info.ndim else reason)


def check_phase_is_free(turning: Tensor, vectors: str) -> None:
    """`turning` is how fast the loss changes as each complex vector's arbitrary phase does."""
    if not turning.is_meta and (whole_batch(turning).abs() > 1e-2).any():
        raise RuntimeError(
            f"complex {vectors} are defined only up to a phase, and the loss depends on that phase"
        )
