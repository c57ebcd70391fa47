"""An exported program in a file: a checkpoint whose graph is plain data that names operators."""

from __future__ import annotations

import struct
from collections import OrderedDict
from typing import Any

from .. import serialization
from .._base import late
from .._base.devices import device
from .._base.dtypes import dtype
from .._base.layouts import layout, memory_format
from .._base.sizes import Size
from .._base.trees import LEAF, TreeSpec
from .._core import Tensor
from .._formulas.flags import Form
from .._graph.calls import is_operator, may_be_stored, stored_operator
from .._graph.capture import Capture
from .._graph.dims import Dim
from .._graph.graph import Graph
from .._graph.nodes import Node, path_of
from .._graph.recording import TensorMetadata
from .._graph.steps import STEPS
from ._program import ExportedProgram

FORMAT, VERSION = "rushlight.export", 1
_MOST_VALUES = 2**22  # in the arguments and trees, where shared parts count each time
_CONSTANTS = (int, float, bool, complex, str, type(None), dtype, device, layout, memory_format)
_CONTAINERS = {"tuple": tuple, "list": list, "dict": dict, "OrderedDict": OrderedDict}


def _target_row(node: Node) -> Any:
    target = node.target
    if node.op in ("placeholder", "get_attr", "output"):
        return target
    if is_operator(target) and may_be_stored(target):
        return "operator", target.key, target.__name__, target.form
    for name, step in STEPS.items():
        if step is target:
            return "step", name
    if isinstance(target, (late.OpOverload, late.OpOverloadPacket)):
        return "library", str(target)
    shown = target if isinstance(target, str) else path_of(target)
    raise NotImplementedError(f"save(): a file cannot hold a call of {shown}:\n{node.stack_trace}")


def _target(row: Any) -> Any:
    match row:
        case ("step", str(name)) if name in STEPS:
            return STEPS[name]
        case ("operator", str(key), str(name), int(form)) if op := stored_operator(key):
            member = vars(Tensor).get(name)
            forms: list[Any] = [op, getattr(member, "fget", member)]
            for each in forms:
                if is_operator(each) and (each.declaration, each.form) == (op.declaration, form):
                    return each
            if form == Form.AS_IN_PLACE and getattr(member, "declaration", 0) is op.declaration:
                return member  # as torch.relu_ is
        case ("library", str(path)) if "__" not in path and path.count(".") in (1, 2):
            found = late.imported("ops")
            for step in path.split("."):
                found = getattr(found, step, None)
            if isinstance(found, (late.OpOverload, late.OpOverloadPacket)):
                return found
    raise RuntimeError(f"load(): the file calls {row!r:.100}, which is no operator that it may use")


def _stored(value: Any, places: dict[Node, int]) -> Any:
    if isinstance(value, Node):
        return "node", places[value]
    if isinstance(value, (tuple, list)):
        return "list" if isinstance(value, list) else "tuple", [_stored(x, places) for x in value]
    if type(value) is slice:
        return "slice", [_stored(x, places) for x in (value.start, value.stop, value.step)]
    if value is ... or type(value) in _CONSTANTS:
        return ("ellipsis", 0) if value is ... else value
    if value in (int, float, bool):
        return late.imported("_base.dtypes").OF_PYTHON_TYPE[value]
    raise NotImplementedError(f"save(): a file cannot hold the argument {value!r:.60}")


def _stored_tree(spec: TreeSpec) -> Any:
    if spec.is_leaf():
        return None
    children = [_stored_tree(child) for child in spec.children_specs]
    if spec.type in _CONTAINERS.values():
        return spec.type.__name__, spec.context, children
    # A class cannot be stored, so its instances come back as dicts or tuples.
    keys = spec.context
    is_keyed = isinstance(keys, list) and [type(key) for key in keys] == [str] * len(children)
    return ("dict", keys, children) if is_keyed else ("tuple", None, children)


class _Reader:
    def __init__(self) -> None:
        self.graph, self.nodes, self.left = Graph(), list[Node](), _MOST_VALUES

    def count(self) -> None:
        self.left -= 1
        if self.left < 0:
            raise ValueError(f"it holds more than {_MOST_VALUES} values")

    def value(self, row: Any) -> Any:
        self.count()
        match row:
            case ("node", int(place)):
                return self.nodes[place]
            case ("list" | "tuple" as kind, list(items)):
                return _CONTAINERS[kind](map(self.value, items))
            case ("slice", [start, stop, step]):
                return slice(*map(self.value, (start, stop, step)))
            case ("ellipsis", _):
                return ...
        if type(row) not in _CONSTANTS:
            raise ValueError(f"a {type(row).__name__} is no argument")
        return row

    def tree(self, row: Any) -> TreeSpec:
        self.count()
        return (
            LEAF if row is None else TreeSpec(_CONTAINERS[row[0]], row[1], map(self.tree, row[2]))
        )

    def add(self, op: str, target: Any, name: str, args: Any, kwargs: Any, meta: Any) -> None:
        if op not in ("placeholder", "get_attr", "call_function", "output"):
            raise ValueError(f"{op!r:.60} is no kind of node")
        target = _target(target) if op == "call_function" else target
        named = {str(key): self.value(row) for key, row in kwargs.items()}
        node = self.graph.create_node(op, target, self.value(args), named, str(name))
        if op == "placeholder":
            free = {
                axis: Dim("")._changed(**{k: d[k] for k in vars(Dim.AUTO)})
                for axis, d in meta[2].items()
            }
            node.meta.update(tensor_meta=TensorMetadata(Size(meta[0]), meta[1]), free_dims=free)
        self.nodes.append(node)


def save(
    ep: ExportedProgram,
    f: Any,
    *,
    extra_files: dict[str, Any] | None = None,
    pickle_protocol: int = 2,
) -> None:
    """Write a program to a path or a file, in a format of rushlight's own."""
    if not isinstance(ep, ExportedProgram):
        raise TypeError(f"save(): expected an ExportedProgram, not a {type(ep).__name__}")
    places, rows = {node: place for place, node in enumerate(ep.graph.nodes)}, []
    for node in places:
        meta = None
        if node.op == "placeholder":
            shape, kind = node.meta["tensor_meta"]
            meta = list(shape), kind, {axis: vars(d) for axis, d in node.meta["free_dims"].items()}
        named = {key: _stored(value, places) for key, value in node.kwargs.items()}
        rows.append(
            (node.op, _target_row(node), node.name, _stored(node.args, places), named, meta)
        )
    captured = ep._captured
    contents = {
        "format": FORMAT,
        "version": VERSION,
        "nodes": rows,
        "trees": [_stored_tree(captured.inputs), _stored_tree(captured.outputs)],
        "fixed": captured.fixed,
        "names": captured.names,
        "state": ep.state_dict,
        "constants": ep.constants,
        "extra": dict(extra_files or {}),
    }
    serialization.save(contents, f, pickle_protocol=pickle_protocol)


def _program(contents: dict[str, Any]) -> ExportedProgram:
    reader = _Reader()
    for row in contents["nodes"]:
        reader.add(*row)
    state, constants = dict(contents["state"]), dict(contents["constants"])
    for path, tensor in (state | constants).items():
        if not isinstance(tensor, Tensor) or any(step[:2] == "__" for step in path.split(".")):
            raise ValueError(f"{path!r:.60} is not a tensor's name")
    inputs, outputs = map(reader.tree, contents["trees"])
    fixed, names = dict(contents["fixed"]), list(contents["names"])
    return ExportedProgram(Capture(reader.graph, constants, inputs, outputs, fixed, names), state)


def load(f: Any, *, extra_files: dict[str, Any] | None = None) -> ExportedProgram:
    """Read what save() wrote. No code from the file runs. `extra_files` is filled in."""
    try:
        contents = serialization.load(f, weights_only=True)
    except RuntimeError as error:
        if "no data.pkl" not in str(error):
            raise
        contents = None
    except (ValueError, struct.error) as error:
        raise RuntimeError(f"load(): the file is corrupt: {error!r}") from error
    if not isinstance(contents, dict) or contents.get("format") != FORMAT:
        raise RuntimeError(
            "load(): this is not a program that rushlight exported; from PyTorch, bring a model "
            "by torch.jit.save(), or its state_dict()"
        )
    if type(version := contents.get("version")) is not int or not 1 <= version <= VERSION:
        raise RuntimeError(f"load(): the file has version {version!r:.20}; {VERSION} is the last")
    try:
        if extra_files is not None:
            extra_files.update(contents["extra"])
        return _program(contents)
    except (
        AttributeError,
        LookupError,
        RecursionError,
        SyntaxError,
        TypeError,
        ValueError,
    ) as error:
        raise RuntimeError(f"load(): the file is corrupt: {error!r}") from error
