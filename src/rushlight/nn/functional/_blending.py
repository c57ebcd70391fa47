"""Changing a dim's length by a table: each new element is a weighted sum of a few old ones.

An Axis says how, in plain values, so that the launches which build its table are replayed.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, NamedTuple

from ..._base.dtypes import float64, int32, int64, uint8
from ..._base.layouts import contiguous_format, strides_in, suggested_format
from ..._core import launch, new_empty, shortcuts_enabled
from ..._dispatch.annotations import Settings, Tensor
from ..._dispatch.declare import primitive
from ..._formulas.flags import INTERNAL, LAST_DIMS, LINEAR
from ._common import has_kernels, widened


class Table(NamedTuple):
    """`places` and `weights` are (taps, count). A negative place is passed over."""

    places: Tensor
    weights: Tensor | None = None
    divisors: Tensor | None = None


class Axis(NamedTuple):
    """`table(like, size, count, *settings)` gives a Table on like's device, in its dtype."""

    table: Callable[..., Table]
    size: int
    count: int  # type: ignore[assignment]
    settings: tuple[Any, ...] = ()


def table_for(input: Tensor, axis: Axis) -> Table:
    like = input if input.is_floating_point() else input.new_empty(0, dtype=float64)
    places, weights, divisors = axis.table(like, axis.size, axis.count, *axis.settings)
    if input.dtype is not uint8 or weights is None:
        return Table(places, weights, divisors)
    # Images of bytes are resized in fixed point, with weights as fine as 16 bits can hold.
    unit = 2 ** (15 - (weights.max() + 2**-16).frexp()[1]).clamp_max(22).to(int64)
    whole = (weights * unit + 0.5 * weights.sign()).to(int32)
    return Table(places, whole, unit.to(int32).expand(axis.count))


def _by_operators(input: Tensor, dim: int, table: Table) -> Tensor:
    if table.weights is None:
        return input.index_select(dim, table.places[0])
    weights = table.weights.view(*table.weights.shape, *[1] * (-1 - dim))
    total = input.index_select(dim, table.places[0]) * weights[0]
    for tap, weight in zip(table.places[1:], weights[1:]):
        total = total.addcmul(input.index_select(dim, tap), weight)
    if table.divisors is None:
        return total
    unit = table.divisors[0]
    return ((total + unit // 2) // unit).clamp(0, 255).to(uint8)


def has_blend_kernel(input: Tensor) -> bool:
    is_bytes = input.dtype is uint8 and input.is_cpu and shortcuts_enabled()
    return input.numel() > 0 and (has_kernels(input) or is_bytes)


def blended(input: Tensor, axes: tuple[Axis | None, ...]) -> Tensor:
    """The last dims, changed from the last one back. None leaves a dim as it is.

    Only the kernel takes negative places, or divisors for floats.
    """
    if has_blend_kernel(input) and any(axes):
        return _blend_lines(input, axes, False)
    result = input
    for dim in range(-1, -1 - len(axes), -1):
        if axis := axes[dim]:
            table = table_for(widened(input.new_empty(0)), axis)
            result = _by_operators(result if table.weights is None else widened(result), dim, table)
    result = result.to(input.dtype, copy=result is input)
    return result.contiguous(memory_format=suggested_format(input))


def _operands(input: Tensor, axis: Axis | None) -> list[Tensor]:
    nothing = input.new_empty(0, dtype=int32 if input.dtype is uint8 else input.dtype)
    if axis is None:
        return [nothing] * 3
    places, weights, divisors = table_for(input, axis)
    weights = nothing.new_ones(places.shape) if weights is None else weights
    return [x.contiguous() for x in (places, weights, nothing if divisors is None else divisors)]


def _pass(
    input: Tensor, dim: int, axes: tuple[Axis | None, ...], format: Any, transposes: bool
) -> Tensor:
    """Changes `dim` and the dim after it."""
    shape = list(input.shape)
    for at, axis in enumerate(axes, dim):
        shape[at] = shape[at] if axis is None else axis.size if transposes else axis.count
    result = new_empty(shape, input.dtype, input.device, strides_in(format, tuple(shape)))
    inner = 1 if format is contiguous_format else shape[1]
    inner *= math.prod(shape[len(shape) + dim + 2 :])
    views = [
        (x if format is contiguous_format else x.movedim(1, -1)).view(
            -1, x.size(dim), x.size(dim + 1), inner
        )
        for x in (result, input)
    ]
    launch(
        "blend_lines", *views, *_operands(input, axes[0]), *_operands(input, axes[1]), transposes
    )
    return result


@primitive(INTERNAL | LAST_DIMS | LINEAR)
def _blend_lines(input: Tensor, axes: Settings, transposes: bool) -> Tensor:
    axes = tuple([axis and Axis(*axis) for axis in axes])  # a layer may have made plain tuples
    format = suggested_format(input) if input.ndim == len(axes) + 2 else contiguous_format
    result = widened(input).contiguous(memory_format=format)
    if any(axes[-2:]):
        result = _pass(result, -2, (None, *axes)[-2:], format, transposes)
    if any(axes[:-2]):
        result = _pass(result, -3, (axes[0], None), format, transposes)
    return result.to(input.dtype)


@_blend_lines.derivative("input")
def _(grad: Tensor, axes: Settings, transposes: bool) -> Tensor:
    return _blend_lines(grad, axes, not transposes)
