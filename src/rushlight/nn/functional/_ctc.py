"""Connectionist temporal classification (Graves et al., 2006)."""

from __future__ import annotations

import math
from typing import Any

from ..._base.checks import check_category, check_ndim
from ..._base.dtypes import int64
from ..._dispatch.annotations import Flag, Tensor
from ..._dispatch.declare import primitive
from ..._formulas.flags import FLOAT, INTERNAL
from ..._tensor import functions as ops
from ._common import function, widened
from ._losses import reduced
from ._padding import constant_pad_nd

_NEVER = -math.inf


def _path_sums(logs: Tensor, states: Tensor) -> Tensor:
    """The log-chance of all paths up to each (time, sample, state), that step included.

    `states` are the labels with blanks between. A path may skip a blank between unequal labels.
    """
    steps, width = logs.gather(2, states.expand(len(logs), -1, -1)), states.size(1)
    skip_cost = ops.where(states == constant_pad_nd(states, (2, 0), -1)[:, :width], _NEVER, 0.0).to(
        logs.dtype
    )
    # Two more states come first, so that each has two before it. The paths start in state 0.
    sums = logs.new_full((len(logs) + 1, len(states), width + 2), _NEVER)
    sums[0, :, 2] = 0
    for time, step in enumerate(steps):
        before = sums[time]
        arriving = before[:, 2:].logaddexp(before[:, 1:-1]).logaddexp(before[:, :-2] + skip_cost)
        ops.add(arriving, step, out=sums[time + 1, :, 2:])
    return sums


@primitive(INTERNAL, returns=("losses", "forward"))
def alignment_loss(
    logs: Tensor, states: Tensor, times: Tensor, lengths: Tensor
) -> tuple[Tensor, Tensor]:
    sums = _path_sums(logs, states)
    last = sums[times, ops.arange(len(times), device=logs.device)]
    ends = ops.stack((2 * lengths + 1, 2 * lengths + 2), 1)
    return last.gather(1, ends).logsumexp(1).neg_(), sums[1:, :, 2:]


@alignment_loss.derivative("logs")
def _(
    grad: Tensor,
    logs: Tensor,
    states: Tensor,
    times: Tensor,
    lengths: Tensor,
    losses: Tensor,
    forward: Tensor,
) -> Tensor:
    """As in PyTorch, this is the gradient for the logits that `logs` are the log_softmax of."""
    return _through_alignment(grad, logs, states, times, lengths, losses, forward)


@primitive(INTERNAL)
def _through_alignment(
    grad: Tensor,
    logs: Tensor,
    states: Tensor,
    times: Tensor,
    lengths: Tensor,
    losses: Tensor,
    forward: Tensor,
) -> Tensor:
    # The paths that leave a step are those that reach it in the reversed problem.
    time_left = (times - 1 - ops.arange(len(logs), device=logs.device).unsqueeze(1)).unsqueeze(2)
    states_left = 2 * lengths.unsqueeze(1) - ops.arange(states.size(1), device=logs.device)
    by_time, by_state = time_left.clamp_min(0), states_left.clamp_min(0)
    mirrored = _path_sums(logs.take_along_dim(by_time, 0), states.gather(1, by_state))[1:, :, 2:]
    backward = mirrored.take_along_dim(by_time, 0).take_along_dim(by_state.unsqueeze(0), 2)
    places = states.expand(len(logs), -1, -1)
    steps = logs.gather(2, places)
    visits = (forward + backward - steps + losses.unsqueeze(1)).exp_()
    visits.masked_fill_((states_left < 0) | (steps == _NEVER), 0)
    slopes = logs.exp().scatter_add_(2, places, visits.neg_()).mul_(grad.unsqueeze(1))
    return slopes.masked_fill_((time_left < 0) | (grad == 0).unsqueeze(1), 0)


_through_alignment.lacks_derivative("grad", "logs")


def _counts(name: str, given: Any, samples: int, most: int) -> list[int]:
    counts = ops.as_tensor(given, device="cpu").flatten().tolist()
    if len(counts) != samples or not all(
        type(count) is int and 0 <= count <= most for count in counts
    ):
        raise RuntimeError(f"'{name}' must be {samples} ints from 0 to {most}, not {counts!r:.200}")
    return counts


@function()
def ctc_loss(
    log_probs: Tensor,
    targets: Tensor,
    input_lengths: Any,
    target_lengths: Any,
    blank: int = 0,
    reduction: str = "mean",
    zero_infinity: Flag = False,
) -> Tensor:
    """The negated log-chance that (time, batch, classes) spells each target, in any alignment.

    `targets` is a padded matrix, or all of them end to end. The mean is of the loss per label.
    """
    check_ndim("log_probs", log_probs, 2, 3)
    check_ndim("targets", targets, 1, 2)
    check_category(log_probs.dtype, FLOAT)
    logs, device = log_probs if log_probs.ndim == 3 else log_probs.unsqueeze(1), log_probs.device
    if not 0 <= blank < logs.size(2):
        raise RuntimeError(f"blank={blank} is not among the {logs.size(2)} classes")
    times = ops.tensor(
        _counts("input_lengths", input_lengths, logs.size(1), len(logs)), dtype=int64, device=device
    )
    counts = _counts("target_lengths", target_lengths, logs.size(1), targets.size(-1))
    lengths, longest = ops.tensor(counts, dtype=int64, device=device), max(counts, default=0)
    if len(targets) != (sum(counts) if targets.ndim == 1 else len(counts)):
        raise RuntimeError(
            f"'targets' of shape {list(targets.shape)} does not suit the lengths {counts!r:.200}"
        )
    numbers, labels = ops.arange(longest, device=device), targets.to(device, int64)
    if labels.ndim == 1:
        labels = labels[
            ((lengths.cumsum(0) - lengths).unsqueeze(1) + numbers).clamp_max(len(labels) - 1)
        ]
    states = labels.new_full((len(counts), 2 * longest + 1), blank)
    states[:, 1::2] = labels[:, :longest].masked_fill(numbers >= lengths.unsqueeze(1), blank)
    losses = alignment_loss(widened(logs), states, times, lengths)[0]
    if zero_infinity:
        losses = losses.masked_fill(losses == math.inf, 0)
    if reduction == "mean":
        losses = losses / lengths.clamp_min(1)
    return reduced(losses if log_probs.ndim == 3 else losses.squeeze(0), reduction, logs.dtype)
