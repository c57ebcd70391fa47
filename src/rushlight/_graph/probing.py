"""Settles a recorded graph, by planning it on the meta device at the example's sizes and at others.

The graph's sizes are symbolic, so probes never make it right. They find the line where it is not.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterator
from typing import Any

from .._base.checks import warn
from .._base.devices import META, device
from .._core import Tensor
from .._tensor.functions import empty, empty_like
from . import steps
from .dims import Dim
from .graph import Graph
from .nodes import Node, map_aggregate
from .recording import TracerWarning

_UNKNOWN: Any = object()  # it depends on data
_OTHER_RANK = "its result has another number of dims"
_NUMBER_STEPS = {*steps.ARITHMETIC.values(), steps.sym_size, steps.item}
_FOLDED = {*_NUMBER_STEPS, *steps.ASSUMPTIONS}
Axis = tuple[Node, int]


def _planned(node: Node, values: dict[Node, Any]) -> Any:
    def value_of(item: Any) -> Any:
        return values[item] if type(item) is Node else META if type(item) is device else item

    args, kwargs = map_aggregate((node.args, node.kwargs), value_of)
    if node.target is Tensor.cpu or node.target is Tensor.cuda:
        return args[0]
    if node.target is Tensor.to:
        args = [META if type(each) is str else each for each in args]
    result = node.target(*args, **kwargs | ({"device": META} if kwargs.get("device") else {}))
    return result.to(META) if isinstance(result, Tensor) and not result.is_meta else result


def _replay(
    graph: Graph, attributes: dict[str, Tensor], sizes: dict[Axis, int], base: Any = None
) -> tuple[dict[Node, Any], tuple[Node, str] | None]:
    """Each node's value, up to the first that fails though it did not in `base`, and why."""
    values: dict[Node, Any] = {}
    for node in graph.nodes:
        if node.op == "get_attr":
            values[node] = empty_like(attributes[node.target], device=META)
        elif node.op == "placeholder":
            shape, dtype = node.meta["tensor_meta"]
            values[node] = empty(
                [sizes.get((node, i), n) for i, n in enumerate(shape)], dtype=dtype
            )
        elif base and (base[node] is _UNKNOWN or not node.meta["varies"]):
            values[node] = base[node]
        elif node.op == "output" or any(values[source] is _UNKNOWN for source in node._inputs):
            values[node] = _UNKNOWN
        else:
            try:
                value = values[node] = _planned(node, values)
                if "tensor_meta" in node.meta and value.ndim != len(node.meta["tensor_meta"].shape):
                    raise RuntimeError(_OTHER_RANK)
            except Exception as error:
                if base:
                    is_assumed = isinstance(error, steps.AssumptionError)
                    return values, (node, "Python relies on it" if is_assumed else str(error))
                values[node] = _UNKNOWN
    return values, None


def _groups(graph: Graph) -> dict[Any, dict[Axis, Dim]]:
    """The dims that move together. Nameless ones do if they have one place and size."""
    groups: dict[Any, dict[Axis, Dim]] = {}
    roots: dict[Any, Any] = {}
    for node in graph.find_nodes(op="placeholder"):
        for axis, dim in node.meta["free_dims"].items():
            root = dim.root_for(size := node.meta["tensor_meta"].shape[axis])
            key = (dim.root, axis, size) if dim.root[:1] == "<" else dim.root
            groups.setdefault(key, {})[node, axis] = dim
            if roots.setdefault(key, root) != root:
                raise ValueError(f"the dim {key!r} is both {roots[key]} and, in {node}, {root}")
    return groups


def _moved(group: dict[Axis, Dim], factor: int, shift: int) -> dict[Axis, int]:
    """Sizes for a group whose root is scaled and shifted, as far as its range allows."""
    sizes = {}
    for (node, axis), dim in group.items():
        size = node.meta["tensor_meta"].shape[axis]
        root = max((dim.root_for(size) or 0) * factor + shift, dim.min)
        if (moved := min(root, dim.max or root) * dim.factor + dim.offset) != size and moved > 0:
            sizes[node, axis] = moved
    return sizes


def _probes(groups: list[dict[Axis, Dim]]) -> Iterator[tuple[dict[Axis, int], bool]]:
    """Other sizes, each with whether only one group has moved."""
    for group in groups:
        for factor, shift in ((1, 1), (2, 0), (0, 2), (128, 0), (0, 1)):
            yield _moved(group, factor, shift), True
    for factor, shift in ((2, 0), (1, 1)) * (len(groups) > 1):  # the model may tie them together
        yield {k: n for group in groups for k, n in _moved(group, factor, shift).items()}, False


def _fold(graph: Graph, values: dict[Node, Any]) -> None:
    """Replace the numbers that no free dim reaches, and drop what is assumed of them."""
    for node in graph.nodes:
        value = values[node]
        is_free = bool(node.meta.get("free_dims")) or value is _UNKNOWN
        node.meta["varies"] = is_free or any(source.meta["varies"] for source in node._inputs)
        if isinstance(value, Tensor):
            node.meta["val"] = value
        elif node.target in _FOLDED and not node.meta["varies"]:
            node.replace_all_uses_with(value)
            graph.erase_node(node)


def prune(graph: Graph) -> None:
    """Remove the sizes and the parts of results that nothing uses."""
    pure = {*_NUMBER_STEPS, steps.sym_stride, operator.getitem}
    graph.eliminate_dead_code(lambda node: node.op != "call_function" or node.target not in pure)


def _describe(sizes: dict[Axis, int]) -> str:
    return " and ".join(
        f"dim {axis} of {node.target!r} is {n}" for (node, axis), n in sizes.items()
    )


def _excused(run: Any, others: Any, broken_by: Callable[[dict[Axis, int]], set[Node]]) -> set[Node]:
    """Libraries often take a shortcut for a size of 1, which the graph need not have."""
    sizes, _, _, fault = run
    if not fault or fault[0].target is not steps.assume or max(sizes.values()) > 1:
        return set()
    needed = {other[3][0] for other in others if other is not run and other[3]}
    return broken_by(sizes) - needed


def settle(
    graph: Graph,
    attributes: dict[str, Tensor],
    keeps_checks: bool,
    broken_by: Callable[[dict[Axis, int]], set[Node]],
) -> None:
    """Raise for a dim that cannot be free. A tensor's node gets "sizes", with None where free.

    `broken_by` gives the assumptions that some sizes break, if the results are right all the same.
    """

    def probe(sizes: dict[Axis, int], is_alone: bool) -> Any:
        with META:
            return sizes, is_alone, *_replay(graph, attributes, sizes, base)

    prune(graph)
    with META:
        base = _replay(graph, attributes, {})[0]
    _fold(graph, base)
    groups = list(_groups(graph).values())
    probes = {tuple(sizes.items()): is_alone for sizes, is_alone in _probes(groups) if sizes}
    runs = [probe(dict(sizes), is_alone) for sizes, is_alone in probes.items()]
    for place, run in enumerate(runs):
        if excused := _excused(run, runs, broken_by):
            for node in excused:
                graph.erase_node(node)
            runs[place] = probe(*run[:2])
    for group in groups:
        (node, axis), dim = next(iter(group.items()))
        own = [run for run in runs if (node, axis) in run[0]]
        if own and all(run[3] for run in own) and dim.root == Dim.AUTO.root:
            for each, place in group:
                del each.meta["free_dims"][place]
            runs = [run for run in runs if (node, axis) not in run[0]]
            continue
        for sizes, alone, _, fault in own:
            is_broken = alone and fault and fault[0].target in steps.ASSUMPTIONS
            is_broken = is_broken and dim.is_strict and min(sizes.values()) > 1
            if fault and (is_broken or all(run[3] for run in own)):
                raise RuntimeError(
                    f"dim {axis} of {node.target!r} cannot be as free as asked. The graph fails "
                    f"where {_describe(sizes)}, since {fault[1]}:\n{fault[0].stack_trace}"
                )
    doubts = {
        fault[0]: f"where {_describe(sizes)}"
        for sizes, alone, _, fault in runs
        if fault and alone and (fault[0].target in steps.ASSUMPTIONS or fault[1] == _OTHER_RANK)
    }
    for node in graph.nodes:
        if node.target is steps.assume and base[node] is _UNKNOWN and not node.meta["is_promised"]:
            doubts[node] = "for other data"
        if node in doubts and not keeps_checks:
            message = f"Python relies on a size or value, so the graph may be wrong {doubts[node]}"
            warn(f"{message}:\n{node.stack_trace}", TracerWarning)
        if "tensor_meta" in node.meta:
            shape = node.meta["tensor_meta"].shape
            seen = [getattr(values.get(node, base[node]), "shape", ()) for _, _, values, _ in runs]
            node.meta["sizes"] = [
                None
                if base[node] is _UNKNOWN or any(len(s) != len(shape) or s[i] != n for s in seen)
                else n
                for i, n in enumerate(shape)
            ]
    prune(graph)
