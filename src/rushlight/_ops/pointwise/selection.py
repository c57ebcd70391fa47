"""Choosing between values, element by element."""

from __future__ import annotations

from ..._base.limits import finfo
from ..._dispatch.annotations import Choice, Factor, Fill, Mask, Tensor, TensorOrScalar, Value
from ..._dispatch.declare import formula, front, pointwise
from ..._formulas import libm
from ..._formulas.flags import (
    ALL,
    BOTH,
    EXPANDED_OK,
    FLOAT,
    FUNCTION,
    IN_PLACE,
    INEXACT,
    INTEGER,
    INTERNAL,
    METHOD,
    OUT,
    OVERLAP_OK,
    PROMOTE,
    REAL,
    SAME_DTYPE,
    SAME_OUT,
    WITH_OUT,
)
from ..indexing.advanced import nonzero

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
) -> Choice[Tensor]:
    """`input` where `condition` holds, and `other` elsewhere. Alone, the indices where it holds."""
    if input is None and other is None:
        return nonzero, condition, True
    return where, condition, input, other


@front(METHOD, name="where")
def where_method(input: Tensor, condition: Tensor, other: TensorOrScalar) -> Choice[Tensor]:
    """This tensor where `condition` holds, and `other` elsewhere."""
    return where, condition, input, other


@pointwise(PROMOTE, INTERNAL | EXPANDED_OK | OVERLAP_OK)
def fill_where(input: Tensor, mask: Mask, value: Fill) -> Tensor:
    return value if mask else input


@fill_where.derivative("input")
def _(grad: Tensor, mask: Mask) -> Tensor:
    return where(mask, 0, grad)


@fill_where.derivative("value")
def _(grad: Tensor, mask: Mask) -> Tensor:
    return where(mask, grad, 0)


@front(BOTH | IN_PLACE)
def masked_fill(input: Tensor, mask: Mask, value: TensorOrScalar) -> Choice[Tensor]:
    """`value` where `mask` holds, and `input` elsewhere."""
    if not isinstance(value, Tensor):
        return fill_where, input, mask, value
    if value.ndim > 0:
        raise RuntimeError(f"'value' must be a number or 0-dim, not of shape {list(value.shape)}")
    if value.is_complex() and not input.is_complex():
        raise RuntimeError(f"a 'value' of {value.dtype} cannot fill a tensor of {input.dtype}")
    if value.dtype is not input.dtype and not value.is_meta:
        input.new_full((), value.item())  # refuses a value that the cast would change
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


@pointwise(PROMOTE, WITH_OUT, dtypes=REAL, refusal=_ORDERED_ONLY)
def fmax(input: Tensor, other: Tensor) -> Tensor:
    """The larger of each pair of elements, ignoring a NaN."""
    return input if input >= other or libm.isnan(other) else other


@fmax.derivative("input")
def _(grad: Tensor, input: Tensor, other: Tensor) -> Tensor:
    return where((input >= other) | other.isnan(), grad, 0)


@fmax.derivative("other")
def _(grad: Tensor, input: Tensor, other: Tensor) -> Tensor:
    return where((input >= other) | other.isnan(), 0, grad)


@pointwise(PROMOTE, WITH_OUT, dtypes=REAL, refusal=_ORDERED_ONLY)
def fmin(input: Tensor, other: Tensor) -> Tensor:
    """The smaller of each pair of elements, ignoring a NaN."""
    return input if input <= other or libm.isnan(other) else other


@fmin.derivative("input")
def _(grad: Tensor, input: Tensor, other: Tensor) -> Tensor:
    return where((input <= other) | other.isnan(), grad, 0)


@fmin.derivative("other")
def _(grad: Tensor, input: Tensor, other: Tensor) -> Tensor:
    return where((input <= other) | other.isnan(), 0, grad)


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


@pointwise(PROMOTE, INTERNAL, dtypes=INTEGER | FLOAT)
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


@front(ALL, aliases=("clip",))
def clamp(
    input: Tensor, min: TensorOrScalar | None = None, max: TensorOrScalar | None = None
) -> Choice[Tensor]:
    """Each element, limited to the range from `min` to `max`."""
    if min is None and max is None:
        raise RuntimeError("at least one of 'min' and 'max' must be given")
    if max is None:
        return clamp_min, input, min
    if min is None:
        return clamp_max, input, max
    return clamp_between, input, min, max


@pointwise(PROMOTE, BOTH | IN_PLACE, dtypes=INTEGER | FLOAT, refusal="it needs ordered numbers")
def relu(input: Tensor) -> Tensor:
    """Each element, or zero if it is negative."""
    return clamp_min(input, 0)


@relu.derivative("input")
def _(grad: Tensor, result: Tensor) -> Tensor:
    return where(result <= 0, 0, grad)


@pointwise(PROMOTE, WITH_OUT | SAME_OUT, dtypes=FLOAT)
def hardshrink(input: Tensor, lambd: Fill = 0.5) -> Tensor:
    """Each element, or zero if it is within `lambd` of zero."""
    return 0 if libm.abs(input) <= lambd else input


@hardshrink.derivative("input")
def _(grad: Tensor, input: Tensor, lambd: Tensor) -> Tensor:
    return where((input.abs() <= lambd) & (lambd != 0), 0, grad)


@pointwise(SAME_DTYPE, ALL | SAME_OUT, dtypes=REAL, refusal=_ORDERED_ONLY)
def heaviside(input: Tensor, values: Tensor) -> Tensor:
    """0 for each negative element, 1 for each positive one, and `values` at zero."""
    return values if input == 0 else input > 0


heaviside.lacks_derivative("input", "values")


@formula
def finite_part(part: Tensor, nan: Tensor, posinf: Tensor, neginf: Tensor) -> Tensor:
    if_infinite = posinf if part > 0 else neginf
    return nan if libm.isnan(part) else if_infinite if libm.isinf(part) else part


@pointwise(PROMOTE, INTERNAL | SAME_OUT)
def replace_nonfinite(input: Tensor, nan: Factor, posinf: Factor, neginf: Factor) -> Tensor:
    real = finite_part(input.real, nan, posinf, neginf)
    if input.is_complex():
        return libm.make_complex(real, finite_part(input.imag, nan, posinf, neginf))
    return real


@replace_nonfinite.derivative("input")
def _(grad: Tensor, input: Tensor) -> Tensor:
    return grad * input.isfinite()


@front(ALL)
def nan_to_num(
    input: Tensor, nan: float | None = 0.0, posinf: float | None = None, neginf: float | None = None
) -> Choice[Tensor]:
    """Each element, with NaN and the infinities replaced: by default, by 0 and the extremes."""
    if not input.dtype.category & INEXACT:
        return replace_nonfinite, input, False, False, False
    largest = finfo(input.dtype).max
    nan = 0.0 if nan is None else nan
    posinf, neginf = largest if posinf is None else posinf, -largest if neginf is None else neginf
    return replace_nonfinite, input, nan, posinf, neginf
