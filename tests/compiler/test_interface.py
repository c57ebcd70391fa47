"""PyTorch's interface to its compiler."""

import copy
import pickle

import pytest

import rushlight as torch
from rushlight import nn

X = torch.ones(100_000)


def fuses(function):
    """Whether it is fused when it is called from plain code."""
    return bool(torch.compiler.explain(torch.compiler.disable(function))(X).loops)


def chain(x):
    """Two steps."""
    return (x * 2).exp()


class Chain(nn.Module):
    forward = staticmethod(chain)


def test_spellings():
    @torch.compile(mode="max-autotune", fullgraph=True, dynamic=True)
    class Decorated(Chain):
        pass

    (in_place := Chain()).compile(options={"epilogue-fusion": True})
    assert all(map(fuses, (torch.compile(chain), torch.compile(Chain()), in_place, Decorated())))
    assert torch.compile(chain).__doc__ == "Two steps."
    plain = torch.compile(chain, disable=True), torch.compile(chain, backend="eager"), Chain()
    assert not any(map(fuses, (*plain, torch.compile(torch.compiler.disable(chain)))))
    assert not fuses(pickle.loads(pickle.dumps(in_place)))


def test_stances():
    with torch.compiler.set_stance("force_eager"):
        assert not fuses(torch.compile(chain))
    held = torch.compiler.set_stance("force_eager")(torch.compile(chain))
    assert fuses(torch.compile(chain)) and not fuses(held) and fuses(torch.compile(chain))


@pytest.mark.parametrize(
    ("options", "error", "words"),
    [
        ({"fulgraph": True}, TypeError, "fulgraph"),
        ({"mode": "max-autotun"}, RuntimeError, "'max-autotun'.*did you mean 'max-autotune'"),
        ({"backend": "inducter"}, RuntimeError, "'inducter'"),
        ({"backend": lambda graph, inputs: graph}, NotImplementedError, "backend"),
        ({"options": {"triton.cudagraph": True}}, RuntimeError, "'triton.cudagraph'"),
        ({"mode": "default", "options": {}}, RuntimeError, "not both"),
    ],
)
def test_refusals(options, error, words):
    with pytest.raises(error, match=words):
        torch.compile(chain, **options)


def test_a_compiled_module_stands_for_its_original():
    model = nn.Sequential(nn.Linear(2, 3), nn.BatchNorm1d(3))
    compiled = torch.compile(model)
    assert compiled._orig_mod is model and compiled[0] is model[0] and len(compiled) == 2
    assert [*compiled.state_dict()] == [f"_orig_mod.{key}" for key in model.state_dict()]
    compiled.note = 5
    assert not compiled.eval().training and not model[1].training and model.note == 5
    x = torch.randn(4, 2)
    for twin in (copy.deepcopy(compiled), pickle.loads(pickle.dumps(compiled))):
        assert isinstance(twin, torch._dynamo.eval_frame.OptimizedModule)
        assert torch.equal(twin(x), model(x)) and twin._orig_mod is not model


@pytest.mark.parametrize("prefix", ["", "_orig_mod."])
def test_a_state_dict_loads_with_or_without_the_prefix(prefix):
    source, target = nn.Linear(2, 3), nn.Linear(2, 3)
    state = {f"0.{prefix}{key}": value for key, value in source.state_dict().items()}
    nn.Sequential(torch.compile(target)).load_state_dict(state)
    assert torch.equal(target.weight, source.weight)


@pytest.mark.parametrize(
    "code",
    [
        "torch.func.vmap(torch.func.grad(lambda r: (r.sin() * r).sum()))(x)",
        "torch.func.jvp(lambda y: (y * y).softmax(1), (x,), (x,))",
        "torch.autocast('cpu')(lambda: (x @ x.T * 0.5).relu() + x[:, :1])()",
        "nn.functional.dropout(x * 2) + torch.randn_like(x)",
        "torch.autograd.functional.hvp(lambda y: (y.tanh() * y).sum(), x, x)[1]",
    ],
)
def test_other_features_work_inside(code):
    def run():
        torch.manual_seed(0)
        return eval(code, {"torch": torch, "nn": nn, "x": torch.randn(300, 200)})

    torch.testing.assert_close(torch.compile(run)(), run())
