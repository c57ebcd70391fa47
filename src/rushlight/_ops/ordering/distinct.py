"""The distinct values, or slices, of a tensor."""

from __future__ import annotations

from ..._base.checks import check_category, wrap_dim
from ..._base.dtypes import bool_, int64
from ..._dispatch.annotations import Tensor, Tensors
from ..._dispatch.declare import composite, primitive
from ..._formulas.flags import INTERNAL, REAL
from ..copies.joining import cat


def _run_starts(items: Tensor) -> Tensor:
    """Whether each entry along the first dim differs from the one before."""
    starts = items.new_ones(len(items), dtype=bool_)
    differs = items[1:] != items[:-1]
    starts[1:] = differs.flatten(1).any(1) if items.ndim > 1 else differs
    return starts


def _run_numbers(starts: Tensor, order: Tensor | None) -> Tensor:
    """The run that each entry is in, counted in its place before any sorting."""
    numbers = starts.cumsum(0).sub_(1)
    return numbers if order is None else numbers.new_empty(len(numbers)).scatter_(0, order, numbers)


def _ranks(keys: Tensor) -> Tensor:
    values, order = keys.reshape(-1).sort()
    return _run_numbers(_run_starts(values), order).view(keys.shape)


def _lexical_order(rows: Tensor) -> Tensor:
    """Each round ranks pairs of neighbouring columns, which halves their number."""
    keys = rows
    while keys.size(1) > 1:
        keys = _ranks(keys)
        if keys.size(1) % 2:
            keys = cat((keys, keys[:, :1]), 1)
        keys = keys[:, ::2] * keys.numel() + keys[:, 1::2]
    return keys[:, 0].argsort()


@primitive(INTERNAL)
def runs(input: Tensor, dim: int | None, sort: bool, inverse: bool, counts: bool) -> Tensors:
    """The first of each run of equal entries, and then whatever else is asked for."""
    check_category(input.dtype, REAL)
    items = input.reshape(-1) if dim is None else input.movedim(wrap_dim(dim, input.ndim), 0)
    if dim is not None and (input.ndim == 0 or 0 in items.shape[1:]):
        error = RuntimeError if input.ndim else IndexError
        raise error(f"the shape {list(input.shape)} has no slices with elements along dim {dim}")
    order = None
    if sort and items.ndim == 1:
        items, order = items.sort()
    elif sort and len(items) > 0:
        order = _lexical_order(items.flatten(1))
        items = items[order]
    starts = _run_starts(items)
    firsts = starts.nonzero().view(-1)
    results = [items[firsts].movedim(0, dim or 0)]
    if inverse:
        results.append(_run_numbers(starts, order).view(input.shape if dim is None else -1))
    if counts:
        results.append(firsts.diff(append=firsts.new_full((1,), len(items), dtype=int64)))
    return tuple(results)


runs.lacks_derivative("input")


@composite()
def unique(
    input: Tensor,
    sorted: bool = True,
    return_inverse: bool = False,
    return_counts: bool = False,
    dim: int | None = None,
) -> Tensor | Tensors:
    """The distinct elements, or slices along `dim`, in order, which satisfies either `sorted`.

    On request, also the place of each original among them, and how often each occurs.
    """
    results = runs(input, dim, True, return_inverse, return_counts)
    return results if len(results) > 1 else results[0]


@composite()
def unique_consecutive(
    input: Tensor, return_inverse: bool = False, return_counts: bool = False, dim: int | None = None
) -> Tensor | Tensors:
    """unique() without the sorting: only equal neighbours are merged."""
    results = runs(input, dim, False, return_inverse, return_counts)
    return results if len(results) > 1 else results[0]
