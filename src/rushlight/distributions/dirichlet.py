"""Shares of a whole."""

from __future__ import annotations

from .._base.limits import finfo
from .._core import Tensor
from .._ops.creation.variates import _sample_dirichlet, dirichlet_gradient
from .._ops.fused.densities import gamma_entropy, gamma_log_density
from .._tensor import functions as ops
from . import constraints
from ._shared import gamma_peak
from .distribution import SCALAR, Shape, expands
from .exp_family import ExponentialFamily

__all__ = ["Dirichlet"]


def _Dirichlet_backward(x: Tensor, concentration: Tensor, grad_output: Tensor) -> Tensor:
    return dirichlet_gradient(x, concentration, grad_output)


@expands("concentration")
class Dirichlet(ExponentialFamily):
    """Over the simplex, with the density `prod(x ** (concentration - 1))`, normalised."""

    arg_constraints = {"concentration": constraints.independent(constraints.positive, 1)}
    support, has_rsample = constraints.simplex, True

    def __init__(self, concentration: Tensor, validate_args: bool | None = None) -> None:
        if concentration.ndim < 1:
            raise ValueError(f"Dirichlet: 'concentration' needs a dim, but is {concentration}")
        self.concentration, shape = concentration, concentration.shape
        super().__init__(shape[:-1], shape[-1:], validate_args)

    @property
    def mean(self) -> Tensor:
        return self.concentration / self.concentration.sum(-1, True)

    @property
    def mode(self) -> Tensor:
        """Where every concentration is below 1, the corner of the largest."""
        alpha = self.concentration
        excess = (alpha - 1).clamp_min(0)
        corner = alpha.argmax(-1, True) == ops.arange(alpha.shape[-1], device=alpha.device)
        excess = ops.where((alpha < 1).all(-1, True), corner.to(excess.dtype), excess)
        return excess / excess.sum(-1, True)

    @property
    def variance(self) -> Tensor:
        total = self.concentration.sum(-1, True)
        return self.mean * ((total - self.concentration) / total) / (total + 1)

    def rsample(self, sample_shape: Shape = SCALAR) -> Tensor:
        return _sample_dirichlet(self.concentration.expand(self._extended_shape(sample_shape)))

    def log_prob(self, value: Tensor) -> Tensor:
        if self._validate_args:
            self._validate_sample(value)
        # Gamma variates given their sum. A sum that misses 1 only by rounding counts as 1.
        total, excess = self.concentration.sum(-1), value.sum(-1) - 1
        parts = gamma_log_density(value, self.concentration, total.unsqueeze(-1)).sum(-1)
        is_rounding = excess.abs() < 8 * finfo(parts.dtype).eps
        return parts - gamma_peak(total) + total * (excess - excess.detach() * is_rounding)

    def entropy(self) -> Tensor:
        total, freedom = self.concentration.sum(-1), self.concentration.shape[-1] - 1
        parts = gamma_entropy(self.concentration).sum(-1)
        return parts - gamma_entropy(total) - freedom * total.digamma()

    @property
    def _natural_params(self) -> tuple[Tensor]:
        return (self.concentration,)

    def _log_normalizer(self, x: Tensor) -> Tensor:
        return x.lgamma().sum(-1) - x.sum(-1).lgamma()
