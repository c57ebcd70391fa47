"""Norms of vectors."""

from __future__ import annotations

import math

from ... import _core
from ..._base import late
from ..._base.checks import check_category, check_least_ndim, reduced_dims, wrap_dim
from ..._base.dtypes import computed_in
from ..._dispatch.annotations import Choice, Dims, DType, Scalar, Tensor
from ..._dispatch.declare import composite, front, primitive, reduction
from ..._formulas import libm
from ..._formulas.flags import ALL, ALONG_DIMS, FLOAT, FUNCTION, INEXACT, OUT, SAME_OUT, WITH_OUT
from ..pointwise.selection import larger, smaller, where
from .reduction import moment, plus, with_dims_kept

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


@reduction(combine=plus, identity=0, dtypes=INEXACT)
def total_square(input: Tensor) -> Tensor:
    return input * input.conj()


@reduction(combine=plus, identity=0, dtypes=INEXACT)
def total_magnitude(input: Tensor) -> Tensor:
    return libm.abs(input)


@reduction(combine=plus, identity=0, dtypes=FLOAT)
def total_power(input: Tensor, unit: Tensor, power: Tensor) -> Tensor:
    return libm.pow(libm.abs(input) / unit, power)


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


@primitive(FUNCTION | OUT | SAME_OUT | ALONG_DIMS, name="linalg.vector_norm")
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
        norms = moment(
            total_square, dims, keepdim, wide, input, degree=2, root=True, result_dtype=real
        )
    else:
        input = input.to(wide).abs() if dtype.is_complex else input
        extreme = largest_magnitude if ord > 0 else smallest_magnitude
        if math.isinf(ord):
            norms = extreme(dims, keepdim, real, input)
        else:
            unit = input.new_ones((), dtype=real)
            if abs(ord) >= 1:  # in units of the leading element, no power leaves the range
                leading = extreme(dims, True, real, input)
                unit = where((leading > 0) & leading.isfinite(), leading, 1)
            powers = total_power(dims, True, real, input, unit, unit.new_full((), ord))
            norms = powers.pow_(1 / ord).mul_(unit)
            norms = norms if keepdim else norms.squeeze(dims)
    return norms.to(dtype.to_real())


@vector_norm.derivative("input")
def through_norm(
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
    if (wide := computed_in(norms.dtype)) is not norms.dtype:
        # In 16 bits the norm may have overflowed, and a power would magnify its rounding.
        input = input.to(wide)
        norms = vector_norm(input, ord, dim, True)
    # A zero has no direction, so it gets nothing. The norm has no second derivative there.
    if ord == 2:
        return grad * where(norms == 0, 0, input / norms)
    if ord < 1:
        return grad * input.sgn() * where(input == 0, 0, (input.abs() / norms) ** (ord - 1))
    return grad * input.sgn() * (input.abs() / where(norms == 0, 1, norms)) ** (ord - 1)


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
            return late.matrix_norm, input, p, dim or tuple(range(input.ndim)), keepdim, dtype
        if p not in ("fro", None) or (p and dim and len(dim) > 2):
            raise RuntimeError(f"p={p!r} is not a norm over the dims {dim}")
        p = 2
    return vector_norm, input, p, dim, keepdim, dtype


@composite()
def dist(input: Tensor, other: Tensor, p: Scalar = 2) -> Tensor:
    """The `p`-norm of the difference."""
    return vector_norm(input - other, p)


@composite(ALL)
def renorm(input: Tensor, p: Scalar, dim: int, maxnorm: Scalar) -> Tensor:
    """Scale down each slice along `dim` whose `p`-norm is above `maxnorm`."""
    if isinstance(p, complex) or isinstance(maxnorm, complex) or p <= 0 or maxnorm < 0:
        raise RuntimeError(f"expected p > 0 and maxnorm >= 0, but got {p} and {maxnorm}")
    check_least_ndim("input", input, 2)
    others = [d for d in range(input.ndim) if d != wrap_dim(dim, input.ndim)]
    norms = vector_norm(input, p, others, True, dtype=computed_in(input.dtype))
    return (input * where(norms > maxnorm, maxnorm / (norms + 1e-7), 1)).to(input.dtype)
