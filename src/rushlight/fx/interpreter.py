"""Running a graph a node at a time."""

from __future__ import annotations

from typing import Any

from .._graph.code import last_uses
from .._graph.graph import Graph, attribute_at
from .._graph.nodes import Node, map_arg
from ..nn.modules.module import Module
from ._symbolic_trace import Tracer
from .graph_module import GraphModule
from .proxy import Proxy


class Interpreter:
    """Override run_node(), or the method for one kind of node, to watch or change a run."""

    def __init__(
        self, module: Module, garbage_collect_values: bool = True, graph: Graph | None = None
    ) -> None:
        self.module, self.graph = module, module.graph if graph is None else graph
        self.garbage_collect_values = garbage_collect_values
        self.submodules = dict(module.named_modules())
        self.env: dict[Node, Any] = {}

    def run(self, *args: Any, initial_env: dict[Node, Any] | None = None) -> Any:
        """The graph's result. The nodes in `initial_env` already have their values."""
        self.env, self.args_iter = {} if initial_env is None else initial_env, iter(args)
        freed = last_uses(list(self.graph.nodes)) if self.garbage_collect_values else {}
        for node in self.graph.nodes:
            if node not in self.env:
                try:
                    self.env[node] = self.run_node(node)
                except Exception as error:
                    error.add_note(f"while running {node.format_node()}")
                    raise
            for source in freed.get(node, ()):
                self.env.pop(source, None)
            if node.op == "output":
                return self.env[node]
        return None

    def run_node(self, n: Node) -> Any:
        return getattr(self, n.op)(n.target, *self.fetch_args_kwargs_from_env(n))

    def placeholder(self, target: Any, args: Any, kwargs: Any) -> Any:
        if target.startswith("*"):
            return {} if target.startswith("**") else list(self.args_iter)
        for value in self.args_iter:
            return value
        if not args:
            raise RuntimeError(f"run(): no argument was given for {target!r}")
        return args[0]

    def get_attr(self, target: Any, args: Any, kwargs: Any) -> Any:
        return self.fetch_attr(target)

    def call_function(self, target: Any, args: Any, kwargs: Any) -> Any:
        return target(*args, **kwargs)

    def call_method(self, target: Any, args: Any, kwargs: Any) -> Any:
        return getattr(args[0], target)(*args[1:], **kwargs)

    def call_module(self, target: Any, args: Any, kwargs: Any) -> Any:
        return self.fetch_attr(target)(*args, **kwargs)

    def output(self, target: Any, args: Any, kwargs: Any) -> Any:
        return args[0]

    def fetch_attr(self, target: str) -> Any:
        try:
            return attribute_at(self.module, target)
        except AttributeError as error:
            raise RuntimeError(f"the graph names {target!r}: {error}") from None

    def fetch_args_kwargs_from_env(self, n: Node) -> tuple[Any, Any]:
        return self.map_nodes_to_values(n.args, n), self.map_nodes_to_values(n.kwargs, n)

    def map_nodes_to_values(self, args: Any, n: Node) -> Any:
        def value_of(source: Node) -> Any:
            if source not in self.env:
                raise RuntimeError(f"{n} uses {source}, which has no value; try Graph.lint()")
            return self.env[source]

        return map_arg(args, value_of)


class Transformer(Interpreter):
    """An interpreter that runs on proxies, so that what its methods do becomes a new graph."""

    def __init__(self, module: Module) -> None:
        super().__init__(module)
        self.tracer = Tracer()
        self.tracer._index(module)
        self.new_graph = self.tracer.graph = Graph()

    def placeholder(self, target: Any, args: Any, kwargs: Any) -> Proxy:
        return self.tracer.create_proxy("placeholder", target, args, kwargs)

    def get_attr(self, target: Any, args: Any, kwargs: Any) -> Proxy:
        return self.tracer.create_proxy("get_attr", target, args, kwargs)

    def call_module(self, target: Any, args: Any, kwargs: Any) -> Proxy:
        return self.tracer.create_proxy("call_module", target, args, kwargs)

    def call_function(self, target: Any, args: Any, kwargs: Any) -> Any:
        return self.tracer.create_proxy("call_function", target, args, kwargs)

    def transform(self) -> GraphModule:
        """A module with the new graph."""
        self.new_graph.output(self.tracer.create_arg(self.run()))
        return GraphModule(self.module, self.new_graph)
