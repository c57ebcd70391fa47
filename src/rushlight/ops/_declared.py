"""Overloads made from declarations: `ops.aten`, and `ops.rushlight` for what aten lacks."""

from __future__ import annotations

import ast
import contextlib
import functools
import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from .._base import late
from .._core import Op
from .._dispatch.declare import in_form
from .._dispatch.registry import OPERATORS
from .._dispatch.signatures import Description, Parameter
from .._formulas.flags import FACTORY, IN_PLACE, WRITES, Accepts, Form, Kind
from ._aten_functions import WRITTEN, foreach_overloads
from ._aten_names import OVERLOADS, RESULTS, TAKE_NUMBERS
from ._overloads import Namespace, OpOverload
from ._schemas import REQUIRED, AliasInfo, Argument, Schema

_TYPES = {
    **dict.fromkeys((Accepts.TENSOR, Accepts.TENSOR_OR_NUMBER, Accepts.MASK), "Tensor"),
    Accepts.NUMBER: "Scalar",
    Accepts.INTEGER: "int",
    Accepts.FLOAT: "float",
    Accepts.INTEGERS: "int[]",
    Accepts.DIMS: "int[1]",
    Accepts.TENSORS: "Tensor[]",
    Accepts.OPTIONAL_TENSORS: "Tensor?[]",
    Accepts.ANYTHING: "Any",
}
_CLASSES = {
    **{name: name for name in ("bool", "str", "Generator")},
    "dtype": "ScalarType",
    "device": "Device",
    "layout": "Layout",
    "memory_format": "MemoryFormat",
}


def _argument(parameter: Parameter, is_keyword: bool) -> Argument:
    class_name = getattr(parameter.type, "__name__", "")
    type = _TYPES.get(parameter.accepts) or _CLASSES.get(class_name, "Any")
    name = "self" if parameter.name == "input" else parameter.name
    default = REQUIRED if parameter.required else parameter.default
    return Argument(name, type + "?" * parameter.optional, default, is_keyword)


def _change(arguments: dict[str, Argument], change: str) -> None:
    """The notation is explained in _aten_names.py."""
    mark, name, type, new = re.findall(r"([-*+]?)(\w+):?([^=]*)=?(.*)", change)[0]
    if mark == "-":
        del arguments[name]
    elif mark == "*":
        arguments[name] = replace(arguments.pop(name), kwarg_only=True)
    elif mark == "+":
        arguments[name].kwarg_only = False
    elif type:
        default = ast.literal_eval(new) if new else None if type[-1] == "?" else REQUIRED
        arguments[name] = replace(arguments[name], type=type, default=default)
    else:
        arguments[name].name = new


class Declared(OpOverload):
    """An overload whose arguments are some of an operator's parameters, and perhaps its `out`."""

    def __init__(
        self, name: str, overload: str, op: Op, changes: Sequence[str] = (), has_out: bool = False
    ) -> None:
        declaration, description = op.declaration, Description(op.declaration)
        self._op, self._description, self._has_out = op, description, has_out
        self._parameters = description.parameters[: description.arity]
        found = {
            p.name: _argument(p, i >= description.positional)
            for i, p in enumerate(self._parameters)
        }
        is_aten, plain_name = name.startswith("aten"), name.partition("::")[2].rstrip("_")
        if is_aten and declaration.forms & FACTORY:
            found["layout"] = Argument("layout", "Layout?", None)
            found["pin_memory"] = Argument("pin_memory", "bool?", None)
            last = ("dtype", "layout", "device", "pin_memory", "memory_format")
            changes = [*changes, *(f"*{each}" for each in last if each in found)]
        for change in changes:
            _change(found, change)
        for parameter in self._parameters * (plain_name in TAKE_NUMBERS or not is_aten):
            if parameter.accepts == Accepts.TENSOR_OR_NUMBER and parameter.name in found:
                found[parameter.name].takes_numbers = "Tensor" in found[parameter.name].type
        self._sources, arguments = list(found), list(found.values())
        for argument in arguments:
            with contextlib.suppress(TypeError):
                argument.default = argument.accept(argument.default)

        fields = declaration.returns or ("",) * declaration.outputs
        returns = [Argument(field, "Tensor") for field in fields]
        for types, names in RESULTS.items():
            if plain_name in names.split():
                returns = [Argument("", type) for type in types.split()]
        if has_out:
            arguments += [Argument(field or "out", "Tensor", REQUIRED, True) for field in fields]
        if has_out or op.form & Form.AS_IN_PLACE or name[-1] == "_" or declaration.forms & WRITES:
            targets = arguments[-len(returns) :] if has_out else arguments
            for label, target, result in zip("abcdefgh", targets, returns):
                target.alias_info = result.alias_info = AliasInfo(label, True)
        elif declaration.kind == Kind.VIEW or plain_name in _COMPOSITE_VIEWS:
            arguments[0].alias_info = returns[0].alias_info = AliasInfo("a", False)
        overload = "" if overload == "default" else overload
        super().__init__(Schema(name, overload, arguments, returns), self._call_operator)

    def _call_operator(self, values: list[Any]) -> Any:
        given, count = dict(zip(self._sources, values)), self._description.positional
        args = [given.pop(p.name, p.default) for p in self._parameters[:count]]
        if outs := values[len(self._sources) :]:
            given["out"] = outs[0] if len(outs) == 1 else tuple(outs)
        result = self._op(*args, **given)
        if not isinstance(result, tuple):
            return result
        return list(result) if self._schema.returns[0].type[-1] == "]" else tuple(result)

    def values_for(self, arguments: Sequence[Any]) -> list[Any] | None:
        """This overload's values for a call of its operator, or None if it cannot say that call."""
        given = {parameter.name: value for parameter, value in zip(self._parameters, arguments)}
        lacking = [p for p in self._parameters if p.name not in self._sources]
        if self._has_out or any(given[p.name] is not p.default for p in lacking):
            return None
        values = []
        for source, argument in zip(self._sources, self._schema.arguments):
            value = given.get(source, argument.default)
            if argument.type.rstrip("?") == "int" and isinstance(value, tuple) and len(value) == 1:
                value = value[0]
            try:
                values.append(argument.accept(value))
            except TypeError:
                return None
        return values


_COMPOSITE_VIEWS = {"detach", "view_as_real", "real", "imag", "flatten", "view_as", "expand_as"}
_OVERLOAD = r"(\w+)(?:@([\w{}]+))?(?:\(([^)]*)\))?(?:>(\w+))?"
# By aten's name: the key, if it has to be said, and the overloads.
ROWS = {
    entry.partition("@")[0]: (entry.partition("@")[2], overloads)
    for overloads, entries in OVERLOADS.items()
    for entry in entries.split()
}


def _operator_named(name: str) -> Op:
    module, _, rest = name.partition("_")
    if module in ("linalg", "fft", "special"):
        late.imported(module)
        return OPERATORS[f"{module}.{rest}"]
    for module in ("_ops", "nn.functional", "linalg"):
        late.imported(module)
        for key in (name, f"Tensor.{name}", f"nn.functional.{name}"):
            if key in OPERATORS:
                return OPERATORS[key]
    raise KeyError(name)


def _aten_overloads(name: str) -> list[OpOverload]:
    if name.startswith("_foreach_"):
        return foreach_overloads(name)
    plain, found = name.removesuffix("_"), list[OpOverload]()
    writes = False
    if plain != name and plain in ROWS and plain[-1] != "_" and "@" not in ROWS[plain][1]:
        writes = bool(_operator_named(ROWS[plain][0] or plain).declaration.forms & IN_PLACE)
    key, overloads = ROWS.get(name) or ROWS.get(plain if writes else "", ("", ""))
    for overload, own_key, changes, out in re.findall(_OVERLOAD, overloads):
        if writes and re.search(r"\b(input|x):Scalar", changes):
            continue
        op = _operator_named(own_key.format(name) or key or (plain if writes else name))
        op = in_form(op, Form.AS_IN_PLACE if writes else Form.AS_FUNCTION)
        found.append(Declared(f"aten::{name}", overload, op, changes.split()))
        if out and not writes:
            found.append(Declared(f"aten::{name}", out, op, changes.split(), has_out=True))
    return found + WRITTEN.get(name, []) or late.inert_overloads(name)


def name_of(key: str) -> str:
    return key.removeprefix("Tensor.").removeprefix("nn.functional.").replace(".", "_")


def _own_overloads(name: str) -> list[OpOverload]:
    for suffix, form in (("", Form.AS_FUNCTION), ("_", Form.AS_IN_PLACE)):
        for key, op in list(OPERATORS.items()):
            kinds = Kind.POINTWISE if suffix else Kind.VIEW
            if op.declaration.kind <= kinds and name_of(key) + suffix == name:
                return [Declared(f"rushlight::{name}", "default", in_form(op, form))]
    return []


aten, rushlight = Namespace("aten", _aten_overloads), Namespace("rushlight", _own_overloads)


@functools.cache
def overloads_of(op: Op) -> list[Declared]:
    """Those that call `op` itself: aten's, and last the one that can say every call."""
    suffix = "_" * bool(op.form & Form.AS_IN_PLACE and not op.declaration.forms & WRITES)
    names = {name_of(op.key), op.declaration.name}
    names |= {name for name, (key, _) in ROWS.items() if key == op.key}
    found = [
        overload
        for name in sorted(names)
        if (packet := getattr(aten, name + suffix, None))
        for overload in packet.op_overloads()
        if isinstance(overload, Declared) and overload._op.declaration is op.declaration
    ]
    return [*found, getattr(rushlight, name_of(op.key) + suffix).default]
