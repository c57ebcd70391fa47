"""Says a call of one of our leaves in aten's terms, for code that is written against those.

A rule takes `aten`, whose members hand their calls to that code, and the leaf's arguments. A leaf
without a rule is said by an overload that was made from its declaration.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from .. import _core
from .._base.devices import META, resolve
from .._base.layouts import contiguous_format, has_format, preserve_format, suggested_format
from .._base.settings import changed
from .._core import Op, Tensor
from .._dispatch.registry import OPERATORS
from .._formulas.flags import Form
from .._ops.copies.memory import CAST_METHODS
from ..autograd._engine import is_in_backward
from ._declared import aten as _aten
from ._declared import overloads_of
from ._overloads import OpOverload
from ._schemas import Mismatch

Handler = Callable[[OpOverload, tuple[Any, ...], dict[str, Any]], Any]
_UNSEEN = changed((_core.layers, None), (_core.function_modes, None))


class _Unsaid(Exception):
    """Before it has made any call, a rule finds that aten has no words for this one."""


class _Aten:
    def __init__(self, handler: Handler, suffix: str) -> None:
        self._handler, self._suffix = handler, suffix

    def __getattr__(self, name: str) -> Callable[..., Any]:
        return partial(self._hand_over, name + self._suffix)

    def _hand_over(self, name: str, /, *args: Any, **kwargs: Any) -> Any:
        try:
            overload, values = getattr(_aten, name)._choose(args, kwargs)
        except (AttributeError, Mismatch):
            raise _Unsaid from None
        return self._handler(overload, *overload._schema.spread(values))


def lower(op: Op, arguments: Sequence[Any], handler: Handler) -> Any:
    """The result of a pointwise operator, a view or a primitive, as `handler` computes it."""
    if rule := _RULES.get(op.key):
        try:
            return rule(_Aten(handler, "_" * bool(op.form & Form.AS_IN_PLACE)), *arguments)
        except _Unsaid:
            pass
    for overload in overloads_of(op):
        if (values := overload.values_for(arguments)) is not None:
            return handler(overload, *overload._schema.spread(values))
    raise TypeError(f"{op.key} has no schema that takes its arguments")


def _blank(like: Tensor, shape: Sequence[int] | None = None) -> Tensor:
    """With `shape`, a tensor that stands for its shape alone. Without, `like` on meta."""
    if shape is None:
        return _core.new_empty(like.shape, like.dtype, META, like.stride())
    return _core.new_empty(shape, like.dtype, like.device, (0,) * len(shape))


def _checked_shape(key: str, *arguments: Any) -> Any:
    """A rule of several steps first has the operator judge its arguments, and find its shape."""
    blanks = [_blank(x) if isinstance(x, Tensor) else x for x in arguments]
    with _UNSEEN:
        return OPERATORS[key].run(blanks).shape


def _convert(aten: Any, input: Tensor, device: Any, dtype: Any, copy: bool, *rest: Any) -> Tensor:
    format, non_blocking = rest
    device = None if device is None or resolve(device) is input.device else resolve(device)
    dtype = None if dtype is input.dtype else dtype
    if not (copy or device or dtype) and format in (None, preserve_format, suggested_format(input)):
        return input
    return aten._to_copy(
        input, dtype=dtype, device=device, non_blocking=non_blocking, memory_format=format
    )


def _reshape(aten: Any, input: Tensor, shape: Sequence[int]) -> Tensor:
    _checked_shape("reshape", input, shape)
    try:
        _checked_shape("Tensor.view", input, shape)
    except RuntimeError:
        return aten._unsafe_view(aten.clone(input, memory_format=contiguous_format), shape)
    return aten.view(input, shape)


def _as_rows(aten: Any, input: Tensor) -> Tensor:
    rows = (math.prod(input.shape[:-1]), input.size(-1))
    return input if input.ndim == 2 else _reshape(aten, input, rows)


def _matmul(aten: Any, left: Tensor, right: Tensor) -> Tensor:
    shape = _checked_shape("matmul", left, right)
    if left.ndim == right.ndim == 1:
        return aten.dot(left, right)
    if right.ndim <= 2:
        result = (aten.mv if right.ndim == 1 else aten.mm)(_as_rows(aten, left), right)
    else:
        left = aten.unsqueeze(left, 0) if left.ndim == 1 else left
        batch = _core.broadcast_shapes(left.shape[:-2], right.shape[:-2])
        result = aten.bmm(
            *[
                _reshape(aten, aten.expand(x, batch + x.shape[-2:]), (batch.numel(), *x.shape[-2:]))
                for x in (left, right)
            ]
        )
    return result if result.shape == shape else aten._unsafe_view(result, shape)


def _linear(aten: Any, input: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    shape = _checked_shape("nn.functional.linear", input, weight, bias)
    if bias is None or not bias.shape == weight.shape[:-1] != ():
        product = _matmul(aten, input, aten.t(weight))
        return product if bias is None else aten.add(product, bias)
    result = aten.addmm(bias, _as_rows(aten, input), aten.t(weight))
    return result if result.shape == shape else aten.view(result, shape)


def _slide(
    transposed: bool, aten: Any, input: Tensor, weight: Tensor, bias: Any, size: Any, *rest: Any
) -> Tensor:
    """A convolution or its transpose. In a backward pass, each is the other's derivative."""
    *sliding, groups = rest
    small, large = (input.shape[2:], size) if transposed else (size, input.shape[2:])
    # How far the larger side goes on past the last window.
    spare = [
        length + 2 * margin - (count - 1) * step - (taps - 1) * gap - 1
        for length, count, taps, step, margin, gap in zip(large, small, weight.shape[2:], *sliding)
    ]
    fits = all(0 <= extra < step for extra, step in zip(spare, sliding[0]))
    none = [0] * len(size)
    if bias is None and (is_in_backward() or (not fits and (min(spare) < 0) == transposed)):
        channels = weight.size(1) * groups if transposed else len(weight)
        source = _blank(input, (len(input), channels, *size))
        settings = *sliding, not transposed, none if transposed else spare, groups
        mask = True, False, False
        return aten.convolution_backward(input, source, weight, None, *settings, mask)[0]
    if not transposed and min(spare) < 0:  # "same" padding for an even kernel
        input = aten.constant_pad_nd(input, [n for x in spare[::-1] for n in (0, max(-x, 0))])
    extra = spare if transposed else none
    return aten.convolution(input, weight, bias, *sliding, transposed, extra, groups)


def _correlate(aten: Any, input: Tensor, output: Tensor, kernel: Any, *rest: Any) -> Tensor:
    *sliding, groups = rest
    weight = _blank(input, (output.size(1), input.size(1) // groups, *kernel))
    settings = *sliding, False, [0] * len(kernel), groups, (False, True, False)
    return aten.convolution_backward(output, input, weight, None, *settings)[1]


def _real_only(rule: Callable[..., Any]) -> Callable[..., Any]:
    """aten's derivatives of a convolution conjugate their operands, and our primitives do not."""

    def checked(aten: Any, input: Tensor, *rest: Any) -> Any:
        if input.dtype.is_complex:
            raise _Unsaid
        return rule(aten, input, *rest)

    return checked


def _softmax(name: str, aten: Any, input: Tensor, dim: int, dtype: Any) -> Tensor:
    return getattr(aten, name)(_convert(aten, input, None, dtype, False, None, False), dim, False)


def _spread_of(
    name: str, aten: Any, input: Tensor, dim: Any, correction: float, keepdim: bool
) -> Tensor:
    dims = [dim] if isinstance(dim, int) else dim and list(dim)
    return getattr(aten, name)(input, dims, correction=correction, keepdim=keepdim)


def _add(aten: Any, input: Any, other: Any, alpha: Any) -> Tensor:
    if not isinstance(input, Tensor) and alpha == 1:
        input, other = other, input
    return aten.add(input, other, alpha=alpha)


def _slice(aten: Any, input: Tensor, dim: int, start: int, length: int, step: int) -> Tensor:
    if step < 0 or (step > 1 and length < 2):  # aten.slice would give other strides
        raise _Unsaid
    return aten.slice(input, dim, start, min(start + length * step, input.size(dim)), step)


def _transpose_matrices(aten: Any, input: Tensor) -> Tensor:
    if input.ndim < 2:
        raise _Unsaid
    return aten.transpose(input, -2, -1)


def _narrow(aten: Any, input: Tensor, dim: int, start: int, length: int) -> Tensor:
    _checked_shape("narrow", input, dim, start, length)
    return _slice(aten, input, dim, start + input.size(dim) * (start < 0), length, 1)


# Leaves that are an aten operator with the same arguments.
_RENAMED = """Tensor.expand=expand broadcast_to=expand _detach=detach _data=detach _index=index
    _put_at=index_put_ _where=where _fill_where=masked_fill _clamp_between=clamp _blend=lerp
    _nonzero_rows=nonzero _with_sign_of=copysign true_divide=div _floored_remainder=remainder
    _truncated_remainder=fmod _general_power=pow _uniform_power=pow _round_to_whole=round
    _times_log=xlogy _exact_gelu=gelu _silu=silu _mish=mish _softplus=softplus _hardtanh=hardtanh
    _leaky_relu=leaky_relu _hardsigmoid=hardsigmoid _hardswish=hardswish _softshrink=softshrink
    swapaxes=transpose _max_of_all=max _min_of_all=min _max_along=max _min_along=min
    _median_of_all=median _median_along=median"""


def _renamed(name: str, aten: Any, *arguments: Any) -> Any:
    return getattr(aten, name)(*arguments)


_RULES: dict[str, Callable[..., Any]] = {
    **{key: partial(_renamed, name) for key, name in (row.split("=") for row in _RENAMED.split())},
    **{
        f"Tensor.{name}": lambda aten, x, format, dtype=dtype: _convert(
            aten, x, None, dtype, False, format, False
        )
        for name, dtype in CAST_METHODS.items()
    },
    "_convert": _convert,
    "Tensor.contiguous": lambda aten, x, format: (
        x if has_format(x, format) else aten.clone(x, memory_format=format)
    ),
    "reshape": _reshape,
    "Tensor.T": lambda aten, x: aten.permute(x, list(range(x.ndim))[::-1]),
    "Tensor.mT": _transpose_matrices,
    "unflatten": lambda aten, x, *rest: aten.view(x, _checked_shape("unflatten", x, *rest)),
    "_slice_dim": _slice,
    "narrow": _narrow,
    "add": _add,
    "mul": lambda aten, x, y: aten.mul(x, y) if isinstance(x, Tensor) else aten.mul(y, x),
    "sub": lambda aten, x, y, alpha: (
        aten.sub(x, y, alpha=alpha) if isinstance(x, Tensor) else aten.rsub(y, x, alpha=alpha)
    ),
    "_divide_downward": lambda aten, x, y: aten.div(x, y, rounding_mode="floor"),
    "_divide_toward_zero": lambda aten, x, y: aten.div(x, y, rounding_mode="trunc"),
    "_second_power": lambda aten, x: aten.pow(x, 2),
    "_tanh_gelu": lambda aten, x: aten.gelu(x, approximate="tanh"),
    "_variance": partial(_spread_of, "var"),
    "_deviation": partial(_spread_of, "std"),
    "softmax": partial(_softmax, "_softmax"),
    "log_softmax": partial(_softmax, "_log_softmax"),
    "_look_up": lambda aten, weight, indices, padding, scales: aten.embedding(
        weight, indices, -1 if padding is None else padding % len(weight), scales
    ),
    "matmul": _matmul,
    "nn.functional.linear": _linear,
    "_convolve": _real_only(partial(_slide, False)),
    "_spread": _real_only(partial(_slide, True)),
    "_correlate": _real_only(_correlate),
}
