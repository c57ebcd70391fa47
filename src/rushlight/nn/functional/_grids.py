"""Sampling at given coordinates, which run from -1 to 1 across each dim, the last dim first."""

from __future__ import annotations

import itertools
import math
from functools import partial
from typing import Any

from ..._base.checks import check_category, check_same_dtype
from ..._base.dtypes import int64
from ..._base.layouts import suggested_format
from ..._core import launch
from ..._dispatch.annotations import Flag, Ints, Tensor
from ..._dispatch.declare import composite, primitive
from ..._dispatch.layers import is_differentiating, transforms
from ..._formulas.flags import FLOAT, FUNCTION, INTERNAL
from ..._tensor import functions as ops
from ._common import function, gradients_through, has_kernels, widened
from ._resampling import cubic_weight

_MODES, _PADDINGS = ("bilinear", "nearest", "bicubic"), ("zeros", "border", "reflection")
# A coordinate that is further out has no digits left to place it by, and could overflow.
_FURTHEST = 1e25


def _folded(places: Tensor, size: int, padding: str, aligns: bool) -> Tensor:
    """Places outside the input move inside it, unless they are to read zeros."""
    if padding == "zeros":
        return places
    low, span = (0, size - 1) if aligns else (-0.5, size)
    if padding == "reflection" and span:
        beyond = (places - low).abs()
        turns = (beyond.detach() / span).floor()
        rest = beyond - turns * span
        places = ops.where(turns % 2 == 0, rest, span - rest) + low
    return ops.where(
        (places > 0) & (places < size - 1), places, places.detach().nan_to_num().clamp(0, size - 1)
    )


def _taps(
    coordinates: Tensor, size: int, mode: str, padding: str, aligns: bool
) -> list[tuple[Tensor, Tensor]]:
    """Along one dim, the whole places that each sample reads, with their weights."""
    places = (
        (coordinates + 1) * ((size - 1) / 2) if aligns else (coordinates + 1) * (size / 2) - 0.5
    )
    if mode != "bicubic":
        places = _folded(places, size, padding, aligns)
    if mode == "nearest":
        return [(places.detach().round(), places.nan_to_num() * 0 + 1)]
    below = places.detach().floor()
    past = places - below
    if mode == "bilinear":
        return [(below, 1 - past), (below + 1, past)]
    distances = past + 1, past, 1 - past, 2 - past
    return [
        (_folded(below + tap, size, padding, aligns), cubic_weight(distance))
        for tap, distance in enumerate(distances, -1)
    ]


def _by_operators(input: Tensor, grid: Tensor, mode: str, padding: str, aligns: bool) -> Tensor:
    sizes = input.shape[2:]
    planes = widened(input).flatten(2)
    points = widened(grid).clamp(-_FURTHEST, _FURTHEST)
    coordinates = points.flatten(1, -2).unsqueeze(1).unbind(-1)[::-1]
    axes = [_taps(along, size, mode, padding, aligns) for along, size in zip(coordinates, sizes)]
    total: Any = 0
    index: Any
    is_inside: Any
    weight: Any
    for corner in itertools.product(*axes):
        index, is_inside, weight = 0, True, 1
        for (place, share), size in zip(corner, sizes):
            fits_axis = (place >= 0) & (place < size)
            index = index * size + ops.where(fits_axis, place, 0).to(int64)
            is_inside, weight = fits_axis & is_inside, share * weight
        total = total + ops.where(is_inside, planes.take_along_dim(index, 2), 0) * weight
    return total.unflatten(2, grid.shape[1:-1]).to(input.dtype)


def _launch(kernel: str, mode: str, padding: str, aligns: bool, *tensors: Tensor) -> None:
    launch(kernel, *tensors, mode == "nearest", _PADDINGS.index(padding), aligns)


def _dense(input: Tensor) -> Tensor:
    return widened(input).contiguous(memory_format=suggested_format(input))


@primitive(INTERNAL)
def _by_kernel(input: Tensor, grid: Tensor, mode: str, padding: str, aligns: bool) -> Tensor:
    image, points = _dense(input), widened(grid).flatten(1, -2)
    result = image.new_empty(*input.shape[:2], *grid.shape[1:-1])
    _launch("grid_sample", mode, padding, aligns, result.flatten(2), image, points)
    return result.to(input.dtype)


@_by_kernel.derivative("input", "grid")
def _(grad: Tensor, input: Tensor, grid: Tensor, mode: str, padding: str, aligns: bool) -> Any:
    settings = mode, padding, aligns
    if is_differentiating() or transforms():
        return gradients_through(lambda x, at: _by_operators(x, at, *settings), (input, grid), grad)
    through = partial(_through_sampling, grad, input, grid, *settings)
    return lambda: through(False), lambda: through(True)


@primitive(INTERNAL)
def _through_sampling(
    grad: Tensor, input: Tensor, grid: Tensor, mode: str, padding: str, aligns: bool, by_grid: bool
) -> Tensor:
    points, grads = widened(grid).flatten(1, -2), widened(grad).contiguous().flatten(2)
    result = grads.new_zeros((grid if by_grid else input).shape)
    if not by_grid:
        _launch("grid_spread", mode, padding, aligns, result, points, grads)
    elif mode != "nearest":
        slopes = result.flatten(1, -2)
        _launch("grid_slopes", mode, padding, aligns, slopes, _dense(input), points, grads)
    return result


@function()
def grid_sample(
    input: Tensor,
    grid: Tensor,
    mode: str = "bilinear",
    padding_mode: str = "zeros",
    align_corners: Flag | None = None,
) -> Tensor:
    """The images or volumes `input`, read at the coordinates in the last dim of `grid`."""
    if mode not in _MODES or padding_mode not in _PADDINGS:
        raise ValueError(
            f"mode={mode!r} must be one of {_MODES}, and padding_mode={padding_mode!r} of "
            f"{_PADDINGS}"
        )
    rank, sizes = input.ndim - 2, input.shape[2:]
    fits = (
        grid.ndim == input.ndim
        and rank in (2, 3)
        and (len(grid), grid.size(-1)) == (len(input), rank)
    )
    if not fits or 0 in sizes or (mode == "bicubic" and rank == 3):
        raise RuntimeError(
            f"a grid of shape {list(grid.shape)} cannot sample the shape {list(input.shape)} in "
            f"{mode} mode"
        )
    check_same_dtype(input=input, grid=grid)
    check_category(input.dtype, FLOAT)
    is_suited = has_kernels(input) and grid.is_cpu and mode != "bicubic" and not transforms()
    # The kernel counts places in 32 bits, and in the elements' own floats.
    is_suited = is_suited and 0 < input.numel() < 2**31 and grid.numel() > 0 and max(sizes) < 2**24
    sample = _by_kernel if is_suited else _by_operators
    return sample(input, grid, mode, padding_mode, bool(align_corners))


def _by_codes(
    input: Tensor, grid: Tensor, interpolation_mode: int, padding_mode: int, align_corners: bool
) -> Tensor:
    """grid_sample(), with each mode given by its place in the list of them."""
    return grid_sample(
        input, grid, _MODES[interpolation_mode], _PADDINGS[padding_mode], align_corners
    )


composite(FUNCTION, name="grid_sampler", aliases=("grid_sampler_2d", "grid_sampler_3d"))(_by_codes)


@function()
def affine_grid(theta: Tensor, size: Ints, align_corners: Flag | None = None) -> Tensor:
    """The grid by which grid_sample() applies the affine maps `theta`, for a result of `size`."""
    rank = len(size) - 2
    if (
        not theta.is_floating_point()
        or rank not in (2, 3)
        or theta.shape[-2:] != (rank, rank + 1)
        or min(size) < 1
    ):
        raise ValueError(
            f"'theta' of {theta.dtype}{list(theta.shape)} does not suit the size {list(size)}"
        )
    ends = [(count > 1) * (1 if align_corners else 1 - 1 / count) for count in size[2:]]
    axes = [
        ops.linspace(-end, end, count, dtype=theta.dtype, device=theta.device)
        for end, count in zip(ends, size[2:])
    ]
    points = ops.stack([*ops.meshgrid(axes, indexing="ij")[::-1], theta.new_ones(size[2:])], -1)
    return (points.view(math.prod(size[2:]), rank + 1) @ theta.mT).view(size[0], *size[2:], rank)
