"""The older weight normalisation, by a hook."""

from __future__ import annotations

from typing import Any

from ..._core import Tensor
from ..parameter import Parameter
from ._hooked import Recomputed
from .parametrizations import norm_except

__all__ = ["WeightNorm", "remove_weight_norm", "weight_norm"]


class WeightNorm(Recomputed):
    """The hook of weight_norm()."""

    suffixes = ("_g", "_v")

    def __init__(self, name: str, dim: int | None) -> None:
        self.name, self.dim = name, -1 if dim is None else dim

    def compute_weight(self, module: Any, is_training: bool = False) -> Tensor:
        length, direction = self.parts(module)
        return direction * (length / norm_except(direction, self.dim))


def weight_norm(module: Any, name: str = "weight", dim: int | None = 0) -> Any:
    """As parametrizations.weight_norm(), with the parameters `name_g` and `name_v`."""
    weight, hook = getattr(module, name).detach(), WeightNorm(name, dim)
    hook.install(module, Parameter(norm_except(weight, hook.dim)), Parameter(weight))
    hook(module, ())
    return module


def remove_weight_norm(module: Any, name: str = "weight") -> Any:
    """Make the weight a plain parameter again, with its present value."""
    return WeightNorm.uninstall(module, name)
