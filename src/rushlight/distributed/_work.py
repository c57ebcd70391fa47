"""One call's transfers, from tensors of any layout and device to MPI's buffers and back."""

from __future__ import annotations

import enum
import os
import time
from collections.abc import Callable, Iterator
from datetime import timedelta
from typing import Any

from .._core import Tensor, finish_write
from .._dtypes import bool_, computed_in, float32
from .._forms import COMPLEX, INTEGRAL
from .._functions import empty
from ._groups import ProcessGroup, mpi

_MOST_BYTES = 1 << 30  # in one message, since MPI before version 4 counts in 32 bits
_REDUCED_BYTES = 1 << 20  # in one reduction, so that MPI's scratch space stays in the cache
_SPIN_SECONDS, _NAP_SECONDS = 1, 1e-5


class DistError(RuntimeError):
    """A call between ranks failed, or timed out."""


class ReduceOp(enum.Enum):
    """How the ranks' elements combine."""

    SUM, AVG, PRODUCT, MIN, MAX, BAND, BOR, BXOR = range(8)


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
        self._name, self._group = name, group
        self._requests: list[Any] = []
        self._held: list[Any] = []
        self._receipts: list[
            tuple[int, int]
        ] = []  # a request's place, and the bytes that it expects
        self._afterwards: list[Callable[[], object]] = []
        self._source: int | None = None
        for earlier in list(under_way)[:1]:
            earlier.is_completed()
        under_way[self] = None

    def _staged(self, tensor: Tensor, reads: bool, writes: bool, dtype: Any = None) -> Tensor:
        """The tensor itself where MPI can use its memory, and otherwise a copy."""
        if not isinstance(tensor, Tensor):
            raise TypeError(f"{self._name}(): expected a Tensor, not a {type(tensor).__name__}")
        tensor, storage = tensor.detach(), tensor.untyped_storage()
        is_plain = (
            tensor.is_cpu and tensor.is_contiguous() and not (tensor.is_conj() or tensor.is_neg())
        )
        if is_plain and dtype in (None, tensor.dtype) and not storage._is_read_only():
            tensor.as_strided(
                tensor.shape, tensor.stride()
            )  # which refuses a storage that has shrunk
            self._held.append(storage._lend())  # so that it cannot be freed or resized meanwhile
            self._afterwards += [lambda: finish_write(tensor)] * writes
            return tensor
        copy = empty(
            tensor.shape, dtype=dtype or tensor.dtype, device="cpu", pin_memory=tensor.is_cuda
        )
        self._held.append(copy.copy_(tensor) if reads else copy)
        self._afterwards += [lambda: tensor.copy_(copy)] * writes
        return copy

    def _send(self, tensor: Tensor, peer: int, tag: int | None = None) -> None:
        """Without a tag, it is part of a collective."""
        channel = self._group.communicator if tag is None else self._group.for_messages
        pieces = _pieces(self._staged(tensor, True, False), _MOST_BYTES)
        self._requests += [channel.Isend(piece, peer, tag or 0) for piece in pieces]

    def _receive(self, tensor: Tensor, peer: int | None, tag: int | None = None) -> None:
        channel = self._group.communicator if tag is None else self._group.for_messages
        if peer is None and tensor.nbytes > _MOST_BYTES:  # every piece must come from one rank
            status = mpi().Status()
            self._wait_until(
                lambda: channel.Iprobe(mpi().ANY_SOURCE, tag, status), self._group.timeout
            )
            peer = status.Get_source()
        for piece in _pieces(self._staged(tensor, False, True), _MOST_BYTES):
            self._receipts.append((len(self._requests), len(piece)))
            self._requests.append(
                channel.Irecv(piece, mpi().ANY_SOURCE if peer is None else peer, tag or 0)
            )

    def _broadcast(self, tensor: Tensor, root: int) -> None:
        is_root = self._group.rank() == root
        pieces = _pieces(self._staged(tensor, is_root, not is_root), _MOST_BYTES)
        self._requests += [self._group.communicator.Ibcast(piece, root) for piece in pieces]

    def _reduce(self, tensor: Tensor, op: ReduceOp, root: int | None) -> None:
        """In place on `root`, or on every rank. Narrow floats are combined in float32."""
        MPI, dtype, communicator = mpi(), tensor.dtype, self._group.communicator
        is_bitwise = op in (ReduceOp.BAND, ReduceOp.BOR, ReduceOp.BXOR)
        if (
            not isinstance(op, ReduceOp)
            or (is_bitwise and not dtype.category & INTEGRAL)
            or (dtype.category == COMPLEX and op in (ReduceOp.MIN, ReduceOp.MAX))
        ):
            raise ValueError(f"{self._name}(): cannot combine {dtype} by {op}")
        receives, position = root in (None, self._group.rank()), len(self._afterwards)
        wide = float32 if dtype.is_floating_point and dtype.itemsize < 4 else computed_in(dtype)
        staged = self._staged(tensor, True, receives, wide)
        if op is ReduceOp.AVG and receives and wide is not bool_:
            rounding = "trunc" if wide.category & INTEGRAL else None
            self._afterwards.insert(
                position, lambda: staged.data.div_(self._group.size(), rounding_mode=rounding)
            )
        names = (
            {"AVG": "SUM", "PRODUCT": "PROD"}
            if wide is not bool_
            else {"SUM": "MAX", "AVG": "MAX", "PRODUCT": "MIN"}
        )
        combine, kind = (
            getattr(MPI, names.get(op.name, op.name)),
            getattr(MPI, _MPI_TYPES.get(wide.name) or f"{wide.name.upper()}_T"),
        )
        for piece in _pieces(staged, _REDUCED_BYTES):
            if root is None:
                self._requests.append(communicator.Iallreduce(MPI.IN_PLACE, (piece, kind), combine))
            else:
                buffers = (MPI.IN_PLACE, (piece, kind)) if receives else ((piece, kind), None)
                self._requests.append(communicator.Ireduce(*buffers, combine, root))

    def is_completed(self) -> bool:
        """Whether the call has finished. Asking also lets MPI make progress."""
        MPI, statuses = mpi(), [] if self._receipts else None  # type: ignore[var-annotated]
        try:
            if not MPI.Request.Testall(self._requests, statuses):
                return False
        except MPI.Exception as error:
            self._receipts, self._afterwards = [], []
            raise DistError(
                f"{self._name}() failed, perhaps because the ranks' tensors differ in size: {error}"
            ) from None
        receipts, steps = self._receipts, self._afterwards
        self._requests, self._receipts, self._afterwards = [], [], []
        for place, expected in receipts:
            self._source, arrived = statuses[place].Get_source(), statuses[place].Get_count()  # type: ignore[index]
            if arrived != expected:
                raise DistError(f"{self._name}() expected {expected} bytes, and got {arrived}")
        for step in steps:
            step()
        self._held.clear()
        under_way.pop(self, None)
        return True

    def _wait_until(self, has_happened: Callable[[], bool], seconds: float) -> None:
        start = time.monotonic()
        while not has_happened():
            if (waited := time.monotonic() - start) > seconds:
                raise DistError(
                    f"{self._name}() timed out after {seconds:g} s on rank "
                    f"{self._group.ranks[self._group.rank()]}: "
                    f"one of the ranks {self._group.ranks!r:.200} has not joined it"
                )
            # MPI moves data only while it is polled, so only a long wait sleeps, and briefly.
            os.sched_yield() if waited < _SPIN_SECONDS else time.sleep(_NAP_SECONDS)

    def wait(self, timeout: timedelta | None = None) -> bool:
        """Block until the call has finished, for at most the group's timeout or the one given."""
        self._wait_until(
            self.is_completed, timeout.total_seconds() if timeout else self._group.timeout
        )
        return True

    def _source_rank(self) -> int:
        assert self._source is not None
        return self._group.ranks[self._source]


_MPI_TYPES = {
    "bool": "UINT8_T",
    "float32": "FLOAT",
    "float64": "DOUBLE",
    "complex64": "C_FLOAT_COMPLEX",
    "complex128": "C_DOUBLE_COMPLEX",
}
# MPI has these calls' addresses, so they are kept even if their callers drop them.
under_way: dict[Work, None] = {}
