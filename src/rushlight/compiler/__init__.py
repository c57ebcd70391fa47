"""torch.compile: the function's Python runs as ever, and its launches are put off and fused."""

from __future__ import annotations

from typing import Any

from .._base.lazy import on_first_use
from .._base.stored_names import publish
from .._dispatch.overrides import is_exporting
from ._explaining import Explanation, explain
from ._options import get_default_backend, list_backends, set_default_backend
from ._wrapping import compile, disable, set_stance

__all__ = [
    "Explanation",
    "allow_in_graph",
    "assume_constant_result",
    "compile",
    "cudagraph_mark_step_begin",
    "disable",
    "explain",
    "get_default_backend",
    "is_compiling",
    "is_dynamo_compiling",
    "is_exporting",
    "list_backends",
    "nested_compile_region",
    "reset",
    "set_default_backend",
    "set_stance",
]


def is_compiling() -> bool:
    """Whether the code is being traced, which only export does. A compiled call just runs it."""
    return is_exporting()


def is_dynamo_compiling() -> bool:
    """Always False."""
    return False


def allow_in_graph(fn: Any) -> Any:
    """`fn` itself, since a compiled call may call anything."""
    return fn


def assume_constant_result(fn: Any) -> Any:
    """`fn` itself, which goes on being called each time."""
    return fn


def nested_compile_region(fn: Any = None) -> Any:
    """`fn` itself, since there is no compile time to save."""
    return nested_compile_region if fn is None else fn


def reset() -> None:
    """Does nothing, since nothing is kept from one call to the next."""


def cudagraph_mark_step_begin() -> None:
    """Does nothing, since no step's outputs share memory with another's."""


publish(globals(), __all__)
__getattr__, __dir__ = on_first_use(__name__, {"_modules": "OptimizedModule"})
