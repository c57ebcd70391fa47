"""Powers and roots."""

from __future__ import annotations

import math

from ..._base.dtypes import complex128, float64
from ..._dispatch.annotations import Choice, DType, Operand, Tensor, TensorOrScalar, Value
from ..._dispatch.declare import composite, formula, front, pointwise
from ..._formulas import libm
from ..._formulas.flags import (
    ALL,
    BOOL,
    COMPLEX,
    FLOAT,
    INTEGER,
    INTERNAL,
    METHOD,
    NEEDS_TENSOR,
    PROMOTE,
    SAME_OUT,
    TO_FLOAT,
    WITH_OUT,
)
from .exponential import exp2, log
from .selection import where


@pointwise(TO_FLOAT, ALL)
def sqrt(input: Tensor) -> Tensor:
    """The square root of each element."""
    return libm.sqrt(input)


@sqrt.derivative("input")
def _(grad: Tensor, result: Tensor) -> Tensor:
    return grad / (2 * result.conj())


@pointwise(TO_FLOAT, ALL)
def rsqrt(input: Tensor) -> Tensor:
    """1 divided by the square root of each element."""
    return libm.rsqrt(input)


@rsqrt.derivative("input")
def _(grad: Tensor, result: Tensor) -> Tensor:
    return -0.5 * grad * (result**3).conj()


@formula
def integer_power(base: Tensor, exponent: Tensor) -> Tensor:
    """By repeated squaring. A negative power truncates to 0, but for 1 and -1."""
    power = 0 if exponent < 0 and libm.abs(base) != 1 else 1
    bits = exponent & 1 if exponent < 0 else exponent
    while libm.any(bits != 0):
        power = power * base if bits & 1 else power
        base, bits = base * base, bits >> 1
    return power


@pointwise(PROMOTE, INTERNAL | NEEDS_TENSOR, dtypes=INTEGER | FLOAT | COMPLEX)
def general_power(input: Operand, exponent: Operand) -> Tensor:
    if input.is_floating_point():
        return libm.pow(input, exponent)
    if input.is_complex():
        return 1 if exponent == 0 or input == 1 else libm.pow(input, exponent)
    return integer_power(input, exponent)


@general_power.derivative("input")
def _(grad: Tensor, input: Tensor, exponent: Tensor) -> Tensor:
    return where(exponent == 0, 0, grad * (exponent * general_power(input, exponent - 1)).conj())


@general_power.derivative("exponent")
def _(grad: Tensor, input: Tensor, exponent: Tensor, result: Tensor) -> Tensor:
    is_flat = (input == 0) & (exponent == exponent.abs())
    return grad * where(is_flat, 0, (result * log(input)).conj())


@pointwise(PROMOTE, INTERNAL)
def uniform_power(input: Tensor, exponent: Value) -> Tensor:
    """All the elements share one exponent, so the common ones can take a short cut."""
    if not input.is_floating_point() and not input.is_complex():
        return integer_power(input, exponent)
    if libm.any(exponent == 3):
        return input * input * input
    if libm.any(exponent == 0.5):
        return libm.sqrt(input)
    if libm.any(exponent == -1):
        return 1 / input
    if libm.any(exponent == 2):
        return input * input
    if libm.any(exponent == -0.5):
        return libm.rsqrt(input)
    if libm.any(exponent == -2):
        return 1 / (input * input)
    if libm.any(exponent == 1):
        return input
    base = libm.abs(input) if libm.isinf(input) else input
    if libm.any(exponent == 1.5):
        return base * libm.sqrt(base)
    if libm.any(exponent == -1.5):
        return libm.rsqrt(base) / base
    return general_power(input, exponent)


@uniform_power.derivative("input")
def _(grad: Tensor, input: Tensor, exponent: Tensor) -> Tensor:
    # Lowering a zero exponent would make 0 * inf of the slope at zero.
    lowered = where(exponent == 0, 0, exponent - 1)
    return where(exponent == 0, 0, grad * (exponent * uniform_power(input, lowered)).conj())


@pointwise(PROMOTE, INTERNAL | NEEDS_TENSOR, dtypes=COMPLEX)
def complex_power(input: Operand, exponent: Operand) -> Tensor:
    """A power magnifies the rounding of its logarithm. With an `if`, this runs in double."""
    if exponent == 0 or input == 1:
        return 1
    return libm.pow(input, exponent)


def _like_grad(operand: TensorOrScalar, grad: Tensor) -> Tensor:
    """A negative real base has a logarithm, and powers, only as a complex number."""
    return operand.to(grad.dtype) if isinstance(operand, Tensor) else grad.new_full((), operand)


@complex_power.derivative("input", fused=False)
def _(grad: Tensor, input: Tensor, exponent: Tensor) -> Tensor:
    input, exponent = _like_grad(input, grad), _like_grad(exponent, grad)
    return where(exponent == 0, 0, grad * (exponent * complex_power(input, exponent - 1)).conj())


@complex_power.derivative("exponent", fused=False)
def _(grad: Tensor, input: Tensor, exponent: Tensor, result: Tensor) -> Tensor:
    input = _like_grad(input, grad)
    is_flat = (input == 0) & (exponent == exponent.abs())
    return grad * where(is_flat, 0, (result * log(input)).conj())


@pointwise(PROMOTE, INTERNAL, dtypes=INTEGER | FLOAT | COMPLEX)
def second_power(input: Tensor) -> Tensor:
    return input * input


@second_power.derivative("input")
def _(grad: Tensor, input: Tensor) -> Tensor:
    return grad * (input + input).conj()


_SHORT_CUTS = (3, 0.5, -1, 2, -0.5, -2, 1)  # of uniform_power


def _choose_power(input: TensorOrScalar, exponent: TensorOrScalar) -> tuple[object, ...]:
    has_short_cut = not isinstance(exponent, Tensor) and exponent in _SHORT_CUTS
    if _widest(input, exponent) is complex128 and not has_short_cut:
        return complex_power, input, exponent
    if isinstance(exponent, Tensor) or not isinstance(input, Tensor):
        return general_power, input, exponent
    category, kind = input.dtype.category, type(exponent)
    if exponent == 2 and kind is not complex and category > (BOOL if kind is int else INTEGER):
        return second_power, input
    if kind is int and exponent < 0 and category <= INTEGER:
        raise RuntimeError(f"integers cannot be raised to the negative integer power {exponent}")
    return uniform_power, input, exponent


@front(ALL, name="pow", symbol="pow")
def power(input: TensorOrScalar, exponent: TensorOrScalar) -> Choice[Tensor]:
    """Each element of `input` to the power of `exponent`."""
    return _choose_power(input, exponent)


@front(ALL)
def square(input: Tensor) -> Choice[Tensor]:
    """Each element times itself."""
    return _choose_power(input, 2)


def _widest(*operands: TensorOrScalar) -> DType:
    is_complex = (x.is_complex() if isinstance(x, Tensor) else type(x) is complex for x in operands)
    return complex128 if any(is_complex) else float64


def _widened(operand: TensorOrScalar, dtype: DType) -> TensorOrScalar:
    return operand.to(dtype) if isinstance(operand, Tensor) else operand


@composite(WITH_OUT | SAME_OUT)
def float_power(input: TensorOrScalar, exponent: TensorOrScalar) -> Tensor:
    """Each element of `input` to the power of `exponent`, in double precision."""
    dtype = _widest(input, exponent)
    return power(_widened(input, dtype), _widened(exponent, dtype))


@composite(METHOD)
def float_power_(input: Tensor, exponent: TensorOrScalar) -> Tensor:
    """`float_power` in place, for a tensor that already has double precision."""
    dtype = _widest(input, exponent)
    if input.dtype is not dtype:
        raise RuntimeError(f"the result has {dtype}, so it cannot replace {input.dtype}")
    return input.pow_(_widened(exponent, dtype))


@pointwise(TO_FLOAT, INTERNAL)
def times_power_of_two(input: Tensor, other: Tensor) -> Tensor:
    return input * libm.exp2(other)


@times_power_of_two.derivative("input")
def _(grad: Tensor, other: Tensor) -> Tensor:
    return grad * exp2(other).conj()


@times_power_of_two.derivative("other")
def _(grad: Tensor, result: Tensor) -> Tensor:
    return grad * (result * math.log(2)).conj()


@pointwise(PROMOTE, INTERNAL, dtypes=FLOAT)
def shift_exponent(input: Tensor, other: Tensor) -> Tensor:
    """Exact even where the power of two alone would overflow."""
    return libm.ldexp(input, other)


@shift_exponent.derivative("input")
def _(grad: Tensor, other: Tensor) -> Tensor:
    return shift_exponent(grad, other)


@front(ALL)
def ldexp(input: Tensor, other: Tensor) -> Choice[Tensor]:
    """Each element times 2 to the power of `other`."""
    is_exact = input.dtype.category == FLOAT and other.dtype.category <= INTEGER
    return shift_exponent if is_exact else times_power_of_two, input, other


@pointwise(PROMOTE, ALL, dtypes=FLOAT)
def hypot(input: Tensor, other: Tensor) -> Tensor:
    """The hypotenuse of each right triangle with these legs."""
    return libm.hypot(input, other)


@hypot.derivative("input")
def _(grad: Tensor, input: Tensor, result: Tensor) -> Tensor:
    return grad * (input / result)


@hypot.derivative("other")
def _(grad: Tensor, other: Tensor, result: Tensor) -> Tensor:
    return grad * (other / result)
