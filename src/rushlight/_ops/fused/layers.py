"""The formulas that nn's layers are fused from. They are loaded with nn.

None has a derivative: the primitives that use them declare their own.
"""

from __future__ import annotations

from ..._dispatch.annotations import Factor, Tensor
from ..._dispatch.declare import pointwise, reduction
from ..._formulas import libm
from ..._formulas.flags import FLOAT, INTERNAL, OUT, PROMOTE
from ..pointwise.exponential import sigmoid
from ..reductions.reduction import plus


@reduction(combine=plus, identity=0, dtypes=FLOAT)
def total_scaled_deviation(input: Tensor, centre: Tensor, first: Tensor, second: Tensor) -> Tensor:
    return (input - centre) * (first * second)


@pointwise(PROMOTE, INTERNAL, dtypes=FLOAT)
def inverse_spread(input: Tensor, eps: Factor) -> Tensor:
    """Of a standard deviation, whose square may be out of range."""
    variance = input * input + eps
    return 1 / (input if eps == 0 or libm.isinf(variance) else libm.sqrt(variance))


@pointwise(PROMOTE, INTERNAL | OUT, dtypes=FLOAT, outputs=2)
def mean_and_spread(
    deviations: Tensor, squares: Tensor, origin: Tensor, count: Factor
) -> tuple[Tensor, Tensor]:
    """From the sums of the deviations from `origin`, and of their squares."""
    shift = deviations / count
    variance = squares / count - shift * shift
    return origin + shift, libm.sqrt(0 if variance < 0 else variance)


@pointwise(PROMOTE, INTERNAL | OUT, dtypes=FLOAT)
def standardised(
    input: Tensor, centre: Factor, scale: Factor, weight: Factor, bias: Factor
) -> Tensor:
    return libm.multiply_add((input - centre) * scale, weight, bias)


@pointwise(PROMOTE, INTERNAL | OUT, dtypes=FLOAT)
def through_standardising(
    grad: Tensor,
    input: Tensor,
    centre: Factor,
    scale: Factor,
    weight: Factor,
    mean_grad: Factor,
    mean_product: Factor,
) -> Tensor:
    """The means are of `grad * weight`, alone and times the deviations."""
    return scale * (grad * weight - mean_grad - (input - centre) * scale * (scale * mean_product))


@pointwise(PROMOTE, INTERNAL | OUT, dtypes=FLOAT)
def scaled_exponential(input: Tensor, scale: Tensor) -> Tensor:
    """A row that does not count may be NaN."""
    return 0 if scale == 0 else libm.exp(input) * scale


@pointwise(PROMOTE, INTERNAL | OUT, dtypes=FLOAT, outputs=5)
def lstm_step(
    admit: Tensor, forget: Tensor, offer: Tensor, emit: Tensor, cell: Tensor
) -> tuple[Tensor, Tensor, Tensor, Tensor, Tensor]:
    """The four gates from their sums, and the next cell state."""
    admit, forget, offer = sigmoid(admit), sigmoid(forget), libm.tanh(offer)
    return admit, forget, offer, sigmoid(emit), forget * cell + admit * offer


@pointwise(PROMOTE, INTERNAL | OUT, dtypes=FLOAT)
def gated_tanh(gate: Tensor, input: Tensor) -> Tensor:
    return gate * libm.tanh(input)


@pointwise(PROMOTE, INTERNAL | OUT, dtypes=FLOAT, outputs=5)
def through_lstm_step(
    admit: Tensor,
    forget: Tensor,
    offer: Tensor,
    emit: Tensor,
    old_cell: Tensor,
    cell: Tensor,
    cell_grad: Tensor,
    output_grad: Tensor,
    carried_grad: Tensor,
) -> tuple[Tensor, Tensor, Tensor, Tensor, Tensor]:
    """The gradients of the four gates' sums, and of the old cell state."""
    hidden_grad, shown = output_grad + carried_grad, libm.tanh(cell)
    grad = cell_grad + hidden_grad * emit * (1 - shown * shown)
    return (
        grad * offer * admit * (1 - admit),
        grad * old_cell * forget * (1 - forget),
        grad * admit * (1 - offer * offer),
        hidden_grad * shown * emit * (1 - emit),
        grad * forget,
    )


@reduction(combine=plus, identity=0, dtypes=FLOAT)
def total_shortfall(leader: Tensor, other: Tensor, is_leader: Tensor, is_other: Tensor) -> Tensor:
    shortfall = 1 - leader + other
    return 0 if is_leader == 0 or is_other == 0 or shortfall < 0 else shortfall


@reduction(combine=plus, identity=0, dtypes=FLOAT)
def count_of_shortfalls(
    leader: Tensor, other: Tensor, is_leader: Tensor, is_other: Tensor
) -> Tensor:
    return is_leader * is_other if 1 - leader + other > 0 else 0
