"""Tensors that belong to a module."""

from __future__ import annotations

from collections import OrderedDict

from .. import _core, _utils
from .._core import Tensor
from .._overrides import disabled

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable
    from typing import Any


class Parameter(Tensor):
    """A leaf over `data`'s memory, which by default requires a gradient. Results are plain."""

    __torch_function__ = disabled

    def __new__(cls, data: Tensor | None = None, requires_grad: bool = True) -> Any:
        if data is not None and not isinstance(data, Tensor):
            raise TypeError(f"Parameter(): 'data' must be a Tensor, not {type(data).__name__}")
        leaf = Tensor() if data is None else data.detach()
        return _core.as_subclass(leaf, cls).requires_grad_(requires_grad)

    def __repr__(self) -> str:
        return f"Parameter containing:\n{self.data.requires_grad_(self.requires_grad)!r}"

    def __deepcopy__(self, memo: dict[int, Any]) -> Tensor:
        """Unlike a plain tensor's copy, it has no gradient, and no memory in common with others."""
        return type(self)(self.data.clone(), self.requires_grad)

    def __reduce_ex__(self, protocol: Any) -> tuple[Any, ...]:
        args: tuple[Any, ...] = (self.data, self.requires_grad, OrderedDict())
        if (state := _utils.state_of(self)) is None:
            return _utils._rebuild_parameter, args
        return _utils._rebuild_parameter_with_state, (*args, state)


class _Marked(type):
    def __instancecheck__(cls, value: object) -> bool:
        return isinstance(value, Tensor) and getattr(value, "_is_buffer", False)


class Buffer(metaclass=_Marked):
    """Marks a tensor, so that assigning it to a module's attribute registers it as a buffer."""

    def __new__(cls, data: Tensor | None = None, *, persistent: bool = True) -> Any:
        marked = Tensor() if data is None else data.detach().requires_grad_(data.requires_grad)
        vars(marked).update(persistent=persistent, _is_buffer=True)
        return marked


def clear_gradients(parameters: Iterable[Tensor], set_to_none: bool) -> None:
    for parameter in parameters:
        if set_to_none:
            parameter.grad = None
        elif parameter.grad is not None:
            parameter.grad.detach_().zero_()
