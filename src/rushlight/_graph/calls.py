"""A call of an operator, with its arguments by name, for the writers of files to translate."""

from __future__ import annotations

import functools
import inspect
import operator
from collections.abc import Callable, Container
from typing import Any, NamedTuple

from .._base import late
from .._base.devices import META
from .._core import Method, Op, new_empty
from .._dispatch.registry import OPERATORS
from .._dispatch.signatures import Description
from .._formulas.flags import OPAQUE, Accepts, Form, Kind
from .nodes import Node, map_aggregate, name_of

_SYNONYMS = {"axis": "dim", "keepdims": "keepdim", "x": "input", "a": "input"}
_SYNONYMS |= {"x1": "input", "x2": "other"}
_KEPT_APART = {"nn.functional.unfold": "im2col", "nn.functional.fold": "col2im"}
_REQUIRED = inspect.Parameter.empty
# A file may name no other operator that Python binds, which could reach beyond its tensors.
_STORED = """einsum meshgrid broadcast_tensors atleast_1d atleast_2d atleast_3d block_diag
    cartesian_prod as_tensor Tensor.__rdiv__ Tensor.__reversed__ Tensor.type Tensor.cuda Tensor.new
    Tensor.to_dense Tensor.requires_grad_ Tensor.detach_ _recurrent_layer _masked_score"""
_NEVER_STORED = "frombuffer", "Tensor.apply_", "Tensor.map_", "Tensor.map2_"


class Call(NamedTuple):
    op: Any
    name: str  # the same for the function, the method and the form in place
    arguments: dict[str, Any]  # all of them, in order
    defaults: dict[str, Any]
    writes: bool  # to its first argument

    def given_to(self, rule: Callable[..., Any]) -> dict[str, Any]:
        """The arguments that `rule` names. Any other must have its default."""
        return self.among(_parameters_of(rule))

    def among(self, names: Container[str]) -> dict[str, Any]:
        for name, value in self.arguments.items():
            default = self.defaults.get(name, _REQUIRED)
            if name not in names and value is not default and value != default:
                raise NotImplementedError(f"its argument {name}={value!r}")
        return {name: value for name, value in self.arguments.items() if name in names}


@functools.cache
def _parameters_of(rule: Callable[..., Any]) -> frozenset[str]:
    return frozenset(inspect.signature(rule).parameters)


def is_operator(target: Any) -> bool:
    return type(target) is Op or type(target) is Method


@functools.cache
def operator_name(op: Any) -> str:
    name = _KEPT_APART.get(op.key) or op.key.removeprefix("Tensor.").removeprefix("nn.functional.")
    return name if name.endswith("__") else name.removesuffix("_")


def writes_to_first(target: Any, kwargs: dict[str, Any]) -> bool:
    if not is_operator(target):
        return target is operator.setitem
    name = target.declaration.name
    is_named_so = name[-1] == "_" != name[-2]
    return bool(target.form & Form.AS_IN_PLACE) or is_named_so or kwargs.get("inplace") is True


@functools.cache
def described(op: Any) -> tuple[Description, dict[str, Any]]:
    description = Description(op.declaration)
    return description, {p.name: p.default for p in description.parameters if not p.required}


def _bound(op: Any, args: Any, kwargs: dict[str, Any]) -> dict[str, Any]:
    description, defaults = described(op)
    parameters, last = description.parameters, description.positional - 1
    may_spread = last == bool(op.form & Form.AS_METHOD) and len(args) > last
    if may_spread and parameters[last].accepts == Accepts.INTEGERS:
        args = args if isinstance(args[last], (tuple, list)) else (*args[:last], args[last:])
    if len(args) > last + 1:
        raise TypeError("too many arguments")
    given = dict(
        zip([p.name for p in parameters], args[::-1] if op.form & Form.AS_REFLECTED else args)
    )
    known = {p.name for p in parameters}
    given |= {key if key in known else _SYNONYMS.get(key, key): x for key, x in kwargs.items()}
    if not given.keys() <= known or len(defaults | given) < len(known):
        raise TypeError("other arguments")
    arguments = {}
    for parameter in parameters:
        value = given.get(parameter.name, parameter.default)
        if parameter.accepts == Accepts.DIMS and value is parameter.default is ...:
            value = None
        elif isinstance(value, list) and parameter.accepts != Accepts.ANYTHING:
            value = tuple(value)
        elif parameter.accepts == Accepts.DIMS and not isinstance(value, (tuple, type(None))):
            value = (value,)
        arguments[parameter.name] = value
    return arguments


def _fits(op: Any, arguments: dict[str, Any], example: Callable[[Any], Any]) -> bool:
    for parameter in described(op)[0].parameters:
        value = map_aggregate(arguments[parameter.name], example)
        is_number = parameter.accepts in (Accepts.INTEGER, Accepts.INTEGERS, Accepts.DIMS)
        items = (
            value if isinstance(value, tuple) and parameter.accepts != Accepts.INTEGER else [value]
        )
        if is_number and value is not None and not all(isinstance(x, int) for x in items):
            return False
    return True


def call_of(target: Any, args: Any, kwargs: dict[str, Any], example: Callable[[Any], Any]) -> Call:
    """`example` gives a value of an argument's type, by which overloads are told apart."""
    writes = writes_to_first(target, kwargs)
    if not is_operator(target):
        return Call(target, f"python.{name_of(target)}", {"args": args, **kwargs}, {}, writes)
    if target.declaration.kind == Kind.PLAIN:
        signature = inspect.signature(target.declaration.body)
        (bound := signature.bind(*args, **kwargs)).apply_defaults()
        defaults = {name: each.default for name, each in signature.parameters.items()}
        return Call(target, operator_name(target), dict(bound.arguments), defaults, writes)
    for op in (target, *target.declaration.overloads):
        try:
            arguments = _bound(op, args, kwargs)
        except TypeError:
            continue
        if not target.declaration.overloads or _fits(op, arguments, example):
            writes |= bool(arguments.get("inplace"))
            arguments.update({"inplace": False} if "inplace" in arguments else {})
            return Call(op, operator_name(op), arguments, described(op)[1], writes)
    raise NotImplementedError("this way of giving its arguments")


def expanded(call: Call) -> Any:
    """The result of a composite's body, or of the operator that a front chooses."""
    description, given = described(call.op)[0], call.arguments
    own = {p.name: given[p.name] for p in description.parameters[: description.arity]}
    result = call.op.declaration.body(**own)
    if call.op.declaration.kind != Kind.FRONT:
        return result
    chosen, count = described(result[0])[0].parameters, described(result[0])[0].positional
    named = {parameter.name: value for parameter, value in zip(chosen[count:], result[1 + count :])}
    return result[0](*result[1 : 1 + count], **named)


def example_of(value: Any) -> Any:
    """A number, or a tensor without data, like what a recorded node gave."""
    if not isinstance(value, Node):
        return value
    if (meta := value.meta.get("tensor_meta")) is None:
        return value.meta.get("val")
    return new_empty(meta.shape, meta.dtype, META)


def may_be_stored(op: Any) -> bool:
    """Whether a file may call the operator."""
    if op.key in _NEVER_STORED or op.declaration.forms & OPAQUE:
        return False
    return (op.key[0] != "_" and op.declaration.kind != Kind.PLAIN) or op.key in _STORED.split()


def stored_operator(key: str) -> Any:
    """The operator that a file names, or None."""
    for module in ("nn.functional._recurrent_layers", "linalg", "fft", "signal"):
        if key not in OPERATORS:
            late.imported(module)
    return OPERATORS[key] if key in OPERATORS and may_be_stored(OPERATORS[key]) else None


def each(value: Any, count: int) -> list[Any]:
    """A setting for each of `count` dims."""
    values = list(value) if isinstance(value, (tuple, list)) else [value]
    return values * count if len(values) == 1 else values
