"""Pooling the rows that bags of indices name, without gathering them all."""

from __future__ import annotations

import math
from collections.abc import Iterator

from ..._core import launch
from ..._dispatch.annotations import Ints, Tensor
from ..._dispatch.declare import primitive
from ..._dispatch.layers import needs_gradient
from ..._formulas.flags import INTERNAL
from ..._tensor import functions as ops
from ._common import widened

_GATHERED_AT_ONCE = 1 << 20


def _bands(width: int, *vectors: Tensor) -> Iterator[tuple[Tensor, ...]]:
    return zip(*[x.split(max(_GATHERED_AT_ONCE // max(width, 1), 1)) for x in vectors])


@primitive(INTERNAL)
def added_rows(
    source: Tensor, targets: Tensor, rows: Tensor, factors: Tensor | None, count: int
) -> Tensor:
    """`count` totals, on the CPU. Each i adds `source[rows[i]] * factors[i]` to `targets[i]`."""
    if source.itemsize == 2 and len(rows) < len(source):  # so as not to widen a whole table
        source, rows = source.index_select(0, rows), ops.arange(len(rows), device=rows.device)
    source = widened(source).contiguous()
    totals = source.new_zeros(count, source.size(1))
    factors = source.new_ones(()).expand(len(rows)) if factors is None else factors.to(source.dtype)
    launch("add_rows", totals, source, *[x.long().contiguous() for x in (targets, rows)], factors)
    return totals


@added_rows.derivative("source")
def _(
    grad: Tensor, source_shape: Ints, targets: Tensor, rows: Tensor, factors: Tensor | None
) -> Tensor:
    return added_rows(grad, rows, targets, factors, source_shape[0])


@added_rows.derivative("factors")
def _(grad: Tensor, source: Tensor, targets: Tensor, rows: Tensor) -> Tensor:
    bands = _bands(source.size(1), targets, rows)
    return ops.cat([(grad[to] * source[taken]).sum(1) for to, taken in bands])


def bag_maxima(weight: Tensor, indices: Tensor, bags: Tensor, count: int) -> Tensor:
    """Zeros for an empty bag. Of rows that tie, the first takes the whole gradient."""
    table, absent, width = weight.detach(), len(indices), weight.size(1)
    bands = [*_bands(width, indices, bags, ops.arange(absent, device=indices.device))]
    maxima = table.new_full((count, width), -math.inf)
    for rows, owners, _ in bands:
        places = owners.unsqueeze(1).expand(-1, width)
        maxima = maxima.scatter_reduce(0, places, table.index_select(0, rows), "amax")
    is_empty = bags.new_ones(count).index_fill(0, bags, 0).bool().unsqueeze(1)
    if not needs_gradient(weight):
        return maxima.masked_fill(is_empty, 0)
    firsts = bags.new_full(maxima.shape, absent)
    for rows, owners, numbers in bands:
        values = table.index_select(0, rows)
        winners = ops.where((values == maxima[owners]) | values.isnan(), numbers[:, None], absent)
        firsts = firsts.scatter_reduce(0, owners.unsqueeze(1).expand(-1, width), winners, "amin")
    rows = ops.cat((indices.long(), bags.new_zeros(1)))[firsts]
    return weight.gather(0, rows).masked_fill(is_empty, 0)
