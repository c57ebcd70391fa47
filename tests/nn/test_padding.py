"""Padding and empty batches reach neither the results nor the gradients."""

import math

import pytest

import rushlight as torch
from rushlight import _core, nn
from tests.oracle import compared, table

attend = nn.functional.scaled_dot_product_attention


@pytest.fixture(params=[True, False], ids=["kernel", "definition"])
def either_path(request):
    before = _core.shortcuts_enabled(request.param)
    yield
    _core.shortcuts_enabled(before)


@pytest.mark.parametrize("need_weights", [False, True])
def test_a_sample_that_is_all_padding(need_weights, either_path):
    torch.manual_seed(0)
    layer, words = nn.MultiheadAttention(6, 2, batch_first=True), torch.randn(2, 3, 6)
    padding = torch.tensor([[False, False, True], [True, True, True]])

    def slopes(x):
        mixed, _ = layer(x, x, x, padding[: len(x)], need_weights)
        return torch.autograd.grad(mixed[0].sum(), list(layer.parameters()))

    torch.testing.assert_close(slopes(words), slopes(words[:1]))


@pytest.mark.parametrize("filler", [math.nan, math.inf])
def test_what_hidden_keys_and_values_hold(filler, either_path):
    torch.manual_seed(0)
    query, key, value = (torch.randn(2, 21, 19, requires_grad=True) for _ in range(3))
    padded = [nn.functional.pad(x, (0, 0, 0, 2), value=filler) for x in (key, value)]
    found, expected = (
        (result, torch.autograd.grad(result.square().sum(), (query, key, value)))
        for result in (attend(query, *padded, torch.arange(23) < 21), attend(query, key, value))
    )
    torch.testing.assert_close(found, expected)


@table("""
    nn.BatchNorm1d(2), (0, 2)
    nn.BatchNorm2d(2), (0, 2, 3, 3)
    nn.BatchNorm2d(2).eval(), (0, 2, 3, 3)
    nn.BatchNorm2d(2), (4, 2, 0, 3)
    nn.InstanceNorm1d(2, affine=True, track_running_stats=True), (0, 2, 3)
    nn.GroupNorm(1, 2), (0, 2, 3)
    nn.GroupNorm(1, 2), (3, 2, 0)
    nn.LayerNorm(2), (0, 2)
    nn.RMSNorm(2), (0, 2)
    nn.PReLU(2), (0, 2)
    nn.Conv1d(2, 2, 1), (0, 2, 3)
    nn.TransformerEncoderLayer(4, 2, 4, batch_first=True), (0, 3, 4)
""")
@pytest.mark.parametrize("builds_graph", [False, True])
def test_an_empty_batch_teaches_nothing(code, builds_graph):
    layer, shape = eval(code)
    loss, weights = layer(torch.zeros(shape)).sum(), list(layer.parameters())
    assert not any(x.any() for x in torch.autograd.grad(loss, weights, create_graph=builds_graph))
    assert all(x.isfinite().all() for x in layer.buffers())


@compared
def test_where_an_encoder_zeroes_padding(torch):
    found = []
    for heads, norm_first, nested in [
        (2, False, True),
        (1, False, True),
        (2, True, True),
        (2, False, False),
    ]:
        layer = torch.nn.TransformerEncoderLayer(
            8, heads, 8, batch_first=True, norm_first=norm_first
        )
        encoder = torch.nn.TransformerEncoder(layer, 2, enable_nested_tensor=nested).eval()
        for last in ([0, 1, 1], [1, 0, 0]):
            padding = torch.tensor([[0, 0, 0], last]).bool()
            for has_graph in (False, True):
                with torch.set_grad_enabled(has_graph):
                    found.append(encoder(torch.randn(2, 3, 8), src_key_padding_mask=padding))
    return found
