"""What layers, autocast and clipping keep is never stale, and what is tied stays so."""

import copy
import gc
import pickle
import weakref

import pytest

import rushlight as torch
from rushlight import nn
from tests.oracle import agrees, table


def tied():
    model = nn.Sequential(nn.Embedding(4, 2), nn.Linear(2, 4, bias=False))
    model[1].weight = model[0].weight
    model[0].table = model[1].table = nn.Buffer(torch.ones(2))
    return model


@table("""
    model.load_state_dict(tied().state_dict(), assign=True)
    model.load_state_dict({k: x.clone() for k, x in tied().state_dict().items()}, assign=True)
    model.load_state_dict(tied()[:1].state_dict(), strict=False, assign=True)
    model.to("meta").load_state_dict(tied().state_dict(), assign=True)
    model.double()
    model.to("meta").to_empty(device="cpu")
    (model := copy.deepcopy(model))
    (model := pickle.loads(pickle.dumps(model)))
""")
def test_ties_hold(code):
    names = {"model": tied(), "tied": tied, "copy": copy, "pickle": pickle}
    eval(code, names)
    first, second = names["model"]
    assert first.weight is second.weight and first.table is second.table
    assert isinstance(first.weight, nn.Parameter) and first.weight.is_cpu


def test_a_checkpoint_of_unequal_weights_unties_them():
    state = tied().state_dict() | {"1.weight": torch.zeros(4, 2)}
    (model := tied()).load_state_dict(state, assign=True)
    assert model[0].weight.all() and not model[1].weight.any()


def note_owner(module, *rest):
    module.was_loaded = True


def test_a_load_hook_follows_its_module_and_does_not_keep_it():
    model = nn.Linear(1, 1)
    model.register_load_state_dict_pre_hook(note_owner)
    for twin in (copy.deepcopy(model), pickle.loads(pickle.dumps(model))):
        twin.load_state_dict(model.state_dict())
        assert twin.was_loaded and not hasattr(model, "was_loaded")
    alive = weakref.ref(model)
    gc.disable()
    try:
        del model
        assert alive() is None
    finally:
        gc.enable()


@pytest.mark.parametrize("normalise", [nn.utils.weight_norm, nn.utils.spectral_norm])
def test_a_layer_with_a_recomputed_weight_can_be_copied(normalise):
    layer, x = normalise(nn.Linear(3, 2)).eval(), torch.randn(1, 3)
    expected = layer(x)
    twin = copy.deepcopy(layer)
    twin(x).sum().backward()
    assert twin(x).equal(expected) and layer.weight.grad_fn is not None
    assert all(x.grad is None for x in layer.parameters())


def test_a_recurrent_layer_under_weight_norm_can_be_copied():
    layer, x = nn.utils.weight_norm(nn.LSTM(3, 2), "weight_hh_l0"), torch.randn(4, 3)
    assert copy.deepcopy(layer)(x)[0].equal(layer(x)[0])


@pytest.mark.parametrize("hooked", [0, 1])
def test_backward_hooks_beside_a_write_in_place(hooked):
    linear, relu, seen = nn.Linear(2, 2), nn.ReLU(inplace=True), []
    (linear, relu)[hooked].register_full_backward_hook(lambda _, *grads: seen.append(grads))
    x = torch.randn(8, 2, requires_grad=True)
    relu(features := linear(x)).sum().backward(retain_graph=True)
    is_active = (features > 0).float()
    assert features.min() == 0 and seen[0][1 - hooked][0].equal(is_active)
    torch.testing.assert_close(x.grad, is_active @ linear.weight)
    torch.testing.assert_close(torch.autograd.grad(features.sum(), x)[0], x.grad)


def test_evaluation_keeps_its_moments_for_backward():
    layer, batch = nn.BatchNorm1d(1, 0.0625), torch.tensor([[-20.0], [20.0]], requires_grad=True)
    output = layer.eval()(batch)
    layer.train()(batch)
    torch.testing.assert_close(torch.autograd.grad(output.sum(), batch)[0], output / batch)


@pytest.mark.parametrize("has_graph", [False, True])
def test_autocast_sees_untracked_writes(has_graph):
    layer, x = nn.Linear(2, 1, bias=False), torch.ones(1, 2)
    with torch.autocast("cpu"), torch.set_grad_enabled(has_graph):
        layer(x)
        layer.weight.data.fill_(3)
        assert layer(x) == 6
        layer.weight.detach().numpy()[:] = 4
        assert layer(x) == 8


def test_autocast_keeps_one_copy_of_a_weight_and_adds_its_gradients_widely():
    layer, x, sizes = nn.Linear(3, 5, bias=False), torch.ones(1, 3, requires_grad=True), {}

    def note(saved):
        sizes[saved.data_ptr()] = saved.numel()
        return saved

    with torch.autocast("cpu"), torch.autograd.graph.saved_tensors_hooks(note, lambda x: x):
        outputs = torch.cat([layer(x) for _ in range(300)])
    outputs.sum().backward()
    assert (layer.weight.grad == 300).all() and list(sizes.values()).count(15) == 1


def test_clipping():
    weight = nn.Parameter(torch.zeros(4, dtype=torch.float16))
    weight.grad = torch.full_like(weight, 6e4)
    nn.utils.clip_grad_norm_(weight, 1)
    assert weight.grad.tolist() == [0.5] * 4
    for clip in (nn.utils.clip_grad_norm_, nn.utils.clip_grad_value_):
        with pytest.raises(ValueError, match=r"negative.*-1"):
            clip(weight, -1)
        with pytest.warns(UserWarning, match="spent"):
            clip(iter(()), 1)


@pytest.mark.parametrize("kind", [nn.ModuleDict, nn.ModuleList, nn.ParameterDict, nn.ParameterList])
def test_an_empty_container_calls_no_override(kind):
    assert len(type("Own", (kind,), {"update": None, "extend": None})()) == 0


@pytest.mark.filterwarnings("ignore")
@table("""
    F.mse_loss(leaf(3), leaf().double())
    F.l1_loss(leaf().double(), leaf(3))
    F.adaptive_max_pool2d(leaf(2, 3, 9, 9).contiguous(memory_format=torch.channels_last), 4, True)
    F.adaptive_avg_pool2d(leaf(2, 3, 9, 9).contiguous(memory_format=torch.channels_last), 4)
""")
def test_dtype_and_layout(code):
    agrees(f"F = torch.nn.functional; {code}")
