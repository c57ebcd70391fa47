"""Starting MPI, and groups of ranks."""

from __future__ import annotations

import itertools
import operator
import os
import sys
import threading
from collections.abc import Iterable, Iterator, Sequence
from datetime import timedelta
from importlib.util import find_spec
from typing import Any, ClassVar
from urllib.parse import parse_qsl, urlsplit

from .._base.checks import warn
from .._base.ranks import size_from_launcher
from ._library import has_started, load_unstarted, mpi, start
from ._presence import GroupKey, enter, hear_of_exits, meet, tag_of
from .constants import default_pg_timeout

_groups_made: dict[tuple[int, ...], Iterator[int]] = {}


class Backend(str):
    """The names that scripts use. All of them run on MPI."""

    MPI, GLOO, NCCL = "mpi", "gloo", "nccl"
    default_device_backend_map: ClassVar = {"cpu": MPI, "cuda": MPI}


class ProcessGroup:
    """Some ranks, numbered afresh from 0."""

    def __init__(
        self, communicator: Any, key: GroupKey, timeout: timedelta, group_desc: str | None = None
    ) -> None:
        # Users' messages have their own communicator, so that none is taken for a collective's.
        self.communicator, self.for_messages = communicator, communicator.Dup()
        self.key, self.ranks, self._rank = key, list(key[0]), communicator.Get_rank()
        self.timeout, self.group_desc = timeout.total_seconds(), group_desc
        self.posting = threading.RLock()  # so that the pieces of two threads' calls do not mix

    def rank(self) -> int:
        """This process's number in the group."""
        return self._rank

    def size(self) -> int:
        """How many ranks it has."""
        return len(self.ranks)


def _new_key(ranks: Iterable[int]) -> GroupKey:
    """The same on every member."""
    members = tuple(ranks)
    return members, next(_groups_made.setdefault(members, itertools.count()))


class GroupMember:
    """WORLD is the default group. A rank outside a new group gets NON_GROUP_MEMBER for it."""

    WORLD: Any = None
    NON_GROUP_MEMBER = -100


group = GroupMember


def is_available() -> bool:
    """Whether mpi4py is installed."""
    return find_spec("mpi4py") is not None


# Scripts choose their back end by these, and each name leads to MPI.
is_mpi_available = is_gloo_available = is_nccl_available = is_available


def is_initialized() -> bool:
    """Whether init_process_group() has been called."""
    return GroupMember.WORLD is not None


def is_torchelastic_launched() -> bool:
    """Whether torchrun started this process."""
    return "TORCHELASTIC_RUN_ID" in os.environ


def _end_job_on_uncaught_errors() -> None:
    """Otherwise this rank would wait in MPI_Finalize, and the others in a collective."""
    from mpi4py.run import set_abort_status

    print_error = sys.excepthook

    def hook(kind: type[BaseException], error: BaseException, frames: Any) -> None:
        print_error(kind, error, frames)
        set_abort_status(1)

    sys.excepthook = hook


def _start_own_job(init_method: str | None, rank: int, size: int, seconds: float) -> None:
    from ._rendezvous import gather

    if not 0 <= rank < size:
        raise ValueError(f"init_process_group(): give 'rank' or RANK, below {size}, not {rank}")
    module = load_unstarted()
    line, news = gather(init_method, rank, size, seconds)
    start(module, line, rank, size)
    hear_of_exits(news)


def init_process_group(
    backend: str | None = None,
    init_method: str | None = None,
    timeout: timedelta | None = None,
    world_size: int = -1,
    rank: int = -1,
    store: Any = None,
    group_name: str = "",
    pg_options: Any = None,
    device_id: Any = None,
) -> None:
    """Join the other ranks, or form a world of one.

    Unless mpiexec started them, they meet at `init_method`, by default MASTER_ADDR and MASTER_PORT.
    A process keeps its first rank and size.
    """
    if is_initialized():
        raise ValueError("init_process_group(): the default group already exists")
    unsupported = {"store": store, "pg_options": pg_options, "group_name": group_name or None}
    _check_options("init_process_group", backend, **unsupported)
    timeout = timeout or default_pg_timeout
    given = {"RANK": rank, "WORLD_SIZE": world_size}
    in_url = dict(parse_qsl(urlsplit(init_method or "").query))
    rank, size = (
        int(in_url.get(name.lower(), os.environ.get(name, -1)) if value == -1 else value)
        for name, value in given.items()
    )
    if size > 1 and size != size_from_launcher() and not has_started():
        _start_own_job(init_method, rank, size, timeout.total_seconds())
    world = mpi().COMM_WORLD
    if mpi().Query_thread() != mpi().THREAD_MULTIPLE:
        raise RuntimeError("init_process_group(): MPI must be started with MPI_THREAD_MULTIPLE")
    if rank not in (-1, world.Get_rank()) or size not in (-1, world.Get_size()):
        raise RuntimeError(
            f"init_process_group(): asked to be rank {rank} of {size}, but this process is already "
            f"rank {world.Get_rank()} of {world.Get_size()} in MPI"
        )
    rank, size = world.Get_rank(), world.Get_size()
    if backend not in (None, "mpi") and rank == 0:
        warn(f"the back end {backend!r} runs on MPI")
    if device_id is not None and str(device_id) != "cpu":
        from ..cuda import set_device

        set_device(device_id)
    if size > 1 and size == size_from_launcher():
        _end_job_on_uncaught_errors()
    enter(world)
    key = _new_key(range(size))
    meet("init_process_group", key, timeout.total_seconds())
    GroupMember.WORLD = ProcessGroup(world.Dup(), key, timeout)


def _check_options(operation: str, backend: str | None, **unsupported: Any) -> None:
    # A back end may be named for each type of device, as in "cpu:gloo,cuda:nccl".
    names = {part.rpartition(":")[2] for part in (backend or "mpi").lower().split(",")}
    if not names <= {Backend.MPI, Backend.GLOO, Backend.NCCL}:
        raise ValueError(f"{operation}(): the back end {backend!r} is not mpi, gloo or nccl")
    for name, value in unsupported.items():
        if value is not None:
            raise NotImplementedError(f"{operation}(): '{name}' is not implemented")


def resolved(group: Any) -> Any:
    """The group, or the default one for None. It is NON_GROUP_MEMBER for a rank outside."""
    if group is None and not is_initialized():
        raise ValueError("there is no default process group; call init_process_group() first")
    return GroupMember.WORLD if group is None else group


def _get_default_group() -> ProcessGroup:
    return resolved(None)


def new_group(
    ranks: Sequence[int] | None = None,
    timeout: timedelta | None = None,
    backend: str | None = None,
    pg_options: Any = None,
    use_local_synchronization: bool = False,
    group_desc: str | None = None,
    device_id: Any = None,
    sort_ranks: bool = True,
) -> Any:
    """A group of some of the world's ranks.

    Only they wait for each other here, as if `use_local_synchronization` were always set.
    """
    _check_options("new_group", backend, pg_options=pg_options, device_id=device_id)
    world = resolved(None)
    members = list(map(operator.index, world.ranks if ranks is None else ranks))
    if sort_ranks:
        members.sort()
    if not set(members) <= set(world.ranks) or len(set(members)) < len(members):
        raise ValueError(f"new_group(): {members} are not distinct ranks below {world.size()}")
    if world.rank() not in members:
        return GroupMember.NON_GROUP_MEMBER
    key, timeout = _new_key(members), timeout or timedelta(seconds=world.timeout)
    meet("new_group", key, timeout.total_seconds())
    chosen = world.communicator.Get_group().Incl(members)
    communicator = world.communicator.Create_group(chosen, tag_of(key))
    return ProcessGroup(communicator, key, timeout, group_desc)


def destroy_process_group(group: Any = None) -> None:
    """Free a group, or the default one, after which init_process_group() may be called again."""
    if isinstance(found := resolved(group), ProcessGroup):
        found.communicator.Free()
        found.for_messages.Free()
    if found is GroupMember.WORLD:
        GroupMember.WORLD = None


def get_rank(group: Any = None) -> int:
    """This process's number in a group, or -1 if it is outside."""
    return found.rank() if isinstance(found := resolved(group), ProcessGroup) else -1


def get_world_size(group: Any = None) -> int:
    """How many ranks a group has, or -1 if this process is outside."""
    return found.size() if isinstance(found := resolved(group), ProcessGroup) else -1


def get_backend(group: Any = None) -> str:
    """Always "mpi"."""
    resolved(group)
    return Backend.MPI


def get_process_group_ranks(group: Any = None) -> list[int]:
    """The world's numbers for a group's ranks."""
    return list(resolved(group).ranks)


def get_group_rank(group: Any, global_rank: int) -> int:
    """A group's number for one of the world's ranks."""
    if global_rank not in (ranks := resolved(group).ranks):
        raise ValueError(f"rank {global_rank} is not among the group's, {ranks!r:.200}")
    return ranks.index(global_rank)


def get_global_rank(group: Any, group_rank: int) -> int:
    """The world's number for one of a group's ranks."""
    if not 0 <= group_rank < len(ranks := resolved(group).ranks):
        raise ValueError(f"a group of {len(ranks)} has no rank {group_rank}")
    return ranks[group_rank]
