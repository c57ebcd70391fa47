"""Scaling the loss, so that small gradients survive in float16."""

from __future__ import annotations

import math
from collections import defaultdict
from typing import Any

from .._base.checks import warn
from .._base.dtypes import float16, float32, float64
from .._core import Tensor
from .._tensor.functions import stack, tensor
from .autocast_mode import _has_gpu

# The attributes under which a pickle holds the keys of the state_dict().
_STORED_AS = {
    "scale": "_init_scale",
    "growth_factor": "_growth_factor",
    "backoff_factor": "_backoff_factor",
    "growth_interval": "_growth_interval",
    "_growth_tracker": "_init_growth_tracker",
}


def _in_float32(scale: float) -> float:
    """The loss is scaled in float32, so this is what the gradients are to be divided by."""
    return tensor(scale, dtype=float64, device="cpu").float().item()


def _refresh_per_optimizer_state() -> dict[str, Any]:
    """A pickled scaler names it, as the factory of a table that only PyTorch's class fills."""
    return {}


class GradScaler:
    """Call scale(loss).backward(), step(optimizer) and update().

    A step whose gradients overflowed is skipped, and the scale shrinks by `backoff_factor`. After
    `growth_interval` good steps it grows by `growth_factor`.
    """

    def __init__(
        self,
        device: str = "cuda",
        init_scale: float = 2.0**16,
        growth_factor: float = 2.0,
        backoff_factor: float = 0.5,
        growth_interval: int = 2000,
        enabled: bool = True,
    ) -> None:
        if enabled and device == "cuda" and not _has_gpu():
            warn("GradScaler is off, because CUDA is not available")
            enabled = False
        if enabled and not backoff_factor < 1 < growth_factor:
            raise AssertionError(
                f"backoff_factor={backoff_factor} must be below 1, and "
                f"growth_factor={growth_factor} above"
            )
        self._device, self._enabled = device, enabled
        self._state: dict[str, Any] = {
            "scale": init_scale,
            "growth_factor": growth_factor,
            "backoff_factor": backoff_factor,
            "growth_interval": growth_interval,
            "_growth_tracker": 0,
        }
        # Since the last update(): whose gradients are finite, and who stepped, by optimizer.
        self._is_finite: dict[int, bool] = {}
        self._stepped: set[int] = set()

    def __getstate__(self) -> dict[str, Any]:
        """With the attributes that PyTorch's class has between steps."""
        return vars(self) | {
            **{stored: self._state[key] for key, stored in _STORED_AS.items()},
            "_scale": None,
            "_growth_tracker": None,
            "_per_optimizer_states": defaultdict(_refresh_per_optimizer_state),
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        own = vars(self)
        own.update({"_device": "cuda", "_is_finite": {}, "_stepped": set(), **state})
        for unused in ("_scale", "_growth_tracker", "_per_optimizer_states"):
            own.pop(unused, None)
        # PyTorch's scaler has no settings while it is off, and version 0.1 stored only `_state`.
        settings = {key: own.pop(stored) for key, stored in _STORED_AS.items() if stored in own}
        self._state = own.get("_state", GradScaler(enabled=False)._state) | settings

    def scale(self, outputs: Any) -> Any:
        """A loss, or a list or tuple of them, times the scale."""
        if not self._enabled:
            return outputs
        if isinstance(outputs, Tensor):
            return outputs * tensor(self.get_scale(), dtype=float32, device="cpu")
        return type(outputs)(map(self.scale, outputs))

    def unscale_(self, optimizer: Any) -> None:
        """Divide an optimizer's gradients by the scale now, as clipping them needs."""
        if not self._enabled:
            return
        if id(optimizer) in self._is_finite:
            raise RuntimeError(
                "unscale_() or step() has already been called on this optimizer since the last "
                "update()"
            )
        grads = [
            x.grad.detach()
            for group in optimizer.param_groups
            for x in group["params"]
            if x.grad is not None
        ]
        if any(grad.dtype is float16 for grad in grads):
            raise ValueError(
                "Attempting to unscale FP16 gradients. Keep the parameters in float32."
            )
        grads = [grad._values() if grad.is_sparse else grad for grad in grads]
        checks = [
            grad.mul_(1 / self.get_scale()).isfinite().all().to(grads[0].device) for grad in grads
        ]
        self._is_finite[id(optimizer)] = not checks or bool(stack(checks).all())

    def step(self, optimizer: Any, *args: Any, **kwargs: Any) -> Any:
        """optimizer.step() on the unscaled gradients, unless one is not finite."""
        if not self._enabled:
            return optimizer.step(*args, **kwargs)
        if "closure" in kwargs or id(optimizer) in self._stepped:
            raise RuntimeError(
                "step() takes no closure, and is called once between calls of update()"
            )
        if id(optimizer) not in self._is_finite:
            self.unscale_(optimizer)
        self._stepped.add(id(optimizer))
        return optimizer.step(*args, **kwargs) if self._is_finite[id(optimizer)] else None

    def update(self, new_scale: float | Tensor | None = None) -> None:
        """Adjust the scale for the next step, or set it."""
        state = self._state
        if new_scale is not None:
            state["scale"] = float(new_scale)
        elif self._enabled and not self._is_finite:
            raise AssertionError("update() must follow step() or unscale_()")
        elif not all(self._is_finite.values()):
            shrunk = _in_float32(state["scale"] * state["backoff_factor"])
            state.update(scale=shrunk, _growth_tracker=0)
        else:
            state["_growth_tracker"] = (state["_growth_tracker"] + 1) % state["growth_interval"]
            grown = _in_float32(state["scale"] * state["growth_factor"])
            if state["_growth_tracker"] == 0 and math.isfinite(grown):
                state["scale"] = grown
        self._is_finite, self._stepped = {}, set()

    def is_enabled(self) -> bool:
        """Whether anything is scaled."""
        return self._enabled

    def get_scale(self) -> float:
        """The present scale."""
        return self._state["scale"] if self._enabled else 1.0

    def state_dict(self) -> dict[str, Any]:
        """The scale and the settings; nothing if scaling is off."""
        return dict(self._state) if self._enabled else {}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        """Take over a state_dict()."""
        if self._enabled and not state_dict:
            raise RuntimeError("the state is empty, so it came from a GradScaler that was off")
        self._state.update(state_dict)


def _add_accessors(setting: str) -> None:
    setattr(GradScaler, f"get_{setting}", lambda self: self._state[setting])
    setattr(GradScaler, f"set_{setting}", lambda self, value: self._state.update({setting: value}))


for _setting in ("growth_factor", "backoff_factor", "growth_interval"):
    _add_accessors(_setting)
