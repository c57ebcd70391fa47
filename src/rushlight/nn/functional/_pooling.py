"""Pooling by the largest element, and its reverse."""

from __future__ import annotations

import math
from functools import partial
from typing import Any

from ..._base.checks import check_category
from ..._base.dtypes import float64, int64
from ..._base.layouts import contiguous_format, strides_in, suggested_format
from ..._core import launch, new_empty
from ..._dispatch.annotations import Dims, Flag, Ints, Tensor
from ..._dispatch.declare import primitive
from ..._dispatch.layers import needs_gradient
from ..._formulas.flags import FLOAT, INTEGER, INTERNAL, SAMPLEWISE
from ..._tensor import functions as ops
from ._common import Body, check_batch, for_each_rank, has_kernels, per_dim, widened
from ._windows import Sliding


def pooling_windows(
    input: Tensor, rank: int, kernel_size: Ints, stride: Ints | None, padding: Ints, dilation: Ints
) -> Sliding:
    check_batch(input, rank)
    sliding = Sliding.of(rank, kernel_size, stride or kernel_size, padding, dilation)
    if any(2 * margin > taps for margin, taps in zip(sliding.padding, sliding.kernel)):
        raise RuntimeError(
            f"padding={list(padding)} is over half of kernel_size={list(kernel_size)}"
        )
    return sliding


def adaptive_sizes(input: Tensor, rank: int, output_size: Any) -> Ints:
    """None keeps a dim's size."""
    is_listed = isinstance(output_size, (tuple, list))
    if is_listed and input.ndim <= len(output_size) and rank > 1:
        raise ValueError(f"the shape {list(input.shape)} has too few dims for {list(output_size)}")
    sizes = output_size if is_listed else [output_size] * rank
    if len(sizes) != rank or input.ndim not in (rank + 1, rank + 2) or 0 in input.shape[-rank:]:
        raise RuntimeError(
            f"cannot pool {rank} dims of the shape {list(input.shape)} to {output_size}"
        )
    sizes = [
        old if new is None else new.__index__() for old, new in zip(input.shape[-rank:], sizes)
    ]
    return per_dim("output_size", sizes, rank, least=0)


def adaptive_bins(input: Tensor, size: int, count: int) -> tuple[Tensor, Tensor]:
    """Of `count` bins that cover `size` places: the places (count, widest), and each bin's end."""
    edges = ops.arange(count + 1, device=input.device).unsqueeze(1) * size
    widest = max(-(-(i + 1) * size // count) - i * size // count for i in range(count))
    return edges[:-1] // count + ops.arange(widest, device=input.device), -(-edges[1:] // count)


def _largest_among(input: Tensor, places: list[Tensor]) -> tuple[Tensor, Tensor]:
    """For each of the last dims, `places` is (..., windows, taps), and all are inside `input`."""
    rank = len(places)
    flat = input.new_zeros((), dtype=int64)
    for dim, (size, table) in enumerate(zip(input.shape[-rank:], places)):
        shape = [1] * (2 * rank)
        shape[rank + dim], shape[dim] = table.shape[-2:]
        flat = flat * size + table.mT.contiguous().view(*table.shape[:-2], *shape)
    outer, planes = input.shape[:-rank], input.flatten(-rank)
    taps = len(outer)  # this dim comes before the windows', so that loops are long
    flat = flat.flatten(-2 * rank, -rank - 1).expand(*outer, *[-1] * (rank + 1))
    candidates = planes.detach().gather(-1, flat.flatten(taps)).view(flat.shape)
    indices = flat.gather(taps, candidates.argmax(taps, True)).squeeze(taps)
    return planes.gather(-1, indices.flatten(-rank)).view(indices.shape), indices


def _taps_inside(
    input: Tensor, size: int, count: int, taps: int, step: int, margin: int, gap: int
) -> Tensor:
    """A tap in the padding moves to the window's nearest one outside it."""
    starts, offsets = (ops.arange(n, device=input.device) for n in (count, taps))
    places = starts.unsqueeze(1) * step + offsets * gap - margin
    places = ops.where(places < 0, places % gap, places)
    return ops.where(places >= size, size - 1 - (size - 1 - places) % gap, places).clamp(
        0, size - 1
    )


@primitive(INTERNAL | SAMPLEWISE, returns=("values", "indices"))
def window_maxima(
    input: Tensor,
    rank: int,
    kernel_size: Dims,
    stride: Dims | None,
    padding: Dims,
    dilation: Dims,
    ceil_mode: bool,
    finds_indices: bool,
) -> tuple[Tensor, Tensor]:
    sliding = pooling_windows(input, rank, kernel_size, stride, padding, dilation)
    check_category(input.dtype, INTEGER | FLOAT)
    sizes = input.shape[-rank:]
    counts = sliding.counts(sizes, ceil_mode)
    if not has_kernels(input, on_gpu=True):
        taps = [_taps_inside(input, *axis) for axis in zip(sizes, counts, *sliding)]
        values, indices = _largest_among(input, taps)
        return values, indices if finds_indices else indices.new_empty(0)
    return _by_kernel(input, counts, sliding, finds_indices)


def _by_kernel(
    input: Tensor, counts: Ints, sliding: Sliding, finds_indices: bool
) -> tuple[Tensor, Tensor]:
    source, rank, sizes = input, len(counts), input.shape[-len(counts) :]
    if input.is_cpu:  # the kernel counts places in integers as wide as the elements
        source = widened(input) if math.prod(sizes) < 2**30 else input.to(float64)
    shape = (*input.shape[:-rank], *counts)
    strides = strides_in(suggested_format(input), shape) if input.ndim == rank + 2 else None
    values = new_empty(shape, source.dtype, input.device, strides)
    indices = (
        new_empty(shape, int64, input.device, strides)
        if finds_indices
        else input.new_empty(0, dtype=int64)
    )
    as_volumes = (
        *[None] * (rank + 2 - input.ndim),
        ...,
        *[None] * (3 - rank),
        *[slice(None)] * rank,
    )
    settings = [
        number
        for fill, given in zip((1, 1, 0, 1), sliding)
        for number in (fill,) * (3 - rank) + given
    ]
    launch(
        "max_pool",
        *[x[as_volumes] for x in (values, source, indices)[: 2 + finds_indices]],
        *settings,
    )
    return values.to(input.dtype), indices


@window_maxima.derivative("input")
def _(grad: Tensor, indices: Tensor, input_shape: Ints, rank: int) -> Tensor:
    if grad.ndim == rank + 2 and suggested_format(indices) is not contiguous_format:
        total = grad.new_zeros(len(grad), math.prod(input_shape[2:]), grad.size(1)).transpose(1, 2)
    else:
        total = grad.new_zeros(*input_shape[:-rank], math.prod(input_shape[-rank:]))
    return total.scatter_add_(-1, indices.flatten(-rank), grad.flatten(-rank)).view(input_shape)


@primitive(INTERNAL | SAMPLEWISE, returns=("values", "indices"))
def _bin_maxima(input: Tensor, rank: int, counts: Ints) -> tuple[Tensor, Tensor]:
    widths = tuple(size // count + 2 for size, count in zip(input.shape[-rank:], counts))
    bins = Sliding(widths, (0,) * rank, (0,) * rank, (1,) * rank)
    is_by_channel = input.ndim == rank + 2 and input.stride(1) == 1 and input.size(1) >= 16
    values, indices = _by_kernel(input if is_by_channel else input.contiguous(), counts, bins, True)
    layout = suggested_format(input) if input.ndim == rank + 2 else contiguous_format
    return values.contiguous(memory_format=layout), indices.contiguous(memory_format=layout)


_bin_maxima.has_derivatives_of(window_maxima)


def _max_pool(rank: int, always_indices: bool = False) -> Body:
    def max_pool(
        input: Tensor,
        kernel_size: Dims,
        stride: Dims | None = None,
        padding: Dims = (0,),
        dilation: Dims = (1,),
        ceil_mode: Flag = False,
        return_indices: Flag = False,
    ) -> Any:
        """The largest element of each window, and perhaps its place in its flattened channel."""
        is_pair = return_indices or always_indices
        settings = kernel_size, stride, padding, dilation, ceil_mode
        found = window_maxima(input, rank, *settings, is_pair or needs_gradient(input))
        return tuple(found) if is_pair else found[0]

    return max_pool


def _adaptive_max_pool(rank: int, always_indices: bool = False) -> Body:
    def adaptive_max_pool(input: Tensor, output_size: Any, return_indices: Flag = False) -> Any:
        """The largest element in each of `output_size` nearly equal bins."""
        counts, sizes = adaptive_sizes(input, rank, output_size), input.shape[-rank:]
        check_category(input.dtype, FLOAT)
        found: tuple[Tensor, ...]
        if 0 in counts:
            values = input[(..., *[slice(0)] * rank)].reshape(*input.shape[:-rank], *counts).clone()
            found = values, values.detach().to(int64)
        elif not any(size % count for size, count in zip(sizes, counts)):
            kernel = [size // count for size, count in zip(sizes, counts)]
            found = tuple(window_maxima(input, rank, kernel, None, 0, 1, False, True))
        elif has_kernels(input):
            found = tuple(_bin_maxima(input, rank, counts))
        else:
            bins = [adaptive_bins(input, *pair) for pair in zip(sizes, counts)]
            found = _largest_among(input, [places.minimum(end - 1) for places, end in bins])
            if input.ndim == rank + 2:
                layout = suggested_format(input)
                found = tuple(x.contiguous(memory_format=layout) for x in found)
        return found if return_indices or always_indices else found[0]

    return adaptive_max_pool


def _fractional_starts(shifts: Tensor, size: int, count: int, taps: int) -> Tensor:
    """Graham's pseudorandom sequence, with a shift in [0, 1) for each channel."""
    if count + taps - 1 > size or count < 1:
        raise RuntimeError(f"{count} windows of {taps} do not fit a size of {size}")
    step = shifts.new_full((), size - taps) / max(count - 1, 1)
    numbers = ops.arange(count, device=shifts.device, dtype=shifts.dtype)
    starts = ((numbers + shifts) * step).to(int64) - (shifts * step).to(int64)
    starts[..., -1] = size - taps
    return starts


def _fractional_max_pool(rank: int, always_indices: bool = False) -> Body:
    def fractional_max_pool(
        input: Tensor,
        kernel_size: Dims,
        output_size: Dims | None = None,
        output_ratio: Any = None,
        return_indices: Flag = False,
        _random_samples: Tensor | None = None,
    ) -> Any:
        """The largest element of windows that start at random, nearly even, steps."""
        if output_size is None and output_ratio is None:
            raise ValueError("one of 'output_size' and 'output_ratio' must be given")
        check_batch(input, rank)
        check_category(input.dtype, FLOAT)
        sizes, outer = input.shape[-rank:], input.shape[:-rank]
        if output_size is None:
            ratios = per_dim("output_ratio", output_ratio, rank, least=0)
            output_size = tuple(int(size * ratio) for size, ratio in zip(sizes, ratios))
        shifts = _random_samples
        if shifts is None:
            shifts = ops.rand(*outer, rank, dtype=input.dtype, device=input.device)
        shifts = shifts.detach().reshape(*outer, rank)
        shifts = shifts.flip(-1) if rank == 2 else shifts  # in PyTorch's order, width first
        places = []
        axes = zip(
            sizes,
            per_dim("output_size", output_size, rank),
            per_dim("kernel_size", kernel_size, rank),
        )
        for shift, (size, count, taps) in zip(shifts.split(1, -1), axes):
            starts = _fractional_starts(shift, size, count, taps)
            places.append(starts.unsqueeze(-1) + ops.arange(taps, device=input.device))
        found = _largest_among(input, places)
        return found if return_indices or always_indices else found[0]

    return fractional_max_pool


def _max_unpool(rank: int) -> Body:
    def max_unpool(
        input: Tensor,
        indices: Tensor,
        kernel_size: Dims,
        stride: Dims | None = None,
        padding: Dims = (0,),
        output_size: Dims | None = None,
    ) -> Tensor:
        """Zeros, but for each element at the place in its channel that max pooling found it in."""
        check_batch(input, rank)
        if indices.shape != input.shape or indices.dtype is not int64:
            raise RuntimeError(
                f"'indices' must be torch.int64{list(input.shape)}, not "
                f"{indices.dtype}{list(indices.shape)}"
            )
        kernel, steps, margins, _ = Sliding.of(rank, kernel_size, stride or kernel_size, padding, 1)
        axes = zip(input.shape[-rank:], kernel, steps, margins)
        usual = [(count - 1) * step + taps - 2 * margin for count, taps, step, margin in axes]
        sizes = usual if output_size is None else output_size[2 * (len(output_size) == rank + 2) :]
        is_near = all(abs(size - near) < step for size, near, step in zip(sizes, usual, steps))
        if len(sizes) != rank or not is_near or min(sizes) < 0:
            raise ValueError(
                f"output_size={list(sizes)} must be within a stride of {usual}, and positive"
            )
        planes = input.new_zeros(*input.shape[:-rank], math.prod(sizes))
        planes = planes.scatter(-1, indices.flatten(-rank), input.flatten(-rank))
        return planes.unflatten(-1, sizes).contiguous(memory_format=suggested_format(input))

    return max_unpool


for _name, _make, _ranks in (
    ("max_pool{}d", _max_pool, ()),
    ("adaptive_max_pool{}d", _adaptive_max_pool, ()),
    ("fractional_max_pool{}d", _fractional_max_pool, (2, 3)),
):
    for_each_rank(_name, _make, *_ranks, top_level=_make is _max_pool)
    for_each_rank(f"{_name}_with_indices", partial(_make, always_indices=True), *_ranks)
for_each_rank("max_unpool{}d", _max_unpool)
