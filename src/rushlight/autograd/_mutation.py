"""Saved tensors that are copied just before a write would spoil them."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from typing import Any
from weakref import WeakKeyDictionary

from .. import _core
from .._core import Op, Tensor
from .._dispatch.layers import Layer, stack
from .._formulas.flags import WRITES, Form, Kind, Manner
from ._saved import saved_tensors_hooks


class _Handle:
    """What a node keeps. The tensor lives for as long as it does."""


class _Copier(Layer):
    manner = Manner.WATCHES

    def __init__(self) -> None:
        self.original: WeakKeyDictionary[_Handle, Tensor] = WeakKeyDictionary()
        self.cloned: WeakKeyDictionary[_Handle, Tensor] = WeakKeyDictionary()

    def pack(self, tensor: Tensor) -> _Handle:
        self.original[handle := _Handle()] = tensor.detach()
        return handle

    def unpack(self, handle: _Handle) -> Tensor:
        found = self.cloned.get(handle, self.original.get(handle))
        if found is None:
            raise AssertionError(
                "a graph made within allow_mutation_on_saved_tensors() must run backward there too"
            )
        return found

    def call(self, op: Op, arguments: tuple[Any, ...]) -> Any:
        declaration = op.declaration
        if declaration.kind == Kind.PLAIN:
            return NotImplemented
        code = declaration.body.__code__
        outs = arguments[code.co_argcount + code.co_kwonlyargcount :]
        targets = [*outs[0]] if outs and isinstance(outs[0], (tuple, list)) else [*outs]
        if op.form & Form.AS_IN_PLACE or declaration.forms & WRITES:
            targets += arguments[: declaration.outputs]
        copies: dict[Any, Tensor] = {}
        for target in (target for target in targets if isinstance(target, Tensor)):
            for handle, tensor in list(self.original.items()):
                if _core.shares_memory(tensor, target):
                    if (key := _core.geometry(tensor)) not in copies:
                        copies[key] = tensor.clone()
                    self.cloned[handle] = copies[key]
                    del self.original[handle]
            copies.clear()
        return NotImplemented


@contextlib.contextmanager
def allow_mutation_on_saved_tensors() -> Iterator[_Copier]:
    """Within this context, a write to a saved tensor does no harm: backward gets the old values.

    The backward pass must run within it too.
    """
    if any(isinstance(layer, _Copier) for layer in stack()):
        raise RuntimeError("allow_mutation_on_saved_tensors() cannot be nested")
    copier = _Copier()
    try:
        with saved_tensors_hooks(copier.pack, copier.unpack), copier:
            yield copier
    finally:
        copier.original.clear()
        copier.cloned.clear()
