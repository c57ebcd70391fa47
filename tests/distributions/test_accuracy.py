"""Densities, tails and implicit gradients at extreme parameters, against mpmath and SciPy."""

import math

import mpmath
import numpy as np
import pytest
from mpmath import mpf
from scipy import stats

import rushlight as torch
from rushlight import distributions as D

MATH = {**vars(mpmath), "lg": mpmath.loggamma, "logsig": lambda x: -mpmath.log1p(mpmath.exp(-x))}
MATH["lbeta"] = lambda a, b: mpmath.loggamma(a) + mpmath.loggamma(b) - mpmath.loggamma(a + b)

# A call, its true value, and values of (a, b, x).
ROWS = """
Gamma(a, b).log_prob(x) | a*log(b) + (a-1)*log(x) - b*x - lg(a) | 1e7,1,1.0003e7 1e-8,3,1e-30 10.5,2,4 11,1e-20,1e-30 3e4,.5,9
Gamma(a, b).entropy() | a - log(b) + lg(a) + (1-a)*digamma(a) | 1e9,2,0 1e-4,1,0 9.9,3,0 10,3,0
Poisson(a).log_prob(x) | x*log(a) - a - lg(x+1) | 1e7,0,10003000 1e-20,0,0 1e-20,0,40 7,0,9 7,0,10
Beta(a, b).log_prob(x) | (a-1)*log(x) + (b-1)*log1p(-x) - lbeta(a,b) | 1048576,3145728,.2503 1e-6,1e-6,.5 2,1e7,1e-7
Beta(a, b).entropy() | lbeta(a,b) - (a-1)*digamma(a) - (b-1)*digamma(b) + (a+b-2)*digamma(a+b) | 1e7,3e7,0 .5,1e6,0
Dirichlet(stack([a, b])).log_prob(stack([x, 1 - x])) | (a-1)*log(x) + (b-1)*log1p(-x) - lbeta(a,b) | 1048576,1048576,.50048828125
Binomial(a, logits=b).log_prob(x) | x*logsig(b) + (a-x)*logsig(-b) - log(a+1) - lbeta(x+1,a-x+1) | 1e7,0,5001000 30,-200,12 1e7,-30,0 9,200,8
Binomial(a, b).log_prob(x) | x*log(b) + (a-x)*log1p(-b) - log(a+1) - lbeta(x+1,a-x+1) | 1e9,1e-10,0 1e7,1e-9,2
NegativeBinomial(a, logits=b).log_prob(x) | x*logsig(b) + a*logsig(-b) + lg(a+x) - lg(a) - lg(x+1) | 1e7,-14,9 1e-5,3,40 1e6,0,1001000
Multinomial(10**7, stack([a, b])).log_prob(stack([x, 1e7 - x])) | -1e7*log(2) - log(1e7+1) - lbeta(x+1,1e7-x+1) | 1,1,5001000
Geometric(logits=a).log_prob(x) | logsig(a) + x*logsig(-a) | 40,0,3 -40,0,1e9
Bernoulli(logits=a).entropy() | -exp(logsig(a))*logsig(a) - exp(logsig(-a))*logsig(-a) | 30,0,0 -30,0,0
StudentT(a).log_prob(x) | -log(a)/2 - lbeta(a/2,.5) - (a+1)/2*log1p(x*x/a) | 1e9,0,2 1e-3,0,5 3,0,1e30
StudentT(a).entropy() | (a+1)/2*(digamma((a+1)/2) - digamma(a/2)) + log(a)/2 + lbeta(a/2,.5) | 1e8,0,0 .1,0,0
FisherSnedecor(a, b).log_prob(x) | a/2*log(a/b) + (a/2-1)*log(x) - (a+b)/2*log1p(a*x/b) - lbeta(a/2,b/2) | 4,1e8,2 .1,.1,1e20
Normal(a, b).cdf(x) | ncdf(x, a, b) | 0,1,-9 1,2,3
Normal(a, b).log_prob(x) | -((x-a)/b)**2/2 - log(b*sqrt(2*pi)) | 0,1e-30,1e-30 0,1e30,3e30
Normal(a, b).icdf(x) | findroot(lambda z: log(ncdf(z)) - log(x), -9) | 0,1,1e-20
Cauchy(a, b).cdf(x) | atan((x-a)/b)/pi + .5 | 0,1,-1e12
Cauchy(a, b).icdf(x) | tan(pi*(x-.5)) | 0,1,1e-12 0,1,.7
Cauchy(a, b).log_prob(x) | -log(pi*b*(1 + ((x-a)/b)**2)) | 0,1,1e30
Laplace(a, b).cdf(x) | exp((x-a)/b)/2 | 0,1,-60
Exponential(a).cdf(x) | -expm1(-a*x) | 1,0,1e-20
HalfNormal(a).cdf(x) | erf(x/a/sqrt(2)) | 1,0,1e-20
HalfCauchy(a).icdf(x) | a*tan(pi*x/2) | 1,0,1e-20 1,0,.999999
Gumbel(a, b).cdf(x) | exp(-exp((a-x)/b)) | 0,1,-3 0,1,40
InverseGamma(a, b).cdf(x) | gammainc(a, b/x, regularized=True) | 2,1,.03125
Weibull(a, b).log_prob(x) | log(b/a) + (b-1)*log(x/a) - (x/a)**b | 1,90,1e-9
Weibull(a, b).variance | a*a*(gamma(1+2/b) - gamma(1+1/b)**2) | 1,20,0
Kumaraswamy(a, b).log_prob(x) | log(a*b) + (a-1)*log(x) + (b-1)*log1p(-x**a) | 20,1e6,1e-3 1e-4,3,.5
Kumaraswamy(a, b).mode | ((a-1)/(a*b-1))**(1/a) | 2,3,0
Kumaraswamy(a, b).mean | b*beta(1+1/a, b) | 2,1e7,0
GeneralizedPareto(0, a, b).log_prob(x) | -log(a) - (1+1/b)*log1p(b*x/a) | 1,1e-9,3 2,.004,3 1,-.5,1.75
GeneralizedPareto(0, a, b).icdf(x) | a*expm1(-b*log1p(-x))/b | 1,1e-9,.9 2,.004,.9
VonMises(a, b).log_prob(x) | b*cos(x-a) - log(2*pi*besseli(0,b)) | 0,1e8,1e-4 0,1e-9,2
VonMises(a, b).variance | 1 - besseli(1,b)/besseli(0,b) | 0,1e8,0 0,30,0
ContinuousBernoulli(logits=a).log_prob(x) | a*x + log(a/expm1(a)) | 200,0,.75 -1e20,0,0 .7,0,.1 -.8,0,.1 1e-9,0,1
ContinuousBernoulli(logits=a).mean | -1/expm1(-a) - 1/a | .02,0,0 -.74,0,0 .76,0,0 -1e9,0,0
ContinuousBernoulli(logits=a).variance | 1/a**2 - 1/(4*sinh(a/2)**2) | .02,0,0 -.74,0,0 3,0,0
ContinuousBernoulli(logits=a).cdf(x) | expm1(a*x)/expm1(a) | 1e-4,0,.3 40,0,.5 -40,0,1e-9
ContinuousBernoulli(logits=a).icdf(x) | log1p(x*expm1(a))/a | 1e-5,0,.3 200,0,.5 -200,0,.5
kl_divergence(Gamma(a, x), Gamma(b, x)) | (a-b)*digamma(a) - lg(a) + lg(b) | 1e6,1002000,1
kl_divergence(Bernoulli(logits=a), Bernoulli(logits=b)) | sum(exp(logsig(s*a))*(logsig(s*a) - logsig(s*b)) for s in (1,-1)) | 0,-200,0
kl_divergence(Wishart(stack([a, a]), x[None, None]), Wishart(b, x[None, None]))[0] | (a-b)/2*digamma(a/2) - lg(a/2) + lg(b/2) | 3,7,2
"""


@pytest.mark.parametrize("row", ROWS.strip().splitlines(), ids=lambda row: row.split(" | ")[0])
@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_extremes(row, dtype):
    call, truth, points = row.split(" | ")
    for point in points.split():
        given = dict(zip("abx", torch.tensor(eval(point), dtype=dtype)))
        found = eval(call, {**vars(D), "stack": torch.stack, **given}).item()
        with mpmath.workdps(80):
            wanted = float(eval(truth, MATH | {k: mpf(v.item()) for k, v in given.items()}))
        tolerance = 3e-5 if dtype is torch.float32 else 2e-12
        is_logarithm = "log_prob" in call or "kl_" in call
        assert found == pytest.approx(wanted, rel=tolerance, abs=tolerance * is_logarithm), point


def slope_of(tail, log_density, a):
    """By differences of a distribution function, at many digits."""
    with mpmath.workdps(60):
        step = mpf(a) * mpf(10) ** -15
        return float(-(tail(a + step) - tail(a - step)) / (2 * step) / mpmath.exp(log_density()))


@pytest.mark.parametrize("a", [1e-3, 0.3, 1, 4.5, 30, 99, 100, 2000])
def test_gamma_gradient(a):
    for x in [*stats.gamma(a).ppf([1e-9, 0.4, 0.9]), *stats.gamma(a).isf([1e-2, 1e-4, 1e-30])]:
        x = max(float(x), 1e-300)
        wanted = slope_of(
            lambda a, x=x: (
                -mpmath.gammainc(a, x, regularized=True)
                if x > a
                else mpmath.gammainc(a, 0, x, regularized=True)
            ),
            lambda x=x: (mpf(a) - 1) * mpmath.log(x) - x - mpmath.loggamma(a),
            a,
        )
        found = torch._standard_gamma_grad(*torch.tensor([a, x], dtype=torch.float64))
        assert found.item() == pytest.approx(wanted, rel=1e-10, abs=0), x


@pytest.mark.parametrize("a", [0.0625, 1, 3.5, 200])
@pytest.mark.parametrize("b", [0.125, 1, 2, 300])
def test_beta_gradient(a, b):
    for x in stats.beta(a, b).ppf([1e-6, 0.2, 0.5, 0.6, 0.95]).tolist():
        wanted = slope_of(
            lambda a, x=x: mpmath.betainc(a, b, 0, x, regularized=True),
            lambda x=x: (a - 1) * mpmath.log(x) + b * mpmath.log1p(-x) - MATH["lbeta"](a, b),
            a,
        )
        found = torch._dirichlet_grad(*torch.tensor([x, a, a + b], dtype=torch.float64))
        assert found.item() == pytest.approx(wanted, rel=1e-10, abs=0), x


@pytest.mark.parametrize("size", [0.2, 5, 1e5, 1e9])
def test_implicit_gradients_average_to_those_of_the_mean(size):
    torch.manual_seed(0)
    alpha = torch.tensor([1, 2, 4], dtype=torch.float64).mul(size).requires_grad_()
    for make in (D.Dirichlet, lambda a: D.Gamma(a, 2), lambda a: D.Beta(a, a.flip(0))):
        (found,) = torch.autograd.grad(make(alpha).rsample((4000,))[:, 0].mean(), alpha)
        (wanted,) = torch.autograd.grad(make(alpha).mean[0], alpha)
        torch.testing.assert_close(found, wanted, rtol=0.08 / max(size, 1) ** 0.5, atol=0)


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        ("Gamma(0.05, 2).sample", "gamma(0.05, scale=0.5)"),
        ("Gamma(1e12, 1).sample", "gamma(1e12)"),
        ("Poisson(1e13).sample", "norm(1e13, 1e13**0.5)"),
        ("Binomial(1e14, 0.75).sample", "norm(0.75e14, (1e14 * 3 / 16) ** 0.5)"),
        ("VonMises(0, 1e6).sample", "vonmises(1e6)"),
        ("VonMises(0, 1e-12).sample", "uniform(-math.pi, math.tau)"),
        ("Kumaraswamy(1, 1e17).sample", "expon(scale=1e-17)"),
    ],
)
def test_samples_follow_their_law(ours, theirs):
    torch.manual_seed(0)
    torch.set_default_dtype(torch.float64)
    try:
        draws = eval(ours, vars(D))((5000,))
    finally:
        torch.set_default_dtype(torch.float32)
    assert (
        stats.kstest(draws.numpy(), eval(theirs, {**vars(stats), "math": math}).cdf).pvalue > 0.01
    )


def test_small_concentrations_give_corners():
    torch.manual_seed(0)
    draws = D.Beta(1e-4, 3e-4).sample((4000,))
    assert (draws > 0.99).float().mean() == pytest.approx(0.25, abs=0.02)
    assert ((draws > 0.01) & (draws < 0.99)).float().mean() < 0.01


@pytest.mark.parametrize("concentration", [0.5, 3.0])
def test_every_lkj_correlation_has_the_same_beta_law(concentration):
    torch.manual_seed(0)
    factors = D.LKJCholesky(4, concentration).sample((4000,))
    assert D.constraints.corr_cholesky.check(factors).all()
    law = stats.beta(concentration + 1, concentration + 1, -1, 2)
    for correlations in D.utils.tril_matrix_to_vec(factors @ factors.mT, -1).T:
        assert stats.kstest(correlations.numpy(), law.cdf).pvalue > 0.001


def test_a_mixture_draws_a_choice_for_each_member():
    parts = D.Normal(torch.tensor([-9.0, 9.0]).expand(50, 2), 0.1)
    draws = D.MixtureSameFamily(D.Categorical(torch.ones(2)), parts).sample((3,))
    assert draws.shape == (3, 50) and (draws.std(1) > 5).all()


def test_certain_outcomes_have_finite_gradients():
    for make, parameter, value, slope in [
        (D.Poisson, 0, 0, -1),
        (D.Geometric, 1, 0, 1),
        (lambda x: D.Bernoulli(logits=x), math.inf, 1, 0),
        (lambda x: D.Binomial(3, logits=x), -math.inf, 0, 0),
    ]:
        leaf = torch.tensor(float(parameter), requires_grad=True)
        (mass := make(leaf).log_prob(torch.tensor(float(value)))).backward()
        assert (mass.item(), leaf.grad.item()) == (0, slope)


def test_samplers_end_on_nan():
    nan = torch.tensor([math.nan])
    assert torch.binomial(nan, torch.tensor([0.5])).isnan() and torch._standard_gamma(nan).isnan()
    assert np.isnan(D.VonMises(0, nan, validate_args=False).sample().item())
