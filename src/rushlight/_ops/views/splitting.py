"""Cutting a tensor into views along a dim."""

from __future__ import annotations

from ..._base.checks import check_least_ndim, wrap_dim
from ..._base.dtypes import int64
from ..._core import restride
from ..._dispatch.annotations import Ints, Tensor, Tensors
from ..._dispatch.declare import composite, view
from ..._formulas.flags import ALONG_DIMS, BOTH, FUNCTION, INTERNAL, METHOD, UNTIED
from ..copies.joining import cat
from .slices import slice_dim

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def _size_to_cut(shape: Ints, dim: int) -> int:
    if not shape:
        raise RuntimeError("a 0-dim tensor cannot be split")
    return shape[wrap_dim(dim, len(shape))]


def _even_lengths(size: int, length: int) -> list[int]:
    if length < 0 or (length == 0 and size > 0):
        raise RuntimeError(f"a dim of size {size} cannot be split into parts of size {length}")
    whole, rest = divmod(size, length or 1)
    return [length] * whole + [rest] * (rest > 0 or size == 0)


def _chunk_lengths(size: int, chunks: int) -> list[int]:
    if chunks <= 0:
        raise RuntimeError(f"'chunks' must be greater than 0, not {chunks}")
    return _even_lengths(size, -(-size // chunks)) if size else [0] * chunks


def _cut(input: Tensor, lengths: Ints | list[int], dim: int) -> Tensors:
    sizes, strides = list(input.shape), input.stride()
    parts, start = [], 0
    for length in lengths:
        sizes[dim] = length
        parts.append(restride(input, sizes, strides, start * strides[dim]))
        start += length
    return tuple(parts)


def _rejoined(grads: list[Tensor | None], lengths: Ints | list[int], dim: int) -> Tensor:
    some = next(grad for grad in grads if grad is not None)
    shape, parts = list(some.shape), []
    for grad, length in zip(grads, lengths):
        shape[dim] = length
        parts.append(some.new_zeros(()).expand(shape) if grad is None else grad)
    return cat(parts, dim)


@view(INTERNAL | ALONG_DIMS, name="split")
def split_evenly(input: Tensor, split_size: int, dim: int = 0) -> Tensors:
    return _cut(input, _even_lengths(_size_to_cut(input.shape, dim), split_size), dim)


@split_evenly.derivative("input")
def _(grads: list[Tensor | None], input_shape: Ints, split_size: int, dim: int) -> Tensor:
    return _rejoined(grads, _even_lengths(input_shape[dim], split_size), dim)


@view(BOTH | ALONG_DIMS)
def split_with_sizes(input: Tensor, split_sizes: Ints, dim: int = 0) -> Tensors:
    """Views of the given lengths along `dim`, which must add up to its size."""
    size = _size_to_cut(input.shape, dim)
    if sum(split_sizes) != size or min(split_sizes, default=0) < 0:
        raise RuntimeError(
            f"dim {dim} has size {size}, and cannot be split into the sizes {list(split_sizes)}"
        )
    return _cut(input, split_sizes, dim)


@split_with_sizes.derivative("input")
def _(grads: list[Tensor | None], split_sizes: Ints, dim: int) -> Tensor:
    return _rejoined(grads, split_sizes, dim)


@composite(METHOD, name="split")
def split_method(input: Tensor, split_size: Any, dim: int = 0) -> Tensors:
    """Views of one length along `dim`, the last perhaps shorter; or of each length in a list."""
    cut = split_with_sizes if isinstance(split_size, (tuple, list)) else split_evenly
    return cut(input, split_size, dim)


@composite(FUNCTION)
def split(tensor: Tensor, split_size_or_sections: Any, dim: int = 0) -> Tensors:
    """Views of one length along `dim`, the last perhaps shorter; or of each length in a list."""
    cut = split_with_sizes if isinstance(split_size_or_sections, (tuple, list)) else split_evenly
    return cut(tensor, split_size_or_sections, dim)


@view(BOTH | ALONG_DIMS)
def chunk(input: Tensor, chunks: int, dim: int = 0) -> Tensors:
    """At most `chunks` views of one length along `dim`, the last perhaps shorter."""
    return _cut(input, _chunk_lengths(_size_to_cut(input.shape, dim), chunks), dim)


@chunk.derivative("input")
def _(grads: list[Tensor | None], input_shape: Ints, chunks: int, dim: int) -> Tensor:
    return _rejoined(grads, _chunk_lengths(input_shape[dim], chunks), dim)


def _sliced(input: Tensor, lengths: Ints | list[int], dim: int) -> Tensors:
    """Views with a node each, which may therefore be written in place."""
    parts, start = [], 0
    for length in lengths:
        parts.append(slice_dim(input, dim % input.ndim, start, length))
        start += length
    return tuple(parts)


@view(BOTH | UNTIED | ALONG_DIMS)
def unsafe_split(input: Tensor, split_size: int, dim: int = 0) -> Tensors:
    """split(), with parts that may be written in a graph, if `input` is not used again."""
    return split_evenly(input, split_size, dim)


@view(BOTH | UNTIED | ALONG_DIMS)
def unsafe_split_with_sizes(input: Tensor, split_sizes: Ints, dim: int = 0) -> Tensors:
    """split_with_sizes(), with parts that may be written as those of unsafe_split() may."""
    return split_with_sizes(input, split_sizes, dim)


@view(BOTH | UNTIED | ALONG_DIMS)
def unsafe_chunk(input: Tensor, chunks: int, dim: int = 0) -> Tensors:
    """chunk(), with parts that may be written as those of unsafe_split() may."""
    return chunk(input, chunks, dim)


unsafe_split.has_derivatives_of(split_evenly)
unsafe_split_with_sizes.has_derivatives_of(split_with_sizes)
unsafe_chunk.has_derivatives_of(chunk)


@composite(INTERNAL)
def split_sections(input: Tensor, sections: int, dim: int = 0) -> Tensors:
    size = _size_to_cut(input.shape, dim)
    if sections <= 0:
        raise RuntimeError(f"the number of sections must be larger than 0, not {sections}")
    length, longer = divmod(size, sections)
    return _sliced(input, [length + 1] * longer + [length] * (sections - longer), dim)


@composite(INTERNAL)
def split_at(input: Tensor, indices: Ints, dim: int = 0) -> Tensors:
    positions = range(_size_to_cut(input.shape, dim))
    spans = [positions[start:stop] for start, stop in zip((0, *indices), (*indices, None))]
    return tuple([slice_dim(input, dim % input.ndim, span.start, len(span)) for span in spans])


@composite()
def tensor_split(input: Tensor, tensor_indices_or_sections: Any, dim: int = 0) -> Tensors:
    """So many views of nearly one length along `dim`; or, given indices, the views between them."""
    cuts = tensor_indices_or_sections
    if isinstance(cuts, Tensor):
        if cuts.dtype is not int64 or cuts.ndim > 1 or cuts.is_meta:
            raise RuntimeError(
                "the indices must be a torch.int64 vector or number on the CPU, not "
                f"{cuts.dtype} of shape {list(cuts.shape)} on {cuts.device}"
            )
        cuts = cuts.tolist()
    return (split_at if isinstance(cuts, (tuple, list)) else split_sections)(input, cuts, dim)


tensor_split.overload(split_sections)
tensor_split.overload(split_at)


def _split_dim(input: Tensor, cuts: int | Ints, dim: int) -> Tensors:
    check_least_ndim("input", input, dim + 1)
    if isinstance(cuts, int) and (cuts == 0 or input.size(dim) % cuts):
        raise RuntimeError(f"dim {dim} has size {input.size(dim)}, which {cuts} does not divide")
    return tensor_split(input, cuts, dim)


@composite()
def hsplit(input: Tensor, sections: int) -> Tensors:
    """Equal groups of columns, or parts of a vector; or the views between indices."""
    return _split_dim(input, sections, int(input.ndim > 1))


@hsplit.overload
@composite(INTERNAL)
def hsplit_at(input: Tensor, indices: Ints) -> Tensors:
    return _split_dim(input, indices, int(input.ndim > 1))


def _split_rows(input: Tensor, cuts: int | Ints) -> Tensors:
    check_least_ndim("input", input, 2)
    return _split_dim(input, cuts, 0)


@composite()
def vsplit(input: Tensor, sections: int) -> Tensors:
    """Equal groups of rows; or the views between indices."""
    return _split_rows(input, sections)


@vsplit.overload
@composite(INTERNAL)
def vsplit_at(input: Tensor, indices: Ints) -> Tensors:
    return _split_rows(input, indices)


@composite()
def dsplit(input: Tensor, sections: int) -> Tensors:
    """Equal parts along the third dim; or the views between indices."""
    return _split_dim(input, sections, 2)


@dsplit.overload
@composite(INTERNAL)
def dsplit_at(input: Tensor, indices: Ints) -> Tensors:
    return _split_dim(input, indices, 2)
