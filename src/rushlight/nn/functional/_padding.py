"""Padding."""

from __future__ import annotations

from ..._base.layouts import strides_in, suggested_format
from ..._core import new_empty
from ..._dispatch.annotations import Ints, Scalar, Tensor
from ..._dispatch.declare import primitive
from ..._formulas.flags import FUNCTION, LAST_DIMS
from ..._ops.copies.margins import cropped, extended
from ._common import check_batch, function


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
    inner = result.fill_(value)
    for dim, before, _after in margins:
        inner = inner.narrow(dim, max(before, 0), input.size(dim))
    inner.copy_(input)
    return result


@constant_pad_nd.derivative("input")
def _(grad: Tensor, pad: Ints) -> Tensor:
    return constant_pad_nd(grad, [-amount for amount in pad])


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
    for margin in margins:
        input = extended(input, *margin, mode)
    return input
