"""The base of the learning rate schedulers, and those that are made of others."""

from __future__ import annotations

import bisect
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from .._base.checks import warn
from .._core import Tensor
from .optimizer import Optimizer

EPOCH_DEPRECATION_WARNING = "passing 'epoch' to lr_scheduler.step() is deprecated"


def per_group(name: str, value: Any, optimizer: Optimizer) -> list[Any]:
    count = len(optimizer.param_groups)
    if not isinstance(value, (list, tuple)):
        return [value] * count
    if len(value) != count:
        raise ValueError(f"'{name}' has {len(value)} values for {count} parameter groups")
    return list(value)


def _copied(rate: Any) -> Any:
    return rate.clone() if isinstance(rate, Tensor) else rate


def set_rate(group: dict[str, Any], rate: Any) -> None:
    if isinstance(group["lr"], Tensor):
        group["lr"].fill_(float(rate))
    else:
        group["lr"] = rate


_SCHEDULED = (
    "lr",
    "momentum",
    "betas",
    "initial_lr",
    "max_lr",
    "min_lr",
    "max_momentum",
    "base_momentum",
)


def _scheduled(groups: Sequence[dict[str, Any]]) -> list[dict[str, Any]]:
    return [
        {name: _copied(group[name]) for name in _SCHEDULED if name in group} for group in groups
    ]


class _Restart:
    """What building schedulers did to an optimizer that was already under way.

    Each takes its first step when it is built. If it then loads a state, the run was being resumed,
    and that step is taken back. Settings that were loaded or set by hand meanwhile are left alone.
    """

    def __init__(self, optimizer: Optimizer) -> None:
        self.groups = list(optimizer.param_groups)
        self.was_under_way = all("initial_lr" in group for group in self.groups)
        self.before = self.after = _scheduled(self.groups)

    def is_latest_change(self, optimizer: Optimizer) -> bool:
        is_same = list(map(id, self.groups)) == list(map(id, optimizer.param_groups))
        return is_same and _scheduled(self.groups) == self.after

    def undo(self, optimizer: Optimizer) -> None:
        if self.was_under_way and self.is_latest_change(optimizer):
            for group, settings in zip(self.groups, self.before):
                set_rate(group, settings["lr"])
                group.update(settings, lr=group["lr"])


@contextmanager
def building_on(optimizer: Optimizer) -> Iterator[None]:
    """Around whatever a scheduler's constructor does to the optimizer."""
    restart = vars(optimizer).get("_restart")
    if restart is None or not restart.is_latest_change(optimizer):
        restart = vars(optimizer)["_restart"] = _Restart(optimizer)
    yield
    restart.after = _scheduled(restart.groups)


class LRScheduler:
    """Sets an optimizer's learning rates at each step(). A subclass defines get_lr().

    Call step() after the optimizer's. The attributes have the names that PyTorch saves.
    """

    _get_lr_called_within_step = _is_initial = False
    _unsaved: tuple[str, ...] = ("optimizer",)

    def __init__(self, optimizer: Optimizer, last_epoch: int = -1) -> None:
        self._attach(optimizer)
        for number, group in enumerate(optimizer.param_groups):
            if last_epoch != -1 and "initial_lr" not in group:
                raise KeyError(
                    f"last_epoch={last_epoch} resumes, but group {number} has no 'initial_lr'"
                )
        with building_on(optimizer):
            for group in optimizer.param_groups:
                group.setdefault("initial_lr", _copied(group["lr"]))
            self.base_lrs = [_copied(group["initial_lr"]) for group in optimizer.param_groups]
            self.last_epoch = last_epoch
            self._initial_step()

    def _attach(self, optimizer: Optimizer) -> None:
        if not isinstance(optimizer, Optimizer):
            raise TypeError(f"{type(optimizer).__name__} is not an Optimizer")
        self.optimizer = optimizer

    def _initial_step(self) -> None:
        self._step_count, self._is_initial = 0, True
        self.step()
        self._is_initial = False

    def _rates(self) -> list[Any]:
        return [_copied(group["lr"]) for group in self.optimizer.param_groups]

    def _set_rates(self, rates: Sequence[Any]) -> None:
        groups = self.optimizer.param_groups
        if len(rates := list(rates)) != len(groups):
            raise ValueError(
                f"{type(self).__name__} has rates for {len(rates)} of {len(groups)} parameter "
                "groups"
            )
        for group, rate in zip(groups, rates):
            set_rate(group, rate)
        self._last_lr = self._rates()

    def get_lr(self) -> list[Any]:
        """The rates for the step `last_epoch`. Only step() should ask."""
        raise NotImplementedError(f"{type(self).__name__} does not define get_lr()")

    def get_last_lr(self) -> list[Any]:
        """The rates that were last set."""
        return self._last_lr

    def _go_to(self, epoch: Any) -> None:
        """To the next step, or by the schedule's own formula to `epoch`."""
        self._step_count += 1
        self.last_epoch = self.last_epoch + 1 if epoch is None else epoch
        self._get_lr_called_within_step = True
        rates = (
            self.get_lr() if epoch is None else getattr(self, "_get_closed_form_lr", self.get_lr)()
        )
        self._get_lr_called_within_step = False
        self._set_rates(rates)

    def step(self, epoch: Any = None) -> None:
        """Move on by one step. Jumping to `epoch` is deprecated."""
        if (
            self._step_count == 1
            and not getattr(self.optimizer, "optimizer", self.optimizer)._opt_called
        ):
            warn("lr_scheduler.step() came before optimizer.step(), so the first rate is skipped")
        if epoch is not None:
            warn(EPOCH_DEPRECATION_WARNING)
        self._go_to(epoch)

    def state_dict(self) -> dict[str, Any]:
        """Everything but the optimizer."""
        return {name: value for name, value in vars(self).items() if name not in self._unsaved}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        """Take over a state_dict(). The rates come with the optimizer's, loaded before or after."""
        vars(self).update(state_dict)
        if restart := vars(self.optimizer).pop("_restart", None):
            restart.undo(self.optimizer)


class _Combined(LRScheduler):
    def __init__(self, optimizer: Optimizer, schedulers: Sequence[LRScheduler]) -> None:
        self._attach(optimizer)
        for scheduler in schedulers:
            if scheduler.optimizer is not optimizer or hasattr(scheduler, "patience"):
                raise ValueError(
                    f"{type(scheduler).__name__} needs a metric, or belongs to another optimizer"
                )
        self._schedulers = list(schedulers)

    def state_dict(self) -> dict[str, Any]:
        return super().state_dict() | {
            "_schedulers": [part.state_dict() for part in self._schedulers]
        }

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        for part, state in zip(self._schedulers, state_dict["_schedulers"], strict=True):
            part.load_state_dict(state)
        super().load_state_dict(state_dict | {"_schedulers": self._schedulers})


class ChainedScheduler(_Combined):
    """Steps several schedulers together, so that their factors multiply."""

    def __init__(
        self, schedulers: Sequence[LRScheduler], optimizer: Optimizer | None = None
    ) -> None:
        if not schedulers:
            raise ValueError("ChainedScheduler(): 'schedulers' is empty")
        super().__init__(optimizer or schedulers[0].optimizer, schedulers)
        self._last_lr = self._rates()

    def _initial_step(self) -> None:
        for scheduler in self._schedulers:
            scheduler._initial_step()

    def _go_to(self, epoch: Any) -> None:
        self._set_rates([group["initial_lr"] for group in self.optimizer.param_groups])
        self._initial_step()

    def step(self) -> None:  # type: ignore[override]
        for scheduler in self._schedulers:
            scheduler.step()
        self._last_lr = self._rates()


class SequentialLR(_Combined):
    """Follows each scheduler in turn, changing over at the steps `milestones`."""

    def __init__(
        self,
        optimizer: Optimizer,
        schedulers: Sequence[LRScheduler],
        milestones: Sequence[int],
        last_epoch: int = -1,
    ) -> None:
        if len(milestones) != len(schedulers) - 1:
            raise ValueError(
                f"SequentialLR(): {len(schedulers)} schedulers cannot have {len(milestones)} "
                "milestones"
            )
        super().__init__(optimizer, schedulers)
        self._milestones, self.last_epoch = milestones, last_epoch + 1
        # Each scheduler took a first step when it was built, and only the first one's is to count.
        waiting = list(schedulers)
        for scheduler in waiting:
            waiting += getattr(scheduler, "_schedulers", ())
            if not isinstance(scheduler, _Combined):
                scheduler.last_epoch -= 1
        with building_on(optimizer):
            self._set_rates([group["initial_lr"] for group in optimizer.param_groups])
            self._initial_step()

    def _initial_step(self) -> None:
        self._due_at(0)._initial_step()
        self._last_lr = self._rates()

    def _due_at(self, step: int) -> LRScheduler:
        return self._schedulers[bisect.bisect_right(self._milestones, step)]

    def _go_to(self, epoch: Any) -> None:
        """Only ever to 0, as a SequentialLR around this one starts it."""
        self.last_epoch = epoch
        self._due_at(epoch)._go_to(epoch)

    def step(self) -> None:  # type: ignore[override]
        self.last_epoch += 1
        current = self._due_at(self.last_epoch)
        if self.last_epoch in self._milestones:
            current._go_to(0)
        else:
            current.step()
        self._last_lr = self._rates()
