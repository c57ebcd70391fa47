"""Losses that ask for a margin between scores or distances."""

from __future__ import annotations

from typing import Any

from ... import _core
from ..._base.checks import check_category
from ..._base.dtypes import int64
from ..._dispatch.annotations import Flag, Tensor
from ..._dispatch.declare import primitive
from ..._dispatch.layers import transforms
from ..._formulas.flags import FLOAT, FUSES, INTERNAL
from ..._ops.fused.activations import log_sigmoid, logistic_loss
from ..._ops.fused.layers import count_of_shortfalls, total_shortfall
from ..._tensor import functions as ops
from ._common import function, widened
from ._linear import pairwise_distance
from ._losses import chosen_reduction, reduced


def _check_same_rank(**tensors: Tensor) -> None:
    if len({tensor.ndim for tensor in tensors.values()}) > 1:
        shapes = ", ".join(f"'{name}' is {list(tensor.shape)}" for name, tensor in tensors.items())
        raise RuntimeError(f"expected as many dims in each, but {shapes}")


@function(traits=FUSES)
def margin_ranking_loss(
    input1: Tensor,
    input2: Tensor,
    target: Tensor,
    margin: float = 0.0,
    size_average: Flag | None = None,
    reduce: Flag | None = None,
    reduction: str = "mean",
) -> Tensor:
    """How far `input1` falls short of leading `input2` by `margin`, or for -1 of trailing it."""
    _check_same_rank(input1=input1, input2=input2, target=target)
    losses = (-target * (widened(input1) - input2) + margin).clamp_min(0)
    return reduced(
        losses,
        chosen_reduction(size_average, reduce, reduction),
        _core.result_type(input1, input2, target),
    )


@function(traits=FUSES)
def hinge_embedding_loss(
    input: Tensor,
    target: Tensor,
    margin: float = 1.0,
    size_average: Flag | None = None,
    reduce: Flag | None = None,
    reduction: str = "mean",
) -> Tensor:
    """The distance `input` where the target is 1, and for -1 its shortfall from `margin`."""
    distances = widened(input)
    losses = ops.where(target != 1, (margin - distances).clamp_min(0), 0) + ops.where(
        target != -1, distances, 0
    )
    return reduced(losses, chosen_reduction(size_average, reduce, reduction), input.dtype)


def _direction(vectors: Tensor) -> Tensor:
    """Over the root of 1e-12 more than the sum of squares, which itself could overflow."""
    vectors = widened(vectors if vectors.is_floating_point() else vectors * 1.0)
    return vectors / vectors.norm(2, -1, True).hypot(vectors.new_full((), 1e-6))


@function(traits=FUSES)
def cosine_embedding_loss(
    input1: Tensor,
    input2: Tensor,
    target: Tensor,
    margin: float = 0.0,
    size_average: Flag | None = None,
    reduce: Flag | None = None,
    reduction: str = "mean",
) -> Tensor:
    """1 less the cosine where the target is 1, and its excess over `margin` where that is -1."""
    if target.ndim > 1 or not input1.ndim == input2.ndim == target.ndim + 1:
        raise RuntimeError(
            f"the shapes {list(input1.shape)} and {list(input2.shape)} do not hold a vector for "
            f"each of the targets {list(target.shape)}"
        )
    cosines = (_direction(input1) * _direction(input2)).sum(-1)
    losses = ops.where(target == 1, 1 - cosines, 0) + ops.where(
        target + 1 == 0, (cosines - margin).clamp_min(0), 0
    )
    return reduced(
        losses, chosen_reduction(size_average, reduce, reduction), _core.result_type(input1, input2)
    )


@function()
def triplet_margin_with_distance_loss(
    anchor: Tensor,
    positive: Tensor,
    negative: Tensor,
    *,
    distance_function: Any = None,
    margin: float = 1.0,
    swap: Flag = False,
    reduction: str = "mean",
) -> Tensor:
    """How far `negative` falls short of being `margin` further from `anchor` than `positive` is.

    With `swap`, its distance from `positive` counts if that is smaller.
    """
    if margin <= 0:
        raise ValueError(f"'margin' must be positive, but is {margin}")
    _check_same_rank(anchor=anchor, positive=positive, negative=negative)
    distance = distance_function or pairwise_distance
    near, far = distance(anchor, positive), distance(anchor, negative)
    far = far.minimum(distance(positive, negative)) if swap else far
    return reduced((margin + near - far).clamp_min(0), reduction)


@function(traits=FUSES)
def triplet_margin_loss(
    anchor: Tensor,
    positive: Tensor,
    negative: Tensor,
    margin: float = 1.0,
    p: float = 2.0,
    eps: float = 1e-6,
    swap: Flag = False,
    size_average: Flag | None = None,
    reduce: Flag | None = None,
    reduction: str = "mean",
) -> Tensor:
    """triplet_margin_with_distance_loss() with the `p`-norm."""
    return triplet_margin_with_distance_loss(
        anchor,
        positive,
        negative,
        distance_function=lambda first, second: pairwise_distance(first, second, p, eps),
        margin=margin,
        swap=swap,
        reduction=chosen_reduction(size_average, reduce, reduction),
    )


@function(traits=FUSES)
def soft_margin_loss(
    input: Tensor,
    target: Tensor,
    size_average: Flag | None = None,
    reduce: Flag | None = None,
    reduction: str = "mean",
) -> Tensor:
    """The logistic loss, for targets of 1 and -1."""
    losses = -log_sigmoid(widened(input) * target.expand(input.shape))
    return reduced(losses, chosen_reduction(size_average, reduce, reduction), input.dtype)


@function(traits=FUSES)
def multilabel_soft_margin_loss(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    size_average: Flag | None = None,
    reduce: Flag | None = None,
    reduction: str = "mean",
) -> Tensor:
    """The logistic loss for targets of 1 and 0, averaged over the classes in the last dim."""
    check_category(input.dtype, FLOAT)
    chances = widened(target)
    losses = logistic_loss(widened(input), chances, 1 - chances)
    losses = (losses if weight is None else losses * weight).mean(-1)
    return reduced(
        losses, chosen_reduction(size_average, reduce, reduction), _core.result_type(input, target)
    )


def _as_scores(input: Tensor, target: Tensor, fits: bool) -> Tensor:
    check_category(input.dtype, FLOAT)
    if input.ndim > 2 or input.shape[-1:] == (0,) or not fits or target.dtype is not int64:
        raise RuntimeError(
            f"'target' of {target.dtype}{list(target.shape)} does not hold classes for the scores "
            f"of shape {list(input.shape)}"
        )
    return widened(ops.atleast_2d(input))


@function(traits=FUSES)
def multi_margin_loss(
    input: Tensor,
    target: Tensor,
    p: int = 1,
    margin: float = 1.0,
    weight: Tensor | None = None,
    size_average: Flag | None = None,
    reduce: Flag | None = None,
    reduction: str = "mean",
) -> Tensor:
    """The mean shortfall, to the power `p`, of the target's lead over each class from `margin`."""
    reduction = chosen_reduction(size_average, reduce, reduction)
    if p not in (1, 2) or (weight is not None and weight.ndim != 1):
        raise ValueError(f"'p' must be 1 or 2, and is {p}; 'weight' must be a vector")
    scores = _as_scores(
        input, target, target.ndim <= 1 and target.numel() == (len(input) if input.ndim == 2 else 1)
    )
    if weight is not None and len(weight) != scores.size(1):
        raise RuntimeError(f"'weight' has {len(weight)} elements for {scores.size(1)} classes")
    classes = target.reshape(-1, 1)
    losses = (
        (margin - scores.gather(1, classes) + scores).relu().scatter(1, classes, 0) ** p
    ).mean(1)
    losses = losses if weight is None else losses * weight[classes.squeeze(1)]
    return reduced(losses.view(target.shape), reduction, input.dtype)


@primitive(INTERNAL)
def _shortfalls(
    leaders: Tensor, scores: Tensor, is_leader: Tensor, is_other: Tensor, counted_dim: int
) -> Tensor:
    """The total over a sample's pairs; or, along dim 1 or 2 of them, how many fall short."""
    pairs = leaders[:, :, None].expand(-1, -1, scores.size(1)), scores[:, None]
    operands = False, scores.dtype, *pairs, is_leader[:, :, None], is_other[:, None]
    if counted_dim < 0:
        return total_shortfall((1, 2), *operands)
    return count_of_shortfalls((counted_dim,), *operands)


@_shortfalls.derivative("leaders", "scores")
def _(grad: Tensor, leaders: Tensor, scores: Tensor, is_leader: Tensor, is_other: Tensor) -> Any:
    operands = leaders.detach(), scores.detach(), is_leader, is_other
    return -grad[:, None] * _shortfalls(*operands, 2), grad[:, None] * _shortfalls(*operands, 1)


@function()
def multilabel_margin_loss(
    input: Tensor,
    target: Tensor,
    size_average: Flag | None = None,
    reduce: Flag | None = None,
    reduction: str = "mean",
) -> Tensor:
    """The shortfalls from 1 of each target's lead over each other class. A -1 ends the targets."""
    reduction = chosen_reduction(size_average, reduce, reduction)
    scores = _as_scores(input, target, ops.atleast_1d(target).shape == ops.atleast_1d(input).shape)
    labels = target.reshape(scores.shape)
    is_listed = (labels >= 0).cumprod(1)
    classes = ops.where(labels == -1, 0, labels)
    is_other = is_listed.new_zeros(scores.shape).scatter_add_(1, classes, is_listed) == 0
    leaders, counted = (
        scores.gather(1, classes),
        [x.to(scores.dtype) for x in (is_listed, is_other)],
    )
    if scores.is_cpu and len(scores) and not transforms():  # most lists are short
        longest = int(is_listed.sum(1).max())
        leaders, counted[0] = leaders[:, :longest], counted[0][:, :longest]
    losses = (_shortfalls(leaders, scores, *counted, -1) / scores.size(1)).view(input.shape[:-1])
    return reduced(losses, reduction, input.dtype)
