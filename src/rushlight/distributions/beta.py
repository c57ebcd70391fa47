"""One share of a whole."""

from __future__ import annotations

from .._core import Tensor
from .._ops.fused.densities import gamma_log_density
from .._tensor import functions as ops
from . import constraints
from ._shared import gamma_peak
from .dirichlet import Dirichlet
from .distribution import SCALAR, Param, Shape, expands
from .exp_family import ExponentialFamily
from .utils import broadcast_all

__all__ = ["Beta"]


@expands("_dirichlet")
class Beta(ExponentialFamily):
    """In proportion to `x ** (concentration1 - 1) * (1 - x) ** (concentration0 - 1)`."""

    arg_constraints = dict.fromkeys(("concentration1", "concentration0"), constraints.positive)
    support, has_rsample = constraints.unit_interval, True

    def __init__(
        self, concentration1: Param, concentration0: Param, validate_args: bool | None = None
    ) -> None:
        pairs = ops.stack(broadcast_all(concentration1, concentration0), -1)
        self._dirichlet = Dirichlet(pairs, validate_args=False)
        super().__init__(self._dirichlet._batch_shape, validate_args=validate_args)

    concentration1 = property(lambda self: self._dirichlet.concentration[..., 0])
    concentration0 = property(lambda self: self._dirichlet.concentration[..., 1])

    @property
    def mean(self) -> Tensor:
        return self.concentration1 / (self.concentration1 + self.concentration0)

    @property
    def mode(self) -> Tensor:
        return self._dirichlet.mode[..., 0]

    @property
    def variance(self) -> Tensor:
        total = self.concentration1 + self.concentration0
        return self.concentration1 / total * (self.concentration0 / total) / (total + 1)

    def rsample(self, sample_shape: Shape = SCALAR) -> Tensor:
        return self._dirichlet.rsample(sample_shape).select(-1, 0)

    def log_prob(self, value: Tensor) -> Tensor:
        if self._validate_args:
            self._validate_sample(value)
        ones, zeros = self._dirichlet.concentration.unbind(-1)
        total = ones + zeros
        parts = gamma_log_density(value, ones, total) + gamma_log_density(1 - value, zeros, total)
        return parts - gamma_peak(total)

    def entropy(self) -> Tensor:
        return self._dirichlet.entropy()

    @property
    def _natural_params(self) -> tuple[Tensor, Tensor]:
        return self.concentration1, self.concentration0

    def _log_normalizer(self, x: Tensor, y: Tensor) -> Tensor:
        return x.lgamma() + y.lgamma() - (x + y).lgamma()
