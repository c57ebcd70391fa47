"""quantize_dynamic(), and the state of what it makes."""

import copy
import io

import pytest
import torch

import rushlight
from rushlight import nn
from rushlight.ao.quantization import quantize_dynamic

pytestmark = pytest.mark.filterwarnings("ignore")
TOKENS = [[1, 5], [3, 0], [8, 2]]


def parts(nn):
    return nn.ModuleDict(
        {
            "table": nn.Embedding(9, 40),
            "lstm": nn.LSTM(40, 12, 2, bidirectional=True),
            "gru": nn.GRU(24, 40),
            "head": nn.Sequential(nn.Linear(40, 40), nn.ReLU(), nn.Linear(40, 9, bias=False)),
        }
    )


def run(model, library=rushlight):
    rows = model["table"](library.tensor(TOKENS))
    return rushlight.tensor(model["head"](model["gru"](model["lstm"](rows)[0])[0]).tolist())


def distance(found, wanted):
    return ((found - wanted).norm() / wanted.norm()).item()


def everything(dtype=rushlight.qint8, seed=0):
    rushlight.manual_seed(seed)
    model = parts(nn)
    return model, quantize_dynamic(model, {nn.Linear, nn.Embedding, nn.LSTM, nn.GRU}, dtype)


def saved(value, writer=rushlight, **options):
    writer.save(value, file := io.BytesIO())
    return rushlight.load(io.BytesIO(file.getvalue()), **options)


@pytest.mark.parametrize(("dtype", "most"), [("qint8", 0.02), ("quint4x2", 0.3), ("float16", 1e-3)])
def test_a_model_stays_near_and_is_saved(dtype, most):
    model, small = everything(getattr(rushlight, dtype))
    assert not list(small.parameters()) and model.training and not small.training
    assert 0 < distance(run(small), run(model)) < most
    other = everything(getattr(rushlight, dtype), seed=1)[1]
    other.load_state_dict(saved(small.state_dict()))
    for same in (other, saved(small, weights_only=False), copy.deepcopy(small), small.float()):
        assert run(same).equal(run(small))


@pytest.mark.parametrize("config", ["default", "per_channel", "float16"])
def test_pytorchs_state_loads(config):
    def quantized(library):
        names, model = library.ao.quantization, parts(library.nn)
        spec = dict.fromkeys(("lstm", "gru", "head"), getattr(names, f"{config}_dynamic_qconfig"))
        spec["table"] = names.float_qparams_weight_only_qconfig
        return names.quantize_dynamic(model, spec)

    torch.manual_seed(0)
    theirs, ours = quantized(torch), quantized(rushlight)
    ours.load_state_dict(saved(theirs.state_dict(), torch))
    for path in ("head.0", "table"):
        wanted = theirs.get_submodule(path).weight().dequantize().numpy()
        assert ours.get_submodule(path).weight().numpy() == pytest.approx(wanted, abs=1e-6)
    assert distance(run(ours), run(theirs, torch)) < 0.05  # they round inputs more coarsely


def test_choosing_layers():
    model, calls = parts(nn), []
    model["head"][2].weight = model["table"].weight
    model["head"][0].register_forward_hook(lambda *_: calls.append(1))
    config = rushlight.quantization.default_dynamic_qconfig
    assert quantize_dynamic(model, {"": config, "gru": None}, inplace=True) is model
    assert type(model["gru"]) is nn.GRU and model["head"][2].codes is model["table"].codes
    assert run(model).isfinite().all() and calls == [1]
    assert "DynamicQuantizedLinear(in_features=40, out_features=9, dtype=torch.qint8)" in str(model)


def test_a_model_of_16_bits_keeps_its_dtype():
    small = quantize_dynamic(parts(nn).bfloat16(), {""})
    assert small["head"](small["table"](rushlight.tensor(TOKENS))).dtype is rushlight.bfloat16


def test_a_transformer_layer_and_a_projection():
    x = rushlight.randn(5, 2, 32)
    for layer in (nn.TransformerEncoderLayer(32, 2, 48), nn.LSTM(32, 16, proj_size=8)):
        model = nn.Sequential(layer).eval()
        with rushlight.no_grad():
            assert 0 < distance(quantize_dynamic(model)(x)[0], model(x)[0]) < 0.02


@pytest.mark.parametrize(
    ("value", "dtype"), [("nan", "qint8"), ("inf", "quint4x2"), (1e6, "float16")]
)
def test_a_weight_that_cannot_be_held_names_its_layer(value, dtype):
    model = parts(nn)
    model["head"][2].weight.data[1, 2] = float(value)
    with pytest.raises(ValueError, match=r"'head\.2'"):
        quantize_dynamic(model, dtype=getattr(rushlight, dtype), inplace=True)
    assert type(model["head"][0]) is nn.Linear


def test_bad_calls():
    small = everything()[1]
    with pytest.raises(RuntimeError, match="no gradient"):
        small["head"](rushlight.ones(40, requires_grad=True)).sum().backward()
    with pytest.raises(RuntimeError, match=r"40 features.*\[3\]"):
        small["head"](rushlight.ones(3))
    for index in (9, -1):
        with pytest.raises(IndexError):
            small["table"](rushlight.tensor([index]))
    small["head"][0].codes = small["head"][0].codes[:1]
    with pytest.raises(RuntimeError, match="codes"):
        small["head"](rushlight.ones(40))


DAMAGES = {
    "format": lambda x: x + rushlight.tensor([1, 0, 0, 0]),
    "codes": lambda x: x[1:],
    "scales": lambda x: rushlight.full_like(x, -1),
    "factors": lambda x: x.float(),
}


@pytest.mark.parametrize("name", DAMAGES)
def test_a_damaged_state_is_refused_whole(name):
    small, state = everything()[1], everything(seed=1)[1].state_dict()
    before, state[f"head.2.{name}"] = run(small), DAMAGES[name](state[f"head.2.{name}"])
    with pytest.raises(RuntimeError, match=r"head\.2"):
        small.load_state_dict(state)
    assert run(small).equal(before)
