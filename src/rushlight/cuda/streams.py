"""Streams, events and synchronisation. Each way of waiting raises what kernels have found."""

from __future__ import annotations

import itertools
from typing import Any

from .. import _core
from .._core import Tensor
from .._dispatch.annotations import Device
from ._devices import DeviceLike, driver, gpu
from ._devices import device as on_device
from ._faults import raise_pending
from ._holding import note_use

# The memory pool keeps blocks by stream, so streams are handed out in turn and never destroyed.
_STREAMS_IN_TURN = 32
_streams: dict[tuple[Device, int, int], Any] = {}
_turns = itertools.count()


class Stream:
    """A queue of work on one GPU. As a context, it takes the work of this thread."""

    def __init__(self, device: DeviceLike = None, priority: int = 0) -> None:
        self.device, self.priority = gpu(device), priority
        if (key := (self.device, priority, next(_turns) % _STREAMS_IN_TURN)) not in _streams:
            with on_device(self.device):
                _streams[key] = driver().new_stream(priority)
        _core.run_queue()  # what a compiled call has put off belongs to the default stream
        _core.note_stream(_note_stream)
        self._native = _streams[key]
        self._blocks: list[StreamContext] = []

    @classmethod
    def _wrapping(cls, native: Any, device: Device) -> Stream:
        stream = cls.__new__(cls)
        stream._native, stream.device, stream._blocks = native, device, []
        stream.priority = next((key[1] for key, known in _streams.items() if known is native), 0)
        return stream

    @property
    def cuda_stream(self) -> int:
        """The handle that other libraries take."""
        return self._native.ptr

    def synchronize(self) -> None:
        """Wait for the work queued so far."""
        _core.run_queue()
        with on_device(self.device):
            self._native.synchronize()
        raise_pending()

    def query(self) -> bool:
        """Whether the work queued so far is done."""
        with on_device(self.device):
            return self._native.done

    def record_event(self, event: Event | None = None) -> Event:
        """Mark this point in the queue."""
        (event := event or Event()).record(self)
        return event

    def wait_event(self, event: Event) -> None:
        """Hold later work until the event."""
        event.wait(self)

    def wait_stream(self, stream: Stream) -> None:
        """Hold later work until what another stream has queued so far is done."""
        self.wait_event(stream.record_event())

    def _use(self) -> None:
        with on_device(self.device):
            self._native.use()

    def __enter__(self) -> Stream:
        self._blocks.append(block := StreamContext(self))
        block.__enter__()
        return self

    def __exit__(self, *exception: object) -> None:
        self._blocks.pop().__exit__()

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Stream):
            return False
        return (self.device, self.cuda_stream) == (other.device, other.cuda_stream)

    def __hash__(self) -> int:
        return hash((self.device, self.cuda_stream))

    def __repr__(self) -> str:
        return f"<torch.cuda.Stream device={self.device} cuda_stream={self.cuda_stream:#x}>"


class Event:
    """A point in a stream, to wait for or to time."""

    def __init__(
        self, enable_timing: bool = False, blocking: bool = False, interprocess: bool = False
    ) -> None:
        if interprocess:
            raise NotImplementedError("Event(): interprocess=True is not supported")
        self._settings = enable_timing, blocking
        self._native: Any = None
        self.device: Device | None = None

    def record(self, stream: Stream | None = None) -> None:
        """Mark the end of what a stream, by default the current one, has queued."""
        _core.run_queue()
        stream = stream or current_stream()
        with on_device(stream.device):
            self._native = self._native or driver().new_event(*self._settings)
            self._native.record(stream._native)
        self.device = stream.device

    def wait(self, stream: Stream | None = None) -> None:
        """Hold a stream's later work until this point."""
        stream = stream or current_stream()
        if self._native:
            with on_device(stream.device):
                driver().make_wait(stream.cuda_stream, self._native)

    def query(self) -> bool:
        """Whether the work before this point is done."""
        return not self._native or self._native.done

    def synchronize(self) -> None:
        """Wait for the work before this point."""
        if self._native:
            self._native.synchronize()
        raise_pending()

    def elapsed_time(self, end_event: Event) -> float:
        """The milliseconds from this point to another."""
        if not all(event._native and event._settings[0] for event in (self, end_event)):
            raise ValueError("elapsed_time(): both events need enable_timing=True, and record()")
        return driver().elapsed_milliseconds(self._native, end_event._native)


class StreamContext:
    """A block in which a stream, and its GPU, are current. None changes nothing."""

    def __init__(self, stream: Stream | None) -> None:
        self._stream = stream

    def __enter__(self) -> None:
        if self._stream is not None:
            self._device = on_device(self._stream.device)
            self._device.__enter__()
            self._before = current_stream()
            self._stream._use()

    def __exit__(self, *exception: object) -> None:
        if self._stream is not None:
            self._before._use()
            self._device.__exit__()


def stream(stream: Stream | None) -> StreamContext:
    """A block whose work goes to `stream`."""
    return StreamContext(stream)


def set_stream(stream: Stream | None) -> None:
    """Send this thread's later work on the stream's GPU to it."""
    if stream is not None:
        stream._use()


def current_stream(device: DeviceLike = None) -> Stream:
    """The stream that takes this thread's work on a GPU."""
    device = gpu(device)
    return Stream._wrapping(driver().current_stream(device.index), device)


def default_stream(device: DeviceLike = None) -> Stream:
    """The stream that is current until another is chosen."""
    return Stream._wrapping(driver().default_stream, gpu(device))


def synchronize(device: DeviceLike = None) -> None:
    """Wait for all the work on a GPU."""
    _core.run_queue()
    with on_device(gpu(device)):
        driver().synchronize()
    raise_pending()


def wait_for_current_stream() -> None:
    driver().current_stream().synchronize()
    raise_pending()


def record_stream(tensor: Tensor, stream: Stream) -> None:
    if not tensor.is_cuda:
        raise RuntimeError(f"record_stream(): the tensor is on {tensor.device}, not on a GPU")
    note_use(tensor, stream.device, stream._native)


def _note_stream(node: Any, device: Device) -> None:
    node._stream = driver().current_stream(device.index), device
