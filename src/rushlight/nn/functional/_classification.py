"""Cross entropy over classes, which lie along dim 1, or along the only dim."""

from __future__ import annotations

import dataclasses
from typing import Any

from ... import _core
from ..._base import late
from ..._base.checks import check_category, check_same_device, check_same_dtype
from ..._base.dtypes import computed_in, int64, uint8
from ..._dispatch.annotations import DType, Flag, Tensor
from ..._dispatch.declare import primitive
from ..._dispatch.layers import is_differentiating, transforms
from ..._formulas.flags import BY_PARTS, FLOAT, INTERNAL
from ..._ops.fused.activations import weighed
from ..._ops.fused.layers import scaled_exponential
from ..._tensor import functions as ops
from ._common import function, gradients_through, widened
from ._linear import linear
from ._losses import chosen_reduction, reduced


def _class_dim(input: Tensor) -> int:
    return int(input.ndim != 1)


def _check_weight(input: Tensor, weight: Tensor | None) -> None:
    check_category(input.dtype, FLOAT)
    count = input.size(_class_dim(input))
    if weight is not None:
        check_same_dtype(input=input, weight=weight)
        if weight.shape != (count,):
            raise RuntimeError(
                f"'weight' must have the shape [{count}], one for each class, not "
                f"{list(weight.shape)}"
            )


@primitive(INTERNAL | BY_PARTS)
def _classes_and_shares(
    input: Tensor, target: Tensor, weight: Tensor | None, ignore_index: int
) -> tuple[Tensor, Tensor]:
    """The targets, with 0 for the ignored ones, and the weight of each."""
    if input.ndim == 0 or (input.ndim > 1 and len(input) != (len(target) if target.ndim else 0)):
        raise ValueError(
            f"the batch sizes of the input {list(input.shape)} and the target {list(target.shape)} "
            "differ"
        )
    if target.shape not in ([(), (1,)] if input.ndim == 1 else [(len(input), *input.shape[2:])]):
        kind = ValueError if input.ndim == target.ndim == 1 else RuntimeError
        raise kind(
            f"'target' of shape {list(target.shape)} does not suit the shape {list(input.shape)}"
        )
    if target.dtype not in (int64, uint8):
        raise RuntimeError(f"class indices must be of torch.int64 (Long), not {target.dtype}")
    _check_weight(input, weight)
    check_same_device(input, target)
    wide, count = computed_in(input.dtype), input.size(_class_dim(input))
    classes = target.to(int64).view(target.shape if input.ndim > 1 else ())
    is_ignored = classes == ignore_index
    classes = classes.masked_fill(is_ignored, 0)
    table = input.new_ones((), dtype=wide).expand(count) if weight is None else weight.to(wide)
    # This lookup also refuses a class that is out of range, by its value.
    shares = table.index_select(0, classes.reshape(-1)).view(classes.shape)
    return classes, shares.masked_fill_(is_ignored, 0)


def _picked(logs: Tensor, classes: Tensor, shares: Tensor) -> Tensor:
    dim = _class_dim(logs)
    picked = logs.gather(dim, classes.unsqueeze(dim)).squeeze(dim)
    return picked.neg().masked_fill(shares == 0, 0) * shares


def _weighted(losses: Tensor, shares: Tensor, reduction: str, dtype: DType) -> Tensor:
    if reduction == "mean":
        return (losses.sum() / shares.sum()).to(dtype)
    return reduced(losses, reduction, dtype)


@function()
def nll_loss(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    size_average: Flag | None = None,
    ignore_index: int = -100,
    reduce: Flag | None = None,
    reduction: str = "mean",
) -> Tensor:
    """The negated log-chance of each target class, weighted by its class."""
    classes, shares = _classes_and_shares(input, target, weight, ignore_index)
    reduction = chosen_reduction(size_average, reduce, reduction)
    return _weighted(_picked(input, classes, shares), shares, reduction, input.dtype)


@primitive(INTERNAL | BY_PARTS, returns=("loss", "logs", "classes", "shares"))
def softmax_loss(
    input: Tensor, target: Tensor, weight: Tensor | None, ignore_index: int, reduction: str
) -> tuple[Tensor, ...]:
    """Its gradient is made in one pass, with none for the log-chances in between."""
    classes, shares = _classes_and_shares(input, target, weight, ignore_index)
    logs = input.log_softmax(_class_dim(input))
    loss = _weighted(_picked(logs, classes, shares), shares, reduction, input.dtype)
    return loss, logs, classes, shares


@softmax_loss.derivative("input")
def _(
    grad: Tensor, input: Tensor, logs: Tensor, classes: Tensor, shares: Tensor, reduction: str
) -> Any:
    if not is_differentiating():
        return _through_softmax_loss(grad, logs, classes, shares, reduction == "mean")
    shares = shares.detach()

    def definition(input: Tensor) -> Tensor:
        logs = input.log_softmax(_class_dim(input))
        return _weighted(_picked(logs, classes, shares), shares, reduction, input.dtype)

    return gradients_through(definition, (input,), grad)[0]


@primitive(INTERNAL | BY_PARTS)
def _through_softmax_loss(
    grad: Tensor, logs: Tensor, classes: Tensor, shares: Tensor, averages: bool
) -> Tensor:
    dim = _class_dim(logs)
    scales = (
        (shares * (grad / shares.sum() if averages else grad))
        .masked_fill_(shares == 0, 0)
        .unsqueeze(dim)
    )
    result = scaled_exponential(logs, scales).scatter_add_(
        dim, classes.unsqueeze(dim), scales.neg()
    )
    return result.to(logs.dtype)


def _weighted_logs(input: Tensor, weight: Tensor | None) -> Tensor:
    logs = widened(input).log_softmax(_class_dim(input))
    return logs if weight is None else weighed(logs, weight.view(-1, *[1] * (input.ndim - 2)))


@function()
def cross_entropy(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    size_average: Flag | None = None,
    ignore_index: int = -100,
    reduce: Flag | None = None,
    reduction: str = "mean",
    label_smoothing: float = 0.0,
) -> Tensor:
    """The cross entropy of the logits `input`, for class indices or for chances of its shape.

    `label_smoothing` is the share of each target that is spread evenly over the classes.
    """
    reduction = chosen_reduction(size_average, reduce, reduction)
    if not 0 <= label_smoothing <= 1:
        raise RuntimeError(f"'label_smoothing' must be from 0 to 1, but is {label_smoothing}")
    if input.shape != target.shape and not label_smoothing:
        return softmax_loss(input, target, weight, ignore_index, reduction)[0]
    dim = _class_dim(input)
    even = label_smoothing / max(input.size(dim), 1)
    if input.shape != target.shape:
        sharp, _, _, shares = softmax_loss(input, target, weight, ignore_index, reduction)
        blunt = (
            _weighted_logs(input, weight)
            .sum(dim)
            .neg()
            .masked_fill(target.view(shares.shape) == ignore_index, 0)
        )
        return sharp * (1 - label_smoothing) + _weighted(
            blunt * even, shares, reduction, input.dtype
        )
    if not target.is_floating_point() or ignore_index >= 0:
        raise RuntimeError(
            f"a target of the input's shape holds chances, so it must be of floats, not "
            f"{target.dtype}, and ignore_index={ignore_index} must be negative"
        )
    _check_weight(input, weight)
    chances = widened(target) * (1 - label_smoothing) + even
    losses = weighed(_weighted_logs(input, weight), chances).sum(dim).neg()
    return reduced(losses, reduction, _core.result_type(input, target))


@dataclasses.dataclass(frozen=True)
class LinearCrossEntropyOptions:
    """Asks linear_cross_entropy() to hold the logits of only `batch_chunk_size` samples at a time.

    Without that size, a chunk's logits are as large as the input, or 1/n of it with the method
    "aspect_ratio:n". The other fields only permit economies, and none is taken: the graph can
    always be kept, and chunks are computed in `acc_dtype`, by default float32 or wider.
    """

    allow_retain_graph: bool = False
    batch_chunk_size: int | None = None
    chunking_method: str | None = "auto"
    acc_policy: str = "auto"
    acc_dtype: DType | None = None


def _chunk_size(
    options: LinearCrossEntropyOptions, samples: int, features: int, classes: int
) -> int:
    method, _, divisor = (options.chunking_method or "auto").partition(":")
    if method not in ("auto", "aspect_ratio"):
        raise ValueError(f"{options.chunking_method!r} is not a chunking_method")
    return options.batch_chunk_size or max(samples * features // (classes * int(divisor or 1)), 1)


def _in_chunks(
    options: LinearCrossEntropyOptions,
    input: Tensor,
    matrix: Any,
    bias: Any,
    target: Tensor,
    weight: Any,
    ignore_index: int,
    reduction: str,
) -> Tensor:
    wide = options.acc_dtype or computed_in(input.dtype)
    matrix, bias, weight = (x if x is None else x.to(wide) for x in (matrix, bias, weight))

    def losses(rows: Tensor, classes: Tensor) -> tuple[Tensor, ...]:
        logits = linear(rows.to(wide), matrix, bias)
        each, _, _, shares = softmax_loss(logits, classes, weight, ignore_index, "none")
        return each, shares

    size = _chunk_size(options, len(input), input.size(1), len(matrix))
    chunks = [
        late.checkpoint(losses, *pair, use_reentrant=False)
        for pair in zip(input.split(size), target.split(size))
    ]
    each, shares = map(ops.cat, zip(*chunks))
    return _weighted(each, shares, reduction, input.dtype)


@function()
def linear_cross_entropy(
    input: Tensor,
    linear_weight: Tensor,
    target: Tensor,
    *,
    linear_bias: Tensor | None = None,
    weight: Tensor | None = None,
    reduction: str = "mean",
    ignore_index: int | None = None,
    label_smoothing: float = 0.0,
    options: Any = None,
) -> Tensor:
    """cross_entropy() of linear(), by a weight of shape (classes, ..., features).

    With `options`, a batch with class indices and no smoothing is taken a chunk at a time.
    """
    classes = linear_weight.shape[:-1]
    is_plain = input.ndim == linear_weight.ndim == 2 and target.ndim == 1 and not label_smoothing
    fits = input.ndim in (1, 2) and classes and input.size(-1) == linear_weight.size(-1)
    if (
        not fits
        or (input.ndim == 1 and len(classes) > 1)
        or (linear_bias is not None and linear_bias.shape != classes)
    ):
        raise RuntimeError(
            f"'linear_weight' of shape {list(linear_weight.shape)} does not suit the input of "
            f"shape {list(input.shape)}, or its bias"
        )
    if ignore_index is not None and target.shape == input.shape[:-1] + classes:
        raise RuntimeError(f"ignore_index={ignore_index} does not apply to a target of chances")
    ignore_index = -100 if ignore_index is None else ignore_index
    if options is not None and is_plain and not transforms():  # under which nothing is recomputed
        return _in_chunks(
            options, input, linear_weight, linear_bias, target, weight, ignore_index, reduction
        )
    bias = linear_bias if linear_bias is None else linear_bias.flatten()
    logits = linear(input, linear_weight.flatten(0, -2), bias).unflatten(-1, classes)
    return cross_entropy(
        logits, target, weight, None, ignore_index, None, reduction, label_smoothing
    )
