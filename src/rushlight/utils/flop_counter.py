"""Counts the floating point operations of products, convolutions and attention."""

from __future__ import annotations

import bisect
import contextlib
from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import Any, Self

from .. import _core, nn, ops
from .._base.checks import warn
from .._core import Node, Op
from ..nn.modules._calls import register_module_forward_hook, register_module_forward_pre_hook
from ..ops._dispatching import AtenLayer
from ..ops._overloads import OpOverload, OpOverloadPacket
from ..profiler._flops import FORMULAS, product, shapes_of, sliding

__all__ = ["FlopCounterMode", "register_flop_formula"]

aten, rushlight = ops.aten, ops.rushlight
Formula = Callable[..., int]
# By packet. Each takes a call's arguments, and its result as `out_val`.
flop_registry: dict[Any, Formula] = {}


def _from_shapes(formula: Formula) -> Formula:
    def count(*args: Any, out_val: Any = None, **kwargs: Any) -> int:
        named = {name: shapes_of(value) for name, value in kwargs.items()}
        return formula(*shapes_of(args), out_shape=shapes_of(out_val), **named)

    return count


def register_flop_formula(targets: Any, get_raw: bool = False) -> Callable[[Formula], Formula]:
    """Decorates the formula for a packet under `torch.ops`, or for a list of them.

    It is given the call's arguments, with shapes for tensors, and `out_shape`. With `get_raw` it is
    given the tensors, and `out_val`.
    """

    def register(formula: Formula) -> Formula:
        for target in targets if isinstance(targets, (tuple, list)) else [targets]:
            if not isinstance(target, OpOverloadPacket):
                raise ValueError(
                    f"register_flop_formula(): {target!r} is no packet, such as ops.aten.mm"
                )
            if target in flop_registry:
                raise RuntimeError(f"register_flop_formula(): {target} already has a formula")
            flop_registry[target] = formula if get_raw else _from_shapes(formula)
        return formula

    return register


@register_flop_formula([aten.mm, aten.bmm, aten.mv, aten.dot])
def _product(left: Any, right: Any, *, out_shape: Any, **options: Any) -> int:
    return product(out_shape, left)


@register_flop_formula([aten.addmm, aten.baddbmm, aten.addmv])
def _added_product(addend: Any, *factors: Any, **options: Any) -> int:
    return _product(*factors, **options)


@register_flop_formula(aten.convolution)
def _convolution(input: Any, weight: Any, *rest: Any, out_shape: Any) -> int:
    transposed = rest[4]
    return sliding(input if transposed else out_shape, weight)


@register_flop_formula(aten.convolution_backward)
def _convolution_backward(grad: Any, input: Any, weight: Any, *rest: Any, out_shape: Any) -> int:
    transposed, wanted = rest[4], rest[-1]
    return sliding(input if transposed else grad, weight) * sum(wanted[:2])


def _register_own(key: str) -> None:
    """An operator that is no composite here, and that ATen lacks."""
    register_flop_formula(getattr(rushlight, key))(
        lambda *shapes, out_shape: FORMULAS[key](out_shape, *shapes)
    )


for _key in ("_attend", "_through_attend", "_lstm_layer", "_through_lstm_layer"):
    _register_own(_key)


class _Marker(Node):
    """Made only for its sequence number, which says how far the graph has got."""


class _Counting(AtenLayer):
    """Charges each operator to the modules that are running, or that recorded the running node."""

    def __init__(self, counter: FlopCounterMode) -> None:
        self.counter, self.names = counter, dict[nn.Module, str]()
        self.running: tuple[str, ...] = ("Global",)
        self.moments = [-1]
        self.history: list[tuple[str, ...]] = [self.running]

    def _name(self, module: nn.Module, name: str) -> str:
        if module not in self.names:
            self.names[module] = name
            for part, child in module.named_children():
                self._name(child, f"{name}.{part}")
        return self.names[module]

    def _note(self, running: tuple[str, ...]) -> None:
        self.running = running
        self.moments.append(_core.make_node(_Marker, ())._sequence_nr())
        self.history.append(running)

    def enter(self, module: nn.Module, args: Any) -> None:
        self._note((*self.running, self._name(module, type(module).__name__)))

    def leave(self, module: nn.Module, args: Any, output: Any) -> None:
        self._note(self.running[:-1] or self.running)

    def call(self, op: Op, arguments: tuple[Any, ...]) -> Any:
        if op.key != "_evaluate_node":
            return super().call(op, arguments)
        outer, recorded = self.running, arguments[0][0]._sequence_nr()
        self._note(self.history[bisect.bisect(self.moments, recorded) - 1])
        try:
            with self:
                return op.expand(arguments)
        finally:
            self._note(outer)

    def handle(self, func: OpOverload, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        result = func(*args, **kwargs)
        if formula := self.counter.flop_registry.get(func.overloadpacket):
            count = formula(*args, **kwargs, out_val=result)
            for name in dict.fromkeys(self.running):
                self.counter.flop_counts[name][func.overloadpacket] += count
        return result


class FlopCounterMode:
    """Counts within a `with` block, by module and operator. With `display`, it then prints a table.

    `custom_mapping` gives more formulas by packet, as register_flop_formula() takes them.
    """

    def __init__(
        self,
        mods: Any = None,
        depth: int = 2,
        display: bool = True,
        custom_mapping: dict[Any, Any] | None = None,
    ) -> None:
        if mods is not None:
            warn("FlopCounterMode(): 'mods' is not needed, since every module is followed")
        self.depth, self.display = depth, display
        self.flop_counts: dict[str, dict[Any, int]] = defaultdict(lambda: defaultdict(int))
        self.flop_registry = flop_registry | {
            packet: formula if getattr(formula, "_get_raw", False) else _from_shapes(formula)
            for packet, formula in (custom_mapping or {}).items()
        }

    def __enter__(self) -> Self:
        self.flop_counts.clear()
        counting, self._block = _Counting(self), contextlib.ExitStack()
        self._block.callback(register_module_forward_pre_hook(counting.enter).remove)
        self._block.callback(register_module_forward_hook(counting.leave, always_call=True).remove)
        self._block.enter_context(counting)
        return self

    def __exit__(self, *exception: object) -> None:
        self._block.close()
        if self.display:
            print(self.get_table())

    def get_total_flops(self) -> int:
        """All that was counted."""
        return sum(self.flop_counts.get("Global", {}).values())

    def get_flop_counts(self) -> dict[str, dict[Any, int]]:
        """By the module's name, or "Global", and then by packet."""
        return {name: dict(counts) for name, counts in self.flop_counts.items()}

    def _rows(self, depth: int) -> Iterator[tuple[str, int]]:
        counts, total = self.get_flop_counts(), self.get_total_flops()
        names = sorted(name for name in counts if name != "Global" and name.count(".") < depth)
        shows_global = not any(sum(counts[name].values()) >= total for name in names)
        for name in ["Global"] * shows_global + names:
            indent = " " * (name.count(".") + (shows_global and name != "Global"))
            yield indent + name, sum(counts.get(name, {}).values())
            for packet, count in counts.get(name, {}).items():
                yield f"{indent} - {packet}", count

    def get_table(self, depth: int | None = None) -> str:
        """The counts of the modules down to `depth`, each with its operators."""
        total = self.get_total_flops()
        power = min(max((len(str(total)) - 2) // 3, 0), 4)
        unit = ("", "K", "M", "B", "T")[power]
        rows = [("Module", "FLOP", "% Total")] + [
            (name, f"{count / 1000**power:.3f}{unit}", f"{count / (total or 1):.2%}")
            for name, count in self._rows(self.depth if depth is None else depth)
        ]
        widths = [max(len(column[0]) + 2, *map(len, column)) for column in zip(*rows)]
        rows.insert(1, ("-" * widths[0], "-" * widths[1], "-" * widths[2]))
        return "\n".join(
            f"{name:{widths[0]}}  {count:>{widths[1]}}  {share:>{widths[2]}}"
            for name, count, share in rows
        )
