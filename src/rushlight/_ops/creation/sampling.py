"""Samplers that fill a tensor in place, drawing in PyTorch's order from PyTorch's stream."""

from __future__ import annotations

import math

from ... import _core
from ..._base.checks import check_broadcasts_to, check_category, warn
from ..._base.dtypes import bool_, float64, int64, uint64
from ..._base.generators import Generator, state_of
from ..._base.limits import significant_bits
from ..._core import launch
from ..._dispatch.annotations import DType, Tensor, TensorOrScalar
from ..._dispatch.declare import primitive
from ..._formulas.flags import FLOAT, INEXACT, METHOD, REAL
from ..views.complex_parts import view_as_real

# From this range on, an integer takes two words of the stream, or its remainder would be biased.
WIDE_RANGE = 2**28

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_OMITTED: Any = ...  # differs from None, which means that there is no upper bound


def _memory_order(tensor: Tensor) -> list[int]:
    strides = tensor.stride()
    return sorted(range(tensor.ndim), key=lambda dim: -abs(strides[dim]))


def _fill(kernel: str, input: Tensor, generator: Generator | None, *settings: object) -> Tensor:
    """Kernels fill in logical order, and in-place samplers must fill in memory order."""
    parts = view_as_real(input) if input.is_complex() else input
    parts = parts if parts.is_contiguous() else parts.permute(_memory_order(parts))
    launch(kernel, parts, state_of(generator, input), *settings)
    return input


def _require(holds: bool, condition: str, value: object) -> None:
    if not holds:
        raise RuntimeError(f"expected {condition}, but got {value}")


@primitive(METHOD)
def uniform_(
    input: Tensor, from_: float = 0.0, to: float = 1.0, *, generator: Generator | None = None
) -> Tensor:
    """Fill with numbers drawn evenly from the first bound up to, and without, `to`."""
    check_category(input.dtype, INEXACT)
    _require(
        from_ <= to and math.isfinite(to - from_), "a finite range with from <= to", (from_, to)
    )
    for bound in (from_, to, to - from_):
        _core.check_fits(bound, input.dtype)
    return _fill("uniform", input, generator, from_, to)


@primitive(METHOD)
def normal_(
    input: Tensor, mean: float = 0.0, std: float = 1.0, *, generator: Generator | None = None
) -> Tensor:
    """Fill from the normal distribution. The two parts of a complex number share the variance."""
    check_category(input.dtype, INEXACT)
    _require(std >= 0, "std >= 0", std)
    std /= math.sqrt(2) if input.is_complex() else 1
    return _fill("normal", input, generator, mean, std, input.is_contiguous())


@primitive(METHOD)
def log_normal_(
    input: Tensor, mean: float = 1.0, std: float = 2.0, *, generator: Generator | None = None
) -> Tensor:
    """Fill with numbers whose logarithm is normal with this mean and deviation."""
    _require(std > 0, "std > 0", std)
    check_category(input.dtype, FLOAT)
    return _fill("log_normal", input, generator, mean, std)


@primitive(METHOD)
def exponential_(
    input: Tensor, lambd: float = 1.0, *, generator: Generator | None = None
) -> Tensor:
    """Fill from the exponential distribution with the rate `lambd`."""
    _require(lambd > 0, "lambd > 0", lambd)
    check_category(input.dtype, FLOAT, RuntimeError)
    return _fill("exponential", input, generator, lambd)


@primitive(METHOD)
def cauchy_(
    input: Tensor, median: float = 0.0, sigma: float = 1.0, *, generator: Generator | None = None
) -> Tensor:
    """Fill from the Cauchy distribution."""
    _require(sigma > 0, "sigma > 0", sigma)
    check_category(input.dtype, FLOAT, RuntimeError)
    return _fill("cauchy", input, generator, median, sigma)


@primitive(METHOD)
def geometric_(input: Tensor, p: float, *, generator: Generator | None = None) -> Tensor:
    """Fill with the number of trials up to the first success, each having the chance `p`."""
    _require(0 < p < 1, "0 < p < 1", p)
    check_category(input.dtype, REAL)
    return _fill("geometric", input, generator, p)


@primitive(METHOD)
def bernoulli_(
    input: Tensor, p: TensorOrScalar = 0.5, *, generator: Generator | None = None
) -> Tensor:
    """Fill with ones at the chance `p`, a number or a tensor, and zeros otherwise."""
    check_category(input.dtype, REAL)
    if not isinstance(p, Tensor):
        _require(0 <= p <= 1, "0 <= p <= 1", p)
        return _fill("bernoulli", input, generator, p)
    check_broadcasts_to("p", p, input.shape)
    # Drawn aside, so that a bad chance leaves the tensor as it was.
    order = _memory_order(input)
    return input.permute(order).copy_(flip_coins(p.expand(input.shape).permute(order), generator))


def flip_coins(chances: Tensor, generator: Generator | None) -> Tensor:
    check_category(chances.dtype, FLOAT)
    result = chances.new_empty(chances.shape)
    launch("bernoulli_tensor", result, state_of(generator, result), chances)
    return result


def _whole_numbers(dtype: DType) -> range:
    """Those that `dtype` holds without a gap."""
    if dtype.is_floating_point:
        limit = 2 ** significant_bits(dtype)
        return range(-limit, limit + 1)
    count = 2 if dtype is bool_ else 256**dtype.itemsize
    return range(-count // 2, count // 2) if dtype.is_signed else range(count)


def _nearest_inside(bound: int, inwards: int, dtype: DType) -> int:
    """A bound of a range, moved so that rounding it to a float does not leave the range."""
    gap = 2 ** max(abs(bound).bit_length() - significant_bits(dtype), 0)
    whole, rest = divmod(bound, gap)
    rounded = (whole + (2 * rest + whole % 2 > gap)) * gap
    return rounded + inwards * gap if (rounded - bound) * inwards < 0 else bound


def fill_integers(input: Tensor, low: int, high: int, generator: Generator | None) -> Tensor:
    """Evenly from `low` up to, and without, `high`."""
    dtype = input.dtype
    check_category(dtype, REAL)
    _require(low < high, "a range whose start is below its end", (low, high))
    exact = _whole_numbers(dtype)
    if dtype.is_floating_point:
        for bound in (low, high - 1):
            _core.check_fits(float(bound), dtype)
        if low not in exact or high - 1 not in exact:
            warn(f"{dtype} cannot hold every integer from {low} to {high - 1}")
        low, high = _nearest_inside(low, 1, dtype), _nearest_inside(high - 1, -1, dtype) + 1
        _require(low < high, f"a range that holds a number of {dtype}", (low, high))
    else:
        _require(low in exact and high - 1 in exact, f"bounds that {dtype} holds", (low, high - 1))
    count = high - low
    return _fill("random_integers", input, generator, low, count % 2**64, count >= WIDE_RANGE)


@primitive(METHOD)
def random_(
    input: Tensor,
    from_: int | None = None,
    to: int | None = _OMITTED,
    *,
    generator: Generator | None = None,
) -> Tensor:
    """Fill with integers: below a lone bound, between two, or as high as the dtype is exact."""
    check_category(input.dtype, REAL)
    top = _whole_numbers(input.dtype).stop
    if from_ is None and to in (None, _OMITTED):
        is_wide = input.dtype in (int64, uint64, float64)
        return _fill("random_integers", input, generator, 0, top % 2**64, is_wide)
    low, high = (0, from_) if to is _OMITTED else (from_ or 0, to)
    return fill_integers(input, low, top if high is None else high, generator)
