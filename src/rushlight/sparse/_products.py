"""Matrix products in which either operand, or both, are sparse."""

from __future__ import annotations

from math import prod
from typing import Any

from .. import _core
from .._base.checks import (
    check_broadcasts_to,
    check_category,
    check_ndim,
    check_same_device,
    check_same_dtype,
)
from .._base.layouts import sparse_coo, sparse_csr
from .._core import Op, Tensor
from .._dispatch.annotations import Scalar
from .._dispatch.declare import composite
from .._dispatch.layers import needs_gradient
from .._formulas.flags import ANY_DTYPE, BOOL, BOTH, FUNCTION, OUT
from .._ops.products.matrices import check_operands, mismatch
from .._tensor import functions as ops
from ._conversion import (
    entries,
    from_entries,
    has_whole_gradient,
    in_pattern_of,
    laid_out_like,
    ordered,
    summands,
    values_of,
    with_sparse_dims,
)
from ._indices import coordinates, keys_of
from ._kernels import sampled, times_dense
from ._shapes import matching
from ._stored import NOT_RECORDING, is_sparse, refuse, rule, stored


def _check(left: Tensor, right: Tensor) -> None:
    check_same_dtype(input=left, other=right)
    check_same_device(left, right)
    check_category(left.dtype, ANY_DTYPE & ~BOOL)
    if min(left.ndim, right.ndim) == 0 or left.size(-1) != right.size(-min(right.ndim, 2)):
        raise mismatch(left, right)


def _through_batch(indices: Tensor, shape: tuple[int, ...]) -> tuple[Tensor, Tensor]:
    """The rows and columns in one matrix that has those of a batch along its diagonal."""
    *batch, rows, columns = indices
    return keys_of([*batch, rows], shape), keys_of([*batch, columns], (*shape[:-2], shape[-1]))


def _sparse_by_dense(left: Tensor, right: Tensor) -> Tensor:
    """Both are matrices or batches of them."""
    left = with_sparse_dims(left, left.ndim)
    height, width = left.size(-2), right.size(-1)
    if left.ndim == 2 < right.ndim:  # the batch joins the columns
        joined = _sparse_by_dense(left, right.movedim(-2, 0).flatten(1))
        return joined.view(height, *right.shape[:-2], width).movedim(0, -2).contiguous()
    if left.ndim == 2 and left.layout is sparse_csr:
        parts = stored(left := ordered(left) if needs_gradient(left) else left)
        return times_dense(parts.offsets, parts.indices, values_of(left), right, height, True)
    batch = _core.broadcast_shapes(left.shape[:-2], right.shape[:-2])
    left = left if left.shape[:-2] == batch else left.expand(*batch, -1, -1)
    indices, values = summands(left)
    if not batch:
        return times_dense(indices[0], indices[1], values, right, height, False)
    right = right.expand(*batch, -1, -1).flatten(0, -2)
    product = times_dense(
        *_through_batch(indices, left.shape), values, right, prod(batch) * height, False
    )
    return product.view(*batch, height, width)


def _sparse_by_sparse(left: Tensor, right: Tensor) -> Tensor:
    if (left.ndim, right.ndim) != (2, 2):
        refuse("two sparse operands must both be matrices")
    (rows, inner), values = entries(with_sparse_dims(left, 2))
    (keys, columns), factors = entries(with_sparse_dims(right, 2))
    firsts, seconds = matching(keys, inner)
    indices = ops.stack([rows.index_select(0, firsts), columns.index_select(0, seconds)])
    terms = values.index_select(0, firsts) * factors.index_select(0, seconds)
    product = ordered(from_entries((len(left), right.size(1)), indices, terms))
    return product if stored(left).blocksize else laid_out_like(product, left)


def multiply(left: Tensor, right: Tensor) -> Tensor:
    """matmul(), which gives a sparse operand a gradient only where it stores an element."""
    if not is_sparse(left) and not is_sparse(right):
        return left @ right
    _check(left, right)
    if right.ndim == 1:
        return multiply(left, right.unsqueeze(1)).squeeze(-1)
    if left.ndim == 1:
        return multiply(left.unsqueeze(0), right).squeeze(-2)
    if not is_sparse(left):
        return _sparse_by_dense(with_sparse_dims(right, right.ndim).mT, left.mT).mT.contiguous()
    return (_sparse_by_sparse if is_sparse(right) else _sparse_by_dense)(left, right)


def _added(input: Tensor, product: Tensor, beta: Scalar, alpha: Scalar) -> Tensor:
    check_same_dtype(input=input, product=product)
    check_broadcasts_to("input", input, product.shape)
    product = product if alpha == 1 else product * alpha
    if beta == 0:  # which hides even NaN
        return product
    return product.add(
        input if input.shape == product.shape else input.expand(product.shape), alpha=beta
    )


_DIMS = {"mm": (2, 2), "bmm": (3, 3), "mv": (2, 1), "dot": (1, 1)}
_DIMS |= {"addmm": (2, 2), "baddbmm": (3, 3), "addmv": (2, 1)}


def _product(op: Op, arguments: tuple[Any, ...]) -> Tensor:
    is_added = "add" in op.key
    left, right, *rest = arguments[is_added:]
    for name, operand, ndim in zip(("left", "right"), (left, right), _DIMS.get(op.key, ())):
        check_ndim(name, operand, ndim)
    if op.key.endswith("mm"):
        check_operands(left.ndim, rest[0], left=left, right=right)
    product = multiply(left, right)
    return _added(arguments[0], product, *rest[-2:]) if is_added else product


@rule("matmul", *_DIMS, records=True, takes_op=True)
def _products(op: Op, *arguments: Any) -> Tensor:
    if not has_whole_gradient(*arguments):
        return _product(op, arguments)
    with NOT_RECORDING:
        return _product(op, arguments)


@rule("nn.functional.linear", records=True)
def _linear(input: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    product = input @ weight.t()
    return product if bias is None else product + bias


def _extremes(left: Tensor, right: Tensor, reduce: str) -> Tensor:
    """Of terms that tie, the first takes the whole gradient."""
    (rows, columns), values = entries(left)
    terms = right.index_select(0, columns) * values.unsqueeze(1)
    places, plain, absent = rows.unsqueeze(1).expand_as(terms), terms.detach(), len(terms)
    best = plain.new_zeros(len(left), right.size(1))
    best.scatter_reduce_(0, places, plain, reduce, include_self=False)
    if not needs_gradient(terms):
        return best
    numbers = ops.arange(absent, device=rows.device).unsqueeze(1)
    winners = numbers.where((plain == best[rows]) | plain.isnan(), absent)
    firsts = winners.new_full(best.shape, absent).scatter_reduce_(0, places, winners, "amin")
    return ops.cat([terms, terms.new_zeros(1, right.size(1))]).gather(0, firsts)


@composite(FUNCTION, name="sparse.mm")
def mm(sparse: Tensor, dense: Tensor, reduce: str = "sum") -> Tensor:
    """The product of two matrices. A sparse one gets a gradient only where it stores an element.

    In place of the "sum" of a row's terms, `reduce` may ask for their "mean", "amax" or "amin".
    """
    check_operands(2, None, sparse=sparse, dense=dense)
    reduce = {"max": "amax", "min": "amin"}.get(reduce, reduce)
    if reduce not in ("sum", "mean", "amax", "amin"):
        raise RuntimeError(f"'reduce' must be 'sum', 'mean', 'amax' or 'amin', not {reduce!r}")
    if reduce == "sum":
        return multiply(sparse, dense)
    _check(sparse, dense)
    if is_sparse(dense) or stored(sparse).dense_shape:
        refuse(f"reduce={reduce!r} takes a matrix with two sparse dims, and a dense one")
    if reduce != "mean":
        return _extremes(sparse, dense, reduce)
    counts = coordinates(stored(sparse))[0].bincount(minlength=len(sparse))
    return multiply(sparse, dense) / counts.clamp_min(1).unsqueeze(1)


@composite(FUNCTION, name="sparse.addmm")
def addmm(
    mat: Tensor, mat1: Tensor, mat2: Tensor, *, beta: Scalar = 1, alpha: Scalar = 1
) -> Tensor:
    """`beta * mat + alpha * sparse.mm(mat1, mat2)`."""
    return _added(mat, mm(mat1, mat2), beta, alpha)


@composite(FUNCTION | OUT, name="sparse.sampled_addmm")
def sampled_addmm(
    input: Tensor, mat1: Tensor, mat2: Tensor, *, beta: Scalar = 1, alpha: Scalar = 1
) -> Tensor:
    """`beta * input + alpha * (mat1 @ mat2)`, computed only where `input` stores an element."""
    _check(mat1, mat2)
    check_same_dtype(input=input, mat1=mat1)
    check_same_device(input, mat1)
    if is_sparse(mat1) or is_sparse(mat2) or stored(input).dense_shape:
        refuse("'mat1' and 'mat2' must be dense, and 'input' must have no dense dims")
    shape = (*mat1.shape[:-1], mat2.size(-1))
    is_batch = mat1.ndim >= 2 <= mat2.ndim and mat1.shape[:-2] == mat2.shape[:-2]
    if not is_batch or input.shape not in (shape, shape[-2:]):
        shapes = [list(x.shape) for x in (input, mat1, mat2)]
        raise RuntimeError(f"'input' must have the product's shape, but the shapes are {shapes}")
    parts = stored(input := ordered(input if input.shape == shape else input.expand(shape)))
    places = _through_batch(coordinates(parts), shape)
    products = sampled(*places, mat1.flatten(0, -2), mat2.mT.flatten(0, -2))
    return in_pattern_of(
        parts, _added(values_of(input), products.view(parts.values.shape), beta, alpha)
    )


@composite(FUNCTION | OUT)
def hspmm(mat1: Tensor, mat2: Tensor) -> Tensor:
    """A COO matrix times a dense one, as a sparse tensor of the rows that can hold anything."""
    check_operands(2, None, mat1=mat1, mat2=mat2)
    _check(mat1, mat2)
    stored(mat1, sparse_coo)
    (rows, columns), values = entries(with_sparse_dims(mat1, 2))
    used, rows = rows.unique_consecutive(return_inverse=True)
    products = times_dense(rows, columns, values, mat2, len(used), False)
    return from_entries((len(mat1), mat2.size(1)), used.unsqueeze(0), products, True)


@composite(BOTH)
def smm(input: Tensor, mat2: Tensor) -> Tensor:
    """hspmm(), with both dims sparse."""
    return with_sparse_dims(hspmm(input, mat2), 2)


@composite(BOTH | OUT)
def sspaddmm(
    input: Tensor, mat1: Tensor, mat2: Tensor, *, beta: Scalar = 1, alpha: Scalar = 1
) -> Tensor:
    """`beta * input + alpha * smm(mat1, mat2)`, for a sparse `input`."""
    stored(input, sparse_coo)
    return _added(input, smm(mat1, mat2), beta, alpha)
