"""The bell curve."""

from __future__ import annotations

import math

from .._core import Tensor
from .._ops.fused.densities import LOG_ROOT_TAU, normal_log_density
from .._ops.reductions.reduction import _is_all_true
from .._ops.special.error_function import ndtr, ndtri
from . import constraints
from ._shared import LOC_AND_SCALE
from .distribution import SCALAR, Param, Shape, expands
from .exp_family import ExponentialFamily
from .utils import _standard_normal, broadcast_all

__all__ = ["Normal"]


@expands("loc scale")
class Normal(ExponentialFamily):
    """With the mean `loc` and the standard deviation `scale`."""

    arg_constraints, support = LOC_AND_SCALE, constraints.real
    has_rsample, _mean_carrier_measure = True, 0

    def __init__(self, loc: Param, scale: Param, validate_args: bool | None = None) -> None:
        self.loc, self.scale = broadcast_all(loc, scale)
        super().__init__(self.loc.shape, SCALAR, validate_args)

    @property
    def mean(self) -> Tensor:
        return self.loc

    mode = mean

    @property
    def stddev(self) -> Tensor:
        return self.scale

    @property
    def variance(self) -> Tensor:
        return self.stddev.square()

    def sample(self, sample_shape: Shape = SCALAR) -> Tensor:
        loc, scale = self.loc.detach(), self.scale.detach()
        if not (self._validate_args or scale.is_meta or _is_all_true(scale >= 0)):
            raise RuntimeError(f"Normal.sample(): 'scale' must be at least 0, but is {scale}")
        noise = _standard_normal(self._extended_shape(sample_shape), loc.dtype, loc.device)
        return (noise * scale + loc).to(loc.dtype)

    def rsample(self, sample_shape: Shape = SCALAR) -> Tensor:
        loc = self.loc
        noise = _standard_normal(self._extended_shape(sample_shape), loc.dtype, loc.device)
        return loc + noise * self.scale

    def log_prob(self, value: Tensor) -> Tensor:
        if self._validate_args:
            self._validate_sample(value)
        return normal_log_density(value, self.loc, self.scale)

    def cdf(self, value: Tensor) -> Tensor:
        if self._validate_args:
            self._validate_sample(value)
        return ndtr((value - self.loc) / self.scale)

    def icdf(self, value: Tensor) -> Tensor:
        return self.loc + self.scale * ndtri(value)

    def entropy(self) -> Tensor:
        return self.scale.log() + (0.5 + LOG_ROOT_TAU)

    @property
    def _natural_params(self) -> tuple[Tensor, Tensor]:
        return self.loc / self.variance, -0.5 / self.variance

    def _log_normalizer(self, x: Tensor, y: Tensor) -> Tensor:
        return 0.5 * (-math.pi / y).log() - x.square() / (4 * y)
