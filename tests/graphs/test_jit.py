import copy
import io
import pickle
import weakref

import pytest
import torch

import rushlight
from rushlight import jit, nn
from tests.graphs.cases import assert_same
from tests.graphs.scripted import Padding, Restoring, Stateful

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")


def archive(module, library=torch, **options):
    library.jit.save(module, file := io.BytesIO(), **options)
    return io.BytesIO(file.getvalue())


def test_loops_branches_methods_and_state():
    torch.manual_seed(0)
    theirs, x = torch.jit.script(Stateful()), torch.randn(4, 3)
    ours, y = jit.load(archive(theirs)), rushlight.tensor(x.numpy())
    for options in ({}, {"steps": 5, "scale": 0.5}, {"steps": 1}):
        with rushlight.no_grad():
            assert_same(ours(y, **options), theirs(x, **options))
    assert list(ours.state_dict()) == list(theirs.state_dict())
    assert (ours.history, ours.label, ours.tally.total) == (theirs.history, "a,b", 10)
    back, twin = torch.jit.load(archive(ours, rushlight)), copy.deepcopy(ours)
    assert_same([back(x), twin(y)], [theirs(x)] * 2)
    assert ours.reset() == 10 and ours.last is None and twin.last is not None
    with pytest.raises(jit.Error, match="expected 2 dims, not 1"):
        ours(y[0])
    ours(y)[1].sum().backward()
    assert all(parameter.grad is not None for parameter in ours.parameters())


def test_state_goes_through_its_methods():
    loaded = jit.load(archive(torch.jit.script(Restoring())))
    assert loaded(rushlight.ones(2)).tolist() == [3, 3]
    assert torch.jit.load(archive(loaded, rushlight))(torch.ones(2)).tolist() == [7, 7]


def test_a_loaded_module_can_be_captured_again():
    theirs = torch.jit.trace(
        torch.nn.Sequential(torch.nn.Linear(3, 2), torch.nn.Flatten(0)), torch.ones(2, 3)
    )
    loaded, free = jit.load(archive(theirs)), [{0: "batch"}]
    program = rushlight.onnx.export(loaded, rushlight.ones(2, 3), dynamic_shapes=free)
    assert_same(program(rushlight.ones(5, 3)), theirs(torch.ones(5, 3)))


def test_a_trace_shares_its_tensors_and_keeps_their_names():
    model = nn.Sequential(nn.Linear(3, 3), nn.BatchNorm1d(3))
    model.add_module('a "b"\\', nn.PReLU())
    traced = jit.trace(model, x := rushlight.randn(4, 3))
    assert model[1].num_batches_tracked == 0
    traced(x).square().sum().backward()
    assert model[0].weight.grad is not None and model[1].num_batches_tracked == 1
    extra = {"note": ""}
    theirs = torch.jit.load(
        archive(traced, rushlight, _extra_files={"note": "hi"}), _extra_files=extra
    )
    assert list(theirs.state_dict()) == list(model.state_dict()) and extra == {"note": b"hi"}
    assert_same(copy.deepcopy(traced).double()(x.double()).float(), traced(x))


def test_structured_inputs_and_several_methods():
    class Two(nn.Module):
        def forward(self, pair, table):
            return {"sum": pair[0] + pair[1] + table["a"]}

        def twice(self, x):
            return [x, x * 2]

    one = rushlight.ones(1)
    inputs = {"forward": ((one, one), {"a": one}), "twice": one}
    with pytest.raises(RuntimeError, match="strict=False"):
        jit.trace_module(Two(), inputs)
    theirs = torch.jit.load(archive(jit.trace_module(Two(), inputs, strict=False), rushlight))
    a, b, c = torch.tensor([[1.0], [2], [4]])
    assert theirs((a, b), {"a": c})["sum"] == 7 and theirs.twice(c) == [4, 8]


@pytest.mark.parametrize(
    "code",
    ["x if x.sum() > 0 else -x", "x[: len(x) - 1]", "x * float(x[0])", "x + x.numpy().sum()"],
)
def test_what_becomes_a_constant_is_named(code):
    function = eval(compile(f"lambda x: {code}", "model.py", "eval"))
    with pytest.warns(jit.TracerWarning) as caught:
        jit.trace(function, rushlight.ones(3))
    assert caught[0].filename == "model.py"


def test_check_inputs():
    with pytest.warns(jit.TracerWarning) as caught:
        jit.trace(
            lambda x: x * int(x[0]), rushlight.ones(1), check_inputs=[rushlight.full((1,), 2.0)]
        )
    assert "differs" in str(caught[-1].message)


def test_a_custom_function_is_traced_through():
    class Same(rushlight.autograd.Function):
        @staticmethod
        def forward(ctx, x):
            assert jit.is_tracing()
            return x

    traced = jit.trace(lambda x: Same.apply(x * 2) + 1, rushlight.ones(2, requires_grad=True))
    assert traced(rushlight.zeros(3)).tolist() == [1, 1, 1] and not jit.is_tracing()


def test_script_runs_python_with_a_mode_of_its_own(tmp_path):
    model = nn.Sequential(nn.Linear(2, 2), nn.Dropout(1.0))
    scripted, x = jit.script(model).eval(), rushlight.ones(2)
    assert isinstance(scripted, jit.ScriptModule) and model[1].training
    assert scripted(x).any() and not model(x).any() and scripted[0].weight is model[0].weight
    for other in (
        copy.deepcopy(scripted),
        pickle.loads(pickle.dumps(scripted)),
        jit.freeze(scripted),
    ):
        assert other(x).equal(scripted(x))
    with pytest.raises(NotImplementedError, match=r"jit\.trace"):
        scripted.save(tmp_path / "model.pt")
    assert not list(tmp_path.iterdir())


def test_tied_weights_stay_one_parameter():
    model = nn.Sequential(nn.Embedding(5, 3), nn.Linear(3, 5, bias=False))
    model[1].weight = model[0].weight
    file = archive(jit.trace(model, rushlight.tensor([1])), rushlight).getvalue()
    for library in (rushlight, torch):
        assert len(list(library.jit.load(io.BytesIO(file)).parameters())) == 1


def test_sparse_tensors_and_atens_names_are_traced_and_transforms_refused():
    matrix = rushlight.eye(2).to_sparse()
    traced = jit.trace(
        lambda x: rushlight.ops.aten.add.Tensor(matrix @ x, x, alpha=x.size(1)),
        rushlight.ones(2, 2),
    )
    assert traced(rushlight.ones(2, 3)).tolist() == [[4] * 3] * 2
    for transform in (rushlight.vmap, rushlight.func.grad):
        with pytest.raises(NotImplementedError, match="cannot be recorded"):
            jit.trace(transform(lambda x: x.sum()), rushlight.ones(2))


def test_temporaries_die_while_an_archive_runs():
    loaded, alive, counts = (
        jit.load(
            archive(
                jit.trace(lambda x: x.sin().cos().exp().neg().abs(), rushlight.ones(2)), rushlight
            )
        ),
        weakref.WeakSet(),
        [],
    )

    class Watch(rushlight.overrides.TorchFunctionMode):
        def __torch_function__(self, func, types, args=(), kwargs=None):
            counts.append(len(alive))
            alive.add(result := func(*args))
            return result

    x = rushlight.ones(2)
    with Watch():
        loaded(x)
    assert counts == [0, 1, 1, 1, 1]


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("grad", [True, False])
def test_packed_and_masked_sequences(grad):
    theirs, inputs = (
        torch.jit.script(Padding().eval()),
        (torch.randn(3, 5, 4), torch.tensor([2, 4, 3])),
    )
    ours = jit.load(archive(theirs))
    with torch.set_grad_enabled(grad), rushlight.set_grad_enabled(grad):
        assert_same(ours(*(rushlight.tensor(x.numpy()) for x in inputs)), theirs(*inputs))
