"""Rules for products and for the layers of networks."""

from __future__ import annotations

import math
from typing import Any

from .._base.dtypes import bool_, float32, float64, int64
from .._base.limits import finfo
from ._builder import Builder, Value, each, rule
from ._tensors import transposed, vector_norm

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


def _batched(g: Builder, kind: str, x: Value, *inputs: Any, **attributes: Any) -> Value:
    """A node over spatial dims, as many as the operator's name says, which needs a batch dim."""
    if x.rank == g.spatial + 2:
        return g.node(kind, x, *inputs, **attributes)
    return g.Squeeze(g.node(kind, g.Unsqueeze(x, g.ints(0)), *inputs, **attributes), g.ints(0))


@rule("conv1d conv2d conv3d conv_transpose1d conv_transpose2d conv_transpose3d")
def _(
    g: Builder,
    input: Value,
    weight: Value,
    bias: Any,
    stride: Any,
    padding: Any,
    dilation: Any,
    groups: Any,
    output_padding: Any = None,
) -> Value:
    count = g.spatial
    dilation, kernel = each(dilation, count), list(weight.example[2:])
    if padding == "same":
        spans = [(size - 1) * step for size, step in zip(kernel, dilation)]
        pads = [span // 2 for span in spans] + [span - span // 2 for span in spans]
    else:
        pads = each(0 if padding == "valid" else padding, count) * 2
    settings = {
        "strides": each(stride, count),
        "pads": pads,
        "dilations": dilation,
        "group": groups,
    }
    if output_padding is None:
        return _batched(g, "Conv", input, weight, bias, **settings)
    return _batched(
        g,
        "ConvTranspose",
        input,
        weight,
        bias,
        output_padding=each(output_padding, count),
        **settings,
    )


def _window(
    g: Builder, kernel_size: Any, stride: Any, padding: Any, ceil_mode: bool
) -> dict[str, Any]:
    kernel, pads = each(kernel_size, g.spatial), each(padding, g.spatial) * 2
    return {
        "kernel_shape": kernel,
        "strides": each(stride or kernel, g.spatial),
        "pads": pads,
        "ceil_mode": int(ceil_mode),
    }


@rule("max_pool1d max_pool2d max_pool3d")
def _(
    g: Builder,
    input: Value,
    kernel_size: Any,
    stride: Any,
    padding: Any,
    dilation: Any,
    ceil_mode: bool,
) -> Value:
    window = _window(g, kernel_size, stride, padding, ceil_mode)
    return _batched(g, "MaxPool", input, dilations=each(dilation, g.spatial), **window)


@rule("avg_pool1d avg_pool2d avg_pool3d")
def _(
    g: Builder,
    input: Value,
    kernel_size: Any,
    stride: Any,
    padding: Any,
    ceil_mode: bool,
    count_include_pad: bool,
) -> Value:
    window = _window(g, kernel_size, stride, padding, ceil_mode)
    return _batched(g, "AveragePool", input, count_include_pad=int(count_include_pad), **window)


def _adaptive(g: Builder, x: Value, sizes: list[Any], is_max: bool) -> Value:
    """Each dim in turn, by a table of the places that each window covers."""
    rank = x.rank
    for dim, wanted in enumerate(sizes, rank - len(sizes)):
        if wanted is None:
            continue
        size, count = g.size(x, dim), g.cast(wanted, int64)
        scaled = g.Unsqueeze(g.Mul(g.count_up(count), size), g.ints(1))
        start, stop = (
            g.Div(scaled, count),
            g.Div(g.Add(g.Add(scaled, size), g.Sub(count, 1)), count),
        )
        places = g.Add(start, g.count_up(g.reduce("Max", g.Sub(stop, start), None, False)))
        windows = g.Gather(x, g.Min(places, g.Sub(stop, 1)), axis=dim)
        if not is_max:
            shares = g.Div(g.cast(g.test("Less", places, stop)), g.cast(g.Sub(stop, start)))
            after = list(range(2, rank - dim + 1))
            windows = g.Mul(windows, g.Unsqueeze(shares, g.ints(after)) if after else shares)
        x = g.reduce("Max" if is_max else "Sum", windows, dim + 1, False)
    return x


@rule(" ".join(f"adaptive_{kind}_pool{count}d" for kind in ("avg", "max") for count in (1, 2, 3)))
def _(g: Builder, input: Value, output_size: Any) -> Value:
    sizes, is_max = each(output_size, g.spatial), "max" in g.name
    if sizes == [1] * g.spatial:
        return _batched(g, "GlobalMaxPool" if is_max else "GlobalAveragePool", input)
    return _adaptive(g, input, sizes, is_max)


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


@rule("pad constant_pad_nd")
def _(g: Builder, input: Value, pad: Any, value: Any, mode: str = "constant") -> Value:
    g.needs(19 if mode == "circular" else 0)
    pads = [*pad, *[0] * (2 * input.rank - len(pad))]
    kind = {"replicate": "edge", "circular": "wrap"}.get(mode, mode)
    return g.Pad(
        input, g.ints(pads[-2::-2] + pads[::-2]), g.cast(value) if value else None, mode=kind
    )


@rule("interpolate")
def _(
    g: Builder,
    input: Value,
    size: Any,
    scale_factor: Any,
    mode: str,
    align_corners: Any,
    recompute_scale_factor: Any,
) -> Value:
    count, scales = input.rank - 2, None
    if size is None and not (recompute_scale_factor or align_corners or mode == "area"):
        scales = g.constant([1.0, 1.0, *each(scale_factor, count)], float32)
    elif size is None:
        pairs = zip(g.sizes(input)[2:], each(scale_factor, count))
        size = [g.Mul(g.cast(length, float64), g.cast(factor, float64)) for length, factor in pairs]
    if mode == "area":
        return _adaptive(g, input, each(size, count), False)
    corners = "half_pixel" if not align_corners else "align_corners"
    return g.Resize(
        *(
            input,
            None,
            scales,
            None if scales else g.ints([*g.sizes(input)[:2], *each(size, count)]),
        ),
        mode=next(kind for kind in ("nearest", "linear", "cubic") if kind in mode),
        coordinate_transformation_mode="asymmetric" if mode == "nearest" else corners,
        nearest_mode="floor" if mode == "nearest" else "round_prefer_ceil",
    )


@rule("grid_sample")
def _(
    g: Builder, input: Value, grid: Value, mode: str, padding_mode: str, align_corners: Any
) -> Value:
    g.needs(16)
    mode = mode.removeprefix("bi") if g.opset >= 20 else mode
    return g.GridSample(
        input, grid, mode=mode, padding_mode=padding_mode, align_corners=int(bool(align_corners))
    )


@rule("pixel_shuffle")
def _(g: Builder, input: Value, upscale_factor: int) -> Value:
    if input.rank != 4:
        raise NotImplementedError(f"an input of {input.rank} dims")
    return g.DepthToSpace(input, blocksize=upscale_factor, mode="CRD")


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
