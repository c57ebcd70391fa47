"""One call's transfers, from tensors of any layout and device to MPI's buffers and back."""

from __future__ import annotations

import enum
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from datetime import timedelta
from functools import partial
from typing import Any

from .._base.dtypes import bool_, computed_in, float32, int32, int64
from .._core import Tensor, finish_write
from .._dispatch.annotations import DType
from .._formulas.flags import INTEGRAL
from .._tensor.functions import empty
from ._groups import ProcessGroup
from ._library import mpi
from ._presence import DistError, collectives_started, exited_ranks, wait_until
from ._progress import keep_going

_MOST_BYTES = 1 << 30  # in one message, since MPI before version 4 counts in 32 bits
_REDUCED_BYTES = 1 << 20  # in one reduction, so that MPI's scratch space stays in the cache
_LATE_SECONDS = 5  # for a message to arrive after its sender has exited

# MPI's names, where they differ from ours by more than case and the "_T" of an integer type.
_MPI_TYPES = {
    "bool": "UINT8_T",
    "float32": "FLOAT",
    "float64": "DOUBLE",
    "complex64": "C_FLOAT_COMPLEX",
    "complex128": "C_DOUBLE_COMPLEX",
}
_MPI_OPS = {"AVG": "SUM", "PRODUCT": "PROD"}
_MPI_OPS_ON_BOOLS = {"SUM": "MAX", "AVG": "MAX", "PRODUCT": "MIN"}  # so that a byte stays 0 or 1


class _Arrivals(threading.local):
    """This thread's calls whose transfers have ended. It finishes them, on its own streams."""

    def __init__(self) -> None:
        self.works: deque[Work] = deque()


_arrivals = _Arrivals()
_failed: list[list[Any]] = []  # the memory of calls that MPI gave up on, and may still write to


class ReduceOp(enum.Enum):
    """How the ranks' elements combine."""

    SUM, AVG, PRODUCT, MIN, MAX, BAND, BOR, BXOR = range(8)


ReduceOp.RedOpType = ReduceOp  # type: ignore[attr-defined]


def _can_combine(op: object, dtype: DType) -> bool:
    if op in (ReduceOp.BAND, ReduceOp.BOR, ReduceOp.BXOR):
        return bool(dtype.category & INTEGRAL)
    if op in (ReduceOp.MIN, ReduceOp.MAX):
        return not dtype.is_complex
    return isinstance(op, ReduceOp)


def _in_mpi_terms(op: ReduceOp, dtype: DType) -> tuple[Any, Any]:
    """MPI's operation and datatype."""
    op_name = (_MPI_OPS_ON_BOOLS if dtype is bool_ else _MPI_OPS).get(op.name, op.name)
    type_name = _MPI_TYPES.get(dtype.name) or f"{dtype.name.upper()}_T"
    return getattr(mpi(), op_name), getattr(mpi(), type_name)


def _flip_negatives(floats: Tensor) -> Tensor:
    """In place, between floats and integers that are in the same order. It undoes itself."""
    bits, top = floats.view(int32 if floats.itemsize == 4 else int64), 8 * floats.itemsize - 1
    return bits.bitwise_xor_((bits >> top) & (2**top - 1))


def _as_ordered_integers(floats: Tensor, op: ReduceOp) -> Tensor:
    """MPI's comparisons of floats keep or drop NaN by the order of the ranks. Here it wins."""
    is_nan, bound = floats.isnan(), 2 ** (8 * floats.itemsize - 1)
    return _flip_negatives(floats).masked_fill_(is_nan, bound - 1 if op is ReduceOp.MAX else -bound)


def _pieces(tensor: Tensor, most: int) -> Iterator[Any]:
    """Buffers over a contiguous tensor's own memory. An empty tensor has one too."""
    start, nbytes, buffer = tensor.data_ptr(), tensor.nbytes, mpi().buffer
    return (
        buffer.fromaddress(start + done, min(most, nbytes - done))
        for done in range(0, nbytes or 1, most)
    )


class Work:
    """A call that may still be under way. Its tensors must be left alone until wait() returns."""

    def __init__(self, name: str, group: ProcessGroup) -> None:
        self._name, self._group, self._timeout = name, group, group.timeout
        self._requests: list[Any] = []
        self._held: list[Any] = []  # the memory that MPI is using
        self._expected_bytes: dict[int, int] = {}  # of each receive, by its place in _requests
        self._afterwards: list[Callable[[], object]] = []
        self._source: int | None = None
        self._peers: list[int] | None = None  # of a message; any of them may complete it
        self._place = 0  # of a collective, among its group's
        self._failure: str | None = None
        self._has_arrived, self._lock = False, threading.RLock()

    def _run(self, start: Callable[[Work, ProcessGroup], object], async_op: bool) -> None:
        """No other thread sees the call until `start` has posted all its transfers."""
        group, arrived = self._group, _arrivals.works
        try:
            try:
                with group.posting:
                    start(self, group)
                    if self._peers is None:
                        collectives_started[group.key] += 1
                    self._place = collectives_started[group.key]
            except BaseException:
                self._afterwards = []
                raise
            if not async_op:
                self.wait()
        finally:
            if self._requests and not self._has_arrived:  # also after a timeout or Ctrl-C
                keep_going(partial(self._report_to, arrived))
        while arrived:
            arrived.popleft()._finish()

    def _staged(
        self,
        tensor: Tensor,
        *,
        reads: bool,
        writes: bool,
        dtype: DType | None = None,
        must_copy: bool = False,
    ) -> Tensor:
        """The tensor itself where MPI can use its memory, and otherwise a copy."""
        if not isinstance(tensor, Tensor):
            raise TypeError(f"{self._name}(): expected a Tensor, not a {type(tensor).__name__}")
        tensor, storage = tensor.detach(), tensor.untyped_storage()
        has_lazy_bits = tensor.is_conj() or tensor.is_neg()
        is_plain = tensor.is_cpu and tensor.is_contiguous() and not (has_lazy_bits or must_copy)
        if is_plain and dtype in (None, tensor.dtype) and not storage._is_read_only():
            tensor.as_strided(tensor.shape, tensor.stride())  # raises if the storage has shrunk
            self._held.append(storage._lend())  # so that it cannot be freed or resized meanwhile
            if writes:
                self._afterwards.append(lambda: finish_write(tensor))
            return tensor
        copy = empty(
            tensor.shape, dtype=dtype or tensor.dtype, device="cpu", pin_memory=tensor.is_cuda
        )
        self._held.append(copy.copy_(tensor) if reads else copy)
        if writes:
            self._afterwards.append(lambda: tensor.copy_(copy))
        return copy

    def _meet(self, timeout: timedelta | None) -> None:
        if timeout:
            self._timeout = timeout.total_seconds()
        self._requests.append(self._group.communicator.Ibarrier())

    def _channel(self, peer: int | None, tag: int | None) -> Any:
        """A transfer without a tag is part of a collective."""
        group = self._group
        if tag is None:
            return group.communicator
        greatest = mpi().COMM_WORLD.Get_attr(mpi().TAG_UB)
        if not 0 <= tag <= greatest:
            raise DistError(f"{self._name}(): tag={tag} is not between 0 and MPI's {greatest}")
        own = group.rank()
        if peer is None:
            self._peers = group.ranks[:own] + group.ranks[own + 1 :]
        else:
            self._peers = [group.ranks[peer]]
        return group.for_messages

    def _send(self, tensor: Tensor, peer: int, tag: int | None = None) -> None:
        channel = self._channel(peer, tag)
        for piece in _pieces(self._staged(tensor, reads=True, writes=False), _MOST_BYTES):
            self._requests.append(channel.Isend(piece, peer, tag or 0))

    def _receive(self, tensor: Tensor, peer: int | None, tag: int | None = None) -> None:
        """From `peer`, or for None from any rank."""
        channel, source = self._channel(peer, tag), mpi().ANY_SOURCE if peer is None else peer
        if peer is None and tensor.nbytes > _MOST_BYTES:  # every piece must come from one rank
            status = mpi().Status()
            self._wait_until(lambda: channel.Iprobe(source, tag, status), self._timeout)
            source = status.Get_source()
        for piece in _pieces(self._staged(tensor, reads=False, writes=True), _MOST_BYTES):
            self._expected_bytes[len(self._requests)] = len(piece)
            self._requests.append(channel.Irecv(piece, source, tag or 0))

    def _broadcast(self, tensor: Tensor, root: int) -> None:
        is_root = self._group.rank() == root
        pieces = _pieces(self._staged(tensor, reads=is_root, writes=not is_root), _MOST_BYTES)
        self._requests += [self._group.communicator.Ibcast(piece, root) for piece in pieces]

    def _reduce(self, tensor: Tensor, op: ReduceOp, root: int | None) -> None:
        """In place on `root`, or on every rank. Narrow floats are combined in float32."""
        MPI, dtype, communicator = mpi(), tensor.dtype, self._group.communicator
        if not _can_combine(op, dtype):
            raise ValueError(f"{self._name}(): cannot combine {dtype} by {op}")
        receives = root in (None, self._group.rank())
        wide = float32 if dtype.is_floating_point and dtype.itemsize < 4 else computed_in(dtype)
        before_copying_back = len(self._afterwards)
        compares = wide.is_floating_point and op in (ReduceOp.MIN, ReduceOp.MAX)
        staged = self._staged(tensor, reads=True, writes=receives, dtype=wide, must_copy=compares)
        if compares:
            self._afterwards.insert(before_copying_back, partial(_flip_negatives, staged))
            staged = _as_ordered_integers(staged, op)
        if op is ReduceOp.AVG and receives and wide is not bool_:
            rounding = "trunc" if wide.category & INTEGRAL else None
            divide = partial(staged.data.div_, self._group.size(), rounding_mode=rounding)
            self._afterwards.insert(before_copying_back, divide)
        combine, kind = _in_mpi_terms(op, staged.dtype)
        for piece in _pieces(staged, _REDUCED_BYTES):
            if root is None:
                request = communicator.Iallreduce(MPI.IN_PLACE, (piece, kind), combine)
            elif receives:
                request = communicator.Ireduce(MPI.IN_PLACE, (piece, kind), combine, root)
            else:
                request = communicator.Ireduce((piece, kind), None, combine, root)
            self._requests.append(request)

    def _poll(self) -> bool:
        """Whether the transfers have ended. Any thread may ask, so a failure is only noted."""
        MPI = mpi()
        statuses: list[Any] = []
        with self._lock:
            if self._has_arrived or self._failure:
                return True
            try:
                if not MPI.Request.Testall(
                    self._requests, statuses if self._expected_bytes else None
                ):
                    return False
            except MPI.Exception as error:
                self._failure = (
                    f"failed, perhaps because the ranks' tensors differ in size: {error}"
                )
                _failed.append(self._held)
                return True
            for place, expected in self._expected_bytes.items():
                self._source, count = statuses[place].Get_source(), statuses[place].Get_count()
                if count != expected:
                    self._failure = f"expected {expected} bytes, and got {count}"
            self._has_arrived = True
            return True

    def _report_to(self, arrived: deque[Work]) -> bool:
        if has_ended := self._poll():
            arrived.append(self)
        return has_ended

    def _finish(self) -> None:
        with self._lock:
            steps, self._afterwards = self._afterwards, []
            try:
                for step in () if self._failure else steps:
                    step()
            except BaseException as error:
                self._failure = f"could not store its result: {error!r}"
                if not isinstance(error, Exception):
                    raise
            self._held = []

    def is_completed(self) -> bool:
        """Whether the call has finished."""
        if not self._poll():
            return False
        self._finish()
        if self._failure:
            raise DistError(f"{self._name}() {self._failure}")
        return True

    def _deserters(self) -> list[int]:
        exited, group = exited_ranks(), self._group
        if self._peers is None:
            return [
                rank
                for rank, (_, started) in exited.items()
                if rank in group.ranks and started[group.key] < self._place
            ]
        long_ago = time.monotonic() - _LATE_SECONDS
        are_gone = all(rank in exited and exited[rank][0] < long_ago for rank in self._peers)
        return self._peers if are_gone else []

    def _wait_until(self, has_happened: Callable[[], bool], seconds: float) -> None:
        wait_until(has_happened, self._name, self._group.ranks, seconds, self._deserters)

    def wait(self, timeout: timedelta | None = None) -> bool:
        """Block until the call has finished, for at most the group's timeout or the one given."""
        seconds = timeout.total_seconds() if timeout else self._timeout
        self._wait_until(self.is_completed, seconds)
        return True

    def _source_rank(self) -> int:
        assert self._source is not None
        return self._group.ranks[self._source]
