"""Products with weights of few bits, against the same arithmetic in float64."""

import pytest

import rushlight as torch
from rushlight.ao.nn.quantized.dynamic import Linear
from tests.processes import printed_by

SHAPES = [(1, 64, 16), (1, 577, 50), (2, 5, 3), (3, 32, 33), (7, 100, 17), (101, 200, 70)]
DTYPES = [torch.qint8, torch.quint4x2, torch.float16]


def rounded(rows):
    """To 8 bits, with a scale for each 32 terms that also covers the sum of each pair."""
    parts = []
    for block in rows.split(32, -1):
        pairs = [pair.sum(-1, True) for pair in block.split(2, -1)]
        peak = torch.cat([block, *pairs], -1).abs().amax(-1, True)
        parts.append((block / peak * 127).round().double() * (peak / 127))
    return torch.cat(parts, -1)


def check(rows, terms, columns, dtype):
    torch.manual_seed(0)
    weight, bias, x = torch.randn(columns, terms), torch.randn(columns), torch.randn(rows, terms)
    x[:, 3] *= 50
    layer = Linear.of(weight, bias, dtype)
    steps = {torch.qint8: 250, torch.quint4x2: 7.9, torch.float16: 2000}[dtype]
    assert (layer.weight() - weight).abs().max() <= weight.abs().max() / steps
    wanted = (x.double() if dtype is torch.float16 else rounded(x)) @ layer.weight().double().T
    torch.testing.assert_close(layer(x).double(), wanted + bias, rtol=1e-5, atol=2e-4)


def check_narrow(rows, terms, columns, dtype):
    weight, x = torch.randn(columns, terms).to(dtype), torch.randn(rows, terms).to(dtype)
    wanted = (x.double() @ weight.double().T).to(dtype)
    torch.testing.assert_close(x @ weight.T, wanted, rtol=1e-2, atol=1e-4)
    torch.testing.assert_close((weight @ x.T).T, wanted, rtol=1e-2, atol=1e-4)


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
@pytest.mark.parametrize("shape", SHAPES, ids=str)
def test_quantized(shape, dtype):
    check(*shape, dtype)


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16], ids=str)
@pytest.mark.parametrize("shape", SHAPES, ids=str)
def test_16_bits_on_both_sides(shape, dtype):
    check_narrow(*shape, dtype)


@pytest.mark.parametrize("isa", ["baseline", "avx2"])
def test_lower_instruction_sets(isa, monkeypatch, pytestconfig):
    monkeypatch.setenv("RUSHLIGHT_ISA", isa)
    code = """from tests.ao.test_products import *
for shape in SHAPES:
    [check(*shape, dtype) for dtype in DTYPES]
    [check_narrow(*shape, dtype) for dtype in (torch.bfloat16, torch.float16)]
print("done")"""
    assert printed_by(code, cwd=pytestconfig.rootpath) == "done"


@pytest.mark.parametrize("pair", [(1, 1), (1, 0), (1, -1), (0.5, 126.5)], ids=str)
def test_the_extremes_do_not_saturate(pair):
    layer, x = Linear(64, 2), torch.tensor([[1.0], [-1.0]]) * torch.tensor(pair).repeat(32)
    codes = torch.tensor([[-128], [127]], dtype=torch.int8).expand(2, 64)
    layer.set_weight_bias(torch._make_per_tensor_quantized_tensor(codes, 1.0, 0), None)
    wanted = rounded(x.double()) @ codes.double().T
    torch.testing.assert_close(layer(x), wanted.float())


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_a_row_depends_on_no_other_nor_on_the_threads(dtype):
    layer, x = Linear.of(torch.randn(700, 300), None, dtype), torch.randn(130, 300)
    x[1], x[2, 7], x[3, 0] = 0, torch.nan, torch.inf
    threads, together = torch.get_num_threads(), layer(x)
    assert not together[1].any() and not together[2:4].isfinite().any()
    torch.testing.assert_close(layer(x[5]), together[5], rtol=1e-5, atol=1e-4)
    torch.set_num_threads(1 if threads > 1 else 2)
    try:
        assert layer(x)[4:].equal(together[4:])
    finally:
        torch.set_num_threads(threads)
