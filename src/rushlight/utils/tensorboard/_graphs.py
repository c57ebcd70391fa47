"""A traced graph as TensorBoard's GraphDef."""

from __future__ import annotations

from typing import Any

from tensorboard.compat.proto.graph_pb2 import GraphDef


def graph_def(graph: Any) -> bytes:
    """A step is shown within the module whose parameter it reads."""
    made, names = GraphDef(versions={"producer": 22}), dict[Any, str]()
    for node in graph.nodes:
        sources = node.all_input_nodes
        paths = [each.target for each in (node, *sources) if each.op == "get_attr"]
        names[node] = "/".join([*"".join(paths[:1]).split(".")[:-1], node.name])
        kind = getattr(node.target, "__name__", node.op)
        entry = made.node.add(name=names[node], op=kind, input=[names[x] for x in sources])
        if "tensor_meta" in node.meta:
            sizes = [{"size": size} for size in node.meta["tensor_meta"].shape]
            entry.attr["_output_shapes"].list.shape.add(dim=sizes)
    return made.SerializeToString()
