"""Whole recurrent layers, and stacks of them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from ... import _core
from ..._core import Tensor
from ..._dispatch.declare import plain
from ..._dispatch.layers import transforms
from ..._formulas.flags import INTERNAL, OWN_ERRORS
from ..._tensor.functions import cat, stack
from ._dropout import dropout
from ._linear import linear
from ._recurrent import State, cell_of, lstm_layer, scan


@plain(INTERNAL | OWN_ERRORS)
def recurrent_layer(
    input: Tensor,
    state: State,
    weights: Sequence[Any],
    mode: str,
    backwards: bool,
    batch_sizes: list[int] | None,
) -> tuple[Tensor, ...]:
    """The output and the last state of one direction, on (time, batch, features) or packed rows.

    `weights` are the input's and the state's, their biases, and the projection.
    """
    input_weight, weight, input_bias, bias, projection = weights
    is_plain_lstm = mode == "LSTM" and batch_sizes is None and projection is None
    may_fuse = _core.casts() is None and _core.shortcuts_enabled() and not transforms()
    if is_plain_lstm and may_fuse and input.is_floating_point():
        both = bias if bias is None else bias + input_bias
        output, cell, *_ = lstm_layer(
            input.flip(0) if backwards else input, input_weight, both, *state, weight
        )
        return output.flip(0) if backwards else output, output[-1], cell
    drives = linear(input, input_weight, input_bias)
    steps = drives.unbind() if batch_sizes is None else drives.split(batch_sizes)
    outputs, state = scan(cell_of(mode, weight, bias, projection), steps, state, backwards)
    return (stack if batch_sizes is None else cat)(outputs), *state


def through_layers(
    run: Callable[[int, Tensor, State], tuple[Tensor, State]],
    input: Tensor,
    state: State,
    bidirectional: bool,
    chance: float,
    training: bool,
) -> tuple[Tensor, State]:
    """`run` is given the place of a layer and direction in the stacked state."""
    starts, finals, outputs = list(zip(*state)), [], []
    for place, start in enumerate(starts):
        output, final = run(place, input, start)
        finals.append(final)
        outputs.append(output)
        if bidirectional and len(outputs) == 1:
            continue  # the reverse direction reads the same input
        input, outputs = cat(outputs, -1) if bidirectional else output, []
        if place < len(starts) - 1:
            input = dropout(input, chance, training)
    return input, tuple(map(stack, zip(*finals)))
