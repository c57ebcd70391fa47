"""Adam (Kingma and Ba, 2015) and its variants."""

from __future__ import annotations

import math
from typing import Any

from .._base.forwarding import forwarded
from .._core import Tensor, grad_enabled
from .._dispatch.declare import in_place
from .._dispatch.layers import needs_gradient
from .._ops.fused import updates
from ._stepwise import (
    Group,
    State,
    Stepwise,
    accumulate_square,
    number,
    touched_by,
    wide_zeros_like,
    with_decay,
)
from .optimizer import ParamsT

_adam_step_ = in_place(updates.adam_step)


def _averages(
    parameter: Tensor, grad: Tensor, state: State, group: Group
) -> tuple[Tensor, Tensor, Tensor]:
    """The gradient with any decay, and the running means of it and of its square."""
    grad, (first, second) = with_decay(grad, parameter, group), group["betas"]
    return (
        grad,
        state["exp_avg"].lerp_(grad, 1 - first),
        accumulate_square(state["exp_avg_sq"], grad, second),
    )


class Adam(Stepwise):
    """Steps along the mean gradient over its root mean square, or with `amsgrad` its highest."""

    def __init__(
        self,
        params: ParamsT,
        lr: Any = 1e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 0,
        amsgrad: bool = False,
        *,
        foreach: bool | None = None,
        maximize: bool = False,
        capturable: bool = False,
        differentiable: bool = False,
        fused: bool | None = None,
        decoupled_weight_decay: bool = False,
    ) -> None:
        super().__init__(**forwarded(locals()))

    def _buffer_names(self, group: Group) -> list[str]:
        return ["exp_avg", "exp_avg_sq", "max_exp_avg_sq"][: 2 + group["amsgrad"]]

    def _update(
        self, parameter: Tensor, grad: Tensor, state: State, group: Group, step: float
    ) -> None:
        (first, second), decay, eps = group["betas"], group["weight_decay"], group["eps"]
        rate, correction = group["lr"] / (1 - first**step), (1 - second**step) ** -0.5
        if group["amsgrad"] or grad_enabled():  # the fused step has no derivative
            _, mean, square = _averages(parameter, grad, state, group)
            square = state["max_exp_avg_sq"].clamp_min_(square) if group["amsgrad"] else square
            spread = square.sqrt().mul_(correction).add_(eps)
            if isinstance(rate, Tensor):
                mean, rate = mean * rate, 1
            parameter.addcdiv_(mean, spread, value=-rate)
            return
        decays = (0, 1 - group["lr"] * decay) if group["decoupled_weight_decay"] else (decay, 1)
        _adam_step_(
            parameter,
            state["exp_avg"],
            state["exp_avg_sq"],
            grad,
            rate,
            *decays,
            1 - first,
            second,
            1 - second,
            correction,
            eps,
        )


class AdamW(Adam):
    """Adam, with the weight decay kept out of the averages (Loshchilov and Hutter, 2019)."""

    def __init__(
        self,
        params: ParamsT,
        lr: Any = 1e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 1e-2,
        amsgrad: bool = False,
        *,
        maximize: bool = False,
        foreach: bool | None = None,
        capturable: bool = False,
        differentiable: bool = False,
        fused: bool | None = None,
    ) -> None:
        super().__init__(**forwarded(locals(), decoupled_weight_decay=True))

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        for group in self.param_groups:  # which may have been saved by Adam
            group["decoupled_weight_decay"] = True


class SparseAdam(Stepwise):
    """Adam for sparse gradients. Only the elements that one stores move, or change their means."""

    def __init__(
        self,
        params: ParamsT,
        lr: Any = 1e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        maximize: bool = False,
    ) -> None:
        if not (lr > 0 and eps > 0):
            raise ValueError(f"SparseAdam(): lr={lr} and eps={eps} must be above 0")
        super().__init__(**forwarded(locals()))
        for index, parameter in enumerate(self._parameters()):
            if parameter.is_sparse or parameter.is_complex():
                raise ValueError(f"SparseAdam(): parameter {index} must be dense and real")

    def _state_of(self, parameter: Tensor, group: Group) -> tuple[State, float]:
        raise RuntimeError("SparseAdam does not take dense gradients; use Adam")

    def _update_sparsely(self, parameter: Tensor, grad: Tensor, group: Group) -> None:
        state = self.state[parameter]
        if not state:
            state.update(step=0, exp_avg=wide_zeros_like(parameter))
            state.update(exp_avg_sq=wide_zeros_like(parameter))
        state["step"] += 1
        (first, second), step = group["betas"], int(state["step"])
        rate = group["lr"] * math.sqrt(1 - second**step) / (1 - first**step)
        with touched_by(grad, parameter, state["exp_avg"], state["exp_avg_sq"]) as (values, *parts):
            _adam_step_(*parts, values, rate, 0, 1, 1 - first, second, 1 - second, 1, group["eps"])


class Adamax(Stepwise):
    """Adam with a decaying maximum in place of the root mean square."""

    def __init__(
        self,
        params: ParamsT,
        lr: Any = 2e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 0,
        foreach: bool | None = None,
        *,
        maximize: bool = False,
        differentiable: bool = False,
        capturable: bool = False,
    ) -> None:
        super().__init__(**forwarded(locals()))

    def _buffer_names(self, group: Group) -> list[str]:
        return ["exp_avg", "exp_inf"]

    def _update(
        self, parameter: Tensor, grad: Tensor, state: State, group: Group, step: float
    ) -> None:
        grad, (first, second) = with_decay(grad, parameter, group), group["betas"]
        peak = state["exp_inf"].mul_(second).clamp_min_(grad.abs().add_(group["eps"]))
        parameter.addcdiv_(
            state["exp_avg"].lerp_(grad, 1 - first), peak, value=-group["lr"] / (1 - first**step)
        )


class NAdam(Stepwise):
    """Adam with Nesterov's momentum, which rises over time (Dozat, 2016)."""

    def __init__(
        self,
        params: ParamsT,
        lr: Any = 2e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 0,
        momentum_decay: float = 4e-3,
        decoupled_weight_decay: bool = False,
        *,
        foreach: bool | None = None,
        maximize: bool = False,
        capturable: bool = False,
        differentiable: bool = False,
    ) -> None:
        super().__init__(**forwarded(locals()))

    def _new_state(self, parameter: Tensor, group: Group) -> State:
        return {
            "mu_product": number(1.0),
            **{name: wide_zeros_like(parameter) for name in ("exp_avg", "exp_avg_sq")},
        }

    def _update(
        self, parameter: Tensor, grad: Tensor, state: State, group: Group, step: float
    ) -> None:
        grad, mean, square = _averages(parameter, grad, state, group)
        first, second = group["betas"]
        now, following = (
            first * (1 - 0.96 ** (t * group["momentum_decay"]) / 2) for t in (step, step + 1)
        )
        product = state["mu_product"].mul_(now)
        product = product.clone() if needs_gradient(product) else product.item()
        direction = grad * ((1 - now) / (1 - product))
        direction += mean * (following / (1 - product * following))
        parameter.addcdiv_(
            direction, (square / (1 - second**step)).sqrt_().add_(group["eps"]), value=-group["lr"]
        )


class RAdam(Stepwise):
    """Adam that trusts the squares only as enough of them come in (Liu et al., 2020)."""

    def __init__(
        self,
        params: ParamsT,
        lr: Any = 1e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 0,
        decoupled_weight_decay: bool = False,
        *,
        foreach: bool | None = None,
        maximize: bool = False,
        capturable: bool = False,
        differentiable: bool = False,
    ) -> None:
        super().__init__(**forwarded(locals()))

    def _buffer_names(self, group: Group) -> list[str]:
        return ["exp_avg", "exp_avg_sq"]

    def _update(
        self, parameter: Tensor, grad: Tensor, state: State, group: Group, step: float
    ) -> None:
        _, mean, square = _averages(parameter, grad, state, group)
        first, second = group["betas"]
        rate, longest = group["lr"] / (1 - first**step), 2 / (1 - second) - 1
        length = longest - 2 * step * second**step / (1 - second**step)
        if length <= 5:
            parameter.sub_(mean, alpha=rate)
            return
        trust = (length - 4) * (length - 2) * longest / ((longest - 4) * (longest - 2) * length)
        parameter.addcdiv_(
            mean,
            square.sqrt().add_(group["eps"]),
            value=-rate * math.sqrt(trust * (1 - second**step)),
        )
