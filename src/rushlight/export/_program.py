"""An exported program, and the module that runs it."""

from __future__ import annotations

import copy
from collections.abc import Iterator
from typing import Any

from .._core import Tensor
from .._graph.capture import Capture, capture, leaves_for, wanted_dims
from .._graph.code import PythonCode
from .._graph.graph import Graph
from ..fx.graph_module import GraphModule, _assign_attr
from ..nn.modules.module import Module
from ..nn.parameter import Parameter


def _check_inputs(expected: list[Any], tensors: list[Tensor]) -> None:
    roots: dict[str, int | None] = {}
    for (name, (shape, dtype), free), tensor in zip(expected, tensors):
        fits = tensor.dtype is dtype and tensor.ndim == len(shape)
        for axis, size in enumerate(tensor.shape if fits else ()):
            if (dim := free.get(axis)) is None:
                fits &= size == shape[axis]
            else:
                fits &= (root := dim.root_for(size)) is not None
                fits &= dim.root[:1] == "<" or roots.setdefault(dim.root, root) == root
        if not fits:
            wanted = [free.get(axis, size) for axis, size in enumerate(shape)]
            raise AssertionError(
                f"the input {name!r} was exported as {dtype}{wanted}, but is "
                f"{tensor.dtype}{list(tensor.shape)}"
            )


class ExportedModule(GraphModule):
    """Takes and returns what the model did. Its graph has their tensors in a row."""

    _captured: Capture

    def recompile(self) -> PythonCode:
        code = super().recompile()
        flat = vars(type(self))["forward"]
        inputs = self.graph.find_nodes(op="placeholder")
        expected = [(n.target, n.meta["tensor_meta"], n.meta["free_dims"]) for n in inputs]

        def forward(self: ExportedModule, *args: Any, **kwargs: Any) -> Any:
            _check_inputs(expected, tensors := leaves_for(self._captured, args, kwargs))
            return self._captured.outputs.unflatten(flat(self, *tensors))

        type(self).forward = forward  # type: ignore[method-assign, assignment]
        return code

    def train(self, mode: bool = True) -> Any:
        raise NotImplementedError("an exported module keeps the mode that it was exported in")


class ExportedProgram:
    """What export() gives: a graph, and the tensors that it reads."""

    def __init__(self, captured: Capture, state_dict: dict[str, Tensor]) -> None:
        self._captured, self.state_dict = captured._replace(attributes={}), state_dict
        self.constants = {k: x for k, x in captured.attributes.items() if k not in state_dict}
        self.graph_module = GraphModule(state_dict | self.constants, captured.graph)

    @property
    def graph(self) -> Graph:
        return self.graph_module.graph

    @property
    def range_constraints(self) -> dict[str, tuple[int, int | None]]:
        """The least and the greatest size of each named dim."""
        found = [d for node in self.graph.nodes for d in node.meta.get("free_dims", {}).values()]
        return {dim.root: (dim.min, dim.max) for dim in found if dim.root[:1] != "<"}

    def named_parameters(self) -> Iterator[tuple[str, Tensor]]:
        return (pair for pair in self.state_dict.items() if isinstance(pair[1], Parameter))

    def named_buffers(self) -> Iterator[tuple[str, Tensor]]:
        return (pair for pair in self.state_dict.items() if not isinstance(pair[1], Parameter))

    def parameters(self) -> Iterator[Tensor]:
        return (tensor for _, tensor in self.named_parameters())

    def buffers(self) -> Iterator[Tensor]:
        return (tensor for _, tensor in self.named_buffers())

    def module(self, check_guards: bool = True) -> ExportedModule:
        """A module that runs the graph, on this program's tensors."""
        if not check_guards:
            raise NotImplementedError("module(): check_guards=False is not implemented")
        holder = Module()
        for path, tensor in (self.state_dict | self.constants).items():
            _assign_attr(tensor, holder, path, path in self.state_dict)
        made = ExportedModule(holder, copy.copy(self.graph))
        for name in ("_parameters", "_buffers", "_modules", "_non_persistent_buffers_set"):
            vars(made)[name] = vars(holder)[name]
        made._captured = self._captured._replace(graph=made.graph)
        return made

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        raise RuntimeError("an ExportedProgram cannot be called; call what its module() gives")

    def __str__(self) -> str:
        code = self.graph_module.print_readable(False)
        return f"ExportedProgram:\n{code}\nRange constraints: {self.range_constraints}\n"


def export(
    mod: Module,
    args: tuple[Any, ...],
    kwargs: dict[str, Any] | None = None,
    *,
    dynamic_shapes: Any = None,
    strict: bool = False,
    preserve_module_call_signature: tuple[str, ...] = (),
) -> ExportedProgram:
    """Run `mod` on an example, and keep its operators. Sizes are fixed, except by `dynamic_shapes`.

    That gives for each argument, by place or name, a Dim for each free axis. `strict` chooses
    between two tracers in PyTorch; here one serves both.
    """
    if not isinstance(mod, Module) or not isinstance(args, tuple):
        kinds = f"{type(mod).__name__} and {type(args).__name__}"
        raise ValueError(f"export(): expected a module and a tuple of arguments, not {kinds}")
    if preserve_module_call_signature:
        raise NotImplementedError("export(): 'preserve_module_call_signature' is not implemented")
    free = wanted_dims(mod, args, kwargs := dict(kwargs or {}), dynamic_shapes)
    captured = capture("export", mod, mod, args, kwargs, free)
    state = {k: x for k, x in mod.state_dict(keep_vars=True).items() if isinstance(x, Tensor)}
    return ExportedProgram(captured, state)
