"""The gradient of a part of a tensor."""

from __future__ import annotations

from ..._core import Tensor

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable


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
