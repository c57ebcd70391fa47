"""The one loop of the optimizers that update each parameter by itself."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from .. import _core
from .._base.dtypes import computed_in, float32, float64
from .._base.settings import changed
from .._core import Tensor
from .._dispatch.layers import needs_gradient
from .._tensor.functions import tensor, view_as_real, zeros_like
from ..autograd import enable_grad
from ..autograd._saved import saved_tensors_hooks
from .optimizer import Optimizer, ParamsT

Group = dict[str, Any]
State = dict[str, Any]

_UPDATING = changed((_core.grad_enabled, False), (_core.casts, None))
_NOT_NEGATIVE = [
    "lr",
    "eps",
    "weight_decay",
    "momentum",
    "alpha",
    "rho",
    "lr_decay",
    "momentum_decay",
    "initial_accumulator_value",
]


@contextmanager
def _differentiably() -> Iterator[None]:
    """The rules write over their own intermediates, so nodes keep copies."""
    copying = saved_tensors_hooks(Tensor.clone, lambda kept: kept)
    with changed((_core.grad_enabled, True), (_core.casts, None)), copying:
        yield


def number(value: float) -> Tensor:
    """A number in the state. It stays on the CPU, so that reading it never waits for a GPU."""
    return tensor(
        value, dtype=float64 if _core.default_dtype() is float64 else float32, device="cpu"
    )


def widened(tensor: Tensor) -> Tensor:
    return tensor.to(computed_in(tensor.dtype))


def wide_zeros_like(parameter: Tensor) -> Tensor:
    """In 16 bits, small squares would round to zero and running means would stop moving."""
    return zeros_like(parameter, dtype=computed_in(parameter.dtype))


def with_decay(grad: Tensor, parameter: Tensor, group: Group) -> Tensor:
    """The gradient with the L2 penalty's. A decoupled decay shrinks the parameter instead."""
    grad = widened(grad)
    if not (decay := group["weight_decay"]):
        return grad
    if group.get("decoupled_weight_decay"):
        parameter.mul_(1 - group["lr"] * decay)
        return grad
    return grad.add(parameter, alpha=decay)


def check_no_decay(group: Group) -> None:
    if decay := group["weight_decay"]:
        raise RuntimeError(f"step(): weight_decay={decay} would make a sparse gradient dense")


@contextmanager
def touched_by(grad: Tensor, *tensors: Tensor) -> Iterator[list[Tensor]]:
    """A sparse gradient's values, and the tensors' own there, which are then written back."""
    grad = grad.to_sparse_coo().coalesce()
    indices, values = grad.indices(), grad.values()
    places = tuple(indices)
    has_rows = len(places) == 1  # as for an embedding
    parts = [whole.index_select(0, places[0]) if has_rows else whole[places] for whole in tensors]
    yield [view_as_real(x) if x.is_complex() else x for x in (widened(values), *parts)]
    for whole, part in zip(tensors, parts):
        if has_rows:
            whole.index_copy_(0, places[0], part)
        else:
            whole[places] = part


def accumulate_square(average: Tensor, values: Tensor, kept: float) -> Tensor:
    return average.mul_(kept).addcmul_(values, values, value=1 - kept)


class Stepwise(Optimizer):
    """A subclass names its state, which starts as zeros, and gives the rule for one parameter.

    `foreach` and `fused` choose among PyTorch's implementations of a rule, and here there is one.
    """

    _has_wide_state = True

    def __init__(self, params: ParamsT, **settings: Any) -> None:
        bounds = [(name, settings[name], math.inf) for name in _NOT_NEGATIVE if name in settings]
        for name, values, limit in [*bounds, ("betas", settings.get("betas", ()), 1)]:
            if not all(
                x is None or 0 <= x < limit
                for x in (values if isinstance(values, (tuple, list)) else [values])
            ):
                raise ValueError(f"{type(self).__name__}(): {name}={values} is not in [0, {limit})")
        if settings.get("capturable"):
            raise NotImplementedError(
                f"{type(self).__name__}(): capturable=True is not implemented"
            )
        super().__init__(params, settings)

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        for entry in self.state.values():  # a pickled optimizer may hold 16-bit state
            if isinstance(entry, dict):
                entry.update(
                    {name: widened(x) for name, x in entry.items() if isinstance(x, Tensor)}
                )

    def _buffer_names(self, group: Group) -> list[str]:
        return []

    def _new_state(self, parameter: Tensor, group: Group) -> State:
        return {name: wide_zeros_like(parameter) for name in self._buffer_names(group)}

    def _update(
        self, parameter: Tensor, grad: Tensor, state: State, group: Group, step: float
    ) -> None:
        """`step` counts from 1. Complex tensors come as pairs of real numbers."""
        raise NotImplementedError

    def _update_sparsely(self, parameter: Tensor, grad: Tensor, group: Group) -> None:
        raise RuntimeError(
            f"{type(self).__name__} does not take sparse gradients; use SparseAdam, Adagrad or SGD"
        )

    def _state_of(self, parameter: Tensor, group: Group) -> tuple[State, float]:
        """The state, and the number of the step that is now due."""
        state = self.state[parameter]
        if not state:
            state.update(step=number(0.0), **self._new_state(parameter, group))
        elif not isinstance(state["step"], Tensor):  # as PyTorch saved it before 1.12
            state["step"] = number(state["step"])
        return state, state["step"].add_(1).item()

    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        """Update each parameter that has a gradient. Returns the loss, if `closure` computes it."""
        loss = None
        if closure is not None:
            with enable_grad():
                loss = closure()
        with _differentiably() if self.defaults.get("differentiable") else _UPDATING:
            for group in self.param_groups:
                self._update_group(group)
        return loss

    def _update_group(self, group: Group) -> None:
        if isinstance(group["lr"], Tensor) and not needs_gradient(group["lr"]):
            group = group | {"lr": group["lr"].item()}
        for parameter in group["params"]:
            if (grad := parameter.grad) is None:
                continue
            if grad.is_sparse or grad.is_sparse_csr:
                self._update_sparsely(parameter, -grad if group.get("maximize") else grad, group)
                continue
            state, step = self._state_of(parameter, group)
            if parameter.dtype.is_complex:
                parameter, grad = view_as_real(parameter), view_as_real(grad.resolve_conj())
                state = {
                    name: view_as_real(x) if x.is_complex() else x for name, x in state.items()
                }
            self._update(parameter, -grad if group.get("maximize") else grad, state, group, step)
