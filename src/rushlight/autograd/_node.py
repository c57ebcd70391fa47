"""Graph nodes as Python sees them."""

from __future__ import annotations

from .. import _core
from .._base.layouts import strided
from .._core import Tensor
from ._gradients import materialized
from ._hooks import GRADIENTS_LOCK, RemovableHandle, hooks_of_node

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence
    from typing import Any

    Gradients = Sequence[Tensor | None]

Node = _core.Node


def name(self: Node) -> str:
    """The name of the node's kind."""
    return type(self).__name__


def metadata(self: Node) -> dict[str, Any]:
    """A dict for the user's own notes."""
    return vars(self).setdefault("_metadata", {})


def register_prehook(self: Node, hook: Callable[..., Any]) -> RemovableHandle:
    """Call hook(grad_outputs) before the node runs. It may return replacements."""
    return RemovableHandle(hooks_of_node(self).before, hook)


def register_hook(self: Node, hook: Callable[..., Any]) -> RemovableHandle:
    """Call hook(grad_inputs, grad_outputs) after the node runs. It may replace the first."""
    return RemovableHandle(hooks_of_node(self).after, hook)


def __call__(self: Node, *grads: Tensor | None) -> Any:
    """Run the node on gradients for its outputs."""
    gradients = tuple(map(materialized, self._evaluate(list(grads), None)))
    return gradients[0] if len(gradients) == 1 else gradients


def __repr__(self: Node) -> str:
    return f"<{type(self).__name__} object at {id(self):#x}>"


for _method in (name, register_prehook, register_hook, __call__, __repr__):
    setattr(Node, _method.__name__, _method)
Node.metadata = property(metadata)


def _saved_property(name: str) -> property:
    def saved(self: Node) -> Any:
        if (value := self._saved_as(name)) is NotImplemented:
            raise AttributeError(f"{self.name()} has not saved {name!r}")
        return value

    return property(saved, doc=f"The {name!r} that the node keeps for its derivative.")


for _name in ("self", "other", "result", "exponent", "mat1", "mat2", "dim", "index", "mask"):
    setattr(Node, f"_saved_{_name}", _saved_property(_name))


class AccumulateGrad(Node):
    """Adds a leaf's gradient into its `.grad`."""

    def name(self) -> str:
        return "torch::autograd::AccumulateGrad"

    def _backward(self, grads: list[Tensor | None], wanted: object) -> Gradients:
        leaf = self.variable
        if grads[0] is None or not leaf.requires_grad:
            return ()
        with GRADIENTS_LOCK:
            if leaf.grad is None:
                # Asked before a local variable adds a reference.
                is_unshared = not _core.grad_enabled() and _core.is_unshared(grads, 0)
                leaf.grad = _in_layout_of(leaf, grads[0], is_unshared)
            elif _core.grad_enabled() or (_core.unwrap(leaf.grad) and _is_denser(grads[0], leaf)):
                leaf.grad = leaf.grad + grads[0]
            else:
                leaf.grad.add_(grads[0])
        if leaf._hooks is not None:
            leaf._hooks.run_after_accumulating(leaf)
        return ()


def _is_denser(grad: Tensor, leaf: Any) -> bool:
    """A sparse `.grad` cannot take it in place."""
    return leaf.grad.layout not in (strided, grad.layout)


def _in_layout_of(leaf: Tensor, grad: Tensor, is_unshared: bool) -> Tensor:
    """A first gradient takes a dense leaf's strides, so that updates run through both in order."""
    strides = leaf.stride() if _core.is_dense(leaf) else None
    if is_unshared and (
        grad.stride() == strides or (grad.is_contiguous() and leaf.is_contiguous())
    ):
        return grad.detach()
    if grad.layout is not strided:
        return grad.clone()
    new = (
        grad.new_empty(leaf.shape)
        if strides is None
        else grad.new_empty_strided(leaf.shape, strides)
    )
    return new.copy_(grad)
