"""Matrix products."""

from __future__ import annotations

from .. import _core
from .._checks import check_category, check_ndim, check_same_device, check_same_dtype
from .._core import launch, new_empty, restride
from .._declare import front, primitive
from .._forms import ANY_DTYPE, BOOL, SAME_OUT, WITH_OUT
from .._types import Ints, Tensor


@primitive(WITH_OUT | SAME_OUT, symbol="matmul", aliases=("linalg.matmul",), node="MmBackward0")
def matmul(input: Tensor, other: Tensor) -> Tensor:
    """The matrix product. Leading dims broadcast; a vector counts as one row, or one column."""
    check_same_dtype(input=input, other=other)
    check_same_device(input, other)
    check_category(input.dtype, ANY_DTYPE & ~BOOL)
    left = input.unsqueeze(0) if input.ndim == 1 else input
    right = other.unsqueeze(1) if other.ndim == 1 else other
    if min(left.ndim, right.ndim) == 0 or left.size(-1) != right.size(-2):
        raise RuntimeError(
            f"shapes {list(input.shape)} and {list(other.shape)} cannot be multiplied"
        )
    batch = _core.broadcast_shapes(left.shape[:-2], right.shape[:-2])
    result = new_empty((*batch, left.size(-2), right.size(-1)), input.dtype, input.device)
    if right.ndim == 2 and left.is_contiguous():  # one tall product beats a batch of short ones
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
def _(grad: Tensor, input: Tensor, other_shape: Ints) -> Tensor:
    grad = _as_matrices(grad, input.ndim, len(other_shape))
    if len(other_shape) <= 2 < input.ndim:  # the sum over the batch is part of the product
        input, grad = input.flatten(0, -2), grad.flatten(0, -2)
    product = (input.unsqueeze(1) if input.ndim == 1 else input.mT).conj() @ grad
    return product.squeeze(-1) if len(other_shape) == 1 else product


_batched_product = matmul.recorded_as("BmmBackward0")
_vector_product = matmul.recorded_as("MvBackward0")
_dot_product = matmul.recorded_as("DotBackward0")


@front(WITH_OUT)
def mm(input: Tensor, mat2: Tensor) -> Tensor:
    """The product of two matrices."""
    check_ndim("input", input, 2)
    check_ndim("mat2", mat2, 2)
    return matmul, input, mat2


@front(WITH_OUT)
def bmm(input: Tensor, mat2: Tensor) -> Tensor:
    """The products of two equally long batches of matrices."""
    check_ndim("input", input, 3)
    check_ndim("mat2", mat2, 3)
    if len(input) != len(mat2):
        raise RuntimeError(f"the batches hold {len(input)} and {len(mat2)} matrices")
    return _batched_product, input, mat2


@front(WITH_OUT)
def mv(input: Tensor, vec: Tensor) -> Tensor:
    """The product of a matrix and a vector."""
    check_ndim("input", input, 2)
    check_ndim("vec", vec, 1)
    return _vector_product, input, vec


@front(WITH_OUT)
def dot(input: Tensor, tensor: Tensor) -> Tensor:
    """The sum of the products of two vectors' elements."""
    check_ndim("input", input, 1)
    check_ndim("tensor", tensor, 1)
    return _dot_product, input, tensor
