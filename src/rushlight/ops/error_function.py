"""The error function and the normal distribution."""

from __future__ import annotations

import math

from .. import _libm as libm
from .._declare import pointwise
from .._forms import ALL, FLOAT, TO_FLOAT
from .._types import Tensor
from .exponential import exp

SLOPE_AT_ZERO = 2 / math.sqrt(math.pi)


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
