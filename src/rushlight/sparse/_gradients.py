"""The sparse gradients of lookups, and sparse inputs in a check of gradients."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from .._base.checks import wrap_dim
from .._base.dtypes import bool_
from .._core import Tensor
from .._dispatch.annotations import Ints
from .._tensor import functions as ops
from ._conversion import from_entries, in_layout, ordered, values_at, values_of, with_values
from ._indices import indices_of
from ._stored import is_sparse, stored


def gradient_of_rows(grad: Tensor, shape: Ints, rows: Tensor, skipped: int | None) -> Tensor:
    """Of a matrix whose `rows` were read. The row `skipped` takes none."""
    rows = rows.reshape(-1).long()
    values = grad.to_dense().reshape(len(rows), shape[1])
    if skipped is None:
        return from_entries(shape, rows.unsqueeze(0).clone(), values.clone())
    is_kept = rows != skipped % shape[0]
    return from_entries(shape, rows[is_kept].unsqueeze(0), values[is_kept])


def gradient_of_gather(grad: Tensor, shape: Ints, dim: int, index: Tensor) -> Tensor:
    indices = indices_of(ops.arange(index.numel(), device=index.device), index.shape or (1,))
    if index.numel() == 0 or not shape:
        indices = indices.new_empty(len(shape), index.numel())
    else:
        indices[wrap_dim(dim, len(shape))] = index.reshape(-1)
    return from_entries(shape, indices, grad.to_dense().reshape(-1).clone())


def _as_values(input: Any, is_masked: bool) -> tuple[Any, Callable[[Any], Any]]:
    """A dense leaf to vary in place of a sparse input, and the way back from it."""
    if not is_sparse(input) or not input.requires_grad:
        return input, lambda same: same
    parts = stored(input := ordered(input.detach()))
    if is_masked:
        values = values_of(input).clone()
    else:
        everywhere = ops.ones(input.shape, dtype=bool_, device=input.device)
        parts = stored(in_layout(everywhere, parts.layout, parts.blocksize, parts.indexed_ndim))
        values = values_at(input.to_dense(), parts)
    return values.requires_grad_(), lambda values: with_values(parts.holding(values), values)


def as_dense_function(
    function: Callable[..., Any], inputs: tuple[Any, ...], is_masked: bool
) -> tuple[Callable[..., Any], tuple[Any, ...]]:
    """With dense inputs: the stored values if `is_masked`, and otherwise all of the elements."""
    leaves, restorers = zip(*[_as_values(input, is_masked) for input in inputs])
    return lambda *given: function(*[back(x) for back, x in zip(restorers, given)]), leaves
