"""nn.Module: registration, hooks, state and errors; and the tools around it."""

import copy
import inspect
import pickle
from collections import OrderedDict

import pytest

import rushlight
from rushlight import nn
from tests.oracle import agrees, compared, refuses, table


def model_of(torch):
    nn = torch.nn
    return nn.Sequential(
        OrderedDict(
            first=nn.Linear(3, 4),
            norm=nn.BatchNorm1d(4),
            rest=nn.Sequential(nn.Tanh(), nn.Linear(4, 2)),
        )
    )


@compared
def test_registration(torch):
    nn, module = torch.nn, model_of(torch)
    module.scale, module.count = (
        nn.Parameter(torch.ones(2)),
        nn.Buffer(torch.zeros((), dtype=torch.long)),
    )
    module.register_buffer("scratch", torch.ones(1), persistent=False)
    module.register_parameter("absent", None)
    module.scratch, module.plain, module.tied = torch.zeros(2), torch.ones(1), module.first.weight
    module.plain = nn.Parameter(module.plain)
    module.set_submodule("rest.0", nn.ReLU())
    del module.scale
    names = [
        [name for name, _ in walk]
        for walk in (
            module.named_parameters(),
            module.named_parameters("m", remove_duplicate=False),
            module.named_buffers(recurse=False),
            module.named_modules(),
            module.named_children(),
        )
    ]
    state = module.double().requires_grad_(False).eval().state_dict()
    return (
        names,
        dict(state),
        dict(state._metadata),
        repr(module),
        module.get_parameter("rest.1.bias").data,
        module.norm.training,
    )


@table("""
    m.weight = torch.ones(2)
    m.register_buffer("weight", torch.ones(2))
    m.register_parameter("a.b", None)
    m.add_module("child", 3)
    m.get_submodule("weight")
    m.to(torch.int64)
    m.train(1)
    m.load_state_dict([])
    nn.Module()(1)
    nn.Sequential(m)[1]
    nn.ModuleDict()["a"]
    nn.Conv2d(3, 4, 1, groups=2)
    nn.BatchNorm2d(2)(floats(2, 2))
    nn.LSTM(2, 3)(floats(4, 1, 2), (floats(1, 2, 3),) * 2)
    nn.utils.rnn.pack_padded_sequence(floats(3, 2), [1, 3])
    nn.Tanh(inplace=True)
    nn.MSELoss(reducton="sum")
    nn.BCELoss(pos_weight=floats(2))
    nn.MaxPool2d(2, 0)(floats(1, 4, 4))
    nn.Embedding.from_pretrained(floats(3))
    nn.EmbeddingBag(3, 2, scale_grad_by_freq=True, mode="max")(ints(3, 2, 2))
    nn.Sequential(m).insert(2, m)
    nn.GRU(2, 3)(leaf(4, 1, 2))
    nn.LSTM(2, 3, dropout=True)
    nn.UninitializedParameter() + 1
    nn.UninitializedParameter().numel()
    nn.UninitializedBuffer().shape
    m.load_state_dict(nn.LazyLinear(2).state_dict())
    nn.LazyConv1d(2, 1, groups=2)(floats(3, 3))
    nn.LazyConv1d(2, 1)(floats(3))
    nn.utils.weight_norm(nn.LazyLinear(2))
""")
def test_refuses(code):
    refuses(f"nn = torch.nn; m = nn.Linear(2, 2); {code}; None")


@table("""
    s = nn.Sequential(nn.ReLU(), nn.Tanh(), nn.ELU()); del s[1]; s.insert(0, nn.GELU()); repr((s + s[1:]) * 2)
    s = nn.ModuleList([nn.ReLU(), nn.ReLU()]); s += [nn.Tanh()]; s[-1] = nn.ELU(); s.pop(0); repr(s), repr(s[:0])
    s = nn.ModuleDict({"b": nn.ReLU(), "a": None}); s.update([("c", nn.ELU())]); s.pop("b"); repr(s), list(s.keys()), "c" in s
    s = nn.ParameterList([floats(2), 3]).append(floats(2, 3)); repr(s), repr(s[1:]), list(s.state_dict())
    s = nn.ParameterDict({"b": floats(2), "a": 3}); s["c"] = floats(1); repr(s | s.copy()), s.popitem()[0], len(s)
    nn.Conv2d(2, 3, 2).to(memory_format=torch.channels_last).weight.detach()
    nn.BatchNorm1d(2).to("meta", torch.half).num_batches_tracked
    nn.utils.skip_init(nn.Linear, 2, 3).weight.shape, torch.rand(1)
    nn.Embedding.from_pretrained(floats(3, 2), padding_idx=1)(ints(3, 4))
    m = nn.AdaptiveLogSoftmaxWithLoss(8, 9, [2, 5], 2); x = floats(9, 8) * 4; m.log_prob(x).detach(), m.predict(x)
    m = nn.Linear(2, 3); nn.utils.vector_to_parameters(floats(9), m.parameters()); nn.utils.parameters_to_vector(m.parameters())
    x = [leaf(3), leaf(2, 2)]; sum(t.exp().sum() for t in x).backward(); nn.utils.clip_grad_norm_(x, 1, 3), x[1].grad
    x = leaf(9); x.exp().sum().backward(); nn.utils.clip_grad_value_(x, 1); x.grad
    rnn.pad_sequence([leaf(2, 3), leaf(4, 3)], True, 7, "left")
    rnn.pad_packed_sequence(rnn.pack_sequence([leaf(2, 3), leaf(4, 3), leaf(1, 3)], False), True, 2, 5)
    rnn.unpack_sequence(rnn.pack_sequence([floats(3), floats(1)]).double())
    init.trunc_normal_(floats(40, 3), 0, 1, -1, 0.5), torch.rand(1)
    init.trunc_normal_(floats(40, 3), 0, 1, 1, 1.5), torch.rand(1)
    init.xavier_uniform_(floats(4, 3, 2), init.calculate_gain("tanh")), init.xavier_normal_(floats(4, 5))
    init.kaiming_normal_(floats(4, 3, 2), 0.2, "fan_out"), init.kaiming_uniform(floats(4, 5), nonlinearity="relu")
    init.orthogonal_(floats(3, 2, 4), 2), init.orthogonal_(floats(5, 2)), init.sparse_(floats(6, 3), 0.4)
    init.eye_(floats(2, 3)), init.dirac_(floats(6, 2, 3, 2), 2), init.constant_(floats(2), 3)
    s = {"module.a": 1, "module": 2}; nn.modules.utils.consume_prefix_in_state_dict_if_present(s, "module."); s
    init.kaiming_uniform_(floats(3, 4), np.sqrt(5))
    import copy; m = nn.Linear(2, 2); m(floats(2)).sum().backward(); copy.deepcopy(m).weight.grad
    m = nn.ReLU(); m.register_buffer("absent", None); m.get_buffer("absent")
    s = nn.ParameterDict({"b": floats(2)}); list({"c": floats(1)} | s | {"a": floats(1)})
    nn.Embedding.from_pretrained(ints(5, 3, 2))(ints(3, 4))
    [nn.MSELoss(*flags)(floats(3), floats(3)) for flags in [(0,), (1, 0), (None, None, "elementwise_mean")]]
    repr(nn.Transformer(4, 2, 1, 1, 8, custom_encoder=nn.Sequential()).encoder)
""")
def test_agrees(code):
    agrees(
        f"nn = torch.nn; init, rnn = nn.init, nn.utils.rnn; {code}", strides="memory_format" in code
    )


@compared
def test_hooks(torch):
    module, seen = model_of(torch), []
    handles = [
        module.first.register_forward_pre_hook(lambda m, args: args[0] * 2),
        module.first.register_forward_pre_hook(
            lambda m, args, kwargs: ((args[0] + 1,), kwargs), prepend=True, with_kwargs=True
        ),
        module.norm.register_forward_hook(
            lambda m, args, kwargs, output: output.relu(), with_kwargs=True
        ),
        module.first.register_full_backward_hook(lambda m, *grads: seen.append(grads)),
        module.rest.register_full_backward_pre_hook(lambda m, grads: (grads[0] * 3,)),
        module.rest.register_full_backward_hook(
            lambda m, inputs, outputs: (inputs[0] + outputs[0].sum(),)
        ),
        torch.nn.modules.module.register_module_forward_hook(
            lambda m, args, output: seen.append(type(m).__name__)
        ),
    ]
    for _ in range(2):
        module(torch.randn(5, 3)).square().sum().backward()
        for handle in handles:
            handle.remove()
    module.register_forward_hook(lambda m, args, output: seen.append(output), always_call=True)
    with pytest.raises(RuntimeError):
        module(torch.randn(5, 7))
    return seen, [parameter.grad for parameter in module.rest.parameters()]


@compared
def test_state_hooks_and_extra_state(torch):
    class Counted(torch.nn.Linear):
        def get_extra_state(self):
            return {"calls": 3}

        def set_extra_state(self, state):
            self.calls = state["calls"]

    def rename(module, state, prefix, *rest):
        state[prefix + "bias"] = state.pop(prefix + "old")

    module = torch.nn.Sequential(Counted(2, 2))
    module[0].register_state_dict_post_hook(
        lambda m, state, prefix, notes: state.update(
            {prefix + "old": state.pop(prefix + "bias") + 1}
        )
    )
    module[0].register_load_state_dict_pre_hook(rename)
    state = module.state_dict()
    outcomes = [
        module.load_state_dict(state),
        module.load_state_dict({"0.old": torch.ones(2).double(), "1.x": 1}, False, True),
    ]
    return list(state), list(map(repr, outcomes)), module[0].calls, module[0].bias.data


@compared
def test_parametrize(torch):
    class Doubled(torch.nn.Module):
        def forward(self, x):
            return 2 * x

        def right_inverse(self, x):
            return x / 2

    parametrize, layer = torch.nn.utils.parametrize, torch.nn.Linear(2, 2)
    for _ in range(2):
        parametrize.register_parametrization(layer, "weight", Doubled())
    layer.weight, twin = torch.ones(2, 2), copy.deepcopy(layer)
    with parametrize.cached():
        found = [layer.weight is layer.weight, repr(layer), copy.deepcopy(dict(layer.state_dict()))]
    parametrize.remove_parametrizations(layer, "weight")
    return found, repr(layer), layer.weight.data, parametrize.is_parametrized(twin, "weight")


@compared
def test_lazy_modules_before_their_first_call(torch):
    nn = torch.nn
    layer = nn.LazyLinear(2).double()
    optimizer = torch.optim.SGD(layer.parameters(), 0.5)
    twins = [copy.deepcopy(layer), nn.LazyLinear(2, dtype=torch.float64)]
    found = [repr(layer.state_dict()), layer.has_uninitialized_params()]
    found.append(tuple(layer.load_state_dict(twins[0].state_dict())))
    layer(input=(x := torch.randn(4, 3).double())).sum().backward()
    optimizer.step()
    twins[1].load_state_dict(layer.state_dict())
    return found, [(twin(x), repr(twin)) for twin in twins]


@compared
def test_a_lazy_module_of_ones_own(torch):
    class Scale(torch.nn.modules.lazy.LazyModuleMixin, torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.weight, self.seen = (
                torch.nn.UninitializedParameter(),
                torch.nn.UninitializedBuffer(),
            )

        def initialize_parameters(self, x):
            for tensor in (self.weight, self.seen):
                tensor.materialize(x.shape[1:])
                torch.nn.init.normal_(tensor)

        def forward(self, x):
            return x * self.weight

    module = Scale()
    return [module(torch.ones(2, 3)) for _ in range(2)], dict(module.state_dict())


def test_lazy_tensors_survive_casts_pickling_and_a_failed_load():
    norm = pickle.loads(pickle.dumps(copy.deepcopy(nn.LazyBatchNorm1d().double())))
    with pytest.raises(RuntimeError, match="Missing"):
        norm.load_state_dict({"weight": rushlight.ones(7)})
    norm(rushlight.randn(4, 3).double())
    assert (norm.weight.shape, norm.running_var.dtype) == ((3,), rushlight.float64)


def test_a_parametrisation_that_is_refused_is_not_kept():
    layer = nn.utils.parametrizations.weight_norm(nn.Linear(2, 3))
    with pytest.raises(ValueError, match="unsafe=True"):
        nn.utils.parametrize.register_parametrization(layer, "weight", nn.Flatten(0))
    assert layer.weight.shape == (3, 2)


def test_no_layer_accepts_any_keyword():
    layers = [value for value in vars(nn.modules).values() if isinstance(value, type)]
    assert not [layer for layer in layers if "settings" in inspect.signature(layer).parameters]


@pytest.mark.parametrize("assign", [False, True])
def test_a_state_that_does_not_fit_changes_nothing(assign):
    module = model_of(rushlight)
    before, parameters = copy.deepcopy(module.state_dict()), list(module.parameters())
    state = {name: tensor + 1 for name, tensor in before.items()} | {
        "rest.1.bias": rushlight.ones(7),
        "other": 1,
    }
    del state["norm.weight"]
    with pytest.raises(
        RuntimeError,
        match=r'(?s)Missing.*"norm.weight".*Unexpected.*"other".*rest.1.bias.*\[7\].*\[2\]',
    ):
        module.load_state_dict(state, assign=assign)
    assert all(map(rushlight.equal, before.values(), module.state_dict().values()))
    assert list(map(id, parameters)) == list(map(id, module.parameters()))


def test_an_error_says_which_layer_raised_it():
    module = model_of(rushlight)
    module.rest[1] = nn.Linear(9, 2)
    with pytest.raises(RuntimeError, match=r"\[5, 4\].*\[2, 9\]") as caught:
        module(rushlight.ones(5, 3))
    assert caught.value.__notes__ == [
        "in Sequential.rest.1 (Linear), called on torch.float32[5, 4]"
    ]
