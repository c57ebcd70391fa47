"""Tensors assembled from several: rows, columns, blocks and tuples of elements."""

from __future__ import annotations

import math

from ..._base.checks import check_ndim, check_same_device
from ..._dispatch.annotations import Tensor, Tensors
from ..._dispatch.declare import composite, plain
from ..._formulas.flags import FUNCTION, OUT
from ..creation.ranges import arange
from ..views.reshaping import at_least, meshgrid, spread_or_listed
from .joining import cat, common_dtype, stack
from .memory import as_batched_as

STACKS = FUNCTION | OUT


def _each_with(ndim: int, tensors: Tensors) -> Tensors:
    if not tensors:
        raise RuntimeError("expected at least one tensor")
    return tuple([at_least(ndim, tensor) for tensor in tensors])


@composite(STACKS)
def hstack(tensors: Tensors) -> Tensor:
    """Join vectors end to end, and matrices side by side."""
    tensors = _each_with(1, tensors)
    return cat(tensors, int(tensors[0].ndim > 1))


@composite(STACKS, aliases=("row_stack",))
def vstack(tensors: Tensors) -> Tensor:
    """Join tensors one below another. A vector is a row."""
    return cat(_each_with(2, tensors))


@composite(STACKS)
def dstack(tensors: Tensors) -> Tensor:
    """Join tensors along the third dim, as atleast_3d() shapes them."""
    return cat(_each_with(3, tensors), 2)


@composite(STACKS)
def column_stack(tensors: Tensors) -> Tensor:
    """Join tensors side by side. A vector is a column."""
    return hstack([t if t.ndim > 1 else t.reshape(t.numel(), 1) for t in tensors])


@plain()
def block_diag(*tensors: Tensor) -> Tensor:
    """A matrix with these along its diagonal, and zeros elsewhere. A vector is a row."""
    blocks = [at_least(2, tensor) for tensor in spread_or_listed("tensors", (tensors,))]
    if not blocks:
        return arange(0.0).view(1, 0)
    check_same_device(*blocks)
    for block in blocks:
        check_ndim("tensors", block, 0, 1, 2)
    height, width = (sum(block.size(dim) for block in blocks) for dim in (0, 1))
    result, top, left = blocks[0].new_zeros(height, width, dtype=common_dtype(blocks)), 0, 0
    result = as_batched_as(result, *blocks)
    for block in blocks:
        result[top : top + block.size(0), left : left + block.size(1)] = block
        top, left = top + block.size(0), left + block.size(1)
    return result


@plain()
def cartesian_prod(*tensors: Tensor) -> Tensor:
    """A row for each way to take one element from each vector."""
    vectors = spread_or_listed("tensors", (tensors,))
    for vector in vectors:
        check_ndim("tensors", vector, 1)
    if len(vectors) == 1:
        return vectors[0]
    return stack(meshgrid(*vectors), -1).view(math.prod(map(len, vectors)), len(vectors))


@composite(FUNCTION)
def combinations(input: Tensor, r: int = 2, with_replacement: bool = False) -> Tensor:
    """A row for each way to choose `r` of a vector's elements, keeping their order."""
    check_ndim("input", input, 1)
    if r < 0:
        raise RuntimeError(f"'r' must not be negative, but is {r}")
    if r == 0:
        return input.new_empty(0)
    gap = int(not with_replacement)
    chosen = arange(max(len(input) - gap * (r - 1), 0), device="cpu").unsqueeze(1)
    if len(chosen) == 0:
        return input[:0].unsqueeze(1).repeat(1, r)
    # Each round extends the rows only in ways that can still be completed.
    for left in reversed(range(r - 1)):
        first = chosen[:, -1] + gap
        counts = len(input) - gap * left - first
        parents = counts.repeat_interleave()
        latest = arange(len(parents), device="cpu") + (first + counts - counts.cumsum(0))[parents]
        chosen = cat((chosen[parents], latest.unsqueeze(1)), 1)
    return input[chosen.to(input.device)]
