"""New sparse tensors, from indices and values or from a size."""

from __future__ import annotations

from collections.abc import Callable
from functools import wraps
from typing import Any

from .. import _core
from .._base import late
from .._base.dtypes import int64
from .._base.layouts import layout as Layout
from .._base.layouts import (
    sparse_bsc,
    sparse_bsr,
    sparse_coo,
    sparse_csc,
    sparse_csr,
    strided,
)
from .._base.sizes import Size
from .._core import Tensor
from .._dispatch.annotations import DType, Ints
from .._dispatch.declare import plain
from .._formulas.flags import FUNCTION
from .._tensor import functions as ops
from ._conversion import in_layout, with_values
from ._indices import check_form, check_indices, compressed
from ._stored import (
    BLOCKED,
    BY_COLUMNS,
    COMPRESSED,
    Stored,
    coo,
    wrap,
)


class check_sparse_tensor_invariants:
    """A context or a decorator, in which constructors also refuse indices that are out of order.

    Indices that are out of range are always refused.
    """

    __module__ = "rushlight.sparse"
    _is_enabled = False

    def __init__(self, enable: bool = True) -> None:
        self.state = enable
        self.saved_state: bool | None = None

    @staticmethod
    def is_enabled() -> bool:
        return check_sparse_tensor_invariants._is_enabled

    @staticmethod
    def enable() -> None:
        check_sparse_tensor_invariants._is_enabled = True

    @staticmethod
    def disable() -> None:
        check_sparse_tensor_invariants._is_enabled = False

    def __enter__(self) -> None:
        if self.saved_state is not None:
            raise RuntimeError("check_sparse_tensor_invariants: this one is in use; make another")
        self.saved_state = self.is_enabled()
        check_sparse_tensor_invariants._is_enabled = self.state

    def __exit__(self, *exception: object) -> None:
        check_sparse_tensor_invariants._is_enabled, self.saved_state = bool(self.saved_state), None

    def __call__(self, function: Callable[..., Any]) -> Callable[..., Any]:
        @wraps(function)
        def checked(*args: Any, **kwargs: Any) -> Any:
            with type(self)(self.state):
                return function(*args, **kwargs)

        return checked


def _as_dense(name: str, data: Any, dtype: DType | None, device: Any) -> Tensor:
    tensor = ops.as_tensor(data, dtype, device)
    if tensor.layout is not strided:
        raise RuntimeError(f"'{name}' must be dense, not {tensor.layout}")
    return tensor


def _as_size(size: Any) -> Ints:
    return tuple(Size(size))


def _finish(parts: Stored, pin: bool, requires_grad: bool, is_strict: bool | None) -> Tensor:
    check_form(parts)
    is_strict = check_sparse_tensor_invariants.is_enabled() if is_strict is None else is_strict
    check_indices(parts, is_strict)
    if pin:
        parts = parts.with_each(late.pinned, late.pinned(parts.values))
    result = with_values(parts, parts.values)
    return result.requires_grad_() if requires_grad else result


def nothing_stored(
    layout: Layout, size: Ints, dtype: DType | None, device: Any, ndim: int | None = None
) -> Stored:
    """Zeros. The dims after the first `ndim` are dense."""
    ndim = len(size) if ndim is None else ndim
    values = ops.empty(0, *size[ndim:], dtype=dtype, device=device)
    check_form(parts := coo(size, values.new_empty(ndim, 0, dtype=int64), values))
    return parts if layout is sparse_coo else compressed(parts, layout)


@plain(FUNCTION)
def sparse_coo_tensor(
    indices: Any = None,
    values: Any = None,
    size: Any = None,
    *,
    dtype: DType | None = None,
    device: Any = None,
    pin_memory: bool = False,
    requires_grad: bool = False,
    check_invariants: bool | None = None,
    is_coalesced: bool | None = None,
) -> Tensor:
    """A tensor with `values[k]` at `indices[:, k]`. Values that share a place add up.

    The size is by default the least that holds them. Given only a size, it makes zeros.
    """
    if values is None:
        if (indices is None) == (size is None):
            raise TypeError("give 'indices' and 'values', or only a size")
        parts = nothing_stored(
            sparse_coo, _as_size(indices if size is None else size), dtype, device
        )
        return _finish(parts, pin_memory, requires_grad, False)
    values = _as_dense("values", values, dtype, device)
    indices = _as_dense("indices", indices, int64, values.device).detach()
    values = values if values.ndim else values.unsqueeze(0)
    if indices.ndim != 2:
        raise RuntimeError(f"'indices' must be a matrix, but has the shape {list(indices.shape)}")
    if size is None:
        ends = (
            (indices.amax(1) + 1).clamp_min(0).tolist() if indices.numel() else [0] * len(indices)
        )
        size = (*ends, *values.shape[1:])
    parts = coo(_as_size(size), indices, values)
    parts.is_coalesced = parts.is_coalesced if is_coalesced is None else is_coalesced
    return _finish(parts, pin_memory, requires_grad, check_invariants)


@plain(FUNCTION)
def sparse_compressed_tensor(
    compressed_indices: Any,
    plain_indices: Any,
    values: Any,
    size: Any = None,
    *,
    dtype: DType | None = None,
    layout: Layout | None = None,
    device: Any = None,
    pin_memory: bool = False,
    requires_grad: bool = False,
    check_invariants: bool | None = None,
) -> Tensor:
    """A matrix, or a batch of them, in CSR, CSC, BSR or BSC.

    Line `i` has the elements from `compressed_indices[i]` up to `compressed_indices[i + 1]`, and
    `plain_indices` says where in their line they are.
    """
    if layout is None or layout not in COMPRESSED:
        raise RuntimeError(f"'layout' must be one of {list(COMPRESSED)}, not {layout}")
    values = _as_dense("values", values, dtype, device)
    offsets = _as_dense("compressed_indices", compressed_indices, None, values.device).detach()
    is_empty_list = isinstance(plain_indices, (list, tuple)) and not plain_indices
    kind = offsets.dtype if is_empty_list else None
    indices = _as_dense("plain_indices", plain_indices, kind, values.device).detach()
    if min(offsets.ndim, indices.ndim) == 0 or values.ndim < indices.ndim + 2 * (layout in BLOCKED):
        shapes = [list(tensor.shape) for tensor in (offsets, indices, values)]
        raise RuntimeError(f"the indices and values have too few dims for {layout}: {shapes}")
    if size is None:
        grid = [offsets.size(-1) - 1, int(indices.max()) + 1 if indices.numel() else 0]
        inner = values.shape[indices.ndim :]
        block, dense = (inner[:2], inner[2:]) if layout in BLOCKED else ((1, 1), inner)
        rows, columns = grid[::-1] if layout in BY_COLUMNS else grid
        size = (*offsets.shape[:-1], rows * block[0], columns * block[1], *dense)
    parts = Stored(layout, _as_size(size), offsets, indices, values)
    return _finish(parts, pin_memory, requires_grad, check_invariants)


def _declare_compressed(own: Layout) -> None:
    def check(layout: Layout | None) -> Layout:
        if layout not in (None, own):
            raise RuntimeError(f"'layout' must be {own}, not {layout}")
        return own

    def by_rows(
        crow_indices: Any, col_indices: Any, values: Any, size: Any = None, **options: Any
    ) -> Tensor:
        options["layout"] = check(options.get("layout"))
        return sparse_compressed_tensor(crow_indices, col_indices, values, size, **options)

    def by_columns(
        ccol_indices: Any, row_indices: Any, values: Any, size: Any = None, **options: Any
    ) -> Tensor:
        return by_rows(ccol_indices, row_indices, values, size, **options)

    body = by_columns if own in BY_COLUMNS else by_rows
    body.__doc__ = f"sparse_compressed_tensor() in the layout {own}, with the same options."
    plain(FUNCTION, name=f"{own.name}_tensor")(body)


for _layout in (sparse_csr, sparse_csc, sparse_bsr, sparse_bsc):
    _declare_compressed(_layout)


@plain(FUNCTION, name="sparse.spdiags")
def spdiags(diagonals: Tensor, offsets: Tensor, shape: Any, layout: Layout | None = None) -> Tensor:
    """A matrix with `diagonals[k, j]` in column `j` of the diagonal `offsets[k]`."""
    diagonals, offsets, shape = ops.atleast_2d(diagonals), ops.atleast_1d(offsets), _as_size(shape)
    if diagonals.ndim != 2 or offsets.shape != diagonals.shape[:1] or len(shape) != 2:
        raise RuntimeError(
            f"expected a matrix with a row for each offset, and two sizes, but got the shapes "
            f"{list(diagonals.shape)} and {list(offsets.shape)}, and the size {list(shape)}"
        )
    if offsets.dtype is not int64 or len(offsets.unique()) < len(offsets):
        raise RuntimeError(f"'offsets' must be distinct and torch.int64, not {offsets}")
    if layout not in (None, sparse_coo, sparse_csr, sparse_csc):
        raise RuntimeError(f"'layout' must be COO, CSR or CSC, not {layout}")
    rows = ops.arange(min(diagonals.size(1), shape[1]), device=offsets.device) - offsets[:, None]
    owners, columns = ((rows >= 0) & (rows < shape[0])).nonzero().t()
    indices = ops.stack([rows[owners, columns], columns])
    return in_layout(
        sparse_coo_tensor(indices, diagonals[owners, columns], shape), layout or sparse_coo
    )


def rebuild(layout: Layout, data: tuple[Any, ...], once_filled: Callable[[Any], None]) -> Tensor:
    """From a pickle. The oldest files give the indices' bytes only after all their tensors."""
    if layout is sparse_coo:
        offsets, (indices, values, size, *claim) = None, data
    elif layout in COMPRESSED:
        (offsets, indices, values, size), claim = data, []
    else:
        raise RuntimeError(f"a sparse tensor cannot have the layout {layout}")
    tensors: list[Any] = [indices, values] if layout is sparse_coo else [offsets, indices, values]
    for tensor in tensors:
        if not isinstance(tensor, Tensor) or _core.unwrap(tensor) is not None or not tensor.ndim:
            raise RuntimeError("a sparse tensor's indices and values must be dense, and have dims")
    for tensor in tensors[:-1]:  # checking them must not take far longer than reading the file
        if tensor.nbytes > tensor.untyped_storage().nbytes() + 2**30:
            raise RuntimeError(f"indices of {list(tensor.shape)} are far larger than their storage")
    parts = Stored(layout, _as_size(size), offsets, indices, values)
    parts.is_coalesced |= any(claim)
    check_form(parts)
    once_filled(lambda: check_indices(parts))
    return wrap(parts)
