"""The profiler's times and memory on a GPU."""

import json

import pytest

import rushlight as torch
from rushlight.profiler import profile, record_function


def test_operators_on_a_gpu_are_timed_there(tmp_path):
    x = torch.ones(256, device="cuda")
    with profile(profile_memory=True) as profiler, record_function("both"):
        kept = x + x, x[1:], torch.ones(2) * 2
    region, add, *others = profiler.events()
    assert add.gpu_stream == (0, torch.cuda.current_stream().cuda_stream)
    assert [event.gpu_stream for event in others] == [None] * 3
    assert region.device_time_total == pytest.approx(add.self_device_time_total)
    assert add.device_memory_usage == kept[0].nbytes and "Self CUDA Mem" in str(profiler.events())
    profiler.export_chrome_trace(tmp_path / "trace.json")
    entries = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    assert [entry["name"] for entry in entries if entry.get("cat") == "kernel"] == ["aten::add"]
