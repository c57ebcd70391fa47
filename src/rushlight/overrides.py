"""For types that take over functions through `__torch_function__`."""

from __future__ import annotations

from ._core import Tensor
from ._names import publish
from ._overrides import handle_torch_function, has_torch_function

__all__ = [
    "handle_torch_function",
    "has_torch_function",
    "has_torch_function_unary",
    "has_torch_function_variadic",
    "is_tensor_like",
]
publish(globals())


def has_torch_function_variadic(*values: object) -> bool:
    """Whether any of the arguments overrides functions."""
    return has_torch_function(values)


has_torch_function_unary = has_torch_function_variadic


def is_tensor_like(inp: object) -> bool:
    """Whether `inp` is a tensor, or can stand for one in a call."""
    return isinstance(inp, Tensor) or hasattr(inp, "__torch_function__")
