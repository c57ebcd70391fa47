"""Quotients, remainders and common divisors."""

from __future__ import annotations

from ..._dispatch.annotations import Choice, Divisor, Factor, Operand, Tensor, TensorOrScalar
from ..._dispatch.declare import formula, front, pointwise
from ..._formulas import libm
from ..._formulas.flags import ALL, FLOAT, INTEGER, INTERNAL, NEEDS_TENSOR, PROMOTE, TO_FLOAT


@pointwise(TO_FLOAT, ALL, symbol="truediv")
def true_divide(input: Factor, other: Factor) -> Tensor:
    """The quotient of each pair of elements, in floating point."""
    return input / other


@true_divide.derivative("input")
def _(grad: Tensor, other: Tensor) -> Tensor:
    return grad / other.conj()


@true_divide.derivative("other")
def _(grad: Tensor, input: Tensor, other: Tensor) -> Tensor:
    return -grad * (input / other / other).conj()


@pointwise(TO_FLOAT, ALL)
def reciprocal(input: Tensor) -> Tensor:
    """1 divided by each element."""
    return 1 / input


@reciprocal.derivative("input")
def _(grad: Tensor, result: Tensor) -> Tensor:
    return -grad * (result * result).conj()


@formula
def leftover(dividend: Tensor, divisor: Tensor) -> Tensor:
    """What is left by a division toward zero. It is exact, and has the dividend's sign."""
    if dividend.is_floating_point():
        return libm.fmod(dividend, divisor)
    return dividend - dividend / divisor * divisor


@formula
def overshoots(rest: Tensor, divisor: Tensor) -> Tensor:
    """Whether the division toward zero that left `rest` rounded up."""
    return rest != 0 and (rest < 0) ^ (divisor < 0)


@pointwise(PROMOTE, INTERNAL, dtypes=INTEGER | FLOAT)
def divide_toward_zero(input: Factor, other: Divisor) -> Tensor:
    if input.is_floating_point():
        return libm.trunc(input / other)
    return input / other


@pointwise(PROMOTE, INTERNAL, dtypes=INTEGER | FLOAT)
def divide_downward(input: Factor, other: Divisor) -> Tensor:
    ratio = input / other
    if not input.is_floating_point():
        return ratio - overshoots(input - ratio * other, other)
    # The ratio itself may have been rounded up to a whole number, as 1 / 0.1 is.
    rest = libm.fmod(input, other)
    nearly_whole = (input - rest) / other - overshoots(rest, other)
    whole = libm.floor(nearly_whole)
    whole += nearly_whole - whole > 0.5
    return ratio if other == 0 else libm.copysign(whole, ratio)


divide_toward_zero.has_zero_gradient("input", "other")
divide_downward.has_zero_gradient("input", "other")

_BY_ROUNDING = {None: true_divide, "trunc": divide_toward_zero, "floor": divide_downward}


@front(ALL, aliases=("divide",))
def div(
    input: TensorOrScalar, other: TensorOrScalar, *, rounding_mode: str | None = None
) -> Choice[Tensor]:
    """The quotient of each pair of elements: as it is, or rounded by "trunc" or "floor"."""
    if rounding_mode not in _BY_ROUNDING:
        raise RuntimeError(
            f"'rounding_mode' must be None, 'trunc' or 'floor', not {rounding_mode!r}"
        )
    return _BY_ROUNDING[rounding_mode], input, other


@pointwise(PROMOTE, ALL, symbol="floordiv", dtypes=INTEGER | FLOAT)
def floor_divide(input: Factor, other: Divisor) -> Tensor:
    """The quotient of each pair of elements, rounded down."""
    return divide_downward(input, other)


floor_divide.lacks_derivative("input", "other")


@pointwise(PROMOTE, INTERNAL | NEEDS_TENSOR, dtypes=INTEGER | FLOAT)
def floored_remainder(input: Operand, other: Divisor) -> Tensor:
    rest = leftover(input, other)
    return rest + other if overshoots(rest, other) else rest


floored_remainder.passes_gradient("input")


@floored_remainder.derivative("other")
def _(grad: Tensor, input: Tensor, other: Tensor) -> Tensor:
    return -grad * divide_downward(input, other)


@pointwise(PROMOTE, INTERNAL, dtypes=INTEGER | FLOAT)
def truncated_remainder(input: Tensor, other: Divisor) -> Tensor:
    return leftover(input, other)


truncated_remainder.passes_gradient("input")


@truncated_remainder.derivative("other")
def _(grad: Tensor, input: Tensor, other: Tensor) -> Tensor:
    return -grad * divide_toward_zero(input, other)


@front(ALL, symbol="mod")
def remainder(input: TensorOrScalar, other: TensorOrScalar) -> Choice[Tensor]:
    """What is left by each division rounded down; it has the sign of `other`."""
    return floored_remainder, input, other


@front(ALL)
def fmod(input: Tensor, other: TensorOrScalar) -> Choice[Tensor]:
    """What is left by each division toward zero; it has the sign of `input`."""
    return truncated_remainder, input, other


@pointwise(PROMOTE, ALL, dtypes=INTEGER)
def gcd(input: Tensor, other: Tensor) -> Tensor:
    """The greatest common divisor of each pair of integers."""
    while other != 0:
        input, other = other, leftover(input, other)
    return libm.abs(input)


@pointwise(PROMOTE, ALL, dtypes=INTEGER)
def lcm(input: Tensor, other: Tensor) -> Tensor:
    """The least common multiple of each pair of integers."""
    divisor = gcd(input, other)
    return 0 if divisor == 0 else libm.abs(input / divisor * other)
