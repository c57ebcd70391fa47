"""Counts of events that come at a steady rate."""

from __future__ import annotations

from .._core import Tensor
from .._ops.fused.densities import gamma_log_density
from .._tensor import functions as ops
from . import constraints
from .distribution import SCALAR, Param, Shape, expands
from .exp_family import ExponentialFamily
from .utils import broadcast_all

__all__ = ["Poisson"]


@expands("rate")
class Poisson(ExponentialFamily):
    """With the mean `rate`."""

    arg_constraints, support = {"rate": constraints.nonnegative}, constraints.nonnegative_integer

    def __init__(self, rate: Param, validate_args: bool | None = None) -> None:
        (self.rate,) = broadcast_all(rate)
        super().__init__(self.rate.shape, validate_args=validate_args)

    @property
    def mean(self) -> Tensor:
        return self.rate

    variance = mean

    @property
    def mode(self) -> Tensor:
        return self.rate.floor()

    def sample(self, sample_shape: Shape = SCALAR) -> Tensor:
        return ops.poisson(self.rate.detach().expand(self._extended_shape(sample_shape)))

    def log_prob(self, value: Tensor) -> Tensor:
        if self._validate_args:
            self._validate_sample(value)
        if isinstance(value, Tensor) and not value.is_floating_point():
            value = value.to(ops.result_type(self.rate, 1.0))
        return gamma_log_density(self.rate, value + 1, 1)

    @property
    def _natural_params(self) -> tuple[Tensor]:
        return (self.rate.log(),)

    def _log_normalizer(self, x: Tensor) -> Tensor:
        return x.exp()
