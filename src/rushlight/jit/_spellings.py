"""How TorchScript spells each of our operators."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from .._base.devices import device as Device
from .._formulas.flags import Accepts
from .._graph.calls import Call, described, each
from .._graph.nodes import Node
from ._codes import ALIKE, REDUCTIONS


class Code(str):
    """An expression, as against a text."""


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


def rule(names: str) -> Callable[[Callable[..., Any]], None]:
    return lambda function: RULES.update(dict.fromkeys(names.split(), function))


def spatial_sizes(s: Any, input: Any, given: Any, count: int) -> list[Any]:
    """One for each of the last dims, where None is the input's own."""
    sizes = enumerate(each(given, count), -count)
    return [s.call("size", input, dim) if size is None else size for dim, size in sizes]


def as_float(s: Any, value: Any) -> Any:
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
            value = given["kernel_size"] if value in (None, (), []) else value
            value = spatial_sizes(s, given.get("input"), value, count)
        value = as_float(s, value) if word[-1] == "." else bool(value) if word[-1] == "!" else value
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
            value = as_float(s, value)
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
    elif name in ALIKE or f"{name}_" in ALIKE:
        return _in_order(s, call, name + "_" * call.writes)
    else:
        raise NotImplementedError("it has no spelling here")
    return s.call("copy_", next(iter(call.arguments.values())), result) if call.writes else result
