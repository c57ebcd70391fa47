"""Rules for operators on single elements, and on Python's numbers."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

from .._base.devices import META
from .._base.dtypes import bool_, float64, int64
from .._base.dtypes import dtype as DType
from .._base.limits import finfo
from .._core import new_empty
from .._tensor.functions import result_type
from ._builder import RULES, Builder, Value, rule

_SAME = """abs acos acosh asin asinh atan atanh cos cosh erf exp log neg reciprocal relu sigmoid
    sign sin sinh softsign sqrt tan tanh selu"""


def _node_named(kind: str) -> Callable[[Builder, Value], Value]:
    return lambda g, x: g.node(kind, x)


_FORMULAS: dict[str, Callable[[Any, Value], Value]] = {
    **{name: _node_named(name.title()) for name in _SAME.split()},
    "floor": lambda g, x: g.Floor(x) if x.dtype.is_floating_point else x,
    "ceil": lambda g, x: g.Ceil(x) if x.dtype.is_floating_point else x,
    "trunc": lambda g, x: _truncated(g, x),
    "frac": lambda g, x: g.Sub(x, _truncated(g, x)),
    "round": lambda g, x: g.Round(x) if x.dtype.is_floating_point else x,
    "positive": lambda g, x: x,
    "sgn": lambda g, x: g.Sign(x),
    "square": lambda g, x: g.Mul(x, x),
    "rsqrt": lambda g, x: _inverse_root(g, x),
    "exp2": lambda g, x: g.Pow(2.0, x),
    "expm1": lambda g, x: g.Mul(g.Tanh(g.Mul(x, 0.5)), g.Add(g.Exp(x), 1)),  # exact near zero
    "log1p": lambda g, x: g.cast(g.Log(g.Add(g.cast(x, float64), 1))),
    "log2": lambda g, x: g.Div(g.Log(x), math.log(2)),
    "log10": lambda g, x: g.Div(g.Log(x), math.log(10)),
    "erfc": lambda g, x: g.Sub(1, g.Erf(x)),
    "deg2rad": lambda g, x: g.Mul(x, math.pi / 180),
    "rad2deg": lambda g, x: g.Mul(x, 180 / math.pi),
    "relu6": lambda g, x: g.Clip(x, 0, 6),
    "silu": lambda g, x: g.Mul(x, g.Sigmoid(x)),
    "mish": lambda g, x: g.Mul(x, g.Tanh(g.Softplus(x))),
    "logsigmoid": lambda g, x: g.Neg(g.Softplus(g.Neg(x))),
    "hardsigmoid": lambda g, x: g.HardSigmoid(x, alpha=1 / 6),
    "hardswish": lambda g, x: (
        g.HardSwish(x) if g.opset >= 14 else g.Mul(x, g.HardSigmoid(x, alpha=1 / 6))
    ),
    "bitwise_not": lambda g, x: g.Not(x) if x.dtype is bool_ else g.Sub(g.Mul(x, -1), 1),
    "logical_not": lambda g, x: g.Not(x),
}
for _name, _formula in _FORMULAS.items():
    RULES[_name] = (lambda formula: lambda g, input: formula(g, g.cast(input)))(_formula)


def _inverse_root(g: Builder, x: Value) -> Value:
    inverse = g.Reciprocal(root := g.Sqrt(x))
    g.roots[inverse.name] = root
    return inverse


def _product(g: Builder, a: Value, b: Value) -> Value:
    """Runtimes know a norm by its division, and then run it as one kernel."""
    if b.name in g.roots:
        return g.Div(a, g.roots[b.name])
    return g.And(a, b) if a.dtype is bool_ else g.Mul(a, b)


def _truncated(g: Builder, x: Value) -> Value:
    return g.Mul(g.Sign(x), g.Floor(g.Abs(x))) if x.dtype.is_floating_point else x


def common_dtype(*operands: Any) -> DType:
    def example(x: Any) -> Any:
        if isinstance(x, Value) and x.is_number:
            return 0.0 if x.dtype.is_floating_point else 0
        return new_empty([1] * bool(x.sizes), x.dtype, META) if isinstance(x, Value) else x

    if all(not isinstance(x, Value) or x.is_number for x in operands):
        return float64 if float in (type(example(x)) for x in operands) else int64
    return result_type(*map(example, operands))


def _scaled(g: Builder, value: Any, factor: Any) -> Value:
    return g.cast(value) if factor == 1 else g.Mul(g.cast(value), g.cast(factor))


def _remainder(g: Builder, a: Value, b: Value) -> Value:
    if not a.dtype.is_floating_point:
        return g.Mod(a, b)
    rest = g.Mod(a, b, fmod=1)
    return g.Where(g.test("Less", g.Mul(g.Sign(rest), b), 0), g.Add(rest, b), rest)


def _floor_divide(g: Builder, a: Value, b: Value) -> Value:
    quotient = g.Div(g.Sub(a, _remainder(g, a, b)), b)
    return g.Round(quotient) if a.dtype.is_floating_point else quotient


def _bitwise(kind: str) -> Callable[[Builder, Value, Value], Value]:
    def combine(g: Builder, a: Value, b: Value) -> Value:
        g.needs(0 if a.dtype is bool_ else 18)
        return g.node(kind if a.dtype is bool_ else f"Bitwise{kind}", a, b)

    return combine


def _angle(g: Builder, y: Value, x: Value) -> Value:
    turn = g.Where(g.test("Less", y, 0), g.cast(-math.pi), math.pi)
    angle = g.Atan(g.Div(y, g.Where(g.test("Equal", y, 0), 1, x)))
    return g.Where(g.test("Less", x, 0), g.Add(angle, turn), angle)


_BINARY: dict[str, Callable[[Any, Value, Value], Value]] = {
    "mul python.mul": _product,
    "python.add": lambda g, a, b: g.Add(a, b),
    "python.sub": lambda g, a, b: g.Sub(a, b),
    "true_divide python.truediv": lambda g, a, b: g.Div(a, b),
    "floor_divide python.floordiv": _floor_divide,
    "remainder python.mod": _remainder,
    "fmod": lambda g, a, b: g.Mod(a, b, fmod=1),
    "python.pow": lambda g, a, b: g.Pow(a, b),
    "maximum python.max": lambda g, a, b: g.Or(a, b) if a.dtype is bool_ else g.Max(a, b),
    "minimum python.min": lambda g, a, b: g.And(a, b) if a.dtype is bool_ else g.Min(a, b),
    "bitwise_and logical_and python.and_": _bitwise("And"),
    "bitwise_or logical_or python.or_": _bitwise("Or"),
    "bitwise_xor logical_xor python.xor": _bitwise("Xor"),
    "atan2": _angle,
    "hypot": lambda g, a, b: g.Sqrt(g.Add(g.Mul(a, a), g.Mul(b, b))),
    "logaddexp": lambda g, a, b: g.Add(g.Max(a, b), g.Softplus(g.Neg(g.Abs(g.Sub(a, b))))),
    "_masked_score": lambda g, a, b: g.Where(g.test("Equal", b, -math.inf), b, g.Add(a, b)),
}
_TESTS = {"eq": "Equal", "ne": "Equal", "lt": "Less", "gt": "Greater"}
_TESTS |= {"le": "LessOrEqual", "ge": "GreaterOrEqual"}


def _add_binary(names: str, formula: Any, is_test: bool = False) -> None:
    @rule(names)
    def _(
        g: Builder, input: Any = None, other: Any = None, mask: Any = None, args: Any = None
    ) -> Value:
        operands = args or (input, other if mask is None else mask)
        dtype = common_dtype(*operands) if is_test else g.dtype
        return formula(
            g, *(g.cast(x, int64 if is_test and dtype is bool_ else dtype) for x in operands)
        )


def _add_test(name: str, kind: str) -> None:
    def test(g: Builder, a: Value, b: Value) -> Value:
        return g.Not(g.test(kind, a, b)) if name == "ne" else g.test(kind, a, b)

    _add_binary(f"{name} python.{name}", test, True)


for _name, _combine in _BINARY.items():
    _add_binary(_name, _combine)
for _name, _kind in _TESTS.items():
    _add_test(_name, _kind)
for _name, _kind in {
    "neg": "Neg",
    "abs": "Abs",
    "floor": "Floor",
    "ceil": "Ceil",
    "not_": "Not",
}.items():
    RULES[f"python.{_name}"] = (
        lambda kind: (
            lambda g, args: g.cast(
                g.node(kind, g.cast(args[0], bool_ if kind == "Not" else float64))
            )
        )
    )(_kind)
RULES["python.int"] = RULES["python.float"] = lambda g, args: g.cast(args[0])


@rule("add")
def _(g: Builder, input: Any, other: Any, alpha: Any) -> Value:
    return g.node("Or" if g.dtype is bool_ else "Add", g.cast(input), _scaled(g, other, alpha))


@rule("sub")
def _(g: Builder, input: Any, other: Any, alpha: Any) -> Value:
    return g.Sub(g.cast(input), _scaled(g, other, alpha))


@rule("rsub")
def _(g: Builder, input: Any, other: Any, alpha: Any) -> Value:
    return g.Sub(g.cast(other), _scaled(g, input, alpha))


@rule("__rdiv__")
def _(g: Builder, self: Any, other: Any) -> Value:
    return g.Div(g.cast(other), g.cast(self))


@rule("div")
def _(g: Builder, input: Any, other: Any, rounding_mode: str | None) -> Value:
    a, b = g.cast(input), g.cast(other)
    if rounding_mode == "floor":
        return _floor_divide(g, a, b)
    return _truncated(g, g.Div(a, b)) if rounding_mode else g.Div(a, b)


@rule("pow")
def _(g: Builder, input: Any, exponent: Any) -> Value:
    return g.Pow(g.cast(input), g.cast(exponent))


@rule("addcmul")
def _(g: Builder, input: Any, tensor1: Any, tensor2: Any, value: Any) -> Value:
    return g.Add(g.cast(input), g.Mul(_scaled(g, tensor1, value), g.cast(tensor2)))


@rule("addcdiv")
def _(g: Builder, input: Any, tensor1: Any, tensor2: Any, value: Any) -> Value:
    return g.Add(g.cast(input), g.Div(_scaled(g, tensor1, value), g.cast(tensor2)))


@rule("lerp")
def _(g: Builder, input: Any, end: Any, weight: Any) -> Value:
    return g.Add(input, g.Mul(g.Sub(end, input), g.cast(weight)))


@rule("clamp clamp_min clamp_max hardtanh")
def _(
    g: Builder,
    input: Any,
    min: Any = None,
    max: Any = None,
    min_val: Any = None,
    max_val: Any = None,
) -> Value:
    low, high = (min, max) if min_val is None else (min_val, max_val)
    x, (low, high) = g.cast(input), (None if each is None else g.cast(each) for each in (low, high))
    if not any(bound and bound.sizes for bound in (low, high)):
        return g.Clip(x, low, high)
    x = x if low is None else g.Max(x, low)
    return x if high is None else g.Min(x, high)


@rule("where")
def _(g: Builder, condition: Value, input: Any, other: Any) -> Any:
    if input is None:
        return RULES["nonzero"](g, condition, True)
    return g.where(g.cast(condition, bool_), g.cast(input), g.cast(other))


@rule("masked_fill")
def _(g: Builder, input: Value, mask: Value, value: Any) -> Value:
    return g.where(mask, g.cast(value), input)


def _is_infinite(g: Builder, x: Value, **signs: int) -> Value:
    return g.IsInf(
        x if x.dtype.itemsize > 2 and x.dtype.is_floating_point else g.cast(x, float64),
        gives=bool_,
        **signs,
    )


RULES["isnan"] = lambda g, input: g.Not(g.test("Equal", input, input))
RULES["isinf"] = lambda g, input: _is_infinite(g, input)
RULES["isposinf"] = lambda g, input: _is_infinite(g, input, detect_negative=0)
RULES["isneginf"] = lambda g, input: _is_infinite(g, input, detect_positive=0)
RULES["isfinite"] = lambda g, input: g.test("Equal", g.Sub(input, input), 0)
RULES["leaky_relu"] = lambda g, input, negative_slope: g.LeakyRelu(
    input, alpha=float(negative_slope)
)
RULES["elu"] = lambda g, input, alpha: g.Elu(input, alpha=float(alpha))
RULES["celu"] = lambda g, input, alpha: g.Celu(input, alpha=float(alpha))
RULES["hardshrink"] = lambda g, input, lambd: g.Shrink(input, lambd=float(lambd))
RULES["softshrink"] = lambda g, input, lambd: g.Shrink(input, lambd=float(lambd), bias=float(lambd))


@rule("nan_to_num")
def _(g: Builder, input: Value, nan: Any, posinf: Any, neginf: Any) -> Value:
    if not input.dtype.is_floating_point:
        return input
    largest = finfo(input.dtype).max
    x = g.Where(g.test("Equal", input, math.inf), largest if posinf is None else posinf, input)
    x = g.Where(g.test("Equal", input, -math.inf), -largest if neginf is None else neginf, x)
    return g.Where(g.test("IsNaN", input), nan or 0.0, x)


@rule("threshold")
def _(g: Builder, input: Value, threshold: Any, value: Any) -> Value:
    return g.Where(g.test("LessOrEqual", input, threshold), value, input)


@rule("softplus")
def _(g: Builder, input: Value, beta: Any, threshold: Any) -> Value:
    scaled = _scaled(g, input, beta)
    return g.Where(
        g.test("Greater", scaled, threshold), input, _scaled(g, g.Softplus(scaled), 1 / beta)
    )


@rule("prelu")
def _(g: Builder, input: Value, weight: Value) -> Value:
    return g.PRelu(input, g.reshape(weight, [-1] + [1] * (input.rank - 2)))


@rule("gelu")
def _(g: Builder, input: Value, approximate: str) -> Value:
    if g.opset >= 20:
        return g.Gelu(input, approximate=approximate)
    if approximate == "tanh":
        share = g.Tanh(
            g.Mul(g.Add(input, g.Mul(g.Pow(input, 3.0), 0.044715)), math.sqrt(2 / math.pi))
        )
    else:
        share = g.Erf(g.Div(input, math.sqrt(2)))
    return g.Mul(g.Mul(input, g.Add(share, 1)), 0.5)
