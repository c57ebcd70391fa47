"""Exponentials and logarithms."""

from __future__ import annotations

import math

from ..._base.dtypes import int32
from ..._dispatch.annotations import Choice, Factor, Fill, Operand, Tensor, TensorOrScalar
from ..._dispatch.declare import front, pointwise
from ..._formulas import libm
from ..._formulas.flags import (
    ALL,
    FLOAT,
    FUNCTION,
    INEXACT,
    INTERNAL,
    NEEDS_TENSOR,
    OUT,
    PROMOTE,
    SAME_OUT,
    TO_FLOAT,
    WITH_OUT,
)
from .selection import where


@pointwise(TO_FLOAT, ALL)
def exp(input: Tensor) -> Tensor:
    """e to the power of each element."""
    return libm.exp(input)


@exp.derivative("input")
def _(grad: Tensor, result: Tensor) -> Tensor:
    return grad * result.conj()


@pointwise(TO_FLOAT, ALL, aliases=("special.exp2",))
def exp2(input: Tensor) -> Tensor:
    """2 to the power of each element."""
    return libm.exp2(input)


@exp2.derivative("input")
def _(grad: Tensor, result: Tensor) -> Tensor:
    return grad * result.conj() * math.log(2)


@pointwise(TO_FLOAT, ALL, aliases=("special.expm1",))
def expm1(input: Tensor) -> Tensor:
    """e to the power of each element, minus 1, accurate near zero."""
    return libm.expm1(input)


@expm1.derivative("input")
def _(grad: Tensor, result: Tensor) -> Tensor:
    return grad * (result + 1).conj()


@pointwise(TO_FLOAT, ALL)
def log(input: Tensor) -> Tensor:
    """The natural logarithm of each element."""
    return libm.log(input)


@log.derivative("input")
def _(grad: Tensor, input: Tensor) -> Tensor:
    return grad / input.conj()


@pointwise(TO_FLOAT, ALL)
def log2(input: Tensor) -> Tensor:
    """The base-2 logarithm of each element."""
    return libm.log2(input)


@log2.derivative("input")
def _(grad: Tensor, input: Tensor) -> Tensor:
    return grad / (input.conj() * math.log(2))


@pointwise(TO_FLOAT, ALL)
def log10(input: Tensor) -> Tensor:
    """The base-10 logarithm of each element."""
    return libm.log10(input)


@log10.derivative("input")
def _(grad: Tensor, input: Tensor) -> Tensor:
    return grad / (input.conj() * math.log(10))


@pointwise(TO_FLOAT, ALL, aliases=("special.log1p",))
def log1p(input: Tensor) -> Tensor:
    """The natural logarithm of 1 plus each element, accurate near zero."""
    return libm.log1p(input)


@log1p.derivative("input")
def _(grad: Tensor, input: Tensor) -> Tensor:
    return grad / (input + 1).conj()


@pointwise(PROMOTE, INTERNAL, dtypes=INEXACT)
def share_of(input: Tensor, whole: Tensor) -> Tensor:
    """Of two logarithms, `exp(input) / exp(whole)`. A term of minus infinity has no share."""
    return 0 if input.real == -math.inf else libm.exp(0 if input == whole else input - whole)


@share_of.derivative("input")
def _(grad: Tensor, result: Tensor) -> Tensor:
    return grad * result.conj()


@share_of.derivative("whole")
def _(grad: Tensor, result: Tensor) -> Tensor:
    return -grad * result.conj()


@pointwise(PROMOTE, INTERNAL, dtypes=INEXACT)
def share_beside(input: Tensor, other: Tensor, rate: Factor) -> Tensor:
    """share_of() the sum of two terms, which are logarithms to the base `exp(rate)`."""
    gap = 0 if input == other else (other - input) * rate
    return 0 if input.real == -math.inf or gap.real == math.inf else 1 / (1 + libm.exp(gap))


@share_beside.derivative("input", fused=False)
def _(grad: Tensor, input: Tensor, other: Tensor, rate: Tensor, result: Tensor) -> Tensor:
    return grad * (result * share_beside(other, input, rate) * rate).conj()


@share_beside.derivative("other", fused=False)
def _(grad: Tensor, input: Tensor, other: Tensor, rate: Tensor, result: Tensor) -> Tensor:
    return -grad * (result * share_beside(other, input, rate) * rate).conj()


@pointwise(PROMOTE, WITH_OUT, dtypes=INEXACT)
def logaddexp(input: Tensor, other: Tensor) -> Tensor:
    """`log(exp(input) + exp(other))`, without overflow."""
    is_less = input.real < other.real
    high, low = other if is_less else input, input if is_less else other
    # Equal infinities have no difference.
    if input.is_complex():
        if_infinite = high if high.real < 0 else libm.log(libm.exp(high) + libm.exp(low))
        is_infinite = libm.isinf(high.real) and high.real == low.real
        return if_infinite if is_infinite else high + libm.log1p(libm.exp(low - high))
    return high + libm.log1p(libm.exp(0 if low == high else low - high))


@logaddexp.derivative("input")
def _(grad: Tensor, input: Tensor, other: Tensor) -> Tensor:
    return grad * share_beside(input, other, 1).conj()


@logaddexp.derivative("other")
def _(grad: Tensor, input: Tensor, other: Tensor) -> Tensor:
    return grad * share_beside(other, input, 1).conj()


@pointwise(PROMOTE, WITH_OUT, dtypes=FLOAT)
def logaddexp2(input: Tensor, other: Tensor) -> Tensor:
    """`log2(2 ** input + 2 ** other)`, without overflow."""
    gap = 0 if input == other else libm.abs(input - other)
    return (other if input < other else input) + libm.log1p(libm.exp2(-gap)) * math.log2(math.e)


@logaddexp2.derivative("input")
def _(grad: Tensor, input: Tensor, other: Tensor) -> Tensor:
    return grad * share_beside(input, other, math.log(2))


@logaddexp2.derivative("other")
def _(grad: Tensor, input: Tensor, other: Tensor) -> Tensor:
    return grad * share_beside(other, input, math.log(2))


@pointwise(TO_FLOAT, INTERNAL | NEEDS_TENSOR, dtypes=FLOAT)
def times_log(input: Operand, other: Operand) -> Tensor:
    return 0 if input == 0 and not libm.isnan(other) else input * libm.log(other)


@times_log.derivative("input")
def _(grad: Tensor, input: Tensor, other: Tensor) -> Tensor:
    return where((input == 0) & (other <= 0), 0, times_log(grad, other))


@times_log.derivative("other")
def _(grad: Tensor, input: Tensor, other: Tensor) -> Tensor:
    return grad * input / other


@pointwise(TO_FLOAT, INTERNAL | NEEDS_TENSOR, dtypes=FLOAT)
def times_log1p(input: Operand, other: Operand) -> Tensor:
    return 0 if input == 0 and not libm.isnan(other) else input * libm.log1p(other)


@times_log1p.derivative("input")
def _(grad: Tensor, input: Tensor, other: Tensor) -> Tensor:
    return where((input == 0) & (other <= -1), 0, times_log1p(grad, other))


@times_log1p.derivative("other")
def _(grad: Tensor, input: Tensor, other: Tensor) -> Tensor:
    return grad * input / (other + 1)


@front(ALL, aliases=("special.xlogy",))
def xlogy(input: TensorOrScalar, other: TensorOrScalar) -> Choice[Tensor]:
    """`input * log(other)`, taken as zero where `input` is."""
    return times_log, input, other


@front(FUNCTION | OUT, name="special.xlog1py")
def xlog1py(input: TensorOrScalar, other: TensorOrScalar) -> Choice[Tensor]:
    """`input * log1p(other)`, taken as zero where `input` is."""
    return times_log1p, input, other


@pointwise(TO_FLOAT, FUNCTION | OUT, name="special.entr", dtypes=FLOAT)
def entr(input: Tensor) -> Tensor:
    """The entropy term `-x log(x)` of each element x, and minus infinity below zero."""
    return -math.inf if input < 0 else times_log(-input, input)


@entr.derivative("input")
def _(grad: Tensor, input: Tensor) -> Tensor:
    return grad * -(1 + log(input))


@pointwise(TO_FLOAT, ALL, aliases=("special.expit",))
def sigmoid(input: Tensor) -> Tensor:
    """The logistic function of each element."""
    return 1 / (1 + exp(-input))


@sigmoid.derivative("input")
def _(grad: Tensor, result: Tensor) -> Tensor:
    return grad * (result * (1 - result)).conj()


@pointwise(TO_FLOAT, INTERNAL, dtypes=FLOAT)
def log_odds(input: Tensor) -> Tensor:
    return libm.log(input / (1 - input))


@log_odds.derivative("input")
def _(grad: Tensor, input: Tensor) -> Tensor:
    return where((input < 0) | (input > 1), math.nan, grad / (input * (1 - input)))


@pointwise(TO_FLOAT, INTERNAL, dtypes=FLOAT)
def clamped_log_odds(input: Tensor, eps: Fill) -> Tensor:
    return log_odds(eps if input < eps else 1 - eps if input > 1 - eps else input)


@clamped_log_odds.derivative("input")
def _(grad: Tensor, input: Tensor, eps: Tensor) -> Tensor:
    return where((input < eps) | (input > 1 - eps), 0, grad / (input * (1 - input)))


@front(ALL, aliases=("special.logit",))
def logit(input: Tensor, eps: float | None = None) -> Choice[Tensor]:
    """The inverse of the sigmoid, of each element kept at least `eps` away from 0 and 1."""
    return (log_odds, input) if eps is None or eps < 0 else (clamped_log_odds, input, eps)


@pointwise(
    PROMOTE,
    WITH_OUT | SAME_OUT,
    dtypes=FLOAT,
    refusal="only floats have an exponent",
    returns=("mantissa", "exponent"),
    outputs=2,
    second_dtype=int32,
)
def frexp(input: Tensor) -> tuple[Tensor, Tensor]:
    """Each element as a mantissa of magnitude from 0.5 up to 1, times 2 to an exponent."""
    exponent = libm.logb(input) + 1 if libm.isfinite(input) and input != 0 else 0
    return libm.ldexp(input, -exponent), exponent


@frexp.derivative("input")
def _(grad: Tensor, exponent: Tensor) -> Tensor:
    return grad / exponent.exp2()
