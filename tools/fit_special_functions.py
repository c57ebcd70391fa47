"""Regenerates src/rushlight/_ops/special/coefficients.py: python -m tools.fit_special_functions"""

import textwrap
from collections.abc import Iterator
from functools import cache, partial
from pathlib import Path

from mpmath import mp, mpf

from .fit_polynomials import DOUBLE, Fit, Function, minimax

MODULE = Path(__file__).parent.parent / "src/rushlight/_ops/special/coefficients.py"

Table = tuple[str, str, list[mpf]]  # a name, what it means, and its numbers


def fitted(
    name: str,
    form: str,
    function: Function,
    interval: tuple[float, float] = (-1, 1),
    unit: float | None = None,
) -> Table:
    """P to within about a rounding of `unit`, or of P itself."""
    whole = cache(mp.workdps(40)(function))
    scale = None if unit is None else lambda x: mpf(unit)
    fit = Fit(name, form, interval, whole, lambda x: 0, lambda x: 1, lambda x: x, 1.1, scale)
    return name, form, minimax(fit, DOUBLE)[::-1]


def of_square(function: Function, centre: float = 0) -> Function:
    """As a function of x^2 - centre."""
    return lambda t: function(mp.sqrt(t + centre))


def of_squashed(function: Function, width: float, shift: float = 0) -> Function:
    """As a function of 1 - width / (x + shift), which brings infinity in to 1."""
    return lambda u: function(width / (1 - u) - shift)


def envelope(order: int, x: mpf) -> mpf:
    """A - iB, where J + iY = (A - iB) exp(ix) / sqrt(x)."""
    return (mp.besselj(order, x) + 1j * mp.bessely(order, x)) * mp.expj(-x) * mp.sqrt(x)


def airy_argument(phase: mpf) -> mpf:
    return mp.cbrt(1.5 * phase) ** 2


def airy_envelope(phase: mpf) -> mpf:
    x = airy_argument(phase)
    return (mp.airyai(-x) - 1j * mp.airybi(-x)) * mp.expj(-phase) * mp.root(x, 4)


def wave(name: str, form: str, function: Function) -> Iterator[Table]:
    """The two parts of an envelope, from 4 up."""
    squashed = cache(of_squashed(function, 8))
    yield fitted(f"{name}_COSINE", f"A in {form}", lambda u: squashed(u).real, unit=0.5)
    yield fitted(f"{name}_SINE", f"B in {form}", lambda u: -squashed(u).imag, unit=0.5)


def bessel_tables(n: int) -> Iterator[Table]:
    j, y, i, k = (partial(f, n) for f in (mp.besselj, mp.bessely, mp.besseli, mp.besselk))
    half, pole, times = ("x/2 ", " - 1/x", "x ") if n else ("", "", "")
    yield fitted(
        f"J{n}_NEAR",
        f"J{n}(x) = {half}(1 + x^2 P(x^2 - 8)), up to 4",
        of_square(lambda x: (j(x) / (x / 2) ** n - 1) / x**2, 8),
        (-8, 8),
    )
    yield fitted(
        f"Y{n}_NEAR",
        f"Y{n}(x) = 2/pi (log(x) J{n}(x){pole}) + {times}P(x^2 - 8), up to 4",
        of_square(lambda x: (y(x) - 2 / mp.pi * (mp.log(x) * j(x) - n / x)) / x**n, 8),
        (-8, 8),
        unit=0.5,
    )
    form = f"J{n}(x) = (A(u) cos(x) + B(u) sin(x)) / sqrt(x), where u = 1 - 8/x, from 4"
    yield from wave(f"J{n}", form, partial(envelope, n))
    yield fitted(
        f"I{n}_NEAR",
        f"I{n}(x) = {half}(1 + x^2 P(x^2)), up to 10",
        of_square(lambda x: (i(x) / (x / 2) ** n - 1) / x**2),
        (0, 100),
    )
    yield fitted(
        f"I{n}_FAR",
        f"I{n}(x) = exp(x) P(1 - 20/x) / sqrt(x), from 10",
        of_squashed(lambda x: i(x) * mp.exp(-x) * mp.sqrt(x), 20),
    )
    yield fitted(
        f"K{n}_NEAR",
        f"K{n}(x) = {'1/x + ' if n else '-'}log(x) I{n}(x) + {times}P(x^2), up to 1",
        of_square(lambda x: (k(x) - n / x + (-1) ** n * mp.log(x) * i(x)) / x**n),
        (0, 1),
    )
    yield fitted(
        f"K{n}_FAR",
        f"K{n}(x) = exp(-x) P(1 - 8 / (x + 3)) / sqrt(x), from 1",
        of_squashed(lambda x: k(x) * mp.exp(x) * mp.sqrt(x), 8, 3),
    )


def airy_tables() -> Iterator[Table]:
    def decay(phase: mpf) -> mpf:
        x = airy_argument(phase)
        return mp.airyai(x) * mp.exp(phase) * mp.root(x, 4)

    form = "Ai(x) = P(x + 1), from -3.5 to 1.5"
    yield fitted("AIRY_NEAR", form, lambda t: mp.airyai(t - 1), (-2.5, 2.5), unit=0.5)
    form = "Ai(x) = exp(-z) P(1 - 8 / (z + 3)) / x^(1/4), where z = 2/3 x^(3/2), from z = 1"
    yield fitted("AIRY_FAR", form, of_squashed(decay, 8, 3))
    form = "Ai(-x) = (A(u) cos(z) + B(u) sin(z)) / x^(1/4), where u = 1 - 8/z, from z = 4"
    yield from wave("AIRY", form, airy_envelope)


def normal_form_series(count: int) -> list[mpf]:
    """The Taylor series of z / m, where z^2 / 2 = m - log(1 + m), and so m m' = z (1 + m)."""
    m = [mpf(0), mpf(1)]
    for n in range(2, count + 1):
        m.append(m[n - 1] / (n + 1) - mp.fdot(m[2:n], m[n - 1 : 1 : -1]) / 2)
    reciprocal = [mpf(1)]
    for n in range(1, count):
        reciprocal.append(-mp.fdot(m[2 : n + 2], reciprocal[::-1]))
    return reciprocal


def gamma_tables() -> Iterator[Table]:
    root = mp.findroot(mp.digamma, 1.5)
    yield "DIGAMMA_ROOT", "The positive root r of digamma, in pieces", [root, root - float(root)]
    yield fitted(
        "DIGAMMA_NEAR",
        "digamma(x) = (x - r) P(x - 1.5) / x, from 1 to 2",
        lambda t: mp.digamma(t + 1.5) * (t + 1.5) / (t + 1.5 - root),
        (-0.5, 0.5),
    )
    yield fitted(
        "DIGAMMA_FAR",
        "digamma(x) = log(x) - P(1 - 4/x) / x, from 2",
        of_squashed(lambda x: (mp.log(x) - mp.digamma(x)) * x, 4),
    )
    yield fitted(
        "LGAMMA_NEAR",
        "lgamma(x) = (x - 2) P(x - 2.5), from 2 to 3",
        lambda t: mp.loggamma(t + 2.5) / (t + 0.5),
        (-0.5, 0.5),
    )
    yield (
        "STIRLING",
        "lgamma(x + 1) = (x + 1/2) log(x) - x + log(2 pi) / 2 + P(1 / x^2) / x, from 20",
        [mp.bernoulli(n) / (n * (n - 1)) for n in range(12, 0, -2)],
    )
    yield (
        "EULER_MACLAURIN",
        "The Bernoulli numbers B(n) / n!, for n = 2, 4, 6, ...",
        [mp.bernoulli(n) / mp.factorial(n) for n in range(2, 26, 2)],
    )
    yield fitted(
        "ATANH",
        "atanh(x) = x + x^3 P(x^2), up to 1/3",
        of_square(lambda x: (mp.atanh(x) - x) / x**3),
        (0, 1 / 9),
    )
    form = "The Taylor series of z / m, where z^2 / 2 = m - log(1 + m), from the lowest power up"
    yield "NORMAL_FORM", form, normal_form_series(26)


def tables() -> Iterator[Table]:
    yield fitted(
        "ERFCX",
        "erfcx(x) = P(1 - 6 / (x + 3)) / (x + 0.5), from 0",
        of_squashed(lambda x: mp.erfc(x) * mp.exp(x * x) * (x + 0.5), 6, 3),
    )
    yield from gamma_tables()
    yield from bessel_tables(0)
    yield from bessel_tables(1)
    yield from airy_tables()


def main() -> None:
    mp.dps = 100
    lines = [
        '"""Tables for the special functions. Polynomials run from the highest power down.\n',
        'Written by tools/fit_special_functions.py.\n"""\n\n# fmt: off',
    ]
    for name, meaning, numbers in tables():
        text = " ".join(f"{float(number)!r}," for number in numbers)
        lines += [
            f"# {meaning}",
            f"{name} = (",
            textwrap.indent(textwrap.fill(text, 96), "    "),
            ")",
        ]
    MODULE.write_text("\n".join(lines) + "\n")


if __name__ == "__main__":
    main()
