"""Deformable convolution (Dai et al., 2017), with the modulation of its second version."""

from __future__ import annotations

import functools
from typing import Any

from ..._base.checks import check_category, check_ndim, check_same_device, check_same_dtype
from ..._base.dtypes import int64
from ..._core import Tensor
from ..._formulas.flags import FLOAT
from ..._tensor import functions as ops
from ...autograd.grad_mode import no_grad
from ...nn.functional._common import gradients_through, widened
from ...nn.functional._windows import Sliding
from .._extensions import operator

_MOST_READ = 1 << 22  # elements at a time
_ARGUMENTS = """Tensor input, Tensor weight, Tensor offset, Tensor mask, Tensor bias,
    SymInt stride_h, SymInt stride_w, SymInt pad_h, SymInt pad_w, SymInt dilation_h,
    SymInt dilation_w, SymInt groups, SymInt offset_groups, bool use_mask"""


def _sliding(weight: Tensor, settings: tuple[int, ...]) -> Sliding:
    return Sliding.of(2, weight.shape[2:], settings[:2], settings[2:4], settings[4:6])


def _check(
    input: Tensor, weight: Tensor, offset: Tensor, mask: Tensor, bias: Tensor, *settings: int
) -> None:
    groups, offset_groups, use_mask = settings[6:]
    given = {"input": input, "weight": weight, "offset": offset}
    given |= {"mask": mask} if use_mask else {}
    for name, tensor in given.items():
        check_ndim(name, tensor, 4)
    check_same_dtype(**given, bias=bias)
    check_same_device(*given.values(), bias)
    check_category(input.dtype, FLOAT)
    channels, size = input.size(1), _sliding(weight, settings).counts(input.shape[2:])
    if min(groups, offset_groups) < 1 or len(weight) % groups or channels % offset_groups:
        raise RuntimeError(
            f"{channels} channels in and {len(weight)} out cannot form {groups} groups, and "
            f"{offset_groups} of offsets"
        )
    taps = offset_groups * weight.size(2) * weight.size(3)
    wanted = {
        "input": (len(input), weight.size(1) * groups, *input.shape[2:]),
        "offset": (len(input), 2 * taps, *size),
        "mask": (len(input), taps, *size),
        "bias": (len(weight),),
    }
    for name, tensor in (given | {"bias": bias}).items():
        if tensor.shape != wanted.get(name, tensor.shape):
            raise RuntimeError(
                f"'{name}' must have the shape {list(wanted[name])}, not {list(tensor.shape)}"
            )


def _neighbours(places: Tensor, size: int) -> tuple[Tensor, Tensor]:
    """On a new last dim: the pixels on either side in an image with a margin of 1, and weights."""
    below = places.detach().floor()
    pixels = ops.stack([below + 1, below + 2], -1).nan_to_num(0).clamp(0, size + 1).to(int64)
    share = places - below
    return pixels, ops.stack([1 - share, share], -1)


def _definition(
    settings: tuple[int, ...], input: Tensor, weight: Tensor, offset: Tensor, mask: Any, bias: Any
) -> Tensor:
    sliding, (groups, offset_groups) = _sliding(weight, settings), settings[6:8]
    (batch, channels, height, width), size = input.shape, offset.shape[2:]
    depth = channels // offset_groups
    table = input.new_zeros(batch, offset_groups, height + 2, width + 2, depth)
    table[:, :, 1:-1, 1:-1] = input.unflatten(1, (offset_groups, depth)).movedim(2, -1)

    def count(number: int) -> Tensor:
        return ops.arange(number, device=input.device)

    # Each is (batch, rows, columns, offset groups, the kernel's rows, its columns).
    moves = offset.movedim(1, -1).unflatten(-1, (offset_groups, *sliding.kernel, 2)).unbind(-1)
    starts = [
        count(places)[:, None] * step - margin + count(taps) * gap
        for places, taps, step, margin, gap in zip(size, *sliding)
    ]
    y, y_weights = _neighbours(moves[0] + starts[0][:, None, None, :, None], height)
    x, x_weights = _neighbours(moves[1] + starts[1][:, None, None, :], width)
    planes = count(batch * offset_groups).view(batch, 1, 1, offset_groups, 1, 1, 1, 1)
    rows = (planes * (height + 2) + y.unsqueeze(-1)) * (width + 2) + x.unsqueeze(-2)
    if mask is not None:
        y_weights = y_weights * mask.movedim(1, -1).reshape(moves[0].shape).unsqueeze(-1)
    weights = (y_weights.unsqueeze(-1) * x_weights.unsqueeze(-2)).flatten(-2).flatten(0, 2)
    rows, table = rows.flatten(-2).flatten(0, 2), table.flatten(0, 3)
    factors = weight.unflatten(0, (groups, -1)).flatten(2).mT
    step, parts = max(_MOST_READ // max(4 * channels * weight[0, 0].numel(), 1), 1), []
    for some_rows, some_weights in zip(rows.split(step), weights.split(step)):
        read = table.index_select(0, some_rows.flatten()).view(*some_rows.shape, depth)
        samples = (some_weights.unsqueeze(-2) @ read).squeeze(-2).movedim(-1, 2)
        windows = samples.reshape(len(samples), groups, factors.size(1)).transpose(0, 1)
        parts.append((windows @ factors).transpose(0, 1).flatten(1))
    return (ops.cat(parts) + bias).view(batch, *size, len(weight)).movedim(-1, 1)


def _samples(tensors: tuple[Tensor, ...], use_mask: int) -> list[list[Any]]:
    """The definition's tensors for each image by itself, which bounds the memory."""
    input, weight, offset, mask, bias = map(widened, tensors)
    inputs = input.split(1)
    masks = mask.split(1) if use_mask else [None] * len(inputs)
    return [[x, weight, moves, m, bias] for x, moves, m in zip(inputs, offset.split(1), masks)]


@operator("torchvision::deform_conv2d", f"({_ARGUMENTS}) -> Tensor")
def deform_conv2d(*arguments: Any) -> Tensor:
    _check(*arguments)
    tensors, settings = arguments[:5], arguments[5:]
    results = [_definition(settings, *sample) for sample in _samples(tensors, settings[-1])]
    return ops.cat(results).to(tensors[0].dtype).contiguous()


@operator(
    "torchvision::_deform_conv2d_backward",
    f"(Tensor grad, {_ARGUMENTS}) -> (Tensor, Tensor, Tensor, Tensor, Tensor)",
)
@no_grad()
def _(grad: Tensor, *arguments: Any) -> tuple[Tensor, ...]:
    tensors, settings = tuple(x.detach() for x in arguments[:5]), arguments[5:]
    totals = [widened(ops.zeros_like(x)) for x in tensors]
    definition, use_mask = functools.partial(_definition, settings), settings[-1]
    samples = zip(_samples(tensors, use_mask), _samples(tuple(totals), use_mask), grad.split(1))
    for sample, targets, seed in samples:
        for target, found in zip(targets, gradients_through(definition, sample, widened(seed))):
            if found is not None:
                target.add_(found)
    return tuple(total.to(x.dtype) for total, x in zip(totals, tensors))
