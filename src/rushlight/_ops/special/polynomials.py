"""Orthogonal polynomials.

As in PyTorch, a degree is truncated to an int64; one that is negative or does not fit gives 0; and
a value that overflows double precision is NaN.
"""

from __future__ import annotations

import math

from ..._dispatch.annotations import Factor, Mask, Tensor
from ..._dispatch.declare import formula, pointwise
from ..._formulas import libm
from ..._formulas.flags import FLOAT, FUNCTION, NEEDS_TENSOR, OUT, TO_FLOAT
from .bessel import bessel_j0, bessel_j1, i0, i1

# Past these degrees, a closed or an asymptotic form takes over from the recurrence.
LONGEST_CHEBYSHEV_RECURRENCE = 64
LONGEST_RECURRENCE = 65536
POLYNOMIAL = FUNCTION | OUT | NEEDS_TENSOR


@formula
def is_between(n: Tensor, lowest: Tensor) -> Tensor:
    """Whether a degree is from `lowest` up to the largest."""
    return n >= lowest and n < 2.0**63


@formula
def unless_overflown(value: Tensor) -> Tensor:
    return math.nan if libm.isinf(value) else value


@formula
def by_recurrence(
    n: Tensor, linear: Tensor, a0: Tensor, a1: Tensor, b0: Tensor, b1: Tensor, c1: Tensor
) -> Tensor:
    """The nth of the polynomials that start with 1 and `linear`."""
    if not is_between(n, 1):
        return 1 if libm.abs(n) < 1 else 0
    previous, current = 1, linear
    for k in range(1, LONGEST_RECURRENCE + 1):
        if k + 1 > n or libm.isnan(current):
            return current
        following = ((a0 + a1 * k) * current - (b0 + b1 * k) * previous) / (1 + c1 * k)
        previous, current = current, following
    return math.nan


@formula
def reflection_sign(x: Tensor, degree: Tensor) -> Tensor:
    """What an even or odd polynomial is multiplied by in going from abs(x) to x."""
    return -1 if x < 0 and libm.floor(degree / 2) != degree / 2 else 1


@formula
def chebyshev(x: Tensor, n: Tensor, excess: Tensor) -> Tensor:
    """The kinds differ in their first degree, x + excess; each is T[n] + excess U[n - 1]."""
    if not is_between(n, LONGEST_CHEBYSHEV_RECURRENCE + 1):
        return by_recurrence(n, x + excess, 2 * x, 0, 1, 0, 0)
    degree, size = libm.trunc(n), libm.abs(x)
    if size > 1:
        angle = libm.acosh(size)
        first, second = libm.cosh(degree * angle), libm.sinh(degree * angle)
        second = second if libm.isinf(second) else second / libm.sinh(angle)
    else:
        angle = libm.acos(size)
        first = libm.cos(degree * angle)
        second = degree if size == 1 else libm.sin(degree * angle) / libm.sin(angle)
    added = 0 if excess == 0 else (-excess if x < 0 else excess) * second
    return unless_overflown(reflection_sign(x, degree) * (first + added))


@pointwise(TO_FLOAT, POLYNOMIAL, name="special.chebyshev_polynomial_t", dtypes=FLOAT)
def chebyshev_polynomial_t(x: Factor, n: Factor) -> Tensor:
    """The Chebyshev polynomial of the first kind, of degree `n`."""
    return chebyshev(x, n, 0)


@pointwise(TO_FLOAT, POLYNOMIAL, name="special.chebyshev_polynomial_u", dtypes=FLOAT)
def chebyshev_polynomial_u(x: Factor, n: Factor) -> Tensor:
    """The Chebyshev polynomial of the second kind, of degree `n`."""
    return chebyshev(x, n, x)


@pointwise(TO_FLOAT, POLYNOMIAL, name="special.chebyshev_polynomial_v", dtypes=FLOAT)
def chebyshev_polynomial_v(x: Factor, n: Factor) -> Tensor:
    """The Chebyshev polynomial of the third kind, of degree `n`."""
    return chebyshev(x, n, x - 1)


@pointwise(TO_FLOAT, POLYNOMIAL, name="special.chebyshev_polynomial_w", dtypes=FLOAT)
def chebyshev_polynomial_w(x: Factor, n: Factor) -> Tensor:
    """The Chebyshev polynomial of the fourth kind, of degree `n`."""
    return chebyshev(x, n, x + 1)


@pointwise(TO_FLOAT, POLYNOMIAL, name="special.shifted_chebyshev_polynomial_t", dtypes=FLOAT)
def shifted_chebyshev_polynomial_t(x: Factor, n: Factor) -> Tensor:
    """`chebyshev_polynomial_t`, moved to the interval from 0 to 1."""
    return chebyshev_polynomial_t(2 * x - 1, n)


@pointwise(TO_FLOAT, POLYNOMIAL, name="special.shifted_chebyshev_polynomial_u", dtypes=FLOAT)
def shifted_chebyshev_polynomial_u(x: Factor, n: Factor) -> Tensor:
    """`chebyshev_polynomial_u`, moved to the interval from 0 to 1."""
    return chebyshev_polynomial_u(2 * x - 1, n)


@pointwise(TO_FLOAT, POLYNOMIAL, name="special.shifted_chebyshev_polynomial_v", dtypes=FLOAT)
def shifted_chebyshev_polynomial_v(x: Factor, n: Factor) -> Tensor:
    """`chebyshev_polynomial_v`, moved to the interval from 0 to 1."""
    return chebyshev_polynomial_v(2 * x - 1, n)


@pointwise(TO_FLOAT, POLYNOMIAL, name="special.shifted_chebyshev_polynomial_w", dtypes=FLOAT)
def shifted_chebyshev_polynomial_w(x: Factor, n: Factor) -> Tensor:
    """`chebyshev_polynomial_w`, moved to the interval from 0 to 1."""
    return chebyshev_polynomial_w(2 * x - 1, n)


@pointwise(TO_FLOAT, POLYNOMIAL, name="special.hermite_polynomial_h", dtypes=FLOAT)
def hermite_polynomial_h(x: Factor, n: Factor) -> Tensor:
    """The physicists' Hermite polynomial of degree `n`."""
    return by_recurrence(n, 2 * x, 2 * x, 0, 0, 2, 0)


@pointwise(TO_FLOAT, POLYNOMIAL, name="special.hermite_polynomial_he", dtypes=FLOAT)
def hermite_polynomial_he(x: Factor, n: Factor) -> Tensor:
    """The probabilists' Hermite polynomial of degree `n`."""
    return by_recurrence(n, x, x, 0, 0, 1, 0)


@formula
def bessel_limit(phase: Tensor, correction: Tensor, oscillates: Mask) -> Tensor:
    """Two terms of the uniform expansion that a polynomial of high degree tends to."""
    if oscillates:
        return bessel_j0(phase) - correction * bessel_j1(phase)
    return math.inf if phase > 720 else i0(phase) + correction * i1(phase)


@pointwise(TO_FLOAT, POLYNOMIAL, name="special.legendre_polynomial_p", dtypes=FLOAT)
def legendre_polynomial_p(x: Factor, n: Factor) -> Tensor:
    """The Legendre polynomial of degree `n`."""
    if not is_between(n, LONGEST_RECURRENCE + 1):
        return by_recurrence(n, x, x, 2 * x, 0, 1, 1)
    degree, size = libm.trunc(n), libm.abs(x)
    if size == 1:
        return reflection_sign(x, degree)
    angle = libm.acos(size) if size < 1 else libm.acosh(size)
    sine = libm.sqrt(libm.abs(1 - size)) * libm.sqrt(1 + size)
    correction = libm.abs(1 / angle - size / sine) / (8 * (degree + 0.5))
    limit = bessel_limit((degree + 0.5) * angle, correction, size < 1)
    return unless_overflown(reflection_sign(x, degree) * libm.sqrt(angle / sine) * limit)


@pointwise(TO_FLOAT, POLYNOMIAL, name="special.laguerre_polynomial_l", dtypes=FLOAT)
def laguerre_polynomial_l(x: Factor, n: Factor) -> Tensor:
    """The Laguerre polynomial of degree `n`."""
    if not is_between(n, LONGEST_RECURRENCE + 1):
        return by_recurrence(n, 1 - x, 1 - x, 2, 0, 1, 1)
    # The value overflows long before x nears the last zero, where this expansion fails.
    last_zero = 4 * libm.trunc(n) + 2
    root = libm.sqrt(libm.abs(x)) / libm.sqrt(last_zero)
    width = root * libm.sqrt(1 - x / last_zero)
    angle = (width + (libm.asin(root) if x > 0 else libm.asinh(root))) / 2
    limit = bessel_limit(last_zero * angle, angle / (3 * last_zero), x > 0)
    growth = libm.exp(x / 4)
    amplitude = 1 if x == 0 else libm.sqrt(angle / width)
    return unless_overflown(amplitude * limit * growth * growth)
