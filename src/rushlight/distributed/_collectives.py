"""Moving and combining tensors between ranks. With `async_op`, a call returns a Work to wait on.

`src` and `dst` are ranks of the world, and `group_src` and `group_dst` of the group.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from datetime import timedelta
from typing import Any, NamedTuple

from .._base.checks import warn
from .._core import Tensor
from ._groups import ProcessGroup, get_global_rank, get_group_rank, resolved
from ._work import ReduceOp, Work

Tensors = Sequence[Tensor]
Start = Callable[[Work, ProcessGroup], object]


def _made(name: str, group: Any, async_op: bool, start: Start) -> Work | None:
    """Have `start` post a call's transfers, and then wait for them unless `async_op`."""
    if not isinstance(found := resolved(group), ProcessGroup):
        warn(f"{name}() does nothing on a rank outside its group")
        return None
    (work := Work(name, found))._run(start, async_op)
    return work


def _call(name: str, group: Any, async_op: bool, start: Start) -> Work | None:
    work = _made(name, group, async_op, start)
    return work if async_op else None


def peer_in(
    group: Any, in_world: int | None, in_group: int | None, default: int | None = None
) -> Any:
    """The group's number for a rank that was named in either way."""
    if in_world is not None and in_group is not None:
        raise ValueError(
            f"the other rank is given twice: as {in_world}, and within the group as {in_group}"
        )
    if in_group is not None:
        get_global_rank(group, in_group)  # raises if there is no such rank
        return in_group
    if in_world is None and default is None:
        raise ValueError("the other rank must be given")
    return get_group_rank(group, default if in_world is None else in_world)  # type: ignore[arg-type]


def _one_each(
    name: str, tensors: Tensors | None, group: ProcessGroup, like: Tensor | None = None
) -> Tensors:
    if tensors is None or isinstance(tensors, Tensor) or len(tensors) != group.size():
        raise ValueError(f"'{name}' must be a list of {group.size()} tensors, one for each rank")
    own = tensors[group.rank()]
    if like is not None and (
        own.numel() != like.numel() or {x.dtype for x in tensors} != {like.dtype}
    ):
        raise ValueError(
            f"'{name}' holds {own.dtype}{list(own.shape)} for a tensor of "
            f"{like.dtype}{list(like.shape)}"
        )
    return tensors


def _parts(name: str, whole: Tensor, sizes: Sequence[int] | None, group: ProcessGroup) -> Tensors:
    if whole.ndim == 0 or (not sizes and len(whole) % group.size()):
        raise ValueError(
            f"'{name}' of shape {list(whole.shape)} cannot be divided among {group.size()} ranks"
        )
    return whole.detach().split(list(sizes or [len(whole) // group.size()] * group.size()))


def _fill(target: Tensor, source: Tensor) -> Tensor:
    return target.detach().copy_(source.detach().reshape(target.shape))


def barrier(
    group: Any = None,
    async_op: bool = False,
    device_ids: Any = None,
    timeout: timedelta | None = None,
) -> Work | None:
    """Wait until every rank is here. The GPUs `device_ids` finish their work first."""
    for device in device_ids or ():
        from ..cuda import synchronize

        synchronize(device)
    return _call("barrier", group, async_op, lambda work, group: work._meet(timeout))


def broadcast(
    tensor: Tensor,
    src: int | None = None,
    group: Any = None,
    async_op: bool = False,
    group_src: int | None = None,
) -> Work | None:
    """Give every rank the values of `src`."""
    return _call(
        "broadcast",
        group,
        async_op,
        lambda work, group: work._broadcast(tensor, peer_in(group, src, group_src)),
    )


def all_reduce(
    tensor: Tensor, op: ReduceOp = ReduceOp.SUM, group: Any = None, async_op: bool = False
) -> Work | None:
    """Combine the ranks' tensors, and give each the result in place."""
    return _call("all_reduce", group, async_op, lambda work, group: work._reduce(tensor, op, None))


def reduce(
    tensor: Tensor,
    dst: int | None = None,
    op: ReduceOp = ReduceOp.SUM,
    group: Any = None,
    async_op: bool = False,
    group_dst: int | None = None,
) -> Work | None:
    """all_reduce(), with the result only on `dst`."""
    return _call(
        "reduce",
        group,
        async_op,
        lambda work, group: work._reduce(tensor, op, peer_in(group, dst, group_dst)),
    )


def _gather_to_all(work: Work, group: ProcessGroup, targets: Tensors, own: Tensor) -> None:
    _fill(_one_each("the output", targets, group, own)[group.rank()], own)
    for rank, target in enumerate(targets):
        work._broadcast(target, rank)


def all_gather(
    tensor_list: Tensors, tensor: Tensor, group: Any = None, async_op: bool = False
) -> Work | None:
    """Fill each rank's list with every rank's tensor."""
    return _call(
        "all_gather",
        group,
        async_op,
        lambda work, group: _gather_to_all(work, group, tensor_list, tensor),
    )


def all_gather_into_tensor(
    output_tensor: Tensor, input_tensor: Tensor, group: Any = None, async_op: bool = False
) -> Work | None:
    """all_gather(), into equal parts of the first dim."""

    def start(work: Work, group: ProcessGroup) -> None:
        targets = _parts("output_tensor", output_tensor, None, group)
        _gather_to_all(work, group, targets, input_tensor)

    return _call("all_gather_into_tensor", group, async_op, start)


def gather(
    tensor: Tensor,
    gather_list: Tensors | None = None,
    dst: int | None = None,
    group: Any = None,
    async_op: bool = False,
    group_dst: int | None = None,
) -> Work | None:
    """Fill the list on `dst`, by default rank 0, with every rank's tensor."""

    def start(work: Work, group: ProcessGroup) -> None:
        root = peer_in(group, dst, group_dst, 0)
        if group.rank() == root:
            for rank, target in enumerate(_one_each("gather_list", gather_list, group, tensor)):
                work._receive(target, rank)
        work._send(tensor, root)

    return _call("gather", group, async_op, start)


def scatter(
    tensor: Tensor,
    scatter_list: Tensors | None = None,
    src: int | None = None,
    group: Any = None,
    async_op: bool = False,
    group_src: int | None = None,
) -> Work | None:
    """Give each rank its tensor from the list on `src`, by default rank 0."""

    def start(work: Work, group: ProcessGroup) -> None:
        root = peer_in(group, src, group_src, 0)
        if group.rank() == root:
            for rank, source in enumerate(_one_each("scatter_list", scatter_list, group, tensor)):
                work._send(source, rank)
        work._receive(tensor, root)

    return _call("scatter", group, async_op, start)


def _reduce_to_each(
    work: Work, group: ProcessGroup, output: Tensor, sources: Tensors, op: ReduceOp
) -> None:
    for rank, source in enumerate(_one_each("the input", sources, group, output)):
        work._reduce(_fill(output, source) if rank == group.rank() else source, op, rank)


def reduce_scatter(
    output: Tensor,
    input_list: Tensors,
    op: ReduceOp = ReduceOp.SUM,
    group: Any = None,
    async_op: bool = False,
) -> Work | None:
    """Combine the ranks' lists item by item, and give each rank its item."""
    return _call(
        "reduce_scatter",
        group,
        async_op,
        lambda work, group: _reduce_to_each(work, group, output, input_list, op),
    )


def reduce_scatter_tensor(
    output: Tensor,
    input: Tensor,
    op: ReduceOp = ReduceOp.SUM,
    group: Any = None,
    async_op: bool = False,
) -> Work | None:
    """reduce_scatter(), from equal parts of the first dim."""

    def start(work: Work, group: ProcessGroup) -> None:
        _reduce_to_each(work, group, output, _parts("input", input, None, group), op)

    return _call("reduce_scatter_tensor", group, async_op, start)


def _exchange(work: Work, group: ProcessGroup, targets: Tensors, sources: Tensors) -> None:
    _one_each("the output", targets, group, _one_each("the input", sources, group)[group.rank()])
    for rank, (target, source) in enumerate(zip(targets, sources)):
        work._receive(target, rank)
        work._send(source, rank)


def all_to_all(
    output_tensor_list: Tensors,
    input_tensor_list: Tensors,
    group: Any = None,
    async_op: bool = False,
) -> Work | None:
    """Send one tensor to each rank, and receive one from each."""
    return _call(
        "all_to_all",
        group,
        async_op,
        lambda work, group: _exchange(work, group, output_tensor_list, input_tensor_list),
    )


def all_to_all_single(
    output: Tensor,
    input: Tensor,
    output_split_sizes: Sequence[int] | None = None,
    input_split_sizes: Sequence[int] | None = None,
    group: Any = None,
    async_op: bool = False,
) -> Work | None:
    """all_to_all(), between parts of the first dim, which by default are equal."""

    def start(work: Work, group: ProcessGroup) -> None:
        targets = _parts("output", output, output_split_sizes, group)
        _exchange(work, group, targets, _parts("input", input, input_split_sizes, group))

    return _call("all_to_all_single", group, async_op, start)


def _sending(tensor: Tensor, dst: int | None, tag: int, group_dst: int | None) -> Start:
    return lambda work, group: work._send(tensor, peer_in(group, dst, group_dst), tag)


def _receiving(tensor: Tensor, src: int | None, tag: int, group_src: int | None) -> Start:
    is_any = src is None and group_src is None
    return lambda work, group: work._receive(
        tensor, None if is_any else peer_in(group, src, group_src), tag
    )


def isend(
    tensor: Tensor,
    dst: int | None = None,
    group: Any = None,
    tag: int = 0,
    group_dst: int | None = None,
) -> Work | None:
    """Start sending a tensor to one rank."""
    return _call("send", group, True, _sending(tensor, dst, tag, group_dst))


def irecv(
    tensor: Tensor,
    src: int | None = None,
    group: Any = None,
    tag: int = 0,
    group_src: int | None = None,
) -> Work | None:
    """Start receiving a tensor with the same tag, from one rank or from any."""
    return _call("recv", group, True, _receiving(tensor, src, tag, group_src))


def send(
    tensor: Tensor,
    dst: int | None = None,
    group: Any = None,
    tag: int = 0,
    group_dst: int | None = None,
) -> None:
    """isend(), and wait."""
    _call("send", group, False, _sending(tensor, dst, tag, group_dst))


def recv(
    tensor: Tensor,
    src: int | None = None,
    group: Any = None,
    tag: int = 0,
    group_src: int | None = None,
) -> int:
    """irecv(), and wait. Returns the sender, or -1 outside the group."""
    work = _made("recv", group, False, _receiving(tensor, src, tag, group_src))
    return work._source_rank() if work else -1


class P2POp(NamedTuple):
    """The arguments of one isend() or irecv(), for batch_isend_irecv()."""

    op: Callable[..., Any]
    tensor: Tensor
    peer: int | None = None
    group: Any = None
    tag: int = 0
    group_peer: int | None = None


def batch_isend_irecv(p2p_op_list: Sequence[P2POp]) -> list[Work]:
    """Start several transfers."""
    return [op(*arguments) for op, *arguments in p2p_op_list]
