"""Schedules that rise and fall."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial
from itertools import pairwise
from types import FunctionType
from typing import Any

from ._scheduling import LRScheduler, building_on, per_group, set_rate
from .optimizer import Optimizer


def half_cosine(start: float, end: float, progress: float) -> float:
    return end + (start - end) * (1 + math.cos(math.pi * progress)) / 2


class CosineAnnealingWarmRestarts(LRScheduler):
    """Half cosines down to `eta_min`: one of `T_0` steps, each next `T_mult` times as long."""

    def __init__(
        self,
        optimizer: Optimizer,
        T_0: int,
        T_mult: int = 1,
        eta_min: float = 0.0,
        last_epoch: int = -1,
    ) -> None:
        if not all(isinstance(count, int) and count > 0 for count in (T_0, T_mult)):
            raise ValueError(f"T_0={T_0} and T_mult={T_mult} must be positive ints")
        self.T_0, self.T_mult, self.eta_min = T_0, T_mult, eta_min
        self.T_i, self.T_cur = T_0, last_epoch  # the present cosine's length, and the steps into it
        super().__init__(optimizer, last_epoch)

    def get_lr(self) -> list[Any]:
        return [half_cosine(base, self.eta_min, self.T_cur / self.T_i) for base in self.base_lrs]

    def step(self, epoch: Any = None) -> None:
        """Move on by one step, or to `epoch`, which may be a fraction."""
        if epoch is None and self.last_epoch >= 0:
            self.last_epoch += 1
            self.T_cur += 1
            if self.T_cur >= self.T_i:
                self.T_cur, self.T_i = self.T_cur % self.T_i, self.T_i * self.T_mult
        else:
            epoch = epoch or 0
            if epoch < 0:
                raise ValueError(f"'epoch' must not be negative, but is {epoch}")
            self.last_epoch, self.T_cur, self.T_i = math.floor(epoch), epoch, self.T_0
            while self.T_cur >= self.T_i:
                self.T_cur, self.T_i = self.T_cur - self.T_i, self.T_i * self.T_mult
        self._set_rates(self.get_lr())

    _go_to = step


class _WithMomentum(LRScheduler):
    """The momentum, or Adam's first beta, moves against the rate."""

    def _prepare_momentum(
        self, optimizer: Optimizer, cycles: bool, base: Any, highest: Any, is_new: bool
    ) -> None:
        self._attach(optimizer)
        self.cycle_momentum, self.use_beta1 = cycles, "betas" in optimizer.defaults
        if cycles and not self.use_beta1 and "momentum" not in optimizer.defaults:
            raise ValueError(
                f"{type(optimizer).__name__} has no momentum; pass cycle_momentum=False"
            )
        bounds = (
            per_group("max_momentum", highest, optimizer),
            per_group("base_momentum", base, optimizer),
        )
        if cycles and is_new:
            with building_on(optimizer):
                for group, top, bottom in zip(optimizer.param_groups, *bounds):
                    group.update(max_momentum=top, base_momentum=bottom)

    def _set_momentum(self, group: dict[str, Any], value: float) -> None:
        group.update(
            {"betas": (value, *group["betas"][1:])} if self.use_beta1 else {"momentum": value}
        )


class CyclicLR(_WithMomentum):
    """Triangles between two rates (Smith, 2017). `mode` or `scale_fn` gives each its height."""

    def __init__(
        self,
        optimizer: Optimizer,
        base_lr: Any,
        max_lr: Any,
        step_size_up: int = 2000,
        step_size_down: int | None = None,
        mode: str = "triangular",
        gamma: float = 1.0,
        scale_fn: Callable[[float], float] | None = None,
        scale_mode: str = "cycle",
        cycle_momentum: bool = True,
        base_momentum: Any = 0.8,
        max_momentum: Any = 0.9,
        last_epoch: int = -1,
    ) -> None:
        if scale_fn is None and mode not in ("triangular", "triangular2", "exp_range"):
            raise ValueError(f"CyclicLR(): mode={mode!r} is unknown, and there is no 'scale_fn'")
        self._prepare_momentum(
            optimizer, cycle_momentum, base_momentum, max_momentum, last_epoch == -1
        )
        if last_epoch == -1:
            with building_on(optimizer):
                for group, rate in zip(
                    optimizer.param_groups, per_group("base_lr", base_lr, optimizer)
                ):
                    set_rate(group, rate)
        self.max_lrs, self.mode, self.gamma = per_group("max_lr", max_lr, optimizer), mode, gamma
        self.total_size = float(
            step_size_up + (step_size_up if step_size_down is None else step_size_down)
        )
        self.step_ratio, self._scale_fn_custom = step_size_up / self.total_size, scale_fn
        self.scale_mode = (
            scale_mode if scale_fn else "iterations" if mode == "exp_range" else "cycle"
        )
        if cycle_momentum:
            self.base_momentums = per_group("base_momentum", base_momentum, optimizer)
            self.max_momentums = per_group("max_momentum", max_momentum, optimizer)
        super().__init__(optimizer, last_epoch)
        self.base_lrs = per_group("base_lr", base_lr, optimizer)

    def scale_fn(self, x: float) -> float:
        """The height of the cycle, or at the step, numbered `x`."""
        return (self._scale_fn_custom or self._scale_fn_ref)(x)

    # Pickles name these, as in PyTorch.

    @staticmethod
    def _triangular_scale_fn(x: float) -> float:
        return 1.0

    @staticmethod
    def _triangular2_scale_fn(x: float) -> float:
        return 0.5 ** (x - 1)

    @staticmethod
    def _exp_range_scale_fn(gamma: float, x: float) -> float:
        return gamma**x

    @property
    def _scale_fn_ref(self) -> Any:
        height = getattr(self, f"_{self.mode}_scale_fn", None)
        return partial(self._exp_range_scale_fn, self.gamma) if self.mode == "exp_range" else height

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_scale_fn_ref": self._scale_fn_ref}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        vars(self).pop("_scale_fn_ref", None)

    def get_lr(self) -> list[Any]:
        done, phase = divmod(self.last_epoch / self.total_size, 1)
        height = (
            phase / self.step_ratio
            if phase <= self.step_ratio
            else (1 - phase) / (1 - self.step_ratio)
        )
        height *= self.scale_fn(int(done) + 1 if self.scale_mode == "cycle" else self.last_epoch)
        if self.cycle_momentum:
            for group, low, high in zip(
                self.optimizer.param_groups, self.base_momentums, self.max_momentums
            ):
                self._set_momentum(group, high - (high - low) * height)
        return [low + (high - low) * height for low, high in zip(self.base_lrs, self.max_lrs)]

    def state_dict(self) -> dict[str, Any]:
        return super().state_dict() | {"_scale_fn_custom": state_of_callable(self._scale_fn_custom)}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        restore_callable(self._scale_fn_custom, state_dict["_scale_fn_custom"])
        super().load_state_dict(state_dict | {"_scale_fn_custom": self._scale_fn_custom})


def state_of_callable(function: Any) -> dict[str, Any] | None:
    """A function is not saved, but the attributes of a callable object are."""
    return (
        None
        if isinstance(function, FunctionType)
        else getattr(function, "__dict__", None) and dict(vars(function))
    )


def restore_callable(function: Any, state: dict[str, Any] | None) -> None:
    if state:
        vars(function).update(state)


class OneCycleLR(_WithMomentum):
    """Up to `max_lr` in the share `pct_start` of the steps, then far down (Smith, 2018)."""

    def __init__(
        self,
        optimizer: Optimizer,
        max_lr: Any,
        total_steps: int | None = None,
        epochs: int | None = None,
        steps_per_epoch: int | None = None,
        pct_start: float = 0.3,
        anneal_strategy: str = "cos",
        cycle_momentum: bool = True,
        base_momentum: Any = 0.85,
        max_momentum: Any = 0.95,
        div_factor: float = 25.0,
        final_div_factor: float = 1e4,
        three_phase: bool = False,
        last_epoch: int = -1,
    ) -> None:
        total = (epochs or 0) * (steps_per_epoch or 0) if total_steps is None else total_steps
        if total < 1 or not 0 <= pct_start <= 1 or anneal_strategy not in ("cos", "linear"):
            raise ValueError(
                f"OneCycleLR(): cannot take {total} steps with pct_start={pct_start} and "
                f"anneal_strategy={anneal_strategy!r}"
            )
        self._prepare_momentum(
            optimizer, cycle_momentum, base_momentum, max_momentum, last_epoch == -1
        )
        if last_epoch == -1:
            with building_on(optimizer):
                for group, peak in zip(
                    optimizer.param_groups, per_group("max_lr", max_lr, optimizer)
                ):
                    start = peak / div_factor
                    group.update(initial_lr=start, max_lr=peak, min_lr=start / final_div_factor)
        low, rise = ("initial_lr", "max_momentum"), float(pct_start * total) - 1
        corners = [
            (0, *low),
            (rise, "max_lr", "base_momentum"),
            *[(2 * rise, *low)] * three_phase,
            (total - 1, "min_lr", low[1]),
        ]
        self._schedule_phases: list[dict[str, Any]] = [
            {
                "end_step": end[0],
                "start_lr": start[1],
                "end_lr": end[1],
                "start_momentum": start[2],
                "end_momentum": end[2],
            }
            for start, end in pairwise(corners)
        ]
        self.total_steps, self._anneal_func_type = total, anneal_strategy
        super().__init__(optimizer, last_epoch)

    def get_lr(self) -> list[Any]:
        if self.last_epoch > self.total_steps:
            raise ValueError(
                f"OneCycleLR has {self.total_steps} steps, and this is step {self.last_epoch}"
            )
        passed = [0] + [
            phase["end_step"]
            for phase in self._schedule_phases[:-1]
            if phase["end_step"] < self.last_epoch
        ]
        phase = self._schedule_phases[len(passed) - 1]
        progress = (self.last_epoch - passed[-1]) / (phase["end_step"] - passed[-1])

        def value(group: dict[str, Any], quantity: str) -> float:
            start, end = group[phase[f"start_{quantity}"]], group[phase[f"end_{quantity}"]]
            return (
                half_cosine(start, end, progress)
                if self._anneal_func_type == "cos"
                else start + (end - start) * progress
            )

        for group in self.optimizer.param_groups if self.cycle_momentum else ():
            self._set_momentum(group, value(group, "momentum"))
        return [value(group, "lr") for group in self.optimizer.param_groups]
