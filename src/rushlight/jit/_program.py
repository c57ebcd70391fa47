"""The classes and functions in an archive's source files."""

from __future__ import annotations

import ast
import collections
import contextlib
import textwrap
import warnings
from typing import Any

from ._frames import Function
from ._interpreter import dotted, function_of, refusal
from ._objects import ScriptClass, ScriptObject

_KINDS = ("", "Module", "NamedTuple", "Enum", "Interface", "ModuleInterface")


class Program:
    """`sources` are the files' texts, by path under `code/`."""

    def __init__(self, sources: dict[str, bytes], version: int) -> None:
        self.sources, self.version, self.constants = sources, version, list[Any]()
        self.definitions: dict[str, Any] = {}
        self.steps_left: int | None = None  # calls and turns of loops, while there is a limit
        for file, text in sources.items():
            with warnings.catch_warnings(action="ignore"):
                nodes = ast.parse(text, file).body
            lines = text.decode().split("\n")
            for node in nodes:
                path = f"{file.removesuffix('.py').replace('/', '.')}.{getattr(node, 'name', '')}"
                if isinstance(node, ast.FunctionDef):
                    self.definitions[path] = function_of(node, self)
                elif isinstance(node, ast.ClassDef):
                    self.definitions[path] = self._class(path, node, lines)
                elif not (
                    isinstance(node, ast.Assign) and dotted(node.targets[0]) == "op_version_set"
                ):
                    raise refusal(node)

    def __deepcopy__(self, memo: object) -> Program:
        return self

    def spend(self) -> None:
        if self.steps_left is not None:
            self.steps_left -= 1
            if self.steps_left < 0:
                raise RuntimeError("the archive's __setstate__ methods take too many steps")

    def find(self, path: str, kind: type = object) -> Any:
        if (found := self.definitions.get(path)) is None or not isinstance(found, kind):
            raise RuntimeError(f"the archive uses {path}, which it does not define as such")
        return found

    def callable_at(self, path: str) -> Any:
        found = self.find(path)
        return found.run if type(found) is Function else found.tuple_class

    def _class(self, path: str, node: ast.ClassDef, lines: list[str]) -> ScriptClass:
        made = ScriptClass(path, " ".join(map(dotted, node.bases)))
        if made.kind not in _KINDS or node.decorator_list or node.keywords:
            raise refusal(ast.Name(node.name), f"a class derived from {made.kind!r}")
        for part in node.body:
            match part:
                case ast.FunctionDef(name):
                    made.methods[name] = function_of(part, self).run
                    source = lines[part.lineno - 1 : part.end_lineno]
                    made.sources[name] = textwrap.dedent("\n".join(source)) + "\n"
                case ast.AnnAssign(ast.Name(name), kind, value) if (
                    value is None or made.kind == "NamedTuple"
                ):
                    made.types[name] = ast.unparse(kind)
                case ast.Assign(
                    [ast.Subscript(ast.Name("__annotations__"), ast.Constant(str(name)))], kind
                ):
                    made.types[name] = ast.unparse(kind)
                case ast.Assign([ast.Name(name)], value) if made.kind == "Enum":
                    made.constants[name] = ScriptObject(
                        made, name=name, value=ast.literal_eval(value)
                    )
                case ast.Assign([ast.Name("__parameters__" | "__buffers__" as name)], value):
                    made.constants[name] = frozenset(ast.literal_eval(value))
                case ast.AnnAssign(ast.Name(name), _, value) if value:
                    with contextlib.suppress(ValueError):  # methods hold their own copy
                        made.constants[name] = ast.literal_eval(value)
                case ast.Assign([ast.Name("__annotations__")], _) | ast.Pass():
                    pass
                case _:
                    raise refusal(part)
        if made.kind == "NamedTuple":
            made.tuple_class = collections.namedtuple(node.name, made.types, rename=True)  # type: ignore[misc]
        return made
