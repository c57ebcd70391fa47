"""Ways to fill weights. Each writes in place, records nothing, and returns the tensor."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

from .. import linalg
from .._base.checks import warn
from .._base.generators import Generator
from .._core import Tensor
from .._tensor import functions as ops
from ..autograd import no_grad

_GAINS = {"sigmoid": 1, "tanh": 5 / 3, "relu": math.sqrt(2), "selu": 3 / 4, "linear": 1}
_GAINS |= {f"conv{kind}{rank}d": 1 for kind in ("", "_transpose") for rank in (1, 2, 3)}


def calculate_gain(nonlinearity: str, param: float | None = None) -> float:
    """The scale that keeps a signal's size through `nonlinearity`. `param` is a leaky slope."""
    if nonlinearity == "leaky_relu":
        slope = 0.01 if param is None else param
        if isinstance(slope, bool) or not isinstance(slope, (int, float)):
            raise ValueError(f"calculate_gain(): the slope 'param' must be a number, not {param!r}")
        return math.sqrt(2 / (1 + slope**2))
    if nonlinearity not in _GAINS:
        raise ValueError(f"calculate_gain(): there is no gain for {nonlinearity!r}")
    return _GAINS[nonlinearity]


def _calculate_fan_in_and_fan_out(tensor: Tensor) -> tuple[int, int]:
    if tensor.ndim < 2:
        raise ValueError(f"the shape {list(tensor.shape)} has no fan in and fan out")
    taps = math.prod(tensor.shape[2:])
    return tensor.size(1) * taps, tensor.size(0) * taps


def _calculate_correct_fan(tensor: Tensor, mode: str) -> int:
    if mode.lower() not in ("fan_in", "fan_out"):
        raise ValueError(f"'mode' must be 'fan_in' or 'fan_out', not {mode!r}")
    return _calculate_fan_in_and_fan_out(tensor)[mode.lower() == "fan_out"]


def _written(tensor: Tensor, method: str, *args: Any, **kwargs: Any) -> Tensor:
    with no_grad():
        return getattr(tensor, method)(*args, **kwargs)


def uniform_(
    tensor: Tensor, a: float = 0.0, b: float = 1.0, generator: Generator | None = None
) -> Tensor:
    """Evenly from `a` to `b`."""
    return _written(tensor, "uniform_", a, b, generator=generator)


def normal_(
    tensor: Tensor, mean: float = 0.0, std: float = 1.0, generator: Generator | None = None
) -> Tensor:
    """From a normal distribution."""
    return _written(tensor, "normal_", mean, std, generator=generator)


def constant_(tensor: Tensor, val: float) -> Tensor:
    """With one number."""
    return _written(tensor, "fill_", val)


def ones_(tensor: Tensor) -> Tensor:
    """With ones."""
    return _written(tensor, "fill_", 1)


def zeros_(tensor: Tensor) -> Tensor:
    """With zeros."""
    return _written(tensor, "zero_")


def trunc_normal_(
    tensor: Tensor,
    mean: float = 0.0,
    std: float = 1.0,
    a: float = -2.0,
    b: float = 2.0,
    generator: Generator | None = None,
) -> Tensor:
    """From the part of a normal distribution between `a` and `b`, by rejection."""
    if tensor.is_meta:
        return tensor
    if not a <= b:
        raise ValueError(f"trunc_normal_(): a={a} is above b={b}")
    below_a, below_b = (math.erf((end - mean) / std / math.sqrt(2)) for end in (a, b))
    mass = (below_b - below_a) / 2
    # The squared distance, in deviations, of the range's likeliest point.
    peak = ((min(max(mean, a), b) - mean) / std) ** 2

    def propose() -> tuple[Tensor, Tensor]:
        """Candidates, and which are refused. A range with little mass is drawn from evenly."""
        drawn = ops.empty_like(tensor)
        if mass > 0.3:
            return drawn.normal_(mean, std, generator=generator), (drawn < a) | (drawn > b)
        drawn.uniform_(a, b, generator=generator)
        chances = ops.empty_like(tensor).uniform_(generator=generator)
        return drawn, chances.log_() > (peak - ((drawn - mean) / std).square_()) / 2

    values, is_refused = propose()
    while is_refused.any():
        others, is_also_refused = propose()
        values, is_refused = others.where(is_refused, values), is_refused & is_also_refused
    return _written(tensor, "copy_", values)


def _with_deviation(
    tensor: Tensor, deviation: float, is_uniform: bool, generator: Generator | None
) -> Tensor:
    bound = math.sqrt(3) * deviation
    method, settings = ("uniform_", (-bound, bound)) if is_uniform else ("normal_", (0, deviation))
    return _written(tensor, method, *settings, generator=generator)


def _glorot(tensor: Tensor, gain: float) -> float:
    return gain * math.sqrt(2 / sum(_calculate_fan_in_and_fan_out(tensor)))


def _he(tensor: Tensor, slope: float, mode: str, nonlinearity: str) -> float:
    if tensor.numel() == 0:
        warn(f"a tensor of shape {list(tensor.shape)} has no elements to initialise")
    fan = _calculate_correct_fan(tensor, mode) or 1
    return calculate_gain(nonlinearity, slope) / math.sqrt(fan)


def xavier_uniform_(
    tensor: Tensor, gain: float = 1.0, generator: Generator | None = None
) -> Tensor:
    """Evenly, with the variance `gain**2` over the mean of the fans (Glorot and Bengio, 2010)."""
    return _with_deviation(tensor, _glorot(tensor, gain), True, generator)


def xavier_normal_(tensor: Tensor, gain: float = 1.0, generator: Generator | None = None) -> Tensor:
    """Normally, with the variance of xavier_uniform_()."""
    return _with_deviation(tensor, _glorot(tensor, gain), False, generator)


def kaiming_uniform_(
    tensor: Tensor,
    a: float = 0,
    mode: str = "fan_in",
    nonlinearity: str = "leaky_relu",
    generator: Generator | None = None,
) -> Tensor:
    """Evenly, with the variance of the squared gain over one fan (He et al., 2015)."""
    return _with_deviation(tensor, _he(tensor, a, mode, nonlinearity), True, generator)


def kaiming_normal_(
    tensor: Tensor,
    a: float = 0,
    mode: str = "fan_in",
    nonlinearity: str = "leaky_relu",
    generator: Generator | None = None,
) -> Tensor:
    """Normally, with the variance of kaiming_uniform_()."""
    return _with_deviation(tensor, _he(tensor, a, mode, nonlinearity), False, generator)


def _check_dims(name: str, tensor: Tensor, least: int, most: int) -> None:
    if not least <= tensor.ndim <= most:
        raise ValueError(f"{name}(): cannot fill a tensor of shape {list(tensor.shape)}")


def eye_(tensor: Tensor) -> Tensor:
    """With the identity matrix."""
    _check_dims("eye_", tensor, 2, 2)
    tensor.detach().zero_().diagonal().fill_(1)
    return tensor


def dirac_(tensor: Tensor, groups: int = 1) -> Tensor:
    """With the convolution that passes each channel through unchanged."""
    _check_dims("dirac_", tensor, 3, 5)
    if len(tensor) % groups:
        raise ValueError(f"dirac_(): {len(tensor)} channels cannot form {groups} groups")
    centres = tensor.detach().zero_()[(..., *[size // 2 for size in tensor.shape[2:]])]
    centres.unflatten(0, (groups, -1)).diagonal(0, 1, 2).fill_(1)
    return tensor


def orthogonal_(tensor: Tensor, gain: float = 1, generator: Generator | None = None) -> Tensor:
    """With orthonormal rows or columns, times `gain` (Saxe et al., 2014). Later dims are merged."""
    _check_dims("orthogonal_", tensor, 2, tensor.ndim)
    if tensor.numel() == 0 or tensor.is_meta:
        return tensor
    drawn = tensor.new_empty(len(tensor), tensor[0].numel()).normal_(generator=generator)
    is_wide = drawn.size(0) < drawn.size(1)
    basis, triangle = linalg.qr(drawn.T if is_wide else drawn)
    basis = basis * triangle.diagonal().sign() * gain  # the signs make every basis equally likely
    return _written(tensor, "copy_", (basis.T if is_wide else basis).reshape(tensor.shape))


def sparse_(
    tensor: Tensor, sparsity: float, std: float = 0.01, generator: Generator | None = None
) -> Tensor:
    """Normally, but for zeros in the share `sparsity` of each column (Martens, 2010)."""
    _check_dims("sparse_", tensor, 2, 2)
    if tensor.is_meta:
        return tensor
    for column in tensor.detach().normal_(0, std, generator=generator).T:
        column[ops.randperm(len(column))[: math.ceil(sparsity * len(column))]] = 0
    return tensor


def _under_old_name(fill: Any) -> Callable[..., Tensor]:
    def old(*args: Any, **kwargs: Any) -> Tensor:
        warn(f"init.{fill.__name__[:-1]} is deprecated; call init.{fill.__name__}", FutureWarning)
        return fill(*args, **kwargs)

    old.__doc__ = f"The old name of {fill.__name__}()."
    return old


uniform, normal, constant, eye, dirac, orthogonal, sparse = map(
    _under_old_name, (uniform_, normal_, constant_, eye_, dirac_, orthogonal_, sparse_)
)
xavier_uniform, xavier_normal, kaiming_uniform, kaiming_normal = map(
    _under_old_name, (xavier_uniform_, xavier_normal_, kaiming_uniform_, kaiming_normal_)
)


# Libraries call these, which no one swaps for a while as they do the public ones.
_no_grad_uniform_, _no_grad_normal_, _no_grad_fill_ = uniform_, normal_, constant_
_no_grad_trunc_normal_, _no_grad_zero_ = trunc_normal_, zeros_
