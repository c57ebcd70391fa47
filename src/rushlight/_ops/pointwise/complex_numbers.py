"""Making complex numbers, and taking them apart."""

from __future__ import annotations

import math

from ..._base.checks import check_same_dtype
from ..._base.dtypes import float16, float32, float64
from ..._dispatch.annotations import Choice, Operand, Tensor
from ..._dispatch.declare import composite, front, pointwise
from ..._formulas import libm
from ..._formulas.flags import (
    ALL,
    BOTH,
    COMPLEX,
    FUNCTION,
    INTERNAL,
    OUT,
    PROMOTE,
    SAME_OUT,
    TO_BOOL,
    TO_FLOAT,
    TO_REAL,
    WITH_OUT,
)
from .selection import where


@pointwise(PROMOTE, INTERNAL | SAME_OUT, dtypes=COMPLEX)
def from_parts(real: Tensor, imag: Tensor, unit: Operand) -> Tensor:
    """`unit` is 1j, which promotes the parts to their complex dtype."""
    return libm.make_complex(real, imag)


@from_parts.derivative("real", fused=False)
def _(grad: Tensor) -> Tensor:
    return grad.real


@from_parts.derivative("imag", fused=False)
def _(grad: Tensor) -> Tensor:
    return grad.imag


def _check_parts(**parts: Tensor) -> None:
    for name, part in parts.items():
        if part.dtype not in (float16, float32, float64):
            raise RuntimeError(f"'{name}' must be float16, float32 or float64, not {part.dtype}")
    check_same_dtype(**parts)


@front(FUNCTION | OUT, name="complex")
def rectangular(real: Tensor, imag: Tensor) -> Choice[Tensor]:
    """The complex numbers with these real and imaginary parts."""
    _check_parts(real=real, imag=imag)
    return from_parts, real, imag, 1j


@composite(FUNCTION | OUT | SAME_OUT)
def polar(abs: Tensor, angle: Tensor) -> Tensor:
    """The complex numbers with these magnitudes and angles."""
    _check_parts(abs=abs, angle=angle)
    return from_parts(abs * angle.cos(), abs * angle.sin(), 1j)


@pointwise(TO_FLOAT | TO_REAL, WITH_OUT)
def angle(input: Tensor) -> Tensor:
    """The angle of each element from the positive real axis, from -pi to pi."""
    if input.is_complex():
        return libm.atan2(input.imag, input.real)
    return input if libm.isnan(input) else math.pi if input < 0 else 0


@angle.derivative("input", fused=False)
def _(grad: Tensor, input: Tensor) -> Tensor:
    if not input.is_complex():
        return grad.new_zeros(grad.shape)
    return where(input == 0, 0, grad * 1j / where(input == 0, 1, input).conj())


@pointwise(PROMOTE, INTERNAL, dtypes=COMPLEX)
def flip_imaginary(input: Tensor) -> Tensor:
    return input.conj()


@flip_imaginary.derivative("input", fused=False)
def _(grad: Tensor) -> Tensor:
    return flip_imaginary(grad)


@composite(ALL | SAME_OUT)
def conj_physical(input: Tensor) -> Tensor:
    """The complex conjugate of each element, computed now. A real tensor is returned itself."""
    return flip_imaginary(input) if input.is_complex() else input


@pointwise(TO_BOOL, BOTH)
def isreal(input: Tensor) -> Tensor:
    """Whether each element has no imaginary part."""
    return input.imag == 0
