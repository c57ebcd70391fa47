"""Choosing between values, element by element."""

from __future__ import annotations

from .. import _libm as libm
from .._declare import formula, front, pointwise
from .._forms import (
    ALL,
    BOTH,
    EXPANDED_OK,
    FLOAT,
    FUNCTION,
    IN_PLACE,
    INTEGER,
    INTERNAL,
    METHOD,
    OUT,
    PROMOTE,
    REAL,
    SAME_OUT,
    WITH_OUT,
)
from .._types import Fill, Mask, Tensor, TensorOrScalar, Value
from .indexing import nonzero

_ORDERED_ONLY = "complex numbers have no order"


@pointwise(PROMOTE, INTERNAL | SAME_OUT)
def where(condition: Mask, input: Value, other: Value) -> Tensor:
    return input if condition else other


@where.derivative("input")
def _(grad: Tensor, condition: Mask) -> Tensor:
    return where(condition, grad, 0)


@where.derivative("other")
def _(grad: Tensor, condition: Mask) -> Tensor:
    return where(condition, 0, grad)


@front(FUNCTION | OUT, name="where")
def where_function(
    condition: Tensor, input: TensorOrScalar | None = None, other: TensorOrScalar | None = None
) -> Tensor:
    """`input` where `condition` holds, and `other` elsewhere. Alone, the indices where it holds."""
    if input is None and other is None:
        return nonzero, condition, True
    return where, condition, input, other


@front(METHOD, name="where")
def where_method(input: Tensor, condition: Tensor, other: TensorOrScalar) -> Tensor:
    """This tensor where `condition` holds, and `other` elsewhere."""
    return where, condition, input, other


@pointwise(PROMOTE, INTERNAL | EXPANDED_OK, node="MaskedFillBackward0")
def fill_where(input: Tensor, mask: Mask, value: Fill) -> Tensor:
    return value if mask else input


@fill_where.derivative("input")
def _(grad: Tensor, mask: Mask) -> Tensor:
    return where(mask, 0, grad)


@fill_where.derivative("value")
def _(grad: Tensor, mask: Mask) -> Tensor:
    return where(mask, grad, 0)


@front(BOTH | IN_PLACE)
def masked_fill(input: Tensor, mask: Mask, value: TensorOrScalar) -> Tensor:
    """`value` where `mask` holds, and `input` elsewhere."""
    if isinstance(value, Tensor) and value.ndim > 0:
        raise RuntimeError(f"'value' must be a number or 0-dim, not of shape {list(value.shape)}")
    return fill_where, input, mask, value


@formula
def larger(first: Tensor, second: Tensor) -> Tensor:
    """NaN wins."""
    return first if first > second or libm.isnan(first) else second


@formula
def smaller(first: Tensor, second: Tensor) -> Tensor:
    return first if first < second or libm.isnan(first) else second


@pointwise(PROMOTE, WITH_OUT, dtypes=REAL, refusal=_ORDERED_ONLY)
def maximum(input: Tensor, other: Tensor) -> Tensor:
    """The larger of each pair of elements, or NaN if either is."""
    return larger(input, other)


@maximum.derivative("input")
def _(grad: Tensor, input: Tensor, other: Tensor) -> Tensor:
    return where(input < other, 0, where(input == other, grad * 0.5, grad))


@maximum.derivative("other")
def _(grad: Tensor, input: Tensor, other: Tensor) -> Tensor:
    return where(other < input, 0, where(input == other, grad * 0.5, grad))


@pointwise(PROMOTE, WITH_OUT, dtypes=REAL, refusal=_ORDERED_ONLY)
def minimum(input: Tensor, other: Tensor) -> Tensor:
    """The smaller of each pair of elements, or NaN if either is."""
    return smaller(input, other)


@minimum.derivative("input")
def _(grad: Tensor, input: Tensor, other: Tensor) -> Tensor:
    return where(input > other, 0, where(input == other, grad * 0.5, grad))


@minimum.derivative("other")
def _(grad: Tensor, input: Tensor, other: Tensor) -> Tensor:
    return where(other > input, 0, where(input == other, grad * 0.5, grad))


@pointwise(PROMOTE, ALL, dtypes=REAL)
def clamp_min(input: Tensor, min: Value) -> Tensor:
    """Each element, raised to at least `min`."""
    return min if input < min or libm.isnan(min) else input


@clamp_min.derivative("input")
def _(grad: Tensor, input: Tensor, min: Tensor) -> Tensor:
    return where(input >= min, grad, 0)


@clamp_min.derivative("min")
def _(grad: Tensor, input: Tensor, min: Tensor) -> Tensor:
    return where(input < min, grad, 0)


@pointwise(PROMOTE, ALL, dtypes=REAL)
def clamp_max(input: Tensor, max: Value) -> Tensor:
    """Each element, lowered to at most `max`."""
    return max if input > max or libm.isnan(max) else input


@clamp_max.derivative("input")
def _(grad: Tensor, input: Tensor, max: Tensor) -> Tensor:
    return where(input <= max, grad, 0)


@clamp_max.derivative("max")
def _(grad: Tensor, input: Tensor, max: Tensor) -> Tensor:
    return where(input > max, grad, 0)


@pointwise(PROMOTE, INTERNAL, dtypes=INTEGER | FLOAT, node="ClampBackward1")
def clamp_between(input: Tensor, min: Value, max: Value) -> Tensor:
    return clamp_max(clamp_min(input, min), max)


@clamp_between.derivative("input")
def _(grad: Tensor, input: Tensor, min: Tensor, max: Tensor) -> Tensor:
    return where((input >= min) & (input <= max), grad, 0)


@clamp_between.derivative("min")
def _(grad: Tensor, input: Tensor, min: Tensor, max: Tensor) -> Tensor:
    return where((input < min) & (min < max), grad, 0)


@clamp_between.derivative("max")
def _(grad: Tensor, input: Tensor, min: Tensor, max: Tensor) -> Tensor:
    return where((input > max) | (max < min), grad, 0)


_clamp_below = clamp_min.recorded_as("ClampBackward1")
_clamp_above = clamp_max.recorded_as("ClampBackward1")


@front(ALL, aliases=("clip",))
def clamp(
    input: Tensor, min: TensorOrScalar | None = None, max: TensorOrScalar | None = None
) -> Tensor:
    """Each element, limited to the range from `min` to `max`."""
    if min is None and max is None:
        raise RuntimeError("at least one of 'min' and 'max' must be given")
    if max is None:
        return _clamp_below, input, min
    if min is None:
        return _clamp_above, input, max
    return clamp_between, input, min, max


@pointwise(PROMOTE, BOTH | IN_PLACE, dtypes=INTEGER | FLOAT, refusal="it needs ordered numbers")
def relu(input: Tensor) -> Tensor:
    """Each element, or zero if it is negative."""
    return clamp_min(input, 0)


@relu.derivative("input")
def _(grad: Tensor, result: Tensor) -> Tensor:
    return where(result <= 0, 0, grad)
