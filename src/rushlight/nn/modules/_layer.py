"""What the built-in layers share."""

from __future__ import annotations

import math
from typing import Any

from ..._core import Tensor
from ..._tensor.functions import empty
from .. import init
from ..parameter import Parameter
from .module import Module


class Layer(Module):
    """A module whose settings are plain attributes, of which `_shown` lists those to print.

    In that list a name prints as name=value, or with a `*` before it as the value alone. After
    `name?` comes a default that is not printed. `name!` asks whether a part exists, and `name'`
    quotes a text.

    A subclass needs an __init__() of its own, or it would accept any keyword.
    """

    _shown = ""
    # What the class computes, and PyTorch's class expects among an instance's pickled attributes.
    _also_stored: tuple[str, ...] = ()

    def __init__(self, **settings: Any) -> None:
        super().__init__()
        for name, value in settings.items():
            setattr(self, name, value)

    def __getstate__(self) -> dict[str, Any]:
        return super().__getstate__() | {name: getattr(self, name) for name in self._also_stored}

    def _add_weight(
        self, name: str, shape: Any, is_wanted: object, device: Any, dtype: Any
    ) -> None:
        self.register_parameter(
            name, Parameter(empty(shape, device=device, dtype=dtype)) if is_wanted else None
        )

    def extra_repr(self) -> str:
        words = []
        for entry in self._shown.split():
            name, _, default = entry.strip("*!'").partition("?")
            value = getattr(self, name)
            if entry.endswith("!"):
                value = value is not None
            text = repr(value) if entry.endswith("'") else str(value)
            if text != default:
                words.append(text if entry.startswith("*") else f"{name}={text}")
        return ", ".join(words)


class Affine(Layer):
    """A normalisation's scale and shift."""

    def _add_affine(
        self, shape: Any, has_weight: bool, has_bias: bool, device: Any, dtype: Any
    ) -> None:
        self._add_weight("weight", shape, has_weight, device, dtype)
        self._add_weight("bias", shape, has_weight and has_bias, device, dtype)
        self.reset_parameters()

    def reset_parameters(self) -> None:
        if self.weight is not None:
            init.ones_(self.weight)
        if self.bias is not None:
            init.zeros_(self.bias)


def reset_uniformly(layer: Module, width: int) -> None:
    """Draw every parameter evenly from within 1 / sqrt(width) of zero."""
    bound = 1 / math.sqrt(width) if width else 0
    for parameter in layer.parameters():
        init.uniform_(parameter, -bound, bound)


def check_dims(layer: Module, input: Tensor, *allowed: int) -> None:
    if input.ndim not in allowed:
        counts = " or ".join(f"{count}D" for count in allowed)
        raise ValueError(
            f"{type(layer).__name__} expected {counts} input, but got the shape {list(input.shape)}"
        )
