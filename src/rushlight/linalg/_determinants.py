"""Determinants."""

from __future__ import annotations

import math

from .._dispatch.annotations import Tensor, Tensors
from .._dispatch.declare import composite, primitive
from .._dispatch.layers import whole_batch
from .._formulas.flags import LAST_DIMS
from .._ops.creation.ranges import arange
from .._ops.pointwise.selection import where_function as where
from .._ops.reductions.reduction import product_of_others
from ._lu import factor_lu
from ._matrices import LINALG, check_square, diagonals
from ._solving import inv_ex
from ._svd import factor_svd


def _pivots_and_sign(A: Tensor) -> tuple[Tensor, Tensor]:
    """The diagonal of U, and the determinant of P."""
    check_square(A)
    factors, pivots, _ = factor_lu(A)
    swaps = (pivots != arange(1, A.size(-1) + 1, device=A.device)).sum(-1)
    return diagonals(factors), 1 - 2 * (swaps & 1)


@primitive(LINALG | LAST_DIMS, name="linalg.det")
def det(A: Tensor) -> Tensor:
    """The determinant of each matrix."""
    pivots, sign = _pivots_and_sign(A)
    return pivots.prod(-1) * sign


@det.derivative("A")
def _(grad: Tensor, A: Tensor, result: Tensor) -> Tensor:
    if A.is_meta or whole_batch(result).all():
        return (grad * result.conj())[..., None, None] * inv_ex(A)[0].mH
    if A.size(-1) == 1:
        return grad[..., None, None]
    # A singular matrix has no inverse, but it has cofactors.
    left, values, right, _ = factor_svd(A, False, True)
    scale = (grad * (det(left) * det(right)).conj()).unsqueeze(-1) * product_of_others(values)
    return left * scale.unsqueeze(-2) @ right


@primitive(LINALG | LAST_DIMS, name="linalg.slogdet", returns=("sign", "logabsdet"))
def slogdet(A: Tensor) -> Tensors:
    """The determinant's sign, or phase, and the logarithm of its magnitude."""
    pivots, sign = _pivots_and_sign(A)
    return pivots.sgn().prod(-1) * sign, pivots.abs().log().sum(-1)


@slogdet.derivative("A")
def _(grads: list[Tensor | None], A: Tensor, sign: Tensor) -> Tensor:
    by_sign, by_log = grads
    scale = sign.new_zeros(sign.shape) if by_log is None else by_log
    if by_sign is not None and sign.is_complex():
        scale = scale + 1j * (by_sign * sign.conj()).imag
    return scale[..., None, None] * inv_ex(A)[0].mH


@composite()
def logdet(input: Tensor) -> Tensor:
    """The logarithm of the determinant; NaN where a real one is negative."""
    sign, magnitude = slogdet(input)
    return sign.log() + magnitude if input.is_complex() else where(sign < 0, math.nan, magnitude)
