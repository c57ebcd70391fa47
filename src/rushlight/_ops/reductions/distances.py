"""The distances between two sets of rows."""

from __future__ import annotations

import math

from ... import _core
from ..._base.checks import check_category, check_same_dtype
from ..._base.dtypes import computed_in, float32, float64
from ..._core import launch
from ..._dispatch.annotations import Tensor
from ..._dispatch.declare import composite, primitive, reduction
from ..._dispatch.layers import is_differentiating, transforms
from ..._formulas.flags import FLOAT, FUNCTION, INTERNAL, LAST_DIMS
from ..copies.joining import cat
from ..pointwise.selection import where
from .norms import through_norm, total_square, vector_norm
from .reduction import moment, plus
from .statistics import total_squared_deviation

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator


# cdist works on this many differences at a time, or on as many as it has results.
_DIFFERENCES_AT_ONCE = 1 << 18
# With more rows than this, Euclidean distances come from a matrix product unless told otherwise.
_MOST_DIRECT_ROWS = 25
# The factor that cancellation may cost a float64 sum, and leave it right in float32.
_MOST_CANCELLED = 2.0**20


def _differences(x1: Tensor, x2: Tensor) -> Iterator[tuple[slice, Tensor]]:
    """Every row of `x1` less every row of `x2`, a band of the former at a time."""
    batch = math.prod(_core.broadcast_shapes(x1.shape[:-2], x2.shape[:-2]))
    rows, per_row = x1.size(-2), max(batch * x2.size(-2) * x2.size(-1), 1)
    height = max(_DIFFERENCES_AT_ONCE // per_row, rows // max(x1.size(-1), 1), 1)
    for start in range(0, max(rows, 1), height):
        band = slice(start, start + height)
        yield band, x1[..., band, None, :] - x2.unsqueeze(-3)


def _all_pairs(x1: Tensor, x2: Tensor) -> tuple[Tensor, Tensor]:
    """Views of one shape: (..., rows of x1, rows of x2, width)."""
    first, second = x1.unsqueeze(-2), x2.unsqueeze(-3)
    return first.expand(_core.broadcast_shapes(first.shape, second.shape)), second


@primitive(INTERNAL)
def distances(x1: Tensor, x2: Tensor, p: float) -> Tensor:
    p = p if x1.size(-1) else 1.0  # every norm of nothing is 0
    if p != 2:
        bands = _differences(x1, x2)
        return cat([vector_norm(differences, p, -1) for _, differences in bands], -2)
    first, second = _all_pairs(x1, x2)
    operands = (first.ndim - 1,), False, computed_in(x1.dtype), first, second
    return moment(total_squared_deviation, *operands, degree=2, root=True).to(x1.dtype)


@reduction(combine=plus, identity=0, dtypes=FLOAT)
def total_weighted_gap(input: Tensor, other: Tensor, weight: Tensor) -> Tensor:
    return (input - other) * weight


@primitive(INTERNAL)
def _weighted_gaps(x1: Tensor, x2: Tensor, weights: Tensor) -> Tensor:
    first, second = _all_pairs(x1, x2)
    return total_weighted_gap(
        (first.ndim - 2,), False, weights.dtype, first, second, weights[..., None]
    )


def _pull(grad: Tensor, x1: Tensor, x2: Tensor, result: Tensor, p: float) -> Tensor:
    """The gradient for `x1`."""
    if p == 2 and x1.is_cpu and x1.itemsize > 2 and not (is_differentiating() or transforms()):
        weights = (grad / result).masked_fill_(result == 0, 0)
        if weights.sum().isfinite():  # a distance can be too small to divide by
            return _weighted_gaps(x1, x2, weights)
    pulls = [
        through_norm(grad[..., band, :], differences, result[..., band, :], p, (-1,)).sum(-2)
        for band, differences in _differences(x1, x2)
    ]
    return cat(pulls, -2)


@distances.derivative("x1")
def _(grad: Tensor, x1: Tensor, x2: Tensor, result: Tensor, p: float) -> Tensor:
    return _pull(grad, x1, x2, result, p)


@distances.derivative("x2")
def _(grad: Tensor, x1: Tensor, x2: Tensor, result: Tensor, p: float) -> Tensor:
    return _pull(grad.mT, x2, x1, result.mT, p)


def _suits_wide_product(rows: Tensor, p: float) -> bool:
    """In float64 a product has digits to spare for float32, and still beats the differences."""
    is_many = rows.size(-2) > _MOST_DIRECT_ROWS and rows.size(-1) >= 16 and rows.numel() > 0
    return p == 2 and is_many and rows.is_cpu and rows.dtype is float32


@primitive(INTERNAL | LAST_DIMS)
def distances_within(input: Tensor, p: float) -> Tensor:
    if not _suits_wide_product(input, p):
        return distances(input, input, p)
    wide = input.double()
    return distances_by_product(wide, wide).float()


@distances_within.derivative("input")
def _(grad: Tensor, input: Tensor, result: Tensor, p: float) -> Tensor:
    grad = grad + grad.mT
    if _suits_wide_product(input, p) and not (is_differentiating() or transforms()):
        apart = result.masked_fill(result == 0, math.inf)
        if input.abs().amax() < apart.amin() * _MOST_CANCELLED:
            weights, wide = grad.double().div_(apart), input.double()
            return (wide * weights.sum(-1, True)).sub_(weights @ wide).float()
    return _pull(grad, input, input, result, p)


def _squared_lengths(rows: Tensor) -> Tensor:
    return total_square((rows.ndim - 1,), True, rows.dtype, rows)


@primitive(INTERNAL)
def distances_by_product(x1: Tensor, x2: Tensor) -> Tensor:
    """Near points cancel the digits of their lengths, so they need more care than far ones."""
    dtype = x1.dtype
    if x1.is_cpu:  # the kernel measures those directly
        x1, x2 = (x.to(computed_in(dtype)).contiguous() for x in (x1, x2))
        result = ((x1 * -2) @ x2.mT).contiguous()
        launch("finish_distances", result, _squared_lengths(x1), _squared_lengths(x2).mT, x1, x2)
        return result.to(dtype)
    origin = x2[..., :1, :].sum(-2, True, dtype=float64).nan_to_num_(0, 0, 0)
    x1, x2 = x1 - origin, x2 - origin
    squares = ((x1 * -2) @ x2.mT).add_(_squared_lengths(x1)).add_(_squared_lengths(x2).mT)
    return squares.clamp_min_(0).sqrt_().to(dtype)


def _weighted_pull(*operands: Tensor) -> Tensor:
    grad, result, near, far = (x.to(computed_in(x.dtype)) for x in operands)
    weights = where(result == 0, 0, grad / where(result == 0, 1, result))
    return near * weights.sum(-1, True) - weights @ far


@distances_by_product.derivative("x1")
def _(grad: Tensor, x1: Tensor, x2: Tensor, result: Tensor) -> Tensor:
    return _weighted_pull(grad, result, x1, x2)


@distances_by_product.derivative("x2")
def _(grad: Tensor, x1: Tensor, x2: Tensor, result: Tensor) -> Tensor:
    return _weighted_pull(grad.mT, result.mT, x2, x1)


@composite(FUNCTION)
def cdist(
    x1: Tensor,
    x2: Tensor,
    p: float = 2.0,
    compute_mode: str = "use_mm_for_euclid_dist_if_necessary",
) -> Tensor:
    """The `p`-norm distance from each row of `x1` to each row of `x2`."""
    if min(x1.ndim, x2.ndim) < 2 or x1.size(-1) != x2.size(-1) or not p >= 0:
        raise RuntimeError(
            f"expected rows of one length and p >= 0, but got the shapes {list(x1.shape)} and "
            f"{list(x2.shape)} and p={p}"
        )
    check_category(x1.dtype, FLOAT, RuntimeError)
    check_same_dtype(x1=x1, x2=x2)
    uses_product = {
        "use_mm_for_euclid_dist_if_necessary": max(x1.size(-2), x2.size(-2)) > _MOST_DIRECT_ROWS,
        "use_mm_for_euclid_dist": True,
        "donot_use_mm_for_euclid_dist": False,
    }
    if compute_mode not in uses_product:
        raise ValueError(f"the compute_mode {compute_mode!r} is not one of {list(uses_product)}")
    if p == 2 and uses_product[compute_mode]:
        return distances_by_product(x1, x2)
    return distances(x1, x2, p)
