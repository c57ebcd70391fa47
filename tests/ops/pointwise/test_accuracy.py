"""Rounding error of the elementary functions, in units in the last place, per instruction set."""

import os
import subprocess
import sys
import zlib
from functools import cache

import mpmath
import numpy as np
import pytest

WIDE = np.longdouble
pytestmark = pytest.mark.skipif(np.finfo(WIDE).nmant < 63, reason="needs a wide long double")

WORKER = """
import sys, numpy as np, rushlight
results = {}
for key, arguments in np.load(sys.argv[1]).items():
    results[key] = getattr(rushlight, key.split()[0])(*rushlight.from_numpy(arguments)).numpy()
np.savez(sys.argv[2], **results)
"""


def by_mpmath(function):
    @mpmath.workdps(25)
    def precise(x):
        value = function(float(x))
        mantissa, exponent = mpmath.frexp(value) if mpmath.isfinite(value) else (value, 0)
        high = float(mantissa)
        return np.ldexp(WIDE(high) + np.nan_to_num(float(mantissa - high)), exponent)

    return np.vectorize(precise, [WIDE])


# name: (the reference, and intervals that deserve a closer look than the whole range gets)
FUNCTIONS = {
    "exp": (np.exp, [(-1, 1), (-110, 90), (-750, 712)]),
    "exp2": (np.exp2, [(-1, 1), (-152, 130), (-1080, 1026)]),
    "expm1": (np.expm1, [(-1, 1), (-40, 90), (700, 712)]),
    "log": (np.log, [(0.5, 2), (0, 100)]),
    "log2": (np.log2, [(0.5, 2), (0, 100)]),
    "log10": (np.log10, [(0.5, 2), (0, 100)]),
    "log1p": (np.log1p, [(-1, 1), (0, 100)]),
    "sqrt": (np.sqrt, [(0, 4)]),
    "rsqrt": (lambda x: 1 / np.sqrt(x), [(0, 4)]),
    "sin": (np.sin, [(-7, 7), (0, 2e5), (0, 2e12)]),
    "cos": (np.cos, [(-7, 7), (0, 2e5), (0, 2e12)]),
    "tan": (np.tan, [(-7, 7), (0, 2e5), (0, 2e12)]),
    "asin": (np.arcsin, [(-1, 1), (0.49, 0.6)]),
    "acos": (np.arccos, [(-1, 1), (0.999, 1)]),
    "atan": (np.arctan, [(-3, 3)]),
    "atan2": (np.arctan2, [(-3, 3)]),
    "hypot": (np.hypot, [(-3, 3)]),
    "sinh": (np.sinh, [(-2, 2), (0, 90), (700, 712)]),
    "cosh": (np.cosh, [(-2, 2), (0, 90), (700, 712)]),
    "tanh": (np.tanh, [(-1, 1), (0, 20)]),
    "asinh": (np.arcsinh, [(-2, 2)]),
    "acosh": (np.arccosh, [(1, 1.001), (1, 5)]),
    "atanh": (np.arctanh, [(-1, 1), (0.999, 1)]),
    "pow": (np.power, [(0, 3), (-30, 30), (0, 150)]),
    "erf": (by_mpmath(lambda x: mpmath.erf(np.clip(x, -30, 30))), [(-1.5, 1.5), (1, 6)]),
    "erfc": (by_mpmath(lambda x: mpmath.erfc(np.clip(x, -30, 30))), [(-2, 2), (0, 11), (0, 28)]),
}
BINARY = {"atan2", "hypot", "pow"}
DTYPES = ["float32", "float64"]


def arguments_for(name, dtype, count):
    random, limits = np.random.default_rng(zlib.crc32(name.encode())), np.finfo(dtype)
    count //= 20 if name.startswith("erf") else 1
    shape = (1 + (name in BINARY), count)
    edges = [0, 0.5, 1, 2, 3, limits.smallest_subnormal, limits.tiny, limits.max, np.inf, np.nan]
    edges = np.array([sign * edge for edge in edges for sign in (1, -1)])
    bits = random.integers(0, 2**limits.bits, shape, f"u{limits.bits // 8}")
    parts = [np.reshape(np.meshgrid(*[edges] * shape[0]), (shape[0], -1)), bits.view(dtype)]
    parts += [random.uniform(*interval, shape) for interval in FUNCTIONS[name][1]]
    if name in ("sin", "cos", "tan"):  # where reducing the angle cancels the most
        parts.append(np.rint(2 ** random.uniform(0, 42, shape)) * (2 * np.arctan(WIDE(1))))
    if name == "pow":  # results of every size, and negative bases with whole exponents
        base = 1 + random.uniform(-1, 1, count) * 2 ** random.uniform(-20, 0, count)
        exponent = random.uniform(-1.2, 1.02, count) * limits.maxexp / np.log2(base)
        parts += [np.stack([base, exponent]), np.stack([-base, np.rint(exponent)])]
    return np.concatenate([part.astype(dtype) for part in parts], axis=1)


@cache
def cases(count):
    """The arguments and the exact results, by "name dtype"."""
    found = {}
    with np.errstate(all="ignore"):
        for name, (reference, _) in FUNCTIONS.items():
            for dtype in DTYPES:
                arguments = arguments_for(name, dtype, count)
                found[f"{name} {dtype}"] = arguments, reference(*arguments.astype(WIDE))
    return found


@pytest.fixture(scope="module", params=["baseline", "avx2", "avx512"])
def measured(request, tmp_path_factory):
    """Each case with its results. A processor without the instruction set runs its best one."""
    known = cases(400_000 if request.config.getoption("--full") else 10_000)
    folder = tmp_path_factory.mktemp(request.param)
    files = [folder / "arguments.npz", folder / "results.npz"]
    np.savez(files[0], **{key: arguments for key, (arguments, _) in known.items()})
    settings = {"RUSHLIGHT_ISA": request.param, "PYTHONPATH": os.pathsep.join(sys.path)}
    subprocess.run([sys.executable, "-c", WORKER, *files], env=os.environ | settings, check=True)
    with np.load(files[1]) as results:
        found = {key: (*case, results[key]) for key, case in known.items()}
    for file in files:
        file.unlink()
    return found


def errors_in_ulp(result, exact):
    limits = np.finfo(result.dtype)
    with np.errstate(all="ignore"):
        _, exponent = np.frexp(np.maximum(np.abs(exact), limits.tiny))
        errors = np.abs(result - exact) / np.ldexp(WIDE(limits.eps), exponent - 1)
        is_special = ~np.isfinite(result) & (result == exact.astype(result.dtype))
    is_special |= np.isnan(result) & np.isnan(exact)
    return np.where(is_special, 0, np.nan_to_num(errors, nan=np.inf))


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("name", FUNCTIONS)
def test_within_two_ulp(measured, name, dtype):
    arguments, exact, result = measured[f"{name} {dtype}"]
    errors = errors_in_ulp(result, exact)
    assert errors.max() <= 2, f"{name}{arguments[:, errors.argmax()].tolist()}"
    if not name.startswith("erf"):  # mpmath has no negative zero
        assert (np.signbit(result) == np.signbit(exact))[exact == 0].all()
