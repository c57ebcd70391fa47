"""The kernels for a convolution that filters each channel by itself."""

from __future__ import annotations

import math

from ..._core import launch
from ..._dispatch.annotations import Ints, Tensor
from ._common import has_kernels
from ._windows import Sliding

_FEWEST_CHANNELS = 8  # that are worth the lanes of a vector
# The kernel stages whole spans, gaps and all.
_LARGEST_SPAN, _LONGEST_STRIDE = 8192, 8


def suits_depthwise(input: Tensor, output: Tensor, sliding: Sliding, groups: int) -> bool:
    return (
        input.size(1) == output.size(1) == groups >= _FEWEST_CHANNELS
        and input.ndim <= 4
        and has_kernels(input)
        and min(input.numel(), output.numel()) > 0
        and math.prod(sliding.spans()) <= _LARGEST_SPAN
        and max(sliding.stride) <= _LONGEST_STRIDE
    )


def _launch(
    kernel: str, tensors: list[Tensor], bias: Tensor | None, sliding: Sliding, spacing: Ints
) -> None:
    if len(spacing) == 1:
        tensors = [x.unsqueeze(-2) for x in tensors]
    given = zip((1, 0, 1, 1), (*sliding[1:], spacing))
    settings = [number for absent, pair in given for number in (absent, *pair)[-2:]]
    launch(kernel, *tensors, *[bias] * (bias is not None), *settings)


def convolve_depthwise(
    result: Tensor, input: Tensor, weight: Tensor, bias: Tensor | None, sliding: Sliding
) -> None:
    ones = (1,) * len(sliding.kernel)
    _launch("depthwise_convolve", [result, input, weight.squeeze(1)], bias, sliding, ones)


def spread_depthwise(
    result: Tensor, input: Tensor, weight: Tensor, bias: Tensor | None, sliding: Sliding
) -> None:
    """A convolution by the turned filters, of an input that is spaced by the stride."""
    turned = weight.squeeze(1)[(..., *[slice(None, None, -1)] * len(sliding.kernel))]
    margins = tuple(span - 1 - margin for span, margin in zip(sliding.spans(), sliding.padding))
    dense = sliding._replace(stride=(1,) * len(margins), padding=margins)
    _launch("depthwise_convolve", [result, input, turned], bias, dense, sliding.stride)


def correlate_depthwise(result: Tensor, input: Tensor, output: Tensor, sliding: Sliding) -> None:
    ones = (1,) * len(sliding.kernel)
    _launch("depthwise_correlate", [result.squeeze(1), input, output], None, sliding, ones)
