"""Sums of waiting times."""

from __future__ import annotations

from .._base.limits import finfo
from .._core import Tensor
from .._ops.creation.variates import _standard_gamma
from .._ops.fused.densities import gamma_entropy, gamma_log_density
from .._tensor import functions as ops
from . import constraints
from .distribution import SCALAR, Param, Shape, expands
from .exp_family import ExponentialFamily
from .utils import broadcast_all

__all__ = ["Gamma"]


@expands("concentration rate")
class Gamma(ExponentialFamily):
    """With the density `x ** (concentration - 1) * exp(-rate * x)`, normalised."""

    arg_constraints = dict.fromkeys(("concentration", "rate"), constraints.positive)
    support, has_rsample, _mean_carrier_measure = constraints.nonnegative, True, 0

    def __init__(
        self, concentration: Param, rate: Param, validate_args: bool | None = None
    ) -> None:
        self.concentration, self.rate = broadcast_all(concentration, rate)
        super().__init__(self.rate.shape, validate_args=validate_args)

    @property
    def mean(self) -> Tensor:
        return self.concentration / self.rate

    @property
    def mode(self) -> Tensor:
        return (self.concentration - 1).clamp_min(0) / self.rate

    @property
    def variance(self) -> Tensor:
        return self.concentration / self.rate.square()

    def rsample(self, sample_shape: Shape = SCALAR) -> Tensor:
        shapes = self.concentration.expand(self._extended_shape(sample_shape))
        draws = _standard_gamma(shapes) / self.rate
        return draws.clamp_min(finfo(draws.dtype).tiny)

    def log_prob(self, value: Tensor) -> Tensor:
        value = ops.as_tensor(value, dtype=self.rate.dtype, device=self.rate.device)
        if self._validate_args:
            self._validate_sample(value)
        return gamma_log_density(value, self.concentration, self.rate)

    def cdf(self, value: Tensor) -> Tensor:
        if self._validate_args:
            self._validate_sample(value)
        return self.concentration.igamma(self.rate * value)

    def entropy(self) -> Tensor:
        return gamma_entropy(self.concentration) - self.rate.log()

    @property
    def _natural_params(self) -> tuple[Tensor, Tensor]:
        return self.concentration - 1, -self.rate

    def _log_normalizer(self, x: Tensor, y: Tensor) -> Tensor:
        return (x + 1).lgamma() - (x + 1) * (-y).log()
