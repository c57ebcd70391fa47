"""The error function and the normal distribution."""

from __future__ import annotations

import math

from ..._dispatch.annotations import Tensor
from ..._dispatch.declare import pointwise
from ..._formulas import libm
from ..._formulas.flags import ALL, FLOAT, FUNCTION, OUT, TO_FLOAT
from ..pointwise.exponential import exp
from ..pointwise.selection import clamp_min, where
from .coefficients import ERFCX

SLOPE_AT_ZERO = 2 / math.sqrt(math.pi)
ROOT_HALF = math.sqrt(0.5)
PEAK_DENSITY = 1 / math.sqrt(math.tau)


@pointwise(TO_FLOAT, ALL, aliases=("special.erf",), dtypes=FLOAT)
def erf(input: Tensor) -> Tensor:
    """The error function of each element."""
    return libm.erf(input)


@erf.derivative("input")
def _(grad: Tensor, input: Tensor) -> Tensor:
    return SLOPE_AT_ZERO * exp(-input * input) * grad


@pointwise(TO_FLOAT, ALL, aliases=("special.erfc",), dtypes=FLOAT)
def erfc(input: Tensor) -> Tensor:
    """1 minus the error function of each element, without the cancellation."""
    return libm.erfc(input)


@erfc.derivative("input")
def _(grad: Tensor, input: Tensor) -> Tensor:
    return -SLOPE_AT_ZERO * exp(-input * input) * grad


@pointwise(TO_FLOAT, ALL, aliases=("special.erfinv",), dtypes=FLOAT)
def erfinv(input: Tensor) -> Tensor:
    """The inverse error function of each element."""
    return libm.erfinv(input)


@erfinv.derivative("input")
def _(grad: Tensor, result: Tensor) -> Tensor:
    return 1 / SLOPE_AT_ZERO * exp(result * result) * grad


@pointwise(TO_FLOAT, FUNCTION | OUT, name="special.erfcx", dtypes=FLOAT)
def erfcx(input: Tensor) -> Tensor:
    """`exp(x * x) * erfc(x)` for each element x, without overflow or underflow on the way."""
    size = libm.abs(input)
    decay = libm.polynomial(1 - 6 / (size + 3), ERFCX) / (size + 0.5)
    if input > 0 or libm.isnan(input):
        return decay
    if size > 27:
        return math.inf
    if size == 0:
        return 1
    # The exponential would magnify the rounding of the square.
    square = size * size
    return 2 * libm.exp(square) * (1 + libm.fma(size, size, -square)) - decay


@erfcx.derivative("input")
def _(grad: Tensor, input: Tensor, result: Tensor) -> Tensor:
    return grad * (2 * input * result - SLOPE_AT_ZERO)


@pointwise(TO_FLOAT, FUNCTION | OUT, name="special.ndtr", dtypes=FLOAT)
def ndtr(input: Tensor) -> Tensor:
    """The probability that a standard normal variable is below each element."""
    return 0.5 * libm.erfc(-ROOT_HALF * input)


@ndtr.derivative("input")
def _(grad: Tensor, input: Tensor) -> Tensor:
    return grad * PEAK_DENSITY * exp(-0.5 * input * input)


@pointwise(TO_FLOAT, FUNCTION | OUT, name="special.log_ndtr", dtypes=FLOAT)
def log_ndtr(input: Tensor) -> Tensor:
    """The logarithm of `ndtr`, accurate in both tails."""
    if input < 0:
        return libm.log(0.5 * erfcx(-ROOT_HALF * input)) - 0.5 * input * input
    return libm.log1p(-ndtr(-input))


@log_ndtr.derivative("input")
def _(grad: Tensor, input: Tensor) -> Tensor:
    # The density over the probability. Far to the left both vanish, so their common factor goes.
    left = 2 / erfcx(ROOT_HALF * input.abs())
    right = exp(-0.5 * input * input) / ndtr(clamp_min(input, 0))
    return grad * PEAK_DENSITY * where(input < 0, left, right)


@pointwise(TO_FLOAT, FUNCTION | OUT, name="special.ndtri", dtypes=FLOAT)
def ndtri(input: Tensor) -> Tensor:
    """The quantile of the standard normal distribution at each probability."""
    if (2 * input - 1) + 1 == 2 * input or input > 1 or not input > 0:
        return math.nan if input < 0 else math.sqrt(2) * libm.erfinv(2 * input - 1)
    # Here 2 p - 1 loses digits of p, so Newton's method on the logarithm recovers them.
    target = libm.log(input)
    if input > 1e-12:
        quantile = math.sqrt(2) * libm.erfinv(2 * input - 1)
    else:
        quantile = -libm.sqrt(-2 * target - libm.log(-2 * math.tau * target))
    for _attempt in range(5):
        scaled = 0.5 * erfcx(-ROOT_HALF * quantile)
        step = (libm.log(scaled) - 0.5 * quantile * quantile - target) * scaled / PEAK_DENSITY
        quantile -= step
        if libm.abs(step) < 1e-8:
            break
    return quantile


@ndtri.derivative("input")
def _(grad: Tensor, result: Tensor) -> Tensor:
    return grad / PEAK_DENSITY * exp(0.5 * result * result)
