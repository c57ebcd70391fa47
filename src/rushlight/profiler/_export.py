"""Events as files: Chrome's trace format, and folded stacks."""

from __future__ import annotations

import gzip
import json
import os
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

# By the key in a trace: an event's field.
_ARGUMENTS = {
    "Input Dims": "input_shapes",
    "Input type": "input_dtypes",
    "Module Hierarchy": "module_hierarchy",
    "flops": "flops",
    "args": "note",
}


def _entries(events: Sequence[Any]) -> Iterator[dict[str, Any]]:
    process = os.getpid()
    yield {"ph": "M", "name": "process_name", "pid": process, "args": {"name": "CPU"}}
    tracks: dict[tuple[int, int], int] = {}  # by stream; a handle is too long for a thread's id
    busy_until: dict[tuple[int, int], float] = defaultdict(float)
    for event in events:
        start, end = event.time_range
        if event.bytes_after:
            held = dict(zip(("CPU", "CUDA"), event.bytes_after))
            yield {"ph": "C", "name": "Tensor bytes", "pid": process, "ts": end, "args": held}
        if event.name == "[memory]" and not event.is_user_annotation:
            continue
        arguments = {key: getattr(event, field) for key, field in _ARGUMENTS.items()}
        arguments |= {"Call stack": ";".join(event.stack), "External id": event.id}
        entry = {
            "ph": "X",
            "cat": "user_annotation" if event.is_user_annotation else "cpu_op",
            "name": event.trace_name,
            "pid": process,
            "tid": event.thread,
            "ts": start,
            "dur": event.cpu_time_total,
            "args": {key: value for key, value in arguments.items() if value},
        }
        yield entry
        if stream := event.gpu_stream:
            if stream not in tracks:
                tracks[stream] = 2**30 + len(tracks)
                title = {"name": f"cuda:{stream[0]} stream {stream[1]:#x}"}
                yield {
                    "ph": "M",
                    "name": "thread_name",
                    "pid": process,
                    "tid": tracks[stream],
                    "args": title,
                }
            # Only its length was measured. It began once launched, and once the stream was free.
            start, length = max(start, busy_until[stream]), event.self_device_time_total
            busy_until[stream] = start + length
            yield entry | {"cat": "kernel", "tid": tracks[stream], "ts": start, "dur": length}


def write_chrome_trace(events: Sequence[Any], path: Any, metadata: dict[str, Any]) -> None:
    own = {"schemaVersion": 1, "displayTimeUnit": "ms", "traceEvents": list(_entries(events))}
    text = json.dumps(metadata | own)
    with (gzip.open if os.fsdecode(path).endswith(".gz") else open)(path, "wb") as file:
        file.write(text.encode())


def write_stacks(events: Sequence[Any], path: Any, metric: str) -> None:
    totals: dict[str, float] = defaultdict(float)
    for event in events:
        if event.stack:
            frames = [*reversed(event.stack), event.name]
            totals[";".join(re.sub(r"[\s;]", "_", f) for f in frames)] += getattr(event, metric)
    with open(path, "w", encoding="utf-8", errors="backslashreplace") as file:
        file.writelines(f"{stack} {round(time)}\n" for stack, time in totals.items() if round(time))
