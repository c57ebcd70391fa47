"""The formulas that distributions are fused from. They are loaded with that package.

Where a parameter is large, the terms of a log density are far larger than their sum. There they are
taken about the mode, in Loader's saddle point form, and nothing cancels.
"""

from __future__ import annotations

import math

from ..._dispatch.annotations import Operand, Tensor
from ..._dispatch.declare import formula, pointwise
from ..._formulas import libm
from ..._formulas.flags import FLOAT, INTEGER, INTERNAL, TO_BOOL, TO_FLOAT
from ..pointwise.exponential import log, sigmoid
from ..pointwise.selection import where
from ..special.coefficients import ATANH, DIGAMMA_FAR, LGAMMA_NEAR, STIRLING
from ..special.gamma import digamma, trigamma
from .activations import log_sigmoid

LARGE_COUNT = 10  # from here up, Stirling's series reaches double precision
LOG_ROOT_TAU = math.log(math.tau) / 2


@pointwise(TO_BOOL, INTERNAL, dtypes=INTEGER | FLOAT)
def is_whole_between(input: Operand, low: Operand, high: Operand) -> Tensor:
    if input.is_floating_point():
        return input >= low and input <= high and input - libm.floor(input) == 0
    return input >= low and input <= high


@formula
def lgamma_of_small(x: Tensor) -> Tensor:
    """From 0 to LARGE_COUNT + 1, a vector at a time."""
    part = x - libm.floor(x)
    first = (part + 2 if x >= 3 else 1) * (part + 3 if x >= 4 else 1) * (part + 4 if x >= 5 else 1)
    next = (part + 5 if x >= 6 else 1) * (part + 6 if x >= 7 else 1) * (part + 7 if x >= 8 else 1)
    last = (part + 8 if x >= 9 else 1) * (part + 9 if x >= 10 else 1)
    logarithm = libm.log(first * next * last if x >= 2 else x if x >= 1 else x * (x + 1))
    return part * libm.polynomial(part - 0.5, LGAMMA_NEAR) + (logarithm if x >= 2 else -logarithm)


@formula
def poisson_about_mode(count: Tensor, rate: Tensor, log_rate: Tensor) -> Tensor:
    """For a large count. `log_rate` serves where the rate has underflowed."""
    inverse, log_count = 1 / count, libm.log(count)
    excess, quotient = (rate - count) * inverse, rate * inverse
    ratio = excess / (2 + excess)  # log(1 + excess) = 2 atanh(ratio), whose first term cancels
    near = ratio * (excess - 2 * ratio**2 * libm.polynomial(ratio**2, ATANH))
    log_quotient = libm.log(quotient) if quotient > 1e-30 else log_rate - log_count
    far = rate if rate == math.inf else excess - log_quotient
    stirling = libm.polynomial(inverse * inverse, STIRLING) * inverse
    deviance = near if libm.abs(excess) < 0.5 else far
    return -count * deviance - (0.5 * log_count + LOG_ROOT_TAU + stirling)


@formula
def poisson_term(count: Tensor, successor: Tensor, rate: Tensor, log_rate: Tensor) -> Tensor:
    """`successor` is `count + 1`, with the digits that a tiny one would lose."""
    is_large, result = count >= LARGE_COUNT, 0
    if libm.any(not is_large):
        result = (0 if count == 0 else count * log_rate) - rate - lgamma_of_small(successor)
    if libm.any(is_large):
        result = poisson_about_mode(count, rate, log_rate) if is_large else result
    return -math.inf if successor <= 0 else result


@pointwise(TO_FLOAT, INTERNAL, dtypes=FLOAT)
def poisson_log_mass(count: Operand, rate: Operand, log_rate: Operand) -> Tensor:
    """`count * log_rate - rate - lgamma(count + 1)`"""
    return poisson_term(count, count + 1, rate, log_rate)


@poisson_log_mass.derivative("count")
def _(grad: Tensor, count: Tensor, log_rate: Tensor) -> Tensor:
    return grad * (log_rate - digamma(count + 1))


@poisson_log_mass.derivative("log_rate")
def _(grad: Tensor, count: Tensor) -> Tensor:
    return grad * count


@poisson_log_mass.derivative("rate")
def _(grad: Tensor) -> Tensor:
    return -grad


@pointwise(TO_FLOAT, INTERNAL, dtypes=FLOAT)
def gamma_log_density(value: Operand, shape: Operand, rate: Operand) -> Tensor:
    log_rate = libm.log(rate)
    return log_rate + poisson_term(shape - 1, shape, rate * value, log_rate + libm.log(value))


@gamma_log_density.derivative("value")
def _(grad: Tensor, value: Tensor, shape: Tensor, rate: Tensor) -> Tensor:
    return grad * ((shape - 1) / where((value == 0) & (shape == 1), 1, value) - rate)


@gamma_log_density.derivative("shape")
def _(grad: Tensor, value: Tensor, shape: Tensor, rate: Tensor) -> Tensor:
    return grad * (log(rate) + log(where((value == 0) & (shape == 1), 1, value)) - digamma(shape))


@gamma_log_density.derivative("rate")
def _(grad: Tensor, value: Tensor, shape: Tensor, rate: Tensor) -> Tensor:
    return grad * (shape / rate - value)


@pointwise(TO_FLOAT, INTERNAL, dtypes=FLOAT)
def gamma_entropy(shape: Tensor) -> Tensor:
    """At the rate 1."""
    if shape < LARGE_COUNT:
        return shape + libm.lgamma(shape) + (1 - shape) * digamma(shape)
    stirling = libm.polynomial(1 / (shape * shape), STIRLING) / shape
    gap = libm.polynomial(1 - 4 / shape, DIGAMMA_FAR)  # shape * (log(shape) - digamma(shape))
    return 0.5 * libm.log(shape) + LOG_ROOT_TAU + stirling + gap * (1 - 1 / shape)


@gamma_entropy.derivative("shape")
def _(grad: Tensor, shape: Tensor) -> Tensor:
    far = 1 / where(shape > 300, shape, 1)
    series = far * (1 / 2 + far * (1 / 3 + far * (1 / 6 + far * (1 / 30 - far / 30))))
    return grad * where(shape > 300, series, 1 + (1 - shape) * trigamma(shape))


@pointwise(TO_FLOAT, INTERNAL, dtypes=FLOAT)
def bernoulli_log_mass(value: Operand, logits: Operand) -> Tensor:
    unlikely = 1 - value if logits > 0 else value
    size = libm.abs(logits)
    return (0 if unlikely == 0 else -unlikely * size) - libm.log1p(libm.exp(-size))


@bernoulli_log_mass.derivative("value")
def _(grad: Tensor, logits: Tensor) -> Tensor:
    return grad * logits


@bernoulli_log_mass.derivative("logits")
def _(grad: Tensor, value: Tensor, logits: Tensor) -> Tensor:
    return grad * (value * sigmoid(-logits) - (1 - value) * sigmoid(logits))


@pointwise(TO_FLOAT, INTERNAL, dtypes=FLOAT)
def binomial_log_mass(wins: Operand, losses: Operand, logits: Operand) -> Tensor:
    """Two Poisson counts, given their sum."""
    trials, odds = wins + losses, libm.exp(-libm.abs(logits))
    log_trials, likely = libm.log(trials), trials / (1 + odds)
    log_likely = log_trials - libm.log1p(odds)
    many, few = wins if logits > 0 else losses, losses if logits > 0 else wins
    if_rare = poisson_term(few, few + 1, likely * odds, log_likely - libm.abs(logits))
    if_common = poisson_term(many, many + 1, likely, log_likely)
    mass = if_rare + (if_common - poisson_term(trials, trials + 1, trials, log_trials))
    return -many * libm.log1p(odds) if few == 0 else mass


@binomial_log_mass.derivative("wins")
def _(grad: Tensor, wins: Tensor, losses: Tensor, logits: Tensor) -> Tensor:
    return grad * (digamma(wins + losses + 1) - digamma(wins + 1) + log_sigmoid(logits))


@binomial_log_mass.derivative("losses")
def _(grad: Tensor, wins: Tensor, losses: Tensor, logits: Tensor) -> Tensor:
    return grad * (digamma(wins + losses + 1) - digamma(losses + 1) + log_sigmoid(-logits))


@binomial_log_mass.derivative("logits")
def _(grad: Tensor, wins: Tensor, losses: Tensor, logits: Tensor) -> Tensor:
    return grad * (wins * sigmoid(-logits) - losses * sigmoid(logits))


@pointwise(TO_FLOAT, INTERNAL, dtypes=FLOAT)
def normal_log_density(value: Operand, loc: Operand, scale: Operand) -> Tensor:
    return -0.5 * ((value - loc) / scale) ** 2 - libm.log(scale) - LOG_ROOT_TAU


@normal_log_density.derivative("value")
def _(grad: Tensor, value: Tensor, loc: Tensor, scale: Tensor) -> Tensor:
    return grad * ((loc - value) / scale / scale)


@normal_log_density.derivative("loc")
def _(grad: Tensor, value: Tensor, loc: Tensor, scale: Tensor) -> Tensor:
    return grad * ((value - loc) / scale / scale)


@normal_log_density.derivative("scale")
def _(grad: Tensor, value: Tensor, loc: Tensor, scale: Tensor) -> Tensor:
    return grad * ((((value - loc) / scale) ** 2 - 1) / scale)


@pointwise(TO_FLOAT, INTERNAL, dtypes=FLOAT)
def normal_divergence(loc: Tensor, scale: Tensor, to_loc: Tensor, to_scale: Tensor) -> Tensor:
    ratio = scale / to_scale
    return 0.5 * ((ratio - 1) * (ratio + 1) + ((loc - to_loc) / to_scale) ** 2) - libm.log(ratio)


@normal_divergence.derivative("loc")
def _(grad: Tensor, loc: Tensor, to_loc: Tensor, to_scale: Tensor) -> Tensor:
    return grad * ((loc - to_loc) / to_scale / to_scale)


@normal_divergence.derivative("to_loc")
def _(grad: Tensor, loc: Tensor, to_loc: Tensor, to_scale: Tensor) -> Tensor:
    return grad * ((to_loc - loc) / to_scale / to_scale)


@normal_divergence.derivative("scale")
def _(grad: Tensor, scale: Tensor, to_scale: Tensor) -> Tensor:
    return grad * (scale / to_scale / to_scale - 1 / scale)


@normal_divergence.derivative("to_scale")
def _(grad: Tensor, loc: Tensor, scale: Tensor, to_loc: Tensor, to_scale: Tensor) -> Tensor:
    return grad * ((1 - (scale / to_scale) ** 2 - ((loc - to_loc) / to_scale) ** 2) / to_scale)
