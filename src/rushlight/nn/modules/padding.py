"""Padding."""

from __future__ import annotations

from typing import Any

from ..._core import Tensor
from .. import functional as F
from ._layer import Layer
from .utils import _ntuple

__all__ = [
    "CircularPad1d",
    "CircularPad2d",
    "CircularPad3d",
    "ConstantPad1d",
    "ConstantPad2d",
    "ConstantPad3d",
    "ReflectionPad1d",
    "ReflectionPad2d",
    "ReflectionPad3d",
    "ReplicationPad1d",
    "ReplicationPad2d",
    "ReplicationPad3d",
    "ZeroPad1d",
    "ZeroPad2d",
    "ZeroPad3d",
]


class _PadNd(Layer):
    _shown = "*padding"
    _rank: int
    _mode = "constant"
    value: float | None = None

    def __init__(self, padding: Any) -> None:
        super().__init__(padding=_ntuple(2 * self._rank)(padding))

    def forward(self, input: Tensor) -> Tensor:
        return F.pad(input, self.padding, self._mode, self.value)


class _ConstantPadNd(_PadNd):
    _shown = "padding value"

    def __init__(self, padding: Any, value: float) -> None:
        super().__init__(padding)
        self.value = value


class ConstantPad1d(_ConstantPadNd):
    """A constant around sequences."""

    _rank = 1


class ConstantPad2d(_ConstantPadNd):
    """A constant around images."""

    _rank = 2


class ConstantPad3d(_ConstantPadNd):
    """A constant around volumes."""

    _rank = 3


class ReflectionPad1d(_PadNd):
    """Mirrored margins around sequences."""

    _mode, _rank = "reflect", 1


class ReflectionPad2d(_PadNd):
    """Mirrored margins around images."""

    _mode, _rank = "reflect", 2


class ReflectionPad3d(_PadNd):
    """Mirrored margins around volumes."""

    _mode, _rank = "reflect", 3


class ReplicationPad1d(_PadNd):
    """Repeated edges around sequences."""

    _mode, _rank = "replicate", 1


class ReplicationPad2d(_PadNd):
    """Repeated edges around images."""

    _mode, _rank = "replicate", 2


class ReplicationPad3d(_PadNd):
    """Repeated edges around volumes."""

    _mode, _rank = "replicate", 3


class CircularPad1d(_PadNd):
    """Wrapped margins around sequences."""

    _mode, _rank = "circular", 1


class CircularPad2d(_PadNd):
    """Wrapped margins around images."""

    _mode, _rank = "circular", 2


class CircularPad3d(_PadNd):
    """Wrapped margins around volumes."""

    _mode, _rank = "circular", 3


class ZeroPad1d(ConstantPad1d):
    """Zeros around sequences."""

    _shown = "*padding"

    def __init__(self, padding: Any) -> None:
        super().__init__(padding, 0.0)


class ZeroPad2d(ConstantPad2d):
    """Zeros around images."""

    _shown = "*padding"

    def __init__(self, padding: Any) -> None:
        super().__init__(padding, 0.0)


class ZeroPad3d(ConstantPad3d):
    """Zeros around volumes."""

    _shown = "*padding"

    def __init__(self, padding: Any) -> None:
        super().__init__(padding, 0.0)
