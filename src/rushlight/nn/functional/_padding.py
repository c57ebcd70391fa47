"""Padding."""

from __future__ import annotations

from ..._base.layouts import strides_in, suggested_format
from ..._core import new_empty
from ..._dispatch.annotations import Ints, Scalar, Tensor
from ..._dispatch.declare import primitive
from ..._formulas.flags import FUNCTION, LAST_DIMS
from ..._ops.copies.margins import cropped, extended
from ..._ops.creation.ranges import arange
from ._blending import Axis, Table, blended
from ._common import check_batch, function, has_kernels

_FEWEST_SPARED = 1 << 16


def _margins(input: Tensor, pad: Ints) -> list[tuple[int, int, int]]:
    """(dim, before, after), from the last dim backwards."""
    if len(pad) % 2 or len(pad) > 2 * input.ndim:
        raise RuntimeError(
            f"'pad' must hold a pair for each of some last dims of the shape {list(input.shape)}, "
            f"but is {list(pad)}"
        )
    return [(-1 - i, pad[2 * i], pad[2 * i + 1]) for i in range(len(pad) // 2)]


@primitive(FUNCTION | LAST_DIMS)
def constant_pad_nd(input: Tensor, pad: Ints, value: Scalar = 0) -> Tensor:
    """`value` around the last dims, given as pairs from the last. Negative amounts crop."""
    margins, shape, format = _margins(input, pad), list(input.shape), suggested_format(input)
    for dim, before, after in margins:
        input, shape[dim] = cropped(input, dim, before, after), shape[dim] + before + after
    result = new_empty(shape, input.dtype, input.device, strides_in(format, tuple(shape)))
    # In a small tensor, filling the margins apart would cost more than it saves.
    is_small = result.numel() < _FEWEST_SPARED
    inner = result.fill_(value) if is_small else result
    for dim, before, _after in margins[::-1]:
        start, length = max(before, 0), input.size(dim)
        front, inner, back = inner.tensor_split((start, start + length), dim)
        if not is_small:
            front.fill_(value), back.fill_(value)
    inner.copy_(input)
    return result


@constant_pad_nd.derivative("input")
def _(grad: Tensor, pad: Ints) -> Tensor:
    return constant_pad_nd(grad, [-amount for amount in pad])


def _places(like: Tensor, size: int, count: int, before: int, after: int, mode: str) -> Table:
    return Table(extended(arange(size, device=like.device), 0, before, after, mode)[None])


@function(name="pad")
def padded(input: Tensor, pad: Ints, mode: str = "constant", value: Scalar | None = None) -> Tensor:
    """Margins around the last dims, given as pairs from the last. Negative amounts crop.

    `mode` is "constant", "reflect", "replicate" or "circular".
    """
    if mode == "constant":
        return constant_pad_nd(input, pad, 0 if value is None else value)
    if mode not in ("reflect", "replicate", "circular"):
        raise NotImplementedError(
            f"'mode' must be 'constant', 'reflect', 'replicate' or 'circular', not {mode!r}"
        )
    if value:
        raise RuntimeError(f"the mode {mode!r} takes no 'value', but got {value}")
    margins = _margins(input, pad)
    if not 1 <= len(margins) <= 3 or input.ndim - len(margins) not in (1, 2):
        raise NotImplementedError(
            f"the mode {mode!r} pads 1 to 3 dims after those of the batch and the channels, not "
            f"{len(margins)} of the shape {list(input.shape)}"
        )
    check_batch(input, len(margins))
    if has_kernels(input) and input.numel() and any(pad) and min(pad) >= 0:
        axes = [
            Axis(_places, input.size(dim), input.size(dim) + sum(ends), (*ends, mode))
            for dim, *ends in margins[::-1]
        ]
        return blended(input, tuple([axis if axis.count > axis.size else None for axis in axes]))
    for margin in margins:
        input = extended(input, *margin, mode)
    return input
