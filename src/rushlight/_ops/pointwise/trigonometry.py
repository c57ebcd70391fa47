"""Circular and hyperbolic functions, and their inverses."""

from __future__ import annotations

import math

from ..._dispatch.annotations import Tensor
from ..._dispatch.declare import pointwise
from ..._formulas import libm
from ..._formulas.flags import ALL, FLOAT, TO_FLOAT
from .powers import rsqrt
from .selection import where


@pointwise(TO_FLOAT, ALL)
def sin(input: Tensor) -> Tensor:
    """The sine of each element."""
    return libm.sin(input)


@sin.derivative("input")
def _(grad: Tensor, input: Tensor) -> Tensor:
    return grad * input.cos().conj()


@pointwise(TO_FLOAT, ALL)
def cos(input: Tensor) -> Tensor:
    """The cosine of each element."""
    return libm.cos(input)


@cos.derivative("input")
def _(grad: Tensor, input: Tensor) -> Tensor:
    return grad * -input.sin().conj()


@pointwise(TO_FLOAT, ALL)
def tan(input: Tensor) -> Tensor:
    """The tangent of each element."""
    return libm.tan(input)


@tan.derivative("input")
def _(grad: Tensor, result: Tensor) -> Tensor:
    return grad * (1 + result * result).conj()


@pointwise(TO_FLOAT, ALL, aliases=("arcsin",))
def asin(input: Tensor) -> Tensor:
    """The inverse sine of each element."""
    return libm.asin(input)


@asin.derivative("input")
def _(grad: Tensor, input: Tensor) -> Tensor:
    return grad * rsqrt(1 - input * input).conj()


@pointwise(TO_FLOAT, ALL, aliases=("arccos",))
def acos(input: Tensor) -> Tensor:
    """The inverse cosine of each element."""
    return libm.acos(input)


@acos.derivative("input")
def _(grad: Tensor, input: Tensor) -> Tensor:
    return grad * -rsqrt(1 - input * input).conj()


@pointwise(TO_FLOAT, ALL, aliases=("arctan",))
def atan(input: Tensor) -> Tensor:
    """The inverse tangent of each element."""
    return libm.atan(input)


@atan.derivative("input")
def _(grad: Tensor, input: Tensor) -> Tensor:
    return grad / (1 + input * input).conj()


@pointwise(TO_FLOAT, ALL, aliases=("arctan2",), dtypes=FLOAT)
def atan2(input: Tensor, other: Tensor) -> Tensor:
    """The angle of each point whose y is `input` and whose x is `other`."""
    return libm.atan2(input, other)


@atan2.derivative("input")
def _(grad: Tensor, input: Tensor, other: Tensor) -> Tensor:
    square = input * input + other * other
    return grad * other / where(square == 0, math.inf, square)


@atan2.derivative("other")
def _(grad: Tensor, input: Tensor, other: Tensor) -> Tensor:
    square = input * input + other * other
    return grad * -input / where(square == 0, math.inf, square)


@pointwise(TO_FLOAT, ALL)
def sinh(input: Tensor) -> Tensor:
    """The hyperbolic sine of each element."""
    return libm.sinh(input)


@sinh.derivative("input")
def _(grad: Tensor, input: Tensor) -> Tensor:
    return grad * input.cosh().conj()


@pointwise(TO_FLOAT, ALL)
def cosh(input: Tensor) -> Tensor:
    """The hyperbolic cosine of each element."""
    return libm.cosh(input)


@cosh.derivative("input")
def _(grad: Tensor, input: Tensor) -> Tensor:
    return grad * input.sinh().conj()


@pointwise(TO_FLOAT, ALL)
def tanh(input: Tensor) -> Tensor:
    """The hyperbolic tangent of each element."""
    return libm.tanh(input)


@tanh.derivative("input")
def _(grad: Tensor, result: Tensor) -> Tensor:
    return grad * (1 - result * result).conj()


@pointwise(TO_FLOAT, ALL, aliases=("arcsinh",))
def asinh(input: Tensor) -> Tensor:
    """The inverse hyperbolic sine of each element."""
    return libm.asinh(input)


@asinh.derivative("input")
def _(grad: Tensor, input: Tensor) -> Tensor:
    return grad * rsqrt(1 + input * input).conj()


@pointwise(TO_FLOAT, ALL, aliases=("arccosh",))
def acosh(input: Tensor) -> Tensor:
    """The inverse hyperbolic cosine of each element."""
    return libm.acosh(input)


@acosh.derivative("input")
def _(grad: Tensor, input: Tensor) -> Tensor:
    # Under one root, a complex product could cross the branch cut.
    return grad * (rsqrt(input - 1) * rsqrt(input + 1)).conj()


@pointwise(TO_FLOAT, ALL, aliases=("arctanh",))
def atanh(input: Tensor) -> Tensor:
    """The inverse hyperbolic tangent of each element."""
    return libm.atanh(input)


@atanh.derivative("input")
def _(grad: Tensor, input: Tensor) -> Tensor:
    return grad / (1 - input * input).conj()


@pointwise(TO_FLOAT, ALL, aliases=("special.sinc",))
def sinc(input: Tensor) -> Tensor:
    """`sin(pi x) / (pi x)` for each element x, and 1 at zero."""
    angle = math.pi * input
    return 1 if input == 0 else libm.sin(angle) / angle


@sinc.derivative("input")
def _(grad: Tensor, input: Tensor, result: Tensor) -> Tensor:
    # Near zero the closed form cancels, so the start of the series takes over.
    angle = math.pi * input
    is_small, square = input.abs() < 0.01, angle * angle
    series = -math.pi / 3 * angle * (1 - square / 10 * (1 - square / 28 * (1 - square / 54)))
    closed = (angle.cos() - result) / where(is_small, 1, input)
    return grad * where(is_small, series, closed).conj()


@pointwise(TO_FLOAT, ALL, dtypes=FLOAT, refusal="an angle must be real")
def deg2rad(input: Tensor) -> Tensor:
    """Each angle, converted from degrees to radians."""
    return input * (math.pi / 180)


@deg2rad.derivative("input")
def _(grad: Tensor) -> Tensor:
    return deg2rad(grad)


@pointwise(TO_FLOAT, ALL, dtypes=FLOAT, refusal="an angle must be real")
def rad2deg(input: Tensor) -> Tensor:
    """Each angle, converted from radians to degrees."""
    return input * (180 / math.pi)


@rad2deg.derivative("input")
def _(grad: Tensor) -> Tensor:
    return rad2deg(grad)
