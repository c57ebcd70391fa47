"""Angles."""

from __future__ import annotations

import math

from .._core import Tensor
from .._ops.reductions.reduction import _is_all_true
from .._ops.special.bessel import i0e, i1e
from .._tensor import functions as ops
from . import constraints
from ._shared import uniform_draws
from .distribution import SCALAR, Distribution, Param, Shape, expands
from .utils import broadcast_all, lazy_property

__all__ = ["VonMises"]


@expands("loc concentration")
class VonMises(Distribution):
    """With the density `exp(concentration * cos(x - loc))`, normalised over a turn."""

    arg_constraints = {"loc": constraints.real, "concentration": constraints.positive}
    support = constraints.real

    def __init__(self, loc: Param, concentration: Param, validate_args: bool | None = None) -> None:
        self.loc, self.concentration = broadcast_all(loc, concentration)
        super().__init__(self.loc.shape, validate_args=validate_args)

    @property
    def mean(self) -> Tensor:
        """The circular mean."""
        return self.loc

    mode = mean

    @lazy_property
    def variance(self) -> Tensor:
        """The circular variance."""
        kappa = self.concentration.double()
        far = 1 / kappa.clamp_min(1e4)
        series = far * (1 / 2 + far * (1 / 8 + far / 8))
        return ops.where(kappa > 1e4, series, 1 - i1e(kappa) / i0e(kappa)).to(
            self.concentration.dtype
        )

    def log_prob(self, value: Tensor) -> Tensor:
        if self._validate_args:
            self._validate_sample(value)
        fall = 2 * self.concentration * ((value - self.loc) / 2).sin().square()
        return -fall - (math.tau * i0e(self.concentration)).log()

    def sample(self, sample_shape: Shape = SCALAR) -> Tensor:
        """By Best and Fisher's rejection (1979), in their letters. Each round draws all anew."""
        shape, kappa = self._extended_shape(sample_shape), self.concentration.detach().double()
        r = (1 + (1 + 4 * kappa.square()).sqrt()) / (2 * kappa)
        angles, is_done = kappa.new_zeros(shape), kappa.new_zeros(shape).bool()
        while not _is_all_true(is_done):
            first, second, third = uniform_draws(kappa, (3, *shape))
            z = (math.pi * first).cos()
            f = ops.where(r.isinf(), z, (1 + r * z) / (r + z)).clamp(-1, 1)
            c = kappa * (r - f)
            is_kept = ~((c * (2 - c) <= second) & ((c / second).log() + 1 < c))  # NaN ends too
            angles = ops.where(is_kept, (third - 0.5).sign() * f.acos(), angles)
            is_done = is_done | is_kept
        return ((angles + math.pi + self.loc.detach()) % math.tau - math.pi).to(self.loc.dtype)
