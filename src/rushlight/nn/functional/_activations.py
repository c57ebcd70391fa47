"""Activations. Their formulas are in _ops/fused/activations.py."""

from __future__ import annotations

import math
from typing import Any

from ... import _core
from ..._base.checks import check_category, check_same_dtype, warn
from ..._base.dtypes import float64
from ..._core import Op, is_batched
from ..._dispatch.annotations import Choice, DType, Flag, Scalar, Tensor
from ..._dispatch.declare import front, in_place, plain
from ..._dispatch.registry import EXPORTS
from ..._formulas.flags import FLOAT, FUSES
from ..._ops.fused import activations as formulas
from ..._tensor import functions as ops
from ._common import function, widened

SELU_ALPHA, SELU_SCALE = 1.6732632423543772848170429916717, 1.0507009873554804934193349852946


def _form(op: Any, inplace: bool) -> Op:
    return in_place(op) if inplace else op


@function(front)
def relu(input: Tensor, inplace: Flag = False) -> Choice[Tensor]:
    """Each element, or zero if it is negative."""
    return _form(ops.relu, inplace), input


@function()
def relu6(input: Tensor, inplace: Flag = False) -> Tensor:
    """Each element, limited to the range from 0 to 6."""
    return _form(formulas.hardtanh, inplace)(input, 0, 6)


@function()
def hardtanh(
    input: Tensor, min_val: Scalar = -1.0, max_val: Scalar = 1.0, inplace: Flag = False
) -> Tensor:
    """Each element, limited to a range. The gradient at a bound is zero."""
    if min_val > max_val:
        raise ValueError(f"min_val={min_val} is above max_val={max_val}")
    if not input.dtype.is_signed and min_val <= -1:
        raise RuntimeError(f"min_val={min_val} is negative, which {input.dtype} cannot be")
    return _form(formulas.hardtanh, inplace)(input, min_val, max_val)


@function()
def leaky_relu(input: Tensor, negative_slope: float = 0.01, inplace: Flag = False) -> Tensor:
    """Each element, times `negative_slope` unless it is positive."""
    check_category(input.dtype, FLOAT)
    return _form(formulas.leaky_relu, inplace)(input, negative_slope)


@function(top_level=True)
def prelu(input: Tensor, weight: Tensor) -> Tensor:
    """leaky_relu() with a learned slope: one in all, or one for each channel."""
    channels = input.size(1) if input.ndim > 1 else 1
    if weight.ndim > 1 or weight.numel() not in (1, channels):
        raise RuntimeError(
            f"'weight' of shape {list(weight.shape)} must hold one slope, or one for each of the "
            f"{channels} channels of the shape {list(input.shape)}"
        )
    check_same_dtype(input=input, weight=weight)
    shape = (-1, *[1] * (input.ndim - 2)) if input.ndim > 1 else ()
    return formulas.leaky_relu(input, weight.view(shape))


@function(top_level=True)
def rrelu(
    input: Tensor,
    lower: float = 1 / 8,
    upper: float = 1 / 3,
    training: Flag = False,
    inplace: Flag = False,
) -> Tensor:
    """leaky_relu() with random slopes while training, and otherwise with their mean."""
    if lower > upper:
        raise RuntimeError(f"lower={lower} is above upper={upper}")
    if not training or input.is_meta:
        return leaky_relu(input, (lower + upper) / 2, inplace)
    check_category(input.dtype, FLOAT)
    is_low = input <= 0
    if is_batched(input):  # so the count differs between samples
        slopes = input.new_empty(input.shape).uniform_(lower, upper).where(is_low, 1)
    else:
        drawn = input.new_empty(int(is_low.sum()), dtype=float64).uniform_(lower, upper)
        slopes = input.new_ones(input.shape).masked_scatter_(is_low, drawn.to(input.dtype))
    return _form(formulas.leaky_relu, inplace)(input, slopes)


def _exponential_unit(input: Tensor, inplace: bool, *settings: float) -> Tensor:
    check_category(input.dtype, FLOAT)
    return _form(formulas.elu, inplace)(input, *settings)


@function()
def elu(input: Tensor, alpha: float = 1.0, inplace: Flag = False) -> Tensor:
    """Each positive element, and `alpha * (exp(x) - 1)` for the others."""
    return _exponential_unit(input, inplace, alpha, 1, 1)


@function(top_level=True)
def celu(input: Tensor, alpha: float = 1.0, inplace: Flag = False) -> Tensor:
    """Each positive element, and `alpha * (exp(x / alpha) - 1)` for the others."""
    if alpha == 0:
        raise RuntimeError("ZeroDivisionError: 'alpha' cannot be 0")
    return _exponential_unit(input, inplace, alpha, 1, 1 / alpha)


@function(top_level=True)
def selu(input: Tensor, inplace: Flag = False) -> Tensor:
    """elu() with the constants that keep a mean of 0 and a variance of 1."""
    return _exponential_unit(input, inplace, SELU_ALPHA, SELU_SCALE, 1)


@function(top_level=True, name="threshold")
def replace_low(input: Tensor, threshold: Scalar, value: Scalar, inplace: Flag = False) -> Tensor:
    """Each element above `threshold`, and `value` for the others."""
    _core.check_fits(threshold, input.dtype)
    if not input.is_floating_point():
        threshold = math.floor(threshold)
    return _form(formulas.replace_low, inplace)(input, threshold, value)


@function(takes_out=True)
def gelu(input: Tensor, approximate: str = "none") -> Tensor:
    """Each element times the normal distribution's share below it, or the "tanh" approximation."""
    if approximate not in ("none", "tanh"):
        raise RuntimeError(f"'approximate' must be 'none' or 'tanh', not {approximate!r}")
    return (formulas.exact_gelu if approximate == "none" else formulas.tanh_gelu)(input)


@function(front)
def silu(input: Tensor, inplace: Flag = False) -> Choice[Tensor]:
    """Each element times its sigmoid."""
    return _form(formulas.silu, inplace), input


@function()
def mish(input: Tensor, inplace: Flag = False) -> Tensor:
    """Each element times the tanh of its softplus."""
    return _form(formulas.mish, inplace)(input)


@function()
def hardsigmoid(input: Tensor, inplace: Flag = False) -> Tensor:
    """A line from 0 at -3 to 1 at 3, and level outside."""
    return _form(formulas.hardsigmoid, inplace)(input)


@function()
def hardswish(input: Tensor, inplace: Flag = False) -> Tensor:
    """Each element times its hardsigmoid."""
    return _form(formulas.hardswish, inplace)(input)


@function(takes_out=True)
def softplus(input: Tensor, beta: float = 1.0, threshold: float = 20.0) -> Tensor:
    """`log(1 + exp(beta * x)) / beta`, or x itself once `beta * x` is past `threshold`."""
    check_category(input.dtype, FLOAT)
    return formulas.softplus(input, beta, threshold)


@function(takes_out=True)
def softshrink(input: Tensor, lambd: float = 0.5) -> Tensor:
    """Each element, moved towards zero by up to `lambd`."""
    check_category(input.dtype, FLOAT)
    if not lambd >= 0:
        raise RuntimeError(f"'lambd' must not be negative, but is {lambd}")
    return formulas.softshrink(input, input.new_full((), lambd))


@function(takes_out=True)
def logsigmoid(input: Tensor) -> Tensor:
    """The logarithm of the sigmoid, without its rounding."""
    return formulas.log_sigmoid(input)


@function(traits=FUSES)
def softsign(input: Tensor) -> Tensor:
    """`x / (1 + abs(x))` for each element."""
    return input / (input.abs() + 1)


@function(traits=FUSES)
def tanhshrink(input: Tensor) -> Tensor:
    """Each element less its tanh."""
    wide = widened(input)  # the two nearly cancel
    result = wide - wide.tanh()
    return result if wide is input else result.to(input.dtype)


@function(traits=FUSES)
def glu(input: Tensor, dim: int = -1) -> Tensor:
    """The first half along `dim`, times the sigmoid of the second."""
    if input.ndim == 0 or input.size(dim) % 2:
        raise RuntimeError(f"dim {dim} of the shape {list(input.shape)} cannot be halved")
    check_category(input.dtype, FLOAT)
    values, gates = widened(input).tensor_split(2, dim)
    return (values * gates.sigmoid()).to(input.dtype)


def _chosen_dim(input: Tensor, dim: int | None) -> int:
    if dim is None:
        dim = 0 if input.ndim in (0, 1, 3) else 1
        warn(f"softmax without a dim is deprecated; pass dim={dim}")
    return dim


@function(front)
def softmax(
    input: Tensor, dim: int | None = None, _stacklevel: int = 3, dtype: DType | None = None
) -> Choice[Tensor]:
    """The exponentials, scaled to sum to 1 along `dim`."""
    return ops.softmax, input, _chosen_dim(input, dim), dtype


@function(front)
def log_softmax(
    input: Tensor, dim: int | None = None, _stacklevel: int = 3, dtype: DType | None = None
) -> Choice[Tensor]:
    """The logarithm of softmax(), without its rounding."""
    return ops.log_softmax, input, _chosen_dim(input, dim), dtype


@function(traits=FUSES)
def softmin(
    input: Tensor, dim: int | None = None, _stacklevel: int = 3, dtype: DType | None = None
) -> Tensor:
    """softmax() of the negated elements."""
    return input.neg().softmax(_chosen_dim(input, dim), dtype)


@function()
def gumbel_softmax(
    logits: Tensor, tau: Any = 1, hard: Flag = False, eps: float = 1e-10, dim: int = -1
) -> Tensor:
    """A relaxed sample of a class. With `hard` it is one-hot, with the same gradient."""
    if eps != 1e-10:
        warn("gumbel_softmax(): 'eps' is deprecated, and the sample does not depend on it")
    wide = widened(logits)  # in 16 bits a draw could round to zero, and its logarithm be infinite
    noise = wide.new_empty(logits.shape).exponential_().log_()
    relaxed = ((wide - noise) / tau).softmax(dim).to(logits.dtype)
    if not hard:
        return relaxed
    winners = logits.new_zeros(logits.shape).scatter_(dim, relaxed.argmax(dim, True), 1)
    return winners - relaxed.detach() + relaxed


def _declare_in_place(name: str, top_level: bool) -> None:
    usual = EXPORTS["nn.functional"][name]

    def written(*args: Any, **kwargs: Any) -> Tensor:
        return usual(*args, **kwargs, inplace=True)

    written.__name__, written.__doc__ = f"{name}_", f"{name}() in place."
    op = function(plain)(written)
    if top_level:
        EXPORTS[""][op.__name__] = op


for _name in ("relu", "hardtanh", "leaky_relu", "elu", "celu", "selu", "rrelu", "threshold"):
    _declare_in_place(_name, top_level=_name in ("celu", "selu", "rrelu", "threshold"))
EXPORTS["nn.functional"] |= {name: EXPORTS[""][name] for name in ("sigmoid", "tanh", "hardshrink")}
