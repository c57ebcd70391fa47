"""Forward mode's layer. Each wrapper holds a primal and its tangent."""

from __future__ import annotations

from typing import Any

from .. import _core
from .._base.trees import tree_leaves, tree_map
from .._core import Op, Tensor, payloads
from .._dispatch.layers import payload_of
from .._formulas.flags import OPAQUE, Manner
from .._ops.copies.memory import as_batched_as
from .._ops.creation.sized import zeros_like
from .._ops.views.strided import Frame
from ..autograd.function import new_context
from ._levels import (
    Arguments,
    Level,
    as_tuple,
    is_inexact,
    is_view_of,
    is_write,
    parameter_names,
    written,
)
from ._tangent_rules import Tangents, differentiable_places, fitted, names_read, rule_of
from ._tape import READS_NUMBERS, refuse_memory

# Views that may reach all of their input's storage.
_BY_STRIDES = ("as_strided", "_reinterpret")


class Dual:
    """A tangent of None is zeros. One is never written to, since results may share it.

    A write gives the root of the views a new tangent, from which each view's is found again.
    """

    __slots__ = ("_tangent", "primal", "root", "writes")

    def __init__(self, primal: Tensor, tangent: Tensor | None, source: Dual | None = None) -> None:
        self.primal, self._tangent = primal, tangent
        self.root: Dual | None = source and (source.root or source)
        self.writes: int = self.root.writes if self.root else 0

    def forget_tangent(self) -> Dual:
        self.writes = -1
        return self

    @property
    def tangent(self) -> Tensor | None:
        root = self.root
        if root is not None and self.writes != root.writes:
            is_zero = root._tangent is None or self.primal.numel() == 0
            self._tangent, self.writes = None if is_zero else self._laid_out()[1], root.writes
        return self._tangent

    @tangent.setter
    def tangent(self, tangent: Tensor | None) -> None:
        root = self.root or self
        if root is self:
            self._tangent = tangent
        elif (tangent is not None or root._tangent is not None) and self.primal.numel():
            root._tangent, part = self._laid_out(tangent)
            part.zero_() if tangent is None else part.copy_(tangent)
        root.writes += 1

    def _laid_out(self, coming: Tensor | None = None) -> tuple[Tensor, Tensor]:
        """A copy of the root's tangent, laid out as its primal is, and this view of that."""
        assert self.root is not None
        whole, part = _core.geometry(self.root.primal), _core.geometry(self.primal)
        frame, old = Frame(whole, part), self.root._tangent
        buffer = as_batched_as(frame.zeros(self.primal), old, coming)
        if old is not None:
            frame.lay(buffer, whole).copy_(old)
        return frame.lay(buffer, whole), frame.lay(buffer, part)


class Pushing(Level):
    """Wraps every new tensor, so that a write can give it a tangent."""

    name = "jvp"
    manner = Manner.LEAVES_ONLY | Manner.NO_HISTORY
    pushes_tangents = True
    is_paused = False  # within a Function, which has its own rule

    def content(self, wrapper: Tensor) -> Tensor:
        return payload_of(wrapper).primal

    def dual(self, primal: Tensor, tangent: Tensor | None, source: Dual | None = None) -> Tensor:
        return _core.wrap(primal, self, Dual(primal, tangent, source), None)

    def adopt(self, value: Any) -> Any:
        return self.dual(value, None) if isinstance(value, Tensor) else value

    def tangent_of(self, value: Any) -> Tensor | None:
        return payload_of(value).tangent if self.owns(value) else None

    def target_of(self, op: Op, target: Tensor) -> Dual | None:
        self.check_target(op, target)
        return payload_of(target) if self.owns(target) else None

    def _apart(self, op: Op, arguments: Arguments) -> tuple[list[Any], Tangents]:
        primals = list(arguments)
        tangents: Tangents = {}
        places = () if self.is_paused else differentiable_places(op)
        for place, held in enumerate(payloads(self, arguments)):
            if type(held) is Dual:
                primals[place] = self.content(arguments[place])
                if place in places and (tangent := held.tangent) is not None:
                    tangents[place] = tangent
            elif held is not arguments[place]:  # a sequence of tensors
                primals[place] = self.unwrapped(tuple(arguments[place]))
                several = [*map(self.tangent_of, arguments[place])] * (place in places)
                if any(tangent is not None for tangent in several):
                    tangents[place] = several
        return primals, tangents

    def call(self, op: Op, arguments: Arguments) -> Any:
        if op.declaration.forms & OPAQUE:
            is_live = not (self.is_over or self.is_paused or op.key in READS_NUMBERS)
            if is_live and any(self.tangent_of(x) is not None for x in arguments[0]):
                refuse_memory(self, op)
            return op.run((self.unwrapped(arguments[0]), arguments[1]))
        primals, tangents = self._apart(op, arguments)
        if is_write(op):
            return self._write(op, arguments, primals, tangents)
        result = op.run(primals)
        if result is primals[0]:
            return arguments[0]
        results, source = as_tuple(result), None
        if is_view_of(op, result, primals[0]):
            if primals[0] is arguments[0]:
                return result  # a view of a captured tensor is captured too
            source = payload_of(arguments[0]) if differentiable_places(op) else None
        is_found_later = source is not None and (self.is_paused or op.key in _BY_STRIDES)
        found = [] if is_found_later else self._tangents(op, primals, tangents, results)
        found += [None] * (len(results) - len(found))
        duals = [self.dual(primal, tangent, source) for primal, tangent in zip(results, found)]
        for dual in duals if is_found_later else ():
            payload_of(dual).forget_tangent()
        return tuple(duals) if isinstance(result, tuple) else duals[0]

    def _tangents(
        self, op: Op, primals: list[Any], tangents: Tangents, results: Any
    ) -> list[Tensor | None]:
        if not tangents or not any(map(is_inexact, results)):
            return []
        found = rule_of(op)(op, primals, tangents, results)
        return [t if t is None else fitted(t, primal) for t, primal in zip(found, results)]

    def _write(self, op: Op, arguments: Arguments, primals: list[Any], tangents: Tangents) -> Any:
        target, read = self.target_of(op, arguments[0]), names_read(op) if tangents else ()
        before = [
            x.clone()
            if name in read and isinstance(x, Tensor) and _core.shares_memory(x, primals[0])
            else x
            for name, x in zip(parameter_names(op), primals)
        ]
        results = as_tuple(op.run(primals))
        if target is not None and not self.is_paused:
            tangent = next(iter(self._tangents(op, before, tangents, results)), None)
            is_erased = tangent is None and target.tangent is not None  # it stays a dual
            target.tangent = zeros_like(primals[0]) if is_erased else tangent
        return written(op, arguments)

    def function_tangents(self, cls: Any, ctx: Any, args: Arguments, outputs: Any) -> list[Any]:
        """What a Function's jvp() gives for each output."""

        def given(arg: Any) -> Tensor | None:
            tangent = self.tangent_of(arg)
            needs_zeros = ctx._materializes_grads and isinstance(arg, Tensor) and is_inexact(arg)
            return zeros_like(self.unwrapped(arg)) if tangent is None and needs_zeros else tangent

        found = as_tuple(ctx._push(*map(given, args)))
        if len(found) < len(outputs) or any(extra is not None for extra in found[len(outputs) :]):
            raise RuntimeError(
                f"{cls.__name__}.jvp() returned {len(found)} tangents for {len(outputs)} outputs"
            )
        for tangent, output in zip(found, outputs):
            if tangent is not None and getattr(tangent, "shape", 0) != getattr(output, "shape", 1):
                raise RuntimeError(
                    f"{cls.__name__}.jvp() must return a tangent of each output's shape, or None"
                )
        return [t if t is None else fitted(self.unwrapped(t), y) for t, y in zip(found, outputs)]

    def apply_function(self, cls: Any, args: Arguments, kwargs: dict[str, Any]) -> Any:
        with self.beneath():
            primals = self.unwrapped(args)
            if all(self.tangent_of(arg) is None for arg in args):
                return tree_map(self.adopt, cls.apply(*primals, **kwargs))
            self.check_function(cls)
            output, ctx = cls.apply(*primals, **kwargs), new_context(cls, primals, False)
            cls.setup_context(ctx, primals, output)
            tangents = self.function_tangents(cls, ctx, args, outputs := as_tuple(output))
            dirty = {id(x): arg for x, arg in zip(primals, args) if any(x is y for y in ctx._dirty)}
            duals = [dirty[id(y)] if id(y) in dirty else self.adopt(y) for y in outputs]
            for dual, tangent in zip(duals, tangents):
                if self.owns(dual):
                    payload_of(dual).tangent = tangent
        return tuple(duals) if isinstance(output, tuple) else duals[0]

    def apply_operator(self, operator: Any, values: list[Any]) -> Any:
        with self.beneath():
            has_tangent = any(self.tangent_of(leaf) is not None for leaf in tree_leaves(values))
            if has_tangent and not self.is_paused:
                raise NotImplementedError(
                    f"{operator._name} has no rule for forward mode; call it within an "
                    "autograd.Function that defines jvp()"
                )
            return tree_map(self.adopt, operator._route(self.unwrapped(values)))
