"""Making complex numbers, and taking them apart."""

from __future__ import annotations

import math

from ..._base.checks import check_same_device, check_same_dtype
from ..._base.dtypes import float16, float32, float64
from ..._core import broadcast_shapes, new_empty, strides_following
from ..._dispatch.annotations import Choice, Tensor
from ..._dispatch.declare import composite, front, pointwise, primitive
from ..._formulas import libm
from ..._formulas.flags import (
    ALL,
    BOTH,
    COMPLEX,
    EACH_ELEMENT,
    FUNCTION,
    INTERNAL,
    LINEAR,
    OUT,
    PROMOTE,
    SAME_OUT,
    TO_BOOL,
    TO_FLOAT,
    TO_REAL,
    WITH_OUT,
)
from .selection import where


@primitive(INTERNAL | SAME_OUT | EACH_ELEMENT | LINEAR)
def from_parts(real: Tensor, imag: Tensor) -> Tensor:
    parts = sorted((real, imag), key=lambda part: (-part.numel(), part.is_cpu))
    check_same_device(parts[0], *[part for part in parts if part.ndim or not part.is_cpu])
    lead = parts[0].expand(broadcast_shapes(real.shape, imag.shape))
    result = new_empty(lead.shape, real.dtype.to_complex(), lead.device, strides_following(lead))
    result.real.copy_(real)
    result.imag.copy_(imag)
    return result


@from_parts.derivative("real")
def _(grad: Tensor) -> Tensor:
    return grad.real


@from_parts.derivative("imag")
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
    return from_parts, real, imag


@composite(FUNCTION | OUT | SAME_OUT)
def polar(abs: Tensor, angle: Tensor) -> Tensor:
    """The complex numbers with these magnitudes and angles."""
    _check_parts(abs=abs, angle=angle)
    return from_parts(abs * angle.cos(), abs * angle.sin())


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
