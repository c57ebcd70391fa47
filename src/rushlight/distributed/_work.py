"""One call's transfers, from tensors of any layout and device to MPI's buffers and back."""

from __future__ import annotations

import enum
import os
import time
from collections.abc import Callable, Iterator
from datetime import timedelta
from functools import partial
from typing import Any

from .._core import Tensor, finish_write
from .._dtypes import bool_, computed_in, float32
from .._forms import INTEGRAL
from .._functions import empty
from .._types import DType
from ._groups import ProcessGroup, mpi

_MOST_BYTES = 1 << 30  # in one message, since MPI before version 4 counts in 32 bits
_REDUCED_BYTES = 1 << 20  # in one reduction, so that MPI's scratch space stays in the cache
_SPIN_SECONDS, _NAP_SECONDS = 1, 1e-5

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

# Oldest first. MPI has these calls' addresses, so they are kept even if their callers drop them.
_under_way: dict[Work, None] = {}


class DistError(RuntimeError):
    """A call between ranks failed, or timed out."""


class ReduceOp(enum.Enum):
    """How the ranks' elements combine."""

    SUM, AVG, PRODUCT, MIN, MAX, BAND, BOR, BXOR = range(8)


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
        if _under_way:  # lets go of the oldest call, in case nobody waits for it
            next(iter(_under_way)).is_completed()
        _under_way[self] = None

    def _staged(
        self, tensor: Tensor, *, reads: bool, writes: bool, dtype: DType | None = None
    ) -> Tensor:
        """The tensor itself where MPI can use its memory, and otherwise a copy."""
        if not isinstance(tensor, Tensor):
            raise TypeError(f"{self._name}(): expected a Tensor, not a {type(tensor).__name__}")
        tensor, storage = tensor.detach(), tensor.untyped_storage()
        has_lazy_bits = tensor.is_conj() or tensor.is_neg()
        is_plain = tensor.is_cpu and tensor.is_contiguous() and not has_lazy_bits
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

    def _channel(self, tag: int | None) -> Any:
        """A transfer without a tag is part of a collective."""
        return self._group.communicator if tag is None else self._group.for_messages

    def _send(self, tensor: Tensor, peer: int, tag: int | None = None) -> None:
        for piece in _pieces(self._staged(tensor, reads=True, writes=False), _MOST_BYTES):
            self._requests.append(self._channel(tag).Isend(piece, peer, tag or 0))

    def _receive(self, tensor: Tensor, peer: int | None, tag: int | None = None) -> None:
        """From `peer`, or for None from any rank."""
        channel, source = self._channel(tag), mpi().ANY_SOURCE if peer is None else peer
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
        staged = self._staged(tensor, reads=True, writes=receives, dtype=wide)
        if op is ReduceOp.AVG and receives and wide is not bool_:
            rounding = "trunc" if wide.category & INTEGRAL else None
            divide = partial(staged.data.div_, self._group.size(), rounding_mode=rounding)
            self._afterwards.insert(before_copying_back, divide)
        combine, kind = _in_mpi_terms(op, wide)
        for piece in _pieces(staged, _REDUCED_BYTES):
            if root is None:
                request = communicator.Iallreduce(MPI.IN_PLACE, (piece, kind), combine)
            elif receives:
                request = communicator.Ireduce(MPI.IN_PLACE, (piece, kind), combine, root)
            else:
                request = communicator.Ireduce((piece, kind), None, combine, root)
            self._requests.append(request)

    def is_completed(self) -> bool:
        """Whether the call has finished. Asking also lets MPI make progress."""
        MPI = mpi()
        statuses: list[Any] = []
        try:
            if not MPI.Request.Testall(self._requests, statuses if self._expected_bytes else None):
                return False
        except MPI.Exception as error:
            self._expected_bytes, self._afterwards = {}, []
            raise DistError(
                f"{self._name}() failed, perhaps because the ranks' tensors differ in size: {error}"
            ) from None
        receives, steps = self._expected_bytes, self._afterwards
        self._requests, self._expected_bytes, self._afterwards = [], {}, []
        for place, expected in receives.items():
            self._source, arrived = statuses[place].Get_source(), statuses[place].Get_count()
            if arrived != expected:
                raise DistError(f"{self._name}() expected {expected} bytes, and got {arrived}")
        for step in steps:
            step()
        self._held.clear()
        _under_way.pop(self, None)
        return True

    def _wait_until(self, has_happened: Callable[[], bool], seconds: float) -> None:
        start = time.monotonic()
        while not has_happened():
            if (waited := time.monotonic() - start) > seconds:
                ranks = self._group.ranks
                own = ranks[self._group.rank()]
                raise DistError(
                    f"{self._name}() timed out after {seconds:g} s on rank {own}: one of the ranks "
                    f"{ranks!r:.200} has not joined it"
                )
            # MPI moves data only while it is polled, so only a long wait sleeps, and briefly.
            if waited < _SPIN_SECONDS:
                os.sched_yield()
            else:
                time.sleep(_NAP_SECONDS)

    def wait(self, timeout: timedelta | None = None) -> bool:
        """Block until the call has finished, for at most the group's timeout or the one given."""
        seconds = timeout.total_seconds() if timeout else self._timeout
        self._wait_until(self.is_completed, seconds)
        return True

    def _source_rank(self) -> int:
        assert self._source is not None
        return self._group.ranks[self._source]
