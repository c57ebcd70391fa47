"""Sums, norms and softmax over what is stored."""

from __future__ import annotations

from math import inf, prod
from typing import Any

from .._base.checks import check_category, reduced_dims, wrap_dim
from .._base.dtypes import bool_, computed_in, int64, uint8
from .._base.layouts import sparse_coo
from .._core import Op, Tensor
from .._dispatch.annotations import Dims, DType, Ints
from .._dispatch.declare import composite
from .._formulas.flags import FLOAT, FUNCTION, INEXACT
from .._tensor import functions as ops
from ._conversion import (
    entries,
    from_entries,
    has_whole_gradient,
    in_pattern_of,
    ordered,
    summands,
    values_of,
)
from ._indices import coordinates, indices_of, keys_of, listed
from ._stored import NOT_RECORDING, refuse, rule, stored


def _others(indices: Tensor, shape: Ints, dims: Ints) -> tuple[Tensor, list[int]]:
    """Each element's key among the sparse dims that are not in `dims`, and the sizes of those."""
    kept = [dim for dim in range(len(indices)) if dim not in dims]
    sizes = [shape[dim] for dim in kept]
    return keys_of([indices[dim] for dim in kept] or indices[:0], sizes), sizes


def _sum(input: Tensor, dims: Ints, keepdim: bool, dtype: DType | None) -> Tensor:
    """Dense, if no sparse dim is left."""
    dtype = dtype or (input.dtype if input.dtype.category & INEXACT else int64)
    indices, values = summands(input.to(dtype))
    ndim = len(indices)
    shape = [
        1 if d in dims else size for d, size in enumerate(input.shape) if keepdim or d not in dims
    ]
    values = values.to(computed_in(dtype))
    if dense := [dim - ndim + 1 for dim in dims if dim >= ndim]:
        values = values.sum(dense, keepdim, dtype=values.dtype)
    keys, sizes = _others(indices, input.shape, dims)
    if not sizes:
        return values.sum(0, dtype=values.dtype).reshape(shape).to(dtype)
    keys, owners = keys.unique(return_inverse=True)
    totals = values.new_zeros(len(keys), *values.shape[1:]).index_add(0, owners, values)
    indices = indices_of(keys, shape[:ndim] if keepdim else sizes)
    return from_entries(tuple(shape), indices, totals.to(dtype), True)


@rule("sum", records=True)
def _tensor_sum(input: Tensor, dim: Dims | None, keepdim: bool, dtype: DType | None) -> Tensor:
    dims, parts = reduced_dims(dim, input.ndim), stored(input)
    if len(dims) == input.ndim and has_whole_gradient(input):
        with NOT_RECORDING:
            total = _sum(input, dims, keepdim, dtype)
    else:
        total = _sum(input, dims, keepdim, dtype)
    if parts.layout is sparse_coo or not keepdim or parts.blocksize:
        return total
    return total.to_sparse(layout=parts.layout, dense_dim=len(parts.dense_shape))


@composite(FUNCTION, name="sparse.sum")
def sum(input: Tensor, dim: Dims | None = None, dtype: DType | None = None) -> Tensor:
    """The sums along `dim`, or of everything. They are dense if no sparse dim is left."""
    return _sum(input, reduced_dims(dim, input.ndim), False, dtype)


@rule("mean", records=True)
def _mean(input: Tensor, dim: Dims | None, keepdim: bool, dtype: DType | None) -> Tensor:
    check_category(dtype or input.dtype, INEXACT, RuntimeError)
    count = prod(input.size(dim) for dim in reduced_dims(dim, input.ndim))
    if count == 0:
        return input.to_dense().mean(dim, keepdim, dtype=dtype)
    return input.sum(dim, keepdim, dtype=dtype) / float(count)


@rule("any", "count_nonzero", takes_op=True)
def _count(op: Op, input: Tensor, dim: Dims | None, keepdim: bool = False) -> Tensor:
    counts = _sum(input.to(bool_), reduced_dims(dim, input.ndim), keepdim, int64)
    if op.key == "count_nonzero":
        return counts
    return counts.to(bool_).to(uint8 if input.dtype is uint8 else bool_)


@rule(
    "all",
    "amax",
    "amin",
    "_max_of_all",
    "_min_of_all",
    "linalg.vector_norm",
    records=True,
    takes_op=True,
)
def _of_everything(op: Op, input: Tensor, *arguments: Any) -> Tensor:
    """For these, one zero stands for all that are not stored."""
    given = dict(zip(op.declaration.body.__code__.co_varnames[1:], arguments))
    if len(reduced_dims(given.get("dim"), input.ndim)) < input.ndim:
        refuse(f"a sparse tensor is reduced whole, and not along dim={given['dim']}")
    values = entries(input)[1].reshape(-1)
    values = ops.cat([values, values.new_zeros(int(len(values) < input.numel()))])
    result = op.run((values, *[None if name == "dim" else x for name, x in given.items()]))
    return result.reshape([1] * input.ndim) if given.get("keepdim") else result


def _softmax(input: Tensor, dim: int, dtype: DType | None, is_log: bool) -> Tensor:
    dim, dtype = wrap_dim(dim, input.ndim), dtype or input.dtype
    check_category(dtype, FLOAT)
    parts = stored(input := ordered(input.to(dtype)))
    indices, values = coordinates(parts), listed(parts, values_of(input)).to(computed_in(dtype))
    if dim >= len(indices):
        shares = (ops.log_softmax if is_log else ops.softmax)(values, dim - len(indices) + 1)
    else:
        groups, sizes = _others(indices, input.shape, (dim,))
        if (count := prod(sizes)) > len(groups):
            keys, groups = groups.unique(return_inverse=True)
            count = len(keys)
        spread = groups.view(-1, *[1] * (values.ndim - 1)).expand_as(values)
        peaks = values.new_full((count, *values.shape[1:]), -inf)
        peaks.scatter_reduce_(0, spread, values.detach(), "amax")
        values = values - peaks.index_select(0, groups)
        powers = values.exp()
        totals = values.new_zeros(peaks.shape).index_add(0, groups, powers).index_select(0, groups)
        shares = values - totals.log() if is_log else powers / totals
    return in_pattern_of(parts, shares.to(dtype).reshape(parts.values.shape))


@composite(FUNCTION, name="sparse.softmax")
def softmax(input: Tensor, dim: int, dtype: DType | None = None) -> Tensor:
    """Softmax along `dim`, in which the elements that are not stored count as minus infinity."""
    return _softmax(input, dim, dtype, False)


@composite(FUNCTION, name="sparse.log_softmax")
def log_softmax(input: Tensor, dim: int, dtype: DType | None = None) -> Tensor:
    """The logarithm of softmax(), for each stored element."""
    return _softmax(input, dim, dtype, True)
