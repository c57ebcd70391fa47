"""A recorded graph as a method in TorchScript."""

from __future__ import annotations

import math
import operator
from typing import Any

from .._base.devices import device
from .._base.trees import TreeSpec
from .._core import Tensor
from .._graph import steps
from .._graph.calls import call_of, example_of
from .._graph.capture import Capture
from .._graph.indexing import subscript_steps
from .._graph.names import Names, is_identifier
from .._graph.nodes import Node, name_of
from . import _rules  # noqa: F401 - it adds to the spellings
from ._codes import CODES
from ._spellings import Code, spelled

_RENAMED = {"truediv": "div", "mod": "remainder", "sym_size": "size", "sym_stride": "stride"}
_RENAMED |= {
    name: f"__{name.rstrip('_')}__" for name in ("and_", "or_", "xor", "not_", "lshift", "rshift")
}
_TYPES = {bool: "bool", int: "int", float: "float", str: "str", type(None): "NoneType"}


def quoted(text: str) -> str:
    if not text.isprintable():
        raise NotImplementedError(f"TorchScript cannot hold the text {text!r}")
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"') + '"'


def member(owner: str, name: str) -> str:
    return f"{owner}.{name}" if is_identifier(name) else f"getattr({owner}, {quoted(name)})"


class _Method:
    """The rules of _spellings.py write through this."""

    def __init__(self, constants: list[Tensor]) -> None:
        self.constants, self.lines = constants, list[str]()
        self.values: dict[Node, str] = {}
        self.node: Node

    def text(self, value: Any) -> str:
        if isinstance(value, Node):
            return self.values[value]
        if isinstance(value, Tensor):
            self.constants.append(value)
            return f"CONSTANTS.c{len(self.constants) - 1}"
        if isinstance(value, (tuple, list)):
            return f"[{', '.join(map(self.text, value))}]" if value else "annotate(List[int], [])"
        if isinstance(value, str):
            return value if type(value) is Code else quoted(value)
        if isinstance(value, device):
            return f"torch.device({quoted(str(value))})"
        if isinstance(value, float) and not math.isfinite(value):
            return f'float("{value}")'
        if type(value) in _TYPES:
            return repr(value)
        if value not in CODES:
            raise NotImplementedError(f"the argument {value!r:.60}")
        return str(CODES[value])

    def let(self, expression: str) -> Code:
        self.lines.append(f"_{len(self.lines)} = {expression}")
        return Code(f"_{len(self.lines) - 1}")

    def call(self, name: str, /, *args: Any, **kwargs: Any) -> Code:
        named = [f"{key}={self.text(value)}" for key, value in kwargs.items() if value is not None]
        function = name if "." in name or name in ("int", "float", "bool") else f"torch.{name}"
        return self.let(f"{function}({', '.join([*map(self.text, args), *named])})")

    def as_tensor(self, value: Any, like: Node) -> Any:
        if isinstance(example_of(value), Tensor):
            return value
        return self.call("full", [], value, dtype=like.meta["tensor_meta"].dtype)

    def _subscripted(self, input: Node, key: Any) -> tuple[Any, Any]:
        views, indices = subscript_steps(key, len(input.meta["tensor_meta"].shape))
        viewed: Any = input
        for name, dim, *settings in views:
            numbers = [
                self.call("int", x) if isinstance(example_of(x), Tensor) else x for x in settings
            ]
            viewed = self.call(name, viewed, dim, *numbers)
        indices = [self.call("tensor", x) if isinstance(x, (list, tuple)) else x for x in indices]
        return viewed, indices and Code(f"annotate(List[Optional[Tensor]], {self.text(indices)})")

    def _step(self, target: Any, *args: Any) -> Any:
        if target is operator.getitem and "tensor_meta" not in args[0].meta:
            parts = self.values[args[0]]
            return parts[args[1]] if isinstance(parts, tuple) else self.let(f"({parts})[{args[1]}]")
        if target is operator.getitem:
            viewed, indices = self._subscripted(*args)
            return self.call("index", viewed, indices) if indices else viewed
        if target is operator.setitem:
            (viewed, indices), value = (
                self._subscripted(*args[:2]),
                self.as_tensor(args[2], args[0]),
            )
            if indices:
                return self.call("index_put_", viewed, indices, self.call("type_as", value, viewed))
            for _ in range(getattr(example_of(args[2]), "ndim", 0)):
                if example_of(args[2]).ndim - _ > example_of(args[0]).ndim - _selected(args[:2]):
                    value = self.call("squeeze", value, 0)
            return self.call("copy_", viewed, value)
        if target is steps.assume_count:
            if not isinstance(self.values[args[0]], tuple):  # unpacking checks the count
                names = "".join(f"_{len(self.lines)}_{index}, " for index in range(args[1]))
                self.lines.append(f"{names}= {self.values[args[0]]}")
            return None
        name = name_of(target)
        if target is steps.item:
            return self.call(type(self.node.meta["val"]).__name__, *args)
        if target is operator.pow and type(self.node.meta["val"]) is int:
            return self.call("int", self.call("pow", *args))
        return self.call(
            {"max": "ops.prim.max", "min": "ops.prim.min", "abs": "ops.prim.abs"}.get(name)
            or _RENAMED.get(name, name),
            *args,
        )

    def add(self, node: Node) -> None:
        self.node = node
        try:
            if node.target in steps.STEPS.values():
                result = self._step(node.target, *node.args)
            else:
                result = spelled(self, call_of(node.target, node.args, node.kwargs, example_of))
        except NotImplementedError as error:
            name = node.meta.get("within", f"{name_of(node.target)}()")
            raise NotImplementedError(
                f"save(): {name} cannot be written as TorchScript, for {error}:\n{node.stack_trace}"
            ) from None
        self.values[node] = self.values[result] if isinstance(result, Node) else result


def _selected(subscript: Any) -> int:
    """How many dims fewer a subscript's result has."""
    views = subscript_steps(subscript[1], len(subscript[0].meta["tensor_meta"].shape))[0]
    return sum({"select": 1, "unsqueeze": -1}.get(view[0], 0) for view in views)


def _joined(spec: TreeSpec, leaves: Any) -> tuple[str, str]:
    """The expression and the type of a tree, from those of its leaves."""
    if spec.is_leaf():
        return next(leaves)
    parts = [_joined(child, leaves) for child in spec.children_specs]
    texts, kinds = [part[0] for part in parts], [part[1] for part in parts]
    if issubclass(spec.type, dict) if isinstance(spec.type, type) else False:
        if len(set(kinds)) != 1 or not all(type(key) is str for key in spec.context):
            raise NotImplementedError(
                f"save(): a dict in TorchScript has text keys and one type, not {kinds}"
            )
        items = ", ".join(f"{quoted(key)}: {text}" for key, text in zip(spec.context, texts))
        return f"{{{items}}}", f"Dict[str, {kinds[0]}]"
    if spec.type is list and len(set(kinds)) == 1:
        return f"[{', '.join(texts)}]", f"List[{kinds[0]}]"
    return f"({''.join(text + ', ' for text in texts)})", f"Tuple[{', '.join(kinds) or '()'}]"


def _paths(owner: str, spec: TreeSpec) -> list[str]:
    """The expressions for the leaves of an argument."""
    is_dict = isinstance(spec.type, type) and issubclass(spec.type, dict)
    keys = map(quoted, map(str, spec.context)) if is_dict else range(spec.num_children)
    parts = zip(keys, spec.children_specs)
    return (
        [owner]
        if spec.is_leaf()
        else [x for k, part in parts for x in _paths(f"{owner}[{k}]", part)]
    )


def method_source(name: str, owner: str, captured: Capture, constants: list[Tensor]) -> str:
    """`owner` is the class's name. The tensors that are no part of the model join `constants`."""
    method, names = _Method(constants), Names()
    names.taken |= {"ops", "annotate", "CONSTANTS", "input"} - {"input"}
    leaves = range(captured.inputs.num_leaves)
    kinds = iter(
        ("", _TYPES[type(captured.fixed[i])] if i in captured.fixed else "Tensor") for i in leaves
    )
    parameters, paths = [f"self: {owner}"], []
    specs = [spec for group in captured.inputs.children_specs for spec in group.children_specs]
    for given, spec in zip(captured.names, specs):
        own = given if given == "input" else names.fresh(given.lstrip("_"))
        parameters.append(f"{own}: {_joined(spec, kinds)[1]}")
        paths += _paths(own, spec)
    inputs = (path for place, path in enumerate(paths) if place not in captured.fixed)
    for node in captured.graph.nodes:
        if node.op == "placeholder":
            method.values[node] = method.let(next(inputs))
        elif node.op == "get_attr" and node.target in captured.attributes:
            method.values[node] = method.let(method.text(captured.attributes[node.target]))
        elif node.op == "get_attr":
            path = "self"
            for step in node.target.split("."):
                path = member(path, step)
            method.values[node] = method.let(path)
        elif node.op == "call_function":
            method.add(node)
    results = captured.graph.output_node().args[0]
    typed = ((method.text(x), _TYPES.get(type(example_of(x)), "Tensor")) for x in results)
    result, kind = _joined(captured.outputs, typed)
    body = "".join(f"  {line}\n" for line in [*method.lines, f"return {result}"])
    return f"def {name}({', '.join(parameters)}) -> {kind}:\n{body}"
