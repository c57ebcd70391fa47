"""The older front of the profiler, without schedules."""

from .._base.labels import is_profiling as _profiler_enabled  # noqa: F401
from .._base.stored_names import publish
from ..profiler import DeviceType, ProfilerActivity, kineto_available, record_function
from ..profiler._events import EventList, FunctionEvent, FunctionEventAvg
from ..profiler._recording import profile

__all__ = [
    "DeviceType",
    "EventList",
    "FunctionEvent",
    "FunctionEventAvg",
    "ProfilerActivity",
    "kineto_available",
    "profile",
    "record_function",
]
publish(globals(), __all__)
