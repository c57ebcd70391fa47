"""The formulas of nn.functional's activations, and of some losses. They are loaded with nn."""

from __future__ import annotations

import math

from ..._base.dtypes import computed_in
from ..._dispatch.annotations import Factor, Fill, Tensor
from ..._dispatch.declare import pointwise
from ..._formulas import libm
from ..._formulas.flags import FLOAT, INEXACT, INTEGER, INTERNAL, PROMOTE
from ..pointwise.selection import where

HALF_ROOT = math.sqrt(0.5)
NORMAL_PEAK = 1 / math.sqrt(2 * math.pi)
# In the tanh form of GELU, twice the argument of tanh is x * (GELU_LINEAR + GELU_CUBIC * x * x).
GELU_LINEAR = 2 * math.sqrt(2 / math.pi)
GELU_CUBIC = GELU_LINEAR * 0.044715


@pointwise(PROMOTE, INTERNAL, dtypes=FLOAT)
def exact_gelu(input: Tensor) -> Tensor:
    return input * 0.5 * (1 + libm.erf(input * HALF_ROOT))


@exact_gelu.derivative("input")
def _(grad: Tensor, input: Tensor) -> Tensor:
    below = 0.5 * (1 + (input * HALF_ROOT).erf())
    return grad * (below + input * NORMAL_PEAK * (input * input * -0.5).exp())


@pointwise(PROMOTE, INTERNAL, dtypes=FLOAT)
def tanh_gelu(input: Tensor) -> Tensor:
    return input / (1 + libm.exp(-input * (GELU_LINEAR + GELU_CUBIC * input * input)))


@tanh_gelu.derivative("input")
def _(grad: Tensor, input: Tensor) -> Tensor:
    gate = (input * (GELU_LINEAR + GELU_CUBIC * input * input)).sigmoid()
    slope = GELU_LINEAR + 3 * GELU_CUBIC * input * input
    bend = gate * (1 - gate)
    return grad * (gate + bend * input * where(bend == 0, 0, slope))


@pointwise(PROMOTE, INTERNAL, dtypes=INEXACT)
def silu(input: Tensor) -> Tensor:
    return input / (1 + libm.exp(-input))


@silu.derivative("input")
def _(grad: Tensor, input: Tensor) -> Tensor:
    gate = input.sigmoid()
    return grad * (gate * (1 + input * (1 - gate))).conj()


@pointwise(PROMOTE, INTERNAL, dtypes=FLOAT)
def softplus(input: Tensor, beta: Factor, threshold: Factor) -> Tensor:
    scaled = input * beta
    is_straight = scaled > threshold or scaled > 40  # to the last digit, and before exp overflows
    return input if is_straight else libm.log1p(libm.exp(scaled)) / beta


@softplus.derivative("input")
def _(grad: Tensor, input: Tensor, beta: Tensor, threshold: Tensor) -> Tensor:
    return where(input * beta > threshold, grad, grad * (input * beta).sigmoid())


@pointwise(PROMOTE, INTERNAL, dtypes=FLOAT)
def mish(input: Tensor) -> Tensor:
    # tanh(log(1 + e)) is n / (n + 2) with n = e * (e + 2), and rounds to 1 long before e overflows.
    growth = libm.exp(input)
    excess = growth * (growth + 2)
    return input if input > 20 else input * (excess / (excess + 2))


@mish.derivative("input")
def _(grad: Tensor, input: Tensor) -> Tensor:
    gate = softplus(input, 1, 40).tanh()
    return grad * (gate + input * input.sigmoid() * (1 - gate * gate))


@pointwise(PROMOTE, INTERNAL, dtypes=FLOAT)
def log_sigmoid(input: Tensor) -> Tensor:
    return (0 if input > 0 else input) - libm.log1p(libm.exp(-libm.abs(input)))


@log_sigmoid.derivative("input")
def _(grad: Tensor, input: Tensor) -> Tensor:
    return grad * (-input).sigmoid()


@pointwise(PROMOTE, INTERNAL, dtypes=FLOAT)
def elu(input: Tensor, alpha: Factor, scale: Factor, rate: Factor) -> Tensor:
    if libm.any(input <= 0):
        return scale * (input if input > 0 else alpha * libm.expm1(input * rate))
    return scale * input


@elu.derivative("input")
def _(grad: Tensor, input: Tensor, alpha: Tensor, scale: Tensor, rate: Tensor) -> Tensor:
    negative = where(input > 0, 0, input)
    return grad * scale * where(input > 0, 1, alpha * rate * (negative * rate).exp())


@pointwise(PROMOTE, INTERNAL, dtypes=FLOAT)
def leaky_relu(input: Tensor, slope: Factor) -> Tensor:
    return input if input > 0 else input * slope


@leaky_relu.derivative("input")
def _(grad: Tensor, input: Tensor, slope: Tensor) -> Tensor:
    return where(input > 0, grad, grad * slope)


@leaky_relu.derivative("slope")
def _(grad: Tensor, input: Tensor) -> Tensor:
    return where(input > 0, 0, grad * input)


@pointwise(PROMOTE, INTERNAL, dtypes=INTEGER | FLOAT)
def hardtanh(input: Tensor, low: Fill, high: Fill) -> Tensor:
    return input.clamp_min(low).clamp_max(high)


@hardtanh.derivative("input")
def _(grad: Tensor, input: Tensor, low: Tensor, high: Tensor) -> Tensor:
    return where((input <= low) | (input >= high), 0, grad)


@pointwise(PROMOTE, INTERNAL, dtypes=FLOAT)
def hardsigmoid(input: Tensor) -> Tensor:
    return hardtanh(input + 3, 0, 6) / 6


@hardsigmoid.derivative("input")
def _(grad: Tensor, input: Tensor) -> Tensor:
    return where(input.abs() < 3, grad / 6, 0)


@pointwise(PROMOTE, INTERNAL, dtypes=FLOAT)
def hardswish(input: Tensor) -> Tensor:
    return input * hardtanh(input + 3, 0, 6) / 6


@hardswish.derivative("input")
def _(grad: Tensor, input: Tensor) -> Tensor:
    return where(input <= -3, 0, where(input < 3, grad * (input / 3 + 0.5), grad))


@pointwise(PROMOTE, INTERNAL, dtypes=FLOAT)
def softshrink(input: Tensor, lambd: Factor) -> Tensor:
    return input - hardtanh(input, -lambd, lambd)


@softshrink.derivative("input")
def _(grad: Tensor, input: Tensor, lambd: Tensor) -> Tensor:
    return where((input.abs() <= lambd) & (lambd != 0), 0, grad)


@pointwise(PROMOTE, INTERNAL, dtypes=FLOAT)
def huber(input: Tensor, target: Tensor, knee: Factor, divisor: Factor) -> Tensor:
    """Of the difference: a parabola up to `knee`, and its tangents beyond."""
    error = input - target
    slope = error if libm.abs(error) < knee else libm.copysign(knee, error)
    return slope / divisor * (error - slope * 0.5)


@huber.derivative("input")
def _(grad: Tensor, input: Tensor, target: Tensor, knee: Tensor, divisor: Tensor) -> Tensor:
    return grad * (hardtanh(input - target, -knee, knee) / divisor)


@huber.derivative("target")
def _(grad: Tensor, input: Tensor, target: Tensor, knee: Tensor, divisor: Tensor) -> Tensor:
    return grad * (hardtanh(target - input, -knee, knee) / divisor)


@pointwise(PROMOTE, INTERNAL, dtypes=FLOAT)
def weighed(input: Tensor, weight: Tensor) -> Tensor:
    """A product in which an infinite term of no weight counts for nothing."""
    return 0 if weight == 0 and libm.isinf(input) else input * weight


@weighed.derivative("input")
def _(grad: Tensor, weight: Tensor) -> Tensor:
    return grad * weight


@weighed.derivative("weight")
def _(grad: Tensor, input: Tensor) -> Tensor:
    return weighed(input, grad)


@pointwise(PROMOTE, INTERNAL, dtypes=FLOAT)
def logistic_loss(input: Tensor, positive: Tensor, negative: Tensor) -> Tensor:
    """The surprise at each of the two outcomes of the logit `input`, by their weights."""
    shared = (positive + negative) * libm.log1p(libm.exp(-libm.abs(input)))
    return shared + weighed(libm.abs(input), negative if input > 0 else positive)


@logistic_loss.derivative("input")
def _(grad: Tensor, input: Tensor, positive: Tensor, negative: Tensor) -> Tensor:
    return grad * (negative * input.sigmoid() - positive * (-input).sigmoid())


@logistic_loss.derivative("positive")
def _(grad: Tensor, input: Tensor) -> Tensor:
    return -weighed(log_sigmoid(input), grad)


@logistic_loss.derivative("negative")
def _(grad: Tensor, input: Tensor) -> Tensor:
    return -weighed(log_sigmoid(-input), grad)


@pointwise(PROMOTE, INTERNAL, dtypes=FLOAT)
def masked_score(input: Tensor, mask: Tensor) -> Tensor:
    """A sum in which minus infinity hides even NaN."""
    return mask if mask == -math.inf else input + mask


masked_score.passes_gradient("input", "mask")


@pointwise(PROMOTE, INTERNAL, dtypes=INTEGER | FLOAT)
def replace_low(input: Tensor, limit: Factor, value: Fill) -> Tensor:
    return value if input <= limit else input


@replace_low.derivative("input", fused=False)
def _(grad: Tensor, input: Tensor, limit: Tensor) -> Tensor:
    return where(input.to(computed_in(input.dtype)) <= limit, 0, grad)  # or `limit` is rounded
