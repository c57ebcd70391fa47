"""Mixing groups of channels."""

from __future__ import annotations

from ..._core import Tensor
from .. import functional as F
from ._layer import Layer

__all__ = ["ChannelShuffle"]


class ChannelShuffle(Layer):
    """functional.channel_shuffle() as a layer."""

    _shown = "groups"

    def __init__(self, groups: int) -> None:
        super().__init__(groups=groups)

    def forward(self, input: Tensor) -> Tensor:
        return F.channel_shuffle(input, self.groups)
