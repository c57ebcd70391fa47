"""Rounding, and steps between neighbouring floats."""

from __future__ import annotations

import math

from ..._base.limits import finfo
from ..._core import result_type
from ..._dispatch.annotations import Choice, Factor, Scalar, Tensor
from ..._dispatch.declare import front, pointwise
from ..._formulas import libm
from ..._formulas.flags import ALL, FLOAT, INTEGER, INTERNAL, PROMOTE, SAME_OUT
from .selection import where


@pointwise(PROMOTE, ALL | SAME_OUT, dtypes=INTEGER | FLOAT)
def floor(input: Tensor) -> Tensor:
    """Each element, rounded down to a whole number."""
    if input.is_floating_point():
        return libm.floor(input)
    return input


@pointwise(PROMOTE, ALL | SAME_OUT, dtypes=INTEGER | FLOAT)
def ceil(input: Tensor) -> Tensor:
    """Each element, rounded up to a whole number."""
    if input.is_floating_point():
        return libm.ceil(input)
    return input


@pointwise(PROMOTE, ALL | SAME_OUT, aliases=("fix",), dtypes=INTEGER | FLOAT)
def trunc(input: Tensor) -> Tensor:
    """Each element, rounded toward zero to a whole number."""
    if input.is_floating_point():
        return libm.trunc(input)
    return input


@pointwise(PROMOTE, INTERNAL | SAME_OUT, dtypes=INTEGER | FLOAT)
def round_to_whole(input: Tensor) -> Tensor:
    if input.is_floating_point():
        return libm.rint(input)
    return input


@pointwise(PROMOTE, INTERNAL | SAME_OUT, dtypes=FLOAT)
def round_to_fraction(input: Tensor, parts: Factor) -> Tensor:
    return libm.rint(input * parts) / parts


@pointwise(PROMOTE, INTERNAL | SAME_OUT, dtypes=FLOAT)
def round_to_multiple(input: Tensor, step: Factor) -> Tensor:
    return libm.rint(input / step) * step


floor.has_zero_gradient("input")
ceil.has_zero_gradient("input")
trunc.has_zero_gradient("input")
round_to_whole.has_zero_gradient("input")
round_to_fraction.has_zero_gradient("input")
round_to_multiple.has_zero_gradient("input")


@front(ALL, name="round", aliases=("special.round",))
def round_to_decimals(input: Tensor, *, decimals: int = 0) -> Choice[Tensor]:
    """Each element, rounded to `decimals` places, with ties going to the even neighbour."""
    if decimals == 0:
        return round_to_whole, input
    if not input.is_floating_point():
        raise NotImplementedError(f"decimals={decimals} is not implemented for {input.dtype}")
    scale = 10.0 ** abs(decimals) if abs(decimals) <= 308 else math.inf
    return round_to_fraction if decimals > 0 else round_to_multiple, input, scale


@pointwise(PROMOTE, ALL | SAME_OUT, dtypes=FLOAT)
def frac(input: Tensor) -> Tensor:
    """The fractional part of each element, with the element's sign."""
    return input - libm.trunc(input)


frac.passes_gradient("input")


@pointwise(PROMOTE, INTERNAL, dtypes=FLOAT)
def next_float(input: Tensor, other: Tensor) -> Tensor:
    return libm.nextafter(input, other)


@pointwise(PROMOTE, INTERNAL, dtypes=FLOAT)
def next_narrow_float(
    input: Tensor, other: Tensor, eps: Scalar, tiny: Scalar, largest: Scalar
) -> Tensor:
    """A 16-bit float is computed in a wider type: take a step there, and round onward."""
    near = libm.nextafter(input, other)
    if input == other or libm.isnan(near):
        return near
    if libm.isinf(input):
        return libm.copysign(largest, input)
    spacing = libm.ldexp(eps, libm.logb(tiny if libm.abs(near) < tiny else near))
    return spacing * (libm.ceil(near / spacing) if input < other else libm.floor(near / spacing))


@next_float.derivative("input")
@next_narrow_float.derivative("input")
def _(grad: Tensor, input: Tensor, other: Tensor) -> Tensor:
    return where(input != other, grad, 0)


next_float.has_zero_gradient("other")
next_narrow_float.has_zero_gradient("other")


@front(ALL)
def nextafter(input: Tensor, other: Tensor) -> Choice[Tensor]:
    """The float next to each element, in the direction of `other`."""
    dtype = result_type(input, other)
    if dtype.category != FLOAT or dtype.itemsize > 2:
        return next_float, input, other
    limits = finfo(dtype)
    return next_narrow_float, input, other, limits.eps, limits.tiny, limits.max
