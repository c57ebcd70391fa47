"""The regularised incomplete gamma functions: the two tails of a gamma distribution.

Each method finds the tail on the far side of x from the mean, as a multiple of the Poisson weight
x^a exp(-x) / gamma(a + 1), in a number of steps that is bounded whatever a and x are.
"""

from __future__ import annotations

import math

from ..._dispatch.annotations import Mask, Tensor
from ..._dispatch.declare import formula, pointwise
from ..._formulas import libm
from ..._formulas.flags import ALL, FLOAT, PROMOTE
from ..pointwise.exponential import exp, times_log
from .coefficients import ATANH, NORMAL_FORM, STIRLING
from .error_function import erfcx
from .gamma import digamma, lgamma

LARGE_SHAPE = 20  # from here up, the asymptotic series reach double precision


@formula
def gamma_deviance(a: Tensor, x: Tensor) -> Tensor:
    """m - log(1 + m), where x = a (1 + m)."""
    excess = (x - a) / a
    if libm.abs(excess) > 0.5:
        return excess - libm.log(x / a)
    ratio = excess / (2 + excess)  # log(1 + m) = 2 atanh(ratio), whose first term cancels
    return ratio * (excess - 2 * ratio**2 * libm.polynomial(ratio**2, ATANH))


@formula
def poisson_weight(a: Tensor, x: Tensor) -> Tensor:
    if a < LARGE_SHAPE:
        root_decay = libm.exp(-x / 2)
        if root_decay == 0:
            return 0
        return libm.pow(x, a) * root_decay / libm.exp(libm.lgamma(a + 1)) * root_decay
    stirling = libm.polynomial(1 / (a * a), STIRLING) / a
    return libm.exp(-a * gamma_deviance(a, x) - stirling) / (math.sqrt(math.tau) * libm.sqrt(a))


@formula
def lower_tail_by_series(a: Tensor, x: Tensor) -> Tensor:
    total, term = 1, 1
    for count in range(1, 100):
        term *= x / (a + count)
        total += term
        if term < 1e-17 * total:
            break
    return total


@formula
def upper_tail_by_fraction(a: Tensor, x: Tensor) -> Tensor:
    """Legendre's continued fraction, from the bottom up. It converges more slowly as x nears 1."""
    depth, rest = 30 + libm.floor(100 / x), 0
    while depth > 0:
        rest = depth * ((a - depth) / (x - a + 2 * depth + 1 + rest))
        depth -= 1
    return a / (x - a + 1 + rest)


@formula
def far_tail_by_moments(a: Tensor, x: Tensor) -> Tensor:
    """For a large a near x.

    In the variable z with z^2 / 2 = deviance, the density is exp(-a z^2 / 2) times a power series.
    Each power integrates to a moment of the normal tail, and those obey a recurrence.
    """
    deviance = gamma_deviance(a, x)
    edge, side = libm.sqrt(2 * deviance), -1 if x < a else 1
    moment, following = math.sqrt(math.pi / 2) * libm.sqrt(a) * erfcx(libm.sqrt(a * deviance)), side
    total, order, edge_power = 0, 0, 1
    for coefficient in NORMAL_FORM:
        total += coefficient * moment
        order, edge_power = order + 1, edge_power * side * edge
        moment, following = following, side * edge_power + order * moment / a
    return total


@formula
def upper_tail_of_small_shape(a: Tensor, x: Tensor) -> Tensor:
    """For a and x up to 1, where the lower tail can be so near 1 that subtracting it fails."""
    shifted = 1 + a
    log_factorial = libm.lgamma(shifted) + (a - (shifted - 1)) * digamma(shifted)
    logarithm = a * libm.log(x) - log_factorial
    total, term = 0, 1
    for count in range(1, 20):
        term *= -x / count
        total += term / (a + count)
    return -libm.expm1(logarithm) - libm.exp(logarithm) * a * total


@formula
def gamma_tail(a: Tensor, x: Tensor, wants_upper: Mask) -> Tensor:
    if a < 0 or x < 0 or (a == 0 and not x > 0) or (libm.isinf(a) and libm.isinf(x)):
        return math.nan
    if a == 0 or libm.isinf(x):
        return 0 if wants_upper else 1
    if x == 0 or libm.isinf(a):
        return 1 if wants_upper else 0
    if libm.isnan(a) or libm.isnan(x):
        return math.nan
    is_upper = x >= a and x > 1
    if wants_upper and a < 1 and not is_upper:
        return upper_tail_of_small_shape(a, x)
    if a >= LARGE_SHAPE and libm.abs(x - a) < a / 2:
        multiple = far_tail_by_moments(a, x)
    elif is_upper:
        multiple = upper_tail_by_fraction(a, x)
    else:
        multiple = lower_tail_by_series(a, x)
    tail = multiple * poisson_weight(a, x)
    return 1 - tail if is_upper ^ wants_upper else 1 if tail > 1 else tail


@pointwise(PROMOTE, ALL, aliases=("special.gammainc",), dtypes=FLOAT)
def igamma(input: Tensor, other: Tensor) -> Tensor:
    """The probability that a gamma variable of shape `input` is below `other`."""
    return gamma_tail(input, other, False)


@pointwise(PROMOTE, ALL, aliases=("special.gammaincc",), dtypes=FLOAT)
def igammac(input: Tensor, other: Tensor) -> Tensor:
    """The probability that a gamma variable of shape `input` is above `other`."""
    return gamma_tail(input, other, True)


igamma.lacks_derivative("input")
igammac.lacks_derivative("input")


@igamma.derivative("other")
def _(grad: Tensor, input: Tensor, other: Tensor) -> Tensor:
    return grad * exp(times_log(input - 1, other) - other - lgamma(input))


@igammac.derivative("other")
def _(grad: Tensor, input: Tensor, other: Tensor) -> Tensor:
    return -grad * exp(times_log(input - 1, other) - other - lgamma(input))
