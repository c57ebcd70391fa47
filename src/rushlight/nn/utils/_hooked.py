"""The older weight and spectral normalisation, which recompute a weight before each call."""

from __future__ import annotations

from typing import Any

from ..._core import Tensor
from ..parameter import Parameter
from .parametrizations import as_matrix, norm_except, output_dim, power_iterate, random_directions


class _Recomputed:
    """A forward pre-hook that sets `name` from the tensors whose names add `suffixes` to it."""

    suffixes: tuple[str, ...]

    def __init__(self, name: str, **settings: Any) -> None:
        self.name, self.settings = name, settings

    def compute(self, *parts: Any, is_training: bool) -> Tensor:
        raise NotImplementedError

    def value(self, module: Any, is_training: bool = False) -> Tensor:
        return self.compute(
            *[getattr(module, self.name + suffix) for suffix in self.suffixes],
            is_training=is_training,
        )

    def __call__(self, module: Any, inputs: object) -> None:
        setattr(module, self.name, self.value(module, module.training))

    def install(self, module: Any, *parts: Tensor) -> Any:
        if self.name not in module._parameters:
            raise RuntimeError(f"{self.name!r} is not a parameter; it may be normalised already")
        delattr(module, self.name)
        for suffix, part in zip(self.suffixes, parts):
            (module.register_parameter if isinstance(part, Parameter) else module.register_buffer)(
                self.name + suffix, part
            )
        module.register_forward_pre_hook(self)
        return module

    @classmethod
    def remove(cls, module: Any, name: str) -> Any:
        for key, hook in module._forward_pre_hooks.items():
            if isinstance(hook, cls) and hook.name == name:
                setattr(module, name, Parameter(hook.value(module)))
                for suffix in cls.suffixes:
                    delattr(module, name + suffix)
                del module._forward_pre_hooks[key]
                return module
        raise ValueError(f"{name!r} of {type(module).__name__} has no {cls.__name__}")


class WeightNorm(_Recomputed):
    suffixes = ("_g", "_v")

    def compute(self, *parts: Any, is_training: bool) -> Tensor:
        length, direction = parts
        return direction * (length / norm_except(direction, self.settings["dim"]))


class SpectralNorm(_Recomputed):
    suffixes = ("_orig", "_u", "_v")

    def compute(self, *parts: Any, is_training: bool) -> Tensor:
        weight, left, right = parts
        matrix = as_matrix(weight, self.settings["dim"])
        power_iterate(
            matrix.T, right, left, self.settings["count"] * is_training, self.settings["eps"]
        )
        return weight / left.clone().dot(matrix @ right.clone())


def weight_norm(module: Any, name: str = "weight", dim: int | None = 0) -> Any:
    """As parametrizations.weight_norm(), with the parameters `name_g` and `name_v`."""
    weight, hook = getattr(module, name).detach(), WeightNorm(name, dim=-1 if dim is None else dim)
    hook.install(module, Parameter(norm_except(weight, hook.settings["dim"])), Parameter(weight))
    hook(module, ())
    return module


def spectral_norm(
    module: Any,
    name: str = "weight",
    n_power_iterations: int = 1,
    eps: float = 1e-12,
    dim: int | None = None,
) -> Any:
    """As parametrizations.spectral_norm(), with `name_orig`, `name_u` and `name_v`."""
    if n_power_iterations < 1:
        raise ValueError(f"n_power_iterations must be positive, but is {n_power_iterations}")
    weight, dim = getattr(module, name), output_dim(module, dim)
    hook = SpectralNorm(name, dim=dim, count=n_power_iterations, eps=eps)
    hook.install(module, weight, *random_directions(as_matrix(weight, dim), eps))
    setattr(module, name, weight.data)  # so that an initialiser still reaches the original
    return module


def remove_weight_norm(module: Any, name: str = "weight") -> Any:
    """Make the weight a plain parameter again, with its present value."""
    return WeightNorm.remove(module, name)


def remove_spectral_norm(module: Any, name: str = "weight") -> Any:
    """Make the weight a plain parameter again, with its present value."""
    return SpectralNorm.remove(module, name)
