"""Comparisons and tests of elements."""

from __future__ import annotations

from ..._base.checks import check_same_dtype
from ..._dispatch.annotations import Operand, Scalar, Tensor
from ..._dispatch.declare import composite, pointwise
from ..._formulas import libm
from ..._formulas.flags import ALL, BOTH, INTERNAL, REAL, SAME_OUT, TO_BOOL, TO_FLOAT, WITH_OUT

# Tensors that differ mostly do so at once, so equal() tries the first elements of large ones.
_WORTH_A_GLANCE, _GLANCE = 65536, 256


@pointwise(TO_BOOL, ALL, symbol="eq")
def eq(input: Tensor, other: Operand) -> Tensor:
    """Whether the elements are equal."""
    return input == other


@pointwise(TO_BOOL, ALL, symbol="ne", aliases=("not_equal",))
def ne(input: Tensor, other: Operand) -> Tensor:
    """Whether the elements differ."""
    return input != other


@pointwise(TO_BOOL, ALL, dtypes=REAL, symbol="lt", aliases=("less",))
def lt(input: Tensor, other: Operand) -> Tensor:
    """Whether each element is less than `other`."""
    return input < other


@pointwise(TO_BOOL, ALL, dtypes=REAL, symbol="le", aliases=("less_equal",))
def le(input: Tensor, other: Operand) -> Tensor:
    """Whether each element is at most `other`."""
    return input <= other


@pointwise(TO_BOOL, ALL, dtypes=REAL, symbol="gt", aliases=("greater",))
def gt(input: Tensor, other: Operand) -> Tensor:
    """Whether each element is greater than `other`."""
    return input > other


@pointwise(TO_BOOL, ALL, dtypes=REAL, symbol="ge", aliases=("greater_equal",))
def ge(input: Tensor, other: Operand) -> Tensor:
    """Whether each element is at least `other`."""
    return input >= other


@pointwise(TO_BOOL, BOTH)
def isnan(input: Tensor) -> Tensor:
    """Whether each element is NaN."""
    return libm.isnan(input)


@pointwise(TO_BOOL, BOTH)
def isinf(input: Tensor) -> Tensor:
    """Whether each element is infinite."""
    return libm.isinf(input)


@pointwise(TO_BOOL, BOTH)
def isfinite(input: Tensor) -> Tensor:
    """Whether each element is neither infinite nor NaN."""
    return libm.isfinite(input)


@pointwise(TO_BOOL, WITH_OUT | SAME_OUT, dtypes=REAL, refusal="complex numbers have no sign")
def isposinf(input: Tensor) -> Tensor:
    """Whether each element is plus infinity."""
    return libm.isinf(input) and input > 0


@pointwise(TO_BOOL, WITH_OUT | SAME_OUT, dtypes=REAL, refusal="complex numbers have no sign")
def isneginf(input: Tensor) -> Tensor:
    """Whether each element is minus infinity."""
    return libm.isinf(input) and input < 0


@pointwise(TO_BOOL, WITH_OUT | SAME_OUT, dtypes=REAL)
def signbit(input: Tensor) -> Tensor:
    """Whether each element has its sign bit set, as -0.0 does."""
    return libm.signbit(input)


@pointwise(TO_FLOAT | TO_BOOL, INTERNAL)
def within_tolerance(
    input: Tensor, other: Tensor, rtol: Scalar, atol: Scalar, equal_nan: Scalar
) -> Tensor:
    error = libm.abs(input - other)
    is_near = libm.isfinite(error) and error <= atol + libm.abs(rtol * other)
    return input == other or is_near or (equal_nan and libm.isnan(input) and libm.isnan(other))


@composite()
def isclose(
    input: Tensor, other: Tensor, rtol: float = 1e-05, atol: float = 1e-08, equal_nan: bool = False
) -> Tensor:
    """Whether each element is within `atol + rtol * abs(other)` of `other`."""
    check_same_dtype(input=input, other=other)
    if not (rtol >= 0 and atol >= 0):
        raise RuntimeError(f"'rtol' and 'atol' must be at least zero, but are {rtol} and {atol}")
    return within_tolerance(input, other, rtol, atol, int(equal_nan))


@composite()
def allclose(
    input: Tensor, other: Tensor, rtol: float = 1e-05, atol: float = 1e-08, equal_nan: bool = False
) -> bool:
    """Whether every element is within `atol + rtol * abs(other)` of `other`."""
    return bool(isclose(input, other, rtol, atol, equal_nan).all())


@composite()
def equal(input: Tensor, other: Tensor) -> bool:
    """Whether two tensors have the same shape and elements."""
    if input.shape != other.shape:
        return False
    if input.numel() > _WORTH_A_GLANCE and input.is_cpu:  # a GPU would have to wait twice
        corner = (0,) * (input.ndim - 1) + (slice(_GLANCE),)
        if not eq(input[corner], other[corner]).all():
            return False
    return bool(eq(input, other).all())
