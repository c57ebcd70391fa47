"""The optimizers' fused steps. In place, each replaces a parameter and its state in one pass."""

from __future__ import annotations

from ..._dispatch.annotations import Factor, Tensor
from ..._dispatch.declare import formula, pointwise
from ..._formulas import libm
from ..._formulas.flags import FLOAT, INTERNAL, PROMOTE


@formula
def decayed(grad: Tensor, param: Tensor, decay: Tensor) -> Tensor:
    """Without decay, an infinite parameter must not make the gradient NaN."""
    return grad if decay == 0 else libm.multiply_add(param, decay, grad)


@pointwise(PROMOTE, INTERNAL, dtypes=FLOAT)
def descent_step(param: Tensor, grad: Tensor, rate: Factor, decay: Factor) -> Tensor:
    return libm.multiply_add(decayed(grad, param, decay), -rate, param)


@pointwise(PROMOTE, INTERNAL, dtypes=FLOAT, outputs=2)
def momentum_step(
    param: Tensor,
    velocity: Tensor,
    grad: Tensor,
    rate: Factor,
    decay: Factor,
    momentum: Factor,
    intake: Factor,
    looks_ahead: Factor,
) -> tuple[Tensor, Tensor]:
    grad = decayed(grad, param, decay)
    velocity = libm.multiply_add(grad, intake, velocity * momentum)
    direction = libm.multiply_add(velocity, momentum, grad) if looks_ahead else velocity
    return libm.multiply_add(direction, -rate, param), velocity


@pointwise(PROMOTE, INTERNAL, dtypes=FLOAT, outputs=3)
def adam_step(
    param: Tensor,
    mean: Tensor,
    square: Tensor,
    grad: Tensor,
    rate: Factor,
    decay: Factor,
    shrink: Factor,
    mean_intake: Factor,
    square_kept: Factor,
    square_intake: Factor,
    square_correction: Factor,
    eps: Factor,
) -> tuple[Tensor, Tensor, Tensor]:
    """`rate` includes the mean's bias correction. `shrink` is the decoupled weight decay."""
    grad = decayed(grad, param, decay)
    mean = libm.multiply_add(grad - mean, mean_intake, mean)
    square = libm.multiply_add(square_intake * grad, grad, square * square_kept)
    spread = libm.multiply_add(libm.sqrt(square), square_correction, eps)
    return param * shrink - rate * mean / spread, mean, square
