"""Making the ranks' copies of a model equal."""

from __future__ import annotations

from collections.abc import Container, Iterable, Iterator
from typing import Any

from .._core import Tensor
from .._tensor.functions import cat
from ._collectives import broadcast

_MOST_JOINED = 1 << 16  # elements of a tensor that is broadcast in one message with others


def _copy_from(source: int, tensors: Iterable[Tensor], group: Any, most_bytes: float) -> None:
    """Through .data, as it must not count as a write to what an earlier pass saved."""
    small: dict[Any, list[Tensor]] = {}
    for tensor in tensors:
        if tensor.numel() > _MOST_JOINED:
            broadcast(tensor.data, group=group, group_src=source)
        else:
            small.setdefault((tensor.dtype, tensor.device), []).append(tensor.data)
    for members in (run for alike in small.values() for run in _runs(alike, most_bytes)):
        flat = cat([x.flatten() for x in members])
        broadcast(flat, group=group, group_src=source)
        for member, part in zip(members, flat.split([x.numel() for x in members])):
            member.copy_(part.view(member.shape))


def _runs(tensors: list[Tensor], most_bytes: float) -> Iterator[list[Tensor]]:
    start, nbytes = 0, 0
    for end, tensor in enumerate(tensors, 1):
        if (nbytes := nbytes + tensor.nbytes) >= most_bytes or end == len(tensors):
            yield tensors[start:end]
            start, nbytes = end, 0


def _sync_module_states(
    module: Any,
    process_group: Any,
    broadcast_bucket_size: int,
    src: int,
    params_and_buffers_to_ignore: Container[str],
    broadcast_buffers: bool = True,
) -> None:
    named = [*module.named_parameters(), *(module.named_buffers() if broadcast_buffers else ())]
    tensors = (tensor for name, tensor in named if name not in params_and_buffers_to_ignore)
    _copy_from(src, tensors, process_group, broadcast_bucket_size)
