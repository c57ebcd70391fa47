"""Exponentials, logarithms and roots."""

from __future__ import annotations

import math

from .. import _libm as libm
from .._declare import pointwise
from .._dtypes import int32
from .._forms import ALL, FLOAT, PROMOTE, SAME_OUT, TO_FLOAT, WITH_OUT
from .._types import Tensor


@pointwise(TO_FLOAT, ALL)
def exp(input: Tensor) -> Tensor:
    """e to the power of each element."""
    return libm.exp(input)


@exp.derivative("input")
def _(grad: Tensor, result: Tensor) -> Tensor:
    return grad * result.conj()


@pointwise(TO_FLOAT, ALL)
def exp2(input: Tensor) -> Tensor:
    """2 to the power of each element."""
    return libm.exp2(input)


@exp2.derivative("input")
def _(grad: Tensor, result: Tensor) -> Tensor:
    return grad * result.conj() * math.log(2)


@pointwise(TO_FLOAT, ALL)
def log(input: Tensor) -> Tensor:
    """The natural logarithm of each element."""
    return libm.log(input)


@log.derivative("input")
def _(grad: Tensor, input: Tensor) -> Tensor:
    return grad / input.conj()


@pointwise(TO_FLOAT, ALL)
def sqrt(input: Tensor) -> Tensor:
    """The square root of each element."""
    return libm.sqrt(input)


@sqrt.derivative("input")
def _(grad: Tensor, result: Tensor) -> Tensor:
    return grad / (2 * result.conj())


@pointwise(TO_FLOAT, ALL, aliases=("special.expit",))
def sigmoid(input: Tensor) -> Tensor:
    """The logistic function of each element."""
    return 1 / (1 + exp(-input))


@sigmoid.derivative("input")
def _(grad: Tensor, result: Tensor) -> Tensor:
    return grad * (result * (1 - result)).conj()


@pointwise(
    PROMOTE,
    WITH_OUT | SAME_OUT,
    dtypes=FLOAT,
    refusal="only floats have an exponent",
    returns=("mantissa", "exponent"),
    second_dtype=int32,
)
def frexp(input: Tensor) -> tuple[Tensor, Tensor]:
    """Each element as a mantissa of magnitude from 0.5 up to 1, times 2 to an exponent."""
    exponent = libm.logb(input) + 1 if libm.isfinite(input) and input != 0 else 0
    return libm.ldexp(input, -exponent), exponent


@frexp.derivative("input")
def _(grad: Tensor, exponent: Tensor) -> Tensor:
    return grad / exponent.exp2()
