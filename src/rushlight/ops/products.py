"""Matrix products."""

from __future__ import annotations

from .. import _core
from .._checks import (
    check_broadcasts_to,
    check_category,
    check_ndim,
    check_same_device,
    check_same_dtype,
)
from .._core import launch, new_empty, restride
from .._declare import composite, primitive
from .._dtypes import computed_in
from .._forms import (
    ALL,
    ANY_DTYPE,
    BOOL,
    DISJOINT,
    FUNCTION,
    INTEGER,
    METHOD,
    OUT,
    SAME_OUT,
    WITH_OUT,
)
from .._types import DType, Ints, Scalar, Tensor
from .indexing import share_derivatives
from .strided import Geometry

PRODUCT = WITH_OUT | SAME_OUT
ADDED = ALL | SAME_OUT


def _mismatch(left: Tensor, right: Tensor) -> RuntimeError:
    return RuntimeError(f"shapes {list(left.shape)} and {list(right.shape)} cannot be multiplied")


@primitive(PRODUCT, symbol="matmul", aliases=("linalg.matmul",), node="MmBackward0")
def matmul(input: Tensor, other: Tensor) -> Tensor:
    """The matrix product. Leading dims broadcast; a vector counts as one row, or one column."""
    return _product(input, other)


def _product(input: Tensor, other: Tensor, start: Tensor | None = None) -> Tensor:
    """The sums begin from `start`, so that adding it takes no pass or rounding of its own."""
    check_same_dtype(input=input, other=other)
    check_same_device(input, other)
    check_category(input.dtype, ANY_DTYPE & ~BOOL)
    left = input.unsqueeze(0) if input.ndim == 1 else input
    right = other.unsqueeze(1) if other.ndim == 1 else other
    if min(left.ndim, right.ndim) == 0 or left.size(-1) != right.size(-2):
        raise _mismatch(input, other)
    batch = _core.broadcast_shapes(left.shape[:-2], right.shape[:-2])
    result = new_empty((*batch, left.size(-2), right.size(-1)), input.dtype, input.device)
    if start is not None:
        _check_addend(start, result)
        launch("matmul", result, left, right, start.expand(result.shape))
    elif right.ndim == 2 and left.is_contiguous():  # one tall product beats a batch of short ones
        launch("matmul", result.flatten(0, -2), left.flatten(0, -2), right)
    else:
        launch("matmul", result, *[side.expand(*batch, *side.shape[-2:]) for side in (left, right)])
    rows, columns = left.shape[-2:-1] * (input.ndim > 1), right.shape[-1:] * (other.ndim > 1)
    return restride(result, (*batch, *rows, *columns))


def _as_matrices(grad: Tensor, left_ndim: int, right_ndim: int) -> Tensor:
    """The gradient with the dims that a vector operand dropped."""
    grad = grad.unsqueeze(-1) if right_ndim == 1 else grad
    return grad.unsqueeze(-2) if left_ndim == 1 else grad


@matmul.derivative("input")
def _(grad: Tensor, input_shape: Ints, other: Tensor) -> Tensor:
    grad = _as_matrices(grad, len(input_shape), other.ndim)
    product = grad @ (other.unsqueeze(0) if other.ndim == 1 else other.mT).conj()
    return product.squeeze(-2) if len(input_shape) == 1 else product


@matmul.derivative("other")
def _(grad: Tensor, input: Tensor, other_geometry: Geometry) -> Tensor:
    other_shape = other_geometry[0]
    grad = _as_matrices(grad, input.ndim, len(other_shape))
    if len(other_shape) <= 2 < input.ndim:  # the sum over the batch is part of the product
        input, grad = input.flatten(0, -2), grad.flatten(0, -2)
    left = input.unsqueeze(0) if input.ndim == 1 else input
    if len(other_shape) == 1:
        return (left.mT.conj() @ grad).squeeze(-1)
    return _right_gradient(grad, left, other_geometry)


def _is_column_major(geometry: Geometry) -> bool:
    shape, strides = geometry[:2]
    return strides[-2] == 1 and strides[-1] == shape[-2] > 1


def _left_gradient(grad: Tensor, right: Tensor) -> Tensor:
    return grad @ right.mT.conj()


def _right_gradient(grad: Tensor, left: Tensor, right: Geometry) -> Tensor:
    """In the layout of the operand, so that the gradient of a transposed weight needs no copy."""
    if _is_column_major(right):
        return (grad.mT @ left.conj()).mT
    return left.mT.conj() @ grad


def _check_matrices(ndim: int, out_dtype: DType | None, **operands: Tensor) -> None:
    if out_dtype is not None:
        raise NotImplementedError("'out_dtype' is not supported on the CPU")
    for name, operand in operands.items():
        check_ndim(name, operand, ndim)
    left, right = operands.values()
    if ndim == 3 and len(left) != len(right):
        raise RuntimeError(f"the batches hold {len(left)} and {len(right)} matrices")


@primitive(PRODUCT)
def mm(input: Tensor, mat2: Tensor, out_dtype: DType | None = None) -> Tensor:
    """The product of two matrices."""
    _check_matrices(2, out_dtype, input=input, mat2=mat2)
    return matmul(input, mat2)


@mm.derivative("input")
def _(grad: Tensor, mat2: Tensor) -> Tensor:
    return _left_gradient(grad, mat2)


@mm.derivative("mat2")
def _(grad: Tensor, input: Tensor, mat2_geometry: Geometry) -> Tensor:
    return _right_gradient(grad, input, mat2_geometry)


@primitive(PRODUCT)
def bmm(input: Tensor, mat2: Tensor, out_dtype: DType | None = None) -> Tensor:
    """The products of two equally long batches of matrices."""
    _check_matrices(3, out_dtype, input=input, mat2=mat2)
    return matmul(input, mat2)


share_derivatives(mm, bmm)


@primitive(PRODUCT)
def mv(input: Tensor, vec: Tensor) -> Tensor:
    """The product of a matrix and a vector."""
    check_ndim("input", input, 2)
    check_ndim("vec", vec, 1)
    return matmul(input, vec)


@mv.derivative("input")
def _(grad: Tensor, vec: Tensor) -> Tensor:
    return outer(grad, vec.conj())


@mv.derivative("vec")
def _(grad: Tensor, input: Tensor) -> Tensor:
    return grad @ input.conj()


@primitive(PRODUCT)
def dot(input: Tensor, tensor: Tensor) -> Tensor:
    """The sum of the products of two vectors' elements."""
    _check_matrices(1, None, input=input, tensor=tensor)
    return matmul(input, tensor)


@dot.derivative("input")
def _(grad: Tensor, tensor: Tensor) -> Tensor:
    return grad * tensor.conj()


@dot.derivative("tensor")
def _(grad: Tensor, input: Tensor) -> Tensor:
    return grad * input.conj()


@composite(PRODUCT, node="VdotBackward0")
def vdot(input: Tensor, other: Tensor) -> Tensor:
    """dot() with the first vector conjugated."""
    _check_matrices(1, None, input=input, other=other)
    return dot(input.conj(), other)


@composite(WITH_OUT, aliases=("ger",))
def outer(input: Tensor, vec2: Tensor) -> Tensor:
    """The matrix of the products of each element of one vector with each of another."""
    _check_matrices(1, None, input=input, vec2=vec2)
    return input.unsqueeze(1) * vec2


def _check_addend(input: Tensor, product: Tensor) -> None:
    check_same_dtype(input=input, product=product)
    check_same_device(input, product)
    check_broadcasts_to("input", input, product.shape)


def _plus_product(
    input: Tensor, left: Tensor, right: Tensor, beta: Scalar, alpha: Scalar
) -> Tensor:
    if beta == alpha == 1 and left.is_cpu and left.is_floating_point() and left.size(-1):
        return _product(left, right, input)
    return _added_to(matmul(left, right), input, beta, alpha)


def _added_to(product: Tensor, input: Tensor, beta: Scalar, alpha: Scalar) -> Tensor:
    """`beta * input + alpha * product`, written over `product`. A zero `beta` hides even NaN."""
    _check_addend(input, product)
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


@primitive(ADDED)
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
    _check_matrices(2, out_dtype, mat1=mat1, mat2=mat2)
    return _plus_product(input, mat1, mat2, beta, alpha)


@addmm.derivative("mat1")
def _(grad: Tensor, mat2: Tensor, alpha: Scalar) -> Tensor:
    return _scaled(_left_gradient(grad, mat2), alpha)


@addmm.derivative("mat2")
def _(grad: Tensor, mat1: Tensor, mat2_geometry: Geometry, alpha: Scalar) -> Tensor:
    return _scaled(_right_gradient(grad, mat1, mat2_geometry), alpha)


@primitive(ADDED)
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
    _check_matrices(3, out_dtype, batch1=batch1, batch2=batch2)
    return _plus_product(input, batch1, batch2, beta, alpha)


@baddbmm.derivative("batch1")
def _(grad: Tensor, batch2: Tensor, alpha: Scalar) -> Tensor:
    return _scaled(_left_gradient(grad, batch2), alpha)


@baddbmm.derivative("batch2")
def _(grad: Tensor, batch1: Tensor, batch2_geometry: Geometry, alpha: Scalar) -> Tensor:
    return _scaled(_right_gradient(grad, batch1, batch2_geometry), alpha)


@primitive(PRODUCT)
def addbmm(
    input: Tensor, batch1: Tensor, batch2: Tensor, *, beta: Scalar = 1, alpha: Scalar = 1
) -> Tensor:
    """`beta * input`, plus `alpha` times the sum of the products of two batches of matrices."""
    _check_matrices(3, None, batch1=batch1, batch2=batch2)
    if batch1.size(2) != batch2.size(1):
        raise _mismatch(batch1, batch2)
    product = matmul(batch1.transpose(0, 1).flatten(1), batch2.flatten(0, 1))
    return _added_to(product, input, beta, alpha)


share_derivatives(baddbmm, addbmm)


@composite(METHOD)
def addbmm_(
    input: Tensor, batch1: Tensor, batch2: Tensor, *, beta: Scalar = 1, alpha: Scalar = 1
) -> Tensor:
    """addbmm() in place. A tensor that had to be broadcast grows to the result's shape."""
    result = addbmm(input, batch1, batch2, beta=beta, alpha=alpha)
    return input.resize_(result.shape).copy_(result)


@primitive(ADDED)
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


@primitive(ALL)
def addr(
    input: Tensor, vec1: Tensor, vec2: Tensor, *, beta: Scalar = 1, alpha: Scalar = 1
) -> Tensor:
    """`beta * input + alpha * outer(vec1, vec2)`."""
    _check_matrices(1, None, vec1=vec1, vec2=vec2)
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


@primitive(FUNCTION | OUT | SAME_OUT | DISJOINT, name="linalg.cross", node="LinalgCrossBackward0")
def cross_along(input: Tensor, other: Tensor, *, dim: int = -1) -> Tensor:
    """The cross products of the vectors of three elements along `dim`. Other dims broadcast."""
    if input.ndim != other.ndim or input.size(dim) != 3 or other.size(dim) != 3:
        raise RuntimeError(
            f"the shapes {list(input.shape)} and {list(other.shape)} must have as many dims as "
            f"each other, and size 3 in dim {dim}"
        )
    check_same_dtype(input=input, other=other)
    check_category(input.dtype, ANY_DTYPE & ~BOOL)
    result = input.new_empty(_core.broadcast_shapes(input.shape, other.shape))
    left, right = [side.to(computed_in(side.dtype)).unbind(dim) for side in (input, other)]
    for axis, part in enumerate(result.unbind(dim)):
        part.copy_(left[axis - 2] * right[axis - 1] - left[axis - 1] * right[axis - 2])
    return result


@cross_along.derivative("input")
def _(grad: Tensor, other: Tensor, dim: int) -> Tensor:
    return cross_along(other.conj(), grad, dim=dim)


@cross_along.derivative("other")
def _(grad: Tensor, input: Tensor, dim: int) -> Tensor:
    return cross_along(grad, input.conj(), dim=dim)


@composite(PRODUCT | DISJOINT)
def cross(input: Tensor, other: Tensor, dim: int | None = None) -> Tensor:
    """linalg.cross(), by default along the first dim of size 3."""
    if dim is None:
        if 3 not in input.shape:
            raise RuntimeError(f"the shape {list(input.shape)} has no dim of size 3")
        dim = input.shape.index(3)
    return cross_along(input, other, dim=dim)
