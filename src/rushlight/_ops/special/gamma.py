"""The gamma function and its relatives."""

from __future__ import annotations

import math

from ..._base.checks import check_category
from ..._base.dtypes import computed_in
from ..._core import result_type
from ..._dispatch.annotations import Choice, Factor, Operand, Tensor, TensorOrScalar
from ..._dispatch.declare import composite, formula, front, pointwise
from ..._formulas import libm
from ..._formulas.flags import (
    ALL,
    FLOAT,
    FUNCTION,
    IN_PLACE,
    INTEGER,
    INTERNAL,
    METHOD,
    NEEDS_TENSOR,
    OUT,
    REAL,
    TO_FLOAT,
)
from ..creation.ranges import arange
from .coefficients import DIGAMMA_FAR, DIGAMMA_NEAR, DIGAMMA_ROOT, EULER_MACLAURIN

# Bernoulli's numbers, from the sixteenth down to the second.
BERNOULLI = (-3617 / 510, 7 / 6, -691 / 2730, 5 / 66, -1 / 30, 1 / 42, -1 / 30, 1 / 6)


@formula
def zeta_from_positive(power: Tensor, start: Tensor, unit: Tensor) -> Tensor:
    """The sum of ((start + k) / unit) ** -power over k = 0, 1, 2, ..."""
    total = 0
    # Within 40 terms, either they stop mattering or the rest are smooth enough to integrate.
    for _count in range(64):
        if not start < 9 + 0.8 * power:
            break
        base = start / unit
        term = 1 / base / base if power == 2 else libm.pow(base, -power)
        total, start = total + term, start + 1
        if term <= 1e-17 * total:
            return total
    # The Euler-Maclaurin formula, relative to the first term left.
    correction, slope, order = 0.5, power / start, power
    for bernoulli in EULER_MACLAURIN:
        correction += bernoulli * slope
        slope, order = slope * ((order + 1) / start) * ((order + 2) / start), order + 2
    return total + libm.pow(start / unit, 1 - power) * unit * (1 / (power - 1) + correction / start)


@formula
def scaled_zeta(power: Tensor, start: Tensor, unit: Tensor) -> Tensor:
    """`zeta(power, start) * unit ** power`, for a power above 1."""
    if start == math.inf:  # where PyTorch does not take the limit
        return math.nan
    if not start <= 0:
        return zeta_from_positive(power, start, unit)
    if start == libm.floor(start):
        return math.inf
    if power != libm.floor(power):
        return math.nan
    # The sum over all whole k, less the terms before the start, takes no walk up to zero.
    sign = 1 if libm.floor(power / 2) == power / 2 else -1
    above, below = start - libm.floor(start), libm.ceil(start) - start
    whole = zeta_from_positive(power, above, unit) + sign * zeta_from_positive(power, below, unit)
    if libm.isnan(whole):  # both sides overflowed
        whole = 0 if above == below else libm.copysign(math.inf, below - above)
    return whole if libm.isinf(whole) else whole - sign * zeta_from_positive(power, 1 - start, unit)


@pointwise(TO_FLOAT, INTERNAL | NEEDS_TENSOR, dtypes=FLOAT)
def hurwitz_zeta(input: Operand, other: Operand) -> Tensor:
    if input <= 1:
        return math.inf if input == 1 else math.nan
    return scaled_zeta(input, other, 1)


hurwitz_zeta.lacks_derivative("input")


@hurwitz_zeta.derivative("other")
def _(grad: Tensor, input: Tensor, other: Tensor) -> Tensor:
    return -grad * input * hurwitz_zeta(input + 1, other)


@front(FUNCTION | OUT, name="special.zeta")
def zeta(input: TensorOrScalar, other: TensorOrScalar) -> Choice[Tensor]:
    """Hurwitz's zeta function: the sum of `(other + k) ** -input` over k = 0, 1, 2, ..."""
    return hurwitz_zeta, input, other


@formula
def digamma_of_positive(x: Tensor) -> Tensor:
    if not x < 2:
        return libm.log(x) - libm.polynomial(1 - 4 / x, DIGAMMA_FAR) / x
    shifted = x + 1 if x < 1 else x
    from_root = shifted - DIGAMMA_ROOT[0] - DIGAMMA_ROOT[1]
    value = from_root * libm.polynomial(shifted - 1.5, DIGAMMA_NEAR) / shifted
    return value - 1 / x if x < 1 else value


@pointwise(TO_FLOAT, ALL, aliases=("special.digamma", "special.psi"), dtypes=FLOAT)
def digamma(input: Tensor) -> Tensor:
    """The logarithmic derivative of the gamma function at each element."""
    if not input < 0:
        return digamma_of_positive(input)
    from_pole = input - libm.rint(input)
    if from_pole == 0:
        return math.nan
    return digamma_of_positive(1 - input) - math.pi / libm.tan(math.pi * from_pole)


@formula
def inverse_squares(x: Tensor) -> Tensor:
    """The sum of 1 / (x + k) ** 2 over k = 0 to 4."""
    return 1 / (x + 4) ** 2 + 1 / (x + 3) ** 2 + 1 / (x + 2) ** 2 + 1 / (x + 1) ** 2 + 1 / x**2


@pointwise(TO_FLOAT, INTERNAL, dtypes=FLOAT)
def trigamma(input: Tensor) -> Tensor:
    """The gradient of every digamma, so it has a form with no loop."""
    x = 1 - input if input < 0 else input
    far = 1 / (x + 10)
    tail = far + far * far * (0.5 + far * libm.polynomial(far * far, BERNOULLI))
    value = tail + inverse_squares(x + 5) + inverse_squares(x)
    from_pole = input - libm.rint(input)
    return (math.pi / libm.sin(math.pi * from_pole)) ** 2 - value if input < 0 else value


@pointwise(TO_FLOAT, INTERNAL, dtypes=FLOAT)
def digamma_derivative(input: Tensor, order: Factor) -> Tensor:
    if order == 0:
        return digamma(input)
    # The factorial goes inside the powers, since alone it can overflow while they underflow.
    unit = libm.exp(libm.lgamma(order + 1) / (order + 1))
    size = scaled_zeta(order + 1, input, unit)
    return -size if libm.floor(order / 2) == order / 2 else size


@digamma.derivative("input")
def _(grad: Tensor, input: Tensor) -> Tensor:
    return grad * trigamma(input)


@trigamma.derivative("input")
def _(grad: Tensor, input: Tensor) -> Tensor:
    return grad * digamma_derivative(input, 2)


@digamma_derivative.derivative("input")
def _(grad: Tensor, input: Tensor, order: Tensor) -> Tensor:
    return grad * digamma_derivative(input, order + 1)


def _of_order(input: Tensor, n: int) -> Choice[Tensor]:
    if n < 0:
        raise RuntimeError(f"'n' must be at least 0, but is {n}")
    return (trigamma, input) if n == 1 else (digamma_derivative, input, n)


@front(FUNCTION | OUT, aliases=("special.polygamma",))
def polygamma(n: int, input: Tensor) -> Choice[Tensor]:
    """The `n`th derivative of the digamma function at each element."""
    return _of_order(input, n)


@front(METHOD | IN_PLACE, name="polygamma")
def polygamma_method(input: Tensor, n: int) -> Choice[Tensor]:
    """The `n`th derivative of the digamma function at each element."""
    return _of_order(input, n)


@pointwise(TO_FLOAT, ALL, aliases=("special.gammaln",), dtypes=FLOAT)
def lgamma(input: Tensor) -> Tensor:
    """The logarithm of the magnitude of the gamma function at each element."""
    return libm.lgamma(input)


@lgamma.derivative("input")
def _(grad: Tensor, input: Tensor) -> Tensor:
    return grad * digamma(input)


@composite(ALL, aliases=("special.multigammaln",))
def mvlgamma(input: Tensor, p: int) -> Tensor:
    """The logarithm of the multivariate gamma function of dimension `p` at each element."""
    check_category(input.dtype, REAL)
    check_category(input.dtype, INTEGER | FLOAT, RuntimeError)
    if p < 1:
        raise RuntimeError(f"'p' must be at least 1, but is {p}")
    dtype = result_type(input, 1.0)
    halves = arange(p, dtype=computed_in(dtype), device=input.device) / 2
    terms = lgamma(input.to(halves.dtype).unsqueeze(-1) - halves)
    return (terms.sum(-1) + p * (p - 1) / 4 * math.log(math.pi)).to(dtype)
