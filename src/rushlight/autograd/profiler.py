"""The older front of the profiler, without schedules."""

from contextlib import nullcontext

from .._base.labels import is_profiling as _profiler_enabled
from .._base.stored_names import publish
from ..profiler import DeviceType, ProfilerActivity, kineto_available, record_function
from ..profiler._events import EventList, FunctionEvent, FunctionEventAvg
from ..profiler._recording import profile
from ..profiler._tracer import of_thread

__all__ = [
    "DeviceType",
    "EventList",
    "FunctionEvent",
    "FunctionEventAvg",
    "ProfilerActivity",
    "emit_nvtx",
    "kineto_available",
    "profile",
    "record_function",
]


class emit_nvtx(nullcontext[None]):
    """Marks for NVIDIA's profilers are not implemented, so it must not be enabled."""

    def __init__(self, enabled: bool = True, record_shapes: bool = False) -> None:
        if enabled:
            raise NotImplementedError("emit_nvtx(): enabled=True is not implemented")
        super().__init__()


def _disable_profiler() -> None:
    """End a recording that was left running in this thread, and drop what it holds."""
    if _profiler_enabled():
        of_thread.tracer.stop()


publish(globals(), __all__)
