"""Forward mode on ordinary tensors: within dual_level(), a tensor may carry a tangent."""

from __future__ import annotations

import weakref
from typing import Any, NamedTuple

from .. import _core
from .._base.trees import tree_leaves, tree_map
from .._core import Op, Tensor
from .._dispatch.layers import Stacked, payload_of, transforms
from .._formulas.flags import OPAQUE, Kind, Manner
from ..func._forward import checked_tangent
from ..func._levels import Arguments, as_tuple, is_write
from ..func._tangents import Dual, Pushing
from .function import record_call, run_forward
from .grad_mode import _Mode

__all__ = [
    "UnpackedDualTensor",
    "dual_level",
    "enter_dual_level",
    "exit_dual_level",
    "make_dual",
    "unpack_dual",
]


class UnpackedDualTensor(NamedTuple):
    primal: Tensor
    tangent: Tensor | None


def _with_history_of(tensor: Tensor, other: Tensor) -> Tensor:
    if other.requires_grad and (node := _core.gradient_receiver(other)) is not None:
        _core.set_history(tensor, node, other.output_nr)
    return tensor


class _DualLevel(Pushing):
    """Unlike jvp(), it leaves other tensors as they are, and its wrappers are in the usual graph.

    A plain tensor that a write gave a tangent stays plain, and its Dual is kept here.
    """

    name = "dual_level"

    def __init__(self) -> None:
        self.is_in_graph = not transforms()  # which have their own
        self.manner = Manner.LEAVES_ONLY | Manner.OWN_ONLY
        self.manner |= 0 if self.is_in_graph else Manner.NO_HISTORY
        self.roots: dict[int, tuple[Dual, object]] = {}

    def adopt(self, value: Any) -> Any:
        return value

    def dual(self, primal: Tensor, tangent: Tensor | None, source: Dual | None = None) -> Tensor:
        return super().dual(primal.detach() if self.is_in_graph else primal, tangent, source)

    def content(self, wrapper: Tensor) -> Tensor:
        primal = payload_of(wrapper).primal
        if not (self.is_in_graph and wrapper.requires_grad):
            return primal
        with Stacked(None):
            return _with_history_of(primal.detach(), wrapper)

    def dual_of(self, tensor: Tensor, makes_one: bool = False) -> Dual | None:
        """That of a wrapper, or of a plain tensor that was given one."""
        if self.owns(tensor):
            return payload_of(tensor)
        root = tensor if tensor._base is None else tensor._base
        if (key := id(root)) not in self.roots and makes_one:
            roots, self.manner = self.roots, self.manner & ~Manner.OWN_ONLY
            roots[key] = (
                Dual(root.detach(), None),
                weakref.ref(root, lambda _: roots.pop(key, None)),
            )
        if key not in self.roots:
            return None
        dual = self.roots[key][0]
        return dual if root is tensor else Dual(tensor.detach(), None, dual).forget_tangent()

    def target_of(self, op: Op, target: Tensor) -> Dual | None:
        return self.dual_of(target, makes_one=True)

    def tangent_of(self, value: Any) -> Tensor | None:
        dual = self.dual_of(value) if isinstance(value, Tensor) else None
        return None if dual is None else dual.tangent

    def wrapped(self, value: Any) -> Any:
        """A wrapper in place of a plain tensor that has a Dual."""
        if not isinstance(value, Tensor) or self.owns(value) or not (dual := self.dual_of(value)):
            return value
        if not self.is_in_graph:
            return self.wrap(Dual(value, None, dual).forget_tangent(), value)
        return _with_history_of(self.wrap(dual, value), value)

    def call(self, op: Op, arguments: Arguments) -> Any:
        if op.declaration.forms & OPAQUE:
            return super().call(op, arguments)
        given = tree_map(self.wrapped, arguments) if self.roots else arguments
        if not (self.roots and self.holds_any(given)) and not self.holds_any(arguments):
            return NotImplemented
        if is_write(op):
            primals, tangents = self._apart(op, given)
            primals[0] = primals[0] if self.owns(arguments[0]) else arguments[0]
            return self._write(op, arguments, primals, tangents)
        if all(new is old for new, old in zip(tree_leaves(given), tree_leaves(arguments))):
            return super().call(op, arguments)
        if op.declaration.kind == Kind.VIEW and op.declaration.derivatives:
            return NotImplemented  # a view finds the Dual through its base
        with self:  # so that the node saves wrappers
            return op.run(given)

    def apply_function(self, cls: Any, args: Arguments, kwargs: dict[str, Any]) -> Any:
        if not self.is_in_graph:
            return super().apply_function(cls, args, kwargs)
        contexts, was_paused = [], self.is_paused

        def compute(ctx: Any) -> Any:
            output = run_forward(cls, args, kwargs, ctx)
            contexts.append((ctx, ctx._for_forward))  # which would otherwise close a cycle
            return output

        with self.beneath():
            has_tangent = not was_paused and any(self.tangent_of(arg) is not None for arg in args)
        try:
            self.is_paused = True
            output = record_call(cls, args, compute)
            if has_tangent:
                ctx, kept = contexts[0]
                outputs, ctx._for_forward = as_tuple(output), kept
                tangents = self.function_tangents(cls, ctx, args, outputs)
                with self.beneath():
                    for result, tangent in zip(outputs, tangents):
                        if tangent is not None:
                            self.dual_of(result, makes_one=True).tangent = tangent  # type: ignore[union-attr]
        finally:
            self.is_paused = was_paused
            for ctx, _ in contexts:
                ctx._for_forward = ()
        return output


def _current() -> _DualLevel | None:
    return next((layer for layer in transforms() if isinstance(layer, _DualLevel)), None)


def _level(operation: str, level: int | None) -> _DualLevel:
    if (layer := _current()) is None or level not in (None, 0):
        raise RuntimeError(
            f"{operation}(): there is no dual level{'' if level is None else f' {level}'}; enter "
            "one with `with forward_ad.dual_level():`"
        )
    return layer


def enter_dual_level() -> int:
    """Begin the level within which tensors may have tangents, and return its number."""
    if _current() is not None:
        raise RuntimeError("dual levels do not nest; for higher derivatives, use func.jvp()")
    _DualLevel().__enter__()
    return 0


def exit_dual_level(*, level: int | None = None) -> None:
    """End the level. Its dual tensors become their primals."""
    layer = _level("exit_dual_level", level)
    layer.__exit__()
    layer.is_over = True
    layer.roots.clear()


class dual_level(_Mode):
    """The context, or decorator, within which tensors may have tangents."""

    def __enter__(self) -> int:  # type: ignore[override]
        return enter_dual_level()

    def __exit__(self, *exception: object) -> None:
        exit_dual_level()


def make_dual(tensor: Tensor, tangent: Tensor, *, level: int | None = None) -> Tensor:
    """A tensor over the same memory, which carries `tangent` through every operator."""
    layer = _level("make_dual", level)
    with layer.beneath():
        if layer.tangent_of(tensor) is not None or layer.tangent_of(tangent) is not None:
            raise RuntimeError("make_dual(): the tensor, or its tangent, already has a tangent")
        primal, tangent = layer.unwrapped(tensor)[...], layer.unwrapped(tangent)
        dual = layer.dual(primal, checked_tangent("make_dual", primal, tangent))
        return _with_history_of(dual, primal) if layer.is_in_graph else dual


def unpack_dual(tensor: Tensor, *, level: int | None = None) -> UnpackedDualTensor:
    """The primal, and the tangent or None."""
    if level is None and _current() is None:
        return UnpackedDualTensor(tensor, None)
    layer = _level("unpack_dual", level)
    with layer.beneath():
        if (dual := layer.dual_of(tensor)) is None:
            return UnpackedDualTensor(tensor, None)
        primal = layer.content(tensor) if layer.owns(tensor) else tensor
        return UnpackedDualTensor(
            _with_history_of(primal.detach(), primal) if layer.is_in_graph else primal, dual.tangent
        )


def __getattr__(name: str) -> int:
    """Libraries read this to learn whether a level is open."""
    if name != "_current_level":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}", name=name)
    return -1 if _current() is None else 0
