"""The __torch_function__ protocol: modes, and arguments that take a call over."""

from __future__ import annotations

from .. import _core
from .._base.settings import changed
from .._base.stored_names import is_aliased
from .._core import Op, Tensor
from .._formulas.flags import Form

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable, Iterator
    from typing import Any

# The symbols that PyTorch offers under the name of a method. The others stand for themselves.
_METHODS = {
    "add": "add radd",
    "add_": "iadd",
    "sub": "sub",
    "sub_": "isub",
    "mul": "mul rmul",
    "mul_": "imul",
    "div": "truediv",
    "div_": "itruediv",
    "floor_divide_": "ifloordiv",
    "remainder": "mod",
    "remainder_": "imod",
    "pow_": "ipow",
    "bitwise_and": "rand",
    "bitwise_or": "ror",
    "bitwise_xor": "rxor",
    "positive": "pos",
    "__rdiv__": "rtruediv",
    **{name: name for name in ("pow", "matmul", "ne", "lt", "le", "gt", "ge", "neg", "abs")},
}
_BY_SYMBOL = {f"__{word}__": name for name, words in _METHODS.items() for word in words.split()}
# Their results are tensors that exist already, which keep their class.
UNCONVERTED = (Tensor._base.__get__, Tensor.grad.__get__)  # type: ignore[union-attr]
_WITHOUT_SUBCLASSES = changed((_core.overrides_enabled, False))


def _check_not_pytorchs(function: Any, kind: Any) -> None:
    """Each library would hand a call with the other's tensor back to it for ever."""
    home = getattr(getattr(kind, "__objclass__", kind), "__module__", None) or ""
    if home.partition(".")[0] == "torch" and not is_aliased():
        raise TypeError(
            f"{function.__name__}(): rushlight's tensors and PyTorch's cannot be mixed. Convert "
            "them with from_dlpack(), or run the whole program with `python -m rushlight`."
        )


def disabled(func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None) -> Any:
    """As a subclass's __torch_function__, this gives plain results at no cost."""
    if isinstance(func, Tensor):  # PyTorch calls this as a method
        _check_not_pytorchs(types, types)
    if not _core.overrides_enabled():  # so the offer may not be ours
        _check_not_pytorchs(func, func)
    with _WITHOUT_SUBCLASSES:
        return func(*args, **(kwargs or {}))


def _overriding(values: Iterable[Any]) -> Iterator[Any]:
    for value in values if _core.overrides_enabled() else ():
        for item in value if isinstance(value, (tuple, list)) else (value,):
            handler = getattr(type(item), "__torch_function__", disabled)
            if type(item) is not Tensor and handler is not disabled:
                yield item


def has_torch_function(values: Iterable[Any]) -> bool:
    """Whether a mode is on, or one of `values`, or of a list among them, overrides functions."""
    return _core.function_modes() is not None or any(True for _ in _overriding(values))


def in_order_of_offer(values: Iterable[Any]) -> list[Any]:
    """One value of each overriding type: subclasses first, otherwise left to right."""
    found: list[Any] = []
    for item in _overriding(values):
        if all(type(item) is not type(known) for known in found):
            parents = (i for i, known in enumerate(found) if isinstance(item, type(known)))
            found.insert(next(parents, len(found)), item)
    return found


def _offer(function: Any, relevant: Iterable[Any], args: Any, kwargs: dict[str, Any]) -> Any:
    """NotImplemented if the innermost mode, and then each overriding type, has declined."""
    candidates = in_order_of_offer(relevant)
    types = tuple(map(type, candidates))
    if (modes := _core.function_modes()) is not None:
        with changed((_core.function_modes, modes[1])):
            result = modes[0].__torch_function__(function, types, args, kwargs)
        if result is not NotImplemented:
            return result
    for candidate in candidates:
        for kind in () if isinstance(candidate, Tensor) else type(candidate).__mro__:
            _check_not_pytorchs(function, kind)
        result = candidate.__torch_function__(function, types, args, *[kwargs] * bool(kwargs))
        if result is not NotImplemented:
            return result
    return NotImplemented


def _unhandled(function: Any, relevant: Iterable[Any]) -> TypeError:
    asked = [*(_core.function_modes() or ())[:1], *in_order_of_offer(relevant)]
    names = [type(each).__name__ for each in asked]
    return TypeError(f"{function.__name__}(): no __torch_function__ among {names} handles it")


def handle_torch_function(
    public_api: Callable[..., Any], relevant_args: Iterable[Any], *args: Any, **kwargs: Any
) -> Any:
    """Offer a call of `public_api` to the mode, and to the types among `relevant_args`."""
    relevant = list(relevant_args)
    if (result := _offer(public_api, relevant, args, kwargs)) is NotImplemented:
        raise _unhandled(public_api, relevant)
    return result


def as_called(op: Op) -> Any:
    """The object that the user called, to which `op` belongs."""
    if not op.form & Form.AS_METHOD:
        return op
    found = getattr(Tensor, _BY_SYMBOL.get(op.__name__, op.__name__))
    if op.form & Form.AS_GETTER:
        return found.__get__
    return found.__set__ if op.form & Form.AS_SETTER else found


def dispatch(op: Op, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    function, relevant = as_called(op), [*args, *kwargs.values()]
    try:
        result = _offer(function, relevant, args, kwargs)
    except TypeError as error:
        # A method refuses an operand that its symbol must leave to the other side.
        if op.form & Form.AS_SYMBOL and getattr(error, "_is_mismatch", False):
            return NotImplemented
        raise
    if result is NotImplemented and not op.form & Form.AS_SYMBOL:
        raise _unhandled(function, relevant)
    return result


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
    result = disabled(func, types, args, kwargs)
    return result if func in UNCONVERTED else _as_class(result, cls)


def capturing() -> str | None:
    """Which of "jit", "export" and "onnx" is recording this thread's calls."""
    modes = _core.function_modes()
    while modes is not None and not hasattr(modes[0], "captures_for"):
        modes = modes[1]
    return modes and modes[0].captures_for


def is_exporting() -> bool:
    """Whether export() or onnx.export() is recording, so that code should not branch on data."""
    return capturing() in ("export", "onnx")
