"""Copies in which the whole tensor, or each slice, is repeated."""

from __future__ import annotations

from ..._base.checks import wrap_dim
from ..._base.dtypes import int32, int64
from ..._core import restride
from ..._dispatch.annotations import Ints, Tensor, TensorOrScalar
from ..._dispatch.declare import composite, primitive
from ..._formulas.flags import ALONG_DIMS, INTERNAL, LINEAR, METHOD
from ..views.shapes import contiguous_copy


def _tiles(shape: Ints, repeats: Ints) -> tuple[list[int], list[int]]:
    """The shapes of a repeated tensor and of its original, with a dim for each count and size.

    Dims of size 1 are left out, so that doubling the dims cannot exceed their limit.
    """
    sizes = (1,) * (len(repeats) - len(shape)) + tuple(shape)
    pairs = [pair for count, size in zip(repeats, sizes) for pair in ((count, 1), (size, size))]
    pairs = [pair for pair in pairs if pair[0] != 1]
    return [pair[0] for pair in pairs], [pair[1] for pair in pairs]


@primitive(METHOD | LINEAR)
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


@primitive(INTERNAL | ALONG_DIMS | LINEAR)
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
