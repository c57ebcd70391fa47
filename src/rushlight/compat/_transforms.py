"""What libraries ask about the transforms of `func` that are running."""

from __future__ import annotations

import enum
from typing import NamedTuple

from .._core import Tensor
from .._dispatch.layers import Transform, nested, transforms
from .._formulas.flags import Manner

TransformType = enum.Enum("TransformType", "Torch Vmap Grad Jvp Functionalize", start=0)


class Interpreter(NamedTuple):
    layer: Transform
    number: int

    def key(self) -> TransformType:
        if self.layer.manner & Manner.BATCHES:
            return TransformType.Vmap
        return TransformType.Jvp if self.layer.pushes_tangents else TransformType.Grad

    def level(self) -> int:
        return self.number


def interpreters() -> list[Interpreter] | None:
    """From the outermost in."""
    return [Interpreter(layer, n) for n, layer in enumerate(reversed(transforms()), 1)] or None


def is_wrapped(tensor: Tensor) -> bool:
    return next(nested(tensor))[1] is not None


def is_batch(tensor: Tensor) -> bool:
    return (layer := next(nested(tensor))[1]) is not None and bool(layer.manner & Manner.BATCHES)


def unwrapped(tensor: Tensor) -> Tensor:
    if (layer := next(nested(tensor))[1]) is None:
        raise RuntimeError("get_unwrapped(): the tensor is no transform's wrapper")
    return layer.content(tensor)
