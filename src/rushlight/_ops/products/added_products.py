"""Matrix products that are scaled and added to a tensor: `beta * input + alpha * product`."""

from __future__ import annotations

from ... import _core
from ..._base.checks import check_ndim
from ..._base.dtypes import computed_in
from ..._dispatch.annotations import DType, Scalar, Tensor
from ..._dispatch.declare import composite, primitive
from ..._formulas.flags import ALL, BILINEAR, BOOL, INTEGER, METHOD, SAME_OUT
from ..views.strided import Geometry
from .matrices import (
    PRODUCT,
    check_addend,
    check_operands,
    left_gradient,
    matmul,
    mismatch,
    multiply,
    mv,
    outer,
    right_gradient,
)

ADDED = ALL | SAME_OUT


def _plus_product(
    input: Tensor, left: Tensor, right: Tensor, beta: Scalar, alpha: Scalar
) -> Tensor:
    if beta == alpha == 1 and left.is_cpu and left.is_floating_point() and left.size(-1):
        return multiply(left, right, input)
    return _added_to(matmul(left, right), input, beta, alpha)


def _added_to(product: Tensor, input: Tensor, beta: Scalar, alpha: Scalar) -> Tensor:
    """`beta * input + alpha * product`, written over `product`. A zero `beta` hides even NaN."""
    check_addend(input, product)
    if not product.dtype.is_complex and _core.result_type(beta, alpha).is_complex:
        raise RuntimeError(f"beta={beta} and alpha={alpha} must be real for {product.dtype}")
    if product.dtype.category == INTEGER:
        beta, alpha = int(beta), int(alpha)
    elif product.dtype.category != BOOL:
        beta, alpha = beta * 1, alpha * 1  # add() takes a bool only for bools
    if alpha != 1:
        product.mul_(alpha)
    return product if beta == 0 else product.add_(input, alpha=beta)


def _scaled(grad: Tensor, factor: Scalar) -> Tensor:
    return grad if factor == 1 else grad * factor.conjugate()


def _times_beta(grad: Tensor, beta: Scalar) -> Tensor:
    return _scaled(grad, beta)


@primitive(ADDED | BILINEAR)
def addmm(
    input: Tensor,
    mat1: Tensor,
    mat2: Tensor,
    out_dtype: DType | None = None,
    *,
    beta: Scalar = 1,
    alpha: Scalar = 1,
) -> Tensor:
    """`beta * input + alpha * (mat1 @ mat2)`."""
    check_operands(2, out_dtype, mat1=mat1, mat2=mat2)
    return _plus_product(input, mat1, mat2, beta, alpha)


@addmm.derivative("mat1")
def _(grad: Tensor, mat2: Tensor, alpha: Scalar) -> Tensor:
    return _scaled(left_gradient(grad, mat2), alpha)


@addmm.derivative("mat2")
def _(grad: Tensor, mat1: Tensor, mat2_geometry: Geometry, alpha: Scalar) -> Tensor:
    return _scaled(right_gradient(grad, mat1, mat2_geometry), alpha)


@primitive(ADDED | BILINEAR)
def baddbmm(
    input: Tensor,
    batch1: Tensor,
    batch2: Tensor,
    out_dtype: DType | None = None,
    *,
    beta: Scalar = 1,
    alpha: Scalar = 1,
) -> Tensor:
    """`beta * input + alpha * (batch1 @ batch2)`, for two batches of matrices."""
    check_operands(3, out_dtype, batch1=batch1, batch2=batch2)
    return _plus_product(input, batch1, batch2, beta, alpha)


@baddbmm.derivative("batch1")
def _(grad: Tensor, batch2: Tensor, alpha: Scalar) -> Tensor:
    return _scaled(left_gradient(grad, batch2), alpha)


@baddbmm.derivative("batch2")
def _(grad: Tensor, batch1: Tensor, batch2_geometry: Geometry, alpha: Scalar) -> Tensor:
    return _scaled(right_gradient(grad, batch1, batch2_geometry), alpha)


@primitive(PRODUCT | BILINEAR)
def addbmm(
    input: Tensor, batch1: Tensor, batch2: Tensor, *, beta: Scalar = 1, alpha: Scalar = 1
) -> Tensor:
    """`beta * input`, plus `alpha` times the sum of the products of two batches of matrices."""
    check_operands(3, None, batch1=batch1, batch2=batch2)
    if batch1.size(2) != batch2.size(1):
        raise mismatch(batch1, batch2)
    product = matmul(batch1.transpose(0, 1).flatten(1), batch2.flatten(0, 1))
    return _added_to(product, input, beta, alpha)


addbmm.has_derivatives_of(baddbmm)


@composite(METHOD)
def addbmm_(
    input: Tensor, batch1: Tensor, batch2: Tensor, *, beta: Scalar = 1, alpha: Scalar = 1
) -> Tensor:
    """addbmm() in place. A tensor that had to be broadcast grows to the result's shape."""
    result = addbmm(input, batch1, batch2, beta=beta, alpha=alpha)
    return (input if input.shape == result.shape else input.resize_(result.shape)).copy_(result)


@primitive(ADDED | BILINEAR)
def addmv(
    input: Tensor, mat: Tensor, vec: Tensor, *, beta: Scalar = 1, alpha: Scalar = 1
) -> Tensor:
    """`beta * input + alpha * (mat @ vec)`."""
    check_ndim("mat", mat, 2)
    return _added_to(mv(mat, vec), input, beta, alpha)


@addmv.derivative("mat")
def _(grad: Tensor, vec: Tensor, alpha: Scalar) -> Tensor:
    return outer(_scaled(grad, alpha), vec.conj())


@addmv.derivative("vec")
def _(grad: Tensor, mat: Tensor, alpha: Scalar) -> Tensor:
    return _scaled(grad @ mat.conj(), alpha)


@primitive(ALL | BILINEAR)
def addr(
    input: Tensor, vec1: Tensor, vec2: Tensor, *, beta: Scalar = 1, alpha: Scalar = 1
) -> Tensor:
    """`beta * input + alpha * outer(vec1, vec2)`."""
    check_operands(1, None, vec1=vec1, vec2=vec2)
    dtype = _core.promote_types(input.dtype, _core.result_type(vec1, vec2))
    for name, factor in (("beta", beta), ("alpha", alpha)):
        kind = _core.result_type(factor).category
        if (kind == BOOL and dtype.category != BOOL) or kind > max(dtype.category, INTEGER):
            raise RuntimeError(f"{name}={factor} does not suit a result of {dtype}")
    if dtype.category == BOOL:
        beta, alpha = bool(beta), bool(alpha)
    work = computed_in(dtype)
    return _added_to(outer(vec1.to(work), vec2.to(work)), input.to(work), beta, alpha).to(dtype)


@addr.derivative("vec1")
def _(grad: Tensor, vec2: Tensor, alpha: Scalar) -> Tensor:
    return _scaled(grad @ vec2.conj().to(grad.dtype), alpha)


@addr.derivative("vec2")
def _(grad: Tensor, vec1: Tensor, alpha: Scalar) -> Tensor:
    return _scaled(vec1.conj().to(grad.dtype) @ grad, alpha)


for _op in (addmm, baddbmm, addbmm, addmv, addr):
    _op.derivative("input")(_times_beta)
