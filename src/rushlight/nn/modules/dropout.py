"""Dropout, which acts only in training."""

from __future__ import annotations

from typing import Any

from ..._core import Tensor
from .. import functional as F
from ._layer import Layer

__all__ = ["AlphaDropout", "Dropout", "Dropout1d", "Dropout2d", "Dropout3d", "FeatureAlphaDropout"]


class _DropoutNd(Layer):
    _shown = "p inplace"
    _function: Any

    def __init__(self, p: float = 0.5, inplace: bool = False) -> None:
        if not 0 <= p <= 1:
            raise ValueError(f"{type(self).__name__}(): 'p' must be from 0 to 1, but is {p}")
        super().__init__(p=p, inplace=inplace)

    def forward(self, input: Tensor) -> Tensor:
        return self._function(input, self.p, self.training, self.inplace)


class Dropout(_DropoutNd):
    """functional.dropout() as a layer."""

    _function = F.dropout


class Dropout1d(_DropoutNd):
    """functional.dropout1d() as a layer."""

    _function = F.dropout1d


class Dropout2d(_DropoutNd):
    """functional.dropout2d() as a layer."""

    _function = F.dropout2d


class Dropout3d(_DropoutNd):
    """functional.dropout3d() as a layer."""

    _function = F.dropout3d


class AlphaDropout(_DropoutNd):
    """functional.alpha_dropout() as a layer."""

    _function = F.alpha_dropout


class FeatureAlphaDropout(_DropoutNd):
    """functional.feature_alpha_dropout() as a layer."""

    _function = F.feature_alpha_dropout
