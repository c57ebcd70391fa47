"""Instance normalisation."""

from __future__ import annotations

from typing import Any

from ..._core import Tensor
from .. import functional as F
from ._layer import check_dims
from .batchnorm import _NormBase

__all__ = ["InstanceNorm1d", "InstanceNorm2d", "InstanceNorm3d"]


class _InstanceNorm(_NormBase):
    _rank: int

    def __init__(
        self,
        num_features: int,
        eps: float = 1e-5,
        momentum: float | None = 0.1,
        affine: bool = False,
        track_running_stats: bool = False,
        device: Any = None,
        dtype: Any = None,
        *,
        bias: bool = True,
    ) -> None:
        super().__init__(
            num_features, eps, momentum, affine, track_running_stats, device, dtype, bias=bias
        )

    def forward(self, input: Tensor) -> Tensor:
        check_dims(self, input, self._rank + 1, self._rank + 2)
        if input.ndim == self._rank + 1:
            return _InstanceNorm.forward(self, input.unsqueeze(0)).squeeze(0)
        if self.affine and input.size(1) != self.num_features:
            raise ValueError(
                f"expected {self.num_features} channels, but the shape is {list(input.shape)}"
            )
        measures = self.training or not self.track_running_stats
        return F.instance_norm(
            input,
            self.running_mean,
            self.running_var,
            self.weight,
            self.bias,
            measures,
            self.momentum or 0.0,
            self.eps,
        )


class InstanceNorm1d(_InstanceNorm):
    """Standardises each channel of each of some sequences."""

    _rank = 1


class InstanceNorm2d(_InstanceNorm):
    """Standardises each channel of each of some images."""

    _rank = 2


class InstanceNorm3d(_InstanceNorm):
    """Standardises each channel of each of some volumes."""

    _rank = 3
