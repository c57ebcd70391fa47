"""Sums, products and signs of elements."""

from __future__ import annotations

from ..._dispatch.annotations import (
    Choice,
    Factor,
    Multiple,
    Operand,
    Scalar,
    Tensor,
    TensorOrScalar,
)
from ..._dispatch.declare import composite, front, pointwise
from ..._formulas import libm
from ..._formulas.flags import (
    ALL,
    BOOL,
    BOTH,
    COMPLEX,
    EACH_DTYPE,
    FLOAT,
    FUNCTION,
    INEXACT,
    INTEGER,
    INTERNAL,
    PROMOTE,
    REAL,
    SAME_DTYPE,
    SAME_OUT,
    TO_FLOAT,
    TO_REAL,
)
from .selection import where

NUMERIC = INTEGER | FLOAT | COMPLEX


@pointwise(PROMOTE, ALL, symbol="add")
def add(input: Operand, other: Operand, *, alpha: Multiple = 1) -> Tensor:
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
def sub(input: Operand, other: Operand, *, alpha: Multiple = 1) -> Tensor:
    """`input - alpha * other`."""
    return libm.multiply_add(-alpha, other, input)


sub.passes_gradient("input")


@sub.derivative("other")
def _(grad: Tensor, alpha: Tensor) -> Tensor:
    return grad * -alpha.conj()


@front(FUNCTION)
def rsub(input: Tensor, other: TensorOrScalar, *, alpha: Scalar = 1) -> Choice[Tensor]:
    """`other - alpha * input`."""
    return sub, other, input, alpha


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


@pointwise(PROMOTE, ALL, dtypes=NUMERIC)
def addcmul(input: Tensor, tensor1: Tensor, tensor2: Tensor, *, value: Scalar = 1) -> Tensor:
    """`input + value * tensor1 * tensor2`."""
    return libm.multiply_add(value * tensor1, tensor2, input)


addcmul.passes_gradient("input")


@addcmul.derivative("tensor1")
def _(grad: Tensor, tensor2: Tensor, value: Tensor) -> Tensor:
    return grad * (tensor2 * value).conj()


@addcmul.derivative("tensor2")
def _(grad: Tensor, tensor1: Tensor, value: Tensor) -> Tensor:
    return grad * (tensor1 * value).conj()


@pointwise(PROMOTE, ALL, dtypes=INEXACT, refusal="convert the integers to floating point")
def addcdiv(input: Tensor, tensor1: Tensor, tensor2: Tensor, *, value: Scalar = 1) -> Tensor:
    """`input + value * tensor1 / tensor2`."""
    return input + value * tensor1 / tensor2


addcdiv.passes_gradient("input")


@addcdiv.derivative("tensor1")
def _(grad: Tensor, tensor2: Tensor, value: Tensor) -> Tensor:
    return grad * (value / tensor2).conj()


@addcdiv.derivative("tensor2")
def _(grad: Tensor, tensor1: Tensor, tensor2: Tensor, value: Tensor) -> Tensor:
    return -grad * (value * tensor1 / tensor2 / tensor2).conj()


@pointwise(SAME_DTYPE, INTERNAL | SAME_OUT, dtypes=INEXACT)
def blend(input: Tensor, end: Tensor, weight: Factor) -> Tensor:
    # Starting from the nearer end makes both ends exact.
    is_near = libm.abs(weight) < 0.5
    step, origin = weight if is_near else weight - 1, input if is_near else end
    return libm.multiply_add(step, end - input, origin)


@blend.derivative("input")
def _(grad: Tensor, weight: Tensor) -> Tensor:
    return grad * (1 - weight).conj()


@blend.derivative("end")
def _(grad: Tensor, weight: Tensor) -> Tensor:
    return grad * weight.conj()


@blend.derivative("weight")
def _(grad: Tensor, input: Tensor, end: Tensor) -> Tensor:
    return grad * (end - input).conj()


@front(ALL)
def lerp(input: Tensor, end: Tensor, weight: TensorOrScalar) -> Choice[Tensor]:
    """The point `weight` of the way from `input` to `end`."""
    return blend, input, end, weight


@composite(BOTH, symbol="pos")
def positive(input: Tensor) -> Tensor:
    """The tensor itself."""
    if input.dtype.category == BOOL:
        raise RuntimeError("not supported for torch.bool")
    return input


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


@pointwise(PROMOTE, ALL | SAME_OUT, dtypes=REAL)
def sign(input: Tensor) -> Tensor:
    """-1, 0 or 1, as each element is negative, zero or positive."""
    return (input > 0) - (input < 0)


sign.has_zero_gradient("input")


@pointwise(PROMOTE, ALL | SAME_OUT)
def sgn(input: Tensor) -> Tensor:
    """Each element divided by its magnitude, or zero."""
    if input.is_complex():
        return where(input == 0, 0, input / libm.abs(input))
    return sign(input)


@sgn.derivative("input", fused=False)
def _(grad: Tensor, input: Tensor, result: Tensor) -> Tensor:
    if not input.is_complex():
        return grad.new_zeros(grad.shape)
    # Only the part of the gradient that turns the number counts.
    turning, is_zero = grad - result * result * grad.conj(), input == 0
    return where(is_zero, 0, turning / (2 * where(is_zero, 1, input).abs()))


@pointwise(TO_REAL, ALL, name="abs", symbol="abs", aliases=("absolute",), dtypes=NUMERIC)
def magnitude(input: Tensor) -> Tensor:
    """The absolute value of each element."""
    return libm.abs(input)


@magnitude.derivative("input")
def _(grad: Tensor, input: Tensor) -> Tensor:
    return grad * input.sgn()


@pointwise(TO_FLOAT, INTERNAL, dtypes=FLOAT)
def with_sign_of(input: Tensor, other: Operand) -> Tensor:
    return libm.copysign(input, other)


@with_sign_of.derivative("input")
def _(grad: Tensor, input: Tensor, result: Tensor) -> Tensor:
    return grad * where(input == 0, 0, result / input)


with_sign_of.has_zero_gradient("other")


@front(ALL)
def copysign(input: Tensor, other: TensorOrScalar) -> Choice[Tensor]:
    """The magnitude of `input` with the sign of `other`."""
    return with_sign_of, input, other
