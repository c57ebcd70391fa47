"""Where a program's time and memory go, operator by operator."""

from .._base.labels import record_function
from .._base.stored_names import publish
from ._events import DeviceType
from ._recording import kineto_available
from .profiler import (
    ProfilerAction,
    ProfilerActivity,
    profile,
    schedule,
    supported_activities,
    tensorboard_trace_handler,
)

publish(globals(), ["record_function"])
