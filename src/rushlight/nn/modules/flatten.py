"""Merging and splitting dims."""

from __future__ import annotations

from typing import Any

from ..._core import Tensor
from ._layer import Layer

__all__ = ["Flatten", "Unflatten"]


class Flatten(Layer):
    """Merges a run of dims, by default all but the first."""

    _shown = "start_dim end_dim"

    def __init__(self, start_dim: int = 1, end_dim: int = -1) -> None:
        super().__init__(start_dim=start_dim, end_dim=end_dim)

    def forward(self, input: Tensor) -> Tensor:
        return input.flatten(self.start_dim, self.end_dim)


class Unflatten(Layer):
    """Splits a dim into several."""

    _shown = "dim unflattened_size"

    def __init__(self, dim: int, unflattened_size: Any) -> None:
        super().__init__(dim=dim, unflattened_size=unflattened_size)

    def forward(self, input: Tensor) -> Tensor:
        return input.unflatten(self.dim, self.unflattened_size)
