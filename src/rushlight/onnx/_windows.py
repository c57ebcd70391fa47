"""Rules for convolution, pooling, padding and resampling."""

from __future__ import annotations

from typing import Any

from .._base.dtypes import float32, float64, int64
from ._builder import Builder, Value, each, rule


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


@rule("pixel_unshuffle")
def _(g: Builder, input: Value, downscale_factor: int) -> Value:
    *batch, channels, height, width = g.sizes(input)
    step, first = downscale_factor, len(batch) + 1
    rows, columns = g.Div(height, step), g.Div(width, step)
    blocks = g.reshape(input, [*batch, channels, rows, step, columns, step])
    turned = g.Transpose(blocks, perm=[*range(first), first + 1, first + 3, first, first + 2])
    return g.reshape(turned, [*batch, g.Mul(channels, step * step), rows, columns])


@rule("channel_shuffle")
def _(g: Builder, input: Value, groups: int) -> Value:
    order = g.Transpose(g.reshape(g.count_up(g.size(input, 1)), [groups, -1]))
    return g.Gather(input, g.reshape(order, [-1]), axis=1)
