"""Names for regions of a program, which a profiler shows."""

from __future__ import annotations

from _thread import get_ident

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

# By thread: the tracer that is recording there. Hot paths test this before they build a label.
TRACERS: dict[int, Any] = {}


class record_function:
    """Labels a block, or as a decorator each call of a function. `args` is a note for the trace."""

    def __init__(self, name: str, args: str | None = None) -> None:
        if not isinstance(name, str):
            raise TypeError(f"record_function(): name must be a str, not {name!r}")
        self.name, self.args = name, args
        self._open: list[Any] = []

    def __enter__(self) -> record_function:
        tracer = TRACERS.get(get_ident()) if TRACERS else None
        self._open.append(tracer and (tracer, tracer.open_label(self.name, self.args)))
        return self

    def __exit__(self, *exception: object) -> None:
        if self._open and (opened := self._open.pop()):
            opened[0].close_label(opened[1])

    def __call__(self, function: Callable[..., Any]) -> Callable[..., Any]:
        from functools import wraps

        @wraps(function)
        def labelled(*args: Any, **kwargs: Any) -> Any:
            if not TRACERS:
                return function(*args, **kwargs)
            with record_function(self.name, self.args):
                return function(*args, **kwargs)

        return labelled


def is_profiling() -> bool:
    """Whether a profiler is recording in this thread."""
    return get_ident() in TRACERS
