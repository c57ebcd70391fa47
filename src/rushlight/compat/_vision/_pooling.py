"""Pooling each region of interest (image, left, top, right, bottom) into a grid of bins.

The images become a table with a row for each pixel, and a bin reads some rows of it. In the
position-sensitive operators each bin has channels of its own, and so rows of its own.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from ..._base.dtypes import int32, int64
from ..._core import Tensor
from ..._tensor import functions as ops
from ...nn.functional._common import widened

_MOST_READ = 1 << 19  # elements at a time, which stay in the cache
_MOST_TAPS = 1 << 21  # that are worked out at a time
_MOST_SAMPLES = 1 << 24  # in a region, which is then 4096 pixels square
Pair = tuple[int, int]


class _Axis(NamedTuple):
    """How regions read along one dim of the images."""

    counts: Tensor  # of samples in a bin, for each region
    # For some regions with one count: the pixels that their bins read, and the weights. Each is
    # (regions, bins, taps), and a pixel of -1 is not read.
    taps: Callable[[Tensor, int], tuple[Tensor, Tensor]]


def _interpolated(start: Tensor, extent: Tensor, bins: int, size: int, ratio: int) -> _Axis:
    """The mean of `ratio` evenly spread samples in a bin, or else of about one a pixel."""
    step = extent / bins

    def taps(chosen: Tensor, count: int) -> tuple[Tensor, Tensor]:
        first, unit = start[chosen, None, None], step[chosen, None, None]
        numbers = ops.arange(max(bins, count), dtype=step.dtype, device=step.device)
        places = first + numbers[:bins, None] * unit + (numbers[:count] + 0.5) * unit / count
        is_inside = (places >= -1) & (places <= size)
        places = places.where(is_inside, 0).clamp(0, size - 1)
        below, share = places.to(int64), places.frac()
        pixels = ops.stack([below, (below + 1).clamp_max(size - 1)]).where(is_inside, -1)
        return ops.cat(pixels.unbind(), -1), ops.cat([1 - share, share], -1) / count

    counts = step.ceil().nan_to_num(0).clamp(0, 2**31) if ratio <= 0 else ops.full_like(step, ratio)
    return _Axis(counts.to(int64), taps)


def _whole_pixels(start: Tensor, extent: Tensor, bins: int, size: int) -> _Axis:
    """The mean of the pixels that a bin touches."""
    numbers = ops.arange(bins + 1, dtype=start.dtype, device=start.device)
    edges = numbers * (extent.clamp_min(1) / bins)[:, None]
    firsts, ends = (
        (edge + start[:, None]).nan_to_num(0).clamp(0, size).to(int64).unsqueeze(-1)
        for edge in (edges[:, :-1].floor(), edges[:, 1:].ceil())
    )

    def taps(chosen: Tensor, count: int) -> tuple[Tensor, Tensor]:
        first, end = firsts[chosen], ends[chosen]
        pixels = first + ops.arange(count, device=start.device)
        weights = (end - first).clamp_min(1).to(start.dtype).reciprocal()
        return pixels.where(pixels < end, -1), weights.expand_as(pixels)

    return _Axis((ends - firsts).amax((1, 2)), taps)


class Pooling:
    """The layout of one call. The table's last row is what a tap outside the image reads."""

    def __init__(self, shape: tuple[int, ...], rois: Tensor, bins: Pair, is_sensitive: bool):
        if rois.ndim != 2 or rois.size(1) != 5:
            raise RuntimeError(f"'rois' must have the shape [K, 5], not {list(rois.shape)}")
        self.shape, self.bins, self.is_sensitive = shape, bins, is_sensitive
        self.sets = math.prod(bins) if is_sensitive else 1
        if min(bins) < 1 or shape[1] % self.sets:
            raise RuntimeError(f"{shape[1]} channels cannot be pooled into {list(bins)} bins")
        self.channels, self.images = shape[1] // self.sets, rois[:, 0].to(int64)
        if len(strays := rois[:, 0][(self.images < 0) | (self.images >= shape[0])]):
            raise IndexError(f"a region names image {strays[0].item():g}, of only {shape[0]}")
        self.rows = shape[0] * self.sets * shape[2] * shape[3]

    def table(self, input: Tensor, outside: float) -> Tensor:
        table = widened(input.new_empty(0)).new_empty(self.rows + 1, self.channels)
        self._as_images(table).copy_(input.unflatten(1, (self.channels, self.sets)))
        table[-1] = outside
        return table

    def _as_images(self, table: Tensor) -> Tensor:
        batch, _, *size = self.shape
        return table[:-1].view(batch, self.sets, *size, self.channels).movedim(-1, 1)

    def reads(self, down: _Axis, across: _Axis) -> Iterator[tuple[Tensor, Tensor, Tensor]]:
        """Some bins' numbers; and the rows that they read with their weights, as (bins, taps)."""
        groups: dict[Pair, list[int]] = {}
        for region, counts in enumerate(zip(down.counts.tolist(), across.counts.tolist())):
            groups.setdefault(counts, []).append(region)
        height, width = self.shape[2:]
        bins = ops.arange(math.prod(self.bins), device=self.images.device)
        for counts, regions in groups.items():
            if not (most := 4 * len(bins) * math.prod(counts) * bool(self.rows * self.channels)):
                continue
            if most > 4 * _MOST_SAMPLES:
                raise RuntimeError(
                    f"region {regions[0]} needs {counts[0]} by {counts[1]} samples in each bin, "
                    f"and the limit for a whole region is {_MOST_SAMPLES}"
                )
            for chosen in self.images.new_tensor(regions).split(max(_MOST_TAPS // most, 1)):
                y, y_weights = (x[:, :, None, :, None] for x in down.taps(chosen, counts[0]))
                x, x_weights = (x[:, None, :, None, :] for x in across.taps(chosen, counts[1]))
                planes = self.images[chosen, None] * self.sets + bins % self.sets
                rows = (planes.view(-1, *self.bins, 1, 1) * height + y) * width + x
                rows = rows.where((y >= 0) & (x >= 0), self.rows).flatten(3).flatten(0, 2)
                numbers = (chosen[:, None] * len(bins) + bins).flatten()
                whole = numbers, rows, (y_weights * x_weights).view(rows.shape)
                step = max(_MOST_READ // (rows.size(1) * self.channels), 1)
                yield from zip(*[part.split(step) for part in whole])

    def new_results(self, like: Tensor, value: float, dtype: Any = None) -> Tensor:
        shape = len(self.images) * math.prod(self.bins), self.channels
        return like.new_full(shape, value, dtype=dtype)

    def as_output(self, results: Tensor, dtype: Any) -> Tensor:
        grids = results.view(len(self.images), *self.bins, self.channels).movedim(-1, 1)
        return grids.new_empty(grids.shape, dtype=dtype).copy_(grids)

    def averages(self, input: Tensor, axes: list[_Axis]) -> Tensor:
        table = self.table(input, 0)
        results = self.new_results(table, 0)
        for numbers, rows, weights in self.reads(*axes):
            read = table.index_select(0, rows.flatten()).view(*rows.shape, -1)
            results.index_copy_(0, numbers, weights.unsqueeze(1).bmm(read).squeeze(1))
        return self.as_output(results, input.dtype)

    def gradient(self, grad: Tensor, axes: list[_Axis]) -> Tensor:
        """The transpose of averages()."""
        grads = widened(grad).movedim(1, -1).flatten(0, 2)
        table = grads.new_zeros(self.rows + 1, self.channels)
        for numbers, rows, weights in self.reads(*axes):
            shares = weights.unsqueeze(2) * grads.index_select(0, numbers).unsqueeze(1)
            table.index_add_(0, rows.flatten(), shares.flatten(0, 1))
        return grad.new_empty(self.shape).copy_(self._as_images(table).flatten(1, 2))

    def channel_mapping(self) -> Tensor:
        """The input's channel behind each result."""
        numbers = ops.arange(self.shape[1], dtype=int32, device=self.images.device)
        return numbers.view(self.channels, *self.bins).repeat(len(self.images), 1, 1, 1)

    def aligned(self, rois: Tensor, scale: float, ratio: int, is_centred: bool) -> list[_Axis]:
        sides = widened(rois.detach())[:, [2, 1, 4, 3]].T * scale - 0.5 * is_centred
        extents = sides[2:] - sides[:2] if is_centred else (sides[2:] - sides[:2]).clamp_min(1)
        axes = zip(sides, extents, self.bins, self.shape[2:])
        return [_interpolated(*axis, ratio) for axis in axes]

    def rounded(self, rois: Tensor, scale: float) -> list[_Axis]:
        """In whole pixels. The sensitive kind omits the far sides of a region and an image."""
        omitted = int(self.is_sensitive)
        sizes = [max(size - omitted, 0) for size in self.shape[2:]]
        sides = widened(rois.detach())[:, [2, 1, 4, 3]].T * scale
        sides = sides.trunc() + (sides.frac() * 2).trunc()  # halves go away from zero
        axes = zip(sides, sides[2:] - sides[:2] + 1 - omitted, self.bins, sizes)
        return [_whole_pixels(*axis) for axis in axes]
