"""Counting how many elements fall in each bin."""

from __future__ import annotations

import math

from ..._base.checks import check_category, check_least_ndim, check_ndim, check_same_dtype
from ..._base.dtypes import computed_in, float32, float64, int64
from ..._core import launch, shortcuts_enabled
from ..._dispatch.annotations import Scalar, Tensor, Tensors
from ..._dispatch.declare import composite, primitive
from ..._formulas.flags import FLOAT, FUNCTION, INTEGER, SAME_OUT, WITH_OUT
from ..creation.ranges import linspace
from ..ordering.searching import searchsorted
from ..pointwise.selection import where

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from typing import Any


def _tally(bins: Tensor, count: int, weights: Tensor | None) -> Tensor:
    """The weight, or number, of the elements in each of `count` bins. Bin `count` is dropped."""
    weights = bins.new_ones(()).expand(bins.shape) if weights is None else weights
    return weights.new_zeros(count + 1).scatter_add(0, bins, weights)[:count].clone()


@primitive()
def bincount(input: Tensor, weights: Tensor | None = None, minlength: int = 0) -> Tensor:
    """How often each number from 0 up occurs in a vector; or the sum of its `weights`."""
    check_category(input.dtype, INTEGER)
    check_ndim("input", input, 1)
    if minlength < 0 or (weights is not None and weights.shape != input.shape):
        raise RuntimeError(
            f"expected minlength >= 0 and {len(input)} weights, but got {minlength} and "
            f"{None if weights is None else list(weights.shape)}"
        )
    if len(input) == 0:
        return input.new_zeros(minlength, dtype=int64)
    lowest, highest = input.amin().item(), input.amax().item()
    if lowest < 0 or highest >= 2**63 - 2:
        raise RuntimeError(f"cannot count from 0 the numbers from {lowest} to {highest}")
    if weights is not None and weights.dtype is not float32:
        weights = weights.to(float64)
    return _tally(input.long(), max(highest + 1, minlength), weights)


bincount.lacks_derivative("weights")


def _extent(values: Tensor, given: Sequence[float] | None, margin: float) -> tuple[float, float]:
    """The outer edges: as given, or those of the data; moved apart if they coincide."""
    if given is None:
        has_data = values.numel() > 0 and not values.is_meta
        given = (values.amin().item(), values.amax().item()) if has_data else (0, 1)
    low, high = given
    if not (math.isfinite(low) and math.isfinite(high) and low <= high):
        raise RuntimeError(f"the range [{low}, {high}] must be finite and in order")
    return (low - margin, high + margin) if low == high else (low, high)


def _check_bin_count(bins: int) -> None:
    if bins <= 0:
        raise RuntimeError(f"'bins' must be greater than 0, not {bins}")


@primitive(WITH_OUT | SAME_OUT)
def histc(input: Tensor, bins: int = 100, min: Scalar = 0, max: Scalar = 0) -> Tensor:
    """The counts in equal bins from `min` to `max`; if those are equal, over the data's range."""
    check_category(input.dtype, FLOAT)
    _check_bin_count(bins)
    given = None if min == max and input.numel() > 0 else (min, max)
    wide = computed_in(input.dtype)  # 16 bits cannot hold an element times the number of bins
    low, high = (input.new_full((), edge).to(wide) for edge in _extent(input, given, 1))
    if input.is_cpu and bins <= 2**24 and shortcuts_enabled():
        counts = input.new_zeros(bins, dtype=int64)
        launch("count_bins", counts, input.reshape(-1), low.item(), high.item())
        return counts.to(input.dtype)
    values = input.reshape(-1).to(wide)
    places = ((values - low) * bins / (high - low)).long().clamp_(0, bins - 1)
    places = where((values >= low) & (values <= high), places, bins)
    return _tally(places, bins, None).to(input.dtype)


histc.lacks_derivative("input")


def _edges(values: Tensor, bins: Tensor | int, extent: Sequence[float] | None) -> Tensor:
    if not isinstance(bins, Tensor):
        _check_bin_count(bins)
        low, high = _extent(values, extent, 0.5)
        return linspace(low, high, bins + 1, dtype=values.dtype, device=values.device)
    if extent is not None:
        raise TypeError("'range' cannot be given together with the edges of the bins")
    check_same_dtype(input=values, bins=bins)
    check_ndim("bins", bins, 1)
    _check_bin_count(len(bins) - 1)
    return bins.detach()


def _histogram(
    points: Tensor,
    bins: Sequence[Tensor | int],
    extents: Sequence[float] | None,
    weight: Tensor | None,
    density: bool,
) -> tuple[Tensor, Tensors]:
    """`points` has a column for each entry of `bins`."""
    check_category(points.dtype, FLOAT)
    if extents is not None and len(extents) != 2 * len(bins):
        raise RuntimeError(f"'range' must hold {2 * len(bins)} numbers, not {list(extents)}")
    if weight is not None:
        check_same_dtype(input=points, weight=weight)
        weight = weight.detach().reshape(-1).to(computed_in(weight.dtype))
    places, is_inside = points.new_zeros(len(points), dtype=int64), points.new_ones(()).bool()
    all_edges, volumes = [], points.new_ones(())
    for axis, values in enumerate(points.detach().unbind(1)):
        edges = _edges(values, bins[axis], extents and extents[2 * axis : 2 * axis + 2])
        is_inside = (values >= edges[0]) & (values <= edges[-1]) & is_inside
        places = places * (len(edges) - 1) + searchsorted(edges[1:-1], values, right=True)
        all_edges.append(edges)
        volumes = volumes.unsqueeze(-1) * edges.diff()
    counts = _tally(where(is_inside, places, volumes.numel()), volumes.numel(), weight)
    counts = counts.view(volumes.shape).to(points.dtype)
    return counts / counts.sum() / volumes if density else counts, tuple(all_edges)


def _check_weight(weight: Tensor | None, shape: tuple[int, ...]) -> None:
    if weight is not None and (weight.shape or (1,)) != (shape or (1,)):
        raise RuntimeError(f"'weight' must have the shape {list(shape)}, not {list(weight.shape)}")


@composite(WITH_OUT | SAME_OUT, returns=("hist", "bin_edges"))
def histogram(
    input: Tensor,
    bins: Any = 100,
    *,
    range: Any = None,
    weight: Tensor | None = None,
    density: bool = False,
) -> tuple[Tensor, Tensor]:
    """The counts in so many equal bins over `range`, or between given edges; and the edges.

    Each bin includes its left edge, and the last one its right edge too.
    """
    _check_weight(weight, input.shape)
    counts, (edges,) = _histogram(input.reshape(-1, 1), (bins,), range, weight, density)
    return counts, edges.clone()


@composite(FUNCTION, returns=("hist", "bin_edges"))
def histogramdd(
    input: Tensor,
    bins: Any,
    range: Any = None,
    weight: Tensor | None = None,
    density: bool = False,
) -> tuple[Tensor, Tensors]:
    """histogram() of points whose coordinates lie along the last dim, with bins for each."""
    check_least_ndim("input", input, 2)
    bins = bins if isinstance(bins, (tuple, list)) else [bins] * input.size(-1)
    if len(bins) != input.size(-1):
        raise RuntimeError(f"'bins' has {len(bins)} entries for {input.size(-1)} coordinates")
    _check_weight(weight, input.shape[:-1])
    return _histogram(input.flatten(0, -2), bins, range, weight, density)
