"""Contexts and decorators that turn the recording of gradients on and off, per thread."""

from __future__ import annotations

from .. import _core

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Generator
    from typing import Any, Self, TypeVar

    Decorated = TypeVar("Decorated", bound=Callable[..., Any])


class _Mode(_core.Switch):
    """A setting for the length of a `with` block, or of each call of a decorated function."""

    def __new__(cls, *args: Any, **kwargs: Any) -> Self:
        mode = super().__new__(cls)
        if args and callable(args[0]):  # a decorator without parentheses
            mode.__init__()  # type: ignore[misc]
            return mode(args[0])
        return mode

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

    _changes = ((_core.grad_enabled, False),)


class enable_grad(_Mode):
    """Record again inside no_grad."""

    _changes = ((_core.grad_enabled, True),)


class set_grad_enabled(_Mode):
    """Set grad mode now. As a context or a decorator, set it only for that long."""

    def __init__(self, mode: bool) -> None:
        if not isinstance(mode, bool):
            raise TypeError(f"set_grad_enabled(): argument 'mode' must be a bool, not {mode!r}")
        self._changes = ((_core.grad_enabled, mode),)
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
        self._changes = (_core.grad_enabled, not mode), (_core.inference_enabled, bool(mode))


def is_grad_enabled() -> bool:
    """Whether this thread records gradients."""
    return _core.grad_enabled()


def is_inference_mode_enabled() -> bool:
    """Whether this thread is in inference mode."""
    return _core.inference_enabled()
