"""FlopCounterMode counts what PyTorch's does, and also what that one misses."""

import importlib

import pytest
import torch
import torch.utils.checkpoint

import rushlight
from rushlight.utils import flop_counter
from rushlight.utils.flop_counter import FlopCounterMode, register_flop_formula

MODELS = [
    "nn.Linear(4, 5)(x(2, 3, 4))",
    "nn.Linear(4, 5, bias=False)(torch.ones(4))",
    "x(2, 3) @ x(3, 4)",
    "x(3) @ x(3, 4)",
    "x(5, 2, 3) @ x(3, 4)",
    "x(2, 3) @ x(5, 3, 4)",
    "x(2, 1, 2, 3) @ x(5, 3, 4)",
    "torch.baddbmm(x(4), x(5, 2, 3), x(5, 3, 4))",
    "torch.einsum('bij,bjk->bik', x(2, 3, 4), x(2, 4, 5))",
    "torch.einsum('ij,ij->i', x(3, 4), x(3, 4))",
    "torch.einsum('ij,j->i', x(3, 4), x(4))",
    "torch.einsum('i,j->ij', x(3), x(4))",
    "nn.Conv1d(3, 4, 2, padding='same')(x(2, 3, 8))",
    "nn.Conv2d(3, 4, 3, 2, 1)(x(2, 3, 8, 8))",
    "nn.Conv2d(3, 4, 1)(torch.ones(3, 8, 8))",
    "nn.ConvTranspose2d(3, 4, 3, 2, 1, 1)(x(2, 3, 4, 4))",
    "F.scaled_dot_product_attention(x(2, 3, 4), x(2, 5, 4), x(2, 5, 6))",
    "nn.MultiheadAttention(8, 2)(*[x(5, 2, 8)] * 3)[0]",
    "torch.utils.checkpoint.checkpoint(nn.Linear(4, 5), x(2, 4), use_reentrant=True)",
    "nn.RNN(4, 6)(x(5, 3, 4))[0]",
    "nn.GRU(4, 6, 2, bidirectional=True)(x(5, 3, 4))[0]",
]
# On the CPU PyTorch runs these in kernels that it has no formula for, so it is asked on meta.
FUSED = [
    "F.scaled_dot_product_attention(x(2, 3, 5, 4), x(2, 3, 5, 4), x(2, 3, 5, 4), is_causal=True)",
    "nn.TransformerEncoderLayer(8, 2, 16, 0.0)(x(5, 2, 8))",
    "nn.LSTM(4, 6, 2)(x(5, 3, 4))[0]",
]


def counter_of(library, **options):
    module = importlib.import_module(f"{library.__name__}.utils.flop_counter")
    return module.FlopCounterMode(display=False, **options)


def totals(library, code, device):
    names = {"torch": library, "nn": library.nn, "F": library.nn.functional}
    names["x"] = lambda *shape: library.ones(shape, requires_grad=True)
    with library.device(device), counter_of(library) as counter:
        result = eval(code, names)
        forward = counter.get_total_flops()
        result.sum().backward()
    return forward, counter.get_total_flops()


@pytest.mark.filterwarnings("ignore:Using padding")
@pytest.mark.parametrize("device", ["cpu", "meta"])
@pytest.mark.parametrize("code", MODELS + FUSED)
def test_totals(code, device):
    assert totals(rushlight, code, device) == totals(
        torch, code, "meta" if code in FUSED else device
    )


@pytest.mark.parametrize(
    ("code", "forward"),
    [("x(3, 4) @ x(4)", 2 * 12), ("nn.Conv1d(4, 6, 3, groups=2)(x(1, 4, 7))", 2 * 5 * 6 * 2 * 3)],
)
def test_totals_where_pytorchs_are_wrong(code, forward):
    assert totals(rushlight, code, "cpu") == (forward, 3 * forward)


def counted_network(library):
    nn = library.nn
    model = nn.Sequential(nn.Conv1d(4, 80, 3), nn.Sequential(nn.ReLU(), nn.Linear(30, 500)))
    with counter_of(library) as counter:
        model(library.ones(2, 4, 32)).sum().backward()
    return counter


def test_counts_by_module_and_operator():
    ours, theirs = (
        {name: {str(op): n for op, n in row.items()} for name, row in counts.items()}
        for counts in (counted_network(x).get_flop_counts() for x in (rushlight, torch))
    )
    assert ours == theirs


def test_the_table():
    assert counted_network(rushlight).get_table(1).splitlines() == [
        "Module                           FLOP    % Total",
        "----------------------------  -------  ---------",
        "Sequential                    14.630M    100.00%",
        " - aten.convolution            0.115M      0.79%",
        " - aten.addmm                  4.800M     32.81%",
        " - aten.mm                     9.600M     65.62%",
        " - aten.convolution_backward   0.115M      0.79%",
    ]


def test_formulas_of_ones_own(monkeypatch, capsys):
    monkeypatch.setattr(flop_counter, "flop_registry", dict(flop_counter.flop_registry))
    aten = rushlight.ops.aten
    register_flop_formula(aten.sin)(lambda shape, out_shape: shape.numel())
    register_flop_formula([aten.cos], get_raw=True)(lambda x, out_val: int(out_val.sum()) * 10)
    with FlopCounterMode(custom_mapping={aten.exp: lambda shape, out_shape: 100}) as counter:
        rushlight.zeros(3).sin().cos().exp()
    assert counter.get_flop_counts() == {"Global": {aten.sin: 3, aten.cos: 30, aten.exp: 100}}
    assert " - aten.exp" in capsys.readouterr().out
    with pytest.raises(RuntimeError, match=r"aten\.mm"):
        register_flop_formula(aten.mm)(len)
    with pytest.raises(ValueError, match="packet"):
        register_flop_formula(aten.mm.default)(len)


def test_an_exception_leaves_nothing_behind():
    model = rushlight.nn.Linear(2, 3)
    with pytest.raises(RuntimeError, match="linear"), counter_of(rushlight) as counter:
        model(rushlight.ones(5))
    model(rushlight.ones(2))
    assert counter.get_total_flops() == 0 and not rushlight._core.layers()
