"""How TorchScript spells each of our operators."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from .._base.devices import device as Device
from .._core import Tensor
from .._formulas.flags import Accepts
from .._graph.calls import Call, described, example_of
from .._graph.nodes import Node
from ..ops._declared import ROWS
from ._codes import BORDERS, INTERPOLATIONS, REDUCTIONS


class Code(str):
    """An expression, as against a text."""


# Beside those that ops.aten has, these take our parameters in our order.
_ALIKE = """view expand split _split_evenly tensor_split roll argsort meshgrid outer tensordot
    searchsorted stft istft hann_window hamming_window kaiser_window linalg_norm linalg_matrix_norm
    max_pool1d_with_indices randint normal fill zero copy uniform movedim nan_to_num
    bitwise_not cumprod conj broadcast_tensors is_same_size detach"""
# A row is aten's name and its arguments. Marks: `#` one int for each spatial dim, `.` a float,
# `%` the code of a reduction, and `*` a keyword. Other words are literals.
_POOL = "input kernel_size# stride# padding#"
_RUNNING = "input weight bias running_mean running_var"
_SLIDE = "input weight bias stride# padding#"
_LOSS = "input target reduction%"
_ROWS = {
    "dropout": "dropout input p. training",
    "dropout1d dropout2d dropout3d": "feature_dropout input p. training",
    "alpha_dropout": "alpha_dropout input p. training",
    "elu": "elu input alpha",
    "logsigmoid": "log_sigmoid input",
    "gelu": "gelu input *approximate",
    "softmax": "softmax input dim dtype",
    "log_softmax": "log_softmax input dim dtype",
    "layer_norm": "layer_norm input normalized_shape# weight bias eps.",
    "rms_norm": "rms_norm input normalized_shape# weight eps.",
    "group_norm": "group_norm input num_groups weight bias eps.",
    "batch_norm": f"{{}} {_RUNNING} training momentum. eps. True",
    "instance_norm": f"{{}} {_RUNNING} use_input_stats momentum. eps. True",
    "conv1d conv2d conv3d": f"{{}} {_SLIDE} dilation# groups",
    "conv_transpose1d conv_transpose2d conv_transpose3d": (
        f"{{}} {_SLIDE} output_padding# groups dilation#"
    ),
    "avg_pool1d": f"avg_pool1d {_POOL} ceil_mode count_include_pad",
    "avg_pool2d avg_pool3d": f"{{}} {_POOL} ceil_mode count_include_pad divisor_override",
    "max_pool1d max_pool2d max_pool3d": f"{{}} {_POOL} dilation# ceil_mode",
    "max_pool1d_with_indices max_pool2d_with_indices max_pool3d_with_indices": (
        f"{{}} {_POOL} dilation# ceil_mode"
    ),
    "adaptive_avg_pool1d adaptive_avg_pool2d adaptive_avg_pool3d": "{} input output_size#",
    "im2col": "im2col input kernel_size# dilation# padding# stride#",
    "col2im": "col2im input output_size# kernel_size# dilation# padding# stride#",
    "pad": "pad input pad mode value.",
    "affine_grid": "affine_grid_generator theta size align_corners!",
    "scaled_dot_product_attention": (
        "{} query key value attn_mask dropout_p. is_causal *scale. *enable_gqa"
    ),
    "mse_loss l1_loss": f"{{}} {_LOSS}",
    "smooth_l1_loss": f"{{}} {_LOSS} beta.",
    "huber_loss": f"{{}} {_LOSS} delta.",
    "cross_entropy": (
        "cross_entropy_loss input target weight reduction% ignore_index label_smoothing."
    ),
    "nll_loss": "nll_loss_nd input target weight reduction% ignore_index",
    "binary_cross_entropy": "{} input target weight reduction%",
    "binary_cross_entropy_with_logits": "{} input target weight pos_weight reduction%",
    "T": "numpy_T input",
    "mT mH cpu": "{} input",
    "sum mean nansum nanmean": "{} input dim keepdim *dtype",
    "contiguous clone": "{} input *memory_format",
    "where": "where condition input other",
    "one_hot": "one_hot tensor num_classes",
    "tensor as_tensor": "tensor data *dtype *device",
    "__reversed__": "flip input [0]",
}
ROW_OF = {name: row.format(name).split() for names, row in _ROWS.items() for name in names.split()}
RULES: dict[str, Callable[..., Any]] = {}
_KNOWN = {*ROWS, *_ALIKE.split()}


def _rule(names: str) -> Callable[[Callable[..., Any]], None]:
    return lambda function: RULES.update(dict.fromkeys(names.split(), function))


def _rank(node: Node) -> int:
    return len(node.meta["tensor_meta"].shape)


def _each(value: Any, count: int) -> list[Any]:
    values = list(value) if isinstance(value, (tuple, list)) else [value]
    return values * count if len(values) == 1 else values


def _as_float(s: Any, value: Any) -> Any:
    return (
        s.call("float", value)
        if isinstance(value, Node)
        else value
        if value is None
        else float(value)
    )


def _by_row(s: Any, call: Call, name: str, *words: str) -> Any:
    given = call.among({word.strip("*#.%!") for word in words})
    count = next(
        (int(letter) for letter in call.name if letter.isdigit()), 2 if "im" in name else 1
    )
    args, named = [], {}
    for word in words:
        key = word.strip("*#.%!")
        value = given.get(key, Code(word))
        if word[-1] == "#" and not isinstance(value, str):
            value = _each(given["kernel_size"] if value in (None, (), []) else value, count)
            value = [
                s.call("size", given["input"], i - count) if x is None else x
                for i, x in enumerate(value)
            ]
        value = (
            _as_float(s, value) if word[-1] == "." else bool(value) if word[-1] == "!" else value
        )
        value = REDUCTIONS.index(value) if word[-1] == "%" else value
        named.update({key: value}) if word[0] == "*" else args.append(value)
    return s.call(name, *args, **named)


def _in_order(s: Any, call: Call, name: str) -> Any:
    description = described(call.op)[0]
    args, named = [], {}
    for place, parameter in enumerate(description.parameters):
        value = call.arguments[parameter.name]
        is_default = type(value) is type(parameter.default) and value == parameter.default
        if parameter.accepts == Accepts.FLOAT:
            value = _as_float(s, value)
        elif parameter.accepts == Accepts.TENSOR_OR_NUMBER and place == 0:
            value = s.as_tensor(value, s.node)
        elif parameter.name == "device" and isinstance(value, (str, int)):
            value = Device(value)
        if place < description.positional:
            args.append((value, is_default))
        elif not is_default and parameter.name != "requires_grad":
            named[parameter.name] = value
    while args and args[-1][1]:
        args.pop()
    return s.call(name, *[value for value, _ in args], **named)


def spelled(s: Any, call: Call) -> Any:
    """Write a call, and return what stands for its result."""
    name = call.name.replace(".", "_")
    if call.arguments.get("return_indices") and not name.startswith("adaptive"):
        name = name.removesuffix("_with_indices") + "_with_indices"
        call = call._replace(arguments=call.arguments | {"return_indices": False})
    if name in ("softmax", "log_softmax") and call.arguments["dim"] is None:
        raise NotImplementedError("its argument dim=None")
    if name in RULES:
        result = RULES[name](s, **call.given_to(RULES[name]))
    elif name in ROW_OF and not (name == "where" and call.arguments["input"] is None):
        result = _by_row(s, call, *ROW_OF[name])
    elif name in _KNOWN or f"{name}_" in _KNOWN:
        return _in_order(s, call, name + "_" * call.writes)
    else:
        raise NotImplementedError("it has no spelling here")
    return s.call("copy_", next(iter(call.arguments.values())), result) if call.writes else result


@_rule("to type_as type cuda bool byte char short int long half bfloat16 float double")
def _(
    s: Any,
    input: Any = None,
    self: Any = None,
    target: Any = None,
    second: Any = None,
    third: Any = None,
    device: Any = None,
    dtype: Any = None,
    non_blocking: Any = None,
    copy: bool = False,
    other: Any = None,
    memory_format: Any = None,
) -> Any:
    source, wanted = input or self, s.node.meta["tensor_meta"].dtype
    if isinstance(like := other or target, Node):
        return s.call("to", source, like, False, copy)
    # A move to where the example already was is dropped, so that the archive runs on any device.
    place = next((Device(x) for x in (target, device) if isinstance(x, (str, Device))), None)
    if place is not None and place != source.meta["device"]:
        source = s.call("to", source, place, wanted)
    return s.call("to", source, wanted, False, copy, memory_format)


@_rule("__rdiv__")
def _(s: Any, self: Any, other: Any) -> Any:
    return s.call("mul", s.call("reciprocal", self), other)


@_rule("_view_with_dtype")
def _(s: Any, input: Any, dtype: Any) -> Any:
    raise NotImplementedError("TorchScript reads a dtype there as a size")


@_rule("squeeze _squeeze_spread")
def _(s: Any, input: Any, dim: Any) -> Any:
    return s.call("squeeze", input, *[dim] * (dim is not None))


@_rule("split")
def _(
    s: Any,
    input: Any = None,
    tensor: Any = None,
    split_size: Any = None,
    split_size_or_sections: Any = None,
    dim: int = 0,
) -> Any:
    return s.call("split", input or tensor, split_size_or_sections if tensor else split_size, dim)


@_rule("arange")
def _(s: Any, start: Any, end: Any, step: Any, dtype: Any, device: Any) -> Any:
    bounds = [
        s.call("item", x) if isinstance(example_of(x), Tensor) else x for x in (start, end, step)
    ]
    bounds[:2] = (0, bounds[0]) if end is None else bounds[:2]
    return s.call(
        "arange", *bounds, dtype=s.node.meta["tensor_meta"].dtype, device=device and Device(device)
    )


def _extreme(name: str) -> None:
    @_rule(name)
    def _(s: Any, input: Any, dim: Any, keepdim: Any, other: Any = None) -> Any:
        if other is not None or isinstance(example_of(dim), Tensor):
            return s.call(f"{name}imum", input, other or dim)
        return s.call(name, input) if dim is None else s.call(name, input, dim, bool(keepdim))


def _spread(name: str) -> None:
    @_rule(name)
    def _(s: Any, input: Any, dim: Any, unbiased: Any, keepdim: bool, correction: Any) -> Any:
        dim, unbiased = (None, dim) if isinstance(dim, bool) else (dim, unbiased)
        correction = int(unbiased is not False) if correction is None else correction
        return s.call(
            name,
            input,
            dim if dim is None else _each(dim, 1),
            correction=correction,
            keepdim=bool(keepdim),
        )


for _name in ("max", "min", "median"):
    _extreme(_name)
for _name in ("var", "std", "var_mean", "std_mean"):
    _spread(_name)


@_rule("sort")
def _(s: Any, input: Any, dim: int, descending: bool, stable: Any) -> Any:
    return s.call("sort", input, stable=bool(stable), dim=dim, descending=descending)


@_rule("norm")
def _(s: Any, input: Any, p: Any, dim: Any, keepdim: bool, dtype: Any) -> Any:
    if p == "nuc":
        raise NotImplementedError("its argument p='nuc'")
    dims = dim if dim is None else _each(dim, 1)
    return s.call(
        "linalg_vector_norm", input, 2 if p in ("fro", None) else p, dims, keepdim, dtype=dtype
    )


@_rule("normalize")
def _(s: Any, input: Any, p: Any, dim: Any, eps: float) -> Any:
    length = s.call("linalg_vector_norm", input, p, _each(dim, 1), True)
    return s.call("div", input, s.call("clamp_min", length, eps))


@_rule("nonzero")
def _(s: Any, input: Any, as_tuple: bool) -> Any:
    return s.call("nonzero_numpy" if as_tuple else "nonzero", input)


@_rule("einsum")
def _(s: Any, args: Any) -> Any:
    if not isinstance(args[0], str):
        raise NotImplementedError("subscripts as lists")
    return s.call("einsum", args[0], args[1] if isinstance(args[1], (tuple, list)) else args[1:])


@_rule("meshgrid")
def _(s: Any, tensors: Any, indexing: Any) -> Any:
    tensors = tensors[0] if isinstance(tensors[0], (tuple, list)) else tensors
    return s.call("meshgrid", tensors, indexing=indexing or "ij")


@_rule("broadcast_tensors")
def _(s: Any, tensors: Any) -> Any:
    return s.call("broadcast_tensors", tensors)


@_rule("embedding")
def _(
    s: Any, input: Any, weight: Node, padding_idx: Any, scale_grad_by_freq: bool, sparse: bool
) -> Any:
    row = -1 if padding_idx is None else padding_idx % weight.meta["tensor_meta"].shape[0]
    return s.call("embedding", weight, input, row, scale_grad_by_freq, sparse)


@_rule("adaptive_max_pool1d adaptive_max_pool2d adaptive_max_pool3d")
def _(s: Any, input: Any, output_size: Any, return_indices: bool) -> Any:
    name = s.node.target.__name__
    both = s.call(name, input, _each(output_size, int(name[-2])))
    return both if return_indices else s.let(f"({both})[0]")


@_rule("interpolate")
def _(
    s: Any,
    input: Any,
    size: Any,
    scale_factor: Any,
    mode: str,
    align_corners: Any,
    recompute_scale_factor: Any,
    antialias: bool,
) -> Any:
    count = _rank(input) - 2
    sizes = None if size is None else _each(size, count)
    scales = None if scale_factor is None else [_as_float(s, x) for x in _each(scale_factor, count)]
    if scales and (recompute_scale_factor or mode == "area"):
        lengths = [s.call("size", input, dim + 2) for dim in range(count)]
        sizes, scales = (
            [s.call("floor", s.call("mul", *pair)) for pair in zip(lengths, scales)],
            None,
        )
    if mode == "area":
        return s.call(f"adaptive_avg_pool{count}d", input, sizes)
    name = (
        "_" * (antialias or "exact" in mode)
        + f"upsample_{mode.replace('-', '_')}{count}d"
        + "_aa" * antialias
    )
    return s.call(name, input, sizes, *[bool(align_corners)] * ("nearest" not in mode), scales)


@_rule("grid_sample")
def _(s: Any, input: Any, grid: Any, mode: str, padding_mode: str, align_corners: Any) -> Any:
    codes = INTERPOLATIONS.index(mode), BORDERS.index(padding_mode)
    return s.call("grid_sampler", input, grid, *codes, bool(align_corners))


@_rule("_masked_score")
def _(s: Any, input: Any, mask: Any) -> Any:
    return s.call("where", s.call("isneginf", mask), mask, s.call("add", input, mask))


@_rule("_recurrent_layer")
def _(
    s: Any, input: Any, state: Any, weights: Any, mode: str, backwards: bool, batch_sizes: Any
) -> Any:
    if batch_sizes is not None:
        raise NotImplementedError("packed sequences")
    starts = [s.call("unsqueeze", part, 0) for part in state]
    given = (
        s.call("flip", input, [0]) if backwards else input,
        starts if mode == "LSTM" else starts[0],
    )
    settings = weights[2] is not None, 1, 0.0, False, False, False
    results = s.call(mode.lower(), *given, [x for x in weights if x is not None], *settings)
    output, *last = (s.let(f"({results})[{index}]") for index in range(1 + len(state)))
    output = s.call("flip", output, [0]) if backwards else output
    return output, *(s.call("select", part, 0, 0) for part in last)
