"""The special functions against mpmath."""

import time
from functools import partial

import numpy as np
import pytest
from mpmath import mp, mpf

import rushlight
from rushlight import special


def even(start, end):
    return lambda random: random.uniform(start, end)


def decades(first, last, sign=1):
    return lambda random: sign * 10 ** random.uniform(first, last)


def whole(start, end):
    return lambda random: float(random.integers(start, end))


def normal_quantile(p):
    return mp.findroot(lambda x: mp.log(mp.ncdf(x) / p), -mp.sqrt(-2 * mp.log(p)))


def lower_gamma(a, x):
    return x**a * mp.exp(-x) / mp.gamma(a + 1) * mp.hyp1f1(1, a + 1, x, maxterms=10**6)


def upper_gamma(a, x):
    return mp.gammainc(a, x, regularized=True)


def hurwitz(s, q):
    with mp.extradps(int(s * mp.log10(1 + abs(q)))):  # mpmath bounds the absolute error
        return mp.zeta(s, q).real


def chebyshev_kind(weight, offset=0):
    return lambda x, n: mp.chebyt(n, x) + (weight * x + offset) * mp.chebyu(n - 1, x)


def hermite_he(x, n):
    return mp.hermite(n, x / mp.sqrt(2)) / mp.sqrt(2) ** n


J0, J1, Y0, Y1, I0, I1, K0, K1 = (
    partial(function, order)
    for function in (mp.besselj, mp.bessely, mp.besseli, mp.besselk)
    for order in (0, 1)
)
SMALL, WAVES, HUGE = decades(-300, 0), even(0, 12), decades(1, 15)

# name, reference, the error allowed in roundings, the size below which that error is absolute
# (near a zero), and then a way to draw each argument
CASES = [
    ("erfinv", mp.erfinv, 4, 0, even(-1, 1)),
    ("erfinv", mp.erfinv, 4, 0, lambda random: 1 - decades(-15, 0)(random)),
    *[
        ("erfcx", lambda x: mp.erfc(x) * mp.exp(x * x), 4, 0, x)
        for x in (even(-26, 9), WAVES, HUGE)
    ],
    ("ndtr", mp.ncdf, 30, 0, even(-5, 9)),
    ("log_ndtr", lambda x: mp.log(mp.ncdf(x)), 16, 0, even(-40, 3)),
    ("log_ndtr", lambda x: mp.log1p(-mp.ncdf(-x)), 1500, 0, even(3, 37)),
    *[("ndtri", normal_quantile, 6, 0, p) for p in (even(0, 1), SMALL, decades(-14, -1))],
    ("gammaln", mp.loggamma, 4, 0, even(0, 30)),
    *[("digamma", mp.digamma, 4, 0, x) for x in (even(1, 3), SMALL, WAVES, HUGE)],
    ("digamma", mp.digamma, 8, 4, even(-50, 0)),
    ("zeta", hurwitz, 16, 0, even(1, 12), WAVES),
    ("zeta", hurwitz, 16, 0, even(1, 3), decades(-9, 9)),
    ("zeta", hurwitz, 64, 0, even(10, 100), even(0, 100)),
    ("zeta", hurwitz, 64, 8, whole(2, 9), even(-30, 0)),
    ("gammainc", lower_gamma, 200, 0, even(0, 30), even(0, 30)),
    ("gammainc", lower_gamma, 200, 0, decades(-9, 0), decades(-9, 1)),
    ("gammainc", lower_gamma, 200, 0, even(1e6, 1e6 + 4e3), even(1e6, 1e6 + 4e3)),
    ("gammainc", lower_gamma, 1000, 0, even(20, 300), even(20, 300)),
    ("gammaincc", upper_gamma, 200, 0, even(0, 30), even(0, 50)),
    ("gammaincc", upper_gamma, 200, 0, decades(-9, 0), even(0, 3)),
    ("gammaincc", upper_gamma, 1000, 0, even(20, 300), even(20, 300)),
    *[("bessel_j0", J0, 4, 0.5, x) for x in (WAVES, even(-50, 50))],
    *[("bessel_j1", J1, 4, 0.5, x) for x in (WAVES, even(-50, 50))],
    *[("bessel_y0", Y0, 4, 0.5, x) for x in (WAVES, SMALL)],
    *[("bessel_y1", Y1, 4, 0.5, x) for x in (WAVES, SMALL)],
    ("bessel_j0", J0, 4, 1e-3, decades(6, 7)),
    ("bessel_j1", J1, 4, 0, SMALL),
    ("spherical_bessel_j0", mp.sinc, 4, 0, even(-50, 50)),
    *[("i0", I0, 6, 0, x) for x in (WAVES, even(-713, 713))],
    *[("i1", I1, 6, 0, x) for x in (WAVES, SMALL, even(-713, 713))],
    *[("i0e", lambda x: I0(x) * mp.exp(-abs(x)), 6, 0, x) for x in (even(-20, 20), HUGE)],
    *[("i1e", lambda x: I1(x) * mp.exp(-abs(x)), 6, 0, x) for x in (even(-20, 20), HUGE)],
    *[("modified_bessel_k0", K0, 4, 0, x) for x in (even(0, 3), SMALL, even(50, 700))],
    *[("modified_bessel_k1", K1, 4, 0, x) for x in (even(0, 3), SMALL, even(50, 700))],
    ("scaled_modified_bessel_k0", lambda x: K0(x) * mp.exp(x), 4, 0, decades(-2, 4)),
    ("scaled_modified_bessel_k1", lambda x: K1(x) * mp.exp(x), 4, 0, decades(-2, 4)),
    ("airy_ai", mp.airyai, 8, 0.5, even(-5, 2)),
    # Far out, the rounding of the phase or the exponent dominates.
    ("airy_ai", mp.airyai, 200, 0.5, even(-50, -3)),
    ("airy_ai", mp.airyai, 40, 0, even(1, 10)),
    ("chebyshev_polynomial_t", chebyshev_kind(0), 1e3, 1, even(-1.1, 1.1), whole(1, 200)),
    ("chebyshev_polynomial_u", chebyshev_kind(1), 1e3, 1, even(-1.1, 1.1), whole(1, 200)),
    ("chebyshev_polynomial_v", chebyshev_kind(1, -1), 1e3, 1, even(-1.1, 1.1), whole(1, 200)),
    ("chebyshev_polynomial_w", chebyshev_kind(1, 1), 1e3, 1, even(-1.1, 1.1), whole(1, 200)),
    ("hermite_polynomial_h", lambda x, n: mp.hermite(n, x), 100, 0, even(9, 20), whole(0, 30)),
    ("hermite_polynomial_he", hermite_he, 100, 0, even(-20, -12), whole(0, 30)),
    ("legendre_polynomial_p", lambda x, n: mp.legendre(n, x), 100, 1, even(-2, 2), whole(0, 50)),
    ("laguerre_polynomial_l", lambda x, n: mp.laguerre(n, 0, x), 1e3, 1, even(-5, 2), whole(0, 50)),
]


def check(function, reference, roundings, floor, draws, count):
    random = np.random.default_rng(0)
    for dtype, allowed in ((np.float64, roundings), (np.float32, 1)):
        arguments = np.array([[draw(random) for _ in range(count)] for draw in draws], dtype)
        results = function(*rushlight.from_numpy(arguments)).tolist()
        limits = np.finfo(dtype)
        # These run as vectors of float32; the others compute in double precision.
        if function.__name__ in ("erfinv", "ndtr", "gammaln", "trigamma"):
            allowed = roundings
        for point, result in zip(arguments.T.tolist(), results):
            if 0 in point[:1] or (function.__name__ == "erfinv" and point == [1]):
                continue
            with mp.workdps(60 if max(map(abs, point)) > 1e5 else 30):
                exact = reference(*map(mpf, point))
            if abs(exact) > float(limits.max):
                assert result == mp.sign(exact) * mp.inf, point
            else:
                scale = max(abs(exact), floor, float(limits.tiny))
                assert float(abs(result - exact) / scale) / float(limits.eps) <= allowed, point


@pytest.mark.parametrize("case", CASES, ids=lambda case: case[0])
def test_against_mpmath(case, full):
    name, reference, roundings, floor, *draws = case
    check(getattr(special, name), reference, roundings, floor, draws, 300 if full else 12)


@pytest.mark.parametrize(("order", "roundings"), [(1, 8), (2, 16), (7, 64), (200, 4000)])
def test_polygamma(order, roundings, full):
    def polygamma(x):
        return x.polygamma(order)

    polygamma.__name__ = "trigamma" if order == 1 else "polygamma"
    draws = [even(0, 20) if order < 100 else even(40, 200)]
    check(polygamma, partial(mp.psi, order), roundings, 0, draws, 300 if full else 12)


@pytest.mark.parametrize(
    ("name", "points", "neighbours"),
    [
        (
            "legendre_polynomial_p",
            [-1, -0.7, 0.01, 0.999999, 1.00001],
            lambda x, n: (2 * n + 1) * x,
        ),
        ("laguerre_polynomial_l", [-0.5, -1e-5, 0, 1e-5, 3, 60], lambda x, n: 2 * n + 1 - x),
    ],
)
def test_asymptotic_forms_continue_the_recurrence(name, points, neighbours):
    x, n = rushlight.tensor(points, dtype=rushlight.float64), 65536
    before, last, first = (getattr(special, name)(x, n + step) for step in (-1, 0, 1))
    np.testing.assert_allclose(first, (neighbours(x, n) * last - n * before) / (n + 1), 1e-6)


def test_extreme_arguments_take_bounded_time():
    sizes = [0, 1e-320, 1e-9, 0.5, 1, 1 + 1e-15, 20, 1e9 + 0.5, 1e18, 1e308, np.inf, np.nan]
    x = rushlight.tensor(sizes + [-size for size in sizes], dtype=rushlight.float64)
    names = [name for name in special.__all__ if "polynomial" in name]
    start = time.process_time()
    for name in [*names, "zeta", "gammainc", "gammaincc"]:
        assert getattr(special, name)(x[:, None], x).shape == (len(x), len(x))
    assert x.polygamma(2**62).shape == x.shape
    assert time.process_time() - start < 2
