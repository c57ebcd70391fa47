"""Pooling by sums."""

from __future__ import annotations

import math
import operator
from collections.abc import Iterable
from typing import Any

from ..._base.checks import check_category
from ..._base.layouts import suggested_format
from ..._dispatch.annotations import Dims, Flag, Ints, Tensor
from ..._formulas.flags import FLOAT, INTEGER
from ..._tensor import functions as ops
from ._blending import Axis, Table, blended
from ._common import Body, for_each_rank, function, has_kernels, per_dim, widened
from ._pooling import adaptive_bins, adaptive_sizes, pooling_windows, window_maxima
from ._windows import Sliding

_MOST_BLENDED = 256  # taps that are summed in one sequence; a reduction sums more in a tree


def _window_sums(input: Tensor, sliding: Sliding, counts: Ints) -> Tensor:
    return sliding.over(widened(input), counts).sum(tuple(range(-len(counts), 0)))


def _window_means(input: Tensor, sliding: Sliding, counts: Ints) -> Tensor:
    return sliding.over(widened(input), counts).mean(tuple(range(-len(counts), 0)))


def _areas(input: Tensor, sliding: Sliding, counts: Ints, includes_padding: bool) -> Tensor | int:
    """How many places each window covers. An overhang past the padding never counts."""
    areas: Any = 1
    axes = zip(input.shape[-len(counts) :], counts, *sliding[:3])
    for dim, (size, count, taps, step, margin) in enumerate(axes, -len(counts)):
        low, high = (-margin, size + margin) if includes_padding else (0, size)
        if -margin >= low and (count - 1) * step - margin + taps <= high:
            areas = areas * taps
        else:
            starts = (
                ops.arange(count, device=input.device).view(-1, *[1] * (-1 - dim)) * step - margin
            )
            areas = areas * ((starts + taps).clamp_max(high) - starts.clamp_min(low))
    return areas


def _means_between(like: Tensor, starts: Tensor, ends: Tensor, taps: int, areas: Tensor) -> Table:
    """Both sides of the division are scaled by a power of two, so that no sum overflows."""
    places, unit = (
        starts + ops.arange(taps, device=like.device)[:, None],
        0.5 ** (taps - 1).bit_length(),
    )
    weights = like.new_full(places.shape, unit)
    return Table(places.masked_fill(places >= ends, -1), weights, areas.to(like.dtype) * unit)


def _sliding_means(
    like: Tensor, size: int, count: int, taps: int, step: int, margin: int, includes_padding: bool
) -> Table:
    starts = ops.arange(count, device=like.device) * step - margin
    inside = starts.clamp_min(0), (starts + taps).clamp_max(size)
    low, high = (starts, (starts + taps).clamp_max(size + margin)) if includes_padding else inside
    return _means_between(like, *inside, min(taps, size), high - low)


def _adaptive_means(like: Tensor, size: int, count: int) -> Table:
    places, ends = adaptive_bins(like, size, count)
    starts, ends = places[:, 0], ends[:, 0]
    return _means_between(like, starts, ends, places.size(1), ends - starts)


def _suits_blend(input: Tensor, widths: Iterable[int]) -> bool:
    return has_kernels(input) and input.numel() > 0 and max(widths) <= _MOST_BLENDED


def _like(input: Tensor, result: Tensor, rank: int) -> Tensor:
    result = result.to(input.dtype)
    return (
        result.contiguous(memory_format=suggested_format(input))
        if input.ndim == rank + 2
        else result
    )


def _avg_pool(rank: int) -> Body:
    def avg_pool(
        input: Tensor,
        kernel_size: Dims,
        stride: Dims | None = None,
        padding: Dims = (0,),
        ceil_mode: Flag = False,
        count_include_pad: Flag = True,
        divisor_override: int | None = None,
    ) -> Tensor:
        """The mean of each window, or its sum over `divisor_override`."""
        sliding = pooling_windows(input, rank, kernel_size, stride, padding, (1,))
        check_category(input.dtype, INTEGER | FLOAT)
        if divisor_override == 0:
            raise RuntimeError("'divisor_override' cannot be 0")
        counts = sliding.counts(input.shape[-rank:], ceil_mode)
        if divisor_override is None and _suits_blend(input, sliding.kernel):
            axes = [
                Axis(_sliding_means, size, count, (*window, bool(count_include_pad)))
                for size, count, *window in zip(input.shape[-rank:], counts, *sliding[:3])
            ]
            return blended(input.contiguous() if rank == 3 else input, tuple(axes))
        divisor = divisor_override or _areas(input, sliding, counts, count_include_pad)
        is_plain = isinstance(divisor, int) and divisor == math.prod(sliding.kernel)
        if is_plain and input.is_floating_point():
            return _like(input, _window_means(input, sliding, counts), rank)
        rounding = None if input.is_floating_point() else "trunc"
        return _like(
            input, _window_sums(input, sliding, counts).div(divisor, rounding_mode=rounding), rank
        )

    return avg_pool


def _bin_means(input: Tensor, dim: int, count: int) -> Tensor:
    places, ends = adaptive_bins(input, input.size(dim), count)
    bins = input.index_select(dim, places.minimum(ends - 1).flatten()).unflatten(dim, places.shape)
    trailing = [1] * (-1 - dim)
    sums = bins.masked_fill((places >= ends).view(*places.shape, *trailing), 0).sum(dim)
    return sums / (ends - places[:, :1]).view(count, *trailing)


def bin_means(input: Tensor, counts: Ints) -> Tensor:
    check_category(input.dtype, FLOAT)
    rank, sizes = len(counts), input.shape[-len(counts) :]
    if 0 in counts:
        return input[(..., *[slice(0)] * rank)].reshape(*input.shape[:-rank], *counts).clone()
    if math.prod(counts) == 1:
        return input.mean(tuple(range(-rank, 0)), True)
    if _suits_blend(input, map(operator.floordiv, sizes, counts)):
        return blended(input, tuple([Axis(_adaptive_means, *pair) for pair in zip(sizes, counts)]))
    result = widened(input)
    if not any(size % count for size, count in zip(sizes, counts)):
        kernel = tuple(size // count for size, count in zip(sizes, counts))
        sliding = Sliding.of(rank, kernel, kernel, 0, 1)
        result = _window_means(result, sliding, counts)
    else:
        for dim, count in enumerate(counts, -rank):
            result = _bin_means(result, dim, count)
    return _like(input, result.contiguous(), rank)


def _adaptive_avg_pool(rank: int) -> Body:
    def adaptive_avg_pool(input: Tensor, output_size: Any) -> Tensor:
        """The mean of each of `output_size` nearly equal bins."""
        return bin_means(input, adaptive_sizes(input, rank, output_size))

    return adaptive_avg_pool


def _lp_pool(rank: int) -> Body:
    mean_of = _avg_pool(rank)

    def lp_pool(
        input: Tensor,
        norm_type: float,
        kernel_size: Dims,
        stride: Dims | None = None,
        ceil_mode: Flag = False,
    ) -> Tensor:
        """The root of the sum of each window's powers."""
        if norm_type == 0:
            raise ValueError("'norm_type' cannot be 0")
        if math.isinf(norm_type):
            sign = math.copysign(1, norm_type)
            settings = kernel_size, stride, 0, 1, ceil_mode
            return window_maxima(input.abs() * sign, rank, *settings, True)[0] * sign
        taps = math.prod(per_dim("kernel_size", kernel_size, rank))
        means = mean_of(widened(input) ** norm_type, kernel_size, stride, (0,), ceil_mode)
        # The root of an empty window has no slope, and passes none back.
        roots = (means.masked_fill(means == 0, 0) * taps) ** (1 / norm_type)
        return roots.to(input.dtype) if input.is_floating_point() else roots

    return lp_pool


@function()
def local_response_norm(
    input: Tensor, size: int, alpha: float = 1e-4, beta: float = 0.75, k: float = 1.0
) -> Tensor:
    """Each element over `(k + alpha * m) ** beta`, for the nearby channels' mean square m."""
    if input.ndim < 3:
        raise ValueError(f"'input' needs 3 or more dims, but has the shape {list(input.shape)}")
    if input.numel() == 0:
        return input
    sliding = Sliding.of(1, size, 1, size // 2, 1)
    squares = widened(input).square().transpose(1, -1)
    sums = _window_sums(squares, sliding, input.shape[1:2]).transpose(1, -1)
    means = sums.div(size, rounding_mode=None if input.is_floating_point() else "trunc")
    result = input / (means * alpha + k) ** beta
    return result.to(input.dtype) if input.is_floating_point() else result


for _rank in (1, 2, 3):
    for_each_rank(
        "avg_pool{}d",
        _avg_pool,
        _rank,
        top_level=_rank == 1,
        takes_out=True,
    )
    for_each_rank("adaptive_avg_pool{}d", _adaptive_avg_pool, _rank, top_level=_rank == 1)
for_each_rank("lp_pool{}d", _lp_pool)
