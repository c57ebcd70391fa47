"""Comparisons and tests of elements."""

from __future__ import annotations

from .. import _libm as libm
from .._declare import composite, pointwise
from .._forms import ALL, BOTH, REAL, TO_BOOL
from .._types import Operand, Tensor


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


@composite()
def equal(input: Tensor, other: Tensor) -> bool:
    """Whether two tensors have the same shape and elements."""
    return input.shape == other.shape and bool(eq(input, other).all())
