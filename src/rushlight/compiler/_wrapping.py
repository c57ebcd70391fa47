"""Compiled functions and modules."""

from __future__ import annotations

import contextlib
import functools
from typing import Any, ClassVar

from .._base import late
from .._core import call_deferring
from .._formulas.flags import Deferral
from ._options import check_among, check_tuning, checked_backend

_STANCES = "aot_eager_then_compile default eager_on_recompile eager_then_compile fail_on_recompile"


class set_stance(contextlib.ContextDecorator):
    """With "force_eager", compiled functions run as plain ones: from now on, or in a block.

    The other stances are about compiling again, which never happens.
    """

    is_eager: ClassVar[bool] = False

    def __init__(self, stance: str = "default") -> None:
        check_among("stance", stance, ["force_eager", *_STANCES.split()])
        self.wanted, self.before = stance == "force_eager", set_stance.is_eager
        set_stance.is_eager = self.wanted

    def __call__(self, function: Any) -> Any:
        set_stance.is_eager = self.before
        return super().__call__(function)

    def __enter__(self) -> None:
        if set_stance.is_eager != self.wanted:
            self.before, set_stance.is_eager = set_stance.is_eager, self.wanted

    def __exit__(self, *exception: object) -> None:
        set_stance.is_eager = self.before


class Wrapper:
    """Gives a function, a module or a class's instances one kind of deferral."""

    def __init__(self, deferral: int) -> None:
        self.deferral = deferral

    def __call__(self, target: Any) -> Any:
        if hasattr(type(target), "_call_impl"):  # a module; asking nn would import it
            return late.OptimizedModule(target, self.deferral)
        if not callable(target):
            raise TypeError(f"compile(): 'model' must be callable, not {target!r:.60}")
        if isinstance(target, type):
            target.__call__ = self(target.__call__)  # type: ignore[method-assign]
            return target
        deferral = self.deferral

        @functools.wraps(target)
        def wrapped(*args: Any, **kwargs: Any) -> Any:
            return call_deferring(
                Deferral.OFF if set_stance.is_eager else deferral, target, args, kwargs
            )

        wrapped._torchdynamo_orig_callable = target  # type: ignore[attr-defined]
        return wrapped


def compile(
    model: Any = None,
    *,
    fullgraph: bool = False,
    dynamic: bool | None = None,
    backend: Any = None,
    mode: str | None = None,
    options: dict[str, Any] | None = None,
    name: str | None = None,
    disable: bool = False,
    recompile_limit: int | None = None,
    isolate_recompiles: bool = False,
) -> Any:
    """A function or module that gives the same results, with its passes over memory fused.

    Without `model`, a decorator. Nothing is traced, so there are no graph breaks for `fullgraph` to
    refuse, any shape suits whatever `dynamic` says, and no limit on compiling again is reached.
    """
    is_fused = not checked_backend(backend).startswith("eager")
    check_tuning(mode, options)
    if disable:
        return (lambda target: target) if model is None else model
    wrapper = Wrapper(Deferral.COMPILED if is_fused else Deferral.OFF)
    return wrapper if model is None else wrapper(model)


def disable(fn: Any = None, recursive: bool = True, *, reason: str | None = None) -> Any:
    """Keep a function's launches from being put off, within a compiled call.

    Without `recursive` that would not cover the operators that it calls, so nothing changes.
    """
    wrapper: Any = Wrapper(Deferral.OFF) if recursive else lambda target: target
    return wrapper if fn is None else wrapper(fn)
