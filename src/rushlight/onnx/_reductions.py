"""Rules for reductions, scans and sorting."""

from __future__ import annotations

import math
from typing import Any

from .._base.dtypes import bool_, int32, int64
from ._builder import RULES, Builder, Value, rule


def _numeric(g: Builder, x: Value) -> Value:
    return g.cast(x, int32) if x.dtype is bool_ else x


def _add_reduction(names: str, kind: str) -> None:
    @rule(names)
    def _(g: Builder, input: Value, dim: Any, keepdim: bool, dtype: Any = None) -> Value:
        return g.cast(g.reduce(kind, _numeric(g, g.cast(input)), dim, keepdim))


def _add_extreme(name: str) -> None:
    @rule(f"arg{name}")
    def place(g: Builder, input: Value, dim: Any, keepdim: Any) -> Value:
        x = _numeric(g, input)
        if dim is None:
            found = g.node(f"Arg{name.title()}", g.reshape(x, [-1]), keepdims=0, gives=int64)
            return g.reshape(found, [1] * g.rank)
        return g.node(f"Arg{name.title()}", x, axis=dim, keepdims=int(bool(keepdim)), gives=int64)

    @rule(name)
    def _(g: Builder, input: Value, dim: Any, keepdim: Any, other: Any) -> Any:
        if other is not None or isinstance(dim, Value):
            return RULES[f"{name}imum"](g, input, other or dim)
        found = RULES[f"a{name}"](g, input, dim, keepdim)
        return found if dim is None else (found, place(g, input, dim, keepdim))


def _add_spread(name: str) -> None:
    @rule(name)
    def _(g: Builder, input: Value, dim: Any, unbiased: Any, keepdim: Any, correction: Any) -> Any:
        dim, unbiased = (None, dim) if isinstance(dim, bool) else (dim, unbiased)
        gaps = g.Sub(input, g.reduce("Mean", input, dim, True))
        total = g.reduce("Sum", g.Mul(gaps, gaps), dim, keepdim)
        count = g.cast(g.Div(g.Size(input, gives=int64), g.Size(total, gives=int64)))
        variance = g.Div(
            total, g.Sub(count, int(unbiased is not False) if correction is None else correction)
        )
        spread = g.Sqrt(variance) if name.startswith("std") else variance
        return (spread, g.reduce("Mean", input, dim, keepdim)) if "mean" in name else spread


for _name, _kind in {
    "sum": "Sum",
    "mean": "Mean",
    "prod": "Prod",
    "amax any": "Max",
    "amin all": "Min",
    "logsumexp": "LogSumExp",
}.items():
    _add_reduction(_name, _kind)
for _name in ("max", "min"):
    _add_extreme(_name)
for _name in ("var", "std", "var_mean", "std_mean"):
    _add_spread(_name)


@rule("norm linalg.vector_norm")
def vector_norm(
    g: Builder,
    input: Value,
    dim: Any,
    keepdim: bool,
    p: Any = None,
    ord: Any = None,
    dtype: Any = None,
) -> Value:
    x, power = g.cast(input), next((x for x in (p, ord) if x not in (None, "fro")), 2)
    if power in (1, 2):
        return g.reduce(f"L{int(power)}", x, dim, keepdim)
    if isinstance(power, str) or power == 0:
        raise NotImplementedError(f"the order {power!r}")
    if math.isinf(power):
        return g.reduce("Max" if power > 0 else "Min", g.Abs(x), dim, keepdim)
    return g.Pow(g.reduce("Sum", g.Pow(g.Abs(x), power), dim, keepdim), 1 / power)


@rule("cumsum")
def _(g: Builder, input: Value, dim: int, dtype: Any) -> Value:
    return g.CumSum(g.cast(input), g.cast(dim, int64))


@rule("topk")
def top(g: Builder, input: Value, k: Any, dim: int, largest: bool, sorted: bool = True) -> Any:
    return g.TopK(input, g.ints([k]), axis=dim, largest=int(largest), gives=[input.dtype, int64])


@rule("sort")
def _(g: Builder, input: Value, dim: int, descending: bool, stable: Any) -> Any:
    return top(g, input, g.size(input, dim), dim, descending)  # ONNX's is always stable


RULES["argsort"] = lambda g, input, dim, descending, stable: RULES["sort"](
    g, input, dim, descending, stable
)[1]


def _add_softmax(name: str, kind: str) -> None:
    @rule(name)
    def _(g: Builder, input: Value, dim: Any, dtype: Any) -> Value:
        return g.node(
            kind, g.cast(input), axis=int(input.rank not in (1, 3)) if dim is None else dim
        )


_add_softmax("softmax", "Softmax")
_add_softmax("log_softmax", "LogSoftmax")
