"""The profiler that follows a schedule of steps."""

from __future__ import annotations

import enum
import json
import os
import socket
import time
from collections.abc import Callable, Iterable
from typing import Any

from .. import cuda
from .._base.checks import warn
from .._base.labels import record_function
from . import _recording
from ._events import EventList
from ._tracer import of_thread


class ProfilerActivity(enum.Enum):
    """What may be timed. Only the first two exist here."""

    CPU, CUDA, XPU, HPU, MTIA, PrivateUse1 = 0, 2, 1, 3, 4, 5


class ProfilerAction(enum.Enum):
    """What a schedule says to do in a step."""

    NONE, WARMUP, RECORD, RECORD_AND_SAVE = range(4)


_RECORDS = (ProfilerAction.RECORD, ProfilerAction.RECORD_AND_SAVE)


def supported_activities() -> set[ProfilerActivity]:
    """What can be timed on this machine."""
    return {ProfilerActivity.CPU, *[ProfilerActivity.CUDA] * cuda.is_available()}


def schedule(
    *,
    wait: int,
    warmup: int,
    active: int,
    repeat: int = 0,
    skip_first: int = 0,
    skip_first_wait: int = 0,
) -> Callable[[int], ProfilerAction]:
    """Cycles of idle steps, steps that warm up and recorded ones; without end if `repeat` is 0."""
    if min(wait, warmup, active - 1, repeat, skip_first) < 0:
        raise AssertionError(
            "schedule(): active must be positive and no count negative, but got "
            f"{wait=}, {warmup=}, {active=}, {repeat=}, {skip_first=}"
        )
    actions = [
        (wait, ProfilerAction.NONE),
        (wait + warmup, ProfilerAction.WARMUP),
        ((length := wait + warmup + active) - 1, ProfilerAction.RECORD),
        (length, ProfilerAction.RECORD_AND_SAVE),
    ]

    def action_at(step: int) -> ProfilerAction:
        if step < 0:
            raise AssertionError(f"schedule(): the step must not be negative, but is {step}")
        cycle, place = divmod(step - skip_first + (wait if skip_first_wait else 0), length)
        if step < skip_first or 0 < repeat <= cycle:
            return ProfilerAction.NONE
        return next(action for end, action in actions if place < end)

    return action_at


def _default_schedule_fn(step: int) -> ProfilerAction:
    return ProfilerAction.RECORD


def tensorboard_trace_handler(
    dir_name: Any,
    worker_name: str | None = None,
    use_gzip: bool = False,
    use_python_export: bool = False,
) -> Callable[[profile], None]:
    """An `on_trace_ready` that writes each trace into a folder, named as TensorBoard expects."""

    def write(profiler: profile) -> None:
        os.makedirs(dir_name, exist_ok=True)
        worker = worker_name or f"{socket.gethostname()}_{os.getpid()}"
        name = f"{worker}.{time.time_ns()}.pt.trace.json{'.gz' if use_gzip else ''}"
        profiler.export_chrome_trace(os.path.join(dir_name, name), use_python_export)

    return write


class profile:
    """Records the calls that this thread makes in a block, or in the steps that `schedule` picks.

    on_trace_ready(profiler) is called after each cycle, and `acc_events` keeps earlier cycles.
    """

    def __init__(
        self,
        *,
        activities: Iterable[ProfilerActivity] | None = None,
        schedule: Callable[[int], ProfilerAction] | None = None,
        on_trace_ready: Callable[..., Any] | None = None,
        record_shapes: bool = False,
        profile_memory: bool = False,
        with_stack: bool = False,
        with_flops: bool = False,
        with_modules: bool = False,
        experimental_config: Any = None,
        execution_trace_observer: Any = None,
        acc_events: bool = False,
        use_cuda: bool | None = None,
        custom_trace_id_callback: Any = None,
        post_processing_timeout_s: float | None = None,
    ) -> None:
        _recording.refuse_options(
            execution_trace_observer=execution_trace_observer,
            custom_trace_id_callback=custom_trace_id_callback,
            post_processing_timeout_s=post_processing_timeout_s,
        )
        self.activities = supported_activities() if activities is None else set(activities)
        if use_cuda is not None:
            (self.activities.add if use_cuda else self.activities.discard)(ProfilerActivity.CUDA)
        if not self.activities or any(type(x) is not ProfilerActivity for x in self.activities):
            raise AssertionError(f"profile(): expected some ProfilerActivity, not {activities!r}")
        self.schedule, self.record_steps = schedule or _default_schedule_fn, schedule is not None
        self.on_trace_ready, self.acc_events = on_trace_ready, acc_events
        self.record_shapes, self.profile_memory = record_shapes, profile_memory
        self.with_stack, self.with_flops, self.with_modules = with_stack, with_flops, with_modules
        self.step_num, self.current_action = 0, self.schedule(0)
        self.profiler: _recording.profile | None = None
        self._metadata: dict[str, Any] = {}
        self._step_label: record_function | None = None
        self._is_started = False

    def __enter__(self) -> profile:
        self.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self.stop()

    def start(self) -> None:
        """What entering the block does."""
        self._begin_step()
        self._is_started = True

    def stop(self) -> None:
        """What leaving the block does."""
        self._is_started = False
        self._end_step(ends_cycle=True)

    def step(self) -> None:
        """Say that the program's next step begins."""
        self.step_num += 1
        last, self.current_action = self.current_action, self.schedule(self.step_num)
        if self._is_started:
            is_last = last is ProfilerAction.RECORD_AND_SAVE or self.current_action not in _RECORDS
            self._end_step(ends_cycle=is_last)
            self._begin_step()

    def _begin_step(self) -> None:
        if self.current_action not in _RECORDS:
            return
        if self.profiler is None or not (self.profiler.entered or self.acc_events):
            self.profiler = self._new_recording()
        if not self.profiler.entered:
            self.profiler.__enter__()
        if self.record_steps:
            self._step_label = record_function(f"ProfilerStep#{self.step_num}").__enter__()

    def _new_recording(self) -> _recording.profile:
        for activity in self.activities - {ProfilerActivity.CPU, ProfilerActivity.CUDA}:
            warn(f"{activity.name} is not available, so it is not profiled")
        return _recording.profile(
            use_cpu=ProfilerActivity.CPU in self.activities,
            use_cuda=ProfilerActivity.CUDA in self.activities,
            record_shapes=self.record_shapes,
            profile_memory=self.profile_memory,
            with_stack=self.with_stack,
            with_flops=self.with_flops,
            with_modules=self.with_modules,
            acc_events=self.acc_events,
        )

    def _end_step(self, ends_cycle: bool) -> None:
        if self._step_label is not None:
            self._step_label.__exit__()
        if ends_cycle and self.profiler is not None and self.profiler.entered:
            self.profiler.__exit__()
            if self.on_trace_ready:
                self.on_trace_ready(self)

    def toggle_collection_dynamic(
        self, enable: bool, activities: Iterable[ProfilerActivity]
    ) -> None:
        """Pause or resume. A GPU is timed through the calls, so pausing the CPU pauses both."""
        if self.profiler is None or not self.profiler.entered:
            return
        tracer, activities = of_thread.tracer, set(activities)
        if ProfilerActivity.CUDA in activities:
            tracer.wanted = tracer.wanted._replace(gpu=enable and self.profiler.wanted.gpu)
        if ProfilerActivity.CPU in activities:
            (tracer.resume if enable else tracer.pause)()

    def add_metadata(self, key: str, value: str) -> None:
        """Put a string into the traces."""
        self._metadata[key] = value

    def add_metadata_json(self, key: str, value: str) -> None:
        """Put what a JSON text stands for into the traces."""
        self._metadata[key] = json.loads(value)

    preset_metadata_json = add_metadata_json

    def _recorded(self, operation: str) -> _recording.profile:
        if self.profiler is None:
            raise AssertionError(f"{operation}(): the profiler has recorded no step yet")
        return self.profiler

    def events(self) -> EventList:
        """The events of the last cycle, in the order of their starts."""
        return self._recorded("events").function_events

    def key_averages(
        self,
        group_by_input_shape: bool = False,
        group_by_stack_n: int = 0,
        group_by_overload_name: bool = False,
    ) -> EventList:
        """A row for each name, and if asked for each set of shapes or of innermost frames."""
        events = self._recorded("key_averages").function_events
        return events.key_averages(group_by_input_shape, group_by_stack_n, group_by_overload_name)

    def export_chrome_trace(self, path: Any, use_python_export: bool = False) -> None:
        """Write a trace for Perfetto, compressed if the name ends in .gz. There is one exporter."""
        events = self._recorded("export_chrome_trace").function_events
        events.export_chrome_trace(path, self._metadata)

    def export_stacks(self, path: Any, metric: str = "self_cpu_time_total") -> None:
        """Write each stack with its microseconds, in the folded form that flame graphs read."""
        self._recorded("export_stacks").export_stacks(path, metric)
