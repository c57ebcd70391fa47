"""What the older weight and spectral normalisation share: a weight recomputed before each call."""

from __future__ import annotations

from typing import Any

from ..._core import Tensor
from ..modules._calls import RecomputingHook
from ..parameter import Parameter
from .parametrize import register_like


class Recomputed(RecomputingHook):
    """A forward pre-hook that sets `name` from the tensors whose names add `suffixes` to it."""

    suffixes: tuple[str, ...]

    def compute_weight(self, module: Any, is_training: bool = False) -> Tensor:
        raise NotImplementedError

    def parts(self, module: Any) -> list[Tensor]:
        return [getattr(module, self.name + suffix) for suffix in self.suffixes]

    def __call__(self, module: Any, inputs: object) -> None:
        setattr(module, self.name, self.compute_weight(module, module.training))

    def install(self, module: Any, *parts: Tensor) -> None:
        if self.name not in module._parameters:
            raise RuntimeError(f"{self.name!r} is not a parameter; it may be normalised already")
        delattr(module, self.name)
        for suffix, part in zip(self.suffixes, parts):
            register_like(module, self.name + suffix, part)
        module.register_forward_pre_hook(self)

    @classmethod
    def uninstall(cls, module: Any, name: str) -> Any:
        for key, hook in module._forward_pre_hooks.items():
            if isinstance(hook, cls) and hook.name == name:
                setattr(module, name, Parameter(hook.compute_weight(module)))
                for suffix in cls.suffixes:
                    delattr(module, name + suffix)
                del module._forward_pre_hooks[key]
                return module
        raise ValueError(f"{name!r} of {type(module).__name__} has no {cls.__name__}")
