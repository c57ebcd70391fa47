"""Exchanging what two tensor objects hold."""

from __future__ import annotations

import weakref

from .. import _core
from .._core import Tensor


def swap_tensors(t1: Tensor, t2: Tensor) -> None:
    """Exchange the elements, gradients, attributes and classes of two leaves of the graph."""
    for name, tensor in (("t1", t1), ("t2", t2)):
        if weakref.getweakrefs(tensor):
            raise RuntimeError(f"swap_tensors(): '{name}' has a weak reference to it")
        if not tensor.is_leaf or _core.unwrap(tensor):
            raise NotImplementedError(f"swap_tensors(): '{name}' has a history or wraps another")
    held = [(t.data, t.requires_grad, t.grad, dict(vars(t)), type(t)) for t in (t2, t1)]
    for tensor, (data, requires_grad, grad, attributes, kind) in zip((t1, t2), held):
        if type(tensor) is not kind:
            tensor.__class__ = kind
        tensor.grad, tensor.requires_grad = None, False
        _core.assign_data(tensor, data)
        tensor.requires_grad, tensor.grad = requires_grad, grad
        vars(tensor).clear()
        vars(tensor).update(attributes)
