"""Bessel and Airy functions. _ops/special/coefficients.py gives the form of each approximation."""

from __future__ import annotations

import math

from ..._dispatch.annotations import Tensor
from ..._dispatch.declare import formula, pointwise
from ..._formulas import libm
from ..._formulas.flags import ALL, FLOAT, FUNCTION, OUT, TO_FLOAT
from ..pointwise.selection import where
from .coefficients import (
    AIRY_COSINE,
    AIRY_FAR,
    AIRY_NEAR,
    AIRY_SINE,
    I0_FAR,
    I0_NEAR,
    I1_FAR,
    I1_NEAR,
    J0_COSINE,
    J0_NEAR,
    J0_SINE,
    J1_COSINE,
    J1_NEAR,
    J1_SINE,
    K0_FAR,
    K0_NEAR,
    K1_FAR,
    K1_NEAR,
    Y0_NEAR,
    Y1_NEAR,
)

# ---- Oscillating. Far out, Y is J with its sine and cosine a quarter turn behind. ----


@formula
def wave_of_order_0(x: Tensor, cosine: Tensor, sine: Tensor) -> Tensor:
    u = 1 - 8 / x
    wave = libm.polynomial(u, J0_COSINE) * cosine + libm.polynomial(u, J0_SINE) * sine
    return wave / libm.sqrt(x)


@formula
def wave_of_order_1(x: Tensor, cosine: Tensor, sine: Tensor) -> Tensor:
    u = 1 - 8 / x
    wave = libm.polynomial(u, J1_COSINE) * cosine + libm.polynomial(u, J1_SINE) * sine
    return wave / libm.sqrt(x)


@pointwise(TO_FLOAT, FUNCTION | OUT, name="special.bessel_j0", dtypes=FLOAT)
def bessel_j0(input: Tensor) -> Tensor:
    """The Bessel function of the first kind, of order 0."""
    x = libm.abs(input)
    if x > 4:
        return wave_of_order_0(x, libm.cos(x), libm.sin(x))
    return 1 + x**2 * libm.polynomial(x**2 - 8, J0_NEAR)


@pointwise(TO_FLOAT, FUNCTION | OUT, name="special.bessel_j1", dtypes=FLOAT)
def bessel_j1(input: Tensor) -> Tensor:
    """The Bessel function of the first kind, of order 1."""
    x = libm.abs(input)
    if x > 4:
        return libm.copysign(1, input) * wave_of_order_1(x, libm.cos(x), libm.sin(x))
    return input / 2 * (1 + x**2 * libm.polynomial(x**2 - 8, J1_NEAR))


@pointwise(TO_FLOAT, FUNCTION | OUT, name="special.bessel_y0", dtypes=FLOAT)
def bessel_y0(input: Tensor) -> Tensor:
    """The Bessel function of the second kind, of order 0."""
    if input > 4:
        return wave_of_order_0(input, libm.sin(input), -libm.cos(input))
    return 2 / math.pi * libm.log(input) * bessel_j0(input) + libm.polynomial(input**2 - 8, Y0_NEAR)


@pointwise(TO_FLOAT, FUNCTION | OUT, name="special.bessel_y1", dtypes=FLOAT)
def bessel_y1(input: Tensor) -> Tensor:
    """The Bessel function of the second kind, of order 1."""
    if input > 4:
        return wave_of_order_1(input, libm.sin(input), -libm.cos(input))
    singular = 2 / math.pi * (libm.log(input) * bessel_j1(input) - 1 / input)
    return -math.inf if input == 0 else singular + input * libm.polynomial(input**2 - 8, Y1_NEAR)


@pointwise(TO_FLOAT, FUNCTION | OUT, name="special.spherical_bessel_j0", dtypes=FLOAT)
def spherical_bessel_j0(x: Tensor) -> Tensor:
    """The spherical Bessel function of the first kind, of order 0: `sin(x) / x`."""
    return 1 if x == 0 else 0 if libm.isinf(x) else libm.sin(x) / x


@pointwise(TO_FLOAT, FUNCTION | OUT, name="special.airy_ai", dtypes=FLOAT)
def airy_ai(x: Tensor) -> Tensor:
    """The Airy function Ai."""
    if not libm.isfinite(x):
        return math.nan
    if x >= -3.5 and x <= 1.5:
        return libm.polynomial(x + 1, AIRY_NEAR)
    root = libm.sqrt(libm.abs(x))
    phase = libm.abs(x) * root / 1.5
    if x > 0:
        return libm.polynomial(1 - 8 / (phase + 3), AIRY_FAR) / libm.sqrt(root) * libm.exp(-phase)
    u, cosine, sine = 1 - 8 / phase, libm.cos(phase), libm.sin(phase)
    wave = libm.polynomial(u, AIRY_COSINE) * cosine + libm.polynomial(u, AIRY_SINE) * sine
    return wave / libm.sqrt(root)


# ---- Growing ----


@formula
def i0_near_zero(x: Tensor) -> Tensor:
    return 1 + x**2 * libm.polynomial(x**2, I0_NEAR)


@formula
def i1_near_zero(x: Tensor) -> Tensor:
    return x / 2 * (1 + x**2 * libm.polynomial(x**2, I1_NEAR))


@formula
def times_exp(factor: Tensor, exponent: Tensor) -> Tensor:
    """Finite for longer than the exponential alone."""
    root = libm.exp(exponent / 2)
    return factor * root * root


@pointwise(TO_FLOAT, FUNCTION | OUT, name="special.i0e", dtypes=FLOAT)
def i0e(input: Tensor) -> Tensor:
    """`exp(-abs(x)) * i0(x)` for each element x."""
    x = libm.abs(input)
    if x > 10:
        return libm.polynomial(1 - 20 / x, I0_FAR) / libm.sqrt(x)
    return i0_near_zero(x) * libm.exp(-x)


@pointwise(TO_FLOAT, FUNCTION | OUT, name="special.i1e", dtypes=FLOAT)
def i1e(input: Tensor) -> Tensor:
    """`exp(-abs(x)) * i1(x)` for each element x."""
    x = libm.abs(input)
    if x > 10:
        return libm.copysign(libm.polynomial(1 - 20 / x, I1_FAR) / libm.sqrt(x), input)
    return i1_near_zero(input) * libm.exp(-x)


@pointwise(TO_FLOAT, ALL, aliases=("special.i0",), dtypes=FLOAT)
def i0(input: Tensor) -> Tensor:
    """The modified Bessel function of the first kind, of order 0."""
    if libm.abs(input) > 10:
        return times_exp(i0e(input), libm.abs(input))
    return i0_near_zero(input)


@pointwise(TO_FLOAT, FUNCTION | OUT, name="special.i1", dtypes=FLOAT)
def i1(input: Tensor) -> Tensor:
    """The modified Bessel function of the first kind, of order 1."""
    if libm.abs(input) > 10:
        return times_exp(i1e(input), libm.abs(input))
    return i1_near_zero(input)


@i0.derivative("input")
def _(grad: Tensor, input: Tensor) -> Tensor:
    return grad * i1(input)


@i0e.derivative("input")
def _(grad: Tensor, input: Tensor, result: Tensor) -> Tensor:
    return grad * (i1e(input) - input.sgn() * result)


@i1.derivative("input")
def _(grad: Tensor, input: Tensor, result: Tensor) -> Tensor:
    is_tiny = input.abs() < 1e-16
    return grad * where(is_tiny, 0.5, i0(input) - result / where(is_tiny, 1, input))


@i1e.derivative("input")
def _(grad: Tensor, input: Tensor, result: Tensor) -> Tensor:
    is_tiny = input.abs() < 1e-16
    return grad * where(is_tiny, 0.5, i0e(input) - result.abs() - result / where(is_tiny, 1, input))


@pointwise(TO_FLOAT, FUNCTION | OUT, name="special.modified_bessel_i0", dtypes=FLOAT)
def modified_bessel_i0(input: Tensor) -> Tensor:
    """`i0`, without a derivative."""
    return i0(input)


@pointwise(TO_FLOAT, FUNCTION | OUT, name="special.modified_bessel_i1", dtypes=FLOAT)
def modified_bessel_i1(input: Tensor) -> Tensor:
    """`i1`, without a derivative."""
    return i1(input)


# ---- Decaying ----


@formula
def k0_near_zero(x: Tensor) -> Tensor:
    return libm.polynomial(x**2, K0_NEAR) - libm.log(x) * i0_near_zero(x)


@formula
def k1_near_zero(x: Tensor) -> Tensor:
    rest = libm.log(x) * i1_near_zero(x) + x * libm.polynomial(x**2, K1_NEAR)
    return math.inf if x == 0 else 1 / x + rest


@pointwise(TO_FLOAT, FUNCTION | OUT, name="special.scaled_modified_bessel_k0", dtypes=FLOAT)
def scaled_modified_bessel_k0(x: Tensor) -> Tensor:
    """`exp(x) * modified_bessel_k0(x)`."""
    if x > 1:
        return libm.polynomial(1 - 8 / (x + 3), K0_FAR) / libm.sqrt(x)
    return k0_near_zero(x) * libm.exp(x)


@pointwise(TO_FLOAT, FUNCTION | OUT, name="special.scaled_modified_bessel_k1", dtypes=FLOAT)
def scaled_modified_bessel_k1(x: Tensor) -> Tensor:
    """`exp(x) * modified_bessel_k1(x)`."""
    if x > 1:
        return libm.polynomial(1 - 8 / (x + 3), K1_FAR) / libm.sqrt(x)
    return k1_near_zero(x) * libm.exp(x)


@pointwise(TO_FLOAT, FUNCTION | OUT, name="special.modified_bessel_k0", dtypes=FLOAT)
def modified_bessel_k0(input: Tensor) -> Tensor:
    """The modified Bessel function of the second kind, of order 0."""
    if input > 1:
        return scaled_modified_bessel_k0(input) * libm.exp(-input)
    return k0_near_zero(input)


@pointwise(TO_FLOAT, FUNCTION | OUT, name="special.modified_bessel_k1", dtypes=FLOAT)
def modified_bessel_k1(input: Tensor) -> Tensor:
    """The modified Bessel function of the second kind, of order 1."""
    if input > 1:
        return scaled_modified_bessel_k1(input) * libm.exp(-input)
    return k1_near_zero(input)
