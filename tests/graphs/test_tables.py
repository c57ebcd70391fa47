"""Each case is captured with a batch of 2, and must give PyTorch's result with a batch of 5."""

import io

import onnx
import onnxruntime
import pytest
import torch

import rushlight
from tests.graphs.cases import EXPRESSIONS, MODELS, assert_same, built, rows
from tests.graphs.scripted import Calling

pytestmark = pytest.mark.filterwarnings("ignore")
CASES = rows(EXPRESSIONS) + rows(MODELS)
FREE = ({0: rushlight.export.Dim.DYNAMIC},)
every_case = pytest.mark.parametrize("row", CASES, ids=range(len(CASES)))


def check(row, run):
    model, sample = built(torch, row)
    assert_same(run, model(sample(5)))


def through_file(save, load):
    save(file := io.BytesIO())
    return load(io.BytesIO(file.getvalue()))


@every_case
@pytest.mark.parametrize("opset", [None, 19])
def test_onnx(row, opset):
    model, sample = built(rushlight, row)
    options = {"dynamic_shapes": FREE, "opset_version": opset, "input_names": ["x"]}
    if row.startswith("[onnx]"):
        with pytest.raises(rushlight.onnx.OnnxExporterError, match="ONNX"):
            rushlight.onnx.export(model, (sample(2),), **options)
        return
    written = rushlight.onnx.export(model, (sample(2),), **options).model_proto
    onnx.checker.check_model(written, full_check=True)
    settings = onnxruntime.SessionOptions()
    settings.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(written.SerializeToString(), settings)
    check(row, session.run(None, {"x": sample(5).numpy()}))


@every_case
def test_export(row):
    model, sample = built(rushlight, row)
    program = rushlight.export.export(model, (sample(2),), dynamic_shapes=FREE)
    loaded = through_file(lambda f: rushlight.export.save(program, f), rushlight.export.load)
    check(row, loaded.module()(sample(5)))


@every_case
def test_our_trace(row):
    model, sample = built(rushlight, row)
    traced = rushlight.jit.trace(model, sample(2))
    check(row, traced(sample(5)))
    check(row, through_file(traced.save, torch.jit.load)(torch.tensor(sample(5).numpy())))
    check(row, through_file(traced.save, rushlight.jit.load)(sample(5)))


@every_case
def test_pytorchs_trace(row):
    model, sample = built(torch, row.replace("torch.sym_min(n, 3)", "3"))
    with torch.no_grad():
        traced = torch.jit.trace(model, sample(2), check_trace=False)
    ours, theirs = (
        through_file(lambda f: torch.jit.save(traced, f), each.jit.load)
        for each in (rushlight, torch)
    )
    assert_same(ours(rushlight.tensor(sample(5).numpy())), theirs(sample(5)))


@pytest.mark.parametrize("row", rows(MODELS), ids=range(len(rows(MODELS))))
def test_pytorchs_script(row):
    model, sample = built(torch, row)
    if isinstance(model, torch.nn.RNNBase):
        model = Calling(model)
    loaded = through_file(lambda f: torch.jit.save(torch.jit.script(model), f), rushlight.jit.load)
    for grad in (True, False):  # without gradients, transformers take another path
        with rushlight.set_grad_enabled(grad):
            check(row, loaded(rushlight.tensor(sample(5).numpy())))
    check(row, through_file(loaded.save, torch.jit.load)(sample(5)))
