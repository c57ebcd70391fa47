"""Contexts and decorators that turn the recording of gradients on and off, per thread."""

from __future__ import annotations

import _thread

from .. import _core

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Generator
    from typing import Any, Self, TypeVar

    Decorated = TypeVar("Decorated", bound=Callable[..., Any])


class _Outer(_thread._local):
    """What each of this thread's open blocks will restore. Generators close them in any order."""

    def __init__(self) -> None:
        self.modes: dict[_Mode, list[tuple[bool, bool]]] = {}


_outer = _Outer()


class _Mode:
    """A setting for the length of a `with` block, or of each call of a decorated function."""

    grad: bool
    inference: bool | None = None

    def __new__(cls, *args: Any, **kwargs: Any) -> Self:
        mode = super().__new__(cls)
        if args and callable(args[0]):  # a decorator without parentheses
            mode.__init__()  # type: ignore[misc]
            return mode(args[0])
        return mode

    def __enter__(self) -> None:
        inference = _core.inference_enabled() if self.inference is None else self.inference
        before = _core.grad_enabled(self.grad), _core.inference_enabled(inference)
        _outer.modes.setdefault(self, []).append(before)

    def __exit__(self, *exception: object) -> None:
        if not (pending := _outer.modes.pop(self, None)):
            return  # a generator opened the block in another thread
        grad, inference = pending.pop()
        if pending:
            _outer.modes[self] = pending
        _core.grad_enabled(grad)
        _core.inference_enabled(inference)

    def __call__(self, function: Decorated) -> Decorated:
        import functools
        import inspect

        def call(*args: Any, **kwargs: Any) -> Any:
            with self:
                return function(*args, **kwargs)

        def iterate(*args: Any, **kwargs: Any) -> Generator[Any, Any, Any]:
            return (yield from self._resume_within(function(*args, **kwargs)))

        wrapper: Any = iterate if inspect.isgeneratorfunction(function) else call
        functools.update_wrapper(wrapper, function)
        return wrapper

    def _resume_within(self, generator: Generator[Any, Any, Any]) -> Generator[Any, Any, Any]:
        """The mode holds while the generator runs, and not while it is suspended."""
        resume: Callable[[Any], Any] = generator.send
        given = None
        while True:
            try:
                with self:
                    item = resume(given)
            except StopIteration as stop:
                return stop.value
            try:
                resume, given = generator.send, (yield item)
            except BaseException as error:
                resume, given = generator.throw, error


class no_grad(_Mode):
    """Record nothing: results do not require a gradient."""

    grad = False


class enable_grad(_Mode):
    """Record again inside no_grad."""

    grad = True


class set_grad_enabled(_Mode):
    """Set grad mode now. As a context or a decorator, set it only for that long."""

    def __init__(self, mode: bool) -> None:
        if not isinstance(mode, bool):
            raise TypeError(f"set_grad_enabled(): argument 'mode' must be a bool, not {mode!r}")
        self.grad = mode
        self._before: bool | None = _core.grad_enabled(mode)

    def _undo_immediate_effect(self) -> None:
        if self._before is not None:
            _core.grad_enabled(self._before)
        self._before = None

    def __enter__(self) -> None:
        self._undo_immediate_effect()
        super().__enter__()

    def __call__(self, function: Decorated) -> Decorated:
        self._undo_immediate_effect()
        return super().__call__(function)


class inference_mode(_Mode):
    """As no_grad, and the tensors made inside can never enter a graph that saves them."""

    def __init__(self, mode: bool = True) -> None:
        self.grad, self.inference = not mode, bool(mode)


def is_grad_enabled() -> bool:
    """Whether this thread records gradients."""
    return _core.grad_enabled()


def is_inference_mode_enabled() -> bool:
    """Whether this thread is in inference mode."""
    return _core.inference_enabled()
