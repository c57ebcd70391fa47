"""The cells of recurrent layers, and running one along a sequence."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from ... import _core
from ..._base.checks import check_same_device, check_same_dtype
from ..._core import launch
from ..._dispatch.annotations import Tensor
from ..._dispatch.declare import primitive
from ..._dispatch.layers import is_differentiating, needs_gradient
from ..._formulas.flags import INTERNAL
from ..._ops.fused.layers import gated_tanh, lstm_step, through_lstm_step
from ..._tensor import functions as ops
from ._common import gradients_through, has_kernels, widened
from ._linear import linear

State = tuple[Tensor, ...]  # the hidden state, and an LSTM's cell state
Cell = Callable[[Tensor, State], State]
Affine = Callable[[Tensor], Tensor]
GATES = {"RNN_TANH": 1, "RNN_RELU": 1, "GRU": 3, "LSTM": 4}


def _affine(weight: Tensor, bias: Tensor | None, is_repeated: bool) -> Affine:
    """The gradients of many steps would stop adding up in 16 bits, so they meet in float32."""
    if not (is_repeated and weight.itemsize == 2 and needs_gradient(weight, bias)):
        return lambda state: linear(state, weight, bias)
    wide = widened(weight), bias if bias is None else widened(bias)

    def through_float32(state: Tensor) -> Tensor:
        if state.dtype is not weight.dtype:  # a mistake, or autocast's to settle
            return linear(state, weight, bias)
        return linear(widened(state), *wide).to(state.dtype)

    return through_float32


def cell_of(
    mode: str,
    weight: Tensor,
    bias: Tensor | None,
    projection: Tensor | None = None,
    *,
    is_repeated: bool = True,
) -> Cell:
    """The step from the projected input and a state to the next, by the hidden state's weights."""
    project = None if projection is None else _affine(projection, None, is_repeated)
    return cell_from(mode, _affine(weight, bias, is_repeated), project)


def cell_from(mode: str, recur: Affine, project: Affine | None) -> Cell:
    """The same, by the functions that those weights stand for."""

    def plain(drive: Tensor, state: State) -> State:
        total = drive + recur(state[0])
        return (total.tanh() if mode == "RNN_TANH" else total.relu(),)

    def gated(drive: Tensor, state: State) -> State:
        split = [2 * state[0].size(-1), state[0].size(-1)]
        gates, offer = drive.split(split, -1)
        own_gates, own_offer = recur(state[0]).split(split, -1)
        reset, keep = (gates + own_gates).sigmoid().chunk(2, -1)
        offer = offer.addcmul(reset, own_offer).tanh()
        return (offer.addcmul(keep, state[0] - offer),)

    def long_short(drive: Tensor, state: State) -> State:
        admit, forget, offer, emit = (drive + recur(state[0])).chunk(4, -1)
        cell = (forget.sigmoid() * state[1]).addcmul(admit.sigmoid(), offer.tanh())
        hidden = emit.sigmoid() * cell.tanh()
        return hidden if project is None else project(hidden), cell

    return {"GRU": gated, "LSTM": long_short}.get(mode, plain)


def scan(
    cell: Cell, drives: Sequence[Tensor], state: State, backwards: bool
) -> tuple[list[Tensor], State]:
    """Each step's hidden state, and the last state. A step may have only the first samples."""
    outputs, samples = [], len(state[0])
    for drive in drives[::-1] if backwards else drives:
        if (count := len(drive)) == samples:
            state = active = cell(drive, state)
        else:
            active = cell(drive, tuple(part[:count] for part in state))
            state = tuple(ops.cat((new, old[count:])) for new, old in zip(active, state))
        outputs.append(active[0])
    return outputs[::-1] if backwards else outputs, state


def _by_gate(sums: Tensor) -> zip[tuple[Tensor, ...]]:
    """For each step, views of its four gates."""
    return zip(*[gate.unbind() for gate in sums.chunk(4, -1)])


def _lstm_definition(
    input: Tensor,
    input_weight: Tensor,
    bias: Tensor | None,
    hidden: Tensor,
    cell: Tensor,
    weight: Tensor,
) -> tuple[Tensor, Tensor]:
    drives = linear(input, input_weight, bias)
    outputs, state = scan(cell_of("LSTM", weight, None), drives.unbind(), (hidden, cell), False)
    return ops.stack(outputs), state[1]


def _suits_kernel(gates: Tensor, weight: Tensor) -> bool:
    """The kernel shares out the samples, so large weights for a few go a step at a time."""
    is_shared_well = weight.nbytes <= 1 << 20 or gates.size(1) >= 32
    return has_kernels(gates) and gates.itemsize > 2 and gates.numel() > 0 and is_shared_well


def _step_forward(weight: Tensor, gates: Tensor, cells: Tensor, hiddens: Tensor) -> None:
    """What csrc/cpu/simd/lstm.cpp does, on any device."""
    factors, hidden, cell = weight.t().contiguous(), hiddens[0], cells[0]
    for sums, step, output, new_cell in zip(gates, _by_gate(gates), hiddens[1:], cells[1:]):
        sums.add_(hidden @ factors)
        lstm_step(*step, cell, out=(*step, new_cell))
        hidden, cell = gated_tanh(step[3], new_cell, out=output), new_cell


def _step_backward(
    weight: Tensor, gates: Tensor, cells: Tensor, grads: Tensor, slopes: Tensor, *carried: Tensor
) -> None:
    states, (hidden_grad, cell_grad) = cells.unbind(), (x[0] for x in carried)
    steps = list(zip(_by_gate(gates), states, states[1:], grads, _by_gate(slopes), slopes))
    for step, old_cell, cell, grad, targets, slope in reversed(steps):
        through_lstm_step(
            *step, old_cell, cell, cell_grad, grad, hidden_grad, out=(*targets, cell_grad)
        )
        hidden_grad.copy_(slope @ weight)


def _run(kernel: str, by_steps: Callable[..., None], weight: Tensor, *arrays: Tensor) -> None:
    if _suits_kernel(arrays[0], weight):
        return launch(kernel, weight.contiguous(), *arrays)
    _core.abandon_recording()  # it would grow with the sequence, for each length anew
    by_steps(weight.contiguous(), *arrays)


@primitive(INTERNAL, returns=("output", "last_cell", "gates", "hiddens", "cells"))
def lstm_layer(
    input: Tensor,
    input_weight: Tensor,
    bias: Tensor | None,
    hidden: Tensor,
    cell: Tensor,
    weight: Tensor,
) -> tuple[Tensor, ...]:
    """A whole layer, for an input of (time, batch, features). `bias` sums both.

    The last three results are only for the derivative.
    """
    gates, width = linear(input, input_weight, bias), hidden.size(1)
    check_same_dtype(input=input, hidden=hidden, cell=cell, weight=weight)
    check_same_device(input, hidden, cell, weight)
    if weight.shape != (4 * width, width) or gates.size(2) != 4 * width:
        raise RuntimeError(
            f"the weights {list(input_weight.shape)} and {list(weight.shape)} do not suit "
            f"{width} features"
        )
    hiddens, cells = (x.new_empty(len(input) + 1, *x.shape) for x in (hidden, cell))
    hiddens[0], cells[0] = hidden, cell
    _run("lstm", _step_forward, weight, gates, cells, hiddens)
    return hiddens[1:].clone(), cells[-1].clone(), gates, hiddens, cells


@primitive(INTERNAL)
def _through_lstm_layer(
    grad: Tensor | None, cell_grad: Tensor | None, weight: Tensor, gates: Tensor, cells: Tensor
) -> tuple[Tensor, ...]:
    """The gradients of the gates' sums, and of the first state."""
    slopes = gates.new_empty(gates.shape)
    carried = [cells.new_zeros(1, *cells.shape[1:]) for _ in range(2)]
    if cell_grad is not None:
        carried[1][0] = cell_grad
    grad = cells.new_zeros(cells[1:].shape) if grad is None else grad.contiguous()
    _run("lstm_gradients", _step_backward, weight, gates, cells, grad, slopes, *carried)
    return slopes, carried[0][0], carried[1][0]


@lstm_layer.derivative("input", "input_weight", "bias", "hidden", "cell", "weight")
def _(
    grads: Any,
    input: Tensor,
    input_weight: Tensor,
    bias: Tensor | None,
    hidden: Tensor,
    cell: Tensor,
    weight: Tensor,
    gates: Tensor,
    hiddens: Tensor,
    cells: Tensor,
) -> Any:
    if is_differentiating():
        inputs = input, input_weight, bias, hidden, cell, weight
        return gradients_through(_lstm_definition, inputs, grads)
    slopes, *by_state = _through_lstm_layer(*grads[:2], weight, gates, cells)
    rows = slopes.flatten(0, 1)
    return (
        lambda: slopes @ input_weight,
        lambda: rows.t() @ input.flatten(0, 1),
        lambda: rows.sum(0),
        *by_state,
        lambda: rows.t() @ hiddens[:-1].flatten(0, 1),
    )
