"""The members of Tensor that read, convert or resize a sparse tensor."""

from __future__ import annotations

from typing import Any

from .. import _core
from .._base.layouts import layout as Layout
from .._base.layouts import sparse_bsc, sparse_bsr, sparse_coo, sparse_csc, sparse_csr, strided
from .._core import Tensor
from .._dispatch.annotations import Dims, Ints
from .._dispatch.declare import as_members, composite
from .._dispatch.layers import needs_gradient
from .._formulas.flags import FUNCTION, METHOD
from ._construction import nothing_stored
from ._conversion import densify, in_layout, in_pattern_of, ordered, values_at, values_of
from ._stored import (
    BLOCKED,
    BY_COLUMNS,
    BY_ROWS,
    coo,
    is_sparse,
    replace,
    rule,
    stored,
    stored_or_none,
)


@as_members(is_offered=False)
class _Layouts:
    """Until a sparse tensor can exist, these are plain attributes, which are quicker to read."""

    @property
    def is_sparse(self: Any) -> bool:
        """Whether the layout is torch.sparse_coo."""
        return _core.unwrap(self) is not None and self.layout is sparse_coo

    @property
    def is_sparse_csr(self: Any) -> bool:
        """Whether the layout is torch.sparse_csr."""
        return _core.unwrap(self) is not None and self.layout is sparse_csr


def _check_coalesced(input: Tensor) -> None:
    if not stored(input).is_coalesced and input.layout is sparse_coo:
        raise RuntimeError("the tensor is not coalesced; call coalesce() first")


@composite(METHOD)
def indices(input: Tensor) -> Tensor:
    """The places of a coalesced COO tensor's elements, with a row for each sparse dim."""
    _check_coalesced(input)
    return input._indices()


@composite(METHOD)
def values(input: Tensor) -> Tensor:
    """The elements that are stored. A COO tensor must be coalesced."""
    _check_coalesced(input)
    return values_of(input)


@composite(METHOD)
def _indices(input: Tensor) -> Tensor:
    """indices(), coalesced or not."""
    return stored(input, sparse_coo).indices.detach()


@composite(METHOD)
def _values(input: Tensor) -> Tensor:
    """values(), coalesced or not, and outside the graph."""
    return stored(input, sparse_coo).values.detach()


@composite(METHOD)
def _nnz(input: Tensor) -> int:
    """How many elements or blocks are stored, in each matrix of a batch."""
    return stored(input).indices.size(-1)


def _declare_index(name: str, layouts: tuple[Layout, ...], part: str, doc: str) -> None:
    def read(input: Tensor) -> Tensor:
        return getattr(stored(input, *layouts), part).detach()

    read.__doc__ = doc
    composite(METHOD, name=name)(read)


_declare_index("crow_indices", BY_ROWS, "offsets", "Where each row starts, and the end.")
_declare_index("col_indices", BY_ROWS, "indices", "The column of each element.")
_declare_index("ccol_indices", BY_COLUMNS, "offsets", "Where each column starts, and the end.")
_declare_index("row_indices", BY_COLUMNS, "indices", "The row of each element.")


def _declare_copy(name: str) -> None:
    def copy(input: Tensor) -> Tensor:
        return getattr(input, name)().clone()

    copy.__doc__ = f"A copy of Tensor.{name}()."
    composite(FUNCTION, name=f"{name}_copy")(copy)


for _name in ("indices", "values", "crow_indices", "col_indices", "ccol_indices", "row_indices"):
    _declare_copy(_name)


@composite(METHOD, aliases=("_dimI",))
def sparse_dim(input: Tensor) -> int:
    """The number of sparse dims."""
    parts = stored_or_none(input)
    return 0 if parts is None else parts.indexed_ndim - parts.batch_ndim


@composite(METHOD, aliases=("_dimV",))
def dense_dim(input: Tensor) -> int:
    """The number of dims that each stored value has."""
    return len(stored(input).dense_shape) if is_sparse(input) else input.ndim


@composite(METHOD)
def is_coalesced(input: Tensor) -> bool:
    """Whether a COO tensor's indices are known to be sorted and distinct."""
    return stored(input, sparse_coo).is_coalesced


@composite(METHOD)
def _coalesced_(input: Tensor, coalesced: bool) -> Tensor:
    """Set what is_coalesced() says."""
    parts = stored(input, sparse_coo)
    parts.is_coalesced, parts.is_ordered = coalesced, False
    return input


@composite(METHOD)
def coalesce(input: Tensor) -> Tensor:
    """A COO tensor with its indices sorted, and the values that share a place summed."""
    return input if input.is_coalesced() else ordered(input)


@rule("Tensor.to_dense", records=True)
def _to_dense(args: tuple[Any, ...], kwargs: dict[str, Any]) -> Tensor:
    def to_dense(self: Tensor, dtype: Any = None, *, masked_grad: bool | None = True) -> Tensor:
        return densify(self, masked_grad is not False).to(dtype=dtype)

    return to_dense(*args, **kwargs)


@composite(METHOD)
def to_sparse(
    input: Tensor,
    sparse_dim: int | None = None,
    *,
    layout: Layout | None = None,
    blocksize: Dims | None = None,
    dense_dim: int | None = None,
) -> Tensor:
    """The tensor in a sparse layout, by default COO. The last `dense_dim` dims stay dense."""
    layout, parts = layout or sparse_coo, stored_or_none(input)
    if layout is strided and parts is None:
        return input
    if blocksize is None and parts is not None and layout in BLOCKED:
        blocksize = parts.blocksize
    blocksize = blocksize * 2 if blocksize and len(blocksize) == 1 else blocksize
    if layout is strided or len(blocksize or ()) != 2 * (layout in BLOCKED):
        raise RuntimeError(f"cannot convert to {layout} with blocksize={blocksize}")
    ndim = input.ndim if parts is None else parts.indexed_ndim
    wanted = sparse_dim if dense_dim is None else input.ndim - dense_dim
    least = min(1, ndim) if layout is sparse_coo and dense_dim is None else 0
    if wanted is not None and not (wanted == ndim if parts else least <= wanted <= ndim):
        raise RuntimeError(
            f"a {input.layout} tensor of {list(input.shape)} cannot have {wanted} sparse dims"
        )
    return in_layout(input, layout, blocksize or None, ndim if wanted is None else wanted)


@composite(METHOD)
def to_sparse_coo(input: Tensor) -> Tensor:
    """The tensor as indices and values."""
    return to_sparse(input)


@composite(METHOD)
def to_sparse_csr(input: Tensor, dense_dim: int | None = None) -> Tensor:
    """The tensor with compressed rows."""
    return to_sparse(input, layout=sparse_csr, dense_dim=dense_dim)


@composite(METHOD)
def to_sparse_csc(input: Tensor, dense_dim: int | None = None) -> Tensor:
    """The tensor with compressed columns."""
    return to_sparse(input, layout=sparse_csc, dense_dim=dense_dim)


@composite(METHOD)
def to_sparse_bsr(input: Tensor, blocksize: Dims, dense_dim: int | None = None) -> Tensor:
    """The tensor with compressed rows of blocks."""
    return to_sparse(input, layout=sparse_bsr, blocksize=blocksize, dense_dim=dense_dim)


@composite(METHOD)
def to_sparse_bsc(input: Tensor, blocksize: Dims, dense_dim: int | None = None) -> Tensor:
    """The tensor with compressed columns of blocks."""
    return to_sparse(input, layout=sparse_bsc, blocksize=blocksize, dense_dim=dense_dim)


@composite(METHOD)
def sparse_mask(input: Tensor, mask: Tensor) -> Tensor:
    """The elements at the places where the sparse `mask` stores any, in its layout."""
    if input.shape != mask.shape:
        raise RuntimeError(f"'mask' has the shape {list(mask.shape)}, not {list(input.shape)}")
    parts = stored(ordered(mask.detach()))
    return in_pattern_of(parts, values_at(input, parts))


def _check_resizable(input: Tensor, size: Ints, sparse_dim: int, dense_dim: int) -> None:
    stored(input, sparse_coo)
    if needs_gradient(input):
        raise RuntimeError("cannot resize a tensor that requires grad")
    if min(sparse_dim, dense_dim) < 0 or sparse_dim + dense_dim != len(size):
        raise RuntimeError(f"{list(size)} is not {sparse_dim} sparse dims and {dense_dim} dense")


@composite(METHOD)
def sparse_resize_and_clear_(input: Tensor, size: Ints, sparse_dim: int, dense_dim: int) -> Tensor:
    """Make a COO tensor zeros of another size."""
    _check_resizable(input, size, sparse_dim, dense_dim)
    _core.finish_write(input)
    return replace(input, nothing_stored(sparse_coo, size, input.dtype, input.device, sparse_dim))


@composite(METHOD)
def sparse_resize_(input: Tensor, size: Ints, sparse_dim: int, dense_dim: int) -> Tensor:
    """Enlarge a COO tensor with zeros. One that stores nothing may take any size."""
    _check_resizable(input, size, sparse_dim, dense_dim)
    parts = stored(input)
    if len(parts.values) == 0:
        return sparse_resize_and_clear_(input, size, sparse_dim, dense_dim)
    is_alike = (sparse_dim, len(size)) == (parts.indexed_ndim, input.ndim)
    if not is_alike or any(new < old for new, old in zip(size, input.shape)):
        raise RuntimeError(
            f"a tensor of {list(input.shape)} with {parts.indexed_ndim} sparse dims holds data, "
            f"so it can only grow, and not become {list(size)} with {sparse_dim}"
        )
    grown = parts.values
    if size[sparse_dim:] != parts.dense_shape:
        grown = grown.new_zeros(len(grown), *size[sparse_dim:])
        grown[tuple(map(slice, parts.values.shape))] = parts.values
    resized = coo(size, parts.indices, grown, parts.is_ordered)
    resized.is_coalesced = parts.is_coalesced
    _core.finish_write(input)
    return replace(input, resized)


@composite()
def resize_as_sparse_(input: Tensor, the_template: Tensor) -> Tensor:
    """sparse_resize_() to another tensor's size and kinds of dims."""
    return sparse_resize_(
        input, the_template.shape, the_template.sparse_dim(), the_template.dense_dim()
    )


@rule("resize_as_", records=True)
def _resize_as(input: Tensor, the_template: Tensor, memory_format: Any) -> Tensor:
    stored(the_template, sparse_coo)
    return resize_as_sparse_(input, the_template)
