"""Transforms of each element by itself."""

from __future__ import annotations

import math
from typing import Any

from .._base.limits import finfo
from .._core import Tensor, broadcast_shapes
from .._ops.fused.activations import log_sigmoid
from .._ops.reductions.reduction import _is_all_true
from .._tensor import functions as ops
from . import constraints
from ._transform import Transform, equal_by_class, with_event_dim
from .distribution import Distribution, Param, Shape
from .utils import _sum_rightmost, broadcast_all, lazy_property


def inside_unit_interval(x: Tensor) -> Tensor:
    limits = finfo(x.dtype)
    return x.clamp(limits.tiny, 1 - limits.eps)


def log_tanh_slope(x: Tensor) -> Tensor:
    return 2 * (log_sigmoid(2 * x) - x + math.log(2))


def _are_equal(first: Any, second: Any) -> bool:
    same = first == second
    return bool(_is_all_true(same) if isinstance(same, Tensor) else same)


@equal_by_class
class ExpTransform(Transform):
    """`exp(x)`"""

    domain, codomain = constraints.real, constraints.positive
    bijective, sign = True, 1

    def _call(self, x: Tensor) -> Tensor:
        return x.exp()

    def _inverse(self, y: Tensor) -> Tensor:
        return y.log()

    def log_abs_det_jacobian(self, x: Tensor, y: Tensor) -> Tensor:
        return x


class PowerTransform(Transform):
    """`x ** exponent`"""

    domain = codomain = constraints.positive
    bijective = True

    def __init__(self, exponent: Param, cache_size: int = 0) -> None:
        super().__init__(cache_size)
        (self.exponent,) = broadcast_all(exponent)

    def _with_other_cache(self, cache_size: int) -> Transform:
        return PowerTransform(self.exponent, cache_size)

    @lazy_property
    def sign(self) -> Tensor:
        return self.exponent.sign()

    def __eq__(self, other: object) -> bool:
        return isinstance(other, PowerTransform) and _are_equal(self.exponent, other.exponent)

    def _call(self, x: Tensor) -> Tensor:
        return x.pow(self.exponent)

    def _inverse(self, y: Tensor) -> Tensor:
        return y.pow(1 / self.exponent)

    def log_abs_det_jacobian(self, x: Tensor, y: Tensor) -> Tensor:
        return self.exponent.abs().log() + (self.exponent - 1) * x.abs().log()

    def forward_shape(self, shape: Shape) -> Any:
        return broadcast_shapes(shape, self.exponent.shape)

    inverse_shape = forward_shape


@equal_by_class
class SigmoidTransform(Transform):
    """`sigmoid(x)`, kept from reaching 0 and 1."""

    domain, codomain = constraints.real, constraints.unit_interval
    bijective, sign = True, 1

    def _call(self, x: Tensor) -> Tensor:
        return inside_unit_interval(x.sigmoid())

    def _inverse(self, y: Tensor) -> Tensor:
        y = inside_unit_interval(y)
        return y.log() - (-y).log1p()

    def log_abs_det_jacobian(self, x: Tensor, y: Tensor) -> Tensor:
        return log_sigmoid(x) + log_sigmoid(-x)


@equal_by_class
class SoftplusTransform(Transform):
    """`log(1 + exp(x))`"""

    domain, codomain = constraints.real, constraints.positive
    bijective, sign = True, 1

    def _call(self, x: Tensor) -> Tensor:
        return -log_sigmoid(-x)

    def _inverse(self, y: Tensor) -> Tensor:
        return y + (-(-y).expm1()).log()

    def log_abs_det_jacobian(self, x: Tensor, y: Tensor) -> Tensor:
        return log_sigmoid(x)


@equal_by_class
class TanhTransform(Transform):
    """`tanh(x)`. That rounds to 1 early, so give it a cache if its results are to be scored."""

    domain, codomain = constraints.real, constraints.interval(-1.0, 1.0)
    bijective, sign = True, 1

    def _call(self, x: Tensor) -> Tensor:
        return x.tanh()

    def _inverse(self, y: Tensor) -> Tensor:
        return y.atanh()

    def log_abs_det_jacobian(self, x: Tensor, y: Tensor) -> Tensor:
        return log_tanh_slope(x)


@equal_by_class
class AbsTransform(Transform):
    """`abs(x)`"""

    domain, codomain = constraints.real, constraints.positive

    def _call(self, x: Tensor) -> Tensor:
        return x.abs()

    def _inverse(self, y: Tensor) -> Tensor:
        return y


class AffineTransform(Transform):
    """`loc + scale * x`, over events of `event_dim` dims."""

    bijective = True

    def __init__(self, loc: Param, scale: Param, event_dim: int = 0, cache_size: int = 0) -> None:
        super().__init__(cache_size)
        self.loc, self.scale, self._event_dim = loc, scale, event_dim

    @property
    def event_dim(self) -> int:
        return self._event_dim

    domain = codomain = constraints.dependent_property(
        lambda self: with_event_dim(constraints.real, self.event_dim), is_discrete=False
    )

    def _with_other_cache(self, cache_size: int) -> Transform:
        return AffineTransform(self.loc, self.scale, self.event_dim, cache_size)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, AffineTransform):
            return False
        return _are_equal(self.loc, other.loc) and _are_equal(self.scale, other.scale)

    @property
    def sign(self) -> Any:
        scale = self.scale
        return scale.sign() if isinstance(scale, Tensor) else int(scale > 0) - int(scale < 0)

    def _call(self, x: Tensor) -> Tensor:
        return self.loc + self.scale * x

    def _inverse(self, y: Tensor) -> Tensor:
        return (y - self.loc) / self.scale

    def log_abs_det_jacobian(self, x: Tensor, y: Tensor) -> Tensor:
        if isinstance(self.scale, Tensor):
            each = self.scale.abs().log().expand(broadcast_shapes(x.shape, self.scale.shape))
        else:
            each = ops.full_like(x, math.log(abs(self.scale)))
        return _sum_rightmost(each, self.event_dim)

    def forward_shape(self, shape: Shape) -> Any:
        return broadcast_shapes(shape, *[getattr(x, "shape", ()) for x in (self.loc, self.scale)])

    inverse_shape = forward_shape


class CumulativeDistributionTransform(Transform):
    """`distribution.cdf(x)`"""

    domain = property(lambda self: self.distribution.support)
    codomain = constraints.unit_interval
    bijective, sign = True, 1

    def __init__(self, distribution: Distribution, cache_size: int = 0) -> None:
        super().__init__(cache_size)
        self.distribution = distribution

    def _with_other_cache(self, cache_size: int) -> Transform:
        return CumulativeDistributionTransform(self.distribution, cache_size)

    def _call(self, x: Tensor) -> Tensor:
        return self.distribution.cdf(x)

    def _inverse(self, y: Tensor) -> Tensor:
        return self.distribution.icdf(y)

    def log_abs_det_jacobian(self, x: Tensor, y: Tensor) -> Tensor:
        return self.distribution.log_prob(x)
