"""Events as a table, with PyTorch's columns."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

_MICROSECONDS = {"s": 1e6, "ms": 1e3, "us": 1}
_LEAST_WIDTH = 12


def format_time(microseconds: float, unit: str | None = None) -> str:
    unit = unit or next(
        (name for name, size in _MICROSECONDS.items() if microseconds >= size), "us"
    )
    return f"{microseconds / _MICROSECONDS[unit]:.3f}{unit}"


def _format_bytes(count: int) -> str:
    for unit, size in (("GB", 2**30), ("MB", 2**20), ("KB", 2**10)):
        if abs(count) >= size:
            return f"{count / size:.2f} {unit}"
    return f"{count} B"


def _cut(text: str, width: int | None, keeps_end: bool = False) -> str:
    if width is None or len(text) <= width:
        return text
    kept = max(width - 3, 0)
    return "..." + text[len(text) - kept :] if keeps_end else text[:kept] + "..."


def format_table(
    events: Sequence[Any],
    shown: Sequence[Any],
    widths: tuple[int | None, int | None, int | None],
    header: str | None,
    unit: str | None,
    *,
    use_device: str | None,
    profile_memory: bool,
    with_flops: bool,
) -> str:
    """Shares are of all the `events`. The widths are those of names, shapes and frames."""
    if unit is not None and unit not in _MICROSECONDS:
        raise ValueError(f"table(): time_unit must be 's', 'ms' or 'us', not {unit!r}")
    columns = {"Name": [_cut(event.key, widths[0]) for event in shown]}

    def add(title: str, field: str, text: Callable[[Any], str]) -> None:
        columns[title] = [text(getattr(event, field)) for event in shown]

    def time(microseconds: float) -> str:
        return format_time(microseconds, unit)

    def share_of(whole: float) -> Callable[[float], str]:
        return lambda part: f"{part / whole if whole else 0:.2%}"

    on_cpu = sum(event.self_cpu_time_total for event in events)
    on_gpu = sum(event.self_device_time_total for event in events)
    add("Self CPU %", "self_cpu_time_total", share_of(on_cpu))
    add("Self CPU", "self_cpu_time_total", time)
    add("CPU total %", "cpu_time_total", share_of(on_cpu))
    add("CPU total", "cpu_time_total", time)
    add("CPU time avg", "cpu_time", time)
    if use_device:
        add("Self CUDA", "self_device_time_total", time)
        add("Self CUDA %", "self_device_time_total", share_of(on_gpu))
        add("CUDA total", "device_time_total", time)
        add("CUDA time avg", "device_time", time)
    if profile_memory:
        for title, place in [("CPU", "cpu"), ("CUDA", "device")][: 2 if use_device else 1]:
            add(f"{title} Mem", f"{place}_memory_usage", _format_bytes)
            add(f"Self {title} Mem", f"self_{place}_memory_usage", _format_bytes)
    add("# of Calls", "count", str)
    if any(event.input_shapes for event in events):
        add("Input Shapes", "input_shapes", lambda shapes: _cut(str(shapes), widths[1]))
    if with_flops and (counts := [event.flops for event in events if event.flops]):
        power = min((len(str(min(counts))) - 1) // 3, 5)
        title = f"Total {' KMGTP'[power].strip()}FLOPs"
        add(title, "flops", lambda flops: f"{flops / 1000**power:.3f}" if flops else "--")

    titles, rows = list(columns), [list(row) for row in zip(*columns.values())]
    if any(event.stack for event in events):
        titles.append("Source Location")
        rows = [
            [*([""] * len(row) if depth else row), _cut(frame, widths[2], keeps_end=True)]
            for row, event in zip(rows, shown)
            for depth, frame in enumerate(event.stack or [""])
        ]
    sizes = [max(_LEAST_WIDTH, *map(len, column)) for column in zip(titles, *rows)]
    fits = [str.ljust if title == "Source Location" else str.rjust for title in titles]
    rule = ["-" * size for size in sizes]
    lines = [
        "".join(fit(cell, size) + "  " for fit, cell, size in zip(fits, row, sizes))
        for row in (rule, titles, rule, *rows, rule)
    ]
    above = [] if header is None else ["=" * len(lines[0]), header]
    below = [f"Self CPU time total: {time(on_cpu)}"]
    below += [f"Self CUDA time total: {time(on_gpu)}"] if use_device else []
    return "\n".join([*above, *lines, *below, ""])
