"""Rules for normalisations."""

from __future__ import annotations

from typing import Any

from .._base.limits import finfo
from ._builder import Builder, Value, each, rule
from ._reductions import vector_norm


def _affine(g: Builder, x: Value, rank: int, weight: Any, bias: Any) -> Value:
    for kind, operand in (("Mul", weight), ("Add", bias)):
        x = (
            x
            if operand is None
            else g.node(kind, x, g.reshape(g.cast(operand), [-1] + [1] * (rank - 2)))
        )
    return x


def _or_full(g: Builder, given: Any, sizes: Any, number: float) -> Value:
    return g.full(g.ints(sizes), number) if given is None else g.cast(given)


@rule("batch_norm instance_norm")
def _(
    g: Builder,
    input: Value,
    running_mean: Any,
    running_var: Any,
    weight: Any,
    bias: Any,
    momentum: Any,
    eps: float,
    training: bool = False,
    use_input_stats: bool = False,
) -> Value:
    channels = [input.sizes[1] or g.size(input, 1)]
    affine = _or_full(g, weight, channels, 1), _or_full(g, bias, channels, 0)
    if use_input_stats:
        return g.InstanceNormalization(input, *affine, epsilon=eps)
    if not training:
        return g.BatchNormalization(input, *affine, running_mean, running_var, epsilon=eps)
    return _affine(
        g, _standardised(g, input, [0, *range(2, input.rank)], eps), input.rank, weight, bias
    )


def _standardised(g: Builder, x: Value, dims: list[int], eps: float, centres: bool = True) -> Value:
    x = g.Sub(x, g.reduce("Mean", x, dims, True)) if centres else x
    return g.Div(x, g.Sqrt(g.Add(g.reduce("Mean", g.Pow(x, 2.0), dims, True), eps)))


@rule("layer_norm rms_norm")
def _(
    g: Builder, input: Value, normalized_shape: Any, weight: Any, eps: Any, bias: Any = None
) -> Value:
    shape, centres = each(normalized_shape, 1), g.name == "layer_norm"
    eps, scale = finfo(g.dtype).eps if eps is None else eps, _or_full(g, weight, shape, 1)
    if g.opset >= (17 if centres else 23):
        kind = "LayerNormalization" if centres else "RMSNormalization"
        return g.node(
            kind, input, scale, bias and g.cast(bias), axis=-len(shape), epsilon=float(eps)
        )
    x = g.Mul(_standardised(g, input, list(range(-len(shape), 0)), eps, centres), scale)
    return x if bias is None else g.Add(x, bias)


@rule("group_norm")
def _(g: Builder, input: Value, num_groups: int, weight: Any, bias: Any, eps: float) -> Value:
    """Runtimes have a kernel for this form, and expand GroupNormalization into many steps."""
    plain = (g.constant([number] * num_groups, g.dtype) for number in (1, 0))
    groups = g.InstanceNormalization(
        g.Reshape(input, g.ints([0, num_groups, -1])), *plain, epsilon=eps
    )
    return _affine(g, g.Reshape(groups, g.shape(input)), input.rank, weight, bias)


@rule("normalize")
def _(g: Builder, input: Value, p: Any, dim: Any, eps: float) -> Value:
    return g.Div(input, g.Max(vector_norm(g, input, dim, True, p), eps))
