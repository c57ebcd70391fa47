"""Views of complex numbers: their conjugates, and their parts."""

from __future__ import annotations

from ..._base.dtypes import bfloat16
from ..._base.layouts import contiguous_format
from ..._core import restride, with_bits
from ..._dispatch.annotations import Tensor
from ..._dispatch.declare import composite, view
from ..._formulas.flags import EACH_ELEMENT, FUNCTION, INTERNAL, LAST_DIMS, PROPERTY


@view(INTERNAL | EACH_ELEMENT)
def conjugated(input: Tensor) -> Tensor:
    return with_bits(input, not input.is_conj(), input.is_neg())


@conjugated.derivative("input")
def _(grad: Tensor) -> Tensor:
    return conjugated(grad)


@composite()
def conj(input: Tensor) -> Tensor:
    """A view of the complex conjugate. A real tensor is its own."""
    return conjugated(input) if input.dtype.is_complex else input


@view(INTERNAL | LAST_DIMS)
def stored_parts(input: Tensor) -> Tensor:
    strides = [2 * stride for stride in input.stride()]
    return restride(input, (*input.shape, 2), (*strides, 1), 0, input.dtype.to_real())


@stored_parts.derivative("input")
def _(grad: Tensor) -> Tensor:
    return view_as_complex(grad.clone(memory_format=contiguous_format))


@composite(FUNCTION)
def view_as_real(input: Tensor) -> Tensor:
    """A view of a complex tensor with a last dim that holds the two parts."""
    if not input.dtype.is_complex:
        raise RuntimeError(f"expected a complex tensor, not one of {input.dtype}")
    if input.is_conj():
        raise RuntimeError("the tensor is lazily conjugated; call resolve_conj() first")
    return stored_parts(input)


@view(FUNCTION | LAST_DIMS)
def view_as_complex(input: Tensor) -> Tensor:
    """A complex view of a real tensor whose last dim holds the two parts."""
    if not input.dtype.is_floating_point or input.dtype is bfloat16 or input.dtype.itemsize < 2:
        raise RuntimeError(f"expected half, float or double elements, not {input.dtype}")
    *sizes, parts = input.shape or (0,)
    *strides, step = input.stride() or (0,)
    if (
        parts != 2
        or step != 1
        or any(stride % 2 and size > 1 for size, stride in zip(sizes, strides))
    ):
        raise RuntimeError(
            "expected a contiguous last dim of size 2 and even strides elsewhere, but the size is "
            f"{list(input.shape)} and the strides {list(input.stride())}"
        )
    return restride(input, sizes, [stride // 2 for stride in strides], 0, input.dtype.to_complex())


@view_as_complex.derivative("input")
def _(grad: Tensor) -> Tensor:
    return stored_parts(grad.resolve_conj())


@view(INTERNAL | EACH_ELEMENT)
def negated(input: Tensor) -> Tensor:
    return with_bits(input, input.is_conj(), not input.is_neg())


@negated.derivative("input")
def _(grad: Tensor) -> Tensor:
    return -grad


@composite(FUNCTION | PROPERTY)
def real(input: Tensor) -> Tensor:
    """A view of the real parts."""
    if not input.dtype.is_complex:
        return input
    return stored_parts(conjugated(input) if input.is_conj() else input).select(-1, 0)


@composite(FUNCTION | PROPERTY)
def imag(input: Tensor) -> Tensor:
    """A view of the imaginary parts."""
    if not input.dtype.is_complex:
        raise RuntimeError(f"expected a complex tensor, not one of {input.dtype}")
    if input.is_conj():
        return negated(imag(conjugated(input)))
    return stored_parts(input).select(-1, 1)


@composite()
def _neg_view(input: Tensor) -> Tensor:
    """The negated elements, as a view."""
    return negated(input)
