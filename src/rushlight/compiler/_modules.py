"""A compiled module."""

from __future__ import annotations

from typing import Any

from .. import nn
from .._core import call_deferring
from .._formulas.flags import Deferral
from ._wrapping import Wrapper, set_stance

_PREFIX = "_orig_mod."


class OptimizedModule(nn.Module):
    """A compiled module. It holds the original as `_orig_mod`, and has its attributes."""

    __module__ = "rushlight.compiler"
    _orig_mod: Any

    def __init__(self, mod: nn.Module, deferral: int = Deferral.COMPILED) -> None:
        super().__init__()
        self._modules["_orig_mod"] = mod
        del vars(self)["training"]
        vars(self)["_deferral"] = deferral

    def forward(self, /, *args: Any, **kwargs: Any) -> Any:
        """Call the original, hooks and all."""
        deferral = Deferral.OFF if set_stance.is_eager else self._deferral
        return call_deferring(deferral, self._modules["_orig_mod"], args, kwargs)

    def __getattr__(self, name: str) -> Any:
        original = vars(self).get("_modules", {}).get("_orig_mod")
        if original is None or name.startswith("__"):
            return super().__getattr__(name)
        return original if name == "_orig_mod" else getattr(original, name)

    def _is_own(self, name: str) -> bool:
        return (
            name in ("_orig_mod", "forward")
            or name in vars(self)
            or "_orig_mod" not in vars(self).get("_modules", ())
        )

    def __setattr__(self, name: str, value: Any) -> None:
        super().__setattr__(name, value) if self._is_own(name) else setattr(
            self._orig_mod, name, value
        )

    def __delattr__(self, name: str) -> None:
        super().__delattr__(name) if self._is_own(name) else delattr(self._orig_mod, name)

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)

    def dynamo_ctx(self, target: Any) -> Any:
        """Compile something else in the same way, as Lightning does with a module's steps."""
        return Wrapper(self._deferral)(target)

    def __dir__(self) -> list[str]:
        return sorted({*super().__dir__(), *dir(self._orig_mod)})

    def __bool__(self) -> bool:
        return True

    def __len__(self) -> int:
        return len(self._orig_mod)

    def __getitem__(self, key: Any) -> Any:
        return self._orig_mod[key]

    def _load_from_state_dict(self, state_dict: dict[str, Any], prefix: str, *rest: Any) -> None:
        """The original's own state dict loads too."""
        own = [key for key in state_dict if key.startswith(prefix)]
        if not any(key.startswith(prefix + _PREFIX) for key in own):
            for key in own:
                state_dict[prefix + _PREFIX + key[len(prefix) :]] = state_dict.pop(key)
        super()._load_from_state_dict(state_dict, prefix, *rest)
