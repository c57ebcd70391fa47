"""Quantized tensors: integers, with a scale and a zero point for all, or for each channel."""

from __future__ import annotations

from collections import OrderedDict
from typing import Any, NamedTuple

from .. import _core, _utils
from .._base import dtypes, layouts
from .._base.checks import check_category, wrap_dim
from .._base.limits import iinfo
from .._core import Op, Tensor
from .._dispatch.annotations import DType, TensorOrScalar
from .._dispatch.declare import composite, primitive
from .._dispatch.layers import Layer, payload_of
from .._dispatch.overrides import disabled
from .._formulas.flags import BY_PARTS, FLOAT, FUNCTION, INTERNAL, METHOD, Kind, Manner
from .._tensor.printing import contents, with_suffixes
from ..storage import TypedStorage

_BY_STORED = {kind.stored: kind for kind in (dtypes.qint8, dtypes.quint8, dtypes.qint32)}
_KEEP_THE_CHANNELS = {"clone", "Tensor.contiguous", "_detach", "_data", "_alias"}
_ONLY_MOVE = {"_index", "index_select", "gather", "flip", "Tensor.repeat"}


class Quantized(NamedTuple):
    """A value is `(code - zero_point) * scale`. With an `axis`, those two are vectors."""

    codes: Tensor
    scale: Any
    zero_point: Any
    axis: int | None

    def scheme(self) -> layouts.qscheme:
        if self.axis is None:
            return layouts.per_tensor_affine
        is_float = self.zero_point.is_floating_point()
        return layouts.per_channel_affine_float_qparams if is_float else layouts.per_channel_affine


def _along(value: Any, axis: int | None, input: Tensor) -> Tensor:
    """A scale or a zero point in float32, ready to broadcast."""
    if not isinstance(value, Tensor):
        return input.new_full((), value, dtype=dtypes.float32)
    trailing = () if axis is None else (-1, *[1] * (input.ndim - 1 - axis))
    return value.detach().to(input.device, dtypes.float32).reshape(trailing)


class _Rules(Layer):
    manner = Manner.LEAVES_ONLY | Manner.NO_HISTORY

    def call(self, op: Op, arguments: tuple[Any, ...]) -> Any:
        if op.key == "Tensor.item":
            return dequantize(arguments[0][0]).item()
        if self.owns(arguments[0]):
            parts, is_view = payload_of(arguments[0]), op.declaration.kind == Kind.VIEW
            moves = op.key in _ONLY_MOVE or (is_view and op.key != "_view_with_dtype")
            if op.key in _KEEP_THE_CHANNELS or (moves and parts.axis is None):
                found = op.run((parts.codes, *arguments[1:]))
                if isinstance(found, tuple):
                    return tuple(from_codes(codes, *parts[1:]) for codes in found)
                return from_codes(found, *parts[1:])
            if op.key == "_convert" and op.run((parts.codes, *arguments[1:])) is parts.codes:
                return arguments[0]
        raise NotImplementedError("not implemented for a quantized tensor; dequantize() it first")


_RULES = _Rules()


class QuantizedTensor(Tensor):
    """It can be viewed, indexed, printed and saved. For arithmetic, dequantize() it."""

    __torch_function__: Any = disabled
    is_quantized = True

    @property
    def dtype(self) -> DType:
        return _BY_STORED[payload_of(self).codes.dtype]

    def __reduce_ex__(self, protocol: Any) -> tuple[Any, ...]:
        codes, *settings, axis = parts = payload_of(self)
        codes = codes.contiguous() if min(codes.stride(), default=0) < 0 else codes
        storage = TypedStorage(wrap_storage=codes.untyped_storage(), dtype=self.dtype)
        place = storage, codes.storage_offset(), tuple(codes.shape), codes.stride()
        scheme = (
            (parts.scheme(), *settings)
            if axis is None
            else (layouts.per_channel_affine, *settings, axis)
        )
        return _utils._rebuild_qtensor, (*place, scheme, False, OrderedDict())

    def __deepcopy__(self, memo: dict[int, Any]) -> Tensor:
        return self.clone()

    def __repr__(self) -> str:
        parts, start = payload_of(self), "tensor("
        suffixes = [f"size={tuple(self.shape)}", f"dtype={self.dtype}"]
        suffixes += f"quantization_scheme={parts.scheme()}", f"scale={parts.scale}"
        suffixes += (
            f"zero_point={parts.zero_point}",
            *[f"axis={parts.axis}"] * (parts.axis is not None),
        )
        return with_suffixes(start + contents(dequantize(self), len(start)), suffixes, len(start))


def _check_channels(input: Tensor, axis: int, **vectors: Tensor) -> None:
    for name, vector in vectors.items():
        if not isinstance(vector, Tensor) or vector.shape != (input.size(axis),):
            raise RuntimeError(
                f"'{name}' must be a vector with an element for each of the {input.size(axis)} "
                f"channels, not {vector!r:.60}"
            )


def from_codes(codes: Tensor, scale: Any, zero_point: Any, axis: int | None = None) -> Tensor:
    if codes.dtype not in _BY_STORED:
        raise RuntimeError(f"the integers must be int8, uint8 or int32, not {codes.dtype}")
    if axis is None:
        parts = Quantized(codes, float(scale), int(zero_point), None)
    else:
        _check_channels(
            codes, axis := wrap_dim(axis, codes.ndim), scale=scale, zero_point=zero_point
        )
        if not zero_point.is_floating_point():
            scale, zero_point = scale.double(), zero_point.long()
        parts = Quantized(codes, scale.detach(), zero_point.detach(), axis)
    return _core.as_subclass(_RULES.wrap(parts, codes), QuantizedTensor)


def parts_of(input: Tensor, per_channel: bool | None = None) -> Quantized:
    if not _RULES.owns(input):
        raise NotImplementedError(f"expected a quantized tensor, not one of {input.dtype}")
    parts = payload_of(input)
    if per_channel not in (None, parts.axis is not None):
        raise RuntimeError(f"this does not apply to a tensor whose scheme is {parts.scheme()}")
    return parts


def _unclamped_codes(input: Tensor, scale: Any, zero_point: Any, axis: int | None) -> Tensor:
    scaled, zero = input * _along(scale, axis, input).reciprocal(), _along(zero_point, axis, input)
    has_fractions = isinstance(zero_point, Tensor) and zero_point.is_floating_point()
    return (scaled + zero).round() if has_fractions else scaled.round() + zero


def _check_zero_point(zero_point: Any, lowest: int, highest: int) -> None:
    is_tensor = isinstance(zero_point, Tensor)
    if is_tensor and (zero_point.is_floating_point() or zero_point.is_meta):
        return
    is_outside = (zero_point < lowest) | (zero_point > highest)
    if is_outside.any() if is_tensor else is_outside:
        raise RuntimeError(f"'zero_point' must be from {lowest} to {highest}, not {zero_point}")


def _quantize(input: Tensor, scale: Any, zero_point: Any, axis: int | None, dtype: Any) -> Tensor:
    if dtype not in _BY_STORED.values():
        error = NotImplementedError if dtype is dtypes.quint4x2 else RuntimeError
        raise error(f"'dtype' must be torch.qint8, torch.quint8 or torch.qint32, not {dtype}")
    if input.dtype is not dtypes.float32:
        raise RuntimeError(f"only torch.float32 can be quantized, not {input.dtype}")
    limits = iinfo(dtype.stored)
    _check_zero_point(zero_point, limits.min, limits.max)
    codes = _unclamped_codes(input.detach(), scale, zero_point, axis)
    codes = (codes.double() if dtype is dtypes.qint32 else codes).nan_to_num(limits.max)
    return from_codes(codes.clamp(limits.min, limits.max).to(dtype.stored), scale, zero_point, axis)


@composite(FUNCTION)
def quantize_per_tensor(
    input: Tensor, scale: TensorOrScalar, zero_point: TensorOrScalar, dtype: Any
) -> Tensor:
    """The nearest integers of `dtype` to `input / scale + zero_point`, as a quantized tensor."""
    return _quantize(input, float(scale), int(zero_point), None, dtype)


@composite(FUNCTION)
def quantize_per_channel(
    input: Tensor, scales: Tensor, zero_points: Tensor, axis: int, dtype: Any
) -> Tensor:
    """quantize_per_tensor(), with a scale and a zero point for each index along `axis`."""
    _check_channels(
        input, axis := wrap_dim(axis, input.ndim), scales=scales, zero_points=zero_points
    )
    return _quantize(input, scales, zero_points, axis, dtype)


@composite(FUNCTION)
def _make_per_tensor_quantized_tensor(input: Tensor, scale: float, zero_point: int) -> Tensor:
    """A quantized tensor whose integers are a copy of `input`."""
    return from_codes(input.clone(), scale, zero_point)


@composite(FUNCTION)
def _make_per_channel_quantized_tensor(
    input: Tensor, scale: Tensor, zero_point: Tensor, axis: int
) -> Tensor:
    """The same, with a scale and a zero point for each index along `axis`."""
    return from_codes(input.clone(), scale, zero_point, axis)


@composite()
def dequantize(input: Tensor) -> Tensor:
    """The values in float32."""
    if not _RULES.owns(input):
        return input.float()
    codes, scale, zero_point, axis = payload_of(input)
    return (codes.float() - _along(zero_point, axis, codes)) * _along(scale, axis, codes)


@composite()
def int_repr(input: Tensor) -> Tensor:
    """A copy of a quantized tensor's integers."""
    return parts_of(input).codes.clone()


@composite(METHOD)
def qscheme(input: Tensor) -> Any:
    """Whether a quantized tensor has one scale, or one for each channel."""
    return parts_of(input).scheme()


@composite()
def q_scale(input: Tensor) -> float:
    """The one scale of a quantized tensor."""
    return parts_of(input, False).scale


@composite()
def q_zero_point(input: Tensor) -> int:
    """The integer that stands for zero."""
    return parts_of(input, False).zero_point


@composite()
def q_per_channel_scales(input: Tensor) -> Tensor:
    """The scale of each channel."""
    return parts_of(input, True).scale


@composite()
def q_per_channel_zero_points(input: Tensor) -> Tensor:
    """The zero point of each channel."""
    return parts_of(input, True).zero_point


@composite()
def q_per_channel_axis(input: Tensor) -> Any:
    """The dim of the channels."""
    return parts_of(input, True).axis


@primitive(INTERNAL | BY_PARTS, returns=("values", "is_inside"))
def fake_quantize(
    input: Tensor,
    scale: TensorOrScalar,
    zero_point: TensorOrScalar,
    axis: int | None,
    quant_min: int,
    quant_max: int,
) -> tuple[Tensor, Tensor]:
    check_category(input.dtype, FLOAT)
    if quant_min > quant_max:
        raise RuntimeError(f"quant_min={quant_min} is above quant_max={quant_max}")
    codes = _unclamped_codes(input.to(dtypes.computed_in(input.dtype)), scale, zero_point, axis)
    kept = codes.clamp(quant_min, quant_max)
    values = (kept - _along(zero_point, axis, input)) * _along(scale, axis, input)
    return values.to(input.dtype), kept == codes


@fake_quantize.derivative("input")
def _(grad: Tensor, is_inside: Tensor) -> Tensor:
    return grad * is_inside


@composite(FUNCTION)
def fake_quantize_per_tensor_affine(
    input: Tensor, scale: TensorOrScalar, zero_point: TensorOrScalar, quant_min: int, quant_max: int
) -> Tensor:
    """The values that quantizing would leave. The gradient passes wherever none was clamped."""
    _check_zero_point(zero_point, quant_min, quant_max)
    return fake_quantize(input, scale, zero_point, None, quant_min, quant_max)[0]


@composite(FUNCTION)
def fake_quantize_per_channel_affine(
    input: Tensor, scale: Tensor, zero_point: Tensor, axis: int, quant_min: int, quant_max: int
) -> Tensor:
    """The same, with a scale and a zero point for each index along `axis`."""
    _check_channels(input, axis := wrap_dim(axis, input.ndim), scale=scale, zero_point=zero_point)
    _check_zero_point(zero_point, quant_min, quant_max)
    return fake_quantize(input, scale, zero_point, axis, quant_min, quant_max)[0]
