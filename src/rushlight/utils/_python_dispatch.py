"""Modes that are given every operator, below autograd, as an overload under `torch.ops`."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from typing import Any, Self

from .. import _core, ops  # noqa: F401 (a package must load before its parts)
from .._base.settings import changed
from .._core import Op, Tensor
from .._dispatch.layers import stack
from ..ops._dispatching import AtenLayer, dispatching_types, restored
from ..ops._overloads import OpOverload


class _ModeLayer(AtenLayer):
    def __init__(self, mode: TorchDispatchMode) -> None:
        self.mode = mode

    def call(self, op: Op, arguments: tuple[Any, ...]) -> Any:
        if op.key == "Tensor.__repr__":  # printing is no part of the computation
            return op.run(arguments)
        return super().call(op, arguments)

    def handle(self, func: OpOverload, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        if types := dispatching_types(args, kwargs):
            args, kwargs = restored((args, kwargs))
        result = self.mode.__torch_dispatch__(func, types, args, kwargs)
        if result is NotImplemented and types:
            return func(*args, **kwargs)
        if result is NotImplemented or (result is None and func._schema.returns):
            raise TypeError(f"{func}: {type(self.mode).__name__} returned {result}")
        return result


class TorchDispatchMode:
    """Subclass this with __torch_dispatch__, and use it in a `with` block.

    That method runs with the mode switched off, so `func(*args, **kwargs)` carries the call out.
    """

    def __torch_dispatch__(
        self, func: Any, types: Any, args: tuple[Any, ...] = (), kwargs: Any = None
    ) -> Any:
        raise NotImplementedError(f"{type(self).__name__} must define __torch_dispatch__")

    def __enter__(self) -> Self:
        # Subclasses need not call __init__, and may have attributes under any other name.
        vars(self).setdefault("_layer", _ModeLayer(self)).__enter__()
        return self

    def __exit__(self, *exception: object) -> None:
        vars(self)["_layer"].__exit__(*exception)


def _get_current_dispatch_mode_stack() -> list[TorchDispatchMode]:
    """This thread's modes, from the outermost in."""
    return [layer.mode for layer in stack()[::-1] if isinstance(layer, _ModeLayer)]


def _get_current_dispatch_mode() -> TorchDispatchMode | None:
    return next(reversed(_get_current_dispatch_mode_stack()), None)


def is_in_torch_dispatch_mode(include_infra_modes: bool = True) -> bool:
    """Whether a mode is on. Every mode is the user's, so the argument changes nothing."""
    return bool(_get_current_dispatch_mode_stack())


@contextlib.contextmanager
def _disable_current_modes() -> Iterator[list[TorchDispatchMode]]:
    modes = _get_current_dispatch_mode_stack()
    kept: Any = None
    for layer in stack()[::-1]:
        kept = kept if isinstance(layer, _ModeLayer) else (layer, kept)
    with changed((_core.layers, kept)):
        yield modes


def is_traceable_wrapper_subclass(t: object) -> bool:
    """Whether `t` is a tensor whose class can take it apart, and put it together again."""
    methods = ("__tensor_flatten__", "__tensor_unflatten__")
    return isinstance(t, Tensor) and all(hasattr(t, name) for name in methods)


def return_and_correct_aliasing(func: OpOverload, args: Any, kwargs: Any, out: Any) -> Any:
    """`out`, or the argument that the operator wrote to. Views are tied by the call path."""
    schema = func._schema
    written = [
        v
        for argument, v in zip(schema.arguments, schema.bind(args, kwargs or {}))
        if argument.is_write
    ]
    if not any(result.is_write for result in schema.returns):
        return out
    return written[0] if len(schema.returns) == 1 else tuple(written)
