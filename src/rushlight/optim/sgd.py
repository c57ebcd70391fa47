"""Gradient descent, with momentum, averaging or orthogonalised steps."""

from __future__ import annotations

import math
from typing import Any

from .._base.dtypes import bfloat16
from .._base.forwarding import forwarded
from .._core import Tensor, grad_enabled
from .._dispatch.declare import in_place
from .._ops.fused import updates
from ._stepwise import (
    Group,
    State,
    Stepwise,
    check_no_decay,
    number,
    wide_zeros_like,
    widened,
    with_decay,
)
from .optimizer import ParamsT

_descend_, _descend_with_momentum_ = in_place(updates.descent_step), in_place(updates.momentum_step)


class SGD(Stepwise):
    """Stochastic gradient descent. With momentum, the first velocity is the first gradient."""

    def __init__(
        self,
        params: ParamsT,
        lr: Any = 1e-3,
        momentum: float = 0,
        dampening: float = 0,
        weight_decay: float = 0,
        nesterov: bool = False,
        *,
        maximize: bool = False,
        foreach: bool | None = None,
        differentiable: bool = False,
        fused: bool | None = None,
    ) -> None:
        if nesterov and (momentum <= 0 or dampening):
            raise ValueError(
                f"SGD(): nesterov needs momentum and no dampening, not {momentum} and {dampening}"
            )
        super().__init__(**forwarded(locals()))

    def _state_of(self, parameter: Tensor, group: Group) -> tuple[State, float]:
        """Steps are not counted: any but the first is called the second."""
        if not group["momentum"]:
            return {}, 1
        state = self.state[parameter]
        if is_first := state.get("momentum_buffer") is None:
            state["momentum_buffer"] = wide_zeros_like(parameter)
        elif state["momentum_buffer"].is_sparse:
            state["momentum_buffer"] = state["momentum_buffer"].to_dense()
        return state, 2 - is_first

    def _update(
        self, parameter: Tensor, grad: Tensor, state: State, group: Group, step: float
    ) -> None:
        rate, decay, momentum = group["lr"], group["weight_decay"], group["momentum"]
        if grad_enabled():  # the fused steps have no derivative
            grad = with_decay(grad, parameter, group)
            if momentum:
                intake = 1 - group["dampening"] * (step > 1)
                velocity = state["momentum_buffer"].mul_(momentum).add_(grad * intake)
                grad = grad + velocity * momentum if group["nesterov"] else velocity
            parameter.sub_(grad * rate)
            return
        if not momentum:
            _descend_(parameter, grad, rate, decay)
            return
        intake = 1 - group["dampening"] * (step > 1)
        _descend_with_momentum_(
            parameter,
            state["momentum_buffer"],
            grad,
            rate,
            decay,
            momentum,
            intake,
            group["nesterov"],
        )

    def _update_sparsely(self, parameter: Tensor, grad: Tensor, group: Group) -> None:
        """The velocity is sparse too, for as long as the gradients are."""
        check_no_decay(group)
        if momentum := group["momentum"]:
            state, grad = self.state[parameter], widened(grad.to_sparse_coo().coalesce())
            if (velocity := state.get("momentum_buffer")) is None:
                velocity = state["momentum_buffer"] = grad.clone()
            else:
                velocity.mul_(momentum).add_(grad, alpha=1 - group["dampening"])
            grad = grad.add(velocity, alpha=momentum) if group["nesterov"] else velocity
        parameter.add_(grad, alpha=-group["lr"])


class ASGD(Stepwise):
    """Descent that also keeps, as "ax", the average of the parameter from step `t0` on."""

    def __init__(
        self,
        params: ParamsT,
        lr: Any = 1e-2,
        lambd: float = 1e-4,
        alpha: float = 0.75,
        t0: float = 1e6,
        weight_decay: float = 0,
        foreach: bool | None = None,
        maximize: bool = False,
        differentiable: bool = False,
        capturable: bool = False,
    ) -> None:
        super().__init__(**forwarded(locals()))

    def _new_state(self, parameter: Tensor, group: Group) -> State:
        return {"eta": number(group["lr"]), "mu": number(1.0), "ax": wide_zeros_like(parameter)}

    def _update(
        self, parameter: Tensor, grad: Tensor, state: State, group: Group, step: float
    ) -> None:
        grad, rate = with_decay(grad, parameter, group), state["eta"].item()
        parameter.mul_(1 - group["lambd"] * rate).sub_(grad, alpha=rate)
        state["ax"].lerp_(widened(parameter), state["mu"].item())
        state["eta"].fill_(
            group["lr"] / (1 + group["lambd"] * group["lr"] * step) ** group["alpha"]
        )
        state["mu"].fill_(1 / max(step - group["t0"], 1))


class Muon(Stepwise):
    """Momentum for matrices, orthogonalised by Newton-Schulz steps in bfloat16 (Jordan, 2024)."""

    def __init__(
        self,
        params: ParamsT,
        lr: Any = 1e-3,
        weight_decay: float = 0.1,
        momentum: float = 0.95,
        nesterov: bool = True,
        ns_coefficients: Any = (3.4445, -4.775, 2.0315),
        eps: float = 1e-7,
        ns_steps: int = 5,
        adjust_lr_fn: str | None = None,
    ) -> None:
        if adjust_lr_fn not in (None, "original", "match_rms_adamw"):
            raise ValueError(f"Muon(): adjust_lr_fn cannot be {adjust_lr_fn!r}")
        super().__init__(**forwarded(locals()))
        for parameter in self._parameters():
            if parameter.ndim != 2 or parameter.is_complex():
                raise ValueError(
                    f"Muon(): {parameter.dtype}{list(parameter.shape)} is not a real matrix"
                )

    def _state_of(self, parameter: Tensor, group: Group) -> tuple[State, float]:
        state = self.state[parameter]
        if not state:
            state["momentum_buffer"] = wide_zeros_like(parameter)
        return state, 1

    def _update(
        self, parameter: Tensor, grad: Tensor, state: State, group: Group, step: float
    ) -> None:
        grad = widened(grad)
        velocity = state["momentum_buffer"].lerp_(grad, 1 - group["momentum"])
        direction = (grad.lerp(velocity, group["momentum"]) if group["nesterov"] else velocity).to(
            bfloat16
        )
        (rows, columns), (linear, cubic, quintic) = parameter.shape, group["ns_coefficients"]
        wide = direction.T if rows > columns else direction
        wide = wide / wide.norm().clamp_min(group["eps"])
        for _ in range(group["ns_steps"]):
            gram = wide @ wide.T
            wide = wide.addmm(gram.addmm(gram, gram, beta=cubic, alpha=quintic), wide, beta=linear)
        is_like_adam = group["adjust_lr_fn"] == "match_rms_adamw"
        gain = (
            0.2 * math.sqrt(max(rows, columns))
            if is_like_adam
            else math.sqrt(max(rows / columns, 1))
        )
        parameter.mul_(1 - group["lr"] * group["weight_decay"])
        parameter.sub_(wide.T if rows > columns else wide, alpha=group["lr"] * gain)
