"""Gradients on their way from one node to the next."""

from __future__ import annotations

from .. import _core
from .._checks import broadcasts_to
from .._core import Node, Tensor

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from .._types import Device, DType


class Placed:
    """A gradient of `shape` that is `grad` where `select` looks, and zero elsewhere.

    Left in this form, the gradients of many slices add into one buffer.
    """

    __slots__ = ("grad", "select", "shape")

    def __init__(
        self, grad: Tensor, shape: tuple[int, ...], select: Callable[[Tensor], Tensor]
    ) -> None:
        self.grad, self.shape, self.select = grad, shape, select

    def whole(self) -> Tensor:
        buffer = self.grad.new_zeros(self.shape)
        self.select(buffer).copy_(self.grad)
        return buffer


def materialized(gradient: Any) -> Any:
    return gradient.whole() if type(gradient) is Placed else gradient


def accumulate(sums: list[Any], index: int, gradient: Tensor | Placed) -> None:
    if sums[index] is None:
        sums[index] = materialized(gradient)
    elif _core.grad_enabled() or not _core.is_unshared(sums, index):
        sums[index] = sums[index] + materialized(gradient)
    elif isinstance(gradient, Placed):
        gradient.select(sums[index]).add_(gradient.grad)
    else:
        sums[index].add_(gradient)


def sum_to_shape(grad: Tensor, shape: tuple[int, ...]) -> Tensor:
    """Undo broadcasting."""
    extra = grad.ndim - len(shape)
    spread = [extra + dim for dim, size in enumerate(shape) if size != grad.size(extra + dim)]
    if not spread:
        return grad.sum(tuple(range(extra))) if extra else grad
    return grad.sum((*range(extra), *spread), True).view(shape)


def conform(
    grad: Tensor, shape: tuple[int, ...], dtype: DType, device: Device, node: Node, index: int
) -> Tensor:
    """`grad` with the shape, dtype and device of the input that it is for."""
    if not broadcasts_to(shape, grad.shape):
        raise RuntimeError(
            f"Function {node.name()} returned an invalid gradient at index {index} - got "
            f"{list(grad.shape)} but expected shape compatible with {list(shape)}"
        )
    grad = sum_to_shape(grad, shape)
    if grad.dtype is dtype and grad.device is device:
        return grad
    return (grad if dtype.is_complex else grad.real).to(device, dtype)


def as_operand(value: Tensor | complex, dtype: DType) -> Tensor:
    return value.to(dtype) if isinstance(value, Tensor) else _core.from_list(value, dtype)
