"""Hooks on tensors and nodes, and retained gradients."""

from __future__ import annotations

import os
from _thread import RLock
from _weakref import ref
from itertools import count

from .._base.checks import warn
from .._core import Node, Tensor

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence
    from typing import Any

    Hook = Callable[..., Any]


# Held while a `.grad` is read and then changed, since backward may run in several threads.
GRADIENTS_LOCK: Any = RLock()
os.register_at_fork(after_in_child=GRADIENTS_LOCK._at_fork_reinit)
_handle_ids = count()


class RemovableHandle:
    """Puts a hook in a table until remove() is called, or its `with` block ends."""

    def __init__(
        self, hooks_dict: dict[int, Any], hook: Hook | None = None, *, extra_dict: Any = ()
    ) -> None:
        """`extra_dict` is one or more other tables from which `id` is removed."""
        # A table that was unpickled holds another process's ids.
        self.id = next(number for number in _handle_ids if number not in hooks_dict)
        self.tables = [hooks_dict, *([extra_dict] if isinstance(extra_dict, dict) else extra_dict)]
        if hook is not None:
            hooks_dict[self.id] = hook

    def remove(self) -> None:
        for table in self.tables:
            table.pop(self.id, None)

    def __getstate__(self) -> tuple[Any, ...]:
        return self.tables[0], self.id, tuple(self.tables[1:])

    def __setstate__(self, state: Any) -> None:
        if isinstance(state, dict):  # from version 0.1
            vars(self).update(state)
            return
        first, self.id, *rest = state  # PyTorch stores None for a table that is gone
        others = rest[0] if rest and isinstance(rest[0], tuple) else rest
        self.tables = [{} if table is None else table for table in (first, *others)]

    def __enter__(self) -> RemovableHandle:
        return self

    def __exit__(self, *exception: object) -> None:
        self.remove()


class NodeHooks:
    """What runs around a node. A tensor's hooks belong to the node that made its value."""

    def __init__(self) -> None:
        self.on_outputs: dict[int, dict[int, Hook]] = {}
        self.retaining: dict[int, ref[Tensor]] = {}
        self.before: dict[int, Hook] = {}
        self.after: dict[int, Hook] = {}


class TensorHooks:
    """A leaf's hooks, and whether another tensor retains its gradient."""

    def __init__(self) -> None:
        self.on_gradient: dict[int, Hook] = {}
        self.after_accumulating: dict[int, Hook] = {}
        self.retains_grad = False

    def run_after_accumulating(self, leaf: Tensor) -> None:
        for hook in list(self.after_accumulating.values()):
            if hook(leaf) is not None:
                raise RuntimeError(f"the post-accumulate hook {_name_of(hook)} must return None")


def hooks_of_node(node: Node) -> NodeHooks:
    new = NodeHooks()  # first, so that no other thread runs between the test and the assignment
    node._hooks = node._hooks or new
    return node._hooks


def _hooks_of_tensor(tensor: Tensor, operation: str) -> TensorHooks:
    if not tensor.requires_grad:
        raise RuntimeError(f"{operation}(): the tensor does not require a gradient")
    new = TensorHooks()
    tensor._hooks = tensor._hooks or new
    return tensor._hooks


def register_hook(self: Tensor, hook: Hook) -> RemovableHandle:
    """Call hook(grad) when this tensor's gradient is known. It may return a replacement."""
    hooks = _hooks_of_tensor(self, "register_hook")
    if self.grad_fn is None:
        return RemovableHandle(hooks.on_gradient, hook)
    return RemovableHandle(
        hooks_of_node(self.grad_fn).on_outputs.setdefault(self.output_nr, {}), hook
    )


def register_post_accumulate_grad_hook(self: Tensor, hook: Hook) -> RemovableHandle:
    """Call hook(tensor) once this leaf's `.grad` has been updated."""
    hooks = _hooks_of_tensor(self, "register_post_accumulate_grad_hook")
    if not self.is_leaf:
        raise RuntimeError("register_post_accumulate_grad_hook(): the tensor is not a leaf")
    return RemovableHandle(hooks.after_accumulating, hook)


def table_property(kind: str) -> property:
    """One of a leaf's tables of hooks, for libraries that clear or swap it; None while empty."""

    def get(self: Tensor) -> dict[int, Hook] | None:
        return getattr(self._hooks, kind, None) or None

    def assign(self: Tensor, table: dict[int, Hook] | None) -> None:
        self._hooks = self._hooks or TensorHooks()
        setattr(self._hooks, kind, {} if table is None else table)

    return property(get, assign)


def retain_grad(self: Tensor) -> None:
    """Have backward() fill `.grad` although this tensor is not a leaf."""
    hooks = _hooks_of_tensor(self, "retain_grad")
    if self.grad_fn is not None:
        hooks.retains_grad = True
        hooks_of_node(self.grad_fn).retaining[self.output_nr] = ref(self)


def retains_grad(self: Tensor) -> bool:
    """Whether retain_grad() applies to this tensor."""
    return self._hooks is not None and self._hooks.retains_grad


def history_changed(tensor: Tensor, old_node: Node | None, old_index: int) -> None:
    """A retained gradient follows the tensor through a write."""
    if not tensor._hooks.retains_grad:
        return
    if old_node is not None:
        hooks_of_node(old_node).retaining.pop(old_index, None)
    tensor._hooks.retains_grad = False
    if tensor.grad_fn is not None:
        retain_grad(tensor)


def warn_of_missing_grad(tensor: Tensor) -> None:
    if not retains_grad(tensor):
        warn("the .grad of a tensor that is not a leaf stays None; call retain_grad() on it first")


def _name_of(hook: Hook) -> str:
    return repr(getattr(hook, "__name__", hook))


def _checked_replacement(hook: Hook, old: Tensor | None, new: Any) -> Tensor | None:
    if new is None or new is old:
        return new
    if not isinstance(new, Tensor):
        raise TypeError(f"the hook {_name_of(hook)} returned a {type(new).__name__}, not a Tensor")
    if old is None or (new.shape, new.dtype, new.device) != (old.shape, old.dtype, old.device):
        was = "None" if old is None else f"{old.dtype}{list(old.shape)}"
        raise RuntimeError(
            f"the hook {_name_of(hook)} changed a gradient from {was} "
            f"to {new.dtype}{list(new.shape)}"
        )
    return new


def run_tensor_hooks(table: dict[int, Hook], grad: Tensor | None) -> Tensor | None:
    for hook in list(table.values()):
        if (new := hook(grad)) is not None:
            grad = _checked_replacement(hook, grad, new)
    return grad


def run_node_hooks(table: dict[int, Hook], grads: Sequence[Any], *more: object) -> list[Any]:
    for hook in list(table.values()):
        if (new := hook(tuple(grads), *more)) is None:
            continue
        if not isinstance(new, tuple):
            raise TypeError(
                f"the hook {_name_of(hook)} returned a {type(new).__name__}, not a tuple"
            )
        if len(new) != len(grads):
            raise RuntimeError(
                f"the hook {_name_of(hook)} returned {len(new)} values, not {len(grads)}"
            )
        grads = [_checked_replacement(hook, *pair) for pair in zip(grads, new)]
    return list(grads)


def store_retained(hooks: NodeHooks, grads: Sequence[Tensor | None]) -> None:
    for index, reference in list(hooks.retaining.items()):
        tensor, grad = reference(), grads[index]
        if tensor is not None and grad is not None:
            with GRADIENTS_LOCK:
                tensor.grad = grad.clone() if tensor.grad is None else tensor.grad + grad
