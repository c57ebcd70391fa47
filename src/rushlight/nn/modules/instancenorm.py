"""Instance normalisation."""

from __future__ import annotations

from typing import Any

from ..._base.checks import warn
from ..._core import Tensor
from .. import functional as F
from ._layer import check_dims
from .batchnorm import _LazyNormBase, _NormBase

__all__ = [
    "InstanceNorm1d",
    "InstanceNorm2d",
    "InstanceNorm3d",
    "LazyInstanceNorm1d",
    "LazyInstanceNorm2d",
    "LazyInstanceNorm3d",
]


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

    def _get_no_batch_dim(self) -> int:
        return self._rank + 1

    def forward(self, input: Tensor) -> Tensor:
        check_dims(self, input, self._rank + 1, self._rank + 2)
        if input.ndim == self._rank + 1:
            return _InstanceNorm.forward(self, input.unsqueeze(0)).squeeze(0)
        if input.size(1) != self.num_features:
            found = f"the input has {input.size(1)} channels, but num_features={self.num_features}"
            if self.affine:
                raise ValueError(found)
            warn(f"{found}, which is not used because affine=False")
        return F.instance_norm(
            input,
            self.running_mean,
            self.running_var,
            self.weight,
            self.bias,
            use_input_stats=self.training or not self.track_running_stats,
            momentum=self.momentum or 0.0,
            eps=self.eps,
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


class _LazyInstanceNorm(_LazyNormBase):
    """As in PyTorch, these are affine and keep running moments by default."""

    def _size_of(self, input: Tensor) -> int:
        check_dims(self, input, self._rank + 1, self._rank + 2)
        return input.size(-self._rank - 1)


class LazyInstanceNorm1d(_LazyInstanceNorm, InstanceNorm1d):
    """An InstanceNorm1d that counts the channels of its first input."""

    cls_to_become = InstanceNorm1d


class LazyInstanceNorm2d(_LazyInstanceNorm, InstanceNorm2d):
    """An InstanceNorm2d that counts the channels of its first input."""

    cls_to_become = InstanceNorm2d


class LazyInstanceNorm3d(_LazyInstanceNorm, InstanceNorm3d):
    """An InstanceNorm3d that counts the channels of its first input."""

    cls_to_become = InstanceNorm3d
