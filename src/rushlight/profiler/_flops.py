"""How many floating point operations a call takes. A multiplication and its addition are two."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any


def _product(position: int) -> Callable[..., int]:
    """Each element of the result sums over the last dim of the operand at `position`."""
    return lambda result, *arguments: 2 * result.numel() * arguments[position].size(-1)


def _convolution(result: Any, input: Any, weight: Any, *rest: Any) -> int:
    return 2 * result.numel() * math.prod(weight.shape[1:])


def _transposed(result: Any, input: Any, *rest: Any) -> int:
    return _convolution(input, result, *rest)


def _attention(result: Any, query: Any, key: Any, value: Any, *rest: Any) -> int:
    return 2 * math.prod(result.shape[:-1]) * key.size(-2) * (key.size(-1) + value.size(-1))


# By an operator's key: a function of its result and its arguments.
FORMULAS: dict[str, Callable[..., int]] = {
    **dict.fromkeys(["add", "mul"], lambda result, *arguments: result.numel()),
    **dict.fromkeys(["matmul", "mm", "bmm", "mv", "dot", "nn.functional.linear"], _product(0)),
    **dict.fromkeys(["addmm", "baddbmm", "addmv"], _product(1)),
    **{f"nn.functional.conv{rank}d": _convolution for rank in (1, 2, 3)},
    **{f"nn.functional.conv_transpose{rank}d": _transposed for rank in (1, 2, 3)},
    "_convolve": _convolution,
    "_spread": _transposed,
    "_correlate": lambda result, input, output, *rest: _convolution(output, input, result),
    "_attend": _attention,
}
