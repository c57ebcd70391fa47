"""The backward engine."""

from __future__ import annotations

from .. import _core
from .._base import late
from .._core import Node, Tensor
from .._dispatch.declare import plain
from .._dispatch.layers import transforms
from .._formulas.flags import FUNCTION, INTERNAL, OWN_ERRORS, Deferral
from .._ops.creation.sized import ones
from ._gradients import materialized, running
from ._hooks import retain_grad, run_node_hooks, run_tensor_hooks, store_retained
from ._node import AccumulateGrad
from .grad_mode import enable_grad, no_grad

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator, Sequence
    from typing import Any

    from .._dispatch.annotations import DType

    Edge = tuple[Node, int]
    Gradients = list[Tensor | None]


NOT_VOLATILE = "volatile has no effect since PyTorch 0.4; use `with torch.no_grad():`"
_RECORDING, _NOT_RECORDING = enable_grad(), no_grad()


class GraphRoot(Node):
    """Hands the first gradients to the outputs' nodes."""

    seeds: Sequence[Tensor | None]

    def _backward(self, grads: Gradients, wanted: object) -> Sequence[Tensor | None]:
        return self.seeds


@plain(INTERNAL | OWN_ERRORS)
def evaluate_node(node: Node, grads: Gradients, wanted: set[Node] | None) -> Sequence[Any]:
    """One step of a backward pass. Under a layer, derivatives are operators and never fused."""
    if not _core.anomaly_enabled():
        return node._evaluate(grads, wanted)
    from ._anomaly import evaluate_watched

    return evaluate_watched(node, grads, wanted)


class Pass:
    """One run through a graph. It keeps all its own state, so passes may nest and run at once.

    With `inputs`, only the nodes that lead to them run. Their gradients are collected in
    `captured` if `capture` is set, and otherwise accumulated.
    """

    def __init__(self, inputs: Sequence[Edge] | None, capture: bool, retain_graph: bool) -> None:
        self.targets = None if inputs is None else {node for node, _ in inputs}
        self.capture, self.release = capture, not retain_graph
        self.captured: dict[Node, Gradients] = {}
        self.sums: dict[Node, Gradients] = {}
        self.narrow: dict[int, dict[int, DType]] = {}  # by the id of a list in `sums`
        self.wanted: set[Node] | None = None
        self.notes: dict[object, Any] = {}  # for hooks that act once a pass
        self.afterwards: list[Callable[[], object]] = []

    def run(
        self, outputs: Sequence[Tensor | Edge], seeds: Sequence[Tensor | None], create_graph: bool
    ) -> None:
        root = _core.make_node(GraphRoot, outputs)
        root.seeds = seeds
        self.order = _core.backward_order((root,), self.targets)
        if _core.any_compiled(self.order):
            _core.call_deferring(Deferral.COMPILED, self.run_nodes, (create_graph,), {})
        else:
            self.run_nodes(create_graph)

    def run_nodes(self, create_graph: bool) -> None:
        order = self.order
        wanted = self.wanted = None if self.targets is None else set(order)
        targets, sums, narrow, release = self.targets or (), self.sums, self.narrow, self.release
        streams = self.streams = _core.note_stream() and late.StreamOrder()
        is_watched = streams or _core.anomaly_enabled() or _core.layers() is not None
        outer = running.passes
        try:
            running.passes = (*outer, self)
            with _RECORDING if create_graph else _NOT_RECORDING:
                for node in order:
                    grads = sums.pop(node, None) or [None] * len(node._output_forms)
                    if narrow:
                        for index, dtype in narrow.pop(id(grads), {}).items():
                            grads[index] = grads[index].to(dtype)  # type: ignore[union-attr]
                    if node._hooks or is_watched or node in targets or type(node) is AccumulateGrad:
                        self.visit(node, grads)
                    else:
                        node._deliver(node._evaluate(grads, wanted), sums, release)
                if streams:
                    self.leave_streams()
                for callback in self.afterwards:
                    callback()
        finally:
            running.passes = outer
            if streams:
                self.leave_streams()

    def gradients_held(self) -> Iterator[Gradients]:
        yield from self.sums.values()
        yield from self.captured.values()

    def leave_streams(self) -> None:
        self.streams.finish([*self.gradients_held()])

    def visit(self, node: Node, grads: Gradients) -> None:
        """The general step: hooks, capture, the node itself, and more hooks."""
        hooks, is_leaf = node._hooks, type(node) is AccumulateGrad
        if self.streams:
            self.streams.move_to(node, (grads, *self.gradients_held()))
        if is_leaf and node.variable._hooks is not None:
            grads[0] = run_tensor_hooks(node.variable._hooks.on_gradient, grads[0])
        if hooks is not None:
            for index, table in list(hooks.on_outputs.items()):
                grads[index] = run_tensor_hooks(table, grads[index])
            store_retained(hooks, grads)
        if self.targets is not None and self.wanted is not None and node in self.targets:
            if self.capture:
                self.captured[node] = list(grads)
            leads_on = any(following in self.wanted for following, _ in node.next_functions)
            if not leads_on and (self.capture or not is_leaf):
                if hooks is not None and not self.capture:  # as the node of a leaf would
                    grads = run_node_hooks(hooks.before, grads)
                    run_node_hooks(hooks.after, [None] * len(node.next_functions), tuple(grads))
                return
        if hooks is not None:
            grads = run_node_hooks(hooks.before, grads)
        gradients = evaluate_node.run(((node, grads, self.wanted), {}))  # type: ignore[attr-defined]
        if hooks is not None and hooks.after:
            gradients = run_node_hooks(hooks.after, [*map(materialized, gradients)], tuple(grads))
        node._deliver(gradients, self.sums, self.release)


def _passes() -> tuple[Pass, ...]:
    if not running.passes:
        raise RuntimeError("this can be called only during a backward pass")
    return running.passes


def is_in_backward() -> bool:
    return bool(running.passes)


def current_pass() -> Pass:
    return _passes()[-1]


def after_backward(callback: Callable[[], object]) -> None:
    """Call it when the outermost pass has run its last node."""
    _passes()[0].afterwards.append(callback)


class Engine:
    """Libraries reach it as Variable._execution_engine."""

    @staticmethod
    def queue_callback(callback: Callable[[], object]) -> None:
        """Call it when the present pass has run its last node."""
        current_pass().afterwards.append(callback)


def _as_tuple(value: Any) -> tuple[Any, ...]:
    if isinstance(value, Tensor) or hasattr(value, "output_nr"):
        return (value,)
    return tuple(value.values() if isinstance(value, dict) else value)


def edge_of(operation: str, role: str, index: int, value: Any) -> Edge:
    if not isinstance(value, Tensor):
        if not hasattr(value, "output_nr"):
            raise TypeError(
                f"{operation}(): {role} {index} is a {type(value).__name__}, not a Tensor"
            )
        return value.node, value.output_nr
    if (node := _core.gradient_receiver(value)) is not None:
        return node, value.output_nr
    if value.requires_grad:  # a view made under no_grad, which passes nothing back
        node = _core.make_node(GraphRoot, ())
        node.seeds = ()
        node._add_output(value)
        return node, 0
    advice = "; within a transform, use func.grad() or func.vjp()" if transforms() else ""
    raise RuntimeError(
        f"{operation}(): element {index} of {role} does not require grad "
        f"and does not have a grad_fn{advice}"
    )


def _seed_for(operation: str, index: int, output: Any, given: Any) -> Tensor:
    if isinstance(output, Tensor):
        shape, dtype, device = output.shape, output.dtype, output.device
    else:
        shape, dtype, device = output.node._output_forms[output.output_nr]
    if given is None:
        if any(size != 1 for size in shape) or dtype.is_complex:
            raise RuntimeError(
                f"{operation}(): grad can be implicitly created only for real scalar outputs, but "
                f"output {index} is {dtype}{list(shape)}"
            )
        return ones(shape, dtype=dtype, device=device)
    if not isinstance(given, Tensor):
        raise TypeError(
            f"{operation}(): gradient {index} is a {type(given).__name__}, not a Tensor"
        )
    if given.shape != shape or given.is_complex() != dtype.is_complex:
        raise RuntimeError(
            f"{operation}(): gradient {index} is {given.dtype}{list(given.shape)}, which does not "
            f"match its output, {dtype}{list(shape)}"
        )
    return given


def _roots(operation: str, outputs: Any, grads: Any) -> tuple[list[Edge], list[Tensor]]:
    outputs = _as_tuple(outputs)
    grads = (None,) * len(outputs) if grads is None else _as_tuple(grads)
    if len(grads) != len(outputs):
        raise RuntimeError(f"{operation}(): got {len(outputs)} tensors and {len(grads)} gradients")
    edges = [edge_of(operation, "tensors", index, output) for index, output in enumerate(outputs)]
    seeds = [_seed_for(operation, index, *pair) for index, pair in enumerate(zip(outputs, grads))]
    return edges, seeds


def _input_edges(operation: str, inputs: tuple[Any, ...]) -> list[Edge]:
    if not inputs:
        raise RuntimeError(f"{operation}(): 'inputs' is empty")
    return [edge_of(operation, "inputs", index, input) for index, input in enumerate(inputs)]


@plain(FUNCTION | OWN_ERRORS, name="autograd.backward")
def backward(
    tensors: Any,
    grad_tensors: Any = None,
    retain_graph: bool | None = None,
    create_graph: bool = False,
    grad_variables: Any = None,
    inputs: Any = None,
) -> None:
    """Add the gradients of `tensors` into the `.grad` of the leaves, or only of `inputs`."""
    if grad_variables is not None and grad_tensors is not None:
        raise RuntimeError("backward(): grad_variables is the old name of grad_tensors; pass one")
    roots = _roots("backward", tensors, grad_variables if grad_tensors is None else grad_tensors)
    edges = None
    if inputs is not None:
        inputs = _as_tuple(inputs)
        edges = _input_edges("backward", inputs)
        for input in inputs:
            if isinstance(input, Tensor):
                retain_grad(input)
    keep = create_graph if retain_graph is None else retain_graph
    Pass(edges, False, keep).run(*roots, create_graph)


@plain(FUNCTION | OWN_ERRORS, name="autograd.grad")
def grad(
    outputs: Any,
    inputs: Any,
    grad_outputs: Any = None,
    retain_graph: bool | None = None,
    create_graph: bool = False,
    only_inputs: bool = True,
    allow_unused: bool | None = None,
    is_grads_batched: bool = False,
    materialize_grads: bool = False,
) -> Any:
    """The gradients of `outputs` for each of `inputs`, leaving every `.grad` alone."""
    if not only_inputs:
        raise NotImplementedError("grad(): only_inputs=False is not supported; use backward()")
    if materialize_grads and allow_unused is False:
        raise ValueError("grad(): materialize_grads=True needs allow_unused to be True or None")
    names, inputs = list(inputs) if isinstance(inputs, dict) else None, _as_tuple(inputs)
    keep = create_graph if retain_graph is None else retain_graph
    edges = _input_edges("grad", inputs)
    if is_grads_batched:
        results = _batched_gradients(outputs, edges, grad_outputs, keep, create_graph)
    else:
        results = _gradients(outputs, edges, grad_outputs, keep, create_graph)
    for index, result in enumerate(results):
        if result is not None:
            continue
        if materialize_grads:
            input = inputs[index]
            results[index] = input.new_zeros(input.shape, requires_grad=create_graph)
        elif not allow_unused:
            raise RuntimeError(
                f"grad(): input {index} appears to not have been used in the graph; set "
                "allow_unused=True to get None for it"
            )
    return tuple(results) if names is None else dict(zip(names, results))


def _gradients(
    outputs: Any, edges: list[Edge], seeds: Any, keep: bool, create_graph: bool
) -> Gradients:
    task = Pass(edges, True, keep)
    task.run(*_roots("grad", outputs, seeds), create_graph)
    return [task.captured[node][index] if node in task.captured else None for node, index in edges]


def _batched_gradients(
    outputs: Any, edges: list[Edge], seeds: Any, keep: bool, create_graph: bool
) -> Gradients:
    seeds = _as_tuple(() if seeds is None else seeds)
    counts = {len(seed) if isinstance(seed, Tensor) and seed.ndim else 0 for seed in seeds}
    if len(counts) != 1 or not counts.pop():
        raise RuntimeError("grad(): is_grads_batched needs grad_outputs that share a first dim")
    reached: list[bool] = []

    def of_one(*rows: Tensor) -> list[Tensor]:
        found = _gradients(outputs, edges, rows, keep, create_graph)
        reached.extend(gradient is not None for gradient in found)
        return [gradient for gradient in found if gradient is not None]

    batches = iter(late.vmap(of_one, randomness="same")(*seeds))
    return [next(batches) if flag else None for flag in reached]
