"""Whole networks under the transforms. None of them may need a loop over the samples."""

import copy
import importlib

import pytest

import rushlight
from rushlight._dispatch.registry import OPERATORS
from rushlight._formulas.flags import Kind
from rushlight.func import _batch_rules, _batching
from tests.oracle import compared
from tests.test_layering import ROOT

NETWORKS = {
    "cnn": lambda nn: nn.Sequential(
        nn.Conv2d(2, 4, 3, padding=1), nn.GroupNorm(2, 4), nn.ReLU(), nn.MaxPool2d(2),
        nn.Conv2d(4, 4, 3, 2, 1, groups=2), nn.BatchNorm2d(4).eval(), nn.ConvTranspose2d(4, 2, 2, 2),
        nn.AvgPool2d(2), nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(2, 3),
    ),
    "transformer": lambda nn: nn.Sequential(
        nn.Embedding(7, 8, padding_idx=0),
        nn.TransformerEncoderLayer(8, 2, 16, 0.0, "gelu", batch_first=True),
        nn.RMSNorm(8), nn.Flatten(), nn.Linear(32, 3),
    ),
}  # fmt: skip


def inputs(torch, kind):
    return torch.randn(5, 1, 2, 8, 8).double() if kind == "cnn" else torch.randint(7, (5, 1, 4))


def scenario_of(kind, transform):
    def scenario(torch):
        func, F = torch.func, torch.nn.functional
        models = [NETWORKS[kind](torch.nn).double() for _ in range(3)]
        x, labels = inputs(torch, kind), torch.randint(3, (5, 1))
        weights = {name: w.detach() for name, w in models[0].named_parameters()}

        def loss(weights, x, label):
            return F.cross_entropy(func.functional_call(models[0], weights, x), label)

        if transform == "per sample":
            return func.vmap(func.grad(loss), (None, 0, 0))(weights, x, labels)
        if transform == "ensemble":
            state, shell = func.stack_module_state(models), copy.deepcopy(models[0]).to("meta")
            run = func.vmap(lambda *state: func.functional_call(shell, state, x[0]))
            run(*state).square().sum().backward()
            return {name: w.grad for name, w in state[0].items()}
        # By two backward passes in PyTorch, whose attention has no forward mode.
        slope = func.grad(lambda weights: loss(weights, x[0], labels[0]))
        if torch is rushlight:
            return func.jvp(slope, (weights,), (weights,))[1]
        with torch.nn.attention.sdpa_kernel(torch.nn.attention.SDPBackend.MATH):
            return func.vjp(slope, weights)[1](weights)[0]

    return scenario


@pytest.mark.parametrize("transform", ["per sample", "ensemble", "curvature"])
@pytest.mark.parametrize("kind", NETWORKS)
def test_network(kind, transform, monkeypatch):
    monkeypatch.setattr(_batch_rules, "stack", None)  # with which a loop would end
    compared(scenario_of(kind, transform))()


def test_the_manual_lists_the_operators_that_loop():
    for module in ("linalg", "fft", "nn.functional"):
        importlib.import_module(f"rushlight.{module}")
    page = (ROOT / "docs" / "transforms.md").read_text()
    looping = {
        op.__name__
        for op in OPERATORS.values()
        if op.declaration.kind < Kind.COMPOSITE
        and op.key[0] != "_"
        and "Tensor" in str(op.declaration.body.__annotations__ | {"return": ""})
        and _batching.rule_of(op) is _batch_rules.one_by_one
    }
    assert looping and [name for name in sorted(looping) if f"`{name}`" not in page] == []


@compared
def test_recurrent_layers_have_jacobians(torch):
    lstm, x = torch.nn.LSTM(2, 3).double(), torch.randn(4, 2).double()
    if torch is rushlight:
        return [f(lambda x: lstm(x)[0])(x).detach() for f in (torch.func.jacrev, torch.func.jacfwd)]
    return [torch.autograd.functional.jacobian(lambda x: lstm(x)[0], x)] * 2


@compared
def test_tied_weights_and_buffers(torch):
    nn, call = torch.nn, torch.func.functional_call
    model = nn.Sequential(nn.Linear(2, 2), nn.BatchNorm1d(2), nn.Linear(2, 2))
    model[2].weight, x = model[0].weight, torch.randn(3, 2)
    state = {"0.weight": torch.eye(2), "1.running_mean": torch.zeros(2)}
    found = [call(model, state, x), call(model, state, (x,), tie_weights=False)]
    with pytest.raises(ValueError, match="tied"):
        call(model, {"0.weight": torch.eye(2), "2.weight": torch.eye(2)}, x)
    with pytest.raises(RuntimeError, match="bias"):
        call(model, state, x, strict=True)
    with pytest.raises(RuntimeError):
        call(model, state, torch.ones(3, 5))
    torch.func.replace_all_batch_norm_modules_(twin := copy.deepcopy(model))
    return found, state, dict(model.state_dict()), torch.vmap(twin)(torch.randn(2, 3, 2))
