"""Rules for products, attention, losses and recurrent layers."""

from __future__ import annotations

import math
from typing import Any

from .._base.dtypes import bool_, float32
from ._builder import Builder, Value, rule
from ._tensors import transposed

_GATES = {"LSTM": (0, 3, 1, 2), "GRU": (1, 0, 2)}  # ONNX's order, in ours


@rule("matmul mm bmm mv dot")
def _(
    g: Builder,
    input: Value,
    other: Any = None,
    mat2: Any = None,
    vec: Any = None,
    tensor: Any = None,
) -> Value:
    return g.MatMul(input, other or mat2 or vec or tensor)


@rule("addmm baddbmm")
def _(
    g: Builder,
    input: Value,
    beta: Any,
    alpha: Any,
    mat1: Any = None,
    mat2: Any = None,
    batch1: Any = None,
    batch2: Any = None,
) -> Value:
    if mat1 is not None:
        return g.Gemm(mat1, mat2, input if beta else None, alpha=float(alpha), beta=float(beta))
    product = g.Mul(g.MatMul(batch1, batch2), alpha)
    return g.Add(product, g.Mul(input, beta)) if beta else product


@rule("einsum")
def _(g: Builder, args: Any) -> Value:
    if not isinstance(args[0], str):
        raise NotImplementedError("subscripts as lists")
    operands = args[1] if isinstance(args[1], (tuple, list)) else args[1:]
    return g.Einsum(*operands, equation=args[0].replace(" ", ""))


@rule("linear")
def _(g: Builder, input: Value, weight: Value, bias: Any) -> Value:
    if input.rank == weight.rank == 2:
        return g.Gemm(input, weight, bias, transB=1)
    product = g.MatMul(input, g.Transpose(weight))  # which a runtime does once, as it loads
    return product if bias is None else g.Add(product, bias)


@rule("embedding")
def _(
    g: Builder, input: Value, weight: Value, padding_idx: Any, scale_grad_by_freq: Any, sparse: Any
) -> Value:
    return g.Gather(weight, input, axis=0)


@rule("dropout dropout1d dropout2d dropout3d alpha_dropout feature_alpha_dropout")
def _(g: Builder, input: Value, p: float, training: bool) -> Value:
    if not (training and p):
        return input
    if g.name != "dropout":
        raise NotImplementedError("training mode")
    return g.Dropout(input, g.cast(p, float32), g.cast(True, bool_))


@rule("glu")
def _(g: Builder, input: Value, dim: int) -> Value:
    half = g.Div(g.size(input, dim), 2)
    value, gate = g.Split(input, g.ints([half, half]), axis=dim, gives=[input.dtype] * 2)
    return g.Mul(value, g.Sigmoid(gate))


@rule("scaled_dot_product_attention")
def _(
    g: Builder,
    query: Value,
    key: Value,
    value: Value,
    attn_mask: Any,
    is_causal: bool,
    scale: Any,
    enable_gqa: bool,
) -> Value:
    lengths = g.size(query, -2), g.size(key, -2)
    is_whole = all(x.rank == 4 and x.example[0] == query.example[0] for x in (query, key, value))
    if g.opset >= 23 and is_whole and not isinstance(scale, Value):
        mask = attn_mask and g.Expand(
            attn_mask, g.ints([1, 1, *lengths])
        )  # it would pad a short one
        return g.Attention(
            query, key, value, mask, is_causal=int(is_causal), scale=scale and float(scale)
        )
    if enable_gqa:
        places = g.Div(g.count_up(g.size(query, -3)), g.Div(g.size(query, -3), g.size(key, -3)))
        key, value = (
            Value(g.Gather(x, places, axis=-3).name, x.dtype, x.sizes) for x in (key, value)
        )
    factor = g.Reciprocal(g.Sqrt(g.cast(g.size(query, -1)))) if scale is None else g.cast(scale)
    scores = g.Mul(g.MatMul(query, transposed(g, key, -1, -2)), factor)
    if is_causal:
        rows = g.Unsqueeze(g.count_up(lengths[0]), g.ints(1))
        scores = g.Where(g.test("Less", rows, g.count_up(lengths[1])), -math.inf, scores)
    if attn_mask is None:
        return g.MatMul(g.Softmax(scores, axis=-1), value)
    scores = (
        g.Where(attn_mask, scores, -math.inf)
        if attn_mask.dtype is bool_
        else g.Add(scores, attn_mask)
    )
    sees_nothing = g.test("Equal", g.reduce("Max", scores, -1, True), -math.inf)
    return g.Where(sees_nothing, 0, g.MatMul(g.Softmax(scores, axis=-1), value))


@rule("cross_entropy nll_loss")
def _(
    g: Builder, input: Value, target: Value, weight: Any, ignore_index: int, reduction: str
) -> Value:
    if target.rank == input.rank or input.rank < 2:
        raise NotImplementedError("probabilities as targets, or no batch")
    kind = "NegativeLogLikelihoodLoss" if g.name == "nll_loss" else "SoftmaxCrossEntropyLoss"
    return g.node(kind, input, target, weight, ignore_index=ignore_index, reduction=reduction)


@rule("_recurrent_layer")
def _(
    g: Builder, input: Value, state: Any, weights: Any, mode: str, backwards: bool, batch_sizes: Any
) -> Any:
    if batch_sizes is not None or weights[4] is not None:
        raise NotImplementedError("packed sequences, or an LSTM with proj_size")
    width, first = weights[1].example[1], g.ints(0)
    rows = g.ints([gate * width + row for gate in _GATES.get(mode, (0,)) for row in range(width)])
    ours = [g.Unsqueeze(g.Gather(x, rows, axis=0), first) for x in weights if x is not None]
    output, *last = g.node(
        mode.partition("_")[0],
        *(input, *ours[:2], g.Concat(*ours[2:], axis=1) if ours[2:] else None, None),
        *(g.Unsqueeze(part, first) for part in state),
        gives=[input.dtype] * (1 + len(state)),
        hidden_size=width,
        direction="reverse" if backwards else "forward",
        linear_before_reset=1 if mode == "GRU" else None,
        activations=[mode[4:].title()] if mode.startswith("RNN") else None,
    )
    return g.Squeeze(output, g.ints(1)), *(g.Squeeze(part, first) for part in last)
