"""Batch, instance, group, layer and RMS normalisation: one primitive, over different dims."""

from __future__ import annotations

import math
from functools import partial
from typing import Any

from ... import _core
from ..._base.checks import check_category, check_same_device
from ..._base.dtypes import computed_in, float32, float64
from ..._base.layouts import suggested_format
from ..._base.limits import finfo
from ..._core import launch, new_empty
from ..._dispatch.annotations import Choice, DType, Flag, Ints, Tensor
from ..._dispatch.declare import composite, front, primitive
from ..._dispatch.layers import is_differentiating, needs_gradient
from ..._formulas.flags import BY_PARTS, FLOAT, INEXACT, INTERNAL, UNTIED
from ..._ops.copies.joining import stack
from ..._ops.fused.layers import (
    inverse_spread,
    mean_and_spread,
    standardised,
    through_standardising,
    total_scaled_deviation,
)
from ..._ops.reductions.reduction import moment, total, total_product
from ..._ops.reductions.statistics import total_deviation, total_squared_deviation
from ._common import function, gradients_through, has_kernels, widened

_FEWEST_BY_COLUMNS, _MOST_WIDENED = 1 << 12, 1 << 20
_FEWEST_TILED, _SHORT_RUN = 1 << 16, 128


def _aligned(vector: Tensor | None, trailing: int, absent: int = 0) -> Any:
    """With `trailing` dims of size 1, so that it broadcasts along those of the channels."""
    return absent if vector is None else vector.view(*vector.shape, *[1] * trailing)


def _rescaled(input: Tensor, *factors: Any) -> Tensor:
    """By a centre, a scale, a weight and a bias."""
    target = result = new_empty(
        input.shape, input.dtype, input.device, _core.strides_following(input)
    )
    is_large = input.is_cpu and input.ndim > 3 and input.numel() >= _FEWEST_TILED
    vectors = [x for x in factors if isinstance(x, Tensor) and x.ndim]
    is_last = is_large and result.stride(1) < result.stride(-1) <= _SHORT_RUN
    if is_last and all(x.size(-1) == 1 for x in vectors):
        # One pixel's channels make too short a loop, so the factors are repeated for several.
        pixels = math.gcd(input.size(-1), 8)
        factors = tuple(_tiled(x, pixels, input.ndim) for x in factors)
        input, target = (x.unflatten(-1, (-1, pixels)) for x in (input, result))
    standardised(input, *factors, out=target)
    return result


def _tiled(factor: Any, count: int, ndim: int) -> Any:
    """With a new last dim, which in memory comes just before the channels."""
    if not isinstance(factor, Tensor) or factor.ndim == 0:
        return factor
    place = int(factor.ndim == ndim)
    return stack([factor] * count, place).movedim(place, -1)


def _check_operands(input: Tensor, shape: Ints, **vectors: Tensor | None) -> None:
    check_category(input.dtype, FLOAT)
    for name, vector in vectors.items():
        if vector is None:
            continue
        check_same_device(input, vector)
        if vector.shape != shape or vector.dtype not in (input.dtype, computed_in(input.dtype)):
            raise RuntimeError(
                f"for 'input' of shape {list(input.shape)}, '{name}' must be "
                f"{input.dtype}{list(shape)}, not {vector.dtype}{list(vector.shape)}"
            )


def _first_along(input: Tensor, dims: Ints) -> Tensor:
    return input[tuple([slice(1 if dim in dims else None) for dim in range(input.ndim)])]


def _mean(input: Tensor, dims: Ints, count: int) -> Tensor:
    """Measured from the first element, so that a constant's is exact, however large it is."""
    first = _first_along(input, dims)
    wide = computed_in(input.dtype)
    return moment(total_deviation, dims, True, wide, input, first, divisor=count).add_(first)


def _has_paired_sums(input: Tensor) -> bool:
    """Memory bounds a GPU's speed, so there two sums share a pass."""
    return input.is_cuda and has_kernels(input, on_gpu=True) and input.numel() > 0


def _paired_sums(kernel: str, dims: Ints, dtype: DType, input: Tensor, *others: Tensor) -> Any:
    kept = [1 if dim in dims else size for dim, size in enumerate(input.shape)]
    sums = [new_empty(kept, dtype, input.device) for _ in range(2)]
    launch(kernel, *sums, input, *others)
    return sums


def _as_columns(input: Tensor, dims: Ints) -> Tensor | None:
    """(samples, `dims`, channels), if the elements lie so and the kernel takes them."""
    if input.dtype is not float32 or not has_kernels(input) or input.numel() < _FEWEST_BY_COLUMNS:
        return None
    channels = [dim for dim in range(1, input.ndim) if dim not in dims]
    ordered = input.permute(*[0] * (0 not in dims), *dims, *channels)
    width = math.prod([input.size(dim) for dim in channels])
    if width < 8 or not ordered.is_contiguous():
        return None
    return ordered.view(1 if 0 in dims else len(input), -1, width)


def _moments(input: Tensor, dims: Ints, centres: bool) -> tuple[Tensor, Tensor]:
    wide, count = computed_in(input.dtype), math.prod(input.size(dim) for dim in dims)
    if centres and (columns := _as_columns(input, dims)) is not None:
        kept = [1 if dim in dims else size for dim, size in enumerate(input.shape)]
        mean, spread = (new_empty(kept, wide, input.device) for _ in range(2))
        launch("column_moments", mean, spread, columns)
        return mean, spread
    if centres and wide is not float64 and _has_paired_sums(input):
        # From any one element, and in float64, the difference of the moments loses nothing.
        first = _first_along(input, dims)
        sums = _paired_sums("deviation_sums", dims, float64, input, first)
        mean, spread = (new_empty(sums[0].shape, wide, input.device) for _ in range(2))
        return mean_and_spread(*sums, first, count, out=(mean, spread))
    mean = _mean(input, dims, count) if centres and count else input.new_zeros((), dtype=wide)
    operands = dims, True, wide, input, mean
    return mean, moment(total_squared_deviation, *operands, divisor=count or 1, degree=2, root=True)


def _innermost_channels(input: Tensor, dims: Ints, trailing: int) -> int:
    """The dim of a group's channels, if they lie innermost. Its runs are too short for a loop."""
    dim = input.ndim - trailing - 1
    is_grouped = trailing and dim in dims and input.numel() > 0
    return dim if is_grouped and input.stride(dim) == 1 and not input.is_contiguous() else 0


def _moments_by_channel(input: Tensor, dims: Ints, centres: bool) -> tuple[Tensor, Tensor]:
    means, spreads = _moments(input, dims[1:], centres)
    mean, between = _moments(means, dims[:1], centres)
    return mean, between.hypot(_moments(spreads, dims[:1], False)[1])


def _for_each_channel(input: Tensor, dim: int, *moments: Any) -> Any:
    if not dim:
        return moments
    return [x.expand(*input.shape[: dim + 1], *x.shape[dim + 1 :]).contiguous() for x in moments]


def _gradient_sums(
    input: Tensor, mean: Tensor, grad: Tensor, dims: Ints, first: Tensor | None, second: Tensor
) -> Any:
    """Of `grad * first`, where None is 1; and of `(input - mean) * grad * second`."""
    wide = computed_in(input.dtype)
    if _has_paired_sums(input):
        first = mean.new_ones(()) if first is None else first
        return _paired_sums("gradient_sums", dims, wide, input, mean, grad, first, second)
    plain = (total, grad) if first is None else (total_product, grad, first)
    weighted = total_scaled_deviation, input, mean, grad, second
    return [reduce(dims, True, wide, *factors) for reduce, *factors in (plain, weighted)]


def _further_sums(pair: Any, dims: Ints, first: Tensor | None, second: Tensor) -> Any:
    """The same, from those sums over some of the dims."""
    factors = pair[0].new_ones(()) if first is None else first, second
    return [total_product(dims, True, x.dtype, x, factor) for x, factor in zip(pair, factors)]


@primitive(INTERNAL, returns=("output", "mean", "spread"), plan="standardise")
def standardise(
    input: Tensor,
    weight: Tensor | None,
    bias: Tensor | None,
    dims: Ints,
    trailing: int,
    eps: float,
    centres: bool,
) -> tuple[Tensor, Tensor, Tensor]:
    """Without `centres` the mean is taken to be zero. `spread` is the standard deviation."""
    if has_kernels(input) and input.itemsize == 2 and input.numel() <= _MOST_WIDENED:
        wide = [x if x is None else widened(x) for x in (input, weight, bias)]
        output, mean, spread = standardise(*wide, dims, trailing, eps, centres)
        return output.to(input.dtype), mean, spread
    channels = _innermost_channels(input, dims, trailing)
    mean, spread = (_moments_by_channel if channels else _moments)(input, dims, centres)
    centre, scale = _for_each_channel(input, channels, mean, inverse_spread(spread, eps))
    affine = _aligned(weight, trailing, 1), _aligned(bias, trailing)
    return _rescaled(input, centre, scale, *affine), mean, spread


@standardise.derivative("input", "weight", "bias")
def _(
    grad: Tensor,
    input: Tensor,
    weight: Tensor | None,
    bias: Tensor | None,
    mean: Tensor,
    spread: Tensor,
    dims: Ints,
    trailing: int,
    eps: float,
    centres: bool,
) -> Any:
    if not is_differentiating():
        shape = next((x.shape for x in (weight, bias) if x is not None), None)
        return _through_standardise(
            grad, input, weight, mean, spread, shape, dims, trailing, eps, centres
        )
    centre, unit = mean.detach(), inverse_spread(spread.detach(), eps)

    def definition(input: Tensor, weight: Tensor | None, bias: Tensor | None) -> Tensor:
        # The result depends on neither the centre nor the unit, which keep the squares in range.
        wide = (widened(input) - centre) * unit
        deviations = wide - wide.mean(dims, True) if centres else wide
        scale = (deviations.square().mean(dims, True) + eps * unit * unit).rsqrt()
        return (deviations * scale * _aligned(weight, trailing, 1) + _aligned(bias, trailing)).to(
            input.dtype
        )

    return gradients_through(definition, (input, weight, bias), grad)


@primitive(INTERNAL)
def _through_standardise(
    grad: Tensor,
    input: Tensor,
    weight: Tensor | None,
    mean: Tensor,
    spread: Tensor,
    affine_shape: Ints | None,
    dims: Ints,
    trailing: int,
    eps: float,
    centres: bool,
) -> tuple[Tensor, ...]:
    wide, count = spread.dtype, math.prod(input.size(dim) for dim in dims)
    scale, one = inverse_spread(spread, eps), spread.new_ones(())
    factor, end = one if weight is None else _aligned(weight, trailing), input.ndim - trailing
    others = tuple(
        dim for dim in range(input.ndim) if not end - len(affine_shape or ()) <= dim < end
    )
    # Dims along which neither the moments nor the weights vary are summed over once, for both.
    channels = _innermost_channels(input, dims, trailing)
    mean, scale = _for_each_channel(input, channels, mean, scale)
    summed = partial(_gradient_sums, input, mean, grad)
    if shared := tuple(dim for dim in dims if dim in others):
        summed = partial(_further_sums, summed(shared, None, one))
    if centres:
        means = [x.div_(count) for x in summed(dims, factor, factor)]
        mean_grad, mean_product = _for_each_channel(input, channels, *means)
    else:
        by_product = total_scaled_deviation(dims, True, wide, input, mean, grad, factor)
        mean_grad, mean_product = 0, by_product.div_(count)
    result = new_empty(input.shape, input.dtype, input.device, _core.strides_following(input))
    through_standardising(grad, input, mean, scale, factor, mean_grad, mean_product, out=result)
    if affine_shape is None:
        return (result,)
    by_bias, by_weight = summed(others, None, scale)
    return result, by_weight.view(affine_shape), by_bias.view(affine_shape)


_by_batch, _by_group = standardise.named("batch_norm"), standardise.named("group_norm")


@primitive(INTERNAL)
def rescale(
    input: Tensor,
    weight: Tensor | None,
    bias: Tensor | None,
    centre: Tensor,
    spread: Tensor,
    eps: float,
) -> Tensor:
    """By a given mean and variance for each channel, which take no gradient."""
    _check_operands(
        input, input.shape[1:2], weight=weight, bias=bias, running_mean=centre, running_var=spread
    )
    centre, spread, trailing = widened(centre), widened(spread), input.ndim - 2
    moments = _aligned(centre, trailing), _aligned((spread + eps).rsqrt_(), trailing)
    return _rescaled(input, *moments, _aligned(weight, trailing, 1), _aligned(bias, trailing))


def _per_channel(tensor: Tensor) -> Tensor:
    return tensor.sum((0, *range(2, tensor.ndim)), dtype=computed_in(tensor.dtype))


@rescale.derivative("input")
def _(grad: Tensor, weight: Tensor | None, spread: Tensor, eps: float) -> Tensor:
    scale = (widened(spread.detach()) + eps).rsqrt()
    return grad * _aligned(scale if weight is None else scale * weight, grad.ndim - 2)


@rescale.derivative("weight")
def _(grad: Tensor, input: Tensor, centre: Tensor, spread: Tensor, eps: float) -> Tensor:
    deviations = input - _aligned(widened(centre.detach()), grad.ndim - 2)
    return _per_channel(grad * deviations) * (widened(spread.detach()) + eps).rsqrt()


@rescale.derivative("bias")
def _(grad: Tensor) -> Tensor:
    return _per_channel(grad)


def _by_channel(
    input: Tensor,
    running: tuple[Any, Any],
    affine: tuple[Any, Any],
    pools_batch: bool,
    measures: bool,
    momentum: float,
    eps: float,
) -> Tensor:
    """Batch and instance normalisation, which differ in whether the samples share their moments."""
    if input.shape == (0,):
        return input.clone()
    if input.ndim < 2:
        raise IndexError(f"'input' of shape {list(input.shape)} has no dim of channels")
    if eps < 0 or (measures and pools_batch and eps == 0):
        raise ValueError(f"'eps' must be positive, but is {eps}")
    if (running[0] is None) != (running[1] is None) or (running[0] is None and not measures):
        kind = ValueError if measures else RuntimeError
        raise kind("'running_mean' and 'running_var' go together, and evaluation needs them")
    running = running if running[0] is None else (running[0].data, running[1].data)
    if not measures:
        if needs_gradient(input, *affine):  # training may move the moments before backward runs
            running = running[0].clone(), running[1].clone()
        return rescale(input, *affine, *running, eps)
    dims = (0,) * pools_batch + tuple(range(2, input.ndim))
    count = math.prod(input.shape[2:]) * (len(input) if pools_batch else 1)
    if count == 1:
        raise ValueError(
            f"Expected more than 1 value per channel when training, got input size {input.shape}"
        )
    _check_operands(
        input,
        input.shape[1:2],
        weight=affine[0],
        bias=affine[1],
        running_mean=running[0],
        running_var=running[1],
    )
    output, mean, spread = _by_batch(input, *affine, dims, input.ndim - 2, eps, True)
    if running[0] is not None and input.numel():
        _move_towards_(running[0], mean, 1, momentum, 1.0)
        _move_towards_(running[1], spread, 2, momentum, count / (count - 1))
    return output


@primitive(INTERNAL | BY_PARTS | UNTIED)
def _move_towards_(
    input: Tensor, moments: Tensor, power: int, momentum: float, correction: float
) -> None:
    target = (
        (moments if power == 1 else moments**power).flatten(1).mean(0).mul_(correction * momentum)
    )
    input.copy_(target.add(input, alpha=1 - momentum))


@function()
def batch_norm(
    input: Tensor,
    running_mean: Tensor | None,
    running_var: Tensor | None,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    training: Flag = False,
    momentum: float = 0.1,
    eps: float = 1e-5,
) -> Tensor:
    """Standardise each channel by the running moments, or in training by the batch's own.

    Training also moves the running moments towards the batch's, by the share `momentum`.
    """
    return _by_channel(
        input, (running_mean, running_var), (weight, bias), True, training, momentum, eps
    )


@function()
def instance_norm(
    input: Tensor,
    running_mean: Tensor | None = None,
    running_var: Tensor | None = None,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    use_input_stats: Flag = True,
    momentum: float = 0.1,
    eps: float = 1e-5,
) -> Tensor:
    """batch_norm() with moments for each sample apart. The result is contiguous."""
    running, affine = (running_mean, running_var), (weight, bias)
    return _by_channel(input.contiguous(), running, affine, False, use_input_stats, momentum, eps)


@function(top_level=True)
def group_norm(
    input: Tensor,
    num_groups: int,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    eps: float = 1e-5,
) -> Tensor:
    """Standardise each of a sample's `num_groups` equal groups of channels."""
    if input.ndim < 2 or num_groups < 1 or input.size(1) % num_groups:
        raise RuntimeError(
            f"the channels of the shape {list(input.shape)} cannot form {num_groups} groups"
        )
    _check_operands(input, input.shape[1:2], weight=weight, bias=bias)
    split = (num_groups, input.size(1) // num_groups)
    affine = [x if x is None else x.view(split) for x in (weight, bias)]
    dims = tuple(range(2, input.ndim + 1))
    output = _by_group(input.unflatten(1, split), *affine, dims, input.ndim - 2, eps, True)[0]
    return output.flatten(1, 2).contiguous(memory_format=suggested_format(input))


@composite(INTERNAL)
def _over_last_dims(
    input: Tensor, weight: Tensor | None, bias: Tensor | None, dims: Ints, eps: float, centres: bool
) -> Tensor:
    return standardise(input.contiguous(), weight, bias, dims, 0, eps, centres)[0]


def _last_dims(input: Tensor, shape: Ints) -> Ints:
    if not shape or input.shape[-len(shape) :] != shape:
        raise RuntimeError(
            f"the shape {list(input.shape)} does not end in normalized_shape={list(shape)}"
        )
    return tuple(range(input.ndim - len(shape), input.ndim))


@function(front, top_level=True)
def layer_norm(
    input: Tensor,
    normalized_shape: Ints,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    eps: float = 1e-5,
) -> Choice[Tensor]:
    """Standardise over the last dims, whose sizes are `normalized_shape`."""
    dims = _last_dims(input, normalized_shape)
    _check_operands(input, normalized_shape, weight=weight, bias=bias)
    return _over_last_dims, input, weight, bias, dims, eps, True


@function(front, top_level=True)
def rms_norm(
    input: Tensor, normalized_shape: Ints, weight: Tensor | None = None, eps: float | None = None
) -> Choice[Tensor]:
    """Divide by the root mean square over the last dims, whose sizes are `normalized_shape`."""
    if input.ndim < len(normalized_shape):
        raise ValueError(f"the shape {list(input.shape)} is shorter than {list(normalized_shape)}")
    dims = _last_dims(input, normalized_shape)
    if weight is not None and weight.shape != normalized_shape:
        raise RuntimeError(
            f"'weight' must have the shape {list(normalized_shape)}, not {list(weight.shape)}"
        )
    check_category(input.dtype, INEXACT)
    eps = finfo(computed_in(input.dtype)).eps if eps is None else eps
    if input.is_complex():
        return _over_complex_squares, input, weight, dims, eps
    return _over_last_dims, input, weight, None, dims, eps, False


@composite(INTERNAL)
def _over_complex_squares(input: Tensor, weight: Tensor | None, dims: Ints, eps: float) -> Tensor:
    return input * (input.square().mean(dims, True) + eps).rsqrt() * _aligned(weight, 0, 1)
