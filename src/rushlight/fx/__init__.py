"""Modules as graphs that can be read, edited and run."""

from .. import _graph, nn
from .._base.lazy import on_first_use as _on_first_use
from .._base.stored_names import publish
from ..nn import modules as _layer_classes
from ._symbolic_trace import Tracer, symbolic_trace, wrap
from .graph import Graph
from .graph_module import GraphModule
from .interpreter import Interpreter, Transformer
from .node import Node, has_side_effect, map_arg
from .proxy import Proxy

__all__ = [
    "Graph",
    "GraphModule",
    "Interpreter",
    "Node",
    "Proxy",
    "Tracer",
    "Transformer",
    "has_side_effect",
    "map_arg",
    "symbolic_trace",
    "wrap",
]

publish(globals(), ["Tracer", "symbolic_trace", "wrap"])
__getattr__, __dir__ = _on_first_use(__name__)
