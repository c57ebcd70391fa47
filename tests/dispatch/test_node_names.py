"""The names of grad_fns."""

import pytest

import rushlight
from rushlight._dispatch.node_names import TABLE, node_names
from rushlight._dispatch.registry import OPERATORS
from tests.oracle import agrees

CASES = """x - y; 1 - x; 2 / x; torch.rsub(x, y); torch.rsub(x, 2); x % y; x % 2; x.fmod(2); x ** y
x ** 2; 2 ** x; x.lerp(y, 0.5); x.lerp(y, y); x.clamp(0, 1); x.clamp(max=y); (x * 1).clamp_(min=0)
x.clamp_min(0); x.masked_fill(x > 0, 1); x.masked_fill(x > 0, y[0, 0]); torch.xlogy(2, y); x[x > 0]
x.masked_select(x > 0); x.sum(); x.sum(0); x.float(); torch.t_copy(x); x.log_softmax(0); x // y
torch.fft.rfft(x); F.linear(x, y, y[0]); F.mse_loss(x, y); F.group_norm(x, 1); F.layer_norm(x, [2])
F.batch_norm(x, None, None, training=True); x.detach().copy_(y)"""


@pytest.mark.parametrize("code", [c.strip() for c in CASES.replace("\n", ";").split(";")])
def test_they_are_pytorchs(code):
    agrees(
        f"F = torch.nn.functional; x, y = leaf(2, 2), leaf(2, 2); type(({code}).grad_fn).__name__"
    )


def test_each_entry_names_an_operator_and_its_parameters():
    assert rushlight.nn.functional and rushlight.fft and rushlight.cholesky  # load them
    for entry in TABLE:
        assert node_names(OPERATORS[entry.partition("/")[0]]), entry
