"""Evenly spaced numbers."""

from __future__ import annotations

import math

from ... import _core
from ..._base.checks import check_category, check_ndim, warn
from ..._base.dtypes import complex128, float64, int64
from ..._core import launch
from ..._dispatch.annotations import Device, DType, Scalar, Tensor, TensorOrScalar
from ..._dispatch.declare import composite, primitive
from ..._formulas.flags import ANY_DTYPE, BOOL, FLOAT, FUNCTION, INTEGER, INTEGRAL, OUT_KEEPS_SHAPE
from .sized import SIZED, empty

RANGE = SIZED | OUT_KEEPS_SHAPE


def _check_steps(start: Scalar, end: Scalar, step: Scalar) -> None:
    bounds = f"from {start} to {end} in steps of {step}"
    if _core.result_type(start, end, step).is_complex:
        raise RuntimeError(f"cannot count {bounds}")
    if not (math.isfinite(start) and math.isfinite(end)) or not (step > 0 or step < 0):
        raise RuntimeError(f"cannot count {bounds}")
    if end != start and (end > start) != (step > 0):
        raise RuntimeError(f"the step has the wrong sign to count {bounds}")
    if not (end - start) / step < 2**63:
        raise RuntimeError(f"the length overflows 64 bits when counting {bounds}")


@primitive(RANGE)
def arange(
    start: Scalar = 0,
    end: Scalar | None = None,
    step: Scalar = 1,
    *,
    dtype: DType | None = None,
    device: Device | None = None,
) -> Tensor:
    """Numbers `step` apart from `start` up to, and without, `end`. A lone argument is the end."""
    if end is None:
        start, end = 0, start
    dtype = dtype or _core.result_type(start, end, step, 0)
    check_category(dtype, INTEGER | FLOAT)
    _check_steps(start, end, step)
    if dtype is int64:  # its fractions go before the length is known, and other integers' after
        start, end, step = int(start), int(end), int(step)
        if step == 0:
            raise ValueError("'step' is less than 1, which is 0 as a torch.int64")
    are_whole = all(isinstance(number, int) for number in (start, end, step))
    length = -((start - end) // step) if are_whole else math.ceil((end - start) / step)
    result = empty(length, dtype=dtype, device=device)
    if not dtype.is_floating_point:
        start, step = int(start), int(step)
    launch("arange", result, start, step)
    return result


@primitive(RANGE, name="range")
def closed_range(
    start: Scalar,
    end: Scalar,
    step: Scalar = 1,
    *,
    dtype: DType | None = None,
    device: Device | None = None,
) -> Tensor:
    """Numbers `step` apart from `start` up to, and with, `end`; floats by default."""
    warn("range() is deprecated, because it includes its end; use arange()")
    check_category(dtype or float64, INTEGER | FLOAT)
    _check_steps(start, end, step)
    result = empty(math.floor((end - start) / step) + 1, dtype=dtype, device=device)
    launch("arange", result, start, step)
    return result


def _single(number: float) -> float:
    """The nearest float32."""
    cell = memoryview(bytearray(4)).cast("f")
    cell[0] = number
    return cell[0]


def _fill_between(result: Tensor, start: float, end: float) -> None:
    """Each half counts from its own end, so both ends are exact and the spacing is symmetric."""
    steps = len(result)
    if steps == 1:
        result.fill_(start)
        return
    is_integer = result.dtype.category == INTEGER
    if is_integer:
        start, end = int(start), int(end)
    if is_integer or result.dtype is float64:
        step = (end - start) / (steps - 1)
    else:
        start, end = _single(start), _single(end)
        step = _single(_single(end - start) / (steps - 1))
    launch("arange", result[: steps // 2], start, step)
    launch("arange", result[steps // 2 :][::-1], end, -step)


def _spaced(start: Scalar, end: Scalar, steps: int, dtype: DType, device: Device | None) -> Tensor:
    result = empty(steps, dtype=dtype, device=device)
    if steps > 0 and dtype.is_complex:
        _fill_between(result.real, start.real, end.real)
        _fill_between(result.imag, start.imag, end.imag)
    elif steps > 0:
        _fill_between(result, start, end)
    return result


def _number_in(tensor: Tensor) -> Scalar:
    return (tensor.new_zeros((), device="cpu") if tensor.is_meta else tensor).item()


def _ends(
    start: TensorOrScalar, end: TensorOrScalar, steps: int, dtype: DType | None
) -> tuple[Scalar, Scalar, DType]:
    """The two ends as numbers, and the result's dtype."""
    for name, value in (("start", start), ("end", end)):
        if isinstance(value, Tensor):
            check_ndim(name, value, 0)
    start, end = [_number_in(x) if isinstance(x, Tensor) else x for x in (start, end)]
    if steps < 0:
        raise RuntimeError(f"'steps' must not be negative, but is {steps}")
    natural = _core.result_type(start, end, 0.0)
    if dtype and natural.is_complex and not dtype.is_complex:
        raise RuntimeError(f"the numbers from {start} to {end} do not fit {dtype}")
    if steps > 1:
        check_category(dtype or natural, ANY_DTYPE & ~BOOL)
    return start, end, dtype or natural


@primitive(RANGE)
def linspace(
    start: TensorOrScalar,
    end: TensorOrScalar,
    steps: int,
    *,
    dtype: DType | None = None,
    device: Device | None = None,
) -> Tensor:
    """`steps` evenly spaced numbers, the first being `start` and the last `end`."""
    start, end, dtype = _ends(start, end, steps, dtype)
    if steps > 1:
        _core.check_fits(start, dtype)
        _core.check_fits(end, dtype)
    return _spaced(start, end, steps, dtype, device)


@primitive(RANGE)
def logspace(
    start: TensorOrScalar,
    end: TensorOrScalar,
    steps: int,
    base: float = 10.0,
    *,
    dtype: DType | None = None,
    device: Device | None = None,
) -> Tensor:
    """`base` to the power of each number of linspace()."""
    start, end, dtype = _ends(start, end, steps, dtype)
    if dtype.category == INTEGER and steps > 1:
        _core.check_fits(start, dtype)
        _core.check_fits(end, dtype)
        start, end = int(start), int(end)
    exponents = _spaced(start, end, steps, complex128 if dtype.is_complex else float64, device)
    powers = base**exponents
    if dtype.category == INTEGER and powers.is_cuda:
        # CUDA's pow may fall two roundings short of a whole number, which the cast would cut.
        whole = powers.round()
        powers = whole.where((powers - whole).abs() <= whole.abs() * 2.0**-51, powers)
    return powers.to(dtype)


@composite(FUNCTION)
def vander(x: Tensor, N: int | None = None, increasing: bool = False) -> Tensor:
    """A row for each element of a vector, with its first `N` powers, by default highest first."""
    check_ndim("x", x, 1)
    count = len(x) if N is None else N
    if count < 0:
        raise RuntimeError(f"'N' must not be negative, but is {N}")
    x = x.to(int64) if x.dtype.category & INTEGRAL else x
    powers = x.new_ones(len(x), count)
    if count > 1:
        powers[:, 1:] = x.unsqueeze(1).expand(-1, count - 1).cumprod(1)
    return powers if increasing else powers.flip(1)
