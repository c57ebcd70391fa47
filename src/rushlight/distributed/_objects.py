"""The collectives for Python objects. They are pickled, so use them only among trusted ranks.

The bytes always travel through the host, wherever `device` says.
"""

from __future__ import annotations

import pickle
from typing import Any

from .. import _core
from .._base.dtypes import int64, uint8
from .._core import Tensor
from .._tensor.functions import empty, tensor
from ._collectives import all_gather, broadcast, gather, peer_in, recv, scatter, send
from ._groups import get_rank, get_world_size


def _packed(value: object) -> Tensor:
    return _core.from_buffer(bytearray(pickle.dumps(value)), uint8)


def _unpacked(data: Tensor) -> Any:
    return pickle.loads(data.untyped_storage())


def _size(count: int = 0) -> Tensor:
    return tensor(count, dtype=int64, device="cpu")


def _room(size: Tensor) -> Tensor:
    return empty(size.item(), dtype=uint8, device="cpu")


def all_gather_object(object_list: list[Any], obj: object, group: Any = None) -> None:
    """Fill each rank's list with every rank's object."""
    data, sizes = _packed(obj), [_size() for _ in range(get_world_size(group))]
    all_gather(sizes, _size(len(data)), group)
    all_gather(received := list(map(_room, sizes)), data, group)
    object_list[: len(received)] = map(_unpacked, received)


def gather_object(
    obj: object,
    object_gather_list: list[Any] | None = None,
    dst: int | None = None,
    group: Any = None,
    group_dst: int | None = None,
) -> None:
    """Fill the list on `dst`, by default rank 0, with every rank's object."""
    is_root = get_rank(group) >= 0 and get_rank(group) == peer_in(group, dst, group_dst, 0)
    if is_root and object_gather_list is None:
        raise ValueError("gather_object(): the destination must give 'object_gather_list'")
    data, sizes = _packed(obj), [_size() for _ in range(get_world_size(group) * is_root)]
    gather(_size(len(data)), sizes, dst, group, group_dst=group_dst)
    gather(data, received := list(map(_room, sizes)), dst, group, group_dst=group_dst)
    if object_gather_list is not None:
        object_gather_list[: len(received)] = map(_unpacked, received)


def broadcast_object_list(
    object_list: list[Any],
    src: int | None = None,
    group: Any = None,
    device: Any = None,
    group_src: int | None = None,
) -> None:
    """Give every rank's list the objects of `src`, by default rank 0."""
    if get_rank(group) < 0:
        return
    root = peer_in(group, src, group_src, 0)
    data = _packed(object_list if get_rank(group) == root else None)
    broadcast(size := _size(len(data)), None, group, group_src=root)
    broadcast(data := data if get_rank(group) == root else _room(size), None, group, group_src=root)
    if get_rank(group) != root:
        object_list[:] = _unpacked(data)


def scatter_object_list(
    scatter_object_output_list: list[Any],
    scatter_object_input_list: list[Any] | None = None,
    src: int | None = None,
    group: Any = None,
    group_src: int | None = None,
) -> None:
    """Put each rank's object, from the list on `src`, first in its output list."""
    if get_rank(group) < 0:
        return
    parts = list(map(_packed, scatter_object_input_list or ()))
    scatter(size := _size(), [_size(len(part)) for part in parts], src, group, group_src=group_src)
    scatter(data := _room(size), parts, src, group, group_src=group_src)
    scatter_object_output_list[0] = _unpacked(data)


def send_object_list(
    object_list: list[Any],
    dst: int | None = None,
    group: Any = None,
    device: Any = None,
    group_dst: int | None = None,
) -> None:
    """Send objects to one rank."""
    data = _packed(object_list)
    for part in (_size(len(data)), data):
        send(part, dst, group, group_dst=group_dst)


def recv_object_list(
    object_list: list[Any],
    src: int | None = None,
    group: Any = None,
    device: Any = None,
    group_src: int | None = None,
) -> int:
    """Fill a list with what one rank, or any, sends. Returns the sender."""
    if (sender := recv(size := _size(), src, group, group_src=group_src)) >= 0:
        recv(data := _room(size), sender, group)
        object_list[:] = _unpacked(data)
    return sender
