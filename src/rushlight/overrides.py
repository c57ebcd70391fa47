"""For types and modes that take over functions through `__torch_function__`."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable
from types import MethodWrapperType
from typing import Any, Self

from . import _core
from ._base.settings import changed
from ._base.stored_names import publish
from ._core import Tensor
from ._dispatch.overrides import UNCONVERTED, handle_torch_function, has_torch_function
from ._dispatch.registry import EXPORTS

__all__ = [
    "BaseTorchFunctionMode",
    "TorchFunctionMode",
    "get_default_nowrap_functions",
    "handle_torch_function",
    "has_torch_function",
    "has_torch_function_unary",
    "has_torch_function_variadic",
    "is_tensor_like",
    "is_tensor_method_or_property",
    "resolve_name",
    "wrap_torch_function",
]

Function = Callable[..., Any]


class TorchFunctionMode(_core.Switch):
    """Within a `with` block, every function and method is offered to `__torch_function__`.

    That runs with the mode off, so calling the function there carries the call out.
    """

    @property
    def _changes(self) -> Any:  # type: ignore[override]
        return ((_core.function_modes, (self, _core.function_modes())),)

    def __enter__(self) -> Self:  # type: ignore[override]
        super().__enter__()
        return self

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        raise NotImplementedError(f"{type(self).__name__} must define __torch_function__")


class BaseTorchFunctionMode(TorchFunctionMode):
    """A mode that changes nothing."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        return func(*args, **(kwargs or {}))


class DisableTorchFunctionSubclass(_core.Switch):
    """Within this context, arguments are not asked, and results are plain tensors."""

    _changes = ((_core.overrides_enabled, False),)


class DisableTorchFunction(_core.Switch):
    """Within this context, neither arguments nor modes are asked."""

    _changes = ((_core.overrides_enabled, False), (_core.function_modes, None))


def _get_current_function_mode_stack() -> list[TorchFunctionMode]:
    found, rest = [], _core.function_modes()
    while rest is not None:
        mode, rest = rest
        found.append(mode)
    return found[::-1]


def _get_current_function_mode() -> TorchFunctionMode | None:
    return (_core.function_modes() or (None,))[0]


def _is_torch_function_mode_enabled() -> bool:
    return _core.function_modes() is not None


class _pop_mode_temporarily(changed):
    def __enter__(self) -> TorchFunctionMode:  # type: ignore[override]
        if (modes := _core.function_modes()) is None:
            raise RuntimeError("there is no TorchFunctionMode to pop")
        self._changes = ((_core.function_modes, modes[1]),)
        super().__enter__()
        return modes[0]


def has_torch_function_variadic(*values: object) -> bool:
    """Whether a mode is on, or any of the arguments overrides functions."""
    return has_torch_function(values)


has_torch_function_unary = has_torch_function_variadic


def wrap_torch_function(dispatcher: Callable[..., Iterable[Any]]) -> Callable[[Function], Function]:
    """A decorator that lets the arguments which `dispatcher` picks take a function over."""

    def decorate(function: Function) -> Function:
        @functools.wraps(function)
        def offered(*args: Any, **kwargs: Any) -> Any:
            relevant = tuple(dispatcher(*args, **kwargs))
            if has_torch_function(relevant):
                return handle_torch_function(offered, relevant, *args, **kwargs)
            return function(*args, **kwargs)

        return offered

    return decorate


def get_default_nowrap_functions() -> set[Function]:
    """The getters whose results Tensor.__torch_function__ leaves in their own class."""
    return set(UNCONVERTED)


def is_tensor_like(inp: object) -> bool:
    """Whether `inp` is a tensor, or can stand for one in a call."""
    return isinstance(inp, Tensor) or hasattr(inp, "__torch_function__")


def resolve_name(f: Any) -> str | None:
    """The public path of what __torch_function__ was offered, such as "torch.Tensor.add"."""
    if type(f) is _core.Op:
        homes = (module for module, ops in EXPORTS.items() if ops.get(f.__name__) is f)
        return next((".".join(filter(None, ("torch", home, f.__name__))) for home in homes), None)
    member, suffix = (f.__self__, f".{f.__name__}") if type(f) is MethodWrapperType else (f, "")
    names = [name for name, value in vars(Tensor).items() if value is member]
    return f"torch.Tensor.{names[0]}{suffix}" if names else None


def is_tensor_method_or_property(func: Any) -> bool:
    """Whether what __torch_function__ was offered is a member of Tensor."""
    return (resolve_name(func) or "").startswith("torch.Tensor.")


publish(globals(), ("handle_torch_function", "has_torch_function"))
