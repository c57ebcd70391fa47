"""Products of several matrices, and small helpers that linalg spells its own way."""

from __future__ import annotations

from .._base.checks import check_category, check_ndim, check_same_dtype
from .._base.dtypes import int64
from .._dispatch.annotations import Tensor, Tensors
from .._dispatch.declare import composite
from .._formulas.flags import FUNCTION, INEXACT, INTEGRAL
from .._ops.copies.joining import cat
from ._matrices import LINALG


def _cheapest_splits(sizes: list[int]) -> dict[tuple[int, int], int]:
    """Where to cut each run of a chain, in which matrix i is sizes[i] by sizes[i + 1]."""
    count = len(sizes) - 1
    costs, splits = {(start, start + 1): 0 for start in range(count)}, {}
    for length in range(2, count + 1):
        for start, stop in enumerate(range(length, count + 1)):
            ends = sizes[start] * sizes[stop]
            costs[start, stop], splits[start, stop] = min(
                (costs[start, split] + costs[split, stop] + ends * sizes[split], split)
                for split in range(start + 1, stop)
            )
    return splits


def multiply_chain(matrices: Tensors) -> Tensor:
    """The product, bracketed so that it takes the fewest multiplications."""
    splits = _cheapest_splits([matrices[0].size(-2), *(matrix.size(-1) for matrix in matrices)])
    runs = [(0, len(matrices))]
    for start, stop in runs:  # it grows, since a long chain would be too deep to recurse into
        if split := splits.get((start, stop)):
            runs += [(start, split), (split, stop)]
    products = {(start, start + 1): matrix for start, matrix in enumerate(matrices)}
    for start, stop in reversed(runs):
        if split := splits.get((start, stop)):
            products[start, stop] = products.pop((start, split)) @ products.pop((split, stop))
    return products[runs[0]]


@composite(LINALG, name="linalg.multi_dot")
def multi_dot(tensors: Tensors) -> Tensor:
    """The product of matrices, in the cheapest order. The first and the last may be vectors."""
    if len(tensors) < 2:
        raise RuntimeError(f"expected at least 2 tensors, but got {len(tensors)}")
    first, *middle, last = tensors
    for index, tensor in enumerate(tensors):
        allowed = (2,) if 0 < index < len(tensors) - 1 else (1, 2)
        check_ndim(f"tensors[{index}]", tensor, *allowed)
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
    powers = x.unsqueeze(-1).expand(*x.shape, count - 1).cumprod(-1)
    return cat((x.new_ones(*x.shape, 1), powers), -1)
