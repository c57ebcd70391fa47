"""The top-level spellings and methods from before torch.linalg, which PyTorch still has."""

from __future__ import annotations

from .._base.checks import check_ndim
from .._dispatch.annotations import Tensor, Tensors
from .._dispatch.declare import composite, plain
from .._dispatch.writes import write_out
from .._formulas.flags import BOTH, OUT, SAME_OUT, WITH_OUT
from . import _cholesky, _determinants, _least_squares, _lu, _powers, _qr, _solving, _svd
from ._matrices import broadcast, system_batch, working_copy
from ._products import multiply_chain
from ._triangular import substitute

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

CLASSIC = WITH_OUT | SAME_OUT


@composite(CLASSIC)
def inverse(input: Tensor) -> Tensor:
    """linalg.inv()."""
    return _solving.inv(input)


@composite()
def det(input: Tensor) -> Tensor:
    """linalg.det()."""
    return _determinants.det(input)


@composite(CLASSIC, returns=("sign", "logabsdet"))
def slogdet(input: Tensor) -> Tensors:
    """linalg.slogdet()."""
    return tuple(_determinants.slogdet(input))


@composite(CLASSIC)
def cholesky(input: Tensor, upper: bool = False) -> Tensor:
    """linalg.cholesky()."""
    return _cholesky.cholesky(input, upper=upper)


@composite()
def pinverse(input: Tensor, rcond: float = 1e-15) -> Tensor:
    """linalg.pinv(), with `rcond` as the relative tolerance."""
    return _least_squares.pinv(input, rcond)


@composite(CLASSIC)
def matrix_power(input: Tensor, n: int) -> Tensor:
    """linalg.matrix_power()."""
    return _powers.matrix_power(input, n)


@composite()
def matrix_exp(input: Tensor) -> Tensor:
    """linalg.matrix_exp()."""
    return _powers.matrix_exp(input)


@composite(CLASSIC, returns=("Q", "R"))
def qr(input: Tensor, some: bool = True) -> Tensors:
    """linalg.qr(), reduced if `some`, or else complete."""
    return tuple(_qr.qr(input, "reduced" if some else "complete"))


@composite(CLASSIC)
def orgqr(input: Tensor, input2: Tensor) -> Tensor:
    """linalg.householder_product()."""
    return _qr.householder_product(input, input2)


@composite(CLASSIC, returns=("U", "S", "V"))
def svd(input: Tensor, some: bool = True, compute_uv: bool = True) -> Tensors:
    """linalg.svd(), reduced if `some`, with V for Vh. Without `compute_uv`, U and V are zero."""
    if compute_uv:
        left, values, right = _svd.svd(input, not some)
        return left, values, right.mH
    values = _svd.svdvals(input)
    left, right = [input.new_zeros(*input.shape[:-2], size, size) for size in input.shape[-2:]]
    return left, values, right


@composite(BOTH)
def lu(A: Tensor, pivot: bool = True, get_infos: bool = False, out: Any = None) -> Tensors:
    """linalg.lu_factor_ex(), with the status only if `get_infos`."""
    result = _lu.lu_factor_ex(A, pivot=pivot)
    result = result if get_infos else result[:2]
    return result if out is None else write_out(tuple(out), result, True)


@composite(CLASSIC)
def lu_solve(input: Tensor, LU_data: Tensor, LU_pivots: Tensor) -> Tensor:
    """linalg.lu_solve(), with the right-hand side first."""
    return _lu.lu_solve(LU_data, LU_pivots, input)


@composite(CLASSIC, returns=("solution", "cloned_coefficient"))
def triangular_solve(
    input: Tensor,
    A: Tensor,
    upper: bool = True,
    transpose: bool = False,
    unitriangular: bool = False,
) -> Tensors:
    """linalg.solve_triangular(), with the right-hand side first; and a copy of A."""
    copy = working_copy(broadcast(A, system_batch(A, input)))
    return substitute(A.mT if transpose else A, input, upper != transpose, unitriangular), copy


@composite(OUT | SAME_OUT, name="chain_matmul")
def _chain(matrices: Tensors) -> Tensor:
    if not matrices:
        raise RuntimeError("expected one or more matrices, but got none")
    for index, matrix in enumerate(matrices):
        check_ndim(f"matrices[{index}]", matrix, 2)
    return multiply_chain(matrices) if len(matrices) > 1 else matrices[0].clone()


@plain()
def chain_matmul(*matrices: Tensor, out: Tensor | None = None) -> Tensor:
    """linalg.multi_dot(), with the matrices spread out."""
    return _chain(matrices, out=out)
