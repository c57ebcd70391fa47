"""The __torch_function__ protocol."""

from __future__ import annotations

from . import _core
from ._core import Tensor
from ._settings import changed

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable, Iterator
    from typing import Any


def disabled(func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None) -> Any:
    """As a subclass's __torch_function__, this gives plain results at no cost."""
    with changed((_core.overrides_enabled, False)):
        return func(*args, **(kwargs or {}))


def _overriding(values: Iterable[Any]) -> Iterator[Any]:
    for value in values:
        for item in value if type(value) in (tuple, list) else (value,):
            handler = getattr(type(item), "__torch_function__", disabled)
            if type(item) is not Tensor and handler is not disabled:
                yield item


def has_torch_function(values: Iterable[Any]) -> bool:
    """Whether any of `values`, or of the items of a list among them, overrides functions."""
    return _core.overrides_enabled() and any(True for _ in _overriding(values))


def handle_torch_function(
    public_api: Callable[..., Any], relevant_args: Iterable[Any], *args: Any, **kwargs: Any
) -> Any:
    """Offer a call to each overriding type in turn: subclasses first, otherwise left to right."""
    candidates: list[Any] = []
    for item in _overriding(relevant_args):
        if all(type(item) is not type(known) for known in candidates):
            parents = (i for i, known in enumerate(candidates) if isinstance(item, type(known)))
            candidates.insert(next(parents, len(candidates)), item)
    types = tuple(map(type, candidates))
    for candidate in candidates:
        optional = (kwargs,) if kwargs else ()
        result = candidate.__torch_function__(public_api, types, args, *optional)
        if result is not NotImplemented:
            return result
    if getattr(public_api, "__name__", "").startswith("__"):
        return NotImplemented
    names = [kind.__name__ for kind in types]
    raise TypeError(f"{public_api.__name__}(): no __torch_function__ among {names} handles it")


def dispatch(function: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    return handle_torch_function(function, [*args, *kwargs.values()], *args, **kwargs)


def _as_class(result: Any, cls: type[Tensor]) -> Any:
    if isinstance(result, Tensor):
        return result if isinstance(result, cls) else _core.as_subclass(result, cls)
    if isinstance(result, (tuple, list)) and any(isinstance(item, Tensor) for item in result):
        return type(result)(_as_class(item, cls) for item in result)
    return result


def keep_subclass(
    cls: type[Tensor], func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
) -> Any:
    """Tensor.__torch_function__: run the function, and give its tensors the subclass."""
    if not all(issubclass(cls, kind) for kind in types):
        return NotImplemented
    return _as_class(disabled(func, types, args, kwargs), cls)
