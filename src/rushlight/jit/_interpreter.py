"""Turns TorchScript's statements into instructions for _frames.py. Python never runs the text.

These are the constructs that PyTorch writes. Any other is refused when the file is loaded.
"""

from __future__ import annotations

import ast
import operator
from collections.abc import Callable
from functools import partial
from typing import Any

from .._base.devices import device
from .._core import Tensor
from . import _frames
from ._builtins import CASTS
from ._frames import Block, Function
from ._objects import ScriptClass, ScriptObject, assign, attribute_of
from ._operators import as_of_version, operator_named, takes_tuples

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


def _as_written(constant: Any) -> Any:
    """A trace stores a number in arithmetic as a tensor, but it still promotes as a number."""
    is_number = type(constant) is Tensor and constant.ndim == 0 and constant.itemsize == 8
    return constant.item() if is_number else constant


def _listed(*items: Any) -> list[Any]:
    return list(items)


def _paired(*items: Any) -> dict[Any, Any]:
    return dict(zip(items[::2], items[1::2]))


def _same(value: Any) -> Any:
    return value


def _unpacked(values: Any, count: int) -> Any:
    if len(values) != count:
        raise RuntimeError(f"expected {count} values, but there are {len(values)}")
    return tuple(values)


def _refuse(message: str) -> None:
    raise NotImplementedError(message)


def _with_keywords(function: Callable[..., Any], names: list[Any]) -> Callable[..., Any]:
    cut = -len(names)
    return lambda *values: function(*values[:cut], **dict(zip(names, values[cut:])))


def _is_literal(node: ast.expr) -> bool:
    return isinstance(node.operand if isinstance(node, ast.UnaryOp) else node, ast.Constant)


class _Reader:
    """Each expression is read into the place in the frame that will hold its value."""

    def __init__(self, made: Function) -> None:
        self.made, self.program, self.block = made, made.program, made.body
        self.variables = {name: place for place, name in enumerate(made.names)}
        self.named: set[int] = set()  # the places of the other variables
        self.touched: list[int] = []  # the places that the present statement reads or writes
        self.computed: set[int] = set()  # those that may hold the only reference to a tensor
        self.aliases: dict[str, str] = {}  # short names for the archive's functions
        self.depth = 0  # of the branches around the statement that is being read

    def constant(self, value: Any = None) -> int:
        self.made.rest.append(value)
        return self.made.count + len(self.made.rest) - 1

    def variable(self, name: str) -> int:
        if name not in self.variables:
            self.variables[name] = self.constant()
            self.named.add(self.variables[name])
        return self.variables[name]

    def emit(self, function: Any, *places: int, into: int | None = None) -> int:
        short = slice(places[0], places[0] + 1) if places else slice(0)
        arguments = operator.itemgetter(*places) if len(places) > 1 else operator.itemgetter(short)
        self.block.append((function, arguments, into := self.constant() if into is None else into))
        self.touched += (*places, into)
        self.computed |= set() if function in (attribute_of, _frames.method_named) else {into}
        return into

    def nested(self, read: Callable[[], Any], depth: int = 1) -> tuple[Block, Any]:
        outer, self.block, self.depth = self.block, [], self.depth + depth
        result = read()
        inner, self.block, self.depth = self.block, outer, self.depth - depth
        return inner, result

    def expression(self, node: Any) -> int:
        program = self.program
        match node:
            case ast.Constant(value) if not isinstance(value, bytes):
                return self.constant(value)
            case ast.UnaryOp(ast.USub(), ast.Constant(int(value) | float(value))):
                return self.constant(-value)
            case ast.Name(name) if name in self.variables:
                self.touched.append(self.variables[name])
                return self.variables[name]
            case ast.Name("inf" | "nan") | ast.UnaryOp(ast.USub(), ast.Name("inf")):
                return self.constant(float(ast.unparse(node)))
            case ast.List(items):
                return self.emit(_listed, *map(self.expression, items))
            case ast.Tuple(items):
                return self.emit(lambda *items: items, *map(self.expression, items))
            case ast.Dict(keys, values) if None not in keys:
                return self.emit(
                    _paired, *(self.expression(x) for pair in zip(keys, values) for x in pair)
                )
            case ast.Subscript(owner, key):
                return self.emit(operator.getitem, self.expression(owner), self.expression(key))
            case ast.Attribute(ast.Name("CONSTANTS"), name) if name[1:].isdigit():
                return self.emit(program.constants.__getitem__, self.constant(int(name[1:])))
            case ast.Attribute(owner, name) if (path := dotted(node)).startswith("__torch__."):
                known, scope = program.definitions, dotted(owner)  # which may be an Enum
                return self.emit(lambda: known.get(path) or program.find(scope).constants[name])
            case ast.Attribute(owner, name) | ast.Call(
                ast.Name("getattr"), [owner, ast.Constant(str(name))], []
            ):
                return self.emit(attribute_of, self.expression(owner), self.constant(name))
            case ast.Call(
                ast.Name("annotate"), [ast.Name("int" | "float" | "number" as kind), inner], []
            ):
                return self.emit(CASTS[kind], self.expression(inner))
            case ast.Call(ast.Name("annotate" | "unchecked_cast"), [_, inner], []):
                return self.expression(inner)
            case ast.Call(ast.Name("uninitialized"), [_], []):
                return self.constant()
            case ast.Call(ast.Name("isinstance"), [inner, tested], []):
                return self.emit(_is_of_type, self.expression(inner), self.constant(tested))
            case ast.Call(ast.Attribute(owner, "__new__")) if (path := dotted(owner)).startswith(
                "__torch__."
            ):
                return self.emit(lambda: ScriptObject(program.find(path, ScriptClass)))
            case ast.Call(_, _, keywords) if all(each.arg for each in keywords):
                return self.call(node)
        raise refusal(node, f"the name {node.id!r}" if isinstance(node, ast.Name) else "")

    def call(self, node: ast.Call) -> int:
        path, names = (
            self.aliases.get(dotted(node.func), dotted(node.func)),
            [x.arg for x in node.keywords],
        )
        root, given = path.partition(".")[0], [*node.args, *(each.value for each in node.keywords)]
        function: Any = operator.call
        if root in ("torch", "ops") and root not in self.variables:
            if (function := operator_named(path, len(node.args), names)) is None:
                error = refusal(node, f"the operator {path}")
                if self.depth == 0 and self.made.name == "forward":
                    raise error
                return self.emit(_refuse, self.constant(str(error)))  # it may never be reached
            function = as_of_version(path, self.program.version, function)
            places = [self.operand(path, each, index) for index, each in enumerate(given)]
        elif path in CASTS:
            function, places = CASTS[path], list(map(self.expression, given))
        elif root == "__torch__":
            places = [
                self.emit(self.program.callable_at, self.constant(path)),
                *map(self.expression, given),
            ]
        elif isinstance(node.func, ast.Attribute):
            owner = self.expression(node.func.value)
            method = self.emit(_frames.method_named, owner, self.constant(node.func.attr))
            places = [method, owner, *map(self.expression, given)]
        else:
            raise refusal(node, f"the function {path!r}")
        return self.emit(_with_keywords(function, names) if names else function, *places)

    def operand(self, path: str, node: ast.expr, index: int) -> int:
        if (
            isinstance(node, ast.List)
            and node.elts
            and all(map(_is_literal, node.elts))
            and takes_tuples(path)
        ):
            return self.constant(tuple(ast.literal_eval(node)))
        if index == 1 and path in _ARITHMETIC and dotted(node).startswith("CONSTANTS."):
            return self.emit(_as_written, self.expression(node))
        return self.expression(node)

    def store(self, target: ast.expr, source: int) -> None:
        match target:
            case ast.Name(name):
                is_temporary = source >= self.made.count and source not in self.named
                if is_temporary and self.block and self.block[-1][2] == source:
                    self.block[-1] = (*self.block[-1][:2], place := self.variable(name))
                    self.touched.append(place)
                    self.computed |= {place} if source in self.computed else set()
                    self.computed.discard(source)
                else:
                    self.emit(_same, source, into=self.variable(name))
            case ast.Attribute(owner, name):
                self.emit(assign, self.expression(owner), self.constant(name), source)
            case ast.Tuple(items):
                whole = self.emit(_unpacked, source, self.constant(len(items)))
                for index, item in enumerate(items):
                    self.store(item, self.emit(operator.getitem, whole, self.constant(index)))
            case _:
                raise refusal(target, "this target of an assignment")

    def statements(self, nodes: list[ast.stmt], depth: int = 1) -> Block:
        return self.nested(lambda: list(map(self.statement, nodes)), depth)[0]

    def statement(self, node: ast.stmt) -> None:
        match node:
            case ast.Pass():
                return None
            case ast.Expr(value):
                self.expression(value)
                return None
            case ast.Assign([target], value) | ast.AnnAssign(target, _, value) if value:
                if isinstance(target, ast.Name) and dotted(value).startswith("__torch__."):
                    self.aliases[target.id] = dotted(value)
                return self.store(target, self.expression(value))
            case ast.If(test, body, orelse):
                run = _frames.branch(
                    self.expression(test), self.statements(body), self.statements(orelse)
                )
            case ast.For(ast.Name(name), ast.Call(ast.Name("range"), [count], []), body, []):
                places = self.expression(count), self.variable(name)
                run = _frames.counted_loop(*places, self.statements(body), self.program)
            case ast.While(test, body, []):
                first, place = self.nested(lambda: self.expression(test), 0)
                self.block += first
                run = _frames.conditional_loop(place, self.statements(body) + first, self.program)
            case ast.With([ast.withitem(context, None | ast.Name() as named)], body):
                places = self.expression(context), self.variable(named.id if named else "")
                run = _frames.managed(*places, self.statements(body, 0))
            case _:
                raise refusal(node)
        return self.block.append((run, _frames.whole_frame, self.constant()))


def function_of(definition: ast.FunctionDef, program: Any) -> Function:
    formal = definition.args
    if definition.decorator_list or formal.vararg or formal.kwarg or formal.posonlyargs:
        raise refusal(definition, "a decorator or a starred parameter")
    made = Function(
        definition.name, [each.arg for each in (*formal.args, *formal.kwonlyargs)], program
    )
    reader, defaults = _Reader(made), [*formal.defaults, *formal.kw_defaults]
    for name, default in zip(reversed(made.names), reversed(defaults)):
        if default is not None:
            made.defaults[name] = reader.nested(partial(reader.expression, default))
    *body, last = definition.body
    result = last.value if isinstance(last, ast.Return) else None
    ends: dict[int, int] = {}  # for each place, where in the body its last statement ends
    for node in body if isinstance(last, ast.Return) else definition.body:
        reader.statement(node)
        ends |= dict.fromkeys(reader.touched, len(made.body))
        reader.touched.clear()
    made.result = reader.expression(result or ast.Constant(None))
    freed = (reader.computed & ends.keys()) - set(reader.touched)
    made.body = _frames.freeing(made.body, {place: ends[place] for place in freed})
    return made
