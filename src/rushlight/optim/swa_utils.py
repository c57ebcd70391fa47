"""Averages of a model's weights over the steps of training."""

from __future__ import annotations

import copy
import itertools
import math
from collections.abc import Callable, Iterable
from typing import Any

from .._core import Tensor
from .._tensor.construction import tensor
from ..autograd.grad_mode import no_grad
from ..nn.modules.batchnorm import _BatchNorm
from ..nn.modules.module import Module
from ._scheduling import LRScheduler, per_group
from .optimizer import Optimizer

__all__ = [
    "SWALR",
    "AveragedModel",
    "get_ema_avg_fn",
    "get_ema_multi_avg_fn",
    "get_swa_avg_fn",
    "get_swa_multi_avg_fn",
    "update_bn",
]
# Each is given the averages, the new values, and how many those averages hold.
Average = Callable[[Tensor, Tensor, Any], Tensor]
AverageInPlace = Callable[[list[Tensor], list[Tensor], Any], None]


def _check_decay(decay: float) -> None:
    if not 0 <= decay <= 1:
        raise ValueError(f"the decay must lie in [0, 1], but is {decay}")


def _move_towards(averages: list[Tensor], values: list[Tensor], share: float) -> None:
    with no_grad():
        for average, value in zip(averages, values):
            if average.is_floating_point() or average.is_complex():
                average.lerp_(value, share)
            else:
                average.copy_(average.double().lerp(value.double(), share))


def get_ema_multi_avg_fn(decay: float = 0.999) -> AverageInPlace:
    """A `multi_avg_fn` for an exponential moving average."""
    _check_decay(decay)
    return lambda averages, values, count: _move_towards(averages, values, 1 - decay)


def get_swa_multi_avg_fn() -> AverageInPlace:
    """A `multi_avg_fn` for the plain mean."""
    return lambda averages, values, count: _move_towards(averages, values, 1 / (int(count) + 1))


def get_ema_avg_fn(decay: float = 0.999) -> Average:
    """An `avg_fn` for an exponential moving average."""
    _check_decay(decay)
    return no_grad()(lambda average, value, count: decay * average + (1 - decay) * value)


def get_swa_avg_fn() -> Average:
    """An `avg_fn` for the plain mean."""
    return no_grad()(lambda average, value, count: average + (value - average) / (count + 1))


class AveragedModel(Module):
    """A copy of `model`, as `module`, whose parameters are the mean of those that it was shown.

    `avg_fn` or `multi_avg_fn` gives another average. Buffers are averaged if `use_buffers` is set,
    and otherwise follow the model's.
    """

    n_averaged: Tensor

    def __init__(
        self,
        model: Module,
        device: Any = None,
        avg_fn: Average | None = None,
        multi_avg_fn: AverageInPlace | None = None,
        use_buffers: bool = False,
    ) -> None:
        super().__init__()
        if avg_fn is not None and multi_avg_fn is not None:
            raise AssertionError("AveragedModel(): give avg_fn or multi_avg_fn, not both")
        self.module = copy.deepcopy(model)
        if device is not None:
            self.module.to(device)
        self.register_buffer("n_averaged", tensor(0, device=device))
        self.avg_fn, self.multi_avg_fn, self.use_buffers = avg_fn, multi_avg_fn, use_buffers

    def forward(self, *args: Any, **kwargs: Any) -> Any:
        return self.module(*args, **kwargs)

    def _averaged(self, model: Module) -> list[Tensor]:
        buffers = model.buffers() if self.use_buffers else ()
        return [each.detach() for each in itertools.chain(model.parameters(), buffers)]

    def update_parameters(self, model: Module) -> None:
        """Take the model's present values into the average."""
        averages = self._averaged(self.module)
        values = [new.to(old.device) for old, new in zip(averages, self._averaged(model))]
        if self.n_averaged == 0:
            for average, value in zip(averages, values):
                average.copy_(value)
        elif self.multi_avg_fn is not None:
            groups: dict[object, list[tuple[Tensor, Tensor]]] = {}
            for pair in zip(averages, values):
                groups.setdefault((pair[0].device, pair[0].dtype), []).append(pair)
            for pairs in groups.values():
                old, new = map(list, zip(*pairs))
                self.multi_avg_fn(old, new, self.n_averaged.to(old[0].device))
        else:
            combine = self.avg_fn or get_swa_avg_fn()
            for average, value in zip(averages, values):
                average.copy_(combine(average, value, self.n_averaged.to(average.device)))
        if not self.use_buffers:
            for own, given in zip(self.module.buffers(), model.buffers()):
                own.detach().copy_(given.detach())
        self.n_averaged += 1


@no_grad()
def update_bn(loader: Iterable[Any], model: Module, device: Any = None) -> None:
    """Find the statistics of the model's batch normalisations anew, in one pass over `loader`."""
    momenta = {layer: layer.momentum for layer in model.modules() if isinstance(layer, _BatchNorm)}
    if not momenta:
        return
    was_training = model.training
    try:
        model.train()
        for layer in momenta:
            layer.reset_running_stats()
            layer.momentum = None
        for batch in loader:
            input = batch[0] if isinstance(batch, (list, tuple)) else batch
            model(input if device is None else input.to(device))
    finally:
        for layer, momentum in momenta.items():
            layer.momentum = momentum
        model.train(was_training)


class SWALR(LRScheduler):
    """Brings each rate to `swa_lr` in `anneal_epochs` steps, by "cos" or "linear", and holds it."""

    def __init__(
        self,
        optimizer: Optimizer,
        swa_lr: Any,
        anneal_epochs: int = 10,
        anneal_strategy: str = "cos",
        last_epoch: int = -1,
    ) -> None:
        if anneal_strategy not in ("cos", "linear"):
            raise ValueError(f"anneal_strategy must be 'cos' or 'linear', not {anneal_strategy!r}")
        if not isinstance(anneal_epochs, int) or anneal_epochs < 0:
            raise ValueError(f"anneal_epochs must be an int from 0 up, not {anneal_epochs!r}")
        for group, rate in zip(optimizer.param_groups, per_group("swa_lr", swa_lr, optimizer)):
            group["swa_lr"] = rate
        self._anneal_strategy, self.anneal_epochs = anneal_strategy, anneal_epochs
        super().__init__(optimizer, last_epoch)

    def _remaining(self, step: int) -> float:
        """The share of the way to `swa_lr` that is left after so many steps."""
        time = min(max(step / max(self.anneal_epochs, 1), 0), 1)
        return 1 - time if self._anneal_strategy == "linear" else (1 + math.cos(math.pi * time)) / 2

    def get_lr(self) -> list[Any]:
        step = max(self._step_count - 1, int(self.anneal_epochs == 0))
        before = self._remaining(step - 1)
        kept = self._remaining(step) / before if before else 0
        groups = self.optimizer.param_groups
        return [group["swa_lr"] * (1 - kept) + group["lr"] * kept for group in groups]
