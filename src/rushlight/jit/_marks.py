"""What code says to TorchScript's compiler. Python runs that code, so little of it has effect."""

from __future__ import annotations

import builtins
import contextlib
import typing
from collections.abc import Callable
from typing import Any

from .._dispatch.overrides import capturing


def is_scripting() -> bool:
    """False: scripted code runs as Python."""
    return False


def is_tracing() -> bool:
    """Whether jit.trace() is recording."""
    return capturing() == "jit"


def export(fn: Any) -> Any:
    """Marks a definition for the compiler, and returns it as it is."""
    return fn


def ignore(drop: Any = False, **options: Any) -> Any:
    """The same, with or without options."""
    return export if builtins.isinstance(drop, bool) else drop


script_method = export
unused = interface = script_if_tracing = _script_if_tracing = _overload = _overload_method = export


def annotate(the_type: Any, the_value: Any) -> Any:
    """The value."""
    return the_value


def Attribute(value: Any, type: Any) -> Any:
    """The value."""
    return value


def isinstance(obj: Any, target_type: Any) -> bool:
    """Python's isinstance(), which also looks into List[...], Dict[...] and their like."""
    origin, parts = typing.get_origin(target_type), typing.get_args(target_type)
    if type(target_type) is tuple or (parts and origin not in (list, tuple, dict)):
        return any(isinstance(obj, part) for part in parts or target_type)
    if not builtins.isinstance(obj, origin or target_type):
        return False
    if origin is dict and parts:
        return all(isinstance(k, parts[0]) and isinstance(x, parts[1]) for k, x in obj.items())
    if origin is tuple and parts:
        return len(obj) == len(parts) and all(map(isinstance, obj, parts))
    return not parts or all(isinstance(item, parts[0]) for item in obj)


class _Finished:
    def __init__(self, value: Any) -> None:
        self.value = value

    def wait(self) -> Any:
        return self.value


def fork(func: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    """Call a function at once. wait() gives its result."""
    return _Finished(func(*args, **kwargs))


def wait(future: Any) -> Any:
    """The result of a fork()."""
    return future.wait()


def optimized_execution(should_optimize: bool) -> contextlib.nullcontext[None]:
    """A block with no effect, since nothing is optimized as it runs."""
    return contextlib.nullcontext()


def set_fusion_strategy(strategy: Any) -> list[Any]:
    """Has no effect, since there is no fuser."""
    return []


def enable_onednn_fusion(enabled: bool) -> None:
    """Has no effect, since there is no fuser."""
