"""What a compiled call fused, and what made it run its queue."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

from .. import _core
from .._formulas.flags import Deferral


class Loop(NamedTuple):
    """One pass over `elements`, which does the work of `operators` and writes `tensors` results."""

    operators: tuple[str, ...]
    elements: int
    tensors: int

    def __str__(self) -> str:
        kind = "fused" if len(self.operators) > 1 else "alone"
        size = f"{self.elements:,} elements, {self.tensors} written"
        return f"  {kind}: {', '.join(self.operators)} ({size})"


class Explanation:
    """A call's `result`, its `loops`, and the `stops` between them. Print it to see their order."""

    def __init__(self, result: Any, report: list[tuple[Any, ...]]) -> None:
        self.result = result
        self._lines = [
            Loop(*rest) if kind == "launch" else _stop(kind, *rest) for kind, *rest in report
        ]
        self.loops = [line for line in self._lines if isinstance(line, Loop)]
        self.stops = [line for line in self._lines if isinstance(line, str)]

    def __repr__(self) -> str:
        return "\n".join(map(str, self._lines)) or "nothing was large enough to gain by fusion"


def _stop(kind: str, cause: str, operator: str | None) -> str:
    if kind == "at once":
        return f"{operator} ran at once, since {cause}"
    return f"the queue ran{f' for {operator}' * bool(operator)}, since {cause}"


def explain(fn: Callable[..., Any]) -> Callable[..., Explanation]:
    """`explain(fn)(*args)` makes a compiled call, and gives an Explanation of it."""

    def explained(*args: Any, **kwargs: Any) -> Explanation:
        report: list[Any] = []
        outer = _core.fusion_report(report)
        try:
            return Explanation(_core.call_deferring(Deferral.COMPILED, fn, args, kwargs), report)
        finally:
            _core.fusion_report(outer)

    return explained
