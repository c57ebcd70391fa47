"""trace(): a module that runs the operators which an example met."""

from __future__ import annotations

import functools
from typing import Any

from .._base.checks import warn
from .._base.trees import tree_leaves
from .._core import Tensor
from .._graph.capture import Capture, capture, leaves_for
from .._graph.code import compiled
from .._graph.graph import Graph
from .._graph.recording import TracerWarning
from ..autograd.grad_mode import no_grad
from ..nn.modules.module import Module
from ._modules import ScriptModule, twin
from ._source import method_source

__all__ = ["ScriptFunction", "TracedModule", "TracerWarning", "trace", "trace_module"]


class _Trace:
    """One traced method."""

    def __init__(self, captured: Capture, state: set[str]) -> None:
        constants = {path: x for path, x in captured.attributes.items() if path not in state}
        self.captured = captured._replace(attributes=constants)

    @functools.cached_property
    def function(self) -> Any:
        """The graph's code, in which the constants are globals."""
        graph, constants = Graph(), self.captured.attributes
        nodes = self.captured.graph.find_nodes(op="get_attr")
        known = {node: constants[node.target] for node in nodes if node.target in constants}
        graph.output(graph.graph_copy(self.captured.graph, known))
        return compiled(graph.python_code())

    def run(self, owner: Module, /, *args: Any, **kwargs: Any) -> Any:
        results = self.function(owner, *leaves_for(self.captured, args, kwargs))
        return self.captured.outputs.unflatten(results)

    def __getstate__(self) -> Any:
        return {"captured": self.captured}


class TracedModule(ScriptModule):
    """It shares the model's tensors, and keeps to the mode and the branches that were traced."""

    def __init__(self, owner: Module, name: str) -> None:
        super().__init__()
        own = vars(twin(owner, type, {}))
        tables = "training", "_parameters", "_buffers", "_modules", "_non_persistent_buffers_set"
        vars(self).update({key: own[key] for key in tables}, original_name=name, _traces={})

    def __getattr__(self, name: str) -> Any:
        if name in vars(self).get("_traces", ()):
            return functools.partial(self._traces[name].run, self)
        return super().__getattr__(name)

    def forward(self, *args: Any, **kwargs: Any) -> Any:
        if "forward" not in self._traces:
            raise NotImplementedError(f"only {list(self._traces)} were traced, and not forward()")
        return self._traces["forward"].run(self, *args, **kwargs)

    def _get_name(self) -> str:
        return self.original_name

    @property
    def graph(self) -> Graph:
        """That of forward(), as fx has them."""
        return self._traces["forward"].captured.graph

    inlined_graph = graph

    @property
    def code(self) -> str:
        """forward() in TorchScript."""
        return method_source("forward", "Module", self._traces["forward"].captured, [])

    def _add(self, name: str, function: Any, owner: Module, args: Any, kwargs: Any) -> None:
        state = {path for path, _ in (*owner.named_parameters(), *owner.named_buffers())}
        self._traces[name] = _Trace(capture("jit", function, owner, args, kwargs), state)

    def _check(self, name: str, function: Any, args: Any, kwargs: Any, tolerance: float) -> None:
        """Warn if the trace and Python give different results."""
        outcomes, buffers = [], [(buffer, buffer.detach().clone()) for buffer in self.buffers()]
        for run in (function, getattr(self, name)):
            copies = [x.detach().clone() if isinstance(x, Tensor) else x for x in args]
            outcomes.append(tree_leaves(run(*copies, **kwargs)))
            with no_grad():
                for buffer, before in buffers:
                    buffer.copy_(before)
        for place, (expected, got) in enumerate(zip(*outcomes), 1):
            if isinstance(expected, Tensor) and not (
                expected.shape == got.shape and expected.allclose(got, tolerance, 1e-5, True)
            ):
                warn(
                    f"result {place} of the trace of {name}() differs from Python's", TracerWarning
                )


class ScriptFunction(TracedModule):
    """A traced function."""


def _as_tuple(inputs: Any) -> tuple[Any, ...]:
    return (inputs,) if isinstance(inputs, (Tensor, dict)) else tuple(inputs)


def _traced(made: TracedModule, owner: Module, calls: Any, checks: Any, tolerance: float) -> Any:
    for name, (function, args, kwargs) in calls.items():
        made._add(name, function, owner, args, kwargs)
    for name, args, kwargs in checks:
        made._check(name, calls[name][0], args, kwargs, tolerance)
    return made


def trace_module(
    mod: Module,
    inputs: dict[str, Any],
    optimize: Any = None,
    check_trace: bool = True,
    check_inputs: list[dict[str, Any]] | None = None,
    check_tolerance: float = 1e-5,
    strict: bool = True,
    example_inputs_is_kwarg: bool = False,
) -> TracedModule:
    """trace() for each method that `inputs` names."""
    if not isinstance(mod, Module) or not isinstance(inputs, dict):
        raise AttributeError("trace_module(): expected a module, and a dict of inputs by method")

    def split(example: Any) -> tuple[Any, Any]:
        return ((), dict(example)) if example_inputs_is_kwarg else (_as_tuple(example), {})

    calls = {k: (mod if k == "forward" else getattr(mod, k), *split(x)) for k, x in inputs.items()}
    checks = [(k, *split(x)) for each in check_inputs or () for k, x in each.items() if check_trace]
    made = _traced(TracedModule(mod, mod._get_name()), mod, calls, checks, check_tolerance)
    for trace in made._traces.values():
        if strict and issubclass(trace.captured.outputs.type or object, dict):
            raise RuntimeError(
                "trace(): the result is a dict; if its keys never change, pass strict=False"
            )
    return made


def trace(
    func: Any,
    example_inputs: Any = None,
    optimize: Any = None,
    check_trace: bool = True,
    check_inputs: list[Any] | None = None,
    check_tolerance: float = 1e-5,
    strict: bool = True,
    example_kwarg_inputs: dict[str, Any] | None = None,
) -> Any:
    """Run a module or function on an example, and keep its operators. All sizes stay free.

    Where Python takes a number from a size or from data, a TracerWarning names the line. With
    `check_trace`, the trace is compared with Python on each of `check_inputs`.
    """
    if (example_inputs is None) == (example_kwarg_inputs is None):
        raise TypeError("trace(): give one of 'example_inputs' and 'example_kwarg_inputs'")
    by_name = example_inputs is None
    example: Any = example_kwarg_inputs if by_name else example_inputs
    owner = getattr(func, "__self__", func)
    if isinstance(owner, Module):
        if owner is not func and func.__name__ != "forward":
            raise AttributeError(f"trace(): use trace_module() for the method {func.__name__!r}")
        checks = [{"forward": each} for each in check_inputs or ()]
        settings = check_trace, checks, check_tolerance, strict, by_name
        return trace_module(owner, {"forward": example}, optimize, *settings)
    examples = [example, *(check_inputs or ()) * check_trace]
    first, *rest = [((), dict(x)) if by_name else (_as_tuple(x), {}) for x in examples]
    made = ScriptFunction(Module(), getattr(func, "__name__", "function"))
    others = [("forward", *each) for each in rest]
    return _traced(made, Module(), {"forward": (func, *first)}, others, check_tolerance)
