"""Resizing images, and the filters that it weighs their elements by."""

from __future__ import annotations

import math
import operator
from typing import Any

from ..._base.checks import check_category, warn
from ..._base.dtypes import float32, float64, int64, uint8
from ..._base.layouts import contiguous_format, suggested_format
from ..._dispatch.annotations import Flag, Ints, Tensor
from ..._formulas.flags import FLOAT
from ..._tensor import functions as ops
from ._averaging import bin_means
from ._blending import Axis, Table, blended
from ._common import function

# By mode: the dims that it resizes, and how many old elements it reaches on each side.
_SMOOTH_MODES = {
    "linear": (1, 1),
    "bilinear": (2, 1),
    "trilinear": (3, 1),
    "bicubic": (2, 2),
    "lanczos": (2, 3),
}


def cubic_weight(distance: Tensor, slope: float = -0.75) -> Tensor:
    """Keys's kernel, for distances from 0 to 2."""
    near = ((slope + 2) * distance - (slope + 3)) * distance * distance + 1
    return ops.where(distance <= 1, near, slope * (distance - 1) * (distance - 2).square())


def _filtered(distance: Tensor, reach: int, antialias: bool) -> Tensor:
    """The weight at a distance of up to `reach`, by the linear, cubic or Lanczos filter."""
    if reach == 1:
        return 1 - distance
    if reach == 2:
        return cubic_weight(distance, -0.5 if antialias else -0.75)
    return distance.sinc() * (distance / 3).sinc()


def _smooth(
    like: Tensor, size: int, count: int, step: float, reach: int, aligns: bool, antialias: bool
) -> Table:
    """`step` is the old elements in a new one."""
    numbers = ops.arange(count, dtype=like.dtype, device=like.device)
    if aligns:
        step = (size - 1) / max(count - 1, 1) * (count > 1)
    centres = numbers * step if aligns and not antialias else (numbers + 0.5) * step - 0.5
    # To avoid aliasing, the filter widens with the step, and ends at the edges.
    widening = max(step, 1) if antialias else 1
    if reach == 1 and not antialias:
        centres = centres.clamp_min(0)
    side = math.ceil(reach * widening)
    places = centres.floor() + ops.arange(1 - side, side + 1, device=like.device).unsqueeze(1)
    weights = _filtered(((places - centres).abs() / widening).clamp_max(reach), reach, antialias)
    if antialias:
        weights = weights.masked_fill((places < 0) | (places >= size), 0)
        weights = weights / weights.sum(0)
    return Table(places.to(int64).clamp(0, size - 1), weights)


def _nearest(like: Tensor, size: int, count: int, step: float, shift: float) -> Table:
    """As in PyTorch, float32 decides a place on a boundary, but never whether copies are even."""
    if count % size == 0 and math.isclose(step * count, size):
        return Table(ops.arange(count, device=like.device)[None] // (count // size))
    dtype = float32 if max(size, count) <= 2**23 else float64
    numbers = ops.arange(count, dtype=dtype, device=like.device)
    return Table(((numbers[None] + shift) * step).to(int64).clamp_max(size - 1))


def _rounds_steps(input: Tensor, counts: Ints) -> bool:
    """Whether "nearest" takes a dim whose size stays or doubles for one scaled by just 1 or 2.

    Of PyTorch's CPU kernels, only that for small images and for channels last does so.
    """
    if not input.is_cpu:
        return False
    is_small_image = len(counts) == 2 and sum(counts) <= 128
    return is_small_image or (
        input.size(1) > 3 and suggested_format(input) is not contiguous_format
    )


def _listed(name: str, value: Any, rank: int) -> list[Any]:
    values = list(value) if isinstance(value, (tuple, list)) else [value] * rank
    if len(values) != rank:
        raise ValueError(f"'{name}' must have one number for each of {rank} dims, but is {value}")
    return values


def _new_sizes(
    old: Ints, size: Any, scale_factor: Any, recomputes: bool
) -> tuple[Ints, list[float]]:
    """The sizes, and the old elements in a new one."""
    if (size is None) == (scale_factor is None) or (recomputes and size is not None):
        raise ValueError(
            "give 'size' or 'scale_factor', and recompute_scale_factor only with the second"
        )
    if size is None:
        factors = [float(factor) for factor in _listed("scale_factor", scale_factor, len(old))]
        new = tuple(math.floor(length * factor) for length, factor in zip(old, factors))
    else:
        new = tuple(map(operator.index, _listed("size", size, len(old))))
    if min(*old, *new) < 1:
        raise RuntimeError(f"cannot resize the sizes {list(old)} to {list(new)}")
    if size is None and not recomputes:
        return new, [1 / factor for factor in factors]
    return new, [length / count for length, count in zip(old, new)]


def _check_mode(input: Tensor, mode: str, align_corners: bool | None, antialias: bool) -> None:
    is_blocky = mode in ("nearest", "nearest-exact", "area")
    if is_blocky and align_corners is not None:
        raise ValueError(f"'align_corners' does not apply to the mode {mode!r}")
    if antialias and (is_blocky or input.ndim != 4):
        raise ValueError(
            f"antialias=True does not suit the mode {mode!r} on the shape {list(input.shape)}"
        )
    if mode == "lanczos" and (align_corners or not antialias):
        raise ValueError("the mode 'lanczos' needs antialias=True, and no 'align_corners'")
    if input.ndim - 2 not in ((1, 2, 3) if is_blocky else _SMOOTH_MODES.get(mode, ())[:1]):
        raise NotImplementedError(
            f"the mode {mode!r} does not resize the shape {list(input.shape)}"
        )


@function()
def interpolate(
    input: Tensor,
    size: Any = None,
    scale_factor: Any = None,
    mode: str = "nearest",
    align_corners: Flag | None = None,
    recompute_scale_factor: Flag | None = None,
    antialias: Flag = False,
) -> Tensor:
    """Resize the dims after the batch and the channels, to `size` or by `scale_factor`.

    The modes are nearest, nearest-exact, area, linear, bilinear, trilinear, bicubic and lanczos.
    """
    _check_mode(input, mode, align_corners, antialias)
    counts, steps = _new_sizes(input.shape[2:], size, scale_factor, bool(recompute_scale_factor))
    if mode == "area":
        return bin_means(input, counts)
    if input.dtype is not uint8:
        check_category(input.dtype, FLOAT)
    axes: list[Axis | None] = []
    for length, count, step in zip(input.shape[2:], counts, steps):
        if mode.startswith("nearest"):
            if mode == "nearest" and count in (length, 2 * length) and _rounds_steps(input, counts):
                step = length / count
            axes.append(Axis(_nearest, length, count, (step, 0.5 * (mode != "nearest"))))
            continue
        shifts = mode == "bicubic" and not antialias and step != 1 and input.is_floating_point()
        settings = step, _SMOOTH_MODES[mode][1], bool(align_corners), bool(antialias)
        axes.append(Axis(_smooth, length, count, settings) if count != length or shifts else None)
    return blended(input, tuple(axes))


@function()
def upsample(
    input: Tensor,
    size: Any = None,
    scale_factor: Any = None,
    mode: str = "nearest",
    align_corners: Flag | None = None,
) -> Tensor:
    """The old name of interpolate()."""
    warn("the upsample functions are deprecated; call interpolate()")
    return interpolate(input, size, scale_factor, mode, align_corners)


@function()
def upsample_nearest(input: Tensor, size: Any = None, scale_factor: Any = None) -> Tensor:
    """An old spelling of interpolate()."""
    return upsample(input, size, scale_factor)


@function()
def upsample_bilinear(input: Tensor, size: Any = None, scale_factor: Any = None) -> Tensor:
    """An old spelling of interpolate(), bilinear with the corners aligned."""
    return upsample(input, size, scale_factor, "bilinear", True)
