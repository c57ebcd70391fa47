"""Pooling."""

from __future__ import annotations

from typing import Any

from ..._base.forwarding import forwarded
from ..._core import Tensor
from .. import functional as F
from ._layer import Layer
from .utils import _ntuple

__all__ = [
    "AdaptiveAvgPool1d",
    "AdaptiveAvgPool2d",
    "AdaptiveAvgPool3d",
    "AdaptiveMaxPool1d",
    "AdaptiveMaxPool2d",
    "AdaptiveMaxPool3d",
    "AvgPool1d",
    "AvgPool2d",
    "AvgPool3d",
    "FractionalMaxPool2d",
    "FractionalMaxPool3d",
    "LPPool1d",
    "LPPool2d",
    "LPPool3d",
    "MaxPool1d",
    "MaxPool2d",
    "MaxPool3d",
    "MaxUnpool1d",
    "MaxUnpool2d",
    "MaxUnpool3d",
]


def _steps(stride: Any, kernel_size: Any) -> Any:
    """By default, windows lie side by side."""
    return kernel_size if stride is None else stride


class _PoolNd(Layer):
    _function: Any
    _rank: int


class _MaxPoolNd(_PoolNd):
    _shown = "kernel_size stride padding dilation ceil_mode"

    def __init__(
        self,
        kernel_size: Any,
        stride: Any = None,
        padding: Any = 0,
        dilation: Any = 1,
        return_indices: bool = False,
        ceil_mode: bool = False,
    ) -> None:
        super().__init__(**forwarded(locals(), stride=_steps(stride, kernel_size)))

    def forward(self, input: Tensor) -> Any:
        return self._function(
            input,
            self.kernel_size,
            self.stride,
            self.padding,
            self.dilation,
            self.ceil_mode,
            self.return_indices,
        )


class MaxPool1d(_MaxPoolNd):
    """The largest element of each window of sequences."""

    _function = F.max_pool1d


class MaxPool2d(_MaxPoolNd):
    """The largest element of each window of images."""

    _function = F.max_pool2d


class MaxPool3d(_MaxPoolNd):
    """The largest element of each window of volumes."""

    _function = F.max_pool3d


class _MaxUnpoolNd(_PoolNd):
    _shown = "kernel_size stride padding"

    def __init__(self, kernel_size: Any, stride: Any = None, padding: Any = 0) -> None:
        each = _ntuple(self._rank)
        super().__init__(
            kernel_size=each(kernel_size),
            stride=each(_steps(stride, kernel_size)),
            padding=each(padding),
        )

    def forward(self, input: Tensor, indices: Tensor, output_size: Any = None) -> Tensor:
        return self._function(
            input, indices, self.kernel_size, self.stride, self.padding, output_size
        )


class MaxUnpool1d(_MaxUnpoolNd):
    """Puts pooled elements back into sequences."""

    _rank = 1
    _function = F.max_unpool1d


class MaxUnpool2d(_MaxUnpoolNd):
    """Puts pooled elements back into images."""

    _rank = 2
    _function = F.max_unpool2d


class MaxUnpool3d(_MaxUnpoolNd):
    """Puts pooled elements back into volumes."""

    _rank = 3
    _function = F.max_unpool3d


class _AvgPoolNd(_PoolNd):
    _shown = "kernel_size stride padding"

    def __init__(
        self,
        kernel_size: Any,
        stride: Any = None,
        padding: Any = 0,
        ceil_mode: bool = False,
        count_include_pad: bool = True,
        divisor_override: Any = None,
    ) -> None:
        super().__init__(**forwarded(locals(), stride=_steps(stride, kernel_size)))

    def forward(self, input: Tensor) -> Tensor:
        return self._function(
            input,
            self.kernel_size,
            self.stride,
            self.padding,
            self.ceil_mode,
            self.count_include_pad,
            self.divisor_override,
        )


class AvgPool1d(_AvgPoolNd):
    """The mean of each window of sequences."""

    _function = F.avg_pool1d
    divisor_override = None  # which one pickled by PyTorch lacks

    def __init__(
        self,
        kernel_size: Any,
        stride: Any = None,
        padding: Any = 0,
        ceil_mode: bool = False,
        count_include_pad: bool = True,
    ) -> None:
        each = _ntuple(1)
        steps = each(_steps(stride, kernel_size))
        super().__init__(each(kernel_size), steps, each(padding), ceil_mode, count_include_pad)


class AvgPool2d(_AvgPoolNd):
    """The mean of each window of images."""

    _function = F.avg_pool2d


class AvgPool3d(_AvgPoolNd):
    """The mean of each window of volumes."""

    _function = F.avg_pool3d


class _LPPoolNd(_PoolNd):
    _shown = "norm_type kernel_size stride ceil_mode"

    def __init__(
        self, norm_type: float, kernel_size: Any, stride: Any = None, ceil_mode: bool = False
    ) -> None:
        super().__init__(
            norm_type=norm_type, kernel_size=kernel_size, stride=stride, ceil_mode=ceil_mode
        )

    def forward(self, input: Tensor) -> Tensor:
        return self._function(input, self.norm_type, self.kernel_size, self.stride, self.ceil_mode)


class LPPool1d(_LPPoolNd):
    """The norm of each window of sequences."""

    _function = F.lp_pool1d


class LPPool2d(_LPPoolNd):
    """The norm of each window of images."""

    _function = F.lp_pool2d


class LPPool3d(_LPPoolNd):
    """The norm of each window of volumes."""

    _function = F.lp_pool3d


class _AdaptiveMaxPoolNd(_PoolNd):
    _shown = "output_size"

    def __init__(self, output_size: Any, return_indices: bool = False) -> None:
        super().__init__(output_size=output_size, return_indices=return_indices)

    def forward(self, input: Tensor) -> Any:
        return self._function(input, self.output_size, self.return_indices)


class AdaptiveMaxPool1d(_AdaptiveMaxPoolNd):
    """The largest element in each of a set number of bins of sequences."""

    _function = F.adaptive_max_pool1d


class AdaptiveMaxPool2d(_AdaptiveMaxPoolNd):
    """The largest element in each of a set number of bins of images."""

    _function = F.adaptive_max_pool2d


class AdaptiveMaxPool3d(_AdaptiveMaxPoolNd):
    """The largest element in each of a set number of bins of volumes."""

    _function = F.adaptive_max_pool3d


class _AdaptiveAvgPoolNd(_PoolNd):
    _shown = "output_size"

    def __init__(self, output_size: Any) -> None:
        super().__init__(output_size=output_size)

    def forward(self, input: Tensor) -> Tensor:
        return self._function(input, self.output_size)


class AdaptiveAvgPool1d(_AdaptiveAvgPoolNd):
    """The mean of each of a set number of bins of sequences."""

    _function = F.adaptive_avg_pool1d


class AdaptiveAvgPool2d(_AdaptiveAvgPoolNd):
    """The mean of each of a set number of bins of images."""

    _function = F.adaptive_avg_pool2d


class AdaptiveAvgPool3d(_AdaptiveAvgPoolNd):
    """The mean of each of a set number of bins of volumes."""

    _function = F.adaptive_avg_pool3d


class _FractionalMaxPoolNd(_PoolNd):
    def __init__(
        self,
        kernel_size: Any,
        output_size: Any = None,
        output_ratio: Any = None,
        return_indices: bool = False,
        _random_samples: Tensor | None = None,
    ) -> None:
        name, each = type(self).__name__, _ntuple(self._rank)
        if (output_size is None) == (output_ratio is None):
            raise ValueError(f"{name}(): give exactly one of 'output_size' and 'output_ratio'")
        if output_ratio is not None and not all(0 < ratio < 1 for ratio in each(output_ratio)):
            raise ValueError(f"{name}(): output_ratio={output_ratio} must lie between 0 and 1")
        super().__init__(
            kernel_size=each(kernel_size),
            output_size=output_size and each(output_size),
            output_ratio=output_ratio and each(output_ratio),
            return_indices=return_indices,
        )
        self.register_buffer("_random_samples", _random_samples)

    def forward(self, input: Tensor) -> Any:
        return self._function(
            input,
            self.kernel_size,
            self.output_size,
            self.output_ratio,
            self.return_indices,
            self._random_samples,
        )


class FractionalMaxPool2d(_FractionalMaxPoolNd):
    """Max pooling at random steps, of images."""

    _rank = 2
    _function = F.fractional_max_pool2d


class FractionalMaxPool3d(_FractionalMaxPoolNd):
    """Max pooling at random steps, of volumes."""

    _rank = 3
    _function = F.fractional_max_pool3d
