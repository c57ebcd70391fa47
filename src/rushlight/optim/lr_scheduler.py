"""Schedules for the learning rate.

Most scale the present rate, so that they combine with each other and with changes made by hand.
"""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterable
from typing import Any

from .._base.stored_names import publish
from ._cycles import (
    CosineAnnealingWarmRestarts,
    CyclicLR,
    OneCycleLR,
    half_cosine,
    restore_callable,
    state_of_callable,
)
from ._scheduling import EPOCH_DEPRECATION_WARNING as EPOCH_DEPRECATION_WARNING
from ._scheduling import ChainedScheduler, LRScheduler, SequentialLR, per_group
from .optimizer import Optimizer

__all__ = [
    "ChainedScheduler",
    "ConstantLR",
    "CosineAnnealingLR",
    "CosineAnnealingWarmRestarts",
    "CyclicLR",
    "ExponentialLR",
    "LRScheduler",
    "LambdaLR",
    "LinearLR",
    "MultiStepLR",
    "MultiplicativeLR",
    "OneCycleLR",
    "PolynomialLR",
    "ReduceLROnPlateau",
    "SequentialLR",
    "StepLR",
]
publish(globals())
_LRScheduler = LRScheduler


class _Scaled(LRScheduler):
    """The first rate times a function of the step."""

    # Whether building it with `last_epoch` scales for the step after. PyTorch's differ in this.
    _scales_on_resuming = False

    def _factor(self, step: int) -> float:
        raise NotImplementedError

    def _ratio(self, step: int) -> float:
        """Of the factor to the one before."""
        before = self._factor(step - 1)
        return self._factor(step) / before if before else 1

    def get_lr(self) -> list[Any]:
        if self.last_epoch == 0:
            ratio = self._factor(0)
        elif self._is_initial and not self._scales_on_resuming:
            ratio = 1
        else:
            ratio = self._ratio(self.last_epoch)
        return [rate * ratio for rate in self._rates()]

    def _get_closed_form_lr(self) -> list[Any]:
        return [base * self._factor(self.last_epoch) for base in self.base_lrs]


class StepLR(_Scaled):
    """Scales by `gamma` every `step_size` steps."""

    _scales_on_resuming = True

    def __init__(
        self, optimizer: Optimizer, step_size: int, gamma: float = 0.1, last_epoch: int = -1
    ) -> None:
        self.step_size, self.gamma = step_size, gamma
        super().__init__(optimizer, last_epoch)

    def _factor(self, step: int) -> float:
        return self.gamma ** (step // self.step_size)

    def _ratio(self, step: int) -> float:
        return 1 if step % self.step_size else self.gamma


class MultiStepLR(_Scaled):
    """Scales by `gamma` at each of the steps `milestones`."""

    _scales_on_resuming = True

    def __init__(
        self,
        optimizer: Optimizer,
        milestones: Iterable[int],
        gamma: float = 0.1,
        last_epoch: int = -1,
    ) -> None:
        self.milestones, self.gamma = Counter(milestones), gamma
        super().__init__(optimizer, last_epoch)

    def _factor(self, step: int) -> float:
        return self.gamma ** sum(milestone <= step for milestone in self.milestones.elements())

    def _ratio(self, step: int) -> float:
        return self.gamma ** self.milestones[step]


class ExponentialLR(_Scaled):
    """Scales by `gamma` at every step."""

    def __init__(self, optimizer: Optimizer, gamma: float, last_epoch: int = -1) -> None:
        self.gamma = gamma
        super().__init__(optimizer, last_epoch)

    def _factor(self, step: int) -> float:
        return self.gamma**step

    def _ratio(self, step: int) -> float:
        return self.gamma


class ConstantLR(_Scaled):
    """Scales by `factor` for the first `total_iters` steps."""

    _scales_on_resuming = True

    def __init__(
        self,
        optimizer: Optimizer,
        factor: float = 1 / 3,
        total_iters: int = 5,
        last_epoch: int = -1,
    ) -> None:
        if not 0 <= factor <= 1:
            raise ValueError(f"ConstantLR(): 'factor' must be from 0 to 1, but is {factor}")
        self.factor, self.total_iters = factor, total_iters
        super().__init__(optimizer, last_epoch)

    def _factor(self, step: int) -> float:
        return self.factor if step < self.total_iters else 1


class LinearLR(_Scaled):
    """A factor that moves evenly from `start_factor` to `end_factor`, in `total_iters` steps."""

    def __init__(
        self,
        optimizer: Optimizer,
        start_factor: float = 1 / 3,
        end_factor: float = 1.0,
        total_iters: int = 5,
        last_epoch: int = -1,
    ) -> None:
        if not (0 < start_factor <= 1 and 0 <= end_factor <= 1):
            raise ValueError(
                f"LinearLR(): start_factor={start_factor} must be in (0, 1], and "
                f"end_factor={end_factor} in [0, 1]"
            )
        self.start_factor, self.end_factor, self.total_iters = start_factor, end_factor, total_iters
        super().__init__(optimizer, last_epoch)

    def _factor(self, step: int) -> float:
        progress = min(step, self.total_iters) / (self.total_iters or 1)
        return self.start_factor + (self.end_factor - self.start_factor) * progress


class PolynomialLR(_Scaled):
    """Falls to zero in `total_iters` steps, as the share that is left to the `power`."""

    def __init__(
        self, optimizer: Optimizer, total_iters: int = 5, power: float = 1.0, last_epoch: int = -1
    ) -> None:
        self.total_iters, self.power = total_iters, power
        super().__init__(optimizer, last_epoch)

    def _factor(self, step: int) -> float:
        return max(1 - step / self.total_iters, 0) ** self.power if self.total_iters else 1


class CosineAnnealingLR(LRScheduler):
    """Half a cosine down to `eta_min` in `T_max` steps, and then up again."""

    def __init__(
        self, optimizer: Optimizer, T_max: int, eta_min: float = 0.0, last_epoch: int = -1
    ) -> None:
        self.T_max, self.eta_min = T_max, eta_min
        super().__init__(optimizer, last_epoch)

    def get_lr(self) -> list[Any]:
        if self._is_initial:
            return self._rates()
        floor, step = self.eta_min, self.last_epoch
        before, now = (half_cosine(1, 0, at / self.T_max) for at in (step - 1, step))
        if (step - 1 - self.T_max) % (2 * self.T_max) == 0:  # no factor leads up from the floor
            return [rate + (base - floor) * now for rate, base in zip(self._rates(), self.base_lrs)]
        return [floor + (rate - floor) * now / before for rate in self._rates()]

    def _get_closed_form_lr(self) -> list[Any]:
        return [
            half_cosine(base, self.eta_min, self.last_epoch / self.T_max) for base in self.base_lrs
        ]


class _ByFunction(LRScheduler):
    def __init__(self, optimizer: Optimizer, lr_lambda: Any, last_epoch: int = -1) -> None:
        self.lr_lambdas = per_group("lr_lambda", lr_lambda, optimizer)
        super().__init__(optimizer, last_epoch)

    def state_dict(self) -> dict[str, Any]:
        return super().state_dict() | {"lr_lambdas": list(map(state_of_callable, self.lr_lambdas))}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        for function, state in zip(self.lr_lambdas, state_dict["lr_lambdas"]):
            restore_callable(function, state)
        super().load_state_dict(state_dict | {"lr_lambdas": self.lr_lambdas})


class LambdaLR(_ByFunction):
    """The first rate times `lr_lambda(step)`."""

    def get_lr(self) -> list[Any]:
        return [
            base * factor(self.last_epoch) for base, factor in zip(self.base_lrs, self.lr_lambdas)
        ]


class MultiplicativeLR(_ByFunction):
    """Scales by `lr_lambda(step)` at every step."""

    def get_lr(self) -> list[Any]:
        pairs = zip(self._rates(), self.lr_lambdas)
        return [
            rate if self._is_initial else rate * factor(self.last_epoch) for rate, factor in pairs
        ]


class ReduceLROnPlateau(LRScheduler):
    """Scales by `factor` when the metric given to step() has not improved for `patience` steps."""

    def __init__(
        self,
        optimizer: Optimizer,
        mode: str = "min",
        factor: float = 0.1,
        patience: int = 10,
        threshold: float = 1e-4,
        threshold_mode: str = "rel",
        cooldown: int = 0,
        min_lr: Any = 0,
        eps: float = 1e-8,
    ) -> None:
        if factor >= 1 or mode not in ("min", "max") or threshold_mode not in ("rel", "abs"):
            raise ValueError(
                f"ReduceLROnPlateau(): cannot take factor={factor}, mode={mode!r} and "
                f"threshold_mode={threshold_mode!r}"
            )
        self._attach(optimizer)
        self.mode, self.threshold, self.threshold_mode = mode, threshold, threshold_mode
        self.factor, self.patience, self.cooldown, self.eps = factor, patience, cooldown, eps
        self.min_lrs = per_group("min_lr", min_lr, optimizer)
        self.default_min_lr = None if isinstance(min_lr, (list, tuple)) else min_lr
        self.best = self.mode_worse = math.inf if mode == "min" else -math.inf
        self.last_epoch = self.cooldown_counter = self.num_bad_epochs = 0
        self._last_lr = self._rates()

    @property
    def in_cooldown(self) -> bool:
        return self.cooldown_counter > 0

    def _is_better(self, metric: float) -> bool:
        sign = -1 if self.mode == "min" else 1
        is_relative = self.threshold_mode == "rel"
        bar = (
            self.best * (1 + sign * self.threshold)
            if is_relative
            else self.best + sign * self.threshold
        )
        return sign * metric > sign * bar

    def step(self, metrics: Any, epoch: int | None = None) -> None:  # type: ignore[override]
        """Take one more measurement."""
        self.last_epoch, rates = self.last_epoch + 1 if epoch is None else epoch, self._rates()
        if is_better := self._is_better(metric := float(metrics)):
            self.best = metric
        self.num_bad_epochs = 0 if is_better or self.in_cooldown else self.num_bad_epochs + 1
        self.cooldown_counter -= self.in_cooldown
        if self.num_bad_epochs > self.patience:
            self.cooldown_counter, self.num_bad_epochs = self.cooldown, 0
            floors = (
                self.min_lrs
                if len(self.min_lrs) == len(rates) or self.default_min_lr is None
                else self.default_min_lr
            )
            lowered = map(
                max,
                [float(rate) * self.factor for rate in rates],
                per_group("min_lr", floors, self.optimizer),
            )
            rates = [new if old - new > self.eps else old for old, new in zip(rates, lowered)]
        self._set_rates(rates)
