"""Questions about tensors and dtypes, as functions."""

from __future__ import annotations

from .. import _core
from .._dispatch.annotations import DType, Tensor, TensorOrScalar
from .._dispatch.declare import composite
from .._formulas.flags import FUNCTION


@composite(FUNCTION)
def numel(input: Tensor) -> int:
    """The number of elements."""
    return input.numel()


@composite(FUNCTION)
def is_complex(input: Tensor) -> bool:
    """Whether the elements are complex."""
    return input.dtype.is_complex


@composite(FUNCTION)
def is_floating_point(input: Tensor) -> bool:
    """Whether the elements are real floating point numbers."""
    return input.dtype.is_floating_point


@composite(FUNCTION)
def is_signed(input: Tensor) -> bool:
    """Whether the elements can be negative."""
    return input.dtype.is_signed


@composite(FUNCTION)
def is_conj(input: Tensor) -> bool:
    """Whether conjugation is pending."""
    return input.is_conj()


@composite(FUNCTION)
def is_neg(input: Tensor) -> bool:
    """Whether negation is pending."""
    return input.is_neg()


@composite(FUNCTION)
def is_inference(input: Tensor) -> bool:
    """Whether the tensor was made in inference mode."""
    return input.is_inference()


@composite(FUNCTION)
def detach(input: Tensor) -> Tensor:
    """The same elements, outside the graph."""
    return input.detach()


@composite()
def is_nonzero(input: Tensor) -> bool:
    """Whether the one element is not zero."""
    return bool(input)


@composite()
def is_same_size(input: Tensor, other: Tensor) -> bool:
    """Whether two tensors have one shape."""
    return input.shape == other.shape


@composite(FUNCTION)
def result_type(tensor: TensorOrScalar, other: TensorOrScalar) -> DType:
    """The dtype in which arithmetic on two operands is done."""
    return _core.result_type(tensor, other)


@composite(FUNCTION)
def promote_types(type1: DType, type2: DType) -> DType:
    """The smallest dtype that holds the values of both."""
    return _core.promote_types(type1, type2)
