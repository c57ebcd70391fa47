"""How many floating point operations a call takes. A multiplication and its addition are two.

The functions take shapes. `utils.flop_counter` uses them too.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

from .._core import Tensor

Shape = Sequence[int]


def shapes_of(value: Any) -> Any:
    if type(value) in (tuple, list):
        return type(value)(map(shapes_of, value))
    return value.shape if isinstance(value, Tensor) else value


def product(result: Shape, left: Shape, *rest: Any) -> int:
    return 2 * math.prod(result) * left[-1]


def sliding(places: Shape, weight: Shape) -> int:
    """Every weight is used once at each place of each sample."""
    return 2 * math.prod(places) * math.prod(weight[1:])


def attention(result: Shape, query: Shape, key: Shape, *rest: Any) -> int:
    return 2 * math.prod(result[:-1]) * key[-2] * (query[-1] + result[-1])


_CONVOLUTIONS = ["_convolve", *[f"nn.functional.conv{rank}d" for rank in (1, 2, 3)]]
_TRANSPOSED = ["_spread", *[f"nn.functional.conv_transpose{rank}d" for rank in (1, 2, 3)]]
# By an operator's key: a function of its result and its arguments, with shapes for tensors.
FORMULAS: dict[str, Callable[..., int]] = {
    **dict.fromkeys(["add", "mul"], lambda result, *rest: math.prod(result)),
    **dict.fromkeys(["matmul", "mm", "bmm", "mv", "dot", "nn.functional.linear"], product),
    **dict.fromkeys(["addmm", "baddbmm", "addmv"], lambda result, _, *rest: product(result, *rest)),
    **dict.fromkeys(_CONVOLUTIONS, lambda result, input, weight, *_: sliding(result, weight)),
    **dict.fromkeys(_TRANSPOSED, lambda result, input, weight, *_: sliding(input, weight)),
    "_correlate": lambda weight, input, output, *_: sliding(output, weight),
    "_attend": attention,
    "_through_attend": lambda results, grad, *operands: 2 * attention(grad, *operands),
    "_lstm_layer": lambda got, input, *_: product(got[2], input) + product(got[2], got[0]),
    # Between the steps. The first state seldom wants its gradient, which PyTorch then leaves out.
    "_through_lstm_layer": lambda got, *_: product((got[0][0] - 1, *got[0][1:]), got[1]),
}
