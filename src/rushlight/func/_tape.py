"""Reverse mode's layer. Each wrapper holds one tensor, and the wrappers form a graph of their own.

The ordinary engine runs that graph once the layer is over. What the nodes saved then gives way to
its payload, so the gradients are computed, and recorded, by the transforms further out.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from .. import _core
from .._base.trees import tree_leaves, tree_map
from .._core import Op, Tensor, payloads, wrap_each
from .._dispatch.layers import needs_gradient
from .._formulas.flags import OPAQUE, Manner
from .._ops.copies.memory import as_batched_as
from .._ops.creation.sized import zeros_like
from ..autograd._engine import Pass, edge_of
from ..autograd.function import record_call
from ..autograd.grad_mode import no_grad, set_grad_enabled
from ._levels import Arguments, Level, is_view_of, is_write, written

# Unlike an array or an address, a number that was read cannot be taken for the tensor.
READS_NUMBERS = ("Tensor.item", "Tensor.tolist")


def refuse_memory(level: Level, op: Op) -> None:
    raise RuntimeError(
        f"{op.__name__}(): under {level.name}(), reading a tensor's data would lose its "
        "derivative; detach() it first"
    )


class Tape(Level):
    manner = Manner.LEAVES_ONLY | Manner.OWN_HISTORY

    def __init__(self, name: str) -> None:
        self.name, self.records_beneath = name, _core.grad_enabled()

    @property
    def _changes(self) -> Any:  # type: ignore[override]
        recording = (_core.grad_enabled, True), (_core.inference_enabled, False)
        return (_core.layers, (self, _core.layers())), (_core.pack_saved, None), *recording

    def adopt(self, value: Any) -> Any:
        if isinstance(value, Tensor):
            return wrap_each(self, value.clone() if value.is_inference() else value)
        return value

    def call(self, op: Op, arguments: Arguments) -> Any:
        if not self.records_beneath and _core.grad_enabled():
            with no_grad():
                return self._call(op, arguments)
        return self._call(op, arguments)

    def _call(self, op: Op, arguments: Arguments) -> Any:
        plain, declaration = payloads(self, arguments), op.declaration
        if declaration.forms & OPAQUE:
            is_live = not self.is_over and _core.grad_enabled() and op.key not in READS_NUMBERS
            if is_live and any(self.owns(x) and x.requires_grad for x in arguments[0]):
                refuse_memory(self, op)
            return op.run(plain)
        if _core.pack_saved() is not None:
            raise RuntimeError(
                f"hooks on saved tensors, which checkpoint() uses, do not work under {self.name}()"
            )
        if is_write(op):
            self.check_target(op, arguments[0])
            op.run(plain)
            return written(op, arguments)
        result = op.run(plain)
        if result is plain[0]:
            return arguments[0]
        if plain[0] is arguments[0] and is_view_of(op, result, plain[0]):
            return result  # a view of a captured tensor is captured too
        return wrap_each(self, result)

    def _constants(self, tree: Any) -> Any:
        return tree_map(lambda leaf: leaf if self.owns(leaf) else self.adopt(leaf), tree)

    def _run_beneath(self, function: Any, args: Any, is_recording: bool) -> Any:
        """Of the outputs, one that is an input keeps its wrapper."""
        plain = self.unwrapped(args)
        given = dict(zip(map(id, tree_leaves(plain)), tree_leaves(args)))
        with self.beneath(), set_grad_enabled(is_recording and self.records_beneath):
            found = function(plain)
            return tree_map(lambda x: given[id(x)] if id(x) in given else self.adopt(x), found)

    def apply_function(self, cls: Any, args: Arguments, kwargs: dict[str, Any]) -> Any:
        is_recording = _core.grad_enabled()

        def apply(plain: Arguments) -> Any:
            return cls.apply(*plain, **kwargs)

        if not any(self.owns(leaf) and leaf.requires_grad for leaf in tree_leaves(args)):
            return self._run_beneath(apply, args, is_recording)
        self.check_function(cls)
        inputs = self._constants(args)

        def compute(ctx: Any) -> Any:
            output = self._run_beneath(apply, inputs, is_recording)
            cls.setup_context(ctx, inputs, output)
            return output

        return record_call(cls, inputs, compute)

    def apply_operator(self, operator: Any, values: list[Any]) -> Any:
        inputs = self._constants(values)
        result = self._run_beneath(operator._route, inputs, _core.grad_enabled())
        return operator._with_history(inputs, result)

    def pull_back(
        self,
        outputs: Sequence[Tensor],
        inputs: Sequence[Tensor],
        cotangents: Sequence[Tensor],
        retain_graph: bool,
    ) -> list[Tensor]:
        """The gradient for each of the layer's `inputs`, which is zeros if nothing reaches it."""
        live = [(y, v) for y, v in zip(outputs, cotangents) if self.owns(y) and y.requires_grad]
        ends = [self.content(y) for y, _ in live]
        # Derivatives write indices and masks into tensors that they make like the gradient.
        seeds = [as_batched_as(v, end) for (_, v), end in zip(live, ends)]
        edges = [edge_of(self.name, "inputs", place, x) for place, x in enumerate(inputs)]
        task = Pass(edges, True, retain_graph)
        roots = [edge_of(self.name, "outputs", place, y) for place, (y, _) in enumerate(live)]
        task.run(roots, seeds, _core.grad_enabled() and needs_gradient(*ends, *seeds))
        found = [task.captured[node][0] if node in task.captured else None for node, _ in edges]
        return [
            zeros_like(self.content(x)) if grad is None else payloads(self, grad)
            for x, grad in zip(inputs, found)
        ]
