"""Batching rules of products, convolutions and normalisations."""

from __future__ import annotations

from typing import Any

from .._base.dtypes import computed_in
from .._core import Op, Tensor
from .._ops.fused import layers as formulas
from ._batch import Batch, rule, shifted
from ._batch_rules import last_dims, samplewise
from ._levels import Arguments


def _product(batch: Batch, left: Tensor, right: Tensor) -> Tensor:
    """The rows of `left @ right`, perhaps with dims of size 1 where an operand is a vector."""
    if not batch.owns(right) and right.ndim <= 2:
        return batch.rows(left) @ right
    if not batch.owns(left) and right.ndim == 1 and left.ndim <= 2:
        return batch.rows(right) @ left.t()
    ndim = max(left.ndim, right.ndim, 2)
    first = batch.aligned(left, ndim) if left.ndim > 1 or batch.owns(left) else left.unsqueeze(0)
    second = batch.aligned(right, ndim - (right.ndim == 1))
    second = second.unsqueeze(-1) if right.ndim == 1 else second
    # The gradient of a weight for one sample is an outer product, which has nothing to sum.
    return first * second if left.size(-1) == 1 else first @ second


@rule("matmul")
def _matmul(batch: Batch, op: Op, arguments: Arguments) -> Any:
    model = op.plan(arguments)
    return batch.shaped(_product(batch, *arguments), model)


@rule("addmm baddbmm addmv addbmm addr")
def _added_product(batch: Batch, op: Op, arguments: Arguments) -> Any:
    model = op.plan(arguments)
    input, left, right, *_, beta, alpha = arguments
    with batch:
        product = left.outer(right) if op.key == "addr" else left @ right
        product = product.sum(0, dtype=model.dtype) if op.key == "addbmm" else product
        product = (
            product if alpha == 1 else product * product.new_full((), alpha, dtype=model.dtype)
        )
        if beta == 0:
            return product.to(model.dtype)
        return product + (
            input if beta == 1 else input * input.new_full((), beta, dtype=model.dtype)
        )


@rule("nn.functional.linear")
def _linear(batch: Batch, op: Op, arguments: Arguments) -> Any:
    input, weight, bias = arguments
    is_usual = input.ndim and (bias is None or bias.ndim <= 1 < weight.ndim)
    if is_usual and not batch.owns(weight) and not batch.owns(bias):
        return batch.wrapped(op.run((batch.rows(input), weight, bias)))
    model = op.plan(arguments)
    if bias is not None and bias.ndim == 1 and weight.ndim == 2 and batch.owns(weight):
        rows = batch.rows(input, 2).flatten(1, -2)
        return batch.shaped(batch.rows(bias, 2).baddbmm(rows, batch.rows(weight).mT), model)
    with batch:
        product = input @ weight.t()
        return product if bias is None else product + bias


def _as_channels(batch: Batch, images: Tensor) -> Tensor:
    """Each sample's channels as further groups."""
    return batch.rows(images).transpose(0, 1).flatten(1, 2)


@rule("_convolve _spread")
def _convolve(batch: Batch, op: Op, arguments: Arguments) -> Any:
    input, weight, bias, *settings, groups = arguments
    if not batch.owns(weight) and not batch.owns(bias):
        return samplewise(batch, op, arguments)
    model = op.plan(arguments)
    if batch.size == 0:
        return batch.wrapped(batch.rows(input).new_empty(0, *model.shape))
    weight, bias = (x if x is None else batch.rows(x).flatten(0, 1) for x in (weight, bias))
    if op.key == "_convolve" and groups == 1 and not batch.owns(input):
        found = op.run((input, weight, bias, *settings, 1))  # one convolution to more channels
    else:
        found = op.run((_as_channels(batch, input), weight, bias, *settings, groups * batch.size))
    return batch.wrapped(found.unflatten(1, (batch.size, model.size(1))).transpose(0, 1))


@rule("_correlate")
def _correlate(batch: Batch, op: Op, arguments: Arguments) -> Any:
    model = op.plan(arguments)
    input, output, *settings, groups = arguments
    if batch.size == 0:
        return batch.wrapped(batch.rows(input).new_empty(0, *model.shape))
    if groups == 1 and not batch.owns(input):
        return batch.shaped(op.run((input, _as_channels(batch, output), *settings, 1)), model)
    images = _as_channels(batch, input), _as_channels(batch, output)
    return batch.shaped(op.run((*images, *settings, groups * batch.size)), model)


def per_channel(vector: Tensor, trailing: int) -> Tensor:
    return vector.view(*vector.shape, *[1] * trailing)


def _affine(values: Tensor, weight: Tensor | None, bias: Tensor | None, trailing: int) -> Tensor:
    values = values if weight is None else values * per_channel(weight, trailing)
    return values if bias is None else values + per_channel(bias, trailing)


@rule("_standardise")
def _standardise(batch: Batch, op: Op, arguments: Arguments) -> Any:
    input, weight, bias, dims, trailing, *settings = arguments
    if batch.owns(weight) or batch.owns(bias):
        with batch:
            output, *moments = op.run((input, None, None, dims, trailing, *settings))
            return _affine(output, weight, bias, trailing).to(input.dtype), *moments
    rows = batch.rows(input), weight, bias, tuple(map(shifted, dims))
    return tuple(batch.wrapped(x) if x.ndim else x for x in op.run((*rows, trailing, *settings)))


@rule("_through_standardise")
def _through_standardise(batch: Batch, op: Op, arguments: Arguments) -> Any:
    grad, input, weight, mean, spread, affine_shape, dims, trailing, eps, centres = arguments
    with batch:
        scale = formulas.inverse_spread(spread, eps)
        standard, grad = (input - mean) * scale, grad.to(scale.dtype)
        pull = _affine(grad, weight, None, trailing)
        along = standard * (pull * standard).mean(dims, True)
        by_input = (pull - along - pull.mean(dims, True) if centres else pull - along) * scale
        if affine_shape is None:
            return (by_input,)
        sums = [x.sum_to_size(*affine_shape, *[1] * trailing) for x in (grad * standard, grad)]
        return by_input, *[total.view(affine_shape) for total in sums]


@rule("_rescale")
def _rescale(batch: Batch, op: Op, arguments: Arguments) -> Any:
    if not any(map(batch.owns, arguments[1:])):
        return samplewise(batch, op, arguments)
    op.plan(arguments)
    input, weight, bias, centre, variance, eps = arguments
    trailing, wide = input.ndim - 2, computed_in(input.dtype)
    with batch:
        deviations = input - per_channel(centre.detach().to(wide), trailing)
        standard = deviations * per_channel((variance.detach().to(wide) + eps).rsqrt(), trailing)
        return _affine(standard, weight, bias, trailing).to(input.dtype)


@rule("_attend _through_attend _distances _distances_by_product")
def _with_all_rows(batch: Batch, op: Op, arguments: Arguments) -> Any:
    """The last dims, for operators whose first two tensors must have the whole batch."""
    leading = [batch.wrapped(batch.rows(tensor)) for tensor in arguments[:2]]
    return last_dims(batch, op, (*leading, *arguments[2:]))
