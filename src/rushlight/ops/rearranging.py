"""Copies in which the elements are reordered or repeated."""

from __future__ import annotations

from .._checks import wrap_dim, wrap_dims
from .._core import launch, new_empty, restride
from .._declare import composite, primitive
from .._dtypes import int32, int64
from .._forms import FUNCTION, INTERNAL, METHOD
from .._layout import strides_in, suggested_format
from .._types import Dims, Ints, Tensor, TensorOrScalar
from .creation import empty_like
from .joining import cat
from .views import contiguous_copy


@primitive()
def flip(input: Tensor, dims: Ints) -> Tensor:
    """A copy with the order reversed along each of `dims`."""
    dims = wrap_dims(dims, input.ndim)
    key = [slice(None, None, -1 if dim in dims else 1) for dim in range(input.ndim)]
    return empty_like(input).copy_(input[tuple(key)])


@flip.derivative("input")
def _(grad: Tensor, dims: Ints) -> Tensor:
    return flip(grad, dims)


def _check_has_dims(input: Tensor, count: int) -> None:
    if input.ndim < count:
        raise RuntimeError(f"expected at least {count} dims, but the shape is {list(input.shape)}")


@composite()
def flipud(input: Tensor) -> Tensor:
    """A copy with the rows in reverse order."""
    _check_has_dims(input, 1)
    return flip(input, (0,))


@composite()
def fliplr(input: Tensor) -> Tensor:
    """A copy with the columns in reverse order."""
    _check_has_dims(input, 2)
    return flip(input, (1,))


@primitive()
def rot90(input: Tensor, k: int = 1, dims: Ints = (0, 1)) -> Tensor:
    """A copy turned `k` quarter turns, from the first of two dims towards the second."""
    _check_has_dims(input, 2)
    if len(dims) != 2 or not all(-input.ndim <= dim < input.ndim for dim in dims):
        raise RuntimeError(f"'dims' must be two dims of {list(input.shape)}, not {list(dims)}")
    first, second = wrap_dims(dims, input.ndim)
    if k % 2:
        return flip(input, (second if k % 4 == 1 else first,)).transpose(first, second)
    return flip(input, dims) if k % 4 else contiguous_copy(input)


@rot90.derivative("input")
def _(grad: Tensor, k: int, dims: Ints) -> Tensor:
    return rot90(grad, -k % 4, dims)


@primitive()
def roll(input: Tensor, shifts: Dims, dims: Dims = ()) -> Tensor:
    """A copy with the elements moved along `dims`, round the end; by default, in flat order."""
    if not dims and len(shifts) == 1:
        return roll(input.reshape(-1), shifts, 0).view(input.shape)
    if not shifts or len(shifts) != len(dims):
        raise RuntimeError(f"'shifts' {list(shifts)} must have an entry for each of {list(dims)}")
    if input.numel() == 0:
        return input.clone()
    for shift, dim in zip(shifts, dims):
        size = input.size(dim)
        kept = -shift % size
        input = cat([input.narrow(dim, kept, size - kept), input.narrow(dim, 0, kept)], dim)
    return input


@roll.derivative("input")
def _(grad: Tensor, shifts: Dims, dims: Dims) -> Tensor:
    return roll(grad, [-shift for shift in shifts], dims)


def _tiles(shape: Ints, repeats: Ints) -> tuple[list[int], list[int]]:
    """The shapes of a repeated tensor and of its original, with a dim for each count and size.

    Dims of size 1 are left out, so that doubling the dims cannot exceed their limit.
    """
    sizes = (1,) * (len(repeats) - len(shape)) + tuple(shape)
    pairs = [pair for count, size in zip(repeats, sizes) for pair in ((count, 1), (size, size))]
    pairs = [pair for pair in pairs if pair[0] != 1]
    return [pair[0] for pair in pairs], [pair[1] for pair in pairs]


@primitive(METHOD)
def repeat(input: Tensor, repeats: Ints) -> Tensor:
    """Copies of the whole tensor side by side, so many along each dim. New dims come first."""
    if len(repeats) < input.ndim or min(repeats, default=0) < 0:
        raise RuntimeError(
            f"'repeats' {list(repeats)} must have a count, not negative, for each dim of "
            f"{list(input.shape)}"
        )
    sizes = (1,) * (len(repeats) - input.ndim) + tuple(input.shape)
    result = input.new_empty([count * size for count, size in zip(repeats, sizes)])
    if result.numel() > 0:
        tiled, single = _tiles(input.shape, repeats)
        result.view(tiled).copy_(input.view(single))
    return result


@repeat.derivative("input")
def _(grad: Tensor, input_shape: Ints, repeats: Ints) -> Tensor:
    if grad.numel() == 0:
        return grad.new_zeros(input_shape)
    tiled, single = _tiles(input_shape, repeats)
    return grad.reshape(tiled).sum_to_size(single).reshape(input_shape)


@composite()
def tile(input: Tensor, dims: Ints) -> Tensor:
    """repeat(), where missing counts for the leading dims are 1."""
    return repeat(input, (1,) * (input.ndim - len(dims)) + tuple(dims))


@primitive(INTERNAL, name="repeat_interleave")
def repeated_positions(repeats: Tensor, *, output_size: int | None = None) -> Tensor:
    """Each position in `repeats`, as many times as it says there."""
    if repeats.ndim != 1:
        raise RuntimeError(f"'repeats' must be a vector, not of shape {list(repeats.shape)}")
    if repeats.dtype not in (int64, int32):
        raise NotImplementedError(f"'repeats' must be torch.int64 or int32, not {repeats.dtype}")
    if repeats.is_meta:
        if output_size is None:
            raise RuntimeError("a meta tensor of repeats needs 'output_size'")
        return repeats.new_empty(output_size)
    ends = repeats.cumsum(0)
    if len(repeats) > 0 and (repeats.amin() < 0 or ends.amin() < 0):
        raise RuntimeError("'repeats' must not be negative, or add up to more than 64 bits hold")
    total = int(ends[-1]) if len(ends) else 0
    _check_output_size(output_size, total)
    steps = ends.new_zeros(total + 1).index_add_(0, ends, ends.new_ones(()).expand(len(ends)))
    return steps[:total].cumsum(0).to(repeats.dtype)


def _check_output_size(output_size: int | None, total: int) -> None:
    if output_size not in (None, total):
        raise RuntimeError(f"'output_size' is {output_size}, but the repeats add up to {total}")


@primitive(INTERNAL, node="ViewBackward0")
def repeat_each(input: Tensor, count: int, dim: int) -> Tensor:
    if count < 0:
        raise RuntimeError(f"'repeats' must not be negative, but is {count}")
    shape = list(input.shape)
    copies = input.unsqueeze(dim + 1).expand(*shape[: dim + 1], count, *shape[dim + 1 :])
    shape[dim] *= count
    return restride(contiguous_copy(copies), shape)


@repeat_each.derivative("input")
def _(grad: Tensor, input_shape: Ints, count: int, dim: int) -> Tensor:
    return grad.unflatten(dim, (input_shape[dim], count)).sum(dim + 1)


@composite()
def repeat_interleave(
    input: Tensor,
    repeats: TensorOrScalar,
    dim: int | None = None,
    *,
    output_size: int | None = None,
) -> Tensor:
    """Repeat each slice along `dim`, or each element: all equally, or as a vector says.

    Given only a vector of counts, repeat its positions. `output_size` is the sum of the counts.
    """
    if dim is None:
        input, dim = input.reshape(-1), 0
    size, dim = input.size(dim), wrap_dim(dim, input.ndim)
    if not isinstance(repeats, Tensor):
        result = repeat_each(input, repeats, dim)
        _check_output_size(output_size, result.size(dim))
        return result
    if repeats.ndim > 1 or repeats.numel() not in (1, size):
        raise RuntimeError(
            f"'repeats' of shape {list(repeats.shape)} must hold one count, or one for each of "
            f"the {size} slices along dim {dim}"
        )
    positions = repeated_positions(repeats.expand(size), output_size=output_size)
    return input.index_select(dim, positions)


repeat_interleave.overload(repeated_positions)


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
        launch("copy", result.view(source.shape), source)
    return result


def _check_divides(name: str, factor: int, divisor: int, *sizes: int) -> None:
    if factor <= 0 or divisor >= 2**63 or any(size % divisor for size in sizes):
        raise RuntimeError(
            f"'{name}' is {factor}; it must be positive, and {divisor} must divide {list(sizes)}"
        )


@primitive(FUNCTION)
def pixel_shuffle(input: Tensor, upscale_factor: int) -> Tensor:
    """Spread channels over space: (..., c * r * r, h, w) becomes (..., c, h * r, w * r)."""
    _check_has_dims(input, 3)
    (channels, height, width), r = input.shape[-3:], upscale_factor
    _check_divides("upscale_factor", r, r * r, channels)
    channels //= r * r
    split, merged = (channels, r, r, height, width), (channels, height * r, width * r)
    return _regrouped(input, split, (0, 3, 1, 4, 2), merged)


@pixel_shuffle.derivative("input")
def _(grad: Tensor, upscale_factor: int) -> Tensor:
    return pixel_unshuffle(grad, upscale_factor)


@primitive(FUNCTION)
def pixel_unshuffle(input: Tensor, downscale_factor: int) -> Tensor:
    """Gather space into channels: (..., c, h * r, w * r) becomes (..., c * r * r, h, w)."""
    _check_has_dims(input, 3)
    (channels, height, width), r = input.shape[-3:], downscale_factor
    _check_divides("downscale_factor", r, r, height, width)
    height, width = height // r, width // r
    split, merged = (channels, height, r, width, r), (channels * r * r, height, width)
    return _regrouped(input, split, (0, 2, 4, 1, 3), merged)


@pixel_unshuffle.derivative("input")
def _(grad: Tensor, downscale_factor: int) -> Tensor:
    return pixel_shuffle(grad, downscale_factor)


@primitive(FUNCTION, aliases=("native_channel_shuffle",))
def channel_shuffle(input: Tensor, groups: int) -> Tensor:
    """Cut dim 1 into `groups` runs, and deal their channels out in turn."""
    _check_has_dims(input, 3)
    channels, *space = input.shape[1:]
    _check_divides("groups", groups, groups, channels)
    order = (1, 0, *range(2, 2 + len(space)))
    return _regrouped(input, (groups, channels // groups, *space), order, (channels, *space))


@channel_shuffle.derivative("input")
def _(grad: Tensor, groups: int) -> Tensor:
    return channel_shuffle(grad, grad.size(1) // groups or 1)
