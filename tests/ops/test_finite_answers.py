"""A finite answer comes out finite and true, though the steps towards it leave the range."""

import math

import pytest

import rushlight as torch
from tests.oracle import table

F, inf, nan = torch.nn.functional, math.inf, math.nan


def value_and_slope(code, x, builds_graph=False):
    x = x.clone().requires_grad_()
    result = eval(code, globals(), {"x": x})
    seed = torch.linspace(0.5, 1, result.numel()).view(result.shape).to(result.dtype)
    return result, torch.autograd.grad(result, x, seed, create_graph=builds_graph)[0]


def assert_near(found, expected, tolerance):
    gap = (found.double() - expected).abs().max()
    assert gap <= tolerance * expected.abs().max(), (found, expected)


# By expression: its degree. Scaling `x` by s scales the result by s to that power.
HOMOGENEOUS = {
    "x.mean()": 1,
    "x.abs().mean(0)": 1,
    "x.abs().mean(1)": 1,
    "x.norm() / 64": 1,
    "x.norm(2, 0)": 1,
    "x.norm(2, 1)": 1,
    "x[::2, ::3].norm(2, 1)": 1,
    "x.norm(9, 1)": 1,
    "x.norm(-3, 0)": 1,
    "torch.view_as_complex(x.view(30, 20, 2)).norm(2, 1)": 1,
    "torch.view_as_real(torch.view_as_complex(x.abs().view(30, 20, 2)).mean(1))": 1,
    "x.std(1)": 1,
    "torch.cdist(x, x[:3] / 2)": 1,
    "F.avg_pool1d(x.abs(), 40)": 1,
    "F.normalize(x, eps=0)": 0,
    "F.cosine_similarity(x[1:], x[:-1], eps=0)": 0,
    "F.layer_norm(x, (40,), eps=0)": 0,
    "F.rms_norm(x, (40,), eps=0)": 0,
    "F.group_norm(x, 2, eps=0)": 0,
}


@pytest.mark.parametrize(
    ("dtype", "exponent"),
    [(torch.float32, -100), (torch.float32, 100), (torch.float64, -900), (torch.float64, 900)],
    ids=str,
)
@pytest.mark.parametrize("code", HOMOGENEOUS)
def test_any_scale(code, dtype, exponent):
    x, degree = torch.randn(30, 40, generator=torch.manual_seed(0)), HOMOGENEOUS[code]
    value, slope = value_and_slope(code, x.double())
    for builds_graph in (False, True):
        found = value_and_slope(code, x.to(dtype) * 2.0**exponent, builds_graph)
        assert_near(found[0].double() * 2.0 ** (-exponent * degree), value, 1e-5)
        assert_near(found[1].double() * 2.0 ** (exponent * (1 - degree)), slope, 1e-4)


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float32, torch.float64], ids=str)
@pytest.mark.parametrize("shape", [(3, 5), (3, 300_000), (70, 3000)], ids=str)
def test_means_near_the_largest_number(dtype, shape):
    large = 2.0 ** (math.frexp(torch.finfo(dtype).max)[1] - 1)
    x = torch.full(shape, large, dtype=dtype)
    assert x.mean() == x.nanmean().clamp_max(large) == large
    x[1], x[:, 1] = 1, 1
    for dim in (0, 1):
        assert_near(x.mean(dim) / large, (x.double() / large).mean(dim), torch.finfo(dtype).eps * 4)
    assert x.mean(0)[1] == x.mean(1)[1] == 1


@pytest.mark.parametrize("across", [False, True])
def test_each_norm_has_its_own_scale(across):
    sizes = torch.tensor([1, 1e30, 0, 1e-30, inf, 1e-42, nan, 2]).repeat(9)
    rows = sizes.unsqueeze(1).repeat(1, 64)
    found = (rows.T.contiguous().T if across else rows).norm(2, 1)
    torch.testing.assert_close(found, sizes * 8, rtol=1e-6, atol=0, equal_nan=True)


@table("""
    F.batch_norm(x, None, None, training=True)
    F.instance_norm(x)
    F.group_norm(x, 3)
    F.layer_norm(x, (9, 9))
""")
def test_a_constant_is_standardised_to_zero(code):
    x = torch.tensor([12345.678, -7.7e7, 3.1e30]).view(1, 3, 1, 1).repeat(2, 1, 9, 9)
    assert not value_and_slope(code, x)[0].any()


@pytest.mark.parametrize("offset", [0, 500])
def test_near_points_keep_their_distance(offset):
    points = torch.randn(2, 40, 19, generator=torch.manual_seed(0)) + offset
    others = torch.cat((points[0], points[0] + 1e-3))
    exact = (points.double().unsqueeze(2) - others).norm(2, -1)
    torch.testing.assert_close(torch.cdist(points, others).double(), exact, rtol=1e-4, atol=0)


@pytest.mark.parametrize("builds_graph", [False, True])
@pytest.mark.parametrize(
    ("code", "x", "value", "slope"),
    [
        ("torch.logaddexp(x[:2].logsumexp(0), x[2])", [-inf, -inf, -1.5], -1.5, [0, 0, 1]),
        ("torch.logaddexp2(x[0].logaddexp2(x[1]), x[2])", [-inf, -inf, 2], 2, [0, 0, 1]),
        ("x.logcumsumexp(0)[2]", [-inf, -inf, 3], 3, [0, 0, 1]),
        ("x.logsumexp(0)", [-1e9, -1e9], -1e9, [0.5, 0.5]),
        ("x.softmax(1)[1, 0]", [[-inf, -inf], [0, 0]], 0.5, [[0, 0], [0.25, -0.25]]),
        ("x.log_softmax(1)[1, 0]", [[-inf, -inf], [0, -inf]], 0, [[0, 0], [0, 0]]),
        ("F.cross_entropy(x, torch.tensor([-100, 0]))", [[-inf], [1]], 0, [[0], [0]]),
        ("F.cross_entropy(x, torch.tensor([-100, 0]), label_smoothing=0.1)",
         [[-inf], [1]], 0, [[0], [0]]),
        ("F.cross_entropy(x, torch.tensor([0.0, 1]))", [-inf, 4], 0, [0, 0]),
        ("F.kl_div(x, torch.tensor([0.0, 1]), reduction='sum')", [-inf, -2], 2, [0, -1]),
        ("F.kl_div(x, torch.tensor([-inf, 0]), reduction='sum', log_target=True)",
         [-inf, -2], 2, [0, -1]),
        ("F.binary_cross_entropy_with_logits(x, torch.tensor([0.0, 1]))", [-inf, inf], 0, [0, 0]),
        ("F.multilabel_soft_margin_loss(x, torch.tensor([0.0, 1]))", [-inf, inf], 0, [0, 0]),
        ("F.poisson_nll_loss(x, torch.zeros(1))", [-inf], 0, [0]),
        ("F.cosine_embedding_loss(x, x.detach(), torch.tensor(1))", [2.0**70, 0], 0, [0, 0]),
        ("F.softplus(x, threshold=200).sum()", [95], 95, [1]),
        ("F.gelu(x, approximate='tanh').sum()", [-1e20, 1e20], 1e20, [0, 1]),
        ("x.hardshrink(0.0).sum() + F.softshrink(x, 0.0).sum()", [0], 0, [2]),
        ("x.prod()", [1e-30, 1e-30], 0, [1e-30, 1e-30]),
        ("x.cumprod(0)[1]", [1e-30, 1e-30], 0, [1e-30, 1e-30]),
        ("x.half().norm(3).float() * 4096", [2**-12], 1, [4096]),
        ("F.normalize(x.half(), dim=0)[0].float()", [6e4, 6e4], 0.70703125, None),
        ("F.normalize(x.half(), dim=0).sum().float()", [0, 0], 0, None),
        ("F.threshold(x.bfloat16(), 0.1, -5.0).sum().float()", [0.1], 0.10009765625, [1]),
        ("torch.gradient(x)[0][1]", [1, nan, 7], 3, [-0.5, 0, 0.5]),
        ("F.grid_sample(torch.ones(1, 1, 6, 6), x.view(1, 1, 1, 2)).sum()", [3e38, 0], 0, [0, 0]),
    ],
)  # fmt: skip
def test_value_and_slope(code, x, value, slope, builds_graph):
    x = torch.tensor(x, dtype=torch.float32, requires_grad=True)
    result = eval(code)
    assert result.item() == pytest.approx(value)
    if slope is not None:
        (found,) = torch.autograd.grad(result, x, create_graph=builds_graph)
        torch.testing.assert_close(found, x.new_tensor(slope), rtol=1e-6, atol=0)


@table("""
    x.logcumsumexp(0)[2:].sum()
    x.logsumexp(0)
    x[0].logaddexp(x[1]).logaddexp(x[2]).logaddexp(x[3])
    x[0].logaddexp2(x[1]).logaddexp2(x[2]).logaddexp2(x[3])
""")
def test_second_derivatives_past_terms_that_vanish(code):
    def curvature(low):
        start = torch.tensor([low, low, 0.5, 1])
        return torch.autograd.functional.hessian(lambda x: eval(code, {"x": x}), start)

    for low in (-150, -inf):
        torch.testing.assert_close(curvature(low), curvature(-40))


def test_trigamma_at_its_poles():
    assert torch.polygamma(1, torch.tensor([0.0, -2, -7000])).tolist() == [inf] * 3


def test_complex_powers_are_rounded_once():
    torch.manual_seed(0)
    base, exponent = (torch.randn(1000, dtype=torch.complex64) * 5 for _ in range(2))
    for power in (exponent, 7.5):
        exact = base.cdouble() ** power
        assert ((base**power - exact).abs() / exact.abs()).max() < 1e-7


@pytest.mark.parametrize("mode", ["nearest", "nearest-exact"])
def test_resizing_by_a_whole_factor_repeats_evenly(mode):
    row = torch.arange(6.0).view(1, 1, 6)
    for factor in (41, 47, 55, 61, 82):
        assert F.interpolate(row, 6 * factor, mode=mode).equal(row.repeat_interleave(factor, 2))


def test_sampling_in_16_bits_skips_impossible_classes():
    """Under this seed, one of the first exponential draws rounds to zero in float16."""
    chances = torch.zeros(4, 100_000, dtype=torch.float16)
    chances[:, 7] = 1
    torch.manual_seed(20)
    assert not torch.empty_like(chances).exponential_().all()
    torch.manual_seed(20)
    assert chances.multinomial(1).unique().tolist() == [7]
    torch.manual_seed(20)
    assert F.gumbel_softmax(chances).isfinite().all()


def test_attention_weights_of_scores_beyond_float16():
    torch.manual_seed(0)
    layer, words = torch.nn.MultiheadAttention(4, 1).half(), torch.randn(5, 4).half() * 600
    assert layer(words, words, words)[1].sum(1).tolist() == [1] * 5
