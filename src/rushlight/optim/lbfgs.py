"""Limited-memory BFGS, with a line search (Nocedal and Wright, Numerical Optimization, 3 and 7)."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, NamedTuple

from .._core import Tensor
from .._tensor.functions import cat, view_as_real, zeros_like
from ..autograd import enable_grad, no_grad
from ._stepwise import widened
from .optimizer import Optimizer, ParamsT

_DECREASE, _CURVATURE = 1e-4, 0.9  # the constants in Wolfe's conditions
_FINEST_MOVE = 1e-9


class _Point(NamedTuple):
    """On the line that is searched."""

    step: float
    loss: float
    slope: float
    grad: Tensor


def _cubic_minimum(first: _Point, second: _Point, low: float, high: float) -> float:
    """Of the cubic with the two points' values and slopes; or, if it has none, the middle."""
    left, right = sorted((first, second), key=lambda point: point.step)
    bend = left.slope + right.slope - 3 * (right.loss - left.loss) / (right.step - left.step)
    square = bend * bend - left.slope * right.slope
    if not 0 <= square < math.inf or not (
        below := right.slope - left.slope + 2 * math.sqrt(square)
    ):
        return (low + high) / 2
    share = (right.slope + math.sqrt(square) - bend) / below
    return min(max(right.step - (right.step - left.step) * share, low), high)


def _wolfe_search(
    probe: Callable[[float], _Point], start: _Point, step: float, reach: float, budget: int
) -> tuple[_Point, int]:
    """A point that meets the strong Wolfe conditions, and the probes used.

    `reach` is the direction's largest element.
    """

    def is_too_far(point: _Point) -> bool:
        return point.loss > start.loss + _DECREASE * point.step * start.slope

    def is_level(point: _Point) -> bool:
        return abs(point.slope) <= -_CURVATURE * start.slope

    # Go out until an acceptable step is bracketed.
    last, point, used = start, probe(step), 1
    while used <= budget and not (is_too_far(point) or (used > 2 and point.loss >= last.loss)):
        if is_level(point):
            return point, used
        if point.slope >= 0:
            break
        bounds = point.step + (point.step - last.step) / 100, point.step * 10
        last, point, used = point, probe(_cubic_minimum(last, point, *bounds)), used + 1
    last = start if used > budget else last

    # Then close in. A guess near an end of the bracket is allowed once in a row.
    best, other = (last, point) if last.loss <= point.loss else (point, last)
    was_near_end = False
    while used <= budget and abs(best.step - other.step) * reach >= _FINEST_MOVE:
        low, high = sorted((best.step, other.step))
        step, margin = _cubic_minimum(best, other, low, high), (high - low) / 10
        is_near_end = not low + margin <= step <= high - margin
        if is_near_end and (was_near_end or step in (low, high)):
            step, is_near_end = min(max(step, low + margin), high - margin), False
        point, used, was_near_end = probe(step), used + 1, is_near_end
        if is_too_far(point) or point.loss >= best.loss:
            best, other = (best, point) if best.loss <= point.loss else (point, best)
        elif is_level(point):
            return point, used
        else:
            best, other = point, best if point.slope * (other.step - best.step) >= 0 else other
    return best, used


class LBFGS(Optimizer):
    """Each step() takes up to `max_iter` quasi-Newton steps, and needs a closure for the loss.

    `line_search_fn` may be "strong_wolfe". All the parameters form one group.
    """

    _has_wide_state = True

    def __init__(
        self,
        params: ParamsT,
        lr: Any = 1,
        max_iter: int = 20,
        max_eval: int | None = None,
        tolerance_grad: float = 1e-7,
        tolerance_change: float = 1e-9,
        history_size: int = 100,
        line_search_fn: str | None = None,
    ) -> None:
        if lr < 0 or line_search_fn not in (None, "strong_wolfe"):
            raise ValueError(
                f"LBFGS(): lr={lr} is negative, or line_search_fn={line_search_fn!r} unknown"
            )
        limits = {
            "max_iter": max_iter,
            "max_eval": max_iter * 5 // 4 if max_eval is None else max_eval,
        }
        tolerances = {"tolerance_grad": tolerance_grad, "tolerance_change": tolerance_change}
        super().__init__(
            params,
            {
                "lr": lr,
                **limits,
                **tolerances,
                "history_size": history_size,
                "line_search_fn": line_search_fn,
            },
        )
        if len(self.param_groups) > 1:
            raise ValueError(f"LBFGS(): takes one parameter group, not {len(self.param_groups)}")

    def _evaluate(self, closure: Callable[[], Any]) -> tuple[Any, Tensor]:
        """The loss, and all the gradients as one real vector."""
        with enable_grad():
            loss = closure()
        grads = [zeros_like(x) if x.grad is None else x.grad for x in self._parameters()]
        return loss, widened(cat([_real(grad).reshape(-1) for grad in grads]))

    def _move(self, direction: Tensor, step: float) -> None:
        parameters = list(map(_real, self._parameters()))
        for parameter, part in zip(parameters, direction.split([x.numel() for x in parameters])):
            parameter.add_(part.view(parameter.shape), alpha=step)

    def _direction(self, state: dict[str, Any], grad: Tensor) -> Tensor:
        """The two-loop recursion. The state's names are those that PyTorch saves."""
        history = state["old_dirs"], state["old_stps"], state["ro"]
        if state["n_iter"] > 1:
            change, move = grad - state["prev_flat_grad"], state["d"] * state["t"]
            if (curvature := change.dot(move)) > 1e-10:
                state["H_diag"] = curvature / change.dot(change)
                for record, newest in zip(history, (change, move, 1 / curvature)):
                    record[:] = [*record, newest][-self.param_groups[0]["history_size"] :]
        direction, shares = -grad, []
        for change, move, weight in reversed(list(zip(*history))):
            shares.append(move.dot(direction) * weight)
            direction.addcmul_(change, shares[-1], value=-1)
        direction *= state["H_diag"]
        for change, move, weight in zip(*history):
            direction.addcmul_(move, shares.pop() - change.dot(direction) * weight)
        return direction

    def _search(
        self, closure: Callable[[], Any], start: _Point, direction: Tensor, step: float, budget: int
    ) -> tuple[_Point, int]:
        origin = [x.clone() for x in self._parameters()]

        def probe(step: float) -> _Point:
            self._move(direction, step)
            loss, grad = self._evaluate(closure)
            for parameter, values in zip(self._parameters(), origin):
                parameter.copy_(values)
            # A step that leaves the loss's domain has gone too far.
            height = math.inf if math.isnan(loss) else float(loss)
            return _Point(step, height, float(grad.dot(direction)), grad)

        return _wolfe_search(probe, start, step, float(direction.abs().max()), budget)

    @no_grad()
    def step(self, closure: Callable[[], Any]) -> Any:  # type: ignore[override]
        """Minimise for a while. Returns the loss at the start."""
        settings, state = self.param_groups[0], self.state[self._parameters()[0]]
        if not state:
            state.update(func_evals=0, n_iter=0, old_dirs=[], old_stps=[], ro=[], H_diag=1)
        first_loss, grad = self._evaluate(closure)
        loss, evaluations, finest = float(first_loss), 1, settings["tolerance_change"]
        for left in reversed(range(settings["max_iter"])):
            if grad.abs().max() <= settings["tolerance_grad"]:
                break
            state["n_iter"] += 1
            direction = self._direction(state, grad)
            step = float(settings["lr"]) * (
                1 / max(float(grad.abs().sum()), 1) if state["n_iter"] == 1 else 1
            )
            state.update(d=direction, t=step, prev_flat_grad=grad, prev_loss=loss)
            if (slope := float(grad.dot(direction))) > -finest:
                break
            if settings["line_search_fn"]:
                found, used = self._search(
                    closure,
                    _Point(0, loss, slope, grad),
                    direction,
                    step,
                    settings["max_eval"] - evaluations,
                )
                (state["t"], loss, _, grad), evaluations = found, evaluations + used
            self._move(direction, state["t"])
            if left and not settings["line_search_fn"]:
                value, grad = self._evaluate(closure)
                loss, evaluations = float(value), evaluations + 1
            has_stalled = (
                direction.abs().max() * state["t"] <= finest
                or abs(loss - state["prev_loss"]) < finest
            )
            if has_stalled or evaluations >= settings["max_eval"]:
                break
        state["func_evals"] += evaluations
        return first_loss


def _real(tensor: Tensor) -> Tensor:
    return view_as_real(tensor.resolve_conj()) if tensor.is_complex() else tensor
