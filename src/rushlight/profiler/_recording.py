"""One stretch of recording, which `autograd.profiler` shows as `profile`."""

from __future__ import annotations

from typing import Any

from .. import cuda
from .._base.checks import warn
from .._base.labels import is_profiling
from ._events import EventList, FunctionEventAvg, events_from
from ._tracer import Span, Wanted, of_thread


def kineto_available() -> bool:
    """Whether `torch.profiler` works, which it always does."""
    return True


def refuse_options(**options: object) -> None:
    for name, value in options.items():
        if value is not None:
            raise NotImplementedError(f"profile(): {name}={value!r} is not implemented")


class profile:
    """Records the calls that this thread makes in a block. `torch.profiler` adds schedules.

    There is one implementation, whatever `use_kineto` says, and its stacks are always the verbose
    ones that an `experimental_config` asks for.
    """

    def __init__(
        self,
        enabled: bool = True,
        *,
        use_cuda: bool = False,
        use_device: str | None = None,
        record_shapes: bool = False,
        with_flops: bool = False,
        profile_memory: bool = False,
        with_stack: bool = False,
        with_modules: bool = False,
        use_kineto: bool = False,
        use_cpu: bool = True,
        experimental_config: Any = None,
        acc_events: bool = False,
        custom_trace_id_callback: Any = None,
        post_processing_timeout_s: float | None = None,
        activity_filters: Any = None,
    ) -> None:
        refuse_options(
            custom_trace_id_callback=custom_trace_id_callback,
            post_processing_timeout_s=post_processing_timeout_s,
            activity_filters=activity_filters,
        )
        use_device = "cuda" if use_cuda else use_device
        if use_device == "cuda" and not cuda.is_available():
            warn("CUDA is not available, disabling CUDA profiling")
            use_device = None
        elif use_device not in (None, "cuda"):
            warn(f"{use_device} is not available, so it is not profiled")
            use_device = None
        if enabled and not (use_cpu or use_device):
            raise AssertionError("profile(): there are no activities to profile")
        self.enabled, self.use_device, self.acc_events = enabled, use_device, acc_events
        self.wanted = Wanted(
            record_shapes, profile_memory, with_stack, with_modules, with_flops, bool(use_device)
        )
        self.entered = False
        self._spans: list[Span] | None = None
        self._events: EventList | None = None

    def __enter__(self) -> profile | None:
        if not self.enabled:
            return None
        if is_profiling():
            raise RuntimeError("profile(): a profiler is already recording in this thread")
        self.entered, self._tracer = True, of_thread.tracer
        self._tracer.start(self.wanted)
        return self

    def __exit__(self, *exception: object) -> None:
        if not self.entered:
            return
        if self._tracer is not of_thread.tracer:
            raise RuntimeError("profile(): it must stop in the thread that started it")
        self.entered, self._events = False, None
        earlier = self._spans if self.acc_events and self._spans else []
        spans, shift = self._tracer.stop(), max((span[3] for span in earlier), default=0)
        self._spans = earlier + [(k, n, a + shift, b + shift, rest) for k, n, a, b, rest in spans]
        del self._tracer

    def __repr__(self) -> str:
        return "<unfinished profile>" if self._spans is None else repr(self.function_events)

    def __str__(self) -> str:
        return repr(self) if self._spans is None else self.table()

    @property
    def function_events(self) -> EventList:
        """The events, in the order of their starts."""
        if self._spans is None:
            raise RuntimeError("the profiler has not finished recording")
        if self._events is None:
            self._events = EventList(
                events_from(self._spans),
                use_device=self.use_device,
                profile_memory=self.wanted.memory,
                with_flops=self.wanted.flops,
            )
            for number, event in enumerate(self._events, 1):
                event.id = number
        return self._events

    @property
    def self_cpu_time_total(self) -> float:
        """The microseconds that all the events cover."""
        return self.function_events.self_cpu_time_total

    def key_averages(
        self,
        group_by_input_shape: bool = False,
        group_by_stack_n: int = 0,
        group_by_overload_name: bool = False,
    ) -> EventList:
        """See EventList.key_averages()."""
        events = self.function_events
        return events.key_averages(group_by_input_shape, group_by_stack_n, group_by_overload_name)

    def total_average(self) -> FunctionEventAvg:
        """See EventList.total_average()."""
        return self.function_events.total_average()

    def table(self, *args: Any, **kwargs: Any) -> str:
        """See EventList.table()."""
        return self.function_events.table(*args, **kwargs)

    def export_chrome_trace(self, path: Any) -> None:
        """See EventList.export_chrome_trace()."""
        self.function_events.export_chrome_trace(path)

    def export_stacks(self, path: Any, metric: str = "self_cpu_time_total") -> None:
        """See EventList.export_stacks()."""
        if not self.wanted.stack:
            raise AssertionError("export_stacks() needs a profile made with with_stack=True")
        self.function_events.export_stacks(path, metric)
