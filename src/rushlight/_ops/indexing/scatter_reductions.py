"""Scatters that merge the values which meet at one place."""

from __future__ import annotations

from ..._base.checks import check_category
from ..._base.dtypes import computed_in, int64
from ..._dispatch.annotations import Scalar, Tensor, TensorOrScalar
from ..._dispatch.declare import composite, primitive
from ..._formulas.flags import ALONG_DIMS, DISJOINT, INEXACT, INTEGER, INTERNAL, OUT, REAL, SAME_OUT
from ..copies.memory import as_batched_as
from ..pointwise.selection import where
from ..views.shapes import contiguous_copy
from .advanced import ADD, MAXIMUM, MINIMUM, MULTIPLY
from .scattering import (
    COPIES,
    UPDATES,
    along,
    corner,
    for_source,
    gather,
    scatter,
    scatter_,
    scatter_add,
    values_for,
)

_MODES = {"sum": ADD, "mean": ADD, "prod": MULTIPLY, "amax": MAXIMUM, "amin": MINIMUM}
_OTHER_NAMES = {"add": "sum", "multiply": "prod", "max": "amax", "min": "amin"}


@primitive(INTERNAL | ALONG_DIMS)
def _group_sizes(like: Tensor, dim: int, index: Tensor, include_self: bool) -> Tensor:
    """How many values were merged into each element; an untouched one counts itself."""
    counts = like.new_full(like.shape, int(include_self), dtype=int64)
    along(counts, dim, index).write(1, ADD)
    return counts.clamp_min_(1)


@primitive(UPDATES | ALONG_DIMS)
def scatter_reduce_(
    input: Tensor, dim: int, index: Tensor, src: Tensor, reduce: str, *, include_self: bool = True
) -> Tensor:
    """Merge the elements of `src` into the positions along `dim` that `index` gives.

    `reduce` is "sum", "prod", "mean", "amax" or "amin". Without `include_self`, what was at such a
    position takes no part.
    """
    mode = _MODES.get(_OTHER_NAMES.get(reduce, reduce))
    if mode is None:
        raise RuntimeError(f"'reduce' must be one of {list(_MODES)}, not {reduce!r}")
    if mode in (MAXIMUM, MINIMUM):
        check_category(input.dtype, REAL)
    elif reduce == "mean":
        check_category(input.dtype, INTEGER | INEXACT)
    places = along(input, dim, index)
    values = values_for(places, src)
    if reduce == "mean" and (wide := computed_in(input.dtype)) is not input.dtype:
        # 16 bits may hold the mean, but neither the sum nor the count.
        settings = dim, index, src.to(wide), reduce
        return input.copy_(scatter_reduce_(input.to(wide), *settings, include_self=include_self))
    if not include_self:  # an extreme may start from any of its candidates
        places.write({ADD: 0, MULTIPLY: 1}.get(mode, values))
    places.write(values, mode)
    if reduce == "mean":
        counts = _group_sizes(input, dim, index, include_self)
        input.copy_(input / counts if input.dtype.category & INEXACT else input // counts)
    return input


@primitive(COPIES | ALONG_DIMS)
def scatter_reduce(
    input: Tensor, dim: int, index: Tensor, src: Tensor, reduce: str, *, include_self: bool = True
) -> Tensor:
    """A copy of `input` after scatter_reduce_()."""
    copy = contiguous_copy(input)
    return scatter_reduce_(copy, dim, index, src, reduce, include_self=include_self)


def _products_of_others(input: Tensor, dim: int, index: Tensor, src: Tensor) -> tuple[Tensor, ...]:
    """For each factor in `input` and `src`, the product of the rest of its group."""
    zero, src_zero = input == 0, src == 0
    nonzeros = scatter_reduce(where(zero, 1, input), dim, index, where(src_zero, 1, src), "prod")
    count = scatter_add(zero.long(), dim, index, src_zero.long())
    zeros = scatter_add(where(zero, input, 0), dim, index, where(src_zero, src, 0))

    def without(factor: Tensor, nonzeros: Tensor, count: Tensor, zeros: Tensor) -> Tensor:
        # A lone zero that is left stays in the product, which keeps second derivatives right.
        is_zero = factor == 0
        left, lone = count - is_zero.long(), zeros - where(is_zero, factor, 0)
        return nonzeros / where(is_zero, 1, factor) * where(left == 0, 1, where(left == 1, lone, 0))

    picked = [gather(whole, dim, index) for whole in (nonzeros, count, zeros)]
    return without(input, nonzeros, count, zeros), without(src, *picked)


def _slopes(
    input: Tensor, dim: int, index: Tensor, src: Tensor, reduce: str, include_self: bool
) -> tuple[Tensor, ...]:
    """The derivative of a group's result by each of its members in `input` and in `src`."""
    if index.numel() == 0:
        return input.new_ones(()), input.new_ones(())
    src = corner(src, index.shape).reshape(index.shape)
    mode = _MODES[_OTHER_NAMES.get(reduce, reduce)]
    if reduce == "mean":
        share = 1 / _group_sizes(input, dim, index, include_self).to(computed_in(input.dtype))
        return share, gather(share, dim, index)
    if mode == ADD:
        return input.new_ones(()), input.new_ones(())
    if mode == MULTIPLY:
        start = input if include_self else scatter(input, dim, index, 1)
        return tuple([slope.conj() for slope in _products_of_others(start, dim, index, src)])
    input, src = input.detach(), src.detach()
    result = scatter_reduce(input, dim, index, src, reduce, include_self=include_self)
    wins = input == result if include_self else scatter(input == result, dim, index, False)
    src_wins = src == gather(result, dim, index)
    ties = scatter_add(wins.long(), dim, index, src_wins.long())
    share = 1 / ties.clamp_min(1).to(computed_in(input.dtype))
    return wins * share, src_wins * gather(share, dim, index)


@scatter_reduce.derivative("input", "src")
def _(
    grad: Tensor,
    input: Tensor,
    dim: int,
    index: Tensor,
    src: Tensor,
    reduce: str,
    include_self: bool,
) -> tuple[Tensor, Tensor]:
    of_input, of_src = _slopes(input, dim, index, src, reduce, include_self)
    kept = grad * of_input if include_self else scatter(grad * of_input, dim, index, 0)
    return kept, for_source(gather(grad, dim, index) * of_src, src.shape)


scatter_reduce_.has_derivatives_of(scatter_reduce)


# ---- The overloads of scatter() that take `reduce=` or `value=` ----


@scatter_.overload
@composite(INTERNAL)
def scatter_reducing_(
    input: Tensor, dim: int, index: Tensor, src: TensorOrScalar, *, reduce: str | None = None
) -> Tensor:
    if reduce is None:
        return scatter_(input, dim, index, src)
    if reduce not in ("add", "multiply"):
        raise RuntimeError(f"'reduce' must be 'add' or 'multiply', not {reduce!r}")
    if not isinstance(src, Tensor):
        src = input.new_full((), src).expand(index.shape)
    return scatter_reduce_(input, dim, index, src, reduce)


@scatter.overload
@composite(INTERNAL | OUT | SAME_OUT | DISJOINT)
def scatter_reducing(
    input: Tensor, dim: int, index: Tensor, src: TensorOrScalar, *, reduce: str | None = None
) -> Tensor:
    copy = as_batched_as(contiguous_copy(input), index, src)
    return scatter_reducing_(copy, dim, index, src, reduce=reduce)


@scatter_.overload
@composite(INTERNAL)
def scatter_value_(
    input: Tensor, dim: int, index: Tensor, value: Scalar, *, reduce: str | None = None
) -> Tensor:
    return scatter_reducing_(input, dim, index, value, reduce=reduce)


@scatter.overload
@composite(INTERNAL | OUT | SAME_OUT | DISJOINT)
def scatter_value(
    input: Tensor, dim: int, index: Tensor, value: Scalar, *, reduce: str | None = None
) -> Tensor:
    return scatter_reducing(input, dim, index, value, reduce=reduce)
