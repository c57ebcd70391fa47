"""The profiler: what it records, and that it changes nothing."""

import gzip
import json
import threading
import weakref

import pytest
import torch as pytorch

import rushlight as torch
from rushlight._dispatch.layers import stack
from rushlight.profiler import ProfilerActivity, profile, record_function, schedule
from tests.dispatch.layers import Log

CPU = [ProfilerActivity.CPU]
EVERYTHING = dict.fromkeys(
    ["record_shapes", "profile_memory", "with_stack", "with_flops", "with_modules"], True
)


@pytest.fixture(autouse=True)
def leaves_no_layer():
    yield
    assert stack() == [] and not torch.autograd._profiler_enabled()


def recorded(code, library=torch, **options):
    names = {"torch": library, "F": library.nn.functional, "x": library.ones(4, 6)}
    activities = [library.profiler.ProfilerActivity.CPU]
    with library.profiler.profile(activities=activities, **options) as profiler:
        exec(code, names)
    return profiler


def outermost(profiler):
    return [event for event in profiler.events() if event.cpu_parent is None]


def names_in(profiler):
    return [event.name for event in profiler.events()]


def train(library):
    library.manual_seed(0)
    nn = library.nn
    layers = [nn.Conv1d(2, 4, 3), nn.BatchNorm1d(4), nn.GELU(), nn.Dropout(), nn.Linear(6, 5)]
    model = nn.Sequential(*layers, nn.LayerNorm(5), nn.Flatten())
    optimizer = library.optim.Adam(model.parameters())
    for batch in library.utils.data.DataLoader(library.randn(6, 2, 8), 3):
        optimizer.zero_grad()
        nn.functional.cross_entropy(model(batch).tanh(), library.tensor([0, 1, 2])).backward()
        optimizer.step()
    return [parameter.tolist() for parameter in model.parameters()]


@pytest.mark.parametrize(
    "code",
    [
        "x + x; x.add_(1); x / 2; x @ x.t(); x.sum(0); x.to(torch.double); x.max(); x ** 2",
        "x[0]; x[1:]; x[0, 0].item(); x.shape; x.dim(); x.requires_grad; x.grad",
        "F.linear(x, x); F.relu(x); F.softmax(x, 0); F.layer_norm(x, [6]); torch.cat([x, x])",
        "F.conv1d(x, torch.ones(1, 4, 2)); torch.linalg.det(x[:, :4]); torch.einsum('ij->j', x)",
    ],
)
def test_operators_have_pytorchs_names(code):
    ours, theirs = ([e.name for e in outermost(recorded(code, lib))] for lib in (torch, pytorch))
    assert ours == theirs


def test_training_has_pytorchs_labels_and_nodes():
    counts = []
    for library in (torch, pytorch):
        with library.profiler.profile(activities=[library.profiler.ProfilerActivity.CPU]) as p:
            train(library)
        parts = ("#", "TanhBackward", "ConvolutionBackward", "AccumulateGrad")
        counts.append({r.key: r.count for r in p.key_averages() if any(x in r.key for x in parts)})
    assert counts[0] == counts[1] and len(counts[0]) == 9


@pytest.mark.parametrize("options", [{}, EVERYTHING])
def test_results_do_not_change(options):
    with profile(activities=CPU, **options):
        watched = train(torch)
    assert watched == train(torch)


def test_times_add_up():
    with profile(activities=CPU) as profiler, record_function("all"):
        train(torch)
    for event in profiler.events():
        inside = sum(child.cpu_time_total for child in event.cpu_children)
        assert event.self_cpu_time_total + inside == pytest.approx(event.cpu_time_total, abs=1e-3)
    (whole,) = outermost(profiler)
    assert profiler.key_averages().self_cpu_time_total == pytest.approx(whole.cpu_time_total)
    assert profiler.events().total_average().count == len(profiler.events())


def test_a_pointwise_derivative_stays_fused_and_a_function_is_named():
    class Twice(torch.autograd.Function):
        forward = backward = staticmethod(lambda ctx, x: x * 2)

    with torch.autograd.profiler.profile() as profiler:
        Twice.apply(torch.ones(2, requires_grad=True).tanh()).sum().backward()
    inside = {e.name: [child.name for child in e.cpu_children] for e in profiler.function_events}
    assert inside["TanhBackward0"] == []
    assert inside["Twice"] == inside["TwiceBackward"] == ["aten::mul"]


def test_shapes_group_and_hold_no_tensor():
    with profile(activities=CPU, **EVERYTHING) as profiler:
        for size in (2, 3, 2):
            (x := torch.ones(size)) * x
        gone = weakref.ref(x)
        del x
    rows = profiler.key_averages(group_by_input_shape=True)
    found = [(row.input_shapes, row.count) for row in rows if row.key == "aten::mul"]
    assert found == [([[2], [2]], 2), ([[3], [3]], 1)] and gone() is None


def test_memory():
    code = "a = x * 2; b = torch.empty(1000); a.t(); del a; b.resize_(3000); b.zero_()"
    found = [(e.name, e.cpu_memory_usage) for e in outermost(recorded(code, profile_memory=True))]
    made = [("aten::mul", 96), ("aten::empty", 4000), ("aten::t", 0), ("[memory]", -96)]
    assert found == [*made, ("aten::resize_", 8000), ("aten::zero_", 0)]


@pytest.mark.parametrize(
    ("code", "flops"),
    [
        ("x @ x.t()", 2 * 4 * 4 * 6),
        ("F.linear(x, x[:3], x[0, :3])", 2 * 4 * 3 * 6),
        ("x * x + x", 48),
        ("F.conv2d(torch.ones(2, 4, 5, 5), torch.ones(6, 2, 3, 3), groups=2)", 2 * 108 * 18),
        ("F.conv1d(x, torch.ones(3, 4, 2, requires_grad=True)).sum().backward()", 2 * 2 * 15 * 8),
        ("torch.nn.LSTM(6, 2, bias=False)(x)", 2 * 4 * 8 * (6 + 2)),
        ("F.conv_transpose1d(x, torch.ones(4, 3, 2))", 2 * 24 * 6),
        ("F.scaled_dot_product_attention(x[None], x[None], x[None])", 2 * 2 * 4 * 4 * 6),
    ],
)
def test_flops(code, flops):
    assert recorded(code, with_flops=True).events().total_average().flops == flops


def test_stacks_and_modules(tmp_path):
    model = torch.nn.Sequential(torch.nn.Linear(2, 2))
    with profile(activities=CPU, with_stack=True, with_modules=True) as profiler:
        model(torch.ones(2))
    ones, linear = outermost(profiler)
    assert ones.stack[0].endswith("): test_stacks_and_modules")
    assert linear.module_hierarchy == "Sequential.Linear"
    assert linear.stack[0] in profiler.key_averages(group_by_stack_n=1).table()
    profiler.export_stacks(tmp_path / "stacks")
    stacks = dict(line.split(" ") for line in (tmp_path / "stacks").read_text().splitlines())
    assert any(s.endswith("_forward;aten::linear") and time.isdigit() for s, time in stacks.items())


@pytest.mark.parametrize("options", [{}, {"profile_memory": True, "with_flops": True}])
def test_the_table_has_pytorchs_columns(options):
    def skeleton(library):
        rows = recorded("x.mm(x.t())", library, **options).key_averages(bool(options))
        lines = rows.table("cpu_time_total", row_limit=1, header="Title").splitlines()
        return len(lines), lines[1], lines[3].split(), lines[-1].split(":")[0]

    assert skeleton(torch) == skeleton(pytorch)


@pytest.mark.parametrize(("name", "read"), [("t.json", open), ("t.json.gz", gzip.open)])
def test_a_trace_keeps_any_label_as_text(tmp_path, name, read):
    label = 'a"}], \\ \n é \ud800'
    with profile(activities=CPU, **EVERYTHING) as profiler, record_function(label, "note"):
        profiler.add_metadata("run", label)
        torch.ones(3).exp()
    profiler.export_chrome_trace(tmp_path / name)
    with read(tmp_path / name) as file:
        trace = json.load(file)
    region, _, exp = (entry for entry in trace["traceEvents"] if entry["ph"] == "X")
    assert region["name"] == trace["run"] == label and region["args"]["args"] == "note"
    assert (exp["name"], exp["cat"], exp["args"]["Input Dims"]) == ("aten::exp", "cpu_op", [[3]])
    assert region["ts"] <= exp["ts"] <= exp["ts"] + exp["dur"] <= region["ts"] + region["dur"]


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("acc_events", [False, True])
@pytest.mark.parametrize(
    "plan",
    [
        {"wait": 1, "warmup": 1, "active": 2},
        {"wait": 0, "warmup": 0, "active": 3},
        {"wait": 2, "warmup": 1, "active": 1, "skip_first": 2, "skip_first_wait": 1, "repeat": 2},
    ],
)
def test_schedules(plan, acc_events):
    def cycles(library):
        seen, module = [], library.profiler
        with module.profile(
            activities=[module.ProfilerActivity.CPU],
            schedule=module.schedule(**plan),
            acc_events=acc_events,
            on_trace_ready=lambda p: seen.append((p.step_num, [e.name for e in outermost(p)])),
        ) as profiler:
            for _ in range(10):
                library.ones(1)
                profiler.step()
                seen.append(profiler.current_action.name)
        return seen

    assert cycles(torch) == cycles(pytorch)


def test_the_tensorboard_handler(tmp_path):
    handler = torch.profiler.tensorboard_trace_handler(tmp_path / "new", "w", use_gzip=True)
    plan = schedule(wait=1, warmup=0, active=1, repeat=2)
    with profile(activities=CPU, schedule=plan, on_trace_ready=handler) as profiler:
        for _ in range(5):
            profiler.step()
    files = sorted((tmp_path / "new").glob("w.*.pt.trace.json.gz"))
    steps = [json.loads(gzip.decompress(f.read_bytes()))["traceEvents"][-1]["name"] for f in files]
    assert steps == ["ProfilerStep#1", "ProfilerStep#3"]


def test_labels_decorate_recur_and_outlast_a_recording():
    @record_function("down")
    def down(depth):
        return depth and down(depth - 1)

    before, after = record_function("before").__enter__(), record_function("after")
    with profile(activities=CPU) as profiler:
        assert down(2) == 0
        before.__exit__()
        after.__enter__()
    after.__exit__()
    assert names_in(profiler) == ["down"] * 3 + ["after"] and down.__name__ == "down"


def test_pausing_other_threads_and_other_layers():
    with Log(), profile(activities=CPU) as profiler:
        profiler.toggle_collection_dynamic(False, CPU)
        torch.zeros(1)
        profiler.toggle_collection_dynamic(True, CPU)
        (thread := threading.Thread(target=record_function("other")(torch.zeros), args=[1])).start()
        thread.join()
        torch.ones(1)
    assert names_in(profiler) == ["aten::ones"]
    with Log():
        (profiler := profile(activities=CPU)).start()
    with pytest.warns(UserWarning, match="missed calls"):
        profiler.stop()


def test_an_error_ends_its_event_and_the_recording():
    with pytest.raises(RuntimeError, match="mm"), profile(activities=CPU, **EVERYTHING) as profiler:
        torch.ones(2, 3).mm(torch.ones(2, 3))
    assert names_in(profiler)[-1] == "aten::mm"


def test_a_forgotten_recording_can_be_ended():
    torch.autograd.profiler_legacy.profile().__enter__()
    assert torch.autograd._profiler_enabled()
    torch.autograd._disable_profiler()
    assert isinstance(recorded("x.t()").events(), torch.autograd.profiler_util.EventList)


def test_without_a_gpu_it_warns(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    both = [*CPU, ProfilerActivity.CUDA]
    with pytest.warns(UserWarning, match="CUDA is not available"), profile(activities=both) as p:
        torch.ones(1)
    assert "CUDA" not in p.key_averages().table(sort_by="cuda_time_total")


@pytest.mark.parametrize(
    ("code", "error", "words"),
    [
        ("profile(activities=[])", AssertionError, "ProfilerActivity"),
        ("profile().events()", AssertionError, "no step"),
        ("profile(execution_trace_observer=1)", NotImplementedError, "execution_trace_observer"),
        ("schedule(wait=0, warmup=0, active=0)", AssertionError, "active=0"),
        ("torch.autograd.profiler.emit_nvtx()", NotImplementedError, "emit_nvtx"),
        ("record_function(3)", TypeError, "name"),
        ("recorded('x.t()').export_stacks('unused')", AssertionError, "with_stack"),
        ("recorded('x.t()', with_stack=True).export_stacks('', 'x')", ValueError, "metric"),
        ("recorded('x.t()').events().table(sort_by='speed')", AttributeError, "speed"),
        ("recorded('x.t()').events().table(time_unit='h')", ValueError, "time_unit"),
        ("recorded('torch.profiler.profile().start()')", RuntimeError, "already"),
    ],
)
def test_bad_input(code, error, words):
    with pytest.raises(error, match=words):
        eval(code)
