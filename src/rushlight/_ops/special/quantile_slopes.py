"""How a gamma or beta variate moves with a parameter, while its quantile stays the same.

That is minus the distribution function's derivative by the parameter, over the density. Each method
differentiates an expansion of a tail, whose leading factor the density then cancels.
"""

from __future__ import annotations

import math

from ..._dispatch.annotations import Tensor
from ..._dispatch.declare import formula, pointwise
from ..._formulas import libm
from ..._formulas.flags import FLOAT, INTERNAL, PROMOTE
from .coefficients import DIGAMMA_FAR
from .gamma import digamma_of_positive


@formula
def gamma_slope_by_series(a: Tensor, x: Tensor) -> Tensor:
    term, weight = x / a, digamma_of_positive(a + 1) - libm.log(x)
    total, size = term * weight, term
    for count in range(1, 300):
        inverse = 1 / (a + count)
        term, weight = term * (x * inverse), weight + inverse
        total, size = total + term * weight, size + term
        if term < 1e-17 * size:
            break
    return total


@formula
def gamma_slope_by_fraction(a: Tensor, x: Tensor) -> Tensor:
    """Legendre's continued fraction and its derivative, from the bottom up."""
    rest, rest_slope = 0, 0
    for depth in range(48, 0, -1):
        inverse = 1 / (x - a + 2 * depth + 1 + rest)
        rest = depth * (a - depth) * inverse
        rest_slope = (depth - rest * (rest_slope - 1)) * inverse
    inverse = 1 / (x - a + 1 + rest)
    return x * inverse * (libm.log(x) - digamma_of_positive(a) + (1 - rest_slope) * inverse)


@formula
def gamma_slope_near_mean(a: Tensor, x: Tensor) -> Tensor:
    """For a large a. The slope s obeys s' + s ((a - 1) / x - 1) = digamma(a) - log(x).

    That gives a recurrence for its Taylor coefficients in x / a - 1, which is stable downward.
    """
    excess, gap = (x - a) / a, libm.polynomial(1 - 4 / a, DIGAMMA_FAR) / a
    total, last, before, sign = 0, 0, 0, 1
    for n in range(24, 0, -1):
        source = 1 + gap if n == 1 else sign / (n * (n - 1))
        last, before = source + ((n + 1) * before + (n - 1) * last) / a, last
        total, sign = total * excess + last, -sign
    return total


@pointwise(PROMOTE, INTERNAL, dtypes=FLOAT)
def gamma_slope(shape: Tensor, variate: Tensor) -> Tensor:
    if not (shape > 0 and variate > 0):
        return 0 if variate == 0 or shape == 0 else math.nan
    if shape >= 100 and libm.abs(variate - shape) < 0.3 * shape:
        return gamma_slope_near_mean(shape, variate)
    if variate < shape + libm.sqrt(shape) + 4:
        return gamma_slope_by_series(shape, variate)
    return gamma_slope_by_fraction(shape, variate)


@formula
def beta_fraction_slope(x: Tensor, a: Tensor, b: Tensor, by_a: Tensor, lead: Tensor) -> Tensor:
    """C * lead + C', where the tail below x is C x^a (1 - x)^b / (a B(a, b)).

    C is 1 / (1 + d1 / (1 + d2 / ...)). The derivative is by a if `by_a` is 1, and by b if it is 0.
    """
    # Two convergents, scaled so that the later one has the denominator 1, and their derivatives.
    top, old_top, old_bottom = 1, 0, 1
    top_slope, old_top_slope, bottom_slope, old_bottom_slope = 0, 0, 0, 0
    answer, m, is_odd = lead, 0, 1
    for step in range(1, 20000):
        inverse = 1 / ((a + step - 1) * (a + step))
        if is_odd == 1:
            term = -(a + m) * (a + b + m) * x * inverse
            term_slope = -(a + m + by_a * (a + b + m)) * x * inverse
            m += 1
        else:
            term, term_slope = m * (b - m) * x * inverse, (1 - by_a) * m * x * inverse
        term_slope -= by_a * term * (2 * (a + step) - 1) * inverse
        scale = 1 / (1 + term * old_bottom)
        top_slope, old_top_slope, bottom_slope, old_bottom_slope = (
            (top_slope + term * old_top_slope + term_slope * old_top) * scale,
            top_slope * scale,
            (bottom_slope + term * old_bottom_slope + term_slope * old_bottom) * scale,
            bottom_slope * scale,
        )
        top, old_top, old_bottom = (top + term * old_top) * scale, top * scale, scale
        if is_odd == 1:
            answer, earlier = top * (lead - bottom_slope) + top_slope, answer
            if step > 1 and not libm.abs(answer - earlier) > 1e-13 * libm.abs(answer):
                break
        is_odd = 1 - is_odd
    return answer


@pointwise(PROMOTE, INTERNAL, dtypes=FLOAT)
def beta_slope(variate: Tensor, a: Tensor, b: Tensor) -> Tensor:
    """The slope by `a`, over `1 - variate`."""
    x, total = variate, a + b
    if x == 0 or b == 0:
        return 0
    if a > 1e7 and b > 1e7:  # normal, to seven digits
        spread_rate = 0.5 / a - 1.5 / total
        return (b / total / total + (x - a / total) * spread_rate) / (1 - x)
    lead = libm.log(x) + digamma_of_positive(total)
    if x * (total + 2) < a + 1:
        return -x / a * beta_fraction_slope(x, a, b, 1, lead - digamma_of_positive(a + 1))
    return x / b * beta_fraction_slope(1 - x, b, a, 0, lead - digamma_of_positive(a))


gamma_slope.lacks_derivative("shape", "variate")
beta_slope.lacks_derivative("variate", "a", "b")
