"""Operations on the bits of integers, and on truth values."""

from __future__ import annotations

from ..._dispatch.annotations import Operand, Tensor
from ..._dispatch.declare import pointwise
from ..._formulas import libm
from ..._formulas.flags import ALL, INTEGER, INTEGRAL, NEEDS_TENSOR, PROMOTE, SAME_OUT, TO_BOOL


@pointwise(PROMOTE, ALL | SAME_OUT, symbol="invert", dtypes=INTEGRAL)
def bitwise_not(input: Tensor) -> Tensor:
    """Each element with its bits flipped."""
    if libm.is_bool(input):
        return input ^ 1
    return ~input


@pointwise(PROMOTE, ALL | NEEDS_TENSOR, symbol="and", dtypes=INTEGRAL)
def bitwise_and(input: Operand, other: Operand) -> Tensor:
    """The bits that are set in both elements of each pair."""
    return input & other


@pointwise(PROMOTE, ALL | NEEDS_TENSOR, symbol="or", dtypes=INTEGRAL)
def bitwise_or(input: Operand, other: Operand) -> Tensor:
    """The bits that are set in either element of each pair."""
    return input | other


@pointwise(PROMOTE, ALL | NEEDS_TENSOR, symbol="xor", dtypes=INTEGRAL)
def bitwise_xor(input: Operand, other: Operand) -> Tensor:
    """The bits that differ within each pair of elements."""
    return input ^ other


@pointwise(PROMOTE, ALL | NEEDS_TENSOR, symbol="lshift", dtypes=INTEGER)
def bitwise_left_shift(input: Operand, other: Operand) -> Tensor:
    """Each element with its bits moved up by `other` places."""
    return input << other


@pointwise(PROMOTE, ALL | NEEDS_TENSOR, symbol="rshift", dtypes=INTEGER)
def bitwise_right_shift(input: Operand, other: Operand) -> Tensor:
    """Each element with its bits moved down by `other` places, keeping its sign."""
    return input >> other


@pointwise(TO_BOOL, ALL)
def logical_not(input: Tensor) -> Tensor:
    """Whether each element is zero."""
    return input == 0


@pointwise(TO_BOOL, ALL)
def logical_and(input: Tensor, other: Tensor) -> Tensor:
    """Whether both elements of each pair are nonzero."""
    return (input != 0) & (other != 0)


@pointwise(TO_BOOL, ALL)
def logical_or(input: Tensor, other: Tensor) -> Tensor:
    """Whether either element of each pair is nonzero."""
    return (input != 0) | (other != 0)


@pointwise(TO_BOOL, ALL)
def logical_xor(input: Tensor, other: Tensor) -> Tensor:
    """Whether exactly one element of each pair is nonzero."""
    return (input != 0) ^ (other != 0)
