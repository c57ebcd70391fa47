"""A graph's nodes."""

from typing import Any

from .._base.stored_names import publish
from .._graph.nodes import Node, Target, has_side_effect, map_aggregate, map_arg

Argument = Any
__all__ = ["Argument", "Node", "Target", "has_side_effect", "map_aggregate", "map_arg"]

publish(globals(), ["Node", "has_side_effect", "map_aggregate", "map_arg"])
