"""Matrix products."""

from __future__ import annotations

from ... import _core
from ..._base.checks import (
    check_broadcasts_to,
    check_category,
    check_ndim,
    check_same_device,
    check_same_dtype,
)
from ..._core import launch, new_empty, restride
from ..._dispatch.annotations import DType, Ints, Tensor
from ..._dispatch.declare import composite, primitive
from ..._formulas.flags import ANY_DTYPE, BILINEAR, BOOL, BY_PARTS, SAME_OUT, WITH_OUT
from ..views.strided import Geometry

PRODUCT = WITH_OUT | SAME_OUT


def mismatch(left: Tensor, right: Tensor) -> RuntimeError:
    return RuntimeError(f"shapes {list(left.shape)} and {list(right.shape)} cannot be multiplied")


def check_addend(input: Tensor, product: Tensor) -> None:
    check_same_dtype(input=input, product=product)
    check_same_device(input, product)
    check_broadcasts_to("input", input, product.shape)


@primitive(PRODUCT | BILINEAR, symbol="matmul", aliases=("linalg.matmul",), plan="matmul")
def matmul(input: Tensor, other: Tensor) -> Tensor:
    """The matrix product. Leading dims broadcast; a vector counts as one row, or one column."""
    return multiply(input, other)


def multiply(input: Tensor, other: Tensor, start: Tensor | None = None) -> Tensor:
    """The sums begin from `start`, so that adding it takes no pass or rounding of its own."""
    check_same_dtype(input=input, other=other)
    check_same_device(input, other)
    check_category(input.dtype, ANY_DTYPE & ~BOOL)
    left = input.unsqueeze(0) if input.ndim == 1 else input
    right = other.unsqueeze(1) if other.ndim == 1 else other
    if min(left.ndim, right.ndim) == 0 or left.size(-1) != right.size(-2):
        raise mismatch(input, other)
    batch = _core.broadcast_shapes(left.shape[:-2], right.shape[:-2])
    result = new_empty((*batch, left.size(-2), right.size(-1)), input.dtype, input.device)
    if start is not None:
        check_addend(start, result)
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
    return right_gradient(grad, left, other_geometry)


def _is_column_major(geometry: Geometry) -> bool:
    shape, strides = geometry[:2]
    return strides[-2] == 1 and strides[-1] == shape[-2] > 1


def left_gradient(grad: Tensor, right: Tensor) -> Tensor:
    return grad @ right.mT.conj()


def right_gradient(grad: Tensor, left: Tensor, right: Geometry) -> Tensor:
    """In the layout of the operand, so that the gradient of a transposed weight needs no copy."""
    if _is_column_major(right):
        return (grad.mT @ left.conj()).mT
    return left.mT.conj() @ grad


def check_operands(ndim: int, out_dtype: DType | None, **operands: Tensor) -> None:
    if out_dtype is not None:
        raise NotImplementedError(f"out_dtype={out_dtype} is not implemented")
    for name, operand in operands.items():
        check_ndim(name, operand, ndim)
    left, right = operands.values()
    if ndim == 3 and len(left) != len(right):
        raise RuntimeError(f"the batches hold {len(left)} and {len(right)} matrices")


@primitive(PRODUCT | BY_PARTS | BILINEAR)
def mm(input: Tensor, mat2: Tensor, out_dtype: DType | None = None) -> Tensor:
    """The product of two matrices."""
    check_operands(2, out_dtype, input=input, mat2=mat2)
    return matmul(input, mat2)


@mm.derivative("input")
def _(grad: Tensor, mat2: Tensor) -> Tensor:
    return left_gradient(grad, mat2)


@mm.derivative("mat2")
def _(grad: Tensor, input: Tensor, mat2_geometry: Geometry) -> Tensor:
    return right_gradient(grad, input, mat2_geometry)


@primitive(PRODUCT | BY_PARTS | BILINEAR)
def bmm(input: Tensor, mat2: Tensor, out_dtype: DType | None = None) -> Tensor:
    """The products of two equally long batches of matrices."""
    check_operands(3, out_dtype, input=input, mat2=mat2)
    return matmul(input, mat2)


bmm.has_derivatives_of(mm)


@primitive(PRODUCT | BY_PARTS | BILINEAR)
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


@primitive(PRODUCT | BY_PARTS | BILINEAR)
def dot(input: Tensor, tensor: Tensor) -> Tensor:
    """The sum of the products of two vectors' elements."""
    check_operands(1, None, input=input, tensor=tensor)
    return matmul(input, tensor)


@dot.derivative("input")
def _(grad: Tensor, tensor: Tensor) -> Tensor:
    return grad * tensor.conj()


@dot.derivative("tensor")
def _(grad: Tensor, input: Tensor) -> Tensor:
    return grad * input.conj()


@composite(PRODUCT)
def vdot(input: Tensor, other: Tensor) -> Tensor:
    """dot() with the first vector conjugated."""
    check_operands(1, None, input=input, other=other)
    return dot(input.conj(), other)


@composite(WITH_OUT, aliases=("ger",))
def outer(input: Tensor, vec2: Tensor) -> Tensor:
    """The matrix of the products of each element of one vector with each of another."""
    check_operands(1, None, input=input, vec2=vec2)
    return input.unsqueeze(1) * vec2
