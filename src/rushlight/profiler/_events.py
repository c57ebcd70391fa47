"""What was recorded: events, their nesting, and their averages."""

from __future__ import annotations

import enum
import functools
import itertools
import os
import sys
import threading
from collections.abc import Iterable
from typing import Any, NamedTuple

from ._export import write_chrome_trace, write_stacks
from ._table import format_table, format_time
from ._tracer import LABEL, NODE, Span

_SUMMED = [
    f"{own}{place}_{what}"
    for own in ("", "self_")
    for place in ("cpu", "device")
    for what in ("time_total", "memory_usage")
]


class DeviceType(enum.Enum):
    """Where an event took place."""

    CPU = 0
    CUDA = 1


class Interval(NamedTuple):
    start: float
    end: float

    def elapsed_us(self) -> float:
        return self.end - self.start


class _Figures:
    """Times are in microseconds, and memory in bytes. `self_` leaves out the events inside."""

    key = overload_name = ""
    count = flops = 0
    cpu_time_total = self_cpu_time_total = device_time_total = self_device_time_total = 0.0
    cpu_memory_usage = self_cpu_memory_usage = device_memory_usage = self_device_memory_usage = 0
    device_type, is_async, is_user_annotation = DeviceType.CPU, False, False
    input_shapes: Any = ""
    stack: Any = ()

    @property
    def cpu_time(self) -> float:
        return self.cpu_time_total / max(self.count, 1)

    @property
    def device_time(self) -> float:
        return self.device_time_total / max(self.count, 1)

    def __getattr__(self, name: str) -> Any:
        """`cuda` is an older word for `device`, and each time also comes as text."""
        if "cuda" in name:
            return getattr(self, name.replace("cuda", "device"))
        if "_time" in name and name.endswith("_str"):
            return format_time(getattr(self, name.removesuffix("_str")))
        raise AttributeError(f"{type(self).__name__} has no attribute {name!r}", name=name)

    def __repr__(self) -> str:
        return (
            f"<{type(self).__name__} key={self.key} count={self.count} cpu_time={self.cpu_time_str}"
            f" self_cpu_time={self.self_cpu_time_total_str} input_shapes={self.input_shapes}>"
        )


@functools.lru_cache(4096)
def _place(code: Any, line: int) -> str:
    roots = [root + os.sep for root in sys.path if code.co_filename.startswith(root + os.sep)]
    path = code.co_filename.removeprefix(max(roots, key=len, default=""))
    return f"{path}({line}): {code.co_name}"


class FunctionEvent(_Figures):
    """One call of an operator, one backward node, or one labelled region."""

    count, id = 1, 0
    cpu_parent: FunctionEvent | None = None
    gpu_stream: tuple[int, int] | None = None  # the GPU's index and the stream's handle

    def __init__(self, kind: str, name: str, start: int, end: int, details: Any) -> None:
        details = details or {}
        is_step = kind == LABEL and name.startswith("ProfilerStep#")
        self.trace_name = name
        self.name = self.key = "ProfilerStep*" if is_step else name
        self.is_user_annotation, self.thread = kind == LABEL, threading.get_native_id()
        self.time_range = Interval(start / 1000, end / 1000)
        self.cpu_time_total = self.self_cpu_time_total = (end - start) / 1000
        self.cpu_children: list[FunctionEvent] = []
        inputs = details.get("inputs", ())
        self.input_shapes = [list(shape) for shape, _, _ in inputs]
        self.input_dtypes = [str(dtype or "").removeprefix("torch.") for _, dtype, _ in inputs]
        self.concrete_inputs = [value for _, _, value in inputs]
        self.stack = [_place(*frame) for frame in details.get("frames", ())]
        self.module_hierarchy, self.note = details.get("modules", ""), details.get("note")
        self.flops = details.get("flops", 0)
        self.bytes_before, self.bytes_after = (
            details.get("bytes_before"),
            details.get("bytes_after"),
        )
        if self.bytes_after:
            on_cpu, on_gpus = (new - old for old, new in zip(self.bytes_before, self.bytes_after))
            self.cpu_memory_usage = self.self_cpu_memory_usage = on_cpu
            self.device_memory_usage = self.self_device_memory_usage = on_gpus
        if "on_gpu" in details:
            stream, before, after = details["on_gpu"]
            after.synchronize()
            self.gpu_stream = stream.device.index, stream.cuda_stream
            self.device_time_total = self.self_device_time_total = 1000 * before.elapsed_time(after)

    def _adopt(self, child: FunctionEvent) -> None:
        child.cpu_parent = self
        self.cpu_children.append(child)
        self.self_cpu_time_total = max(0.0, self.self_cpu_time_total - child.cpu_time_total)
        self.self_cpu_memory_usage -= child.cpu_memory_usage
        self.self_device_memory_usage -= child.device_memory_usage


def events_from(spans: list[Span]) -> list[FunctionEvent]:
    """In the order of their starts. An event's parent is the innermost that spans it."""
    events: list[FunctionEvent] = []
    for kind, name, start, end, details in sorted(spans, key=lambda span: (span[2], -span[3])):
        if kind == NODE:  # PyTorch's traces have this pair, and tools look for either
            held = {key: value for key, value in (details or {}).items() if key.startswith("bytes")}
            outer = f"autograd::engine::evaluate_function: {name}"
            events.append(FunctionEvent(kind, outer, start, end, held))
        events.append(FunctionEvent(kind, name, start, end, details))
    around: list[FunctionEvent] = []
    for event in events:
        while around and around[-1].time_range.end < event.time_range.end:
            around.pop()
        if around:
            around[-1]._adopt(event)
        around.append(event)
    for event in reversed(events):
        if event.cpu_parent:
            event.cpu_parent.device_time_total += event.device_time_total
    return sorted(events + _changes_between(events), key=lambda event: event.time_range.start)


def _changes_between(events: list[FunctionEvent]) -> list[FunctionEvent]:
    """Memory that was taken or freed outside every event."""
    outermost = [event for event in events if event.cpu_parent is None and event.bytes_after]
    changes = []
    for last, following in itertools.pairwise(outermost):
        if last.bytes_after != following.bytes_before:
            time = round(last.time_range.end * 1000)
            held = {"bytes_before": last.bytes_after, "bytes_after": following.bytes_before}
            changes.append(FunctionEvent("memory", "[memory]", time, time, held))
    return changes


class FunctionEventAvg(_Figures):
    """The sums over a group of events."""

    cpu_parent: FunctionEvent | None = None

    def add(self, other: Any) -> FunctionEventAvg:
        if not self.count:
            self.key, self.cpu_parent = other.key, other.cpu_parent
            self.is_user_annotation = other.is_user_annotation
        for name in (*_SUMMED, "count", "flops"):
            setattr(self, name, getattr(self, name) + getattr(other, name))
        return self

    __iadd__ = add


class EventList(list[Any]):
    """Events or their averages. The keywords say which columns a table has."""

    def __init__(
        self,
        events: Iterable[Any] = (),
        *,
        use_device: str | None = None,
        profile_memory: bool = False,
        with_flops: bool = False,
    ) -> None:
        super().__init__(events)
        self._columns: Any = {
            "use_device": use_device,
            "profile_memory": profile_memory,
            "with_flops": with_flops,
        }

    def __str__(self) -> str:
        return self.table()

    @property
    def self_cpu_time_total(self) -> float:
        """The time that all the events cover."""
        return sum(event.self_cpu_time_total for event in self)

    def key_averages(
        self,
        group_by_input_shapes: bool = False,
        group_by_stack_n: int = 0,
        group_by_overload_name: bool = False,
    ) -> EventList:
        """A row for each name, and if asked for each set of shapes or of innermost frames."""
        if group_by_overload_name:
            raise NotImplementedError("key_averages(): group_by_overload_name is not implemented")
        groups: dict[tuple[str, ...], FunctionEventAvg] = {}
        for event in self:
            shapes = event.input_shapes if group_by_input_shapes else ""
            stack = event.stack[:group_by_stack_n]
            if (key := (event.key, str(shapes), *stack)) not in groups:
                groups[key] = FunctionEventAvg()
                groups[key].input_shapes, groups[key].stack = shapes, stack
            groups[key].add(event)
        return EventList(groups.values(), **self._columns)

    def total_average(self) -> FunctionEventAvg:
        """The sums over all the events."""
        total = functools.reduce(FunctionEventAvg.add, self, FunctionEventAvg())
        total.key = "Total"
        return total

    def table(
        self,
        sort_by: str | None = None,
        row_limit: int = 100,
        max_src_column_width: int | None = 75,
        max_name_column_width: int | None = 55,
        max_shapes_column_width: int | None = 80,
        header: str | None = None,
        top_level_events_only: bool = False,
        time_unit: str | None = None,
    ) -> str:
        """The events as text, with the largest `sort_by` first. A limit of -1 shows all."""
        rows = [event for event in self if not (top_level_events_only and event.cpu_parent)]
        if sort_by is not None:
            rows.sort(key=lambda event: getattr(event, sort_by), reverse=True)
        widths = max_name_column_width, max_shapes_column_width, max_src_column_width
        shown = rows if row_limit < 0 else rows[:row_limit]
        return format_table(self, shown, widths, header, time_unit, **self._columns) if self else ""

    def export_chrome_trace(self, path: Any, metadata: dict[str, Any] | None = None) -> None:
        """Write a trace for Perfetto or chrome://tracing. A name that ends in .gz is compressed."""
        write_chrome_trace(self, path, metadata or {})

    def export_stacks(self, path: Any, metric: str = "self_cpu_time_total") -> None:
        """Write each stack with its microseconds, in the folded form that flame graphs read."""
        if metric not in (metrics := self.supported_export_stacks_metrics()):
            raise ValueError(f"export_stacks(): metric must be one of {metrics}, not {metric!r}")
        write_stacks(self, path, metric)

    def supported_export_stacks_metrics(self) -> list[str]:
        """What export_stacks() can weigh by."""
        return [f"self_{place}_time_total" for place in ("cpu", "cuda", "device")]
