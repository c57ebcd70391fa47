"""Each distribution, transform and divergence gives PyTorch's numbers and gradients."""

import copy
import io
import pickle
import re

import pytest
import torch

import rushlight
from tests.oracle import TOLERANCES, Inputs, agrees, assert_same, evaluate, refuses, table

from .cases import FAMILIES, FROM_GAMMAS, PRELUDE

MEMBERS = """
d.sample(), d.sample((20, 2)), torch.rand(1)
d.log_prob(d.sample((2,)))
d.mean, d.variance, d.stddev
d.mode
d.entropy(), d.perplexity()
d.cdf(d.sample((2,)))
d.icdf(torch.rand(2, *d.batch_shape, dtype=torch.float64))
d.enumerate_support(), d.enumerate_support(False)
d.has_rsample, d.has_enumerate_support, d.batch_shape, d.event_shape, d.support.event_dim
[getattr(d, name) for name in d.arg_constraints], [*d.arg_constraints]
(e := d.expand((2, *d.batch_shape))).batch_shape, e.log_prob(e.sample((3,)))
D.kl_divergence(d, eval(f"D.{source}"))
d.rsample((3,)), d.log_prob(d.rsample())
""".strip().splitlines()


@pytest.fixture(autouse=True)
def pytorchs_digits(monkeypatch):
    """Its trigamma and Bessel functions have about eight. test_accuracy.py holds ours to more."""
    monkeypatch.setitem(TOLERANCES, 8, 1e-6)
    for library in (rushlight, torch):  # some of its constants take the default dtype
        library.set_default_dtype(library.float64)
    yield
    for library in (rushlight, torch):
        library.set_default_dtype(library.float32)


@pytest.mark.parametrize("source", FAMILIES)
def test_family(source):
    for member in MEMBERS:
        if "rsample(" in member and source.startswith(FROM_GAMMAS):
            continue
        code = f"{PRELUDE}source = {source!r}; d = D.{source}; {member}"
        if source.startswith(("Gamma", "Chi2", "InverseGamma")) and ".cdf" in member:
            code += ".detach()"
        if re.match(r"Kumaraswamy.*mode|Wishart.*kl_div", source + member):  # PyTorch's are wrong
            continue
        try:
            evaluate(code, Inputs(torch))
        except NotImplementedError:
            refuses(code)
        else:
            try:
                agrees(code, strides=False)
            except AssertionError as error:
                raise AssertionError(member) from error


def test_every_family_is_listed():
    ours, theirs = rushlight.distributions, torch.distributions
    assert sorted(ours.__all__) == sorted(theirs.__all__)
    for module in ("constraints", "transforms", "utils"):
        assert sorted(getattr(ours, module).__all__) == sorted(getattr(theirs, module).__all__)
    for name in theirs.__all__:
        value = getattr(theirs, name)
        assert getattr(ours, name).__module__ == value.__module__.replace("torch", "rushlight")
        if isinstance(value, type) and issubclass(value, theirs.Distribution):
            assert name in ("Distribution", "ExponentialFamily") or f"{name}(" in "".join(FAMILIES)


@pytest.mark.parametrize("source", FAMILIES)
def test_pickles_travel_both_ways(source):
    code = (
        f"{PRELUDE}torch.set_grad_enabled(False); d = D.{source}; torch.set_grad_enabled(True); d"
    )
    for writer, reader in ((rushlight, torch), (torch, rushlight)):
        written, file = evaluate(code, Inputs(writer)), io.BytesIO()
        writer.save(written, file)
        file.seek(0)
        found = {writer: written, reader: reader.load(file, weights_only=False)}
        for library, d in found.items():
            library.manual_seed(1)
            with library.no_grad():
                found[library] = d.log_prob(d.sample((2,)))
        assert_same(found[rushlight], found[torch], strides=False)
    d = evaluate(code, Inputs(rushlight))
    assert repr(pickle.loads(pickle.dumps(d))) == repr(copy.copy(d))


OPERANDS = {
    "Bernoulli": "unit(3)", "Beta": "pos(3), pos(3)", "Binomial": "5, unit(3)",
    "ContinuousBernoulli": "unit(3)", "Exponential": "pos(3)", "Gamma": "pos(3), pos(3)",
    "Gumbel": "x(3), pos(3)", "Laplace": "x(3), pos(3)", "Normal": "x(3), pos(3)",
    "LowRankMultivariateNormal": "x(2, 1, 3), x(3, 2), pos(3)", "Poisson": "pos(3)",
    "MultivariateNormal": "x(3), spd(4, 3)", "Pareto": "unit(3) / 9, pos(3) * 4",
    "Uniform": "x(3) / 4 + 0.1, unit(3) / 4 + 0.85",
}  # fmt: skip
PAIRS = [(p.__name__, q.__name__) for p, q in torch.distributions.kl._KL_REGISTRY]


def test_the_same_divergences_are_registered():
    ours = [(p.__name__, q.__name__) for p, q in rushlight.distributions.kl._KL_REGISTRY]
    assert sorted(ours) == sorted([*PAIRS, ("Wishart", "Wishart")])


@pytest.mark.parametrize(("p", "q"), [(p, q) for p, q in PAIRS if p != q])
def test_divergence_across_families(p, q):
    code = f"{PRELUDE}k = D.kl_divergence(D.{p}({OPERANDS[p]}), D.{q}({OPERANDS[q]})); "
    is_finite = evaluate(code + "k.isfinite().all()", Inputs(torch))
    agrees(code + ("k" if is_finite else "k.detach()"), strides=False)


@table("""
    D.ExpTransform(), x(2, 3)
    D.PowerTransform(x(3)), pos(2, 3)
    D.SigmoidTransform(cache_size=1), x(3)
    D.SoftplusTransform(), x(3)
    D.TanhTransform().inv, unit(3)
    D.AbsTransform(), x(3)
    D.AffineTransform(x(3), x(3), event_dim=1), x(2, 3)
    D.AffineTransform(1, -2.5), x(3)
    D.CumulativeDistributionTransform(D.Laplace(x(3), 2.0)), x(3)
    D.ReshapeTransform((2, 3), (6,)), x(4, 2, 3)
    D.SoftmaxTransform(), x(2, 3)
    D.StickBreakingTransform(), x(2, 3)
    D.CorrCholeskyTransform(), x(2, 6)
    D.LowerCholeskyTransform(), x(2, 3, 3)
    D.PositiveDefiniteTransform(), x(3, 3)
    D.IndependentTransform(D.ExpTransform(), 2), x(2, 3, 4)
    D.CatTransform([D.ExpTransform(), D.TanhTransform()], -1, [1, 2]), x(2, 3)
    D.CatTransform([D.AffineTransform(1, 2, 1), D.AffineTransform(0, 3, 1)]), x(2, 3)
    D.StackTransform([D.ExpTransform(), D.TanhTransform()]), x(2, 3)
    D.ComposeTransform([D.AffineTransform(1, 2), D.StickBreakingTransform()], 1), x(2, 3)
    D.ComposeTransform([D.ReshapeTransform((3,), (1, 3)), D.ExpTransform()]).inv, pos(2, 1, 3)
    D.identity_transform, x(3)
    D.biject_to(C.interval(-pos(3), 4)), x(3)
    D.biject_to(C.independent(C.less_than(2), 1)), x(3)
    D.biject_to(C.stack([C.positive, C.unit_interval], -1)), x(3, 2)
    D.transform_to(C.cat([C.real, C.greater_than_eq(1)], 0, [2, 1])), x(3)
    D.transform_to(C.positive_semidefinite), x(2, 2)
""")
def test_transform(code):
    agrees(
        f"{PRELUDE}t, a = {code}; b = t(a); "
        "[b, t.inv(b.clone()), t.bijective and t.log_abs_det_jacobian(a, b), repr(t), "
        "t.inv.inv == t, t.with_cache(1)(a), t.codomain.check(b), repr(t.domain), repr(t.codomain), "
        "tuple(t.forward_shape(a.shape)), tuple(t.inverse_shape(b.shape))]",
        strides=False,
    )


@table("""
    [c.check(num([-1, 0, 0.5, 1, 3, inf, nan])) for c in (C.real, C.boolean, C.positive)]
    [c.check(num([-1, 0, 0.5, 1, 3, inf, nan])) for c in (C.positive_integer, C.unit_interval)]
    C.integer_interval(0, ints(9, 5)).check(ints(9, 5)), C.boolean.check(mask(3))
    C.half_open_interval(0, 1).check(num([0, 1])), C.multinomial(3).check(num([[1, 2], [2, 2]]))
    [c.check(num([[0, 1], [0.5, 0.5], [2, -1], [1, 1]])) for c in (C.simplex, C.one_hot)]
    [c.check(torch.stack([spd(3), -spd(3)])) for c in (C.symmetric, C.positive_definite)]
    [c.check(torch.stack([tril(2), -tril(2), spd(2)])) for c in (C.lower_cholesky, C.corr_cholesky)]
    [c.check(x(2, 3, 4)) for c in (C.square, C.symmetric, C.lower_triangular)]
    C.positive_semidefinite.check(num([[[1, 1], [1, 1]], [[1, 2], [2, 1]]]))
    C.is_dependent(D.Uniform.support), D.Binomial.support.is_discrete, repr(C.real_vector)
    repr(D.Normal(0, 1)), repr(D.Independent(D.Gamma(pos(2), 1), 1))
    [D.utils.vec_to_tril_matrix(D.utils.tril_matrix_to_vec(x(2, 4, 4), k), k) for k in (-2, 0, 2)]
    D.utils.broadcast_all(x(3), 2, ints(3, 2, 1)), D.utils.broadcast_all(1, 2.0)
    D.ExponentialFamily.entropy(D.Gamma(pos(3), pos(3))).detach()
    D.kl._kl_expfamily_expfamily(D.Dirichlet(pos(2, 3)), D.Dirichlet(pos(3))).detach()
    D.kl_divergence(D.Wishart(pos() + 3, spd(3)), D.Wishart(5, spd(3))).detach()
    D.LKJCholesky(4, pos(2)).log_prob(D.CorrCholeskyTransform()(x(6)))
    D.Gamma(floats(2000).exp(), 1).sample(), D.Beta(floats(500).exp(), 2).sample(), torch.randn(1)
    torch.poisson(floats(2000).mul(3).exp()), torch.rand(1)
    torch.binomial(floats(2000).mul(3).exp().round(), floats(2000).sigmoid()), torch.rand(1)
    D.Categorical(logits=floats(300, 50)).sample(), D.Bernoulli(floats(9).sigmoid()).sample()
""")
def test_agrees(code):
    agrees(PRELUDE + code, strides=False)


def test_exponential_draws_are_exact():
    ours, theirs = (
        evaluate(
            "torch.empty(200_003, dtype=torch.float32).exponential_(3).numpy()", Inputs(library)
        )
        for library in (rushlight, torch)
    )
    assert ours.tobytes() == theirs.tobytes()


@table("""
    D.Normal(0, -1) | scale
    D.Normal(nan, 1) | loc
    D.Normal([0], 1) | [0]
    D.Normal(0, -1, False).sample() | scale
    D.Beta(1, 0) | concentration0
    D.Bernoulli() | probs
    D.Bernoulli(0.5, 0.5) | logits
    D.Bernoulli(0.5).log_prob(num(0.5)) | Boolean
    D.Categorical(num([-1, 2])) | Simplex
    D.Categorical(logits=num([inf, 0])) | logits
    D.Categorical(num([1, 2])).log_prob(num(2)) | upper_bound=1
    D.OneHotCategorical(num([-1, 2])) | Simplex
    D.Geometric(0.0) | positive
    D.Uniform(1, 1) | low
    D.Gamma(pos(2), 1).log_prob(pos(3)) | [3]
    D.Dirichlet(pos(2)).log_prob(pos(3)) | [3]
    D.Laplace(0, 1).log_prob(1.0) | tensor
    D.MultivariateNormal(x(2), num([[1, 2], [2, 1]])) | PositiveDefinite
    D.MultivariateNormal(x(2)) | exactly one
    D.LowRankMultivariateNormal(x(2), x(3, 1), pos(2)) | [3, 1]
    D.Wishart(0.5, spd(2)) | df
    D.Multinomial(num(3), pos(2)) | total_count
    D.Independent(D.Normal(0, 1), 1) | reinterpreted_batch_ndims
    D.MixtureSameFamily(D.Categorical(pos(2)), D.Normal(x(3), 1)) | [3]
    D.TransformedDistribution(D.Normal(0, 1), D.SoftmaxTransform()) | dims
    D.kl_divergence(D.Normal(0, 1), D.Cauchy(0, 1)) | Cauchy
    D.biject_to(C.lower_cholesky) | LowerCholesky
    D.ExpTransform(2) | cache_size
    type("Own", (D.Normal,), {"__init__": lambda s: D.Normal.__init__(s, 0, 1)})().expand((2,)) | Own
    torch.binomial(ints(3, 2), floats(2)) | int64
    torch._standard_gamma(ints(3, 2)) | int64
""")
def test_refuses(code):
    code, word = code.rsplit(" | ", 1)
    refuses(PRELUDE + code, word)


@pytest.mark.parametrize("source", [x for x in FAMILIES if "MultivariateNormal(x" in x])
def test_normals_under_autocast(source):
    code = f"leaf = floats; {PRELUDE}d = D.{source}; d.log_prob(d.mean + 1)"
    with rushlight.autocast("cpu"):
        narrow = evaluate(code, Inputs(rushlight))
    rushlight.testing.assert_close(
        narrow, evaluate(code, Inputs(rushlight)), rtol=0.05, atol=0.1, check_dtype=False
    )
