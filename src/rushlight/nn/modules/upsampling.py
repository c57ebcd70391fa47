"""Resizing."""

from __future__ import annotations

from typing import Any

from ..._base.forwarding import forwarded
from ..._core import Tensor
from .. import functional as F
from ._layer import Layer

__all__ = ["Upsample", "UpsamplingBilinear2d", "UpsamplingNearest2d"]


class Upsample(Layer):
    """functional.interpolate() as a layer."""

    _shown = "size?None scale_factor?None mode'"

    def __init__(
        self,
        size: Any = None,
        scale_factor: Any = None,
        mode: str = "nearest",
        align_corners: bool | None = None,
        recompute_scale_factor: bool | None = None,
    ) -> None:
        if scale_factor is not None:
            scale_factor = (
                tuple(map(float, scale_factor))
                if isinstance(scale_factor, (tuple, list))
                else float(scale_factor)
            )
        super().__init__(**forwarded(locals()))

    def forward(self, input: Tensor) -> Tensor:
        return F.interpolate(
            input,
            self.size,
            self.scale_factor,
            self.mode,
            self.align_corners,
            self.recompute_scale_factor,
        )


class UpsamplingNearest2d(Upsample):
    """Upsample by the nearest element."""

    def __init__(self, size: Any = None, scale_factor: Any = None) -> None:
        super().__init__(size, scale_factor, "nearest")


class UpsamplingBilinear2d(Upsample):
    """Bilinear Upsample, with the corners aligned."""

    def __init__(self, size: Any = None, scale_factor: Any = None) -> None:
        super().__init__(size, scale_factor, "bilinear", True)
