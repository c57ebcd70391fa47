"""Regenerates csrc/cpu/math/coefficients.h. Needs mpmath, and clang-format on the PATH."""

import itertools
import subprocess
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from mpmath import mp, mpf

HEADER = Path(__file__).parent.parent / "csrc/cpu/math/coefficients.h"
SINGLE, DOUBLE = 24, 53  # bits of precision
NODES = 200
ROUNDS = 20

Function = Callable[[mpf], mpf]


class Fit(NamedTuple):
    """Asks for the shortest P with |whole(x) - known(x) - factor(x) P(variable(x))| in bounds."""

    name: str
    form: str
    interval: tuple[float, float]
    whole: Function
    known: Function
    factor: Function
    variable: Function
    tolerance: float = 0.2  # in units of 2^-precision
    unit: Function | None = None  # what the error is relative to; `whole` by default


def odd(name: str, function: Function, end: float) -> Fit:
    """An odd function that starts as x."""
    form = f"{name.lower()}(x) = x + x^3 P(x^2)"
    return Fit(name, form, (0, end), function, lambda x: x, lambda x: x**3, lambda x: x * x)


def erfinv_ratio(w: mpf) -> mpf:
    x = mp.sqrt(-mp.expm1(-w))
    return mp.erfinv(x) / x


def erfinv_tail(name: str, start: float, end: float, centre: int) -> Fit:
    form = f"erfinv(x) / x = P(t - {centre}), where t = sqrt(-log(1 - x^2))"
    return Fit(
        name, form, (start, end), lambda t: erfinv_ratio(t * t),
        lambda t: 0, lambda t: 1, lambda t: t - centre, 0.7,
    )  # fmt: skip


def erfc_ratio(u: mpf) -> mpf:
    x = 3 * (1 + u) / (1 - u)
    return mp.erfc(x) * mp.exp(x * x) * (x + 0.5) / 0.625


def fits(precision: int) -> list[Fit]:
    single = precision == SINGLE
    # fmt: off
    return [
        Fit("Exp", "exp(x) = 1 + x + x^2 P(x)", (-0.347, 0.347),
            mp.exp, lambda x: 1 + x, lambda x: x * x, lambda x: x),
        Fit("Expm1", "expm1(x) = x + x^2 P(x)", (-0.347, 0.347),
            mp.expm1, lambda x: x, lambda x: x * x, lambda x: x, 0.1),
        Fit("Exp2", "exp2(x) = 1 + x P(x)", (-0.5, 0.5),
            lambda x: 2**x, lambda x: 1, lambda x: x, lambda x: x, 0.25),
        Fit("Log", "2 atanh(x) = 2 x + x^3 P(x^2)", (0, 0.2),
            lambda x: 2 * mp.atanh(x), lambda x: 2 * x, lambda x: x**3, lambda x: x * x),
        # pow multiplies this error by as much as the logarithm of the largest number.
        Fit("WideLog", "2 atanh(x) = 2 x + 2/3 x^3 + x^5 P(x^2)", (0, 0.2),
            lambda x: 2 * mp.atanh(x), lambda x: 2 * x + 2 * x**3 / 3, lambda x: x**5,
            lambda x: x * x, 0.2 / (89 if single else 710)),
        odd("Sin", mp.sin, 0.8),
        Fit("Cos", "cos(x) = 1 - x^2 / 2 + x^4 P(x^2)", (0, 0.8),
            mp.cos, lambda x: 1 - x * x / 2, lambda x: x**4, lambda x: x * x),
        odd("Asin", mp.asin, 0.5),
        odd("Atan", mp.atan, 0.5),
        odd("Sinh", mp.sinh, 1),
        odd("Tanh", mp.tanh, 0.625),
        Fit("Erf", "erf(x) = x + x P(x^2)", (0, 1),
            mp.erf, lambda x: x, lambda x: x, lambda x: x * x),
        Fit("ErfTail", "erfc(x)^(1/4) = P(x - 1)", (1, 4 if single else 6),
            lambda x: mp.erfc(x) ** 0.25, lambda x: 0, lambda x: 1, lambda x: x - 1, 0.3,
            unit=lambda x: mp.erfc(x) ** -0.75 / 4),
        Fit("Erfc", "erfc(x) exp(x^2) (x + 0.5) / 0.625 = 1 + P(u), where u = (x - 3) / (x + 3)",
            (-0.715, 0.55 if single else 0.81), erfc_ratio, lambda u: 1, lambda u: 1, lambda u: u),
        Fit("Erfinv", "erfinv(x) / x = P(w - 2), where w = -log(1 - x^2)", (0, 4),
            erfinv_ratio, lambda w: 0, lambda w: 1, lambda w: w - 2, 0.7),
        erfinv_tail("ErfinvTail", 2, 4, 3),
        erfinv_tail("ErfinvFarTail", 4, 6.01, 5),
    ]
    # fmt: on


def rounded(value: mpf, bits: int) -> mpf:
    with mp.workprec(bits):
        return +value


def least_squares(
    powers: Sequence[Sequence[mpf]], targets: Sequence[mpf], weights: Sequence[mpf], bits: int
) -> list[mpf]:
    """Rounds one coefficient at a time, so that the later ones make up for it."""
    count = (len(powers) + 1) // 2
    moments = [mp.fdot(weights, power) for power in powers]
    weighted = [weight * target for weight, target in zip(weights, targets, strict=True)]
    rows = [[*moments[i : i + count], mp.fdot(weighted, powers[i])] for i in range(count)]
    for last in reversed(range(count)):
        for i in range(last):
            ratio = rows[i][last] / rows[last][last]
            rows[i] = [a - ratio * b for a, b in zip(rows[i], rows[last], strict=True)]
    result: list[mpf] = []
    for i, row in enumerate(rows):
        result.append(rounded((row[-1] - mp.fdot(row[:i], result)) / row[i], bits))
    return result


def minimax(fit: Fit, precision: int) -> list[mpf]:
    """Lawson's method: least squares, with weight moving to where the error is largest."""
    start, end = map(mpf, fit.interval)
    angles = (mp.pi * (i + 0.5) / NODES for i in range(NODES))
    nodes = [start + (end - start) * (1 + mp.cos(angle)) / 2 for angle in angles]
    points = [fit.variable(x) for x in nodes]
    targets = [(fit.whole(x) - fit.known(x)) / fit.factor(x) for x in nodes]
    scales = [abs(fit.factor(x) / (fit.unit or fit.whole)(x)) * 2**precision for x in nodes]
    for count in itertools.count(2):
        powers = [[point**k for point in points] for k in range(2 * count - 1)]
        weights = [scale**2 for scale in scales]
        best, best_error = [], mp.inf
        for _ in range(ROUNDS):
            terms = least_squares(powers, targets, weights, precision)
            errors = [
                abs(mp.polyval(terms[::-1], point) - target) * scale
                for point, target, scale in zip(points, targets, scales, strict=True)
            ]
            if max(errors) < best_error:
                best, best_error = terms, max(errors)
            if best_error > 5 * fit.tolerance:
                break
            weights = [weight * error for weight, error in zip(weights, errors, strict=True)]
        if best_error <= fit.tolerance:
            return best
        if count == 40:
            break
    raise ValueError(f"no polynomial meets the tolerance of {fit.name}")


def pieces(value: mpf, *widths: int) -> list[mpf]:
    """Numbers of the given widths in bits that add up to `value`."""
    result: list[mpf] = []
    for width in widths:
        result.append(rounded(value - sum(result), width))
    return result


def tables(precision: int) -> dict[tuple[str, str], list[mpf]]:
    short = precision - (8 if precision == SINGLE else 11)
    exact = "in pieces; the first times any exponent is exact"
    return {
        ("Ln2", f"log(2) {exact}"): pieces(mp.ln2, short, precision),
        ("Log10Of2", f"log10(2) {exact}"): pieces(mp.log10(2), short, precision),
        ("Log2OfE", "log2(e) in pieces"): pieces(1 / mp.ln2, precision, precision),
        ("Log10OfE", "log10(e) in pieces"): pieces(1 / mp.ln10, precision, precision),
        ("TwoThirds", "2/3 in pieces"): pieces(mpf(2) / 3, precision, precision),
        ("HalfPi", "pi/2 in pieces"): pieces(mp.pi / 2, precision, precision, precision),
    } | {(fit.name, fit.form): minimax(fit, precision) for fit in fits(precision)}


def main() -> None:
    mp.dps = 100
    singles, doubles = tables(SINGLE), tables(DOUBLE)
    lines = [
        "// Constants, and polynomials from the lowest power up.",
        "// Written by tools/fit_polynomials.py, which holds each one's interval and tolerance.",
        '#pragma once\n\n#include "cpu/kernel.h"\n\nnamespace rl::RL_ISA {\n',
        "template <int kSingles, int kDoubles>",
        "struct Terms { float singles[kSingles]; double doubles[kDoubles]; };\n",
    ]
    for (name, comment), single in singles.items():
        double = doubles[name, comment]
        first = ", ".join(f"{float(term):.8e}f" for term in single)
        second = ", ".join(repr(float(term)) for term in double)
        kind = f"Terms<{len(single)}, {len(double)}>"
        lines += [f"// {comment}", f"inline constexpr {kind} k{name}{{{{{first}}}, {{{second}}}}};"]
    HEADER.write_text("\n".join([*lines, "\n}  // namespace rl::RL_ISA\n"]))
    subprocess.run(["clang-format", "-i", HEADER], check=True)


if __name__ == "__main__":
    main()
