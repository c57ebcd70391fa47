"""The older spectral normalisation, by a hook."""

from __future__ import annotations

from typing import Any

from ..._core import Tensor
from ._hooked import Recomputed
from .parametrizations import (
    as_matrix,
    check_iterations,
    output_dim,
    power_iterate,
    random_directions,
)

__all__ = ["SpectralNorm", "remove_spectral_norm", "spectral_norm"]


class SpectralNorm(Recomputed):
    """The hook of spectral_norm()."""

    suffixes = ("_orig", "_u", "_v")

    def __init__(
        self, name: str = "weight", n_power_iterations: int = 1, dim: int = 0, eps: float = 1e-12
    ) -> None:
        check_iterations(n_power_iterations)
        self.name, self.n_power_iterations, self.dim, self.eps = name, n_power_iterations, dim, eps

    def compute_weight(self, module: Any, is_training: bool = False) -> Tensor:
        weight, left, right = self.parts(module)
        matrix = as_matrix(weight, self.dim)
        if is_training:  # unlike the parametrisation, this moves the right vector first
            power_iterate(matrix.T, right, left, self.n_power_iterations, self.eps)
        # Copies, since a second call may move the vectors before backward runs.
        return weight / left.clone().dot(matrix @ right.clone())


class SpectralNormStateDictHook:
    """A model that PyTorch pickled has this hook, which notes the version of its tensors."""

    def __init__(self, fn: SpectralNorm) -> None:
        self.fn = fn

    def __call__(self, module: Any, state: Any, prefix: str, metadata: dict[str, Any]) -> None:
        metadata.setdefault("spectral_norm", {})[f"{self.fn.name}.version"] = 1


class SpectralNormLoadStateDictPreHook:
    """And this one, for states from before 1.0, which have the weight and no right vector."""

    def __init__(self, fn: SpectralNorm) -> None:
        self.fn = fn

    def __call__(self, state: dict[str, Tensor], prefix: str, *others: Any) -> None:
        key = prefix + self.fn.name
        if {key, f"{key}_orig", f"{key}_u"} <= state.keys() and f"{key}_v" not in state:
            original, left = state[f"{key}_orig"].detach(), state[f"{key}_u"]
            matrix, scaled = as_matrix(original, self.fn.dim), state.pop(key)
            norm = (original * scaled).sum() / scaled.square().sum()  # an estimate may be negative
            right = matrix.pinverse() @ left
            state[f"{key}_v"] = right * (norm / left.dot(matrix @ right))


def spectral_norm(
    module: Any,
    name: str = "weight",
    n_power_iterations: int = 1,
    eps: float = 1e-12,
    dim: int | None = None,
) -> Any:
    """As parametrizations.spectral_norm(), with `name_orig`, `name_u` and `name_v`."""
    weight = getattr(module, name)
    hook = SpectralNorm(name, n_power_iterations, output_dim(module, dim), eps)
    hook.install(module, weight, *random_directions(as_matrix(weight, hook.dim), eps))
    setattr(module, name, weight.data)  # so that an initialiser still reaches the original
    return module


def remove_spectral_norm(module: Any, name: str = "weight") -> Any:
    """Make the weight a plain parameter again, with its present value."""
    return SpectralNorm.uninstall(module, name)
