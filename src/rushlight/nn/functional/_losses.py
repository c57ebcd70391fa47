"""Losses that compare an input with a target element by element, and how losses are reduced."""

from __future__ import annotations

import math
from typing import Any

from ... import _core
from ..._base.checks import broadcasts_to, check_category, check_same_dtype, warn
from ..._dispatch.annotations import DType, Flag, Tensor
from ..._dispatch.declare import primitive
from ..._dispatch.layers import whole_batch
from ..._formulas.flags import EACH_ELEMENT, FLOAT, FUSES, INTERNAL
from ..._ops.fused.activations import huber, logistic_loss, weighed
from ..._tensor import functions as ops
from ._common import function, widened


def _unknown(reduction: str) -> ValueError:
    return ValueError(f"'reduction' must be 'none', 'mean' or 'sum', not {reduction!r}")


def chosen_reduction(size_average: bool | None, reduce: bool | None, reduction: str) -> str:
    """`size_average` and `reduce` are the old way to say it."""
    if size_average is not None or reduce is not None:
        averages, reduces = (flag is None or flag for flag in (size_average, reduce))
        reduction = "none" if not reduces else "mean" if averages else "sum"
        warn(f"'size_average' and 'reduce' are deprecated; pass reduction={reduction!r}")
    elif reduction == "elementwise_mean":
        reduction = "mean"
        warn("reduction='elementwise_mean' is deprecated; pass reduction='mean'")
    if reduction not in ("mean", "sum", "none", "batchmean"):
        raise _unknown(reduction)
    return reduction


def reduced(
    losses: Tensor, reduction: str, dtype: DType | None = None, weight: Tensor | None = None
) -> Tensor:
    """With `weight` the losses are scaled, and their mean is the weighted one."""
    if weight is not None:
        if weight.shape != losses.shape:
            raise ValueError(
                f"'weight' must have the shape {list(losses.shape)}, not {list(weight.shape)}"
            )
        losses = losses * weight
    if reduction == "mean":
        losses = losses.mean() if weight is None else losses.sum() / weight.sum()
    elif reduction == "sum":
        losses = losses.sum()
    elif reduction != "none":
        raise _unknown(reduction)
    return losses.to(dtype) if dtype and dtype.is_floating_point else losses


def _paired(input: Tensor, target: Tensor) -> tuple[Tensor, Tensor, DType]:
    """The two in the precision to compute in, and the dtype of their loss."""
    if input.shape != target.shape:
        warn(
            f"the target of shape {list(target.shape)} broadcasts against the input of shape "
            f"{list(input.shape)}, which is likely a mistake"
        )
        input, target = ops.broadcast_tensors(input, target)  # so that a 0-dim one promotes
    return widened(input), widened(target), _core.result_type(input, target)


@function(traits=FUSES)
def mse_loss(
    input: Tensor,
    target: Tensor,
    size_average: Flag | None = None,
    reduce: Flag | None = None,
    reduction: str = "mean",
    weight: Tensor | None = None,
) -> Tensor:
    """The squared differences."""
    input, target, dtype = _paired(input, target)
    check_category(dtype, FLOAT)
    reduction = chosen_reduction(size_average, reduce, reduction)
    return reduced((input - target).square(), reduction, dtype, weight)


@function(traits=FUSES)
def l1_loss(
    input: Tensor,
    target: Tensor,
    size_average: Flag | None = None,
    reduce: Flag | None = None,
    reduction: str = "mean",
    weight: Tensor | None = None,
) -> Tensor:
    """The absolute differences."""
    input, target, dtype = _paired(input, target)
    reduction = chosen_reduction(size_average, reduce, reduction)
    return reduced((input - target).abs(), reduction, dtype, weight)


@function(traits=FUSES)
def smooth_l1_loss(
    input: Tensor,
    target: Tensor,
    size_average: Flag | None = None,
    reduce: Flag | None = None,
    reduction: str = "mean",
    beta: float = 1.0,
) -> Tensor:
    """The absolute differences, rounded off by a parabola below `beta`."""
    if beta < 0:
        raise RuntimeError(f"'beta' must not be negative, but is {beta}")
    input, target, dtype = _paired(input, target)
    losses = huber(input, target, beta, beta) if beta else (input - target).abs()
    return reduced(losses, chosen_reduction(size_average, reduce, reduction), dtype)


@function(traits=FUSES)
def huber_loss(
    input: Tensor,
    target: Tensor,
    reduction: str = "mean",
    delta: float = 1.0,
    weight: Tensor | None = None,
) -> Tensor:
    """Half the squared differences, which grow only linearly past `delta`."""
    if delta <= 0:
        raise RuntimeError(f"'delta' must be positive, but is {delta}")
    input, target, dtype = _paired(input, target)
    losses = huber(input, target, delta, 1)
    if weight is not None:  # unlike the other weighted means, this one divides by the count
        losses = reduced(losses, "none", None, weight)
    return reduced(losses, reduction, dtype)


def _check_same_shape(input: Tensor, target: Tensor) -> None:
    if input.shape != target.shape:
        raise ValueError(
            f"the target's shape {list(target.shape)} is not the input's, {list(input.shape)}"
        )


@primitive(INTERNAL | EACH_ELEMENT)
def surprise(input: Tensor, target: Tensor) -> Tensor:
    """No logarithm counts below -100, so that a certain mistake costs a finite amount."""
    for name, chances in (("input", input), ("target", target)):
        if input.is_cpu and not (is_chance := (chances >= 0) & (chances <= 1)).all():
            raise RuntimeError(
                f"'{name}' must be from 0 to 1, but holds {chances[~is_chance][0].item()}"
            )
    log_chance = input.log().clamp_min_(-100)
    log_complement = input.neg().log1p_().clamp_min_(-100)
    return (target - 1) * log_complement - target * log_chance


@surprise.derivative("input")
def _(grad: Tensor, input: Tensor, target: Tensor) -> Tensor:
    return grad * (input - target) / (input * (1 - input)).clamp_min(1e-12)


@surprise.derivative("target")
def _(grad: Tensor, input: Tensor) -> Tensor:
    return -grad * input.logit()


@function()
def binary_cross_entropy(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    size_average: Flag | None = None,
    reduce: Flag | None = None,
    reduction: str = "mean",
) -> Tensor:
    """The cross entropy of the chances `input` under the chances `target`."""
    _check_same_shape(input, target)
    check_same_dtype(input=input, target=target)
    check_category(input.dtype, FLOAT)
    losses = surprise(widened(input), widened(target))
    losses = losses if weight is None else losses * weight.expand(input.shape)
    return reduced(losses, chosen_reduction(size_average, reduce, reduction), input.dtype)


@function(traits=FUSES)
def binary_cross_entropy_with_logits(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    size_average: Flag | None = None,
    reduce: Flag | None = None,
    reduction: str = "mean",
    pos_weight: Tensor | None = None,
) -> Tensor:
    """binary_cross_entropy() of the sigmoid, rounded once. `pos_weight` scales positives."""
    _check_same_shape(input, target)
    check_category(target.dtype, FLOAT, RuntimeError)
    check_category(input.dtype, FLOAT)
    chances = widened(target)
    positive = chances if pos_weight is None else chances * pos_weight.expand(input.shape)
    losses = logistic_loss(widened(input), positive, 1 - chances)
    losses = losses if weight is None else losses * weight.expand(input.shape)
    return reduced(losses, chosen_reduction(size_average, reduce, reduction), target.dtype)


@function(traits=FUSES)
def kl_div(
    input: Tensor,
    target: Tensor,
    size_average: Flag | None = None,
    reduce: Flag | None = None,
    reduction: str = "mean",
    log_target: Flag = False,
) -> Tensor:
    """The Kullback-Leibler divergence of the log-chances `input` from `target`.

    The reduction "batchmean" sums, and divides by the first size.
    """
    reduction = chosen_reduction(size_average, reduce, reduction)
    dtype = _core.result_type(input, target)
    check_category(input.dtype, FLOAT, RuntimeError)
    input, target = widened(input), widened(target)
    if log_target:
        chances = target.exp()
        losses = chances * ops.where(chances == 0, 0, target - input)
    else:
        losses = target.xlogy(target) - weighed(input, target)
    if reduction == "batchmean":
        return (losses.sum() / (len(input) if input.ndim else 1)).to(dtype)
    return reduced(losses, reduction, dtype)


@function(traits=FUSES)
def poisson_nll_loss(
    input: Tensor,
    target: Tensor,
    log_input: Flag = True,
    full: Flag = False,
    size_average: Flag | None = None,
    eps: float = 1e-8,
    reduce: Flag | None = None,
    reduction: str = "mean",
) -> Tensor:
    """The negative log-likelihood of the counts `target`. `full` adds Stirling's log-factorial."""
    dtype, rates, counts = _core.result_type(input, target), widened(input), widened(target)
    rates, logs = (rates.exp(), rates) if log_input else (rates, (rates + eps).log())
    losses = rates - (counts * logs if dtype.is_complex else weighed(logs * 1.0, counts))
    if full:
        many = counts.clamp_min(1)
        stirling = many * many.log() - many + (2 * math.pi * many).log() / 2
        losses = losses + ops.where(counts > 1, stirling, 0)
    return reduced(losses, chosen_reduction(size_average, reduce, reduction), dtype)


@function(traits=FUSES)
def gaussian_nll_loss(
    input: Tensor,
    target: Tensor,
    var: Any,
    full: Flag = False,
    eps: float = 1e-6,
    reduction: str = "mean",
) -> Tensor:
    """The negative log-likelihood of `target`, under normals of mean `input` and variance `var`."""
    spread = var if isinstance(var, Tensor) else input.new_full(input.shape, var)
    if spread.shape == input.shape[:-1] != input.shape:
        spread = spread.unsqueeze(-1)
    if (
        spread.ndim != input.ndim
        or sum(a != b for a, b in zip(spread.shape, input.shape)) > 1
        or not broadcasts_to(spread.shape, input.shape)
    ):
        raise ValueError(
            f"'var' of shape {list(spread.shape)} does not suit the shape {list(input.shape)}"
        )
    if not spread.is_meta and whole_batch(spread < 0).any():
        raise ValueError(f"'var' must not be negative, but holds {spread.min().item()}")
    # The floor moves the value, and leaves the gradient as it was.
    spread = widened(spread)
    spread = spread + (eps - spread.detach()).clamp_min(0)
    constant = math.log(2 * math.pi) if full else 0
    losses = (spread.log() + (widened(input) - target).square() / spread + constant) / 2
    return reduced(losses, reduction, _core.result_type(input, target))
