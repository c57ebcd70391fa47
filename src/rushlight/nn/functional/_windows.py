"""Sliding windows over the last dims, for convolution, pooling, fold and unfold."""

from __future__ import annotations

import itertools
import math
from typing import NamedTuple

from ..._base.dtypes import computed_in
from ..._base.layouts import contiguous_format
from ..._core import launch, restride
from ..._dispatch.annotations import Dims, Ints, Tensor
from ..._dispatch.declare import primitive, view
from ..._formulas.flags import INTERNAL, LAST_DIMS, LINEAR, TO_SIZE
from ._common import check_batch, function, has_kernels, per_dim
from ._padding import constant_pad_nd


class Sliding(NamedTuple):
    """Along each dim: a window's taps, the step to the next, the margin before, the taps' gap."""

    kernel: Ints
    stride: Ints
    padding: Ints
    dilation: Ints

    @classmethod
    def of(
        cls, rank: int, kernel_size: object, stride: object, padding: object, dilation: object
    ) -> Sliding:
        return cls(
            per_dim("kernel_size", kernel_size, rank),
            per_dim("stride", stride, rank),
            per_dim("padding", padding, rank, least=0),
            per_dim("dilation", dilation, rank),
        )

    def spans(self) -> list[int]:
        return [(taps - 1) * gap + 1 for taps, gap in zip(self.kernel, self.dilation)]

    def counts(self, sizes: Ints, ceil_mode: bool = False) -> Ints:
        """How many windows fit. With `ceil_mode` a last one may overhang, if it starts inside."""
        counts = []
        for size, span, step, margin in zip(sizes, self.spans(), self.stride, self.padding):
            last = (size + 2 * margin - span + (step - 1) * ceil_mode) // step
            counts.append(last + (not ceil_mode or last * step < size + margin))
        if min(counts) < 1:
            raise RuntimeError(
                f"a window that spans {self.spans()} is larger than the sizes {list(sizes)} with "
                f"the padding {list(self.padding)}"
            )
        return tuple(counts)

    def over(self, input: Tensor, counts: Ints) -> Tensor:
        """(..., *counts, *kernel), with zeros where a window reaches past `input`."""
        sizes = input.shape[-len(counts) :]
        pad: list[int] = []
        for size, count, span, step, margin in zip(
            sizes, counts, self.spans(), self.stride, self.padding
        ):
            pad[:0] = margin, max((count - 1) * step + span - margin - size, 0)
        padded = constant_pad_nd(input, pad) if any(pad) else input
        return windows(padded, counts, self.kernel, self.stride, self.dilation)


@view(INTERNAL | LAST_DIMS)
def windows(input: Tensor, counts: Ints, kernel: Ints, stride: Ints, dilation: Ints) -> Tensor:
    outer, steps = input.ndim - len(counts), input.stride()
    inner = [step * factor for step, factor in zip(steps[outer:] * 2, stride + dilation)]
    return restride(input, (*input.shape[:outer], *counts, *kernel), (*steps[:outer], *inner))


@windows.derivative("input")
def _(grad: Tensor, input_shape: Ints, stride: Ints, dilation: Ints) -> Tensor:
    return overlap_add(grad, input_shape, stride, dilation)


@primitive(INTERNAL | TO_SIZE | LINEAR)
def overlap_add(parts: Tensor, shape: Ints, stride: Ints, dilation: Ints) -> Tensor:
    """The sum of windows, each put where windows() would find it."""
    rank = len(stride)
    if parts.is_cuda and has_kernels(parts, on_gpu=True) and parts.numel():
        total, lead, ones = parts.new_empty(shape), shape[:-rank], (1,) * (3 - rank)
        volumes = parts.view(
            *lead, *ones, *parts.shape[-2 * rank : -rank], *ones, *parts.shape[-rank:]
        )
        settings = *ones, *stride, *ones, *dilation
        launch("overlap_add", total.view(*lead, *ones, *shape[-rank:]), volumes, *settings)
        return total
    total = parts.new_zeros(shape, dtype=computed_in(parts.dtype))
    kernel = parts.shape[-rank:]
    places = windows(total, parts.shape[-2 * rank : -rank], kernel, stride, dilation)
    # Taps that lie within one stride of each other never meet, so they are added together.
    reach = [max(step // gap, 1) for step, gap in zip(stride, dilation)]
    for first in itertools.product(*map(range, [0] * rank, kernel, reach)):
        taps = (..., *[slice(tap, tap + count) for tap, count in zip(first, reach)])
        places[taps].add_(parts[taps])
    return total.to(parts.dtype)


@overlap_add.derivative("parts")
def _(grad: Tensor, parts_shape: Ints, stride: Ints, dilation: Ints) -> Tensor:
    rank = len(stride)
    return windows(grad, parts_shape[-2 * rank : -rank], parts_shape[-rank:], stride, dilation)


@function()
def unfold(
    input: Tensor,
    kernel_size: Dims,
    dilation: Dims = (1,),
    padding: Dims = (0,),
    stride: Dims = (1,),
) -> Tensor:
    """An image's windows as columns: (batch, channels * taps, windows)."""
    check_batch(input, 2)
    sliding = Sliding.of(2, kernel_size, stride, padding, dilation)
    parts = sliding.over(input, sliding.counts(input.shape[-2:])).movedim((-2, -1), (-4, -3))
    return parts.clone(memory_format=contiguous_format).flatten(-2).flatten(-4, -2)


@function()
def fold(
    input: Tensor,
    output_size: Dims,
    kernel_size: Dims,
    dilation: Dims = (1,),
    padding: Dims = (0,),
    stride: Dims = (1,),
) -> Tensor:
    """Adds columns, as unfold() makes them, back into an image."""
    check_batch(input, 1)
    sliding = Sliding.of(2, kernel_size, stride, padding, dilation)
    sizes = per_dim("output_size", output_size, 2)
    counts, taps = sliding.counts(sizes), math.prod(sliding.kernel)
    if input.size(-2) % taps or input.size(-1) != math.prod(counts):
        raise RuntimeError(
            f"the shape {list(input.shape)} does not hold {math.prod(counts)} windows of {taps} "
            "taps"
        )
    parts = input.unflatten(-1, counts).unflatten(-3, (input.size(-2) // taps, *sliding.kernel))
    shape = (
        *parts.shape[:-4],
        *[size + 2 * margin for size, margin in zip(sizes, sliding.padding)],
    )
    total = overlap_add(parts.movedim((-4, -3), (-2, -1)), shape, sliding.stride, sliding.dilation)
    return constant_pad_nd(total, [-margin for margin in sliding.padding[::-1] for _ in range(2)])
