"""What a recorded graph calls beside operators: steps on sizes, and checks of its assumptions."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from typing import Any

from .._core import Tensor
from .code import SYMBOLS
from .nodes import has_side_effect


class AssumptionError(RuntimeError):
    """A graph met sizes or values that it was not captured for."""


def sym_size(input: Tensor, dim: int) -> int:
    return input.size(dim)


def sym_stride(input: Tensor, dim: int) -> int:
    return input.stride(dim)


def item(input: Tensor) -> Any:
    return input.item()


@has_side_effect
def assume(value: Any, expected: Any, place: str) -> None:
    if value != expected:
        raise AssumptionError(
            f"the graph was captured where a value was {expected!r}, and not {value!r}:\n{place}"
        )


@has_side_effect
def assume_count(parts: Any, expected: int, place: str) -> None:
    assume(len(parts), expected, place)


ASSUMPTIONS = assume, assume_count
# Pure functions of numbers.
ARITHMETIC: dict[str, Callable[..., Any]] = {
    **{name: getattr(operator, name) for name in (*SYMBOLS, "neg", "abs", "not_")},
    **{"floor": math.floor, "ceil": math.ceil, "int": int, "float": float, "max": max, "min": min},
}
STEPS: dict[str, Callable[..., Any]] = {
    **ARITHMETIC,
    **{x.__name__: x for x in (sym_size, sym_stride, item, *ASSUMPTIONS)},
    **{"getitem": operator.getitem, "setitem": operator.setitem},
}
