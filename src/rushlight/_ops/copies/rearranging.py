"""Copies in which the elements are reordered."""

from __future__ import annotations

from ..._base.checks import check_least_ndim, wrap_dims
from ..._base.layouts import strides_in, suggested_format
from ..._core import launch_copy, new_empty
from ..._dispatch.annotations import Dims, Ints, Tensor
from ..._dispatch.declare import composite, primitive
from ..._formulas.flags import ALONG_DIMS, BOTH, FUNCTION, LAST_DIMS, LINEAR, SAMPLEWISE
from ..creation.sized import empty_like
from ..views.shapes import contiguous_copy
from .joining import cat


@primitive(BOTH | ALONG_DIMS | LINEAR)
def flip(input: Tensor, dims: Ints) -> Tensor:
    """A copy with the order reversed along each of `dims`."""
    dims = wrap_dims(dims, input.ndim)
    key = [slice(None, None, -1 if dim in dims else 1) for dim in range(input.ndim)]
    return empty_like(input).copy_(input[tuple(key)])


@flip.derivative("input")
def _(grad: Tensor, dims: Ints) -> Tensor:
    return flip(grad, dims)


@composite()
def flipud(input: Tensor) -> Tensor:
    """A copy with the rows in reverse order."""
    check_least_ndim("input", input, 1)
    return flip(input, (0,))


@composite()
def fliplr(input: Tensor) -> Tensor:
    """A copy with the columns in reverse order."""
    check_least_ndim("input", input, 2)
    return flip(input, (1,))


@primitive(BOTH | ALONG_DIMS | LINEAR)
def rot90(input: Tensor, k: int = 1, dims: Ints = (0, 1)) -> Tensor:
    """A copy turned `k` quarter turns, from the first of two dims towards the second."""
    check_least_ndim("input", input, 2)
    if len(dims) != 2 or not all(-input.ndim <= dim < input.ndim for dim in dims):
        raise RuntimeError(f"'dims' must be two dims of {list(input.shape)}, not {list(dims)}")
    first, second = wrap_dims(dims, input.ndim)
    if k % 2:
        return flip(input, (second if k % 4 == 1 else first,)).transpose(first, second)
    return flip(input, dims) if k % 4 else contiguous_copy(input)


@rot90.derivative("input")
def _(grad: Tensor, k: int, dims: Ints) -> Tensor:
    return rot90(grad, -k % 4, dims)


def _rolled(input: Tensor, shift: int, dim: int) -> Tensor:
    kept, before = -shift % (input.size(dim) or 1), (slice(None),) * (dim % input.ndim)
    return cat((input[(*before, slice(kept, None))], input[(*before, slice(kept))]), dim)


@primitive(BOTH | LINEAR)
def roll(input: Tensor, shifts: Dims, dims: Dims | None = None) -> Tensor:
    """A copy with the elements moved along `dims`, round the end; by default, in flat order."""
    dims = dims or ()
    if not dims and len(shifts) == 1:
        return _rolled(input.reshape(-1), shifts[0], 0).view(input.shape)
    if not shifts or len(shifts) != len(dims):
        raise RuntimeError(f"'shifts' {list(shifts)} must have an entry for each of {list(dims)}")
    if input.numel() == 0:
        return input.clone()
    for shift, dim in zip(shifts, dims):
        input = _rolled(input, shift, dim)
    return input


@roll.derivative("input")
def _(grad: Tensor, shifts: Dims, dims: Dims | None) -> Tensor:
    return roll(grad, [-shift for shift in shifts], dims)


def _regrouped(input: Tensor, split: Ints, order: Ints, merged: Ints) -> Tensor:
    """Split the trailing dims, reorder them and merge them again, keeping the memory format."""
    batch = tuple(input.shape[: input.ndim - len(merged)])
    shape = (*batch, *merged)
    strides = strides_in(suggested_format(input), shape)
    result = new_empty(shape, input.dtype, input.device, strides)
    if result.numel() > 0:
        source = input.view(*batch, *split).permute(
            *range(len(batch)), *[len(batch) + dim for dim in order]
        )
        launch_copy(result.view(source.shape), source)
    return result


def _check_divides(name: str, factor: int, divisor: int, *sizes: int) -> None:
    if factor <= 0 or divisor >= 2**63 or any(size % divisor for size in sizes):
        raise RuntimeError(
            f"'{name}' is {factor}; it must be positive, and {divisor} must divide {list(sizes)}"
        )


@primitive(FUNCTION | LAST_DIMS | LINEAR, aliases=("nn.functional.pixel_shuffle",))
def pixel_shuffle(input: Tensor, upscale_factor: int) -> Tensor:
    """Spread channels over space: (..., c * r * r, h, w) becomes (..., c, h * r, w * r)."""
    check_least_ndim("input", input, 3)
    (channels, height, width), r = input.shape[-3:], upscale_factor
    _check_divides("upscale_factor", r, r * r, channels)
    channels //= r * r
    split, merged = (channels, r, r, height, width), (channels, height * r, width * r)
    return _regrouped(input, split, (0, 3, 1, 4, 2), merged)


@pixel_shuffle.derivative("input")
def _(grad: Tensor, upscale_factor: int) -> Tensor:
    return pixel_unshuffle(grad, upscale_factor)


@primitive(FUNCTION | LAST_DIMS | LINEAR, aliases=("nn.functional.pixel_unshuffle",))
def pixel_unshuffle(input: Tensor, downscale_factor: int) -> Tensor:
    """Gather space into channels: (..., c, h * r, w * r) becomes (..., c * r * r, h, w)."""
    check_least_ndim("input", input, 3)
    (channels, height, width), r = input.shape[-3:], downscale_factor
    _check_divides("downscale_factor", r, r, height, width)
    height, width = height // r, width // r
    split, merged = (channels, height, r, width, r), (channels * r * r, height, width)
    return _regrouped(input, split, (0, 2, 4, 1, 3), merged)


@pixel_unshuffle.derivative("input")
def _(grad: Tensor, downscale_factor: int) -> Tensor:
    return pixel_shuffle(grad, downscale_factor)


@primitive(
    FUNCTION | SAMPLEWISE | LINEAR,
    aliases=("native_channel_shuffle", "nn.functional.channel_shuffle"),
)
def channel_shuffle(input: Tensor, groups: int) -> Tensor:
    """Cut dim 1 into `groups` runs, and deal their channels out in turn."""
    check_least_ndim("input", input, 3)
    channels, *space = input.shape[1:]
    _check_divides("groups", groups, groups, channels)
    order = (1, 0, *range(2, 2 + len(space)))
    return _regrouped(input, (groups, channels // groups, *space), order, (channels, *space))


@channel_shuffle.derivative("input")
def _(grad: Tensor, groups: int) -> Tensor:
    return channel_shuffle(grad, grad.size(1) // groups or 1)
