"""Batches of sequences of different lengths."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

from ..._base.dtypes import int64
from ..._core import Tensor
from ..._tensor import functions as ops
from .._packing import PackedSequence
from .._packing import invert_permutation as invert_permutation


def _is_present(counts: Tensor) -> Tensor:
    """For each number below the first and largest count, which of the counts exceed it."""
    return ops.arange(int(counts[0]), device="cpu").unsqueeze(1) < counts


def pack_padded_sequence(
    input: Tensor, lengths: Any, batch_first: bool = False, enforce_sorted: bool = True
) -> PackedSequence:
    """Drop the padding from (time, batch, ...). With `enforce_sorted` the lengths must not rise."""
    counts, order = ops.as_tensor(lengths, dtype=int64, device="cpu"), None
    steps = input.transpose(0, 1) if batch_first else input
    if (
        counts.shape != steps.shape[1:2]
        or not steps.numel()
        or not 0 < counts.min() <= counts.max() <= len(steps)
    ):
        raise RuntimeError(
            f"pack_padded_sequence(): the lengths {counts} do not suit the shape "
            f"{list(input.shape)}"
        )
    if not enforce_sorted:
        counts, order = counts.sort(descending=True, stable=True)
        steps = steps.index_select(1, order := order.to(input.device))
    elif (counts.diff() > 0).any():
        raise RuntimeError(
            f"pack_padded_sequence(): the lengths {counts} rise; pass enforce_sorted=False"
        )
    is_step = _is_present(counts)
    return PackedSequence(steps[: len(is_step)][is_step.to(input.device)], is_step.sum(1), order)


def pad_packed_sequence(
    sequence: PackedSequence,
    batch_first: bool = False,
    padding_value: float = 0.0,
    total_length: int | None = None,
) -> tuple[Tensor, Tensor]:
    """The padded batch in its first order, and the lengths."""
    data, is_step = sequence.data, _is_present(sequence.batch_sizes).T
    if total_length is not None and total_length < len(is_step):
        raise ValueError(
            f"pad_packed_sequence(): total_length={total_length} is below {len(is_step)}"
        )
    blank = data.new_full(
        (total_length or len(is_step), is_step.size(1), *data.shape[1:]), padding_value
    )
    padded = blank.index_put(is_step.to(data.device).nonzero(as_tuple=True), data)
    lengths = is_step.sum(0)
    padded = padded.transpose(0, 1) if batch_first else padded
    if (order := sequence.unsorted_indices) is None:
        return padded, lengths
    return padded.index_select(1 - batch_first, order), lengths[order.cpu()]


def pad_sequence(
    sequences: Iterable[Tensor],
    batch_first: bool = False,
    padding_value: float = 0.0,
    padding_side: str = "right",
) -> Tensor:
    """Stack sequences, padded to the longest."""
    listed = list(sequences)
    if not listed or padding_side not in ("left", "right"):
        raise RuntimeError(
            f"pad_sequence(): cannot pad {len(listed)} sequences on the side {padding_side!r}"
        )
    longest = max(map(len, listed))
    sizes = (len(listed), longest) if batch_first else (longest, len(listed))
    padded = listed[0].new_full((*sizes, *listed[0].shape[1:]), padding_value)
    for index, sequence in enumerate(listed):
        start = 0 if padding_side == "right" else longest - len(sequence)
        padded.select(1 - batch_first, index).narrow(0, start, len(sequence)).copy_(sequence)
    return padded


def unpad_sequence(
    padded_sequences: Tensor, lengths: Tensor, batch_first: bool = False
) -> list[Tensor]:
    """The inverse of pad_sequence()."""
    return [
        row[:length].clone()
        for row, length in zip(padded_sequences.unbind(1 - batch_first), lengths)
    ]


def pack_sequence(sequences: Sequence[Tensor], enforce_sorted: bool = True) -> PackedSequence:
    """Pack a list of sequences."""
    return pack_padded_sequence(
        pad_sequence(sequences), list(map(len, sequences)), False, enforce_sorted
    )


def unpack_sequence(packed_sequences: PackedSequence) -> list[Tensor]:
    """The inverse of pack_sequence()."""
    return unpad_sequence(*pad_packed_sequence(packed_sequences))
