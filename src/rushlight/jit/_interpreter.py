"""Runs TorchScript's statements, as closures over a list of variables. Python never runs the text.

These are the constructs that PyTorch writes. Any other is refused when the file is loaded.
"""

from __future__ import annotations

import ast
import operator
from collections.abc import Callable
from typing import Any

from .._base.devices import device
from .._core import Tensor
from ._builtins import CASTS
from ._objects import ScriptObject, assign, attribute_of, method_of
from ._operators import as_of_version, operator_named

Frame = list[Any]
Step = Callable[[Frame], Any]
_REQUIRED = object()
_ARITHMETIC = {f"torch.{name}" for name in ("add", "sub", "rsub", "mul", "div", "floor_divide")}
_TYPES: dict[str, Any] = {
    "Tensor": Tensor,
    "List": list,
    "Tuple": tuple,
    "Dict": dict,
    "Device": device,
}
_TYPES |= {kind.__name__: kind for kind in (int, float, bool, str, list, tuple, dict, type(None))}


def refusal(node: Any, what: str = "") -> NotImplementedError:
    what = what or f"the construct {type(node).__name__}"
    return NotImplementedError(
        f"the archive uses {what}, which is not run: {ast.unparse(node):.100}"
    )


def dotted(node: ast.AST) -> str:
    """The text of `a.b.c`, or "" for another expression."""
    if isinstance(node, ast.Attribute):
        return (owner := dotted(node.value)) and f"{owner}.{node.attr}"
    return node.id if isinstance(node, ast.Name) else ""


def _is_of_type(value: Any, kind: ast.expr) -> bool:
    if isinstance(kind, ast.Tuple):
        return any(_is_of_type(value, each) for each in kind.elts)
    if not isinstance(kind, ast.Subscript):
        path = getattr(getattr(value, "_script_class", None), "path", None)
        is_bool_for_int = type(value) is bool and dotted(kind) == "int"
        return path == dotted(kind) or (
            isinstance(value, _TYPES.get(dotted(kind), ())) and not is_bool_for_int
        )
    if (name := dotted(kind.value)) in ("Optional", "Union"):
        return (value is None and name == "Optional") or _is_of_type(value, kind.slice)
    parts = getattr(kind.slice, "elts", [kind.slice])
    if not isinstance(value, _TYPES.get(name, ())):
        return False
    if name == "Tuple":
        return len(value) == len(parts) and all(map(_is_of_type, value, parts))
    return all(_is_of_type(x, parts[-1]) for x in (value.values() if name == "Dict" else value))


def _applying(function: Callable[..., Any], args: list[Step], named: dict[str, Step]) -> Step:
    if named:
        return lambda f: function(*[x(f) for x in args], **{k: x(f) for k, x in named.items()})
    match args:
        case [a]:
            return lambda f: function(a(f))
        case [a, b]:
            return lambda f: function(a(f), b(f))
        case [a, b, c]:
            return lambda f: function(a(f), b(f), c(f))
    return lambda f: function(*[x(f) for x in args])


def _as_written(constant: Any) -> Any:
    """A trace stores a number in arithmetic as a tensor, but it still promotes as a number."""
    is_number = type(constant) is Tensor and constant.ndim == 0 and constant.itemsize == 8
    return constant.item() if is_number else constant


def _call_method(owner: Any, name: str, /, *args: Any, **kwargs: Any) -> Any:
    if name == "tolist" and isinstance(owner, Tensor):
        return owner.tolist()
    return method_of(owner, name)(owner, *args, **kwargs)


class Function:
    """A function or method of an archive."""

    def __init__(self, definition: ast.FunctionDef, program: Any) -> None:
        self.name, self.program, formal = definition.name, program, definition.args
        if definition.decorator_list or formal.vararg or formal.kwarg or formal.posonlyargs:
            raise refusal(definition, "a decorator or a starred parameter")
        self.names = [each.arg for each in (*formal.args, *formal.kwonlyargs)]
        self.template: Frame = [_REQUIRED] * len(self.names)  # the variables, and the literals
        self.slots = {name: place for place, name in enumerate(self.names)}
        self.aliases: dict[str, str] = {}  # short names for the archive's functions
        self.depth = 0  # of the branches around the statement that is being read
        given = [None] * (len(formal.args) - len(formal.defaults)) + formal.defaults
        self.defaults: list[Any] = [
            each and self.expression(each) for each in (*given, *formal.kw_defaults)
        ]
        *body, last = definition.body
        self.body = self.block(body if isinstance(last, ast.Return) else definition.body)
        self.result = self.expression(
            getattr(last, "value", None)
            if isinstance(last, ast.Return) and last.value
            else ast.Constant(None)
        )

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        self.program.spend()
        frame = self.template.copy()
        frame[: len(args)] = args
        if kwargs or len(args) != len(self.names):
            self._bind(frame, len(args), kwargs)
        for step in self.body:
            step(frame)
        return self.result(frame)

    def _bind(self, frame: Frame, count: int, kwargs: dict[str, Any]) -> None:
        if count > len(self.names) or not kwargs.keys() <= set(self.names[count:]):
            raise RuntimeError(
                f"{self.name}() takes {self.names}, not {count} arguments and {list(kwargs)}"
            )
        for place, name in list(enumerate(self.names))[count:]:
            if name not in kwargs and not self.defaults[place]:
                raise RuntimeError(f"{self.name}() is missing its argument {name!r}")
            frame[place] = kwargs[name] if name in kwargs else self.defaults[place](frame)

    def slot(self, value: Any = None) -> int:
        self.template.append(value)
        return len(self.template) - 1

    def constant(self, value: Any) -> Step:
        return operator.itemgetter(self.slot(value))

    def expression(self, node: Any) -> Step:
        match node:
            case ast.Constant(value) if not isinstance(value, bytes):
                return self.constant(value)
            case ast.UnaryOp(ast.USub(), ast.Constant(int(value) | float(value))):
                return self.constant(-value)
            case ast.Name(name) if name in self.slots:
                return operator.itemgetter(self.slots[name])
            case ast.Name("inf" | "nan" as name):
                return self.constant(float(name))
            case ast.UnaryOp(ast.USub(), ast.Name("inf")):
                return self.constant(float("-inf"))
            case ast.List(items) | ast.Tuple(items):
                parts = list(map(self.expression, items))
                if isinstance(node, ast.Tuple):
                    return lambda f: tuple([part(f) for part in parts])
                return lambda f: [part(f) for part in parts]
            case ast.Dict(keys, values) if None not in keys:
                pairs = list(zip(map(self.expression, keys), map(self.expression, values)))
                return lambda f: {key(f): value(f) for key, value in pairs}
            case ast.Subscript(owner, key):
                return _applying(
                    operator.getitem, [self.expression(owner), self.expression(key)], {}
                )
            case ast.Attribute(ast.Name("CONSTANTS"), name) if name[1:].isdigit():
                constants, place = self.program.constants, int(name[1:])
                return lambda f: constants[place]
            case ast.Attribute(owner, name) if (path := dotted(node)).startswith("__torch__."):
                known, scope = self.program.definitions, dotted(owner)  # it may be an Enum
                return lambda f: known.get(path) or self.program.find(scope).constants[name]
            case ast.Attribute(owner, name) | ast.Call(
                ast.Name("getattr"), [owner, ast.Constant(str(name))], []
            ):
                source = self.expression(owner)
                return lambda f: attribute_of(source(f), name)
            case ast.Call():
                return self.call(node)
        raise refusal(node, f"the name {node.id!r}" if isinstance(node, ast.Name) else "")

    def call(self, node: ast.Call) -> Step:
        path, program = self.aliases.get(dotted(node.func), dotted(node.func)), self.program
        match path, node.args:
            case "annotate", [ast.Name("int" | "float" | "number" as kind), value]:
                return _applying(CASTS[kind], [self.expression(value)], {})
            case "annotate" | "unchecked_cast", [_, value]:
                return self.expression(value)
            case "uninitialized", [_]:
                return self.constant(None)
            case "isinstance", [value, kind]:
                return _applying(_is_of_type, [self.expression(value), self.constant(kind)], {})
            case _, [_] if path.startswith("__torch__.") and path.endswith(".__new__"):
                return lambda f: ScriptObject(program.find(path.removesuffix(".__new__")))
        if any(each.arg is None for each in node.keywords):
            raise refusal(node, "a starred argument")
        root = path.partition(".")[0]
        function: Any
        if root in ("torch", "ops") and root not in self.slots:
            function = operator_named(
                path, len(node.args), [str(each.arg) for each in node.keywords]
            )
            function = as_of_version(path, program.version, function)
            if function is None and self.depth == 0 and self.name == "forward":
                raise refusal(node, f"the operator {path}")
            function = function or _refusing(refusal(node, f"the operator {path}"))
        elif path in CASTS:
            function = CASTS[path]
        elif root == "__torch__":
            function = _finding(program, path)
        elif not isinstance(node.func, ast.Attribute):
            raise refusal(node, f"the function {path!r}")
        else:
            function = None
        args = list(map(self.expression, node.args))
        if path in _ARITHMETIC and len(args) > 1 and dotted(node.args[1]).startswith("CONSTANTS."):
            args[1] = _applying(_as_written, args[1:2], {})
        named = {str(each.arg): self.expression(each.value) for each in node.keywords}
        if function is None and isinstance(node.func, ast.Attribute):
            function, args = (
                _call_method,
                [self.expression(node.func.value), self.constant(node.func.attr), *args],
            )
        return _applying(function, args, named)

    def target(self, node: ast.expr) -> Callable[[Frame, Any], None]:
        match node:
            case ast.Name(name):
                place = self.variable(name)
                return lambda f, value: f.__setitem__(place, value)
            case ast.Attribute(owner, name):
                source = self.expression(owner)
                return lambda f, value: assign(source(f), name, value)
            case ast.Tuple(items):
                targets = list(map(self.target, items))

                def unpack(f: Frame, values: Any) -> None:
                    if len(values) != len(targets):
                        raise RuntimeError(
                            f"expected {len(targets)} values, but there are {len(values)}"
                        )
                    for target, value in zip(targets, values):
                        target(f, value)

                return unpack
        raise refusal(node, "this target of an assignment")

    def variable(self, name: str) -> int:
        if name not in self.slots:
            self.slots[name] = self.slot()
        return self.slots[name]

    def block(self, nodes: list[ast.stmt], is_branch: bool = False) -> list[Step]:
        self.depth += is_branch
        steps = [self.statement(node) for node in nodes if not isinstance(node, ast.Pass)]
        self.depth -= is_branch
        return steps

    def statement(self, node: ast.stmt) -> Step:
        spend = self.program.spend
        match node:
            case ast.Assign([ast.Name(name)], value) if dotted(value).startswith("__torch__."):
                self.aliases[name] = dotted(value)
                source, place = self.expression(value), self.variable(name)
                return lambda f: f.__setitem__(place, source(f))
            case ast.Expr(value):
                return self.expression(value)
            case ast.Assign([ast.Name(name)], value) | ast.AnnAssign(ast.Name(name), _, value) if (
                value
            ):
                source, place = self.expression(value), self.variable(name)

                def run(f: Frame) -> None:
                    f[place] = source(f)

            case ast.Assign([target], value):
                source, store = self.expression(value), self.target(target)
                return lambda f: store(f, source(f))
            case ast.If(test, body, orelse):
                source = self.expression(test)
                steps, otherwise = self.block(body, True), self.block(orelse, True)

                def run(f: Frame) -> None:
                    for step in steps if source(f) else otherwise:
                        step(f)

            case ast.For(ast.Name(name), ast.Call(ast.Name("range"), [count], []), body, []):
                source, place = self.expression(count), self.variable(name)
                steps = self.block(body, True)

                def run(f: Frame) -> None:
                    for index in range(source(f)):
                        f[place] = index
                        spend()
                        for step in steps:
                            step(f)

            case ast.While(test, body, []):
                source, steps = self.expression(test), self.block(body, True)

                def run(f: Frame) -> None:
                    while source(f):
                        spend()
                        for step in steps:
                            step(f)

            case ast.With([ast.withitem(context, named)], body):
                source, store = self.expression(context), self.target(named or ast.Name("_"))
                steps = self.block(body)

                def run(f: Frame) -> None:
                    store(f, _call_method(manager := source(f), "__enter__"))
                    try:
                        for step in steps:
                            step(f)
                    finally:
                        _call_method(manager, "__exit__", None, None, None)

            case _:
                raise refusal(node)
        return run


def _refusing(error: Exception) -> Callable[..., Any]:
    """For an operator in a branch, which may never be taken."""

    def refuse(*args: Any, **kwargs: Any) -> None:
        raise type(error)(*error.args)

    return refuse


def _finding(program: Any, path: str) -> Callable[..., Any]:
    def call(*args: Any, **kwargs: Any) -> Any:
        found = program.find(path)
        function = found if isinstance(found, Function) else found.tuple_class
        return function(*args, **kwargs)

    return call
