"""Numbers that remember how they came from sizes or data."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from typing import Any

from .._tensor.functions import scalar_tensor
from .nodes import Node
from .steps import ARITHMETIC


class Symbol:
    """A node's value in a recording. Python cannot have the number itself without an assumption.

    isinstance() takes it for that number. After the recording it is no more than the number.
    """

    __slots__ = ("node", "recorder", "value")

    def __init__(self, recorder: Any, node: Node, value: Any) -> None:
        self.recorder, self.node, self.value = recorder, node, value

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return type(self.value)

    def fixed(self) -> Any:
        """The number, which the graph then relies on."""
        self.recorder.rely_on(self)
        return self.value

    def take_as_true(self) -> None:
        """Leave it to each run of the graph to check this condition."""
        self.recorder.rely_on(self, is_promised=True)

    def __bool__(self) -> bool:
        truth = self if type(self.value) is bool else applied(operator.ne, self, 0)
        return truth.fixed() if type(truth) is Symbol else bool(truth)

    def __index__(self) -> int:
        return operator.index(self.fixed())

    def __int__(self) -> int:
        return int(self.fixed())

    def __float__(self) -> float:
        return float(self.fixed())

    def __round__(self, digits: int | None = None) -> Any:
        return round(self.fixed(), digits)

    def __hash__(self) -> int:
        return hash(self.fixed())

    def __divmod__(self, other: Any) -> tuple[Any, Any]:
        return applied(operator.floordiv, self, other), applied(operator.mod, self, other)

    def __pos__(self) -> Symbol:
        return self

    def __repr__(self) -> str:
        return repr(self.value)

    def __format__(self, spec: str) -> str:
        return format(self.value, spec)

    def __deepcopy__(self, memo: object) -> Any:
        return self if self.recorder.is_on else self.value

    def __reduce_ex__(self, protocol: Any) -> Any:
        return type(self.value), (self.fixed(),)

    def __getattr__(self: Any, name: str) -> Any:
        """Code that was written for PyTorch's jit.trace takes sizes for tensors."""
        if hasattr(self.value, name) or name[0] == "_":
            getattr(self.value, name)
            return getattr(self.fixed(), name)
        return getattr(scalar_tensor(self, dtype=type(self.value)), name)


def applied(function: Callable[..., Any], *operands: Any) -> Any:
    """A function of numbers, recorded if one of them is a symbol."""
    result = function(*[x.value if type(x) is Symbol else x for x in operands])
    for operand in operands:
        if type(operand) is Symbol and operand.recorder.is_on:
            return operand.recorder.number(function, operands, result)
    return result


def _method(function: Callable[..., Any], step: int) -> Callable[..., Any]:
    def method(self: Symbol, *others: Any) -> Any:
        if others and not isinstance(others[0], (int, float)):
            if isinstance(others[0], (list, tuple, str)) or not hasattr(others[0], "item"):
                return NotImplemented
            if hasattr(others[0], "requires_grad") or others[0].ndim:
                return NotImplemented
            others = (others[0].item(),)  # a NumPy scalar
        return applied(function, *(self, *others)[::step])

    return method


for _name, _function in (ARITHMETIC | {"trunc": ARITHMETIC["int"]}).items():
    if _name not in ("int", "float", "max", "min", "not_", "matmul"):
        setattr(Symbol, f"__{_name.rstrip('_')}__", _method(_function, 1))
        setattr(Symbol, f"__r{_name.rstrip('_')}__", _method(_function, -1))


def sym_int(a: Any) -> Any:
    """int(), which keeps a traced size free."""
    return applied(int, a)


def sym_float(a: Any) -> Any:
    """float(), which keeps a traced size free."""
    return applied(float, a)


def sym_max(a: Any, b: Any) -> Any:
    """max(), which keeps traced sizes free."""
    return applied(max, a, b)


def sym_min(a: Any, b: Any) -> Any:
    """min(), which keeps traced sizes free."""
    return applied(min, a, b)


def sym_not(a: Any) -> Any:
    """`not`, which keeps a traced condition free."""
    return applied(operator.not_, a)


def sym_sqrt(a: Any) -> Any:
    """math.sqrt(), which keeps a traced size free."""
    return applied(operator.pow, a, 0.5) if type(a) is Symbol else math.sqrt(a)


class _OfKind(type):
    kind: type

    def __instancecheck__(cls, value: object) -> bool:
        return type(value) is Symbol and type(value.value) is cls.kind


class SymInt(metaclass=_OfKind):
    """For isinstance(): an int that is being traced."""

    kind = int


class SymFloat(metaclass=_OfKind):
    """For isinstance(): a float that is being traced."""

    kind = float


class SymBool(metaclass=_OfKind):
    """For isinstance(): a bool that is being traced."""

    kind = bool
