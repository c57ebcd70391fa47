"""Overlaps of boxes."""

from __future__ import annotations

import numpy as np

from ..._base.checks import check_category, check_ndim, check_same_dtype
from ..._base.dtypes import float32, float64
from ..._core import Tensor
from ..._formulas.flags import FLOAT
from ..._tensor import functions as ops
from ..._tensor.numpy_bridge import from_numpy
from ...nn.functional._common import widened
from .._extensions import operator

_BLOCK = 128  # boxes that are settled among themselves before they strike out the rest
_MOST_PAIRS = 1 << 14  # of rotated boxes at a time
_SUPPRESSION = "(Tensor dets, Tensor scores, float iou_threshold) -> Tensor"


@operator("torchvision::_cuda_version", "() -> int")
def _cuda_version() -> int:
    return -1  # built for no release of CUDA


def _check_rows(name: str, boxes: Tensor, width: int) -> None:
    if boxes.ndim != 2 or boxes.size(1) != width:
        raise RuntimeError(f"'{name}' must have the shape [N, {width}], not {list(boxes.shape)}")


def _overlapping(first: Tensor, second: Tensor, threshold: float) -> Tensor:
    """For each pair of columns (left, top, right, bottom, area), whether their IoU is above."""
    rows, columns = first.unsqueeze(2), second.unsqueeze(1)
    sides = (rows[2:4].minimum(columns[2:4]) - rows[:2].maximum(columns[:2])).clamp_min_(0)
    shared = sides[0] * sides[1]
    return (shared / (rows[4] + columns[4] - shared)).to(float64) > threshold


@operator("torchvision::nms", _SUPPRESSION)
def nms(dets: Tensor, scores: Tensor, iou_threshold: float) -> Tensor:
    """By falling score, the boxes that no better one that is kept overlaps by more."""
    _check_rows("dets", dets, 4)
    check_ndim("scores", scores, 1)
    if len(dets) != len(scores):
        raise RuntimeError(f"there are {len(dets)} boxes and {len(scores)} scores")
    check_same_dtype(dets=dets, scores=scores)
    check_category(dets.dtype, FLOAT)
    order = scores.detach().argsort(descending=True, stable=True)
    sides = widened(dets.detach())[order].T
    waiting = ops.cat([sides, ((sides[2] - sides[0]) * (sides[3] - sides[1]))[None]]).contiguous()
    kept = [order[:0]]
    while len(order):
        block, waiting = waiting[:, :_BLOCK], waiting[:, _BLOCK:]
        spares = ~_overlapping(block, block, iou_threshold).triu(1).cpu().numpy()
        survives = np.ones(len(spares), bool)
        for place in np.flatnonzero(~spares.all(1)):
            if survives[place]:
                survives &= spares[place]
        chosen = from_numpy(np.flatnonzero(survives)).to(order.device)
        kept.append(order[chosen])
        left = ~_overlapping(block[:, chosen], waiting, iou_threshold).any(0)
        order, waiting = order[_BLOCK:][left], waiting[:, left].contiguous()
    return ops.cat(kept)


@operator("torchvision::qnms", _SUPPRESSION)
def qnms(dets: Tensor, scores: Tensor, iou_threshold: float) -> Tensor:
    """Of quantized integers, whose scale and zero point change no IoU."""
    return nms(dets.to(float32), scores.to(float32), iou_threshold)


def _shared_areas(first: Tensor, second: Tensor) -> Tensor:
    """In the first box's frame, the area within the second's outline once it is clamped to it.

    The clamped outline bends only where an edge crosses the line of a side.
    """
    x, y, width, height, angle = first.T[..., None, None]
    other_x, other_y, other_width, other_height, other_angle = second.T[:, None, :, None]
    along = other_width * first.new_tensor([0.5, -0.5, -0.5, 0.5])
    across = other_height * first.new_tensor([0.5, 0.5, -0.5, -0.5])

    def turn(degrees: Tensor) -> Tensor:
        return ops.polar(ops.ones_like(degrees), degrees.deg2rad())

    corners = ops.complex(along, across) * turn(angle - other_angle)
    corners = corners + ops.complex(other_x - x, other_y - y) * turn(angle)
    starts, steps = (ops.view_as_real(z) for z in (corners, corners.roll(-1, -1) - corners))
    reach = ops.stack([width, height], -1).abs() / 2
    crossings = ops.cat([(reach - starts) / steps, (-reach - starts) / steps], -1)
    times = ops.cat([ops.zeros_like(crossings[..., :1]), crossings.nan_to_num(0).clamp(0, 1)], -1)
    outline = starts.unsqueeze(-2) + times.sort().values.unsqueeze(-1) * steps.unsqueeze(-2)
    u, v = outline.flatten(2, 3).clamp(-reach, reach).unbind(-1)
    return (u * v.roll(-1, -1) - v * u.roll(-1, -1)).sum(-1).abs() / 2


@operator("torchvision::box_iou_rotated", "(Tensor boxes1, Tensor boxes2) -> Tensor")
def box_iou_rotated(boxes1: Tensor, boxes2: Tensor) -> Tensor:
    """The IoU of each pair of (x, y, width, height, degrees anticlockwise on the screen)."""
    _check_rows("boxes1", boxes1, 5)
    _check_rows("boxes2", boxes2, 5)
    first, second = boxes1.detach().to(float64), boxes2.detach().to(float64)
    parts = first.split(max(_MOST_PAIRS // max(len(second), 1), 1))
    shared = ops.cat([_shared_areas(part, second) for part in parts])
    areas, other_areas = first[:, 2:4].prod(1, True), second[:, 2:4].prod(1)
    ratios = shared / (areas + other_areas - shared)
    return ratios.where(areas.minimum(other_areas) >= 1e-14, 0).clamp(0, 1).to(float32)
