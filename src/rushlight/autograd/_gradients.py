"""Gradients on their way from one node to the next."""

from __future__ import annotations

from _thread import _local

from .. import _core
from .._base.checks import broadcasts_to
from .._base.dtypes import computed_in
from .._core import Node, Tensor
from .._dispatch.layers import transforms
from .._ops.views.placed import Placed
from .._ops.views.reshaping import sum_to_shape

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from .._dispatch.annotations import Device, DType


class _Running(_local):
    passes: tuple[Any, ...] = ()  # this thread's backward passes, from the outermost in


running = _Running()


def materialized(gradient: Any) -> Any:
    return gradient.whole() if type(gradient) is Placed else gradient


def _widen_for_a_third_term(sums: list[Any], index: int) -> None:
    """A long sum would stall in 16 bits. The pass rounds it once it is whole."""
    narrow = running.passes[-1].narrow.setdefault(id(sums), {})
    if index in narrow:
        sums[index] = sums[index].to(computed_in(sums[index].dtype))
    else:
        narrow[index] = sums[index].dtype


def accumulate(sums: list[Any], index: int, gradient: Tensor | Placed) -> None:
    if sums[index] is None:
        sums[index] = materialized(gradient)
        return
    if computed_in(sums[index].dtype) is not sums[index].dtype:
        _widen_for_a_third_term(sums, index)
    if _core.grad_enabled() or not _core.is_unshared(sums, index) or transforms():
        sums[index] = sums[index] + materialized(gradient)
    elif isinstance(gradient, Placed):
        gradient.select(sums[index]).add_(gradient.grad)
    else:
        sums[index].add_(gradient)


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
