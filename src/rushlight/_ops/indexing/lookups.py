"""Reading and writing whole slices at a vector of indices, and elements at flat positions."""

from __future__ import annotations

from ... import _core
from ..._base.checks import check_broadcasts_to, check_same_device, check_same_dtype, wrap_dim
from ..._base.dtypes import int64
from ..._core import restride
from ..._dispatch.annotations import Ints, Mask, Scalar, Tensor, TensorOrScalar
from ..._dispatch.declare import composite, primitive
from ..._formulas.flags import BOTH, EXPANDED_OK, INTERNAL, LINEAR, METHOD
from ..copies.memory import as_batched_as
from ..views.shapes import contiguous_copy
from .advanced import ADD, ASSIGN, masked_select, nonzero_rows
from .scatter_reductions import scatter_reduce_
from .scattering import COPIES, UPDATES, Along, as_int64, with_a_dim


def _check_int64(index: Tensor, error: type[Exception] = RuntimeError) -> None:
    if index.dtype is not int64:
        raise error(f"'index' must be torch.int64, not {index.dtype}")


def _check_vector(index: Tensor, error: type[Exception] = IndexError) -> None:
    if index.ndim > 1:
        raise error(f"'index' must be a vector, but has the shape {list(index.shape)}")


def _slices(
    input: Tensor, dim: int, index: Tensor, error: type[Exception], *, wrap_negative: bool = False
) -> Along:
    """The slices of `input` along the wrapped `dim`, one for each entry of the vector `index`."""
    input, index = with_a_dim(input), with_a_dim(as_int64(index))
    shape, strides = list(input.shape), [0] * input.ndim
    shape[dim], strides[dim] = len(index), index.stride(0)
    places = Along(input, dim, restride(index, shape, strides), error, wrap_negative=wrap_negative)
    if input.numel() == 0:  # the kernels would not look at the indices
        places.check(index)
    return places


def _check_source(input: Tensor, dim: int, index: Tensor, source: Tensor) -> None:
    check_same_dtype(input=input, source=source)
    check_same_device(input, source)
    shape = (*input.shape[:dim], index.numel(), *input.shape[dim + 1 :])
    if with_a_dim(source).shape != shape:
        raise RuntimeError(
            f"for {index.numel()} indices along dim {dim} of the shape {list(input.shape)}, "
            f"'source' must have the shape {list(shape)}, not {list(source.shape)}"
        )


@primitive(COPIES | LINEAR)
def index_select(input: Tensor, dim: int, index: Tensor) -> Tensor:
    """The slices along `dim` at the vector `index`."""
    dim = wrap_dim(dim, input.ndim)
    _check_vector(index)
    if input.ndim == 0 and index.numel() != 1:
        raise RuntimeError(f"a 0-dim tensor takes one index, not {index.numel()}")
    # Which class PyTorch raises for a bad index depends on which of its loops meets it.
    result = _slices(input, dim, index, RuntimeError if dim == 1 else IndexError).read()
    return result if input.ndim else result.squeeze(0)


@index_select.derivative("input")
def _(grad: Tensor, input_shape: Ints, dim: int, index: Tensor) -> Tensor:
    return index_add_(grad.new_zeros(input_shape), dim, index, grad)


def _picked(grad: Tensor, dim: int, index: Tensor, source_shape: Ints) -> Tensor:
    return index_select(with_a_dim(grad), dim, index).reshape(source_shape)


@primitive(UPDATES | LINEAR)
def index_add_(
    input: Tensor, dim: int, index: Tensor, source: Tensor, *, alpha: Scalar = 1
) -> Tensor:
    """Add `alpha` times each slice of `source` to the slice along `dim` that `index` names."""
    dim = wrap_dim(dim, input.ndim)
    _check_vector(index)
    _check_source(input, dim, index, source)
    if alpha != 1:
        source = source * source.new_full((), alpha)
    is_outer_dim = input.ndim > 1 and dim in (0, input.ndim - 1)
    _slices(input, dim, index, RuntimeError if is_outer_dim else IndexError).write(source, ADD)
    return input


@primitive(COPIES | LINEAR)
def index_add(
    input: Tensor, dim: int, index: Tensor, source: Tensor, *, alpha: Scalar = 1
) -> Tensor:
    """A copy of `input` after index_add_()."""
    return index_add_(contiguous_copy(input), dim, index, source, alpha=alpha)


@index_add.derivative("source")
def _(grad: Tensor, dim: int, index: Tensor, source_shape: Ints, alpha: Scalar) -> Tensor:
    picked = _picked(grad, dim, index, source_shape)
    return picked if alpha == 1 else picked * alpha.conjugate()


index_add.passes_gradient("input")
index_add_.has_derivatives_of(index_add)


@primitive(UPDATES | LINEAR)
def index_copy_(input: Tensor, dim: int, index: Tensor, source: Tensor) -> Tensor:
    """Write each slice of `source` to the slice along `dim` that `index` names."""
    dim = wrap_dim(dim, input.ndim)
    _check_vector(index)
    _check_int64(index)
    slices = with_a_dim(source)
    if slices.ndim != max(input.ndim, 1) or slices.size(dim) != index.numel():
        raise IndexError(
            f"'source' of shape {list(source.shape)} does not hold {index.numel()} slices along "
            f"dim {dim} of the shape {list(input.shape)}"
        )
    _check_source(input, dim, index, source)
    _slices(input, dim, index, IndexError).write(source)
    return input


@primitive(COPIES | LINEAR)
def index_copy(input: Tensor, dim: int, index: Tensor, source: Tensor) -> Tensor:
    """A copy of `input` after index_copy_()."""
    return index_copy_(contiguous_copy(input), dim, index, source)


def _cleared(grad: Tensor, dim: int, index: Tensor) -> Tensor:
    return index_fill(grad, dim, index, 0)


index_copy.derivative("input")(_cleared)
index_copy.derivative("source")(_picked)
index_copy_.has_derivatives_of(index_copy)


@primitive(UPDATES | EXPANDED_OK | LINEAR)
def index_fill_(input: Tensor, dim: int, index: Tensor, value: TensorOrScalar) -> Tensor:
    """Fill the slices along `dim` that `index` names with a number, or a 0-dim tensor's value."""
    dim = wrap_dim(dim, input.ndim)
    _check_int64(index, IndexError)
    _check_vector(index, RuntimeError)
    if _core.result_type(value).is_complex and not input.dtype.is_complex:
        raise RuntimeError(f"a complex 'value' does not fit {input.dtype}")
    value = input.new_empty(()).fill_(value)
    _slices(input, dim, index, IndexError, wrap_negative=True).write(value)
    return input


@primitive(BOTH | LINEAR)
def index_fill(input: Tensor, dim: int, index: Tensor, value: TensorOrScalar) -> Tensor:
    """A copy of `input` after index_fill_()."""
    return index_fill_(input.clone(), dim, index, value)


@index_fill.derivative("value")
def _(grad: Tensor, dim: int, index: Tensor) -> Tensor:
    # A slice that is named twice is filled once.
    is_filled = index_fill_(grad.new_zeros(grad.shape, dtype=bool), dim, index, True)
    return grad.where(is_filled, 0).sum()


index_fill.derivative("input")(_cleared)
index_fill_.has_derivatives_of(index_fill)


@primitive(INTERNAL)
def _checked_places(input: Tensor, dim: int, index: Tensor) -> Tensor:
    """The index of every element of the slices, as a scatter takes it."""
    places = _slices(input, dim, index, IndexError)
    places.check(places.index)
    return _slices(input, dim, index.clone(), IndexError).index  # over memory of its own


@composite(METHOD)
def index_reduce_(
    input: Tensor,
    dim: int,
    index: Tensor,
    source: Tensor,
    reduce: str,
    *,
    include_self: bool = True,
) -> Tensor:
    """Merge each slice of `source` into the slice along `dim` that `index` names.

    `reduce` is "prod", "mean", "amax" or "amin". Without `include_self`, what was in such a slice
    takes no part.
    """
    if reduce not in ("prod", "mean", "amax", "amin"):
        raise RuntimeError(f"'reduce' must be 'prod', 'mean', 'amax' or 'amin', not {reduce!r}")
    dim = wrap_dim(dim, input.ndim)
    _check_vector(index)
    _check_source(input, dim, index, source)
    places = _checked_places(input, dim, index)
    return scatter_reduce_(input, dim, places, source, reduce, include_self=include_self)


@composite(COPIES)
def index_reduce(
    input: Tensor,
    dim: int,
    index: Tensor,
    source: Tensor,
    reduce: str,
    *,
    include_self: bool = True,
) -> Tensor:
    """A copy of `input` after index_reduce_()."""
    copy = as_batched_as(contiguous_copy(input), index, source)
    return index_reduce_(copy, dim, index, source, reduce, include_self=include_self)


def _elements(flat: Tensor, index: Tensor) -> Along:
    return Along(flat, 0, index.reshape(-1), IndexError, wrap_negative=True)


@primitive(COPIES | LINEAR)
def take(input: Tensor, index: Tensor) -> Tensor:
    """In `index`'s shape, the elements at those positions of the flattened input."""
    _check_int64(index)
    return restride(_elements(input.reshape(-1), index).read(), index.shape)


@take.derivative("input")
def _(grad: Tensor, input_shape: Ints, index: Tensor) -> Tensor:
    return put_(grad.new_zeros(input_shape), index, grad, True)


@primitive(UPDATES | LINEAR)
def put_(input: Tensor, index: Tensor, source: Tensor, accumulate: bool = False) -> Tensor:
    """Write, or with `accumulate` add, `source` at these positions of the flattened tensor."""
    _check_int64(index)
    check_same_dtype(input=input, source=source)
    check_same_device(input, source)
    if index.numel() != source.numel():
        raise IndexError(f"'index' has {index.numel()} elements, and 'source' {source.numel()}")
    flat = input.reshape(-1)
    _elements(flat, index).write(source.reshape(-1), ADD if accumulate else ASSIGN)
    return input if _core.shares_memory(flat, input) else input.copy_(flat.view(input.shape))


@primitive(BOTH | LINEAR)
def put(input: Tensor, index: Tensor, source: Tensor, accumulate: bool = False) -> Tensor:
    """A copy of `input` after put_()."""
    return put_(input.clone(), index, source, accumulate)


@put.derivative("input")
def _(grad: Tensor, index: Tensor, accumulate: bool) -> Tensor:
    return grad if accumulate else put(grad, index, grad.new_zeros(index.shape))


@put.derivative("source")
def _(grad: Tensor, index: Tensor, source_shape: Ints) -> Tensor:
    return take(grad, index).reshape(source_shape)


put_.has_derivatives_of(put)


@primitive(METHOD | LINEAR)
def masked_scatter_(input: Tensor, mask: Mask, source: Tensor) -> Tensor:
    """Where `mask` holds, write the elements of `source`, one after another."""
    check_broadcasts_to("mask", mask, input.shape)
    check_same_dtype(input=input, source=source)
    check_same_device(input, mask, source)
    if input.is_meta:
        return input
    places = nonzero_rows(mask.expand(input.shape).reshape(-1))
    if len(places) > source.numel():
        raise RuntimeError(
            f"'mask' selects {len(places)} elements, but 'source' has only {source.numel()}"
        )
    return put_(input, places, source.reshape(-1)[: len(places)])


@primitive(BOTH | LINEAR)
def masked_scatter(input: Tensor, mask: Mask, source: Tensor) -> Tensor:
    """A copy of `input`, broadcast with `mask`, after masked_scatter_()."""
    shape = _core.broadcast_shapes(input.shape, mask.shape)
    return masked_scatter_(contiguous_copy(input.expand(shape)), mask, source)


@masked_scatter.derivative("input")
def _(grad: Tensor, mask: Tensor) -> Tensor:
    return grad.masked_fill(mask, 0)


@masked_scatter.derivative("source")
def _(grad: Tensor, mask: Tensor, source_shape: Ints) -> Tensor:
    used, whole = masked_select(grad, mask), grad.new_zeros(source_shape)
    whole.view(-1)[: len(used)] = used
    return whole


masked_scatter_.has_derivatives_of(masked_scatter)
