"""Python source for a graph. Text from the graph appears only as a literal or a clean name."""

from __future__ import annotations

import builtins
import math
import operator
import sys
from typing import Any, NamedTuple

from .._base.devices import device
from .._base.dtypes import dtype
from .._base.layouts import layout, memory_format
from .._core import Method, Tensor
from .names import Names, is_identifier
from .nodes import Node, name_of, path_of

_BINARY = """add + sub - mul * truediv / floordiv // mod % pow ** matmul @ lshift << rshift >>
    and_ & or_ | xor ^ eq == ne != lt < le <= gt > ge >="""
SYMBOLS = dict(zip(_BINARY.split()[::2], _BINARY.split()[1::2]))
_FORMATS = {getattr(operator, name): f"{{}} {symbol} {{}}" for name, symbol in SYMBOLS.items()}
_FORMATS |= {operator.neg: "-{}", operator.pos: "+{}", operator.invert: "~{}"}
_FORMATS |= {operator.getitem: "{}[{}]"}


class PythonCode(NamedTuple):
    src: str
    globals: dict[str, Any]


def _attribute(owner: str, name: str) -> str:
    return f"{owner}.{name}" if is_identifier(name) else f"getattr({owner}, {_quoted(name)})"


def _quoted(text: str) -> str:
    return f'"{text}"' if text.isascii() and text.isalnum() else str.__repr__(text)


class _Writer:
    def __init__(self, nodes: list[Node], root: str) -> None:
        self.root, self.names = root, Names()
        self.names.taken.add(root)
        self.locals = {node: self.names.fresh(node.name) for node in nodes}
        self.globals = {"torch": sys.modules["rushlight"], "operator": operator, "math": math}
        self.known: dict[int, str] = {}

    def global_for(self, value: Any) -> str:
        """Its public path if it has one, and otherwise a name of its own."""
        if id(value) not in self.known:
            root, *steps = (path_of(value) if callable(value) else "").split(".")
            found = builtins if root == "builtins" else self.globals.get(root)
            for step in steps:
                found = getattr(found, step, None) if is_identifier(step) else None
            name = ".".join([root, *steps]).removeprefix("builtins.")
            if found is not value:
                name = self.names.fresh(name_of(value) if callable(value) else "constant")
                self.globals[name] = value
            self.known[id(value)] = name
        return self.known[id(value)]

    def text(self, value: Any) -> str:
        kind = type(value)
        if isinstance(value, Node):
            if value not in self.locals:
                raise RuntimeError(f"the node {value} is used, but is not in the graph")
            return self.locals[value]
        if kind is float and not math.isfinite(value):
            return f"float('{value}')"
        if kind in (int, float, bool, str, type(None), type(...), dtype, layout, memory_format):
            return repr(value)
        if kind is device:
            return f"torch.device({str(value)!r})"
        if kind is slice:
            return f"slice({self.listed((value.start, value.stop, value.step))})"
        if kind is dict:
            return (
                "{" + ", ".join(f"{self.text(k)}: {self.text(v)}" for k, v in value.items()) + "}"
            )
        if kind is list:
            return f"[{self.listed(value)}]"
        if kind is tuple:
            return f"({self.listed(value)}{',' * (len(value) == 1)})"
        if isinstance(value, tuple):
            return f"{self.global_for(kind)}({self.listed(value)})"
        return self.global_for(value)

    def operand(self, value: Any) -> str:
        text = self.text(value)
        return f"({text})" if text[0] == "-" else text

    def listed(self, args: Any, kwargs: Any = None) -> str:
        named = [
            f"{key} = {self.text(value)}" if is_identifier(key) else f"**{self.text({key: value})}"
            for key, value in (kwargs or {}).items()
        ]
        return ", ".join([*map(self.text, args), *named])

    def expression(self, node: Node) -> str:
        target, args, kwargs = node.target, node.args, node.kwargs
        if node.op in ("get_attr", "call_module"):
            owner = self.root
            for step in target.split("."):
                owner = _attribute(owner, step)
            return owner if node.op == "get_attr" else f"{owner}({self.listed(args, kwargs)})"
        has_owner = bool(args) and isinstance(args[0], Node)
        is_method = type(target) is Method and getattr(Tensor, target.__name__) is target
        if node.op == "call_method" or (is_method and has_owner):
            owner = self.text(args[0]) if has_owner else f"({self.text(args[0])})"
            return f"{_attribute(owner, name_of(target))}({self.listed(args[1:], kwargs)})"
        if target is getattr and has_owner and len(args) == 2 and type(args[1]) is str:
            return _attribute(self.text(args[0]), args[1])
        template = _FORMATS.get(target, "") if type(target) is type(len) else ""
        if template and template.count("{}") == len(args) and not kwargs:
            return template.format(self.operand(args[0]), *map(self.text, args[1:]))
        return f"{self.global_for(target)}({self.listed(args, kwargs)})"

    def parameter(self, node: Node) -> tuple[str, str]:
        """Its text in the signature, and any line that gives it the node's name."""
        name = node.target.lstrip("*")
        stars, own = node.target.removesuffix(name)[:2], self.locals[node]
        is_free = name not in self.names.taken and name not in self.globals
        if not (is_identifier(name) and is_free and name != self.root):
            name = own
        self.names.taken.add(name)
        default = f" = {self.text(node.args[0])}" if node.args else ""
        return stars + name + default, f"{own} = {name}" * (name != own)


def last_uses(nodes: list[Node]) -> dict[Node, list[Node]]:
    """For each node, the values that are not needed after it."""
    seen: set[Node] = set()
    found = {}
    for node in reversed(nodes):
        found[node] = [source for source in node._inputs if source not in seen]
        seen.update(node._inputs)
    return found


def python_code(nodes: list[Node], root: str) -> PythonCode:
    writer, freed = _Writer(nodes, root), last_uses(nodes)
    parameters, lines, has_default = [root], [], False
    for node in nodes:
        if node.op == "placeholder":
            parameter, line = writer.parameter(node)
            is_starred = any(each[0] == "*" for each in (*parameters, parameter))
            parameters += ["*"] * (has_default and not node.args and not is_starred) + [parameter]
            lines += [line] * bool(line)
            has_default |= bool(node.args)
        elif node.op == "output":
            lines.append(f"return {writer.text(node.args[0])}")
        else:
            line = f"{writer.locals[node]} = {writer.expression(node)}"
            dead = [writer.locals[each] for each in (*freed[node], *[node] * (not node.users))]
            lines.append(f"{line};  {' = '.join(dead)} = None" if dead else line)
    body = "".join(f"    {line}\n" for line in lines or ["pass"])
    return PythonCode(f"def forward({', '.join(parameters)}):\n{body}", writer.globals)


def compiled(code: PythonCode) -> Any:
    """The function that python_code() wrote."""
    namespace = dict(code.globals)
    exec(compile(code.src, "<graph>", "exec"), namespace)
    return namespace["forward"]
