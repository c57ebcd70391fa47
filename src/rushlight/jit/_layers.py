"""aten's operators for layers, whose arguments differ from those of nn.functional."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

from .._core import Tensor
from ..nn import functional as F
from ..nn.functional._recurrent import State, cell_of
from ..nn.functional._recurrent_layers import recurrent_layer, through_layers
from ..nn.utils.rnn import PackedSequence, pack_padded_sequence, pad_packed_sequence
from ._builtins import Table

_PADDING = "_padding_of_nested"
_CONVOLUTIONS = [(getattr(F, f"conv{n}d"), getattr(F, f"conv_transpose{n}d")) for n in (1, 2, 3)]


def _convolution(
    x: Tensor,
    weight: Tensor,
    bias: Any,
    stride: Any,
    padding: Any,
    dilation: Any,
    transposed: bool,
    output_padding: Any,
    groups: int,
    *for_cudnn: bool,
) -> Tensor:
    rest = (output_padding, groups, dilation) if transposed else (dilation, groups)
    return _CONVOLUTIONS[weight.ndim - 3][transposed](x, weight, bias, stride, padding, *rest)


def _pool(function: Any, **fixed: Any) -> Callable[..., Any]:
    return lambda x, kernel, stride=(), *rest: function(x, kernel, stride or None, *rest, **fixed)


def _resampling(mode: str, antialias: bool = False) -> Callable[..., Tensor]:
    def resample(x: Tensor, size: Any, *rest: Any) -> Tensor:
        aligns, *scales = (None, *rest) if "nearest" in mode else rest
        scales = list(scales[0]) if scales and isinstance(scales[0], (list, tuple)) else scales
        by = {"scale_factor": scales} if scales and None not in scales else {"size": size}
        return F.interpolate(x, mode=mode, align_corners=aligns, antialias=antialias, **by)

    return resample


def _interpolate(x: Tensor, size: Any = None, scale_factor: Any = None, *rest: Any) -> Tensor:
    return F.interpolate(x, size, scale_factor, *rest)


def _state_of(hidden: Any) -> State:
    return (hidden,) if isinstance(hidden, Tensor) else tuple(hidden)


def _cell(
    mode: str,
    x: Tensor,
    hidden: Any,
    input_weight: Tensor,
    weight: Tensor,
    input_bias: Any = None,
    bias: Any = None,
) -> Any:
    step = cell_of(mode, weight, bias, is_repeated=False)
    state = step(F.linear(x, input_weight, input_bias), _state_of(hidden))
    return state if mode == "LSTM" else state[0]


def _recurrent(mode: str, x: Tensor, *args: Any) -> tuple[Tensor, ...]:
    """For packed rows the batch sizes come second, and nothing says `batch_first`."""
    sizes = None if type(args[2]) is bool else args[0].tolist()
    args, is_turned = (args[:-1], args[-1]) if sizes is None else (args[1:], False)
    hidden, weights, has_biases, layers, chance, training, bidirectional = args
    count = len(weights) // (layers * (1 + bidirectional))

    def run(place: int, input: Tensor, start: State) -> tuple[Tensor, State]:
        own = weights[place * count : (place + 1) * count]
        own = [*own[:2], *[None] * (2 * (not has_biases)), *own[2:], None][:5]
        output, *last = recurrent_layer(
            input, start, own, mode, bidirectional and place % 2 == 1, sizes
        )
        return output, tuple(last)

    x = x.transpose(0, 1) if is_turned else x
    output, state = through_layers(run, x, _state_of(hidden), bidirectional, chance, training)
    return output.transpose(0, 1) if is_turned else output, *state


def _attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    width: int,
    heads: int,
    weight: Tensor,
    bias: Tensor,
    out_weight: Tensor,
    out_bias: Tensor,
    mask: Any = None,
    need_weights: bool = True,
    averages: bool = True,
    mask_type: Any = None,
) -> tuple[Tensor, Any]:
    """PyTorch's fast path, for inputs with the batch first."""
    turned = {id(x): x.transpose(0, 1) for x in (query, key, value)}
    if mask is not None:
        mask = (mask != 0).flatten(0, 1) if mask.ndim == 4 else mask != 0
    masks = (mask, need_weights, None) if mask_type == 1 else (None, need_weights, mask)
    inputs: list[Any] = [turned[id(x)] for x in (query, key, value)]
    inputs += [width, heads, weight, bias, None, None, False, 0.0, out_weight, out_bias, False]
    options: dict[str, Any] = {"average_attn_weights": averages}
    output, weights = F.multi_head_attention_forward(*inputs, *masks, **options)
    return output.transpose(0, 1), weights


def _encoder_layer(x: Tensor, width: int, heads: int, *rest: Any) -> Tensor:
    projections, (is_gelu, norm_first, eps), norms, dense = (
        rest[:4],
        rest[4:7],
        rest[7:11],
        rest[11:15],
    )
    padding = vars(x).get(_PADDING)
    mask, mask_type = (*rest[15:], None, None)[:2] if padding is None else (padding, 1)

    def attend(x: Tensor) -> Tensor:
        return _attention(x, x, x, width, heads, *projections, mask, False, True, mask_type)[0]  # type: ignore[call-arg]

    def feed(x: Tensor) -> Tensor:
        return F.linear((F.gelu if is_gelu else F.relu)(F.linear(x, *dense[:2])), *dense[2:])

    for branch, (weight, bias) in ((attend, norms[:2]), (feed, norms[2:])):
        norm = partial(F.layer_norm, normalized_shape=[width], weight=weight, bias=bias, eps=eps)
        x = x + branch(norm(x)) if norm_first else norm(x + branch(x))
    return x if padding is None else _with_padding(x, padding)


def _with_padding(x: Tensor, padding: Tensor) -> Tensor:
    """Stands for the nested tensor that PyTorch's encoder hands from layer to layer."""
    vars(marked := x[...])[_PADDING] = padding
    return marked


def _padded(x: Tensor, value: float, size: Any = None) -> Tensor:
    if _PADDING not in vars(x) or list(size or ()) != list(x.shape):
        raise NotImplementedError("the archive uses nested tensors outside a TransformerEncoder")
    return x.masked_fill(vars(x)[_PADDING].unsqueeze(-1), value)


def _unpacked(rows: Tensor, sizes: Tensor, batch_first: bool, value: float, length: int) -> Any:
    return pad_packed_sequence(PackedSequence(rows, sizes), batch_first, value, length)


def _embedding(weight: Tensor, indices: Tensor, padding: int = -1, *rest: bool) -> Tensor:
    return F.embedding(indices, weight, None if padding < 0 else padding, None, 2.0, *rest)


def _bags(
    weight: Tensor,
    indices: Tensor,
    offsets: Tensor,
    scales: bool = False,
    mode: int = 0,
    *rest: Any,
) -> Any:
    """The other three results serve only PyTorch's own derivative."""
    how = ("sum", "mean", "max")[mode]
    return (
        F.embedding_bag(indices, weight, offsets, None, 2.0, scales, how, *rest),
        None,
        None,
        None,
    )


def _elu(x: Tensor, alpha: float = 1.0, scale: float = 1, rate: float = 1) -> Tensor:
    return (
        F.elu(x, alpha)
        if scale == rate == 1
        else scale * x.where(x > 0, alpha * (x * rate).expm1())
    )


# The last argument of each norm only allows cuDNN.
LAYERS: Table = {
    "convolution": _convolution,
    "_convolution": _convolution,
    "_convolution_mode": lambda x, weight, *rest: _CONVOLUTIONS[weight.ndim - 3][0](
        x, weight, *rest
    ),
    "batch_norm": lambda x, w, b, mean, var, *rest: F.batch_norm(x, mean, var, w, b, *rest[:3]),
    "instance_norm": lambda x, w, b, mean, var, *rest: F.instance_norm(
        x, mean, var, w, b, *rest[:3]
    ),
    "layer_norm": lambda *args: F.layer_norm(*args[:5]),
    "group_norm": lambda *args: F.group_norm(*args[:5]),
    "embedding": _embedding,
    "elu": _elu,
    "embedding_bag": _bags,
    "rrelu": lambda x, lower=1 / 8, upper=1 / 3, training=False: F.rrelu(x, lower, upper, training),
    "feature_dropout": lambda x, p, train: (
        getattr(F, f"dropout{min(max(x.ndim - 2, 1), 3)}d")(x, p, train) if train else x
    ),
    "_weight_norm": lambda v, g, dim=0: v * (g / v.square().sum_to_size(g.shape).sqrt()),
    "__interpolate": _interpolate,
    "_upsample_bilinear2d_aa": _resampling("bilinear", True),
    "_upsample_bicubic2d_aa": _resampling("bicubic", True),
    "upsample_bicubic2d": _resampling("bicubic"),
    "_pack_padded_sequence": lambda *args: pack_padded_sequence(*args)[:2],
    "_pad_packed_sequence": _unpacked,
    "_nested_tensor_from_mask_left_aligned": lambda x, kept: bool(
        (kept[:, :-1] >= kept[:, 1:]).all()
    ),
    "_nested_tensor_from_mask": lambda x, kept, mask_check=True: _with_padding(x, ~kept),
    "to_padded_tensor": _padded,
    "_native_multi_head_attention": _attention,
    "_transformer_encoder_layer_fwd": _encoder_layer,
}
for _rank, _linear in enumerate(("linear", "bilinear", "trilinear"), 1):
    _maxima = getattr(F, f"max_pool{_rank}d")
    LAYERS |= {
        f"max_pool{_rank}d": _pool(_maxima),
        f"max_pool{_rank}d_with_indices": _pool(_maxima, return_indices=True),
        f"avg_pool{_rank}d": _pool(getattr(F, f"avg_pool{_rank}d")),
        f"adaptive_max_pool{_rank}d": partial(
            getattr(F, f"adaptive_max_pool{_rank}d"), return_indices=True
        ),
        f"reflection_pad{_rank}d": partial(F.pad, mode="reflect"),
        f"replication_pad{_rank}d": partial(F.pad, mode="replicate"),
        f"upsample_nearest{_rank}d": _resampling("nearest"),
        f"_upsample_nearest_exact{_rank}d": _resampling("nearest-exact"),
        f"upsample_{_linear}{_rank}d": _resampling(_linear),
    }
for _mode in ("LSTM", "GRU", "RNN_TANH", "RNN_RELU"):
    LAYERS |= {
        _mode.lower(): partial(_recurrent, _mode),
        f"{_mode.lower()}_cell": partial(_cell, _mode),
    }
