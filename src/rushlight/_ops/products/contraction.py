"""Sums of products over any dims."""

from __future__ import annotations

import math

from ..._base.checks import check_same_dtype, wrap_dim, wrap_dims
from ..._dispatch.annotations import Tensor
from ..._dispatch.declare import composite
from ..._formulas.flags import FUNCTION, OUT, SAME_OUT, WITH_OUT
from .matrices import matmul

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from typing import Any


def _paired_dims(a: Tensor, b: Tensor, dims: Any) -> tuple[Sequence[int], Sequence[int]]:
    if isinstance(dims, Tensor):
        dims = dims.tolist() if dims.numel() > 1 else int(dims)
    if isinstance(dims, int):
        if not 0 <= dims <= min(a.ndim, b.ndim):
            raise RuntimeError(f"'dims' must be from 0 to {min(a.ndim, b.ndim)}, not {dims}")
        return range(a.ndim - dims, a.ndim), range(dims)
    if not isinstance(dims, (tuple, list)) or len(dims) != 2 or len(dims[0]) != len(dims[1]):
        raise RuntimeError(f"'dims' must be a count or two equally long lists, not {dims!r}")
    return wrap_dims(tuple(dims[0]), a.ndim), wrap_dims(tuple(dims[1]), b.ndim)


@composite(FUNCTION | OUT | SAME_OUT)
def tensordot(a: Tensor, b: Tensor, dims: Any = 2) -> Tensor:
    """Sum products over the last `dims` dims of `a` and the first of `b`, or over two lists."""
    check_same_dtype(a=a, b=b)
    inner_a, inner_b = _paired_dims(a, b, dims)
    for dim_a, dim_b in zip(inner_a, inner_b):
        if b.size(dim_b) == 1:
            a = a if a.size(dim_a) == 1 else a.sum(dim_a, True, dtype=a.dtype)
        elif a.size(dim_a) == 1:
            b = b.sum(dim_b, True, dtype=b.dtype)
        elif a.size(dim_a) != b.size(dim_b):
            raise RuntimeError(
                f"dim {dim_a} of {list(a.shape)} and dim {dim_b} of {list(b.shape)} differ in size"
            )
    outer_a = [dim for dim in range(a.ndim) if dim not in inner_a]
    outer_b = [dim for dim in range(b.ndim) if dim not in inner_b]
    product = matmul(grouped(a, outer_a, inner_a), grouped(b, inner_b, outer_b))
    return product.view([*map(a.size, outer_a), *map(b.size, outer_b)])


def grouped(input: Tensor, *groups: Sequence[int]) -> Tensor:
    """A tensor with one dim for each group of `input`'s dims."""
    ordered = input.permute([dim for group in groups for dim in group])
    if all(groups) and len(groups) == input.ndim:
        return ordered
    return ordered.reshape([math.prod(map(input.size, group)) for group in groups])


@composite(WITH_OUT | SAME_OUT)
def inner(input: Tensor, other: Tensor) -> Tensor:
    """The dot product of each row of one tensor with each row of another."""
    if input.ndim == 0 or other.ndim == 0:
        return input * other
    if input.size(-1) != other.size(-1):
        raise RuntimeError(f"the last dims of {list(input.shape)} and {list(other.shape)} differ")
    return tensordot(input, other, ([wrap_dim(-1, input.ndim)], [wrap_dim(-1, other.ndim)]))


@composite(WITH_OUT)
def kron(input: Tensor, other: Tensor) -> Tensor:
    """The Kronecker product: a copy of `other` scaled by each element of `input`."""
    ndim = max(input.ndim, other.ndim)
    outer, within = ((1,) * (ndim - side.ndim) + tuple(side.shape) for side in (input, other))
    left = input.reshape([size for length in outer for size in (length, 1)])
    right = other.reshape([size for length in within for size in (1, length)])
    return (left * right).reshape([m * n for m, n in zip(outer, within)])
