"""The operators on regions of interest."""

from __future__ import annotations

import math
from typing import Any

from ..._base.checks import check_category, check_ndim, check_same_device, check_same_dtype
from ..._base.dtypes import int32, int64
from ..._base.limits import iinfo
from ..._core import Tensor
from ..._formulas.flags import FLOAT
from ..._tensor import functions as ops
from ...nn.functional._common import widened
from .._extensions import operator
from ._pooling import Pair, Pooling

_BINS = "float spatial_scale, SymInt pooled_height, SymInt pooled_width"
_POOLED, _MAPPED = f"Tensor rois, {_BINS}", f"Tensor rois, Tensor channel_mapping, {_BINS}"
_IMAGES = "SymInt batch_size, SymInt channels, SymInt height, SymInt width"


def _pooling(input: Tensor, rois: Tensor, bins: Pair, is_sensitive: bool) -> Pooling:
    check_ndim("input", input, 4)
    check_same_dtype(input=input, rois=rois)
    check_same_device(input, rois)
    check_category(input.dtype, FLOAT)
    return Pooling(input.shape, rois, bins, is_sensitive)


@operator(
    "torchvision::roi_align",
    f"(Tensor input, {_POOLED}, int sampling_ratio, bool aligned) -> Tensor",
)
def roi_align(
    input: Tensor, rois: Tensor, scale: float, height: int, width: int, ratio: int, aligned: bool
) -> Tensor:
    pooling = _pooling(input, rois, (height, width), False)
    return pooling.averages(input, pooling.aligned(rois, scale, ratio, aligned))


@operator(
    "torchvision::_roi_align_backward",
    f"(Tensor grad, {_POOLED}, {_IMAGES}, int sampling_ratio, bool aligned) -> Tensor",
)
def _(grad: Tensor, rois: Tensor, scale: float, height: int, width: int, *rest: Any) -> Tensor:
    pooling = Pooling(rest[:4], rois, (height, width), False)
    return pooling.gradient(grad, pooling.aligned(rois, scale, *rest[4:]))


@operator(
    "torchvision::qroi_align",
    "(Tensor input, Tensor rois, float input_scale, int input_zero_point, float rois_scale, "
    f"int rois_zero_point, {_BINS}, int sampling_ratio, bool aligned) -> Tensor",
)
def _(
    input: Tensor, rois: Tensor, _: float, zero: int, rois_scale: float, rois_zero: int, *rest: Any
) -> Tensor:
    """The result has the input's scale, which therefore cancels."""
    if len(input) != 1:
        raise RuntimeError(f"a quantized batch must hold one image, not {len(input)}")
    regions = (rois.float() - rois_zero) * rois_scale
    regions[:, 0] = 0
    limits, levels = iinfo(input.dtype), roi_align(input.float() - zero, regions, *rest).round()
    return (levels + zero).clamp(limits.min, limits.max).to(input.dtype)


@operator(
    "torchvision::ps_roi_align",
    f"(Tensor input, {_POOLED}, int sampling_ratio) -> (Tensor, Tensor)",
)
def _(
    input: Tensor, rois: Tensor, scale: float, height: int, width: int, ratio: int
) -> tuple[Tensor, Tensor]:
    pooling = _pooling(input, rois, (height, width), True)
    axes = pooling.aligned(rois, scale, ratio, True)
    return pooling.averages(input, axes), pooling.channel_mapping()


@operator(
    "torchvision::_ps_roi_align_backward",
    f"(Tensor grad, {_MAPPED}, int sampling_ratio, {_IMAGES}) -> Tensor",
)
def _(
    grad: Tensor, rois: Tensor, _: Tensor, scale: float, height: int, width: int, *rest: int
) -> Tensor:
    pooling = Pooling(rest[1:], rois, (height, width), True)
    return pooling.gradient(grad, pooling.aligned(rois, scale, rest[0], True))


@operator("torchvision::ps_roi_pool", f"(Tensor input, {_POOLED}) -> (Tensor, Tensor)")
def _(input: Tensor, rois: Tensor, scale: float, height: int, width: int) -> tuple[Tensor, Tensor]:
    pooling = _pooling(input, rois, (height, width), True)
    return pooling.averages(input, pooling.rounded(rois, scale)), pooling.channel_mapping()


@operator("torchvision::_ps_roi_pool_backward", f"(Tensor grad, {_MAPPED}, {_IMAGES}) -> Tensor")
def _(
    grad: Tensor, rois: Tensor, _: Tensor, scale: float, height: int, width: int, *shape: int
) -> Tensor:
    pooling = Pooling(shape, rois, (height, width), True)
    return pooling.gradient(grad, pooling.rounded(rois, scale))


@operator("torchvision::roi_pool", f"(Tensor input, {_POOLED}) -> (Tensor, Tensor)")
def _(input: Tensor, rois: Tensor, scale: float, height: int, width: int) -> tuple[Tensor, Tensor]:
    """Each bin's maximum and its place in the image, or 0 and -1 for a bin outside it."""
    pooling = _pooling(input, rois, (height, width), False)
    table = pooling.table(input, -math.inf)
    results, places = pooling.new_results(table, 0), pooling.new_results(table, -1, int64)
    for numbers, rows, _ in pooling.reads(*pooling.rounded(rois, scale)):
        largest, taps = table.index_select(0, rows.flatten()).view(*rows.shape, -1).max(1)
        sources = rows.gather(1, taps)
        is_inside = sources < pooling.rows
        results.index_copy_(0, numbers, largest.where(is_inside, 0))
        places.index_copy_(0, numbers, (sources % math.prod(input.shape[2:])).where(is_inside, -1))
    return pooling.as_output(results, input.dtype), pooling.as_output(places, int32)


@operator(
    "torchvision::_roi_pool_backward",
    f"(Tensor grad, Tensor rois, Tensor argmax, {_BINS}, {_IMAGES}) -> Tensor",
)
def _(grad: Tensor, rois: Tensor, argmax: Tensor, *rest: Any) -> Tensor:
    batch, channels, height, width = shape = rest[3:]
    planes = rois[:, :1].to(int64) * channels + ops.arange(channels, device=grad.device)
    is_inside = argmax >= 0
    places = (planes[..., None, None] * (height * width) + argmax.to(int64))[is_inside]
    total = widened(grad.new_zeros(batch * channels * height * width))
    return total.index_add_(0, places, widened(grad[is_inside])).view(shape).to(grad.dtype)
