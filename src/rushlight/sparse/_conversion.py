"""Differentiable steps between a sparse tensor and its values, and from one layout to another.

A rule that takes the values out, computes on them and puts them back has every derivative, and its
gradient is zero where nothing is stored.
"""

from __future__ import annotations

from math import prod

from .._base.layouts import layout as Layout
from .._base.layouts import sparse_coo, strided
from .._core import Tensor
from .._dispatch.annotations import Ints
from .._dispatch.declare import primitive
from .._dispatch.layers import needs_gradient
from .._formulas.flags import INTERNAL
from .._tensor import functions as ops
from ._indices import as_coo, compressed, coordinates, is_in_order, keys_of, listed, merged
from ._stored import LAYER, Stored, coo, own_rule, refuse, stored, stored_or_none, wrap

# The nodes that only move elements, and those of with_values(). See has_whole_gradient().
_MOVING = ("Coalesce", "ToSparse", "TBackward", "Transpose", "Permute", "ToCopy", "Clone")
_FROM_VALUES = ("SparseCooTensor", "SparseCompressedTensor")


def _pattern_of(parts: Stored) -> Tensor:
    """The indices alone, as a tensor that a node can save and no write can reach."""
    return wrap(parts.holding(parts.values.new_empty(()).expand(parts.values.shape)))


@own_rule
@primitive(INTERNAL)
def take_values(input: Tensor, pattern: Tensor) -> Tensor:
    return stored(input).values


@take_values.derivative("input")
def _(grad: Tensor, pattern: Tensor) -> Tensor:
    return with_values(stored(pattern), grad.to_dense())


@own_rule
@primitive(INTERNAL)
def put_values(pattern: Tensor, values: Tensor) -> Tensor:
    return wrap(stored(pattern).holding(values))


@put_values.derivative("values")
def _(grad: Tensor, pattern: Tensor) -> Tensor:
    return values_at(grad, stored(pattern))


_put_compressed = put_values.named("compressed")


def values_of(input: Tensor) -> Tensor:
    """Where it is differentiated, `input` must hold no place twice."""
    if LAYER.owns(input) and not needs_gradient(input):
        return stored(input).values.detach()
    return take_values(input, _pattern_of(stored(input)))


def with_values(parts: Stored, values: Tensor) -> Tensor:
    """A sparse tensor with the indices of `parts`."""
    if not needs_gradient(values):
        return wrap(parts.holding(values))
    put = put_values if parts.layout is sparse_coo else _put_compressed
    return put(_pattern_of(parts), values)


def in_pattern_of(parts: Stored, values: Tensor) -> Tensor:
    """with_values() for an operator's result, which later writes to the indices must not reach."""
    return with_values(parts.with_each(Tensor.clone, values), values)


def from_entries(shape: Ints, indices: Tensor, values: Tensor, is_ordered: bool = False) -> Tensor:
    return with_values(coo(shape, indices, values, is_ordered), values)


def values_at(input: Tensor, parts: Stored) -> Tensor:
    """The elements of a dense or sparse tensor that lie where `parts` stores its own."""
    own = stored_or_none(input)
    is_alike = own is not None and own.indices is parts.indices and own.layout is parts.layout
    if is_alike and is_in_order(parts):
        return values_of(input)
    wanted = coordinates(parts)
    if own is None:
        found = input[tuple(wanted)] if len(wanted) else input.expand(wanted.size(1), *input.shape)
    else:
        indices, values = entries(with_sparse_dims(input, len(wanted)))
        keys, wanted = keys_of(indices, input.shape), keys_of(wanted, input.shape)
        # One more element, a zero with a key that nothing has, stands for all that are absent.
        places = ops.searchsorted(keys.contiguous(), wanted.contiguous())
        is_there = ops.cat([keys, keys.new_full((1,), -1)])[places] == wanted
        values = ops.cat([values, values.new_zeros(1, *values.shape[1:])])
        found = values.index_select(0, places.where(is_there, len(keys)))
    leading = parts.values.ndim - len(parts.dense_shape)
    return found.reshape(*parts.values.shape[:leading], *found.shape[1:]).contiguous()


def _nonzero_parts(input: Tensor, ndim: int) -> Stored:
    """The slices of a dense tensor, along its first `ndim` dims, that are not all zeros."""
    is_kept = input if ndim == input.ndim else input.ne(0).flatten(ndim).any(-1)
    indices = is_kept.nonzero().t().contiguous()
    slices = input.reshape(prod(input.shape[:ndim]), *input.shape[ndim:])
    return coo(input.shape, indices, slices.index_select(0, keys_of(indices, input.shape)), True)


@own_rule
@primitive(INTERNAL)
def lay_out(
    input: Tensor, layout: Layout, blocksize: Ints | None, ndim: int, origin: Layout, tiles: Ints
) -> Tensor:
    """`origin` and `tiles` are the layout and the blocksize that the input has."""
    given = stored_or_none(input)
    parts = _nonzero_parts(input, ndim) if given is None else as_coo(given)
    parts = merged(parts) if layout is sparse_coo else compressed(parts, layout, blocksize)
    if given is not None and parts.values.untyped_storage() is given.values.untyped_storage():
        parts = parts.holding(parts.values.clone())
    return wrap(parts)


@lay_out.derivative("input")
def _(grad: Tensor, origin: Layout, tiles: Ints) -> Tensor:
    if origin is strided or grad.layout is strided:
        return grad.to_dense()
    return in_layout(grad, origin, tiles or None)


_coalesce = lay_out.named("coalesce")


def in_layout(
    input: Tensor, layout: Layout, blocksize: Ints | None = None, ndim: int = 0
) -> Tensor:
    """`ndim` counts the dims that are not to stay dense, if the input is."""
    parts = stored_or_none(input)
    if parts is None:
        return lay_out(input, layout, blocksize, ndim, strided, ())
    if parts.layout is layout and parts.blocksize == blocksize:
        return input
    return lay_out(input, layout, blocksize, 0, parts.layout, parts.blocksize or ())


def laid_out_like(result: Tensor, model: Tensor) -> Tensor:
    return in_layout(result, model.layout, stored(model).blocksize)


def ordered(input: Tensor) -> Tensor:
    """In the same layout, with the elements sorted and no place held twice."""
    if is_in_order(parts := stored(input)):
        return input
    return _coalesce(input, parts.layout, parts.blocksize, 0, parts.layout, parts.blocksize or ())


def entries(input: Tensor) -> tuple[Tensor, Tensor]:
    """The indices and values of the tensor in coalesced COO."""
    input = ordered(in_layout(input, sparse_coo))
    return stored(input).indices, values_of(input)


def summands(input: Tensor) -> tuple[Tensor, Tensor]:
    """The same for linear work, which needs no order, and may meet a place more than once."""
    input = ordered(input) if needs_gradient(input) else input
    return coordinates(parts := stored(input)), listed(parts, values_of(input))


def with_sparse_dims(input: Tensor, ndim: int) -> Tensor:
    """With dense dims made sparse, until `ndim` are."""
    known = stored(input).indexed_ndim
    if known == ndim:
        return input
    if known > ndim:
        refuse(f"a tensor with {known} sparse dims is needed with only {ndim}")
    indices, values = entries(input)
    owners, *inner = values.new_ones(values.shape[: 1 + ndim - known], dtype=bool).nonzero().t()
    indices = ops.stack([*indices[:, owners], *inner])
    return from_entries(input.shape, indices, values.flatten(0, ndim - known), True)


@own_rule
@primitive(INTERNAL)
def densify(input: Tensor, is_masked: bool) -> Tensor:
    parts = as_coo(stored(input))
    slices = parts.values.new_zeros(prod(parts.shape[: parts.indexed_ndim]), *parts.dense_shape)
    write = slices.index_copy_ if parts.is_ordered else slices.index_add_
    write(0, keys_of(parts.indices, parts.shape), parts.values)
    return slices.view(parts.shape).detach()


@densify.derivative("input")
def _(grad: Tensor, input: Tensor, is_masked: bool) -> Tensor:
    parts = stored(ordered(input.detach()))
    if is_masked:
        return with_values(parts, values_at(grad, parts))
    return in_layout(grad, parts.layout, parts.blocksize, parts.indexed_ndim)


def has_whole_gradient(*tensors: Tensor) -> bool:
    """Whether a sparse tensor's gradient can matter where it stores nothing.

    It cannot if the tensor was made from indices and values, since only those get it.
    """
    for tensor in tensors:
        if LAYER.owns(tensor) and needs_gradient(tensor):
            node = tensor.grad_fn
            while node is not None and node.name().startswith(_MOVING):
                node = node.next_functions[0][0]
            if node is None or not node.name().startswith(_FROM_VALUES):
                return True
    return False
