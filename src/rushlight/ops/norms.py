"""Norms and distances."""

from __future__ import annotations

import math

from .. import _core
from .. import _libm as libm
from .._checks import check_category, check_same_dtype, reduced_dims, wrap_dim
from .._declare import composite, front, primitive, reduction
from .._dtypes import computed_in
from .._forms import ALL, FLOAT, FUNCTION, INEXACT, INTERNAL, OUT, SAME_OUT, WITH_OUT
from .._types import Choice, Dims, DType, Scalar, Tensor
from .joining import cat
from .reduction import plus, with_dims_kept
from .selection import larger, smaller, where

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Any

# cdist works on this many differences at a time, or on as many as it has results.
_DIFFERENCES_AT_ONCE = 1 << 18
# With more rows than this, Euclidean distances come from a matrix product unless told otherwise.
_MOST_DIRECT_ROWS = 25


@reduction(combine=plus, identity=0, dtypes=INEXACT)
def total_square(input: Tensor) -> Tensor:
    return input * input.conj()


@reduction(combine=plus, identity=0, dtypes=INEXACT)
def total_magnitude(input: Tensor) -> Tensor:
    return libm.abs(input)


@reduction(combine=plus, identity=0, dtypes=FLOAT)
def total_power(input: Tensor, power: Tensor) -> Tensor:
    return libm.pow(libm.abs(input), power)


@reduction(combine=larger, identity=0, dtypes=FLOAT)
def largest_magnitude(input: Tensor) -> Tensor:
    return libm.abs(input)


@reduction(combine=smaller, identity=math.inf, dtypes=FLOAT)
def smallest_magnitude(input: Tensor) -> Tensor:
    return libm.abs(input)


def computing_dtype(input: Tensor, dtype: DType | None) -> DType:
    check_category(input.dtype, INEXACT, RuntimeError)
    is_wider = dtype is None or _core.promote_types(input.dtype, dtype) is dtype
    if dtype and not (is_wider and dtype.category == input.dtype.category):
        raise RuntimeError(f"'dtype' must widen {input.dtype} within its kind, but is {dtype}")
    return dtype or input.dtype


@primitive(FUNCTION | OUT | SAME_OUT, name="linalg.vector_norm", node="LinalgVectorNormBackward0")
def vector_norm(
    input: Tensor,
    ord: Scalar = 2,
    dim: Dims | None = None,
    keepdim: bool = False,
    *,
    dtype: DType | None = None,
) -> Tensor:
    """The `ord`-norm over `dim`, or of all elements. Order 0 counts those that are not zero."""
    dims, dtype = reduced_dims(dim, input.ndim), computing_dtype(input, dtype)
    if isinstance(ord, complex):
        raise RuntimeError(f"the order must be real, but is {ord}")
    if (ord < 0 or ord == math.inf) and any(input.size(d) == 0 for d in dims):
        raise RuntimeError(f"the {ord}-norm of an empty dim of {list(input.shape)} has no value")
    wide = computed_in(dtype)
    real = wide.to_real()
    if ord == 0:
        norms = (input != 0).sum(dims, keepdim)
    elif ord == 1 or all(input.size(d) == 1 for d in dims):
        norms = total_magnitude(dims, keepdim, wide, input, result_dtype=real)
    elif ord == 2:
        norms = total_square(dims, keepdim, wide, input, result_dtype=real).sqrt_()
    else:
        input = input.to(wide).abs() if dtype.is_complex else input
        if math.isinf(ord):
            norms = (largest_magnitude if ord > 0 else smallest_magnitude)(
                dims, keepdim, real, input
            )
        else:
            power = input.new_full((), ord, dtype=real)
            norms = total_power(dims, keepdim, real, input, power).pow_(1 / ord)
    return norms.to(dtype.to_real())


@vector_norm.derivative("input")
def _through_norm(
    grad: Tensor, input: Tensor, result: Tensor, ord: Scalar, dim: Dims | None
) -> Tensor:
    grad, norms = (with_dims_kept(part, input.shape, dim) for part in (grad, result))
    if ord == 0:
        return input.new_zeros(input.shape)
    if ord == 1:
        return grad * input.sgn()
    if math.isinf(ord):
        is_extreme = (input.abs().to(norms.dtype) == norms) | input.isnan()
        return grad / is_extreme.sum(dim, True) * is_extreme * input.sgn()
    # A zero has no direction, so it gets nothing. The norm has no second derivative there.
    if ord == 2:
        return grad * where(norms == 0, 0, input / norms)
    if ord < 1:
        slopes = where(input == 0, 0, input.abs() ** (ord - 1))
        return slopes * input.sgn() * grad * norms ** (1 - ord)
    return input.sgn() * input.abs() ** (ord - 1) * where(norms == 0, 0, grad / norms ** (ord - 1))


@front(WITH_OUT)
def norm(
    input: Tensor,
    p: Any = "fro",
    dim: Dims | None = None,
    keepdim: bool = False,
    dtype: DType | None = None,
) -> Choice[Tensor]:
    """The `p`-norm over `dim`, or of all elements. "fro" is the 2-norm."""
    if p is None or isinstance(p, str):
        if p == "nuc":
            from ..linalg import matrix_norm

            return matrix_norm, input, p, dim or tuple(range(input.ndim)), keepdim, dtype
        if p not in ("fro", None) or (p and dim and len(dim) > 2):
            raise RuntimeError(f"p={p!r} is not a norm over the dims {dim}")
        p = 2
    return vector_norm, input, p, dim, keepdim, dtype


@composite(node="DistBackward0")
def dist(input: Tensor, other: Tensor, p: Scalar = 2) -> Tensor:
    """The `p`-norm of the difference."""
    return vector_norm(input - other, p)


@composite(ALL, node="RenormBackward0")
def renorm(input: Tensor, p: Scalar, dim: int, maxnorm: Scalar) -> Tensor:
    """Scale down each slice along `dim` whose `p`-norm is above `maxnorm`."""
    if isinstance(p, complex) or isinstance(maxnorm, complex) or p <= 0 or maxnorm < 0:
        raise RuntimeError(f"expected p > 0 and maxnorm >= 0, but got {p} and {maxnorm}")
    if input.ndim < 2:
        raise RuntimeError(f"expected at least 2 dims, but the shape is {list(input.shape)}")
    others = [d for d in range(input.ndim) if d != wrap_dim(dim, input.ndim)]
    norms = vector_norm(input, p, others, True, dtype=computed_in(input.dtype))
    return (input * where(norms > maxnorm, maxnorm / (norms + 1e-7), 1)).to(input.dtype)


def _differences(x1: Tensor, x2: Tensor) -> Iterator[tuple[slice, Tensor]]:
    """Every row of `x1` less every row of `x2`, a band of the former at a time."""
    batch = math.prod(_core.broadcast_shapes(x1.shape[:-2], x2.shape[:-2]))
    rows, per_row = x1.size(-2), max(batch * x2.size(-2) * x2.size(-1), 1)
    height = max(_DIFFERENCES_AT_ONCE // per_row, rows // max(x1.size(-1), 1), 1)
    for start in range(0, max(rows, 1), height):
        band = slice(start, start + height)
        yield band, x1[..., band, None, :] - x2.unsqueeze(-3)


@primitive(INTERNAL, node="CdistBackward0")
def distances(x1: Tensor, x2: Tensor, p: float) -> Tensor:
    p = p if x1.size(-1) else 1.0  # every norm of nothing is 0
    return cat([vector_norm(differences, p, -1) for _, differences in _differences(x1, x2)], -2)


def _pulls(grad: Tensor, x1: Tensor, x2: Tensor, result: Tensor, p: float) -> Iterator[Tensor]:
    for band, differences in _differences(x1, x2):
        yield _through_norm(grad[..., band, :], differences, result[..., band, :], p, (-1,))


@distances.derivative("x1")
def _(grad: Tensor, x1: Tensor, x2: Tensor, result: Tensor, p: float) -> Tensor:
    return cat([pull.sum(-2) for pull in _pulls(grad, x1, x2, result, p)], -2)


@distances.derivative("x2")
def _(grad: Tensor, x1: Tensor, x2: Tensor, result: Tensor, p: float) -> Tensor:
    return -sum((pull.sum(-3) for pull in _pulls(grad, x1, x2, result, p)), x2.new_zeros(()))


@primitive(INTERNAL, node="EuclideanDistBackward0")
def distances_by_product(x1: Tensor, x2: Tensor) -> Tensor:
    first, second = (total_square((x.ndim - 1,), True, x.dtype, x) for x in (x1, x2))
    return ((x1 * -2) @ x2.mT).add_(first).add_(second.mT).clamp_min_(0).sqrt_()


def _weighted_pull(grad: Tensor, result: Tensor, near: Tensor, far: Tensor) -> Tensor:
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
    return (
        distances_by_product(x1, x2)
        if p == 2 and uses_product[compute_mode]
        else distances(x1, x2, p)
    )
