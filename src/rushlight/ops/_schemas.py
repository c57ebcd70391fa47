"""Schemas, such as `scale(Tensor x, float by=1.0) -> Tensor`: reading them, and binding calls."""

from __future__ import annotations

import ast
import operator
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from .._base import dtypes, layouts
from .._base.devices import device
from .._base.generators import Generator
from .._base.numpy_values import is_numpy_scalar
from .._core import Tensor

REQUIRED: Any = object()


class Mismatch(RuntimeError):
    """The arguments do not fit a schema."""


def _instance(*classes: type) -> Callable[[Any], Any]:
    def convert(value: Any) -> Any:
        if not isinstance(value, classes):
            raise TypeError
        return value

    return convert


def _number(value: Any) -> Any:
    value = value.item() if is_numpy_scalar(value) else value
    return _instance(int, float, complex)(value)


def _integer(value: Any) -> int:
    return operator.index(_number(value))


_CONVERSIONS: dict[str, Callable[[Any], Any]] = {
    "Tensor": _instance(Tensor),
    "Scalar": _number,
    **dict.fromkeys(("int", "SymInt"), _integer),
    **dict.fromkeys(("float", "SymFloat"), lambda value: float(_number(value))),
    **dict.fromkeys(("bool", "SymBool"), lambda value: bool(_integer(value))),
    "complex": lambda value: complex(_number(value)),
    "str": _instance(str),
    "ScalarType": _instance(dtypes.dtype),
    "Device": lambda value: device(_instance(device, str, int)(value)),
    "Layout": _instance(layouts.layout),
    "MemoryFormat": _instance(layouts.memory_format),
    "Generator": _instance(Generator),
    "Any": lambda value: value,
}


def converted(type: str, value: Any) -> Any:
    """`value` as a kernel gets it. Raises TypeError if it is not of that type."""
    if type[-1] == "?":
        return None if value is None else converted(type[:-1], value)
    if type[-1] != "]":
        return _CONVERSIONS[type](value)
    item, _, length = type[:-1].rpartition("[")
    if isinstance(value, (tuple, list)):
        return [converted(item, each) for each in value]
    if not length:
        raise TypeError
    return [converted(item, value)] * int(length)


def tensors_in(value: Any) -> Iterator[Tensor]:
    if isinstance(value, Tensor):
        yield value
    elif isinstance(value, (tuple, list)):
        for item in value:
            yield from tensors_in(item)


def literal(value: Any) -> str:
    """A default, as a schema spells it."""
    if isinstance(value, (tuple, list)):
        return f"[{', '.join(map(literal, value))}]"
    if isinstance(value, (str, device)):
        return '"' + str(value).replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n") + '"'
    return str(value).removeprefix("torch.")


class AliasInfo(NamedTuple):
    label: str
    is_write: bool


@dataclass
class Argument:
    """A parameter, or a result."""

    name: str
    type: str
    default: Any = REQUIRED
    kwarg_only: bool = False
    alias_info: AliasInfo | None = None
    takes_numbers: bool = False  # in the place of a tensor

    @property
    def default_value(self) -> Any:
        return None if self.default is REQUIRED else self.default

    @property
    def is_write(self) -> bool:
        return self.alias_info is not None and self.alias_info.is_write

    @property
    def is_out(self) -> bool:
        return self.kwarg_only and self.is_write

    def has_default_value(self) -> bool:
        return self.default is not REQUIRED

    def is_default(self, value: Any) -> bool:
        return type(value) is type(self.default) and value == self.default

    def accept(self, value: Any) -> Any:
        if self.takes_numbers and value is not None and not isinstance(value, Tensor):
            return _number(value)
        return converted(self.type, value)

    def __str__(self) -> str:
        text = self.type
        if self.alias_info:
            text = text.replace("Tensor", f"Tensor({self.alias_info.label}{'!' * self.is_write})")
        default = f"={literal(self.default)}" if self.has_default_value() else ""
        return f"{text} {self.name}{default}".rstrip()


@dataclass
class Schema:
    name: str  # with its namespace: "aten::add"
    overload_name: str
    arguments: list[Argument]
    returns: list[Argument]

    @property
    def is_mutable(self) -> bool:
        return any(argument.is_write for argument in self.arguments)

    @property
    def full_name(self) -> str:
        return f"{self.name}.{self.overload_name}".rstrip(".")

    def __str__(self) -> str:
        parts = [str(argument) for argument in self.arguments]
        if (count := sum(not argument.kwarg_only for argument in self.arguments)) < len(parts):
            parts.insert(count, "*")
        results = ", ".join(map(str, self.returns))
        results = results if len(self.returns) == 1 else f"({results})"
        return f"{self.full_name}({', '.join(parts)}) -> {results}"

    __repr__ = __str__

    def bind(self, args: Sequence[Any], kwargs: dict[str, Any]) -> list[Any]:
        """A value for each argument, in order."""
        names = [argument.name for argument in self.arguments if not argument.kwarg_only]
        if len(args) > len(names):
            raise self._mismatch(f"takes {len(names)} positional arguments, not {len(args)}")
        given, values = dict(zip(names, args)), []
        if repeated := given.keys() & kwargs:
            raise self._mismatch(f"got {repeated.pop()!r} twice")
        given |= kwargs
        for argument in self.arguments:
            if (value := given.pop(argument.name, argument.default)) is REQUIRED:
                raise self._mismatch(f"is missing the argument {argument.name!r}")
            try:
                values.append(argument.accept(value))
            except TypeError:
                raise self._mismatch(
                    f"expected {argument.type} for {argument.name!r}, not {described(value)}"
                ) from None
        if given:
            raise self._mismatch(f"has no argument {next(iter(given))!r}")
        return values

    def _mismatch(self, reason: str) -> Mismatch:
        return Mismatch(f"{self.full_name}() {reason}. Its schema is {self}")

    def spread(
        self, values: Sequence[Any], keeps_defaults: bool = False
    ) -> tuple[tuple[Any, ...], dict[str, Any]]:
        """The reverse of bind(): by position wherever that is allowed."""
        pairs = list(zip(self.arguments, values))
        positional = [pair for pair in pairs if not pair[0].kwarg_only]
        while positional and not keeps_defaults and positional[-1][0].is_default(positional[-1][1]):
            positional.pop()
        return tuple(value for _, value in positional), {
            argument.name: value
            for argument, value in pairs
            if argument.kwarg_only and (keeps_defaults or not argument.is_default(value))
        }


def described(value: Any) -> str:
    if isinstance(value, (tuple, list)):
        return f"a {type(value).__name__} of {[type(item).__name__ for item in value]}"
    return "a Tensor" if isinstance(value, Tensor) else f"{value!r:.60} ({type(value).__name__})"


_TEXT = r""""(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'"""
_PARTS = rf"""(?:{_TEXT}|\([^()]*\)|\[[^][]*\]|[^][(),"'])"""
_SCHEMA = rf"(?:(\w+)::)?(\w+)(?:\.(\w+))?\s*\(((?:{_PARTS}|,)*)\)\s*->\s*(.+)"
_ARGUMENT = r"(?s)(\w+)((?:\([^()]*\)|\[\d*\]|\?)*)\s*(\w*)\s*(?:=\s*(.+))?"
_OLD_DTYPE_NAMES = {"float": "float32", "double": "float64", "long": "int64", "bool": "bool_"}


def _default(text: str, type: str) -> Any:
    name = _OLD_DTYPE_NAMES.get(text, text)
    if type.startswith(("ScalarType", "Layout", "MemoryFormat")) and text != "None":
        return getattr(dtypes, name, None) or getattr(layouts, name)
    return float(text) if text.lstrip("-") in ("inf", "nan") else ast.literal_eval(text)


def _arguments(text: str) -> list[Argument]:
    found, is_keyword = [], False
    for part in filter(None, map(str.strip, re.findall(f"{_PARTS}+", text))):
        if part == "*":
            is_keyword = True
            continue
        if not (match := re.fullmatch(_ARGUMENT, part)) or match[1] not in _CONVERSIONS:
            raise ValueError(f"{part!r} is no known type, with a name")
        argument = Argument(match[3], match[1] + re.sub(r"\(.*\)", "", match[2]))
        argument.kwarg_only = is_keyword
        if alias := re.search(r"\(\s*(\w*)\s*(!?)", match[2]):
            argument.alias_info = AliasInfo(alias[1], bool(alias[2]))
        if match[4]:
            try:
                argument.default = argument.accept(_default(match[4], argument.type))
            except (AttributeError, SyntaxError, TypeError, ValueError):
                raise ValueError(f"the default in {part!r} does not suit its type") from None
        found.append(argument)
    return found


def parse(text: str, namespace: str) -> Schema:
    """Raises RuntimeError for what is no schema, or is one of another namespace."""
    try:
        if not (match := re.fullmatch(_SCHEMA, text.strip(), re.DOTALL)):
            raise ValueError("expected `name(arguments) -> results`")
        if match[1] not in (None, namespace):
            raise ValueError(f"it is not in the namespace {namespace!r}")
        arguments = _arguments(match[4])
        if len({argument.name for argument in arguments} - {""}) < len(arguments):
            raise ValueError("each argument needs a name of its own")
        returns = _arguments(match[5][1:-1] if match[5][0] == "(" else match[5])
    except ValueError as error:
        raise RuntimeError(f"cannot read the schema {text!r}: {error}") from None
    return Schema(f"{namespace}::{match[2]}", match[3] or "", arguments, returns)
