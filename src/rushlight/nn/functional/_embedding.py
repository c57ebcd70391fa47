"""Looking rows up by index."""

from __future__ import annotations

from ..._base import late
from ..._base.checks import check_ndim, check_same_dtype
from ..._base.dtypes import int32, int64
from ..._dispatch.annotations import Flag, Ints, Tensor
from ..._dispatch.declare import primitive
from ..._dispatch.layers import needs_gradient, transforms, whole_batch
from ..._formulas.flags import INTERNAL, LINEAR
from ..._tensor import functions as ops
from ._bags import added_rows, bag_maxima
from ._common import function, has_kernels, widened


@primitive(INTERNAL | LINEAR)
def look_up(
    weight: Tensor, indices: Tensor, padding_idx: int | None, scale_grad_by_freq: bool
) -> Tensor:
    if indices.dtype not in (int32, int64):
        raise RuntimeError(f"the indices must be torch.int64 or torch.int32, not {indices.dtype}")
    return weight.index_select(0, indices.reshape(-1)).view(*indices.shape, weight.size(1))


@look_up.derivative("weight")
def _(
    grad: Tensor,
    weight_shape: Ints,
    indices: Tensor,
    padding_idx: int | None,
    scale_grad_by_freq: bool,
) -> Tensor:
    indices = indices.reshape(-1)
    rows = grad.reshape(len(indices), weight_shape[1])
    if scale_grad_by_freq:
        rows = widened(rows) / indices.bincount()[indices].unsqueeze(1)
    total = rows.new_zeros(weight_shape).index_add_(0, indices, rows)
    if padding_idx is not None:
        total[padding_idx] = 0
    return total


@primitive(INTERNAL | LINEAR)
def look_up_sparsely(
    weight: Tensor, indices: Tensor, padding_idx: int | None, scale_grad_by_freq: bool
) -> Tensor:
    """look_up(), with a gradient that holds only the rows in use."""
    return look_up(weight, indices, padding_idx, scale_grad_by_freq)


@look_up_sparsely.derivative("weight")
def _(
    grad: Tensor,
    weight_shape: Ints,
    indices: Tensor,
    padding_idx: int | None,
    scale_grad_by_freq: bool,
) -> Tensor:
    if scale_grad_by_freq:
        grad = grad / indices.reshape(-1).bincount()[indices].unsqueeze(-1)
    return late.gradient_of_rows(grad, weight_shape, indices, padding_idx)


def _prepare(
    weight: Tensor,
    indices: Tensor,
    padding_idx: int | None,
    max_norm: float | None,
    norm_type: float,
) -> None:
    """Check the arguments, and shorten the rows in use to `max_norm`."""
    if weight.ndim != 2:
        check_ndim("weight", weight, 2)
    if padding_idx is not None and not -len(weight) <= padding_idx < len(weight):
        raise AssertionError(f"padding_idx={padding_idx} is not among the {len(weight)} rows")
    if max_norm is not None and not weight.is_meta:
        used, table = indices.unique().to(int64), weight.detach()
        table.index_copy_(0, used, table.index_select(0, used).renorm(norm_type, 0, max_norm))


@function()
def embedding(
    input: Tensor,
    weight: Tensor,
    padding_idx: int | None = None,
    max_norm: float | None = None,
    norm_type: float = 2.0,
    scale_grad_by_freq: Flag = False,
    sparse: Flag = False,
) -> Tensor:
    """The rows of `weight` that `input` names. The row `padding_idx` takes no gradient.

    Rows longer than `max_norm` are first shortened, in `weight` itself.
    """
    _prepare(weight, input, padding_idx, max_norm, norm_type)
    read = look_up_sparsely if sparse and needs_gradient(weight) else look_up
    return read(weight, input, padding_idx, scale_grad_by_freq)


def _bags(input: Tensor, offsets: Tensor | None, includes_end: bool) -> tuple[Tensor, int]:
    """The bag of each index, and the number of bags. Indices past the last get that number."""
    places = ops.arange(input.numel(), device=input.device)
    if input.ndim == 2 and offsets is None:
        return places // max(input.size(1), 1), len(input)
    if input.ndim != 1 or offsets is None or offsets.ndim != 1:
        raise ValueError(
            "'input' must be a matrix, or a vector with a vector of 'offsets', but has the shape "
            f"{list(input.shape)}"
        )
    if len(offsets) and not offsets.is_meta:
        is_bad = (offsets[0] != 0) | (offsets[-1] > len(input)) | (offsets.diff() < 0).any()
        if whole_batch(is_bad).any():
            raise RuntimeError(
                f"'offsets' must rise from 0 to at most {len(input)}, but is {offsets}"
            )
    count = max(len(offsets) - includes_end, 0)
    return (ops.searchsorted(offsets.to(int64), places, right=True) - 1).clamp(0, count), count


@function()
def embedding_bag(
    input: Tensor,
    weight: Tensor,
    offsets: Tensor | None = None,
    max_norm: float | None = None,
    norm_type: float = 2.0,
    scale_grad_by_freq: Flag = False,
    mode: str = "mean",
    sparse: Flag = False,
    per_sample_weights: Tensor | None = None,
    include_last_offset: Flag = False,
    padding_idx: int | None = None,
) -> Tensor:
    """The "sum", "mean" or "max" of each bag of rows: a row of `input`, or a run from an offset."""
    if mode not in ("sum", "mean", "max"):
        raise ValueError(f"'mode' must be 'sum', 'mean' or 'max', not {mode!r}")
    if weight.ndim != 2:
        raise ValueError(f"'weight' must be a matrix, but has the shape {list(weight.shape)}")
    if mode == "max" and (scale_grad_by_freq or sparse):
        raise ValueError("mode='max' takes neither scale_grad_by_freq=True nor sparse=True")
    if per_sample_weights is not None and mode != "sum":
        raise NotImplementedError(f"'per_sample_weights' needs mode='sum', not {mode!r}")
    if per_sample_weights is not None and per_sample_weights.shape != input.shape:
        raise ValueError(
            f"'per_sample_weights' must have the shape {list(input.shape)}, not "
            f"{list(per_sample_weights.shape)}"
        )
    if per_sample_weights is not None:
        check_same_dtype(weight=weight, per_sample_weights=per_sample_weights)
    bags, count = _bags(input, offsets, include_last_offset)
    _prepare(weight, input, padding_idx, max_norm, norm_type)
    indices = input.flatten()
    factors = per_sample_weights if per_sample_weights is None else per_sample_weights.flatten()
    if padding_idx is not None:
        bags = bags.masked_fill(indices == padding_idx % len(weight), count)
    is_plain = has_kernels(weight) and not (scale_grad_by_freq or sparse or transforms())
    try:  # one more bag takes what belongs to none
        if mode == "max":
            totals = bag_maxima(weight, indices, bags, count + 1)
        elif is_plain and indices.is_cpu and indices.dtype in (int32, int64):
            totals = added_rows(weight, bags, indices, factors, count + 1)
        else:
            read = look_up_sparsely if sparse and needs_gradient(weight) else look_up
            rows = widened(read(weight, indices, padding_idx, scale_grad_by_freq))
            rows = rows if factors is None else rows * factors.unsqueeze(1)
            totals = rows.new_zeros(count + 1, weight.size(1)).index_add(0, bags, rows)
    except IndexError as error:
        raise RuntimeError(f"'input' must name rows of 'weight': {error}") from None
    if mode == "mean":
        sizes = bags.new_zeros(count + 1).index_add_(0, bags, bags.new_ones(len(bags)))
        totals = totals / sizes.clamp_min(1).unsqueeze(1)
    return totals[:count].to(weight.dtype, copy=True)


@function()
def one_hot(tensor: Tensor, num_classes: int = -1) -> Tensor:
    """A last dim of zeros with a one at each index. By default the largest index sets its size."""
    if tensor.dtype is not int64:
        raise RuntimeError(f"the indices must be torch.int64, not {tensor.dtype}")
    if num_classes == -1:
        if tensor.numel() == 0:
            raise RuntimeError("an empty tensor does not tell 'num_classes'")
        num_classes = int(tensor.max()) + 1
    return tensor.new_zeros(*tensor.shape, num_classes).scatter_(-1, tensor.unsqueeze(-1), 1)
