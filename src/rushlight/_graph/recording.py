"""The function mode that runs each call and appends it to a graph.

It is a mode and not a layer, because binding turns a symbolic size into its number.
"""

from __future__ import annotations

import operator
import weakref
from collections.abc import Callable, Container
from typing import Any, NamedTuple

from .. import _core
from .._base.checks import warn
from .._base.dtypes import dtype
from .._base.sizes import Size
from .._core import Tensor
from .._dispatch.layers import Transform
from .._formulas.flags import OPAQUE, QUERY, Kind
from .._tensor.functions import detach, tensor
from ..overrides import TorchFunctionMode
from . import steps
from .calls import call_of, expanded, is_operator, operator_name, writes_to_first
from .graph import Graph
from .nodes import Node, map_aggregate, name_of
from .places import current_place, users_frame
from .symbols import Symbol

# What a tensor's values may depend on.
NOTHING, STATE, INPUTS = range(3)
_NATIVE = {"__getitem__": operator.getitem, "__setitem__": operator.setitem, "detach": detach}
# No file format has these, so their bodies are recorded.
_OPENED = {"multi_head_attention_forward", "atleast_2d", "new"}
# Their bodies only ask for what is recorded, or they change no value.
_THROUGH_ITEMS = {"__bool__", "__int__", "__float__", "__complex__", "__index__", "__contains__"}
_THROUGH_ITEMS |= {"nelement", "is_nonzero", "is_same_size"}
_UNRECORDED = {"__repr__", "__format__", "register_hook", "retain_grad", "requires_grad_"}
_UNRECORDED |= {"untyped_storage", "data_ptr", "__set__"}
_ELEMENTS = {"data", "real", "imag"}
_FROM_DATA = {"tensor", "as_tensor", "asarray", "new_tensor"}


class TracerWarning(Warning):
    """A trace may be wrong for other inputs."""


class TensorMetadata(NamedTuple):
    shape: Size
    dtype: dtype


class _Memory:
    """What is known of one storage: its values' sources, and the node of each layout in it."""

    def __init__(self, storage: Any) -> None:
        self.storage, self.depends = weakref.ref(storage), NOTHING
        self.nodes: dict[Any, Node] = {}
        self.is_foreign = False  # neither the model's, nor made by an operator


def _layout(value: Tensor) -> Any:
    if _core.unwrap(value):
        return None
    return value.shape, value.stride(), value.storage_offset(), value.dtype


class Recorder(TorchFunctionMode):
    """`paths` names the model's tensors by identity. If `vocabulary` is given, a composite that is
    not in it is recorded as its body's steps."""

    def __init__(
        self, captures_for: str, paths: dict[int, str], vocabulary: Container[str] | None = None
    ) -> None:
        self.captures_for, self.paths, self.vocabulary = captures_for, paths, vocabulary
        self.graph, self.is_on = Graph(), True
        self.attributes: dict[str, Tensor] = {}
        self.records_gradients = _core.grad_enabled()
        self._tensors: dict[int, tuple[Any, Node]] = {}
        self._memories: dict[int, _Memory] = {}
        self._numbers: dict[Any, Node] = {}
        self._opened: list[str] = []

    def _memory(self, value: Tensor) -> _Memory:
        if (parts := _core.unwrap(value)) and isinstance(parts[0], Transform):
            raise NotImplementedError(f"{parts[0].name}() cannot be recorded:\n{current_place()}")
        storage = value if parts else value.untyped_storage()  # a sparse tensor has none
        if (memory := self._memories.get(id(storage))) is None or memory.storage() is not storage:
            memory = self._memories[id(storage)] = _Memory(storage)
        return memory

    def track(self, value: Tensor, node: Node, depends: int) -> None:
        memory = self._memory(value)
        memory.depends = node.meta["depends"] = max(memory.depends, depends)
        memory.nodes[_layout(value)] = node
        node.meta["tensor_meta"] = TensorMetadata(value.shape, value.dtype)
        node.meta["device"] = value.device
        self._tensors[id(value)] = weakref.ref(value), node

    def node_of(self, value: Tensor) -> Node:
        if (known := self._tensors.get(id(value))) and known[0]() is value:
            return known[1]
        memory, path = self._memory(value), self.paths.get(id(value))
        if path is None and (twin := memory.nodes.get(_layout(value))):
            return twin  # as autograd.Function and as_subclass() make
        if path is None and (memory.depends == INPUTS or self._opened):
            raise NotImplementedError(
                f"{(*self._opened, 'a call')[0]} made a tensor in a way that cannot be recorded:\n"
                f"{current_place()}"
            )
        node = self.graph.get_attr(path or f"_tensor_constant{len(self.attributes)}")
        self.attributes[node.target], memory.is_foreign = value, path is None
        self.track(value, node, STATE if path else NOTHING)
        return node

    def argument(self, value: Any) -> Any:
        """What stands in the graph for one leaf of a call's arguments."""
        if type(value) is Symbol:
            return value.node if value.recorder is self else value.value
        if isinstance(value, Tensor):
            return self.node_of(value)
        return value.item() if type(value).__module__ == "numpy" and value.ndim == 0 else value

    def _add(self, target: Any, args: Any, kwargs: Any = None) -> Node:
        node = self.graph.call_function(target, args, kwargs)
        node.meta["stack_trace"] = current_place()
        if self._opened:
            node.meta["within"] = self._opened[0]
        return node

    def number(self, function: Any, operands: Any, value: Any) -> Symbol:
        """The symbol for a function of numbers, or for a size. Equal ones share a node."""
        args = tuple(x if type(x) is Node else self.argument(x) for x in operands)
        if (node := self._numbers.get(key := (function, *args, *map(type, args)))) is None:
            node = self._numbers[key] = self._add(function, args)
            data = [source.meta.get("reads", NOTHING) for source in node._inputs]
            node.meta.update(val=value, reads=max(data))
        return Symbol(self, node, value)

    def rely_on(self, symbol: Symbol, is_promised: bool = False) -> None:
        """Python has taken a symbol's number, so what follows holds only for that."""
        if not self.is_on:
            return
        reads_inputs = symbol.node.meta["reads"] == INPUTS
        if self.captures_for == "jit":
            if not is_promised and (reads_inputs or not users_frame()[1]):
                self._lose(f"Converting a {'tensor' if reads_inputs else 'size'} to a Python value")
        elif reads_inputs and not is_promised:
            self._lose("Branching on a tensor's data, or taking a Python number from it,")
        elif (steps.assume, symbol.node) not in self._numbers:
            node = self._add(steps.assume, (symbol.node, symbol.value, current_place()))
            self._numbers[steps.assume, symbol.node] = node
            node.meta["is_promised"] = is_promised

    def _lose(self, action: str) -> None:
        if self.captures_for != "jit":
            raise RuntimeError(
                f"{action} cannot be captured, since the graph must serve other data; compute "
                f"with tensors, as by torch.where():\n{current_place()}"
            )
        warn(
            f"{action} makes it a constant, so the trace may be wrong for other inputs",
            TracerWarning,
        )

    def _query(self, name: str, input: Tensor, args: Any, result: Any) -> Any:
        """Sizes and strides are symbols, except for those of constants and of the model's state."""
        known = self._tensors.get(id(input))
        if not (known and known[0]() is input) and self._memory(input).depends < INPUTS:
            return result
        if (node := self.node_of(input)).op == "get_attr" or node.meta["depends"] < INPUTS:
            return result
        free = node.meta.get("free_dims", range(input.ndim))
        step, values = steps.sym_size, tuple(input.shape)
        if name == "stride":
            step, values, free = steps.sym_stride, input.stride(), range(input.ndim)

        def size(dim: int) -> Any:
            return self.number(step, (node, dim), values[dim]) if dim in free else values[dim]

        if name == "__len__":
            return operator.index(size(0))
        if name != "numel" and type(result) is int:
            return size(args[0] % input.ndim)
        sizes = Size(map(size, range(input.ndim)))
        return sizes.numel() if name == "numel" else sizes

    def _read(self, name: str, input: Tensor, result: Any) -> Any:
        if (depends := self._memory(input).depends) == NOTHING and id(input) not in self.paths:
            return result
        if name == "item":
            node = self._add(steps.item, (self.node_of(input),))
            node.meta.update(val=result, reads=max(depends, STATE))
            return Symbol(self, node, result)
        if name == "tolist" and input.numel() <= 64 and self.captures_for != "jit":
            with self:
                return (
                    [row.tolist() for row in input]
                    if _core.RAW_MEMBERS["dim"](input)
                    else input.item()
                )
        if depends == INPUTS:
            self._lose(f"Reading a tensor's data by {name}()")
        return result

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs, name, target = kwargs or {}, name_of(func), func
        if name == "__get__":
            target = getattr(func.__self__, "fget", None) or func.__self__
            name = target.__name__
        target = _NATIVE.get("detach" if name == "data" else name, target)
        op: Any = target if is_operator(target) else None
        if name in _THROUGH_ITEMS and op:
            with self:
                result = op.declaration.body(*args, **kwargs)
                return result.fixed() if type(result) is Symbol and name[0] == "_" else result
        if not op and hasattr(func, "_choose") and str(func).startswith("aten."):
            overload, values = func._choose(args, kwargs)
            with self:  # so the graph gets the operators that it stands for
                return overload._run(values)
        if op and (steps_of := self._opening(op, args, kwargs)):
            self._opened.append(f"{name}()")
            try:
                with self:
                    return steps_of()
            finally:
                self._opened.pop()
        values, named = (
            map_aggregate((args, kwargs), _concrete)
            if _has_symbol((args, kwargs))
            else (args, kwargs)
        )
        result = func(*values, **named)
        traits = op.declaration.forms if op else 0
        if name in ("shape", "size", "stride", "numel", "__len__"):
            return self._query(name, args[0], (*values[1:], *named.values()), result)
        if (
            name == "__set__"
            and (member := getattr(func.__self__, "fset", func.__self__).__name__) in _ELEMENTS
        ):
            raise NotImplementedError(
                f"assigning to .{member} cannot be recorded:\n{current_place()}"
            )
        if name in _UNRECORDED or traits & QUERY or result is NotImplemented:
            return result
        if name in ("item", "tolist", "equal", "allclose", "__array__") or traits & OPAQUE:
            sources = [x for x in args if isinstance(x, Tensor)]
            return self._read(name, max(sources, key=lambda x: self._memory(x).depends), result)
        is_member = not op and getattr(target, "__objclass__", None) is Tensor
        gives_tensors = isinstance(result, (Tensor, tuple, list)) or result is None
        if is_member or (op and not gives_tensors):
            return result
        if name in _FROM_DATA and any(
            hasattr(x, "__array_interface__") or isinstance(x, range)
            for x in (*values, *named.values())
        ):
            target, args, kwargs = (
                Tensor.clone,
                (tensor(result.detach().numpy(), device=result.device),),
                {},
            )
        return self._record(target, args, kwargs, result)

    def _opening(self, op: Any, args: Any, kwargs: Any) -> Callable[[], Any] | None:
        kind, name = op.declaration.kind, operator_name(op)
        is_unknown = self.vocabulary is not None and name not in self.vocabulary
        if name in _OPENED or (is_unknown and kind == Kind.PLAIN and op.key[:7] != "Tensor."):
            return lambda: op.declaration.body(*args, **kwargs)
        if (
            is_unknown
            and kind in (Kind.COMPOSITE, Kind.FRONT)
            and not op.declaration.forms & QUERY
            and name not in ("numel", "equal", "allclose")
        ):
            call = call_of(op, args, kwargs, lambda value: value)
            if not call.writes and call.arguments.get("out") is None:
                return lambda: expanded(call)
        return None

    def _record(self, target: Any, args: Any, kwargs: Any, result: Any) -> Any:
        if _core.casts() is not None:
            raise NotImplementedError(
                f"a graph cannot be captured under autocast; cast the model:\n{current_place()}"
            )
        sources: list[Tensor] = []
        depends = NOTHING

        def argument(value: Any) -> Any:
            nonlocal depends
            if type(value) is Symbol and type(value.value) is bool:
                return value.fixed()
            if type(found := self.argument(value)) is Node:
                is_tensor = type(value) is not Symbol
                sources.extend([value] * is_tensor)
                depends = max(depends, self._memory(value).depends if is_tensor else INPUTS)
            return found

        node = self._add(target, *map_aggregate((args, kwargs), argument))
        if sources and writes_to_first(target, kwargs) and self._memory(sources[0]).is_foreign:
            self._lose("Writing to a tensor that is not the model's, and that no operator made,")
        if target is operator.setitem:
            self.track(args[0], self.node_of(args[0]), depends)
        elif isinstance(result, Tensor):
            is_written = writes_to_first(target, kwargs) or kwargs.get("out") is result
            if not is_written and any(result is source for source in sources):
                result = result[...]  # another run may make a copy here, so it needs its own node
            self._take(result, node, depends, sources)
        elif isinstance(result, (tuple, list)):
            node.meta["count"] = len(result)
            if result and isinstance(result[0], Tensor):
                node.meta["first_part"] = TensorMetadata(result[0].shape, result[0].dtype)
            if getattr(result, "_is_named_result", None) is None and is_operator(target):
                self._add(steps.assume_count, (node, len(result), current_place()))
            for index, part in enumerate(result):
                if isinstance(part, Tensor):
                    self._take(part, self._add(operator.getitem, (node, index)), depends, sources)
        return result

    def _take(self, result: Tensor, node: Node, depends: int, sources: list[Tensor]) -> None:
        node.meta["is_view"] = bool(sources) and self._memory(sources[0]) is self._memory(result)
        self.track(result, node, depends)
        if self.records_gradients and not _core.grad_enabled() and not node.meta["is_view"]:
            self.track(result, self._add(detach, (node,)), depends)


def _concrete(value: Any) -> Any:
    return value.value if type(value) is Symbol else value


def _has_symbol(value: Any) -> bool:
    if isinstance(value, (tuple, list)):
        return any(map(_has_symbol, value))
    if type(value) is dict:
        return any(map(_has_symbol, value.values()))
    if type(value) is slice:
        return Symbol in (type(value.start), type(value.stop), type(value.step))
    return type(value) is Symbol
