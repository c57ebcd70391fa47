"""The distributions' samplers and fused densities, on a GPU."""

import pytest

import rushlight as torch
from rushlight import distributions as D
from tests.oracle import table

from .test_kernels import same_on_both


@table("""
    D.Poisson(x * 3)
    D.Poisson(x * 50)
    D.Binomial(20, x * 0.9)
    D.Binomial(500, x * 0.3)
    D.Gamma(x * 0.7, 2)
    D.Beta(x * 0.5, 3)
""")
def test_draws_have_the_moments(code):
    law = eval(code, {"D": D, "x": torch.ones((), device="cuda")})
    torch.manual_seed(0)
    first, second = law.sample((20_001,)), law.sample((20_001,))
    assert first.is_cuda and abs(first.mean() - law.mean) < 0.03 * law.stddev
    assert abs(first.std() / law.stddev - 1) < 0.04
    assert torch.stack([first[1:], first[:-1], second[1:]]).corrcoef().triu(1).abs().max() < 0.03
    torch.manual_seed(0)
    assert law.sample((20_001,)).equal(first)


@table("""
    a = floats(300).mul(3).exp(); torch.distributions.Gamma(a, 2).log_prob(a.flip(0))
    torch.distributions.Binomial(40, logits=floats(300)).log_prob(ints(41, 300))
    a = floats(300).mul(3).exp(); torch._standard_gamma_grad(a, a * floats(300).div(4).exp())
    a = floats(300).exp(); torch._dirichlet_grad(floats(300).sigmoid(), a, a + 2)
""")
def test_formulas(code):
    same_on_both(code)


def test_a_negative_rate_is_reported():
    with pytest.raises(RuntimeError, match="rate"):
        torch.poisson(-torch.ones(3, device="cuda")).tolist()
