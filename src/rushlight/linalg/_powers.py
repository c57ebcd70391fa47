"""Powers and the exponential of a matrix."""

from __future__ import annotations

import math

from .._base.checks import check_category
from .._base.dtypes import computed_in, float64
from .._dispatch.annotations import Tensor
from .._dispatch.declare import composite, primitive
from .._formulas.flags import FUNCTION, INEXACT, LAST_DIMS
from .._ops.copies.joining import cat
from .._ops.pointwise.selection import where_function as where
from ._matrices import LINALG, check_square, diagonals, identity
from ._solving import inv


@composite(LINALG, name="linalg.matrix_power")
def matrix_power(input: Tensor, n: int) -> Tensor:
    """Each matrix multiplied by itself `n` times; its inverse, if `n` is negative."""
    check_square(input)
    if n == 0:  # stays a function of the input, with a gradient of zero
        return input.clone().copy_(identity(input, input.size(-1)))
    base = input if n > 0 else inv(input)
    power = base.clone() if n == 1 else base
    for bit in f"{abs(n):b}"[1:]:
        power = power @ power @ base if bit == "1" else power @ power
    return power


def _taylor_series(A: Tensor) -> Tensor:
    """The first 20 terms, as a polynomial in A^4 (Paterson and Stockmeyer), less the identity."""
    square = A @ A
    powers, fourth = (A, square, square @ A), square @ square
    total = A.new_zeros(A.shape)
    for lowest in range(16, -1, -4):
        total = total if lowest == 16 else fourth @ total
        for degree in (3, 2, 1):
            total.add_(powers[degree - 1], alpha=1 / math.factorial(lowest + degree))
        if lowest:
            diagonals(total).add_(1 / math.factorial(lowest))
    return total


@primitive(FUNCTION | LAST_DIMS, name="linalg.matrix_exp")
def matrix_exp(input: Tensor) -> Tensor:
    """The matrix exponential, by halving until a Taylor series converges, and squaring."""
    check_square(input)
    check_category(input.dtype, INEXACT, RuntimeError)
    if input.size(-1) <= 1 or input.numel() == 0 or input.is_meta:
        return input.exp()
    A = input.to(computed_in(input.dtype))
    # Up to this norm, the terms that are left out are below the rounding error.
    reach = 1.25 if A.dtype.to_real() is float64 else 2.5
    norms = A.abs().sum(-2, True).amax(-1, True)
    halvings = (norms / reach).log2().ceil().nan_to_num(0, 0, 0).clamp_min(0)
    result = _taylor_series(A * (-halvings).exp2())
    diagonals(result).add_(1)
    for done in range(int(halvings.max())):
        result = where(halvings > done, result @ result, result)
    return result.to(input.dtype)


@matrix_exp.derivative("input")
def _(grad: Tensor, input: Tensor) -> Tensor:
    """The corner of the exponential of [[A*, G], [0, A*]] is the adjoint derivative."""
    size = input.size(-1)
    # The corner is linear in G, which is scaled so as not to cause halvings of its own.
    scale = grad.detach().abs().sum((-2, -1), True)
    scale = where((scale > 0) & scale.isfinite(), scale, 1)
    top = cat((input.mH, grad / scale), -1)
    bottom = cat((input.new_zeros(input.shape), input.mH), -1)
    return matrix_exp(cat((top, bottom), -2))[..., :size, size:] * scale
