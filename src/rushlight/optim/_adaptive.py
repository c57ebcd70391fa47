"""Optimizers that give each element a step size of its own."""

from __future__ import annotations

import math
from typing import Any

from .._base.forwarding import forwarded
from .._base.limits import finfo
from .._core import Tensor
from .._tensor import functions as ops
from ._stepwise import (
    Group,
    State,
    Stepwise,
    accumulate_square,
    check_no_decay,
    number,
    touched_by,
    wide_zeros_like,
    widened,
    with_decay,
)
from .optimizer import ParamsT


def _filled_like(parameter: Tensor, value: float) -> Tensor:
    return wide_zeros_like(parameter).fill_(
        complex(value, value) if parameter.is_complex() else value
    )


class Adagrad(Stepwise):
    """Divides by the root of the sum of all squared gradients (Duchi et al., 2011)."""

    def __init__(
        self,
        params: ParamsT,
        lr: Any = 1e-2,
        lr_decay: float = 0,
        weight_decay: float = 0,
        initial_accumulator_value: float = 0,
        eps: float = 1e-10,
        foreach: bool | None = None,
        *,
        maximize: bool = False,
        differentiable: bool = False,
        fused: bool | None = None,
    ) -> None:
        super().__init__(**forwarded(locals()))
        # Made now, and not at the first step, so that share_memory() can come before any.
        for group in self.param_groups:
            for parameter in group["params"]:
                self.state[parameter] = {"step": number(0.0), **self._new_state(parameter, group)}

    def _new_state(self, parameter: Tensor, group: Group) -> State:
        # As in PyTorch, a group cannot have its own.
        return {"sum": _filled_like(parameter, self.defaults["initial_accumulator_value"])}

    def share_memory(self) -> None:
        """Move the sums to memory that other processes can share."""
        for state in self.state.values():
            state["sum"].share_memory_()

    def _update(
        self, parameter: Tensor, grad: Tensor, state: State, group: Group, step: float
    ) -> None:
        grad = with_decay(grad, parameter, group)
        rate = group["lr"] / (1 + (step - 1) * group["lr_decay"])
        parameter.addcdiv_(
            grad, state["sum"].addcmul_(grad, grad).sqrt().add_(group["eps"]), value=-rate
        )

    def _update_sparsely(self, parameter: Tensor, grad: Tensor, group: Group) -> None:
        check_no_decay(group)
        state, step = self._state_of(parameter, group)
        with touched_by(grad, parameter, state["sum"]) as (values, part, total):
            self._update(part, values, {"sum": total}, group, step)


class Adadelta(Stepwise):
    """Scales by the recent steps' size over the recent gradients' (Zeiler, 2012)."""

    def __init__(
        self,
        params: ParamsT,
        lr: Any = 1.0,
        rho: float = 0.9,
        eps: float = 1e-6,
        weight_decay: float = 0,
        foreach: bool | None = None,
        *,
        capturable: bool = False,
        maximize: bool = False,
        differentiable: bool = False,
    ) -> None:
        if rho > 1:
            raise ValueError(f"Adadelta(): rho={rho} is above 1")
        super().__init__(**forwarded(locals()))

    def _buffer_names(self, group: Group) -> list[str]:
        return ["square_avg", "acc_delta"]

    def _update(
        self, parameter: Tensor, grad: Tensor, state: State, group: Group, step: float
    ) -> None:
        grad, kept, eps = with_decay(grad, parameter, group), group["rho"], group["eps"]
        ratio = (state["acc_delta"] + eps).div_(
            accumulate_square(state["square_avg"], grad, kept) + eps
        )
        change = ratio.sqrt_().mul_(grad)
        accumulate_square(state["acc_delta"], change, kept)
        parameter.sub_(change, alpha=group["lr"])


class RMSprop(Stepwise):
    """Divides by the recent gradients' root mean square, or if `centered` by their deviation."""

    def __init__(
        self,
        params: ParamsT,
        lr: Any = 1e-2,
        alpha: float = 0.99,
        eps: float = 1e-8,
        weight_decay: float = 0,
        momentum: float = 0,
        centered: bool = False,
        capturable: bool = False,
        foreach: bool | None = None,
        maximize: bool = False,
        differentiable: bool = False,
    ) -> None:
        super().__init__(**forwarded(locals()))

    def _buffer_names(self, group: Group) -> list[str]:
        return (
            ["square_avg"]
            + ["momentum_buffer"] * (group["momentum"] > 0)
            + ["grad_avg"] * group["centered"]
        )

    def _update(
        self, parameter: Tensor, grad: Tensor, state: State, group: Group, step: float
    ) -> None:
        grad = with_decay(grad, parameter, group)
        square = accumulate_square(state["square_avg"], grad, group["alpha"])
        if group["centered"]:
            square = square - state["grad_avg"].lerp_(grad, 1 - group["alpha"]).square()
            square.clamp_min_(0)  # a steady gradient's variance may round to less
        change = grad / square.sqrt().add_(group["eps"])
        if group["momentum"] > 0:
            change = state["momentum_buffer"].mul_(group["momentum"]).add_(change)
        parameter.sub_(change, alpha=group["lr"])


class Rprop(Stepwise):
    """Steps by the gradient's sign, further while it holds and less when it turns."""

    def __init__(
        self,
        params: ParamsT,
        lr: Any = 1e-2,
        etas: tuple[float, float] = (0.5, 1.2),
        step_sizes: tuple[float, float] = (1e-6, 50),
        *,
        capturable: bool = False,
        foreach: bool | None = None,
        maximize: bool = False,
        differentiable: bool = False,
    ) -> None:
        if not 0 < etas[0] < 1 < etas[1]:
            raise ValueError(f"Rprop(): etas={etas} must be positive, and lie on each side of 1")
        super().__init__(**forwarded(locals()))

    def _new_state(self, parameter: Tensor, group: Group) -> State:
        return {
            "prev": wide_zeros_like(parameter),
            "step_size": _filled_like(parameter, group["lr"]),
        }

    def _update(
        self, parameter: Tensor, grad: Tensor, state: State, group: Group, step: float
    ) -> None:
        sizes, (shrink, grow) = state["step_size"], group["etas"]
        agreement = grad.sign() * state["prev"]  # two small gradients' product would underflow
        sizes.copy_(
            ops.where(agreement < 0, sizes * shrink, ops.where(agreement > 0, sizes * grow, sizes))
        )
        kept = state["prev"].copy_(grad).masked_fill_(agreement < 0, 0)
        parameter.addcmul_(kept.sign(), sizes.clamp_(*group["step_sizes"]), value=-1)


class Adafactor(Stepwise):
    """Keeps a matrix's mean squares only by row and by column (Shazeer and Stern, 2018)."""

    def __init__(
        self,
        params: ParamsT,
        lr: Any = 1e-2,
        beta2_decay: float = -0.8,
        eps: Any = (None, 1e-3),
        d: float = 1.0,
        weight_decay: float = 0.0,
        *,
        foreach: bool | None = None,
        maximize: bool = False,
    ) -> None:
        if beta2_decay > 0 or d < 1:
            raise ValueError(f"Adafactor(): beta2_decay={beta2_decay} is above 0, or d={d} below 1")
        super().__init__(**forwarded(locals()))

    def _new_state(self, parameter: Tensor, group: Group) -> State:
        if parameter.is_complex():
            raise RuntimeError(f"Adafactor does not take parameters of {parameter.dtype}")
        if parameter.ndim < 2:
            return {"variance": wide_zeros_like(parameter)}
        return {
            "row_var": wide_zeros_like(parameter[..., :1]),
            "col_var": wide_zeros_like(parameter[..., :1, :]),
        }

    def _update(
        self, parameter: Tensor, grad: Tensor, state: State, group: Group, step: float
    ) -> None:
        floor, least_size = group["eps"]
        floor = finfo(parameter.dtype).eps if floor is None else floor
        grad = widened(grad)
        squares, intake, root = grad.square(), step ** group["beta2_decay"], math.sqrt(grad.numel())
        if parameter.ndim < 2:
            estimate = state["variance"].lerp_(squares, intake)
        else:
            rows = state["row_var"].lerp_(squares.mean(-1, True), intake)
            estimate = (
                rows
                / rows.mean(-2, True).clamp_min_(floor)
                * state["col_var"].lerp_(squares.mean(-2, True), intake)
            )
        change = grad * estimate.clamp_min(floor**2).rsqrt_()
        length = parameter.norm(dtype=grad.dtype)
        size = (length / root).clamp_min_(least_size) * min(group["lr"], step**-0.5)
        parameter.mul_(1 - group["lr"] * group["weight_decay"])
        parameter.sub_(change.mul_(size / (change.norm() / (root * group["d"])).clamp_min_(1)))
