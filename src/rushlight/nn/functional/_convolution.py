"""Convolution in any number of dims.

Three primitives are each other's derivatives: convolve(), spread(), its transpose, and correlate(),
which gives the weights' gradient. Each is a contraction over a view of windows. In all of them
`padding` is the margin before each dim, and `size` decides the one after.
"""

from __future__ import annotations

import itertools
import math
from typing import Any

from ..._base import late
from ..._base.checks import check_category, check_ndim, check_same_device, check_same_dtype
from ..._base.layouts import contiguous_format, strides_in, suggested_format
from ..._core import Op, launch, new_empty, restride
from ..._dispatch.annotations import Choice, Dims, Ints, Tensor
from ..._dispatch.declare import composite, front, primitive
from ..._formulas.flags import ANY_DTYPE, BILINEAR, BOOL, INTERNAL
from ..._ops.reductions.reduction import total_product
from ._common import Body, for_each_rank, has_kernels, may_use_cudnn, per_dim, widened
from ._depthwise import convolve_depthwise, correlate_depthwise, spread_depthwise, suits_depthwise
from ._padding import constant_pad_nd
from ._windows import Sliding, windows
from ._winograd import by_winograd, suits_winograd

_MOST_COPIED = 1 << 26  # elements of windows that a device without the kernel copies at a time
_FEWEST_PIXELS = 32  # for which a 1x1 convolution is best done as a product for each image


def _contract(result: Tensor, left: Tensor, right: Tensor, bias: Tensor | None = None) -> None:
    """(groups, rows..., n) = (groups, rows..., terms...) by (groups, terms..., n) + (groups, n)."""
    row_dims, columns = result.ndim - 2, result.size(-1)
    if result.numel() == 0:
        return
    if left.numel() == 0:
        result.zero_()
    elif has_kernels(result):
        kernel = "contract" if columns > 1 else "contract_column"
        return launch(kernel, result, left, right, *[bias] * (bias is not None))
    elif columns == 1 and result.is_floating_point():  # a reduction needs no copy of the windows
        factors = right.squeeze(-1)[(slice(None), *[None] * row_dims)]
        terms = tuple(range(1 + row_dims, left.ndim))
        result.squeeze(-1).copy_(total_product(terms, False, result.dtype, left, factors))
    else:
        step, factors = max(left.size(1) * _MOST_COPIED // left.numel(), 1), right.flatten(1, -2)
        for part, rows in zip(result.split(step, 1), left.split(step, 1)):
            part.copy_((rows.flatten(1 + row_dims).flatten(1, -2) @ factors).view(part.shape))
    if bias is not None:
        result.add_(bias[(slice(None), *[None] * row_dims)])


def _by_cudnn(
    node: str, result: Tensor, first: Tensor, second: Tensor, bias: Tensor | None, *settings: Ints
) -> bool:
    is_done = may_use_cudnn(result) and late.cudnn_convolution(
        node, result, first, second, *settings
    )
    if is_done and bias is not None:
        result.add_(bias.view(-1, *[1] * (result.ndim - 2)))
    return is_done


def _by_group(tensor: Tensor, dim: int, groups: int) -> Tensor:
    """The groups within `dim` as a new first dim."""
    return tensor.unflatten(dim, (groups, tensor.size(dim) // groups)).movedim(dim, 0)


def _ready(*tensors: Tensor | None) -> list[Any]:
    return [widened(x) if x is not None and x.is_cpu else x for x in tensors]


def _for_windows(tensor: Tensor, output: Tensor, groups: int) -> Tensor:
    """Where a group makes one channel, only a row of pixels can fill a vector."""
    is_spaced = output.size(1) == groups and tensor.is_cpu and tensor.stride(-1) != 1
    return tensor.contiguous() if is_spaced else tensor


def _new_like(shape: Ints, *sources: Tensor) -> Tensor:
    formats = (
        format for format in map(suggested_format, sources) if format is not contiguous_format
    )
    strides = strides_in(next(formats, None), shape)
    return new_empty(shape, sources[0].dtype, sources[0].device, strides)


@primitive(INTERNAL | BILINEAR)
def convolve(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    size: Ints,
    stride: Ints,
    padding: Ints,
    dilation: Ints,
    groups: int,
) -> Tensor:
    dtype, rank, shape = input.dtype, len(size), (len(input), len(weight), *size)
    input, weight, bias = _ready(input, weight, bias)
    is_pointwise = groups == math.prod(weight.shape[2:] + stride) == 1 and not any(padding)
    if (
        is_pointwise
        and math.prod(size) >= _FEWEST_PIXELS
        and size == input.shape[2:]
        and input.is_contiguous()
    ):
        factors = weight.flatten(1).expand(len(input), -1, -1), input.flatten(2)
        result = factors[0] @ factors[1] if bias is None else bias.unsqueeze(1).baddbmm(*factors)
        return result.view(shape).to(dtype)
    result = _new_like(shape, input, weight)
    if _by_cudnn("conv_fprop", result, input, weight, bias, stride, padding, dilation):
        return result
    is_suited = suits_winograd(input, result, weight.shape[2:], stride, padding, dilation, groups)
    if is_suited and by_winograd("convolve", result, padding, input, weight, bias):
        return result.to(dtype)
    sliding = Sliding(weight.shape[2:], stride, padding, dilation)
    if suits_depthwise(input, result, sliding, groups):
        convolve_depthwise(result, input, weight, bias, sliding)
        return result.to(dtype)
    parts = sliding.over(_for_windows(input, result, groups), size)
    _contract(
        _by_group(result, 1, groups).movedim(2, -1),
        _by_group(parts, 1, groups).movedim(2, 2 + rank),
        _by_group(weight.contiguous(), 0, groups).movedim(1, -1),
        bias if bias is None else _by_group(bias, 0, groups),
    )
    return result.to(dtype)


def _phases(
    size: int, taps: int, step: int, margin: int, gap: int
) -> list[tuple[slice, slice, int]]:
    """Along one dim of a transposed convolution, places `step` apart are reached by the same taps.

    For each such set: its places, those taps, and the source of the first tap at the first place.
    """
    period, phases = step // math.gcd(step, gap), []
    for place in range(min(step, size)):
        reaching = (
            tap for tap in range(min(period, taps)) if (place + margin - tap * gap) % step == 0
        )
        first = next(reaching, taps)
        source = (place + margin - first * gap) // step
        phases.append((slice(place, None, step), slice(first, None, period), source))
    return phases


@primitive(INTERNAL | BILINEAR)
def spread(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    size: Ints,
    stride: Ints,
    padding: Ints,
    dilation: Ints,
    groups: int,
) -> Tensor:
    dtype, rank, kernel = input.dtype, len(size), weight.shape[2:]
    input, weight, bias = _ready(input, weight, bias)
    result = _new_like((len(input), weight.size(1) * groups, *size), input, weight)
    if _by_cudnn("conv_dgrad", result, input, weight, bias, stride, padding, dilation):
        return result
    if suits_winograd(input, result, kernel, stride, padding, dilation, groups):
        turned, margins = weight.transpose(0, 1)[..., ::-1, ::-1], tuple(2 - x for x in padding)
        if by_winograd("convolve", result, margins, input, turned, bias):
            return result.to(dtype)
    sliding = Sliding(kernel, stride, padding, dilation)
    if suits_depthwise(input, result, sliding, groups):
        spread_depthwise(result, input, weight, bias, sliding)
        return result.to(dtype)
    tiled = tuple(count * taps for count, taps in zip(input.shape[2:], kernel))
    if (size, stride, groups) == (tiled, kernel, 1) and not any(padding) and max(dilation) == 1:
        # No two windows meet, so each is a row of one product.
        parts = (input.movedim(1, -1) @ weight.flatten(1)).unflatten(-1, weight.shape[1:])
        windows(result, input.shape[2:], kernel, stride, dilation).copy_(parts.movedim(1 + rank, 1))
        return (result if bias is None else result.add_(bias.view(-1, *[1] * rank))).to(dtype)
    input = _for_windows(input, result, groups)
    axes = list(zip(size, kernel, stride, padding, dilation))
    before = [max(((taps - 1) * gap - margin) // step, 0) for _, taps, step, margin, gap in axes]
    after = [
        max((length - 1 + margin) // step + 1 - given, 0)
        for (length, _, step, margin, _), given in zip(axes, input.shape[2:])
    ]
    pad = [amount for pair in zip(before[::-1], after[::-1]) for amount in pair]
    source = _by_group(constant_pad_nd(input, pad) if any(pad) else input, 1, groups).movedim(2, -1)
    *outer, channel_step = source.stride()
    steps = outer[2:]
    backwards = [
        -unit * (gap // math.gcd(step, gap)) for unit, step, gap in zip(steps, stride, dilation)
    ]
    for phase in itertools.product(*itertools.starmap(_phases, axes)):
        places, taps, first = zip(*phase)
        part = _by_group(result[(..., *places)], 1, groups).movedim(2, -1)
        factors = _by_group(weight[(..., *taps)], 0, groups).movedim(2, -1).contiguous()
        shift = sum((start + margin) * unit for start, margin, unit in zip(first, before, steps))
        shape = (*part.shape[:-1], *factors.shape[1 : 2 + rank])
        parts = restride(
            source, shape, (*outer, channel_step, *backwards), shift * (0 not in shape)
        )
        _contract(part, parts, factors, bias if bias is None else _by_group(bias, 0, groups))
    return result.to(dtype)


@primitive(INTERNAL | BILINEAR)
def correlate(
    input: Tensor,
    output: Tensor,
    kernel: Ints,
    stride: Ints,
    padding: Ints,
    dilation: Ints,
    groups: int,
) -> Tensor:
    dtype, rank = input.dtype, len(kernel)
    input, output = _ready(input, output)
    result = input.new_empty(output.size(1), input.size(1) // groups, *kernel)
    if _by_cudnn("conv_wgrad", result, input, output, None, stride, padding, dilation):
        return result
    is_suited = suits_winograd(input, output, kernel, stride, padding, dilation, groups)
    if is_suited and by_winograd("correlate", result, padding, input, output):
        return result.to(dtype)
    sliding = Sliding(kernel, stride, padding, dilation)
    if suits_depthwise(input, output, sliding, groups):
        correlate_depthwise(result, input, output, sliding)
        return result.to(dtype)
    input, output = (_for_windows(x, output, groups) for x in (input, output))
    parts = _by_group(sliding.over(input, output.shape[2:]), 1, groups)
    _contract(
        _by_group(result, 0, groups).movedim(1, -1),
        parts.permute(0, 2, *range(3 + rank, 3 + 2 * rank), 1, *range(3, 3 + rank)),
        _by_group(output, 1, groups).movedim(2, -1),
    )
    return result.to(dtype)


def _declare_derivatives(op: Op, transpose: Op) -> None:
    @op.derivative("input")
    def _(
        grad: Tensor,
        weight: Tensor,
        input_shape: Ints,
        stride: Ints,
        padding: Ints,
        dilation: Ints,
        groups: int,
    ) -> Tensor:
        return transpose(
            grad, weight.conj(), None, input_shape[2:], stride, padding, dilation, groups
        )

    @op.derivative("weight")
    def _(
        grad: Tensor,
        input: Tensor,
        weight_shape: Ints,
        stride: Ints,
        padding: Ints,
        dilation: Ints,
        groups: int,
    ) -> Tensor:
        pair = (input.conj(), grad) if op is convolve else (grad, input.conj())
        return correlate(*pair, weight_shape[2:], stride, padding, dilation, groups)

    @op.derivative("bias")
    def _(grad: Tensor) -> Tensor:
        return grad.sum((0, *range(2, grad.ndim)))


_declare_derivatives(convolve, spread)
_declare_derivatives(spread, convolve)


@correlate.derivative("input")
def _(
    grad: Tensor,
    output: Tensor,
    input_shape: Ints,
    stride: Ints,
    padding: Ints,
    dilation: Ints,
    groups: int,
) -> Tensor:
    return spread(output.conj(), grad, None, input_shape[2:], stride, padding, dilation, groups)


@correlate.derivative("output")
def _(
    grad: Tensor,
    input: Tensor,
    output_shape: Ints,
    stride: Ints,
    padding: Ints,
    dilation: Ints,
    groups: int,
) -> Tensor:
    return convolve(input.conj(), grad, None, output_shape[2:], stride, padding, dilation, groups)


@composite(INTERNAL)
def _on_one_sample(
    op: Any, input: Tensor, weight: Tensor, bias: Tensor | None, settings: Any
) -> Tensor:
    return op(input.unsqueeze(0), weight, bias, *settings).squeeze(0)


def _checked_call(
    op: Op,
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    size: Ints,
    sliding: Sliding,
    groups: int,
) -> Choice[Tensor]:
    if groups < 1 or len(weight) % groups or len(weight) < groups:
        raise RuntimeError(f"'weight' of shape {list(weight.shape)} cannot form {groups} groups")
    taken, made = (weight.size(1) * groups, len(weight))[:: 1 if op is convolve else -1]
    if input.size(-len(size) - 1) != taken:
        raise RuntimeError(
            f"'weight' of shape {list(weight.shape)} in {groups} groups takes {taken} channels, "
            f"but 'input' of shape {list(input.shape)} has {input.size(-len(size) - 1)}"
        )
    if bias is not None and bias.shape != (made,):
        raise RuntimeError(f"'bias' must have the shape [{made}], not {list(bias.shape)}")
    given = {"input": input, "weight": weight, **({} if bias is None else {"bias": bias})}
    check_same_dtype(**given)
    check_same_device(*given.values())
    check_category(input.dtype, ANY_DTYPE & ~BOOL)
    settings = size, sliding.stride, sliding.padding, sliding.dilation, groups
    if input.ndim == weight.ndim:
        return op, input, weight, bias, *settings
    return _on_one_sample, op, input, weight, bias, settings


def _sliding(rank: int, input: Tensor, weight: Tensor, *settings: object) -> Sliding:
    check_ndim("input", input, rank + 1, rank + 2)
    check_ndim("weight", weight, rank + 2)
    return Sliding.of(rank, weight.shape[2:], *settings)


def _convolution(rank: int) -> Body:
    def conv(
        input: Tensor,
        weight: Tensor,
        bias: Tensor | None = None,
        stride: Dims = (1,),
        padding: Any = (0,),
        dilation: Dims = (1,),
        groups: int = 1,
    ) -> Choice[Tensor]:
        """Slides `weight` (out, in / groups, *kernel) over `input`, and sums the products.

        `padding` may also be "valid", for none, or "same", to keep the sizes.
        """
        is_named = isinstance(padding, str)
        if is_named and padding not in ("valid", "same"):
            raise RuntimeError(f"'padding' must be 'valid', 'same' or ints, not {padding!r}")
        sliding = _sliding(rank, input, weight, stride, 0 if is_named else padding, dilation)
        size = input.shape[-rank:]
        if padding != "same":
            size = sliding.counts(size)
        elif max(sliding.stride) > 1:
            raise RuntimeError(f"padding='same' needs a stride of 1, not {list(sliding.stride)}")
        else:
            sliding = sliding._replace(padding=tuple((span - 1) // 2 for span in sliding.spans()))
        return _checked_call(convolve, input, weight, bias, size, sliding, groups)

    return conv


def _transposed_convolution(rank: int) -> Body:
    def conv_transpose(
        input: Tensor,
        weight: Tensor,
        bias: Tensor | None = None,
        stride: Dims = (1,),
        padding: Dims = (0,),
        output_padding: Dims = (0,),
        groups: int = 1,
        dilation: Dims = (1,),
    ) -> Choice[Tensor]:
        """The transpose of a convolution by `weight` (in, out / groups, *kernel).

        `output_padding` lengthens the far end of each dim.
        """
        sliding = _sliding(rank, input, weight, stride, padding, dilation)
        extra = per_dim("output_padding", output_padding, rank, 0)
        if any(more >= max(pair) for more, *pair in zip(extra, sliding.stride, sliding.dilation)):
            raise RuntimeError(
                f"output_padding={list(extra)} must be below the stride or the dilation"
            )
        axes = zip(input.shape[-rank:], sliding.stride, sliding.spans(), sliding.padding, extra)
        size = tuple(
            (count - 1) * step + span - 2 * margin + more
            for count, step, span, margin, more in axes
        )
        if min(size) < 1:
            raise RuntimeError(
                f"'input' of shape {list(input.shape)} would give the sizes {list(size)}"
            )
        return _checked_call(spread, input, weight, bias, size, sliding, groups)

    return conv_transpose


for_each_rank("conv{}d", _convolution, declare=front, top_level=True)
for_each_rank("conv_transpose{}d", _transposed_convolution, declare=front, top_level=True)
