"""A schema from a function's annotations."""

from __future__ import annotations

import collections.abc
import inspect
import types
import typing
from collections.abc import Callable, Iterable
from typing import Any

from .._base.devices import device
from .._base.dtypes import dtype
from .._core import Tensor
from ..ops._schemas import literal

_TYPES: dict[Any, str] = {
    Tensor: "Tensor",
    int: "SymInt",
    float: "float",
    bool: "bool",
    str: "str",
    dtype: "ScalarType",
    device: "Device",
}
_RESULTS = {"Tensor", "Tensor[]", "SymInt", "float", "bool", "Scalar"}


def _type_of(annotation: Any) -> str | None:
    origin, parts = typing.get_origin(annotation), typing.get_args(annotation)
    if origin in (typing.Union, types.UnionType):
        rest = set(parts) - {type(None)}
        inner = "Scalar" if rest == {int, float, bool} else len(rest) == 1 and _type_of(*rest)
        return inner + "?" * (len(rest) < len(parts)) if inner else None
    if origin in (list, collections.abc.Sequence) and parts:
        item = _type_of(parts[0])
        return (
            f"{item}[]"
            if item in ("Tensor", "Tensor?", "SymInt", "float", "bool", "Scalar")
            else None
        )
    return _TYPES.get(annotation)


def infer_schema(
    prototype_function: Callable[..., Any],
    /,
    *,
    mutates_args: str | Iterable[str],
    op_name: str | None = None,
) -> str:
    """The schema of an annotated function. `mutates_args` is names, or "unknown" for all."""
    name = getattr(prototype_function, "__name__", prototype_function)

    def refuse(reason: str) -> ValueError:
        return ValueError(f"infer_schema({name}): {reason}")

    try:
        signature = inspect.signature(prototype_function, eval_str=True)
    except NameError as error:
        raise refuse(f"an annotation cannot be evaluated: {error}") from None
    if isinstance(mutates_args, str) and mutates_args != "unknown":
        raise refuse(f"mutates_args must be a sequence of names or 'unknown': {mutates_args!r}")
    written = set() if mutates_args == "unknown" else set(mutates_args)
    if missing := written - set(signature.parameters):
        raise refuse(f"mutates_args names {sorted(missing)}, which are no parameters")

    parts = []
    for index, parameter in enumerate(signature.parameters.values()):
        if parameter.kind not in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY):
            raise refuse(f"{parameter.name!r} must not be positional-only, *args or **kwargs")
        if parameter.kind is parameter.KEYWORD_ONLY and "*" not in parts:
            parts.append("*")
        if (type := _type_of(parameter.annotation)) is None:
            raise refuse(f"the parameter `{parameter}` needs a type that a schema can have")
        if parameter.name in written and "Tensor" not in type:
            raise refuse(f"{parameter.name!r} is in mutates_args, but is no Tensor")
        if parameter.name in written or mutates_args == "unknown":
            type = type.replace("Tensor", f"Tensor(a{index}!)")
        default = parameter.default
        if default is parameter.empty:
            parts.append(f"{type} {parameter.name}")
        elif default is None or isinstance(default, (int, float, str, dtype, device)):
            parts.append(f"{type} {parameter.name}={literal(default)}")
        else:
            raise refuse(f"the default of `{parameter}` cannot be written in a schema")

    returned = signature.return_annotation
    is_tuple = typing.get_origin(returned) is tuple
    annotations = () if returned is None else typing.get_args(returned) if is_tuple else (returned,)
    results = [_type_of(annotation) or "" for annotation in annotations]
    if not _RESULTS.issuperset(results):
        raise refuse(f"the result needs a type that a schema can have, not {returned}")
    text = ", ".join(results) if len(results) == 1 and not is_tuple else f"({', '.join(results)})"
    return f"{op_name or ''}({', '.join(parts)}) -> {text}"
