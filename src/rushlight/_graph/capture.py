"""Running a model on an example, to find its graph."""

from __future__ import annotations

import inspect
from collections.abc import Container
from functools import partial
from typing import Any, NamedTuple

from .._base.trees import TreeSpec, tree_flatten
from .._core import Tensor
from ..autograd.grad_mode import no_grad
from ..nn.modules.module import Module
from ..testing import assert_close
from .dims import Dim, free_dims
from .graph import Graph
from .nodes import Node, map_arg
from .probing import prune, settle
from .recording import INPUTS, Recorder
from .steps import assume
from .symbols import Symbol

_CONSTANTS = (int, float, str, type(None))


class Capture(NamedTuple):
    """The graph takes the tensors among the leaves of `inputs`, and returns those of `outputs`."""

    graph: Graph
    attributes: dict[str, Tensor]
    inputs: TreeSpec  # of the positional arguments and the keywords
    outputs: TreeSpec
    fixed: dict[int, Any]  # the leaves of the inputs that are no tensors, by place
    names: list[str]  # of the arguments


def argument_names(function: Any, count: int) -> list[str]:
    try:
        parameters = list(
            inspect.signature(getattr(function, "forward", function)).parameters.values()
        )
    except (TypeError, ValueError):
        parameters = []
    names = [each.name for each in parameters if each.kind <= each.POSITIONAL_OR_KEYWORD]
    rest = next((each.name for each in parameters if each.kind == each.VAR_POSITIONAL), "args")
    return (names + [f"{rest}_{index}" for index in range(count)])[:count]


def _leaf_names(name: str, spec: TreeSpec) -> list[str]:
    keys = spec.context if spec.type is dict else range(spec.num_children)
    parts = zip(keys, spec.children_specs)
    return (
        [name]
        if spec.is_leaf()
        else [x for k, part in parts for x in _leaf_names(f"{name}_{k}", part)]
    )


def named_leaves(function: Any, args: Any, kwargs: Any) -> list[tuple[str, Any]]:
    names = [*argument_names(function, len(args)), *kwargs]
    leaves, spec = tree_flatten((*args, *kwargs.values()))
    flat = [x for name, part in zip(names, spec.children_specs) for x in _leaf_names(name, part)]
    return list(zip(flat, leaves))


def wanted_dims(function: Any, args: Any, kwargs: Any, shapes: Any) -> list[dict[int, Dim]]:
    """The free dims of each leaf of the arguments, by `dynamic_shapes`."""
    given = dict(zip(argument_names(function, len(args)), args)) | kwargs
    return free_dims(given, shapes, "the arguments")


def _check_leaves(leaves: list[Any], role: str) -> None:
    for leaf in leaves:
        if not isinstance(leaf, (Tensor, *_CONSTANTS)):
            raise RuntimeError(
                f"the {role} hold a {type(leaf).__name__}; only tensors, numbers, text, None and "
                "the containers that utils._pytree knows can be captured"
            )


def _broken_harmlessly(
    recorder: Recorder, examples: dict[Node, Tensor], run: Any, sizes: Any
) -> set[Node]:
    """The assumptions that a cut of the example breaks, if the graph still agrees with Python."""
    values: dict[Node, Any] = {}
    for node, example in examples.items():
        key = tuple(slice(sizes.get((node, dim))) for dim in range(example.ndim))
        values[node] = example.detach()[key].clone()
    try:
        expected = tree_flatten(run([x.clone() for x in values.values()]))[0]
        broken = set()
        for node in recorder.graph.nodes:
            args, kwargs = map_arg((node.args, node.kwargs), values.get)
            if node.target is assume:
                broken |= {node} if args[0] != args[1] else set()
            elif node.op == "call_function":
                values[node] = node.target(*args, **kwargs)
            elif node.op == "get_attr":
                values[node] = recorder.attributes[node.target]
        assert_close(list(args[0]), expected, rtol=1e-4, atol=1e-4)
    except Exception:  # the model, or the graph, cannot take such sizes
        return set()
    return broken


def capture(
    purpose: str,
    function: Any,
    owner: Any,
    args: tuple[Any, ...],
    kwargs: dict[str, Any],
    free: list[dict[int, Dim]] | None = None,
    vocabulary: Container[str] | None = None,
) -> Capture:
    """Without `free` every size is symbolic, and none is checked. `owner` keeps its buffers."""
    owner = owner if isinstance(owner, Module) else Module()
    loose = [
        (f"{path}.{name}".lstrip("."), x)
        for path, m in owner.named_modules()
        for name, x in vars(m).items()
        if isinstance(x, Tensor)
    ]
    paths = {id(x): path for path, x in (*loose, *owner.named_buffers(), *owner.named_parameters())}
    recorder = Recorder(purpose, paths, vocabulary)
    leaves, inputs = tree_flatten((args, kwargs))
    _check_leaves(leaves, "inputs")
    fixed = {place: leaf for place, leaf in enumerate(leaves) if not isinstance(leaf, Tensor)}
    examples: dict[Node, Tensor] = {}

    def run(tensors: list[Tensor]) -> Any:
        given = [fixed[place] if place in fixed else tensors.pop(0) for place in range(len(leaves))]
        args, kwargs = inputs.unflatten(given)
        return function(*args, **kwargs)

    for place, (name, leaf) in enumerate(named_leaves(function, args, kwargs)):
        if place not in fixed:
            examples[node := recorder.graph.placeholder(name)] = leaf
            # A copy, since the model may write to it, and one tensor may be given twice.
            leaves[place] = leaf.detach().clone().requires_grad_(leaf.requires_grad).clone()
            recorder.track(leaves[place], node, INPUTS)
            node.meta.update({} if free is None else {"free_dims": dict(free[place])})
    held = [(m._buffers, name, x) for m in owner.modules() for name, x in m._buffers.items()]
    copies = [
        (x, x._version, x.detach().clone())
        for *_, x in (*held, *loose)
        if x is not None and not x.is_inference()
    ]
    args, kwargs = inputs.unflatten(leaves)
    try:
        with recorder:
            result = function(*args, **kwargs)
        results, outputs = tree_flatten(result)
        _check_leaves(results, "results")
        for table, name, before in held:
            if (after := table.get(name)) is not before and purpose != "jit":
                if before is None or after is None or after.shape != before.shape:
                    raise NotImplementedError(f"the model gives its buffer {name!r} another shape")
                with recorder:
                    before.detach().copy_(after.detach())
        recorder.graph.output(tuple(map(recorder.argument, results)))
        recorder.is_on = False
        if free is None:
            prune(recorder.graph)
        else:
            broken_by = partial(_broken_harmlessly, recorder, examples, run)
            with no_grad():
                settle(recorder.graph, recorder.attributes, purpose == "export", broken_by)
    finally:
        recorder.is_on = False
        for table, name, before in held:
            table[name] = before
        may_train = any(m.training for m in owner.modules())  # running statistics have no version
        with no_grad():
            for buffer, version, copy in copies:
                if buffer._version != version or may_train:
                    buffer.copy_(copy)
    names = [*argument_names(function, len(args)), *kwargs]
    return Capture(recorder.graph, recorder.attributes, inputs, outputs, fixed, names)


def leaves_for(captured: Capture, args: Any, kwargs: dict[str, Any]) -> list[Any]:
    """The graph's inputs for a call, whose arguments may come by position or by name."""
    names, count = captured.names, captured.inputs.child(0).num_children
    given = dict(zip(names, args)) | kwargs
    if given.keys() != set(names) or len(args) + len(kwargs) != len(names):
        raise TypeError(
            f"the graph takes the arguments {names}, not {len(args)} and {list(kwargs)}"
        )
    tree = (
        tuple(given[name] for name in names[:count]),
        {name: given[name] for name in names[count:]},
    )
    leaves = captured.inputs.flatten_up_to(tree)
    for place, leaf in enumerate(leaves):
        expected = captured.fixed.get(place, Tensor)
        if isinstance(leaf, Tensor) != (expected is Tensor) or expected not in (
            Tensor,
            _plain(leaf),
        ):
            raise RuntimeError(
                f"the graph was captured with {expected!r}, where it got {leaf!r:.60}"
            )
    return [leaf for leaf in leaves if isinstance(leaf, Tensor)]


def _plain(leaf: Any) -> Any:
    return leaf.fixed() if type(leaf) is Symbol else leaf
