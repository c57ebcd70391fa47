"""Products of several matrices, and small helpers that linalg spells its own way."""

from __future__ import annotations

from functools import cache

from .._checks import check_category, check_ndim, check_same_dtype
from .._declare import composite
from .._dtypes import int64
from .._forms import FUNCTION, INEXACT, INTEGRAL
from .._types import Tensor, Tensors
from ..ops.joining import cat
from ._matrices import LINALG


def multiply_chain(matrices: Tensors) -> Tensor:
    """The product, bracketed so that it takes the fewest multiplications."""
    sizes = [matrices[0].size(-2), *(matrix.size(-1) for matrix in matrices)]

    @cache
    def cheapest(start: int, stop: int) -> tuple[int, int]:
        """The cost of matrices[start:stop], and where to split them."""
        ends = sizes[start] * sizes[stop]
        costs = (
            (cheapest(start, split)[0] + cheapest(split, stop)[0] + ends * sizes[split], split)
            for split in range(start + 1, stop)
        )
        return min(costs, default=(0, start))

    def product(start: int, stop: int) -> Tensor:
        split = cheapest(start, stop)[1]
        return matrices[start] if split == start else product(start, split) @ product(split, stop)

    return product(0, len(matrices))


@composite(LINALG, name="linalg.multi_dot")
def multi_dot(tensors: Tensors) -> Tensor:
    """The product of matrices, in the cheapest order. The first and the last may be vectors."""
    if len(tensors) < 2:
        raise RuntimeError(f"expected at least 2 tensors, but got {len(tensors)}")
    first, *middle, last = tensors
    for index, tensor in enumerate(tensors):
        check_ndim(f"tensors[{index}]", tensor, *[1, 2][0 < index < len(tensors) - 1 :])
    row = first.unsqueeze(0) if first.ndim == 1 else first
    column = last.unsqueeze(1) if last.ndim == 1 else last
    return multiply_chain((row, *middle, column)).view(first.shape[:-1] + last.shape[1:])


@composite(LINALG, name="linalg.vecdot")
def vecdot(x: Tensor, y: Tensor, *, dim: int = -1) -> Tensor:
    """The dot products along `dim`, with `x` conjugated. The operands broadcast."""
    check_category(x.dtype, INEXACT, RuntimeError)
    check_same_dtype(x=x, y=y)
    return (x.conj() * y).sum(dim)


@composite(FUNCTION, name="linalg.diagonal")
def diagonal(A: Tensor, *, offset: int = 0, dim1: int = -2, dim2: int = -1) -> Tensor:
    """torch.diagonal(), by default of the last two dims."""
    return A.diagonal(offset, dim1, dim2)


@composite(FUNCTION, name="linalg.vander")
def vander(x: Tensor, *, N: int | None = None) -> Tensor:
    """The first `N` powers of each element, from the zeroth, along a new last dim."""
    x = x.to(int64 if x.dtype.category & INTEGRAL else x.dtype).reshape(x.shape or (1,))
    count = x.size(-1) if N is None else N
    if count < 2:
        raise RuntimeError(f"'N' must be at least 2, but is {count}")
    return cat(
        (x.new_ones(*x.shape, 1), x.unsqueeze(-1).expand(*x.shape, count - 1).cumprod(-1)), -1
    )
