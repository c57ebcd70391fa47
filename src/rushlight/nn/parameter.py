"""Tensors that belong to a module."""

from __future__ import annotations

from collections import OrderedDict

from .. import _core, _utils
from .._base.checks import type_name
from .._core import Tensor
from .._dispatch.overrides import disabled
from .._tensor.functions import empty

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable
    from typing import Any, NoReturn


class Parameter(Tensor):
    """A leaf over `data`'s memory, which by default requires a gradient. Results are plain."""

    __torch_function__ = disabled

    def __new__(cls, data: Tensor | None = None, requires_grad: bool = True) -> Any:
        if data is not None and not isinstance(data, Tensor):
            raise TypeError(f"Parameter(): 'data' must be a Tensor, not {type_name(data)}")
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


_HARMLESS = {"__get__", "__set__", "size", "dim", "element_size", "get_device", "requires_grad_"}
_HARMLESS |= {"is_complex", "is_floating_point", "register_hook", "type"}
_CONVERSIONS = {"to", "cpu", "cuda", "half", "bfloat16", "float", "double"}


class UninitializedTensorMixin:
    """A tensor that has no shape until materialize(). Meanwhile it can only be moved and cast."""

    cls_to_become: type[Tensor]

    def materialize(self: Any, shape: Any, device: Any = None, dtype: Any = None) -> None:
        """Become an ordinary tensor, with unset elements. The object stays the same one."""
        place = self.device if device is None else device
        self.data = empty(shape, device=place, dtype=dtype or self.dtype)
        self.__class__ = self.cls_to_become

    @classmethod
    def __torch_function__(cls, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func.__name__ in _HARMLESS:
            return disabled(func, types, args, kwargs)
        if func.__name__ not in _CONVERSIONS:
            cls._refuse(func.__name__)
        moved = func(args[0].data, *args[1:], **(kwargs or {}))
        if (moved.device, moved.dtype) == (args[0].device, args[0].dtype):
            return args[0]
        return type(args[0])(args[0].requires_grad, moved.device, moved.dtype)

    @classmethod
    def _refuse(cls, use: str, error: type[Exception] = ValueError) -> NoReturn:
        raise error(
            f"cannot use {use!r} on an {cls.__name__}; call its module, or load a state_dict, first"
        )

    @property
    def shape(self) -> Any:
        self._refuse("shape", RuntimeError)

    def share_memory_(self) -> Tensor:
        self._refuse("share_memory_", RuntimeError)

    def __repr__(self) -> str:
        return f"<{type(self).__name__}>"

    def __reduce_ex__(self: Any, protocol: Any) -> tuple[Any, ...]:
        return type(self), (self.requires_grad, self.device, self.dtype)

    def __deepcopy__(self: Any, memo: dict[int, Any]) -> Tensor:
        return type(self)(self.requires_grad, self.device, self.dtype)


class UninitializedParameter(UninitializedTensorMixin, Parameter):  # type: ignore[misc]
    """A parameter whose shape is not yet known."""

    cls_to_become = Parameter

    def __new__(cls, requires_grad: bool = True, device: Any = None, dtype: Any = None) -> Any:
        return Tensor._make_subclass(cls, empty(0, device=device, dtype=dtype), requires_grad)


class UninitializedBuffer(UninitializedTensorMixin, Tensor):
    """A buffer whose shape is not yet known."""

    cls_to_become = Tensor

    def __new__(
        cls,
        requires_grad: bool = False,
        device: Any = None,
        dtype: Any = None,
        persistent: bool = True,
    ) -> Any:
        buffer = Tensor._make_subclass(cls, empty(0, device=device, dtype=dtype), requires_grad)
        vars(buffer).update(persistent=persistent, _is_buffer=True)
        return buffer


def is_lazy(param: object) -> bool:
    """Whether this is a parameter or a buffer that has no shape yet."""
    return isinstance(param, UninitializedTensorMixin)


def clear_gradients(parameters: Iterable[Tensor], set_to_none: bool) -> None:
    for parameter in parameters:
        if set_to_none:
            parameter.grad = None
        elif parameter.grad is not None:
            parameter.grad.detach_().zero_()
