"""Sizes stay free, or the line that fixes them is named."""

import io

import onnx
import pytest
import torch

import rushlight
from rushlight import nn
from rushlight.export import Dim, export
from rushlight.onnx import _export
from tests.graphs.cases import assert_same

X = rushlight.arange(12.0).view(4, 3)


def module(code):
    names = {"torch": rushlight, "nn": nn}
    exec(
        compile(f"class M(nn.Module):\n def forward(self, x): return {code}", "model.py", "exec"),
        names,
    )
    return names["M"]()


@pytest.mark.parametrize("way", [export, rushlight.onnx.export])
@pytest.mark.parametrize(
    "code",
    [
        "x if x.sum() > 0 else -x",
        "x * float(x[0, 0])",
        "x + x.numpy().sum()",
        "torch.from_numpy(torch.zeros(3).numpy().copy()).add_(x[0])",
        "x / len(x)",
        "x.view(4, 3)",
        "sum(row for row in x)",
        "sum(x[i] for i in range(x.size(0)))",
        "x if x.shape[0] > 5 else -x",
    ],
)
def test_what_cannot_hold_names_its_line(way, code):
    with pytest.raises(RuntimeError, match=r'"model\.py", line 2'):
        way(module(code), (X,), dynamic_shapes=[{0: Dim("n")}])


def test_fixed_sizes_are_plain_numbers():
    program = export(module("sum(row for row in x * 2) / len(x + 1)"), (X,))
    assert program.module()(X).tolist() == [9, 11, 13] and "size" not in str(program)
    with pytest.raises(AssertionError, match=r"\[4, 3\], but is torch.float32\[2, 3\]"):
        program.module()(X[:2])


def test_an_assumption_is_checked_or_warned_of():
    model, free = module("x if x.shape[0] > 5 else -x"), [{0: Dim.DYNAMIC}]
    exported = export(model, (X,), dynamic_shapes=free).module()
    assert exported(X[:1]).equal(-X[:1])
    with pytest.raises(RuntimeError, match="line 2"):
        exported(X.repeat(2, 1))
    with pytest.warns(rushlight.jit.TracerWarning, match="line 2"):
        rushlight.onnx.export(model, X, dynamic_shapes=free)
    export(model, (X,), dynamic_shapes=[{0: Dim("n", max=5)}])


def test_a_shortcut_for_one_sample_is_no_obstacle():
    free = [{0: Dim.DYNAMIC}]
    harmless = export(module("x[0] if x.size(0) == 1 else x.sum(0)"), (X,), dynamic_shapes=free)
    assert harmless.module()(X[1:2]).tolist() == [3, 4, 5]
    with pytest.raises(RuntimeError, match="line 2"):
        export(module("-x if x.size(0) == 1 else x"), (X,), dynamic_shapes=free).module()(X[:1])


def test_dims_ranges_keywords_and_state():
    class Model(nn.Module):
        def __init__(self):
            super().__init__()
            self.register_buffer("calls", rushlight.zeros(()))

        def forward(self, a, rest, *, scale):
            self.calls = self.calls + 1
            count = (a > 0).sum().item()
            rushlight._check(count >= 0)
            return {"sum": (a[1:] + rest["b"]) * scale, "ones": rushlight.ones(count)}

    n, model = Dim("n", max=6), Model()
    shapes = {"a": {0: n + 1}, "rest": {"b": (n, Dim.AUTO)}, "scale": None}
    program = export(model, (X, {"b": X[1:]}), {"scale": 2}, dynamic_shapes=shapes)
    rushlight.export.save(program, file := io.BytesIO(), extra_files={"note": "hi"})
    loaded = rushlight.export.load(io.BytesIO(file.getvalue()), extra_files=(extra := {})).module()
    result = loaded(X[:3], rest={"b": X[:2]}, scale=2)
    assert result["sum"].equal(2 * (X[1:3] + X[:2])) and len(result["ones"]) == 8
    assert (model.calls, loaded.calls, extra) == (0, 1, {"note": "hi"})
    for a, b, scale in ((X, X, 2), (X, X[1:], 3), (X.repeat(2, 1), X.repeat(2, 1)[1:], 2)):
        with pytest.raises((AssertionError, RuntimeError)):
            loaded(a, {"b": b}, scale=scale)


def test_pytorchs_program_is_named(tmp_path):
    torch.export.save(torch.export.export(torch.nn.ReLU(), (torch.ones(1),)), tmp_path / "a.pt2")
    with pytest.raises(RuntimeError, match="from PyTorch"):
        rushlight.export.load(tmp_path / "a.pt2")


def test_onnx_names_axes_and_operators(tmp_path):
    layer = nn.TransformerEncoderLayer(4, 2, 8, batch_first=True)
    model = nn.Sequential(nn.Conv1d(3, 3, 1), layer, nn.LSTM(4, 2, batch_first=True)).eval()
    axes = {"in": {0: "batch"}, "out": {0: "batch"}}
    options = {"input_names": ["in"], "output_names": ["out"], "dynamic_axes": axes}
    program = rushlight.onnx.export(model, rushlight.ones(1, 3, 4), tmp_path / "m.onnx", **options)
    graph = onnx.load(tmp_path / "m.onnx").graph
    assert {node.op_type for node in graph.node} >= {
        "Conv",
        "Attention",
        "LayerNormalization",
        "LSTM",
    }
    for end, sizes in ((graph.input[0], ["batch", 3, 4]), (graph.output[0], ["batch", 3, 2])):
        assert [d.dim_param or d.dim_value for d in end.type.tensor_type.shape.dim] == sizes
    assert "0.weight" in [each.name for each in graph.initializer]
    assert_same(program(x := rushlight.randn(5, 3, 4)), model(x))


def test_large_weights_have_their_own_file(tmp_path, monkeypatch):
    monkeypatch.setattr(_export, "_MOST_INLINE_BYTES", 1000)
    model = nn.Sequential(nn.Linear(3, 100), nn.Linear(100, 7))
    program = export(model, (X,), dynamic_shapes=[{0: Dim("n")}])
    rushlight.onnx.export(program, f=tmp_path / "m.onnx")
    assert (tmp_path / "m.onnx").stat().st_size < 2000 < (tmp_path / "m.onnx.data").stat().st_size
    weights = {
        x.name: onnx.numpy_helper.to_array(x)
        for x in onnx.load(tmp_path / "m.onnx").graph.initializer
    }
    assert_same([weights[name] for name in model.state_dict()], list(model.parameters()))


@pytest.mark.parametrize(
    ("code", "name"),
    [
        ("x.lgamma()", "lgamma"),
        ("torch.linalg.pinv(x)", "pinv"),
        (
            "nn.functional.interpolate(x[None, None], 2, mode='bilinear', antialias=True)",
            "antialias",
        ),
    ],
)
def test_what_onnx_lacks_is_named_and_leaves_no_file(code, name, tmp_path):
    with pytest.raises(rushlight.onnx.OnnxExporterError, match=f'(?s){name}.*"model.py", line 2'):
        rushlight.onnx.export(module(code), X, tmp_path / "m.onnx")
    assert not list(tmp_path.iterdir())


def test_capture_leaves_the_state_as_it_was():
    class Counting(nn.BatchNorm1d):
        def forward(self, x):
            return super().forward(x) + self.total.add_(1)

    model = nn.Sequential(Counting(3)).eval()
    model[0].train().total = rushlight.zeros(())
    exported = export(model, (X,)).module()
    assert model[0].total == model[0].num_batches_tracked == 0 and not model[0].running_mean.any()
    assert [exported(X).mean().round().item() for _ in range(2)] == [1, 2]


def test_a_squeeze_that_may_drop_a_free_dim_is_warned_of():
    with pytest.warns(rushlight.jit.TracerWarning, match="line 2"):
        rushlight.onnx.export(module("x.squeeze()"), X, dynamic_shapes=[{0: "n"}])
