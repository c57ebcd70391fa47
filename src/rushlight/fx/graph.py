"""The graph."""

from .._base.stored_names import publish
from .._graph.code import PythonCode
from .._graph.graph import Graph, Place

__all__ = ["Graph", "Place", "PythonCode"]

publish(globals(), __all__)
