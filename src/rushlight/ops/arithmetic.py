"""Sums, products and signs of elements."""

from __future__ import annotations

from .. import _libm as libm
from .._declare import pointwise
from .._forms import (
    ALL,
    COMPLEX,
    EACH_DTYPE,
    FLOAT,
    INTEGER,
    PROMOTE,
    SAME_OUT,
    TO_FLOAT,
    TO_REAL,
)
from .._types import Factor, Operand, Scalar, Tensor
from .selection import where

NUMERIC = INTEGER | FLOAT | COMPLEX


@pointwise(PROMOTE, ALL, symbol="add")
def add(input: Operand, other: Operand, *, alpha: Scalar = 1) -> Tensor:
    """`input + alpha * other`."""
    return libm.multiply_add(alpha, other, input)


add.passes_gradient("input")


@add.derivative("other", fused=False)
def _(grad: Tensor, alpha: Scalar) -> Tensor:
    return grad if alpha == 1 else grad * alpha.conjugate()


@pointwise(
    EACH_DTYPE,
    ALL,
    symbol="sub",
    aliases=("subtract",),
    dtypes=NUMERIC,
    refusal="use ^ or ~ on masks",
)
def sub(input: Operand, other: Operand, *, alpha: Scalar = 1) -> Tensor:
    """`input - alpha * other`."""
    return libm.multiply_add(-alpha, other, input)


sub.passes_gradient("input")


@sub.derivative("other")
def _(grad: Tensor, alpha: Tensor) -> Tensor:
    return grad * -alpha.conj()


@pointwise(PROMOTE, ALL, symbol="mul", aliases=("multiply",))
def mul(input: Factor, other: Factor) -> Tensor:
    """The product of each pair of elements."""
    return input * other


@mul.derivative("input")
def _(grad: Tensor, other: Tensor) -> Tensor:
    return grad * other.conj()


@mul.derivative("other")
def _(grad: Tensor, input: Tensor) -> Tensor:
    return grad * input.conj()


@pointwise(TO_FLOAT, ALL, symbol="truediv", node="DivBackward0")
def true_divide(input: Factor, other: Factor) -> Tensor:
    """The quotient of each pair of elements, in floating point."""
    return input / other


@true_divide.derivative("input")
def _(grad: Tensor, other: Tensor) -> Tensor:
    return grad / other.conj()


@true_divide.derivative("other")
def _(grad: Tensor, input: Tensor, other: Tensor) -> Tensor:
    return -grad * (input / other / other).conj()


@pointwise(
    PROMOTE,
    ALL | SAME_OUT,
    symbol="neg",
    aliases=("negative",),
    dtypes=NUMERIC,
    refusal="use ~ on masks",
)
def neg(input: Tensor) -> Tensor:
    """The negative of each element."""
    return -input


@neg.derivative("input")
def _(grad: Tensor) -> Tensor:
    return -grad


@pointwise(PROMOTE, ALL | SAME_OUT)
def sgn(input: Tensor) -> Tensor:
    """Each element divided by its magnitude, or zero."""
    if input.is_complex():
        return where(input == 0, 0, input / libm.abs(input))
    return (input > 0) - (input < 0)


@sgn.derivative("input", fused=False)
def _(grad: Tensor, input: Tensor, result: Tensor) -> Tensor:
    if not input.is_complex():
        return grad.new_zeros(grad.shape)
    # Only the part of the gradient that turns the number counts.
    return where(input == 0, 0, (grad - result * result * grad.conj()) / (2 * input.abs()))


@pointwise(TO_REAL, ALL, name="abs", symbol="abs", aliases=("absolute",), dtypes=NUMERIC)
def magnitude(input: Tensor) -> Tensor:
    """The absolute value of each element."""
    return libm.abs(input)


@magnitude.derivative("input")
def _(grad: Tensor, input: Tensor) -> Tensor:
    return grad * input.sgn()
