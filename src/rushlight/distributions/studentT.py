"""A normal variate over a sample's deviation."""

from __future__ import annotations

import math

from .._base.limits import finfo
from .._core import Tensor
from .._ops.fused.densities import gamma_entropy
from .._tensor import functions as ops
from . import constraints
from ._shared import LOC_AND_SCALE, log_rising
from .chi2 import Chi2
from .distribution import SCALAR, Distribution, Param, Shape, expands
from .utils import _standard_normal, broadcast_all

__all__ = ["StudentT"]


@expands("df loc scale _chi2")
class StudentT(Distribution):
    """With `df` degrees of freedom, scaled by `scale` and centred on `loc`."""

    arg_constraints = {"df": constraints.positive, **LOC_AND_SCALE}
    support, has_rsample = constraints.real, True

    def __init__(
        self, df: Param, loc: Param = 0.0, scale: Param = 1.0, validate_args: bool | None = None
    ) -> None:
        self.df, self.loc, self.scale = broadcast_all(df, loc, scale)
        self._chi2 = Chi2(self.df, validate_args=False)
        super().__init__(self.df.shape, validate_args=validate_args)

    @property
    def mean(self) -> Tensor:
        return ops.where(self.df > 1, self.loc, math.nan)

    @property
    def mode(self) -> Tensor:
        return self.loc

    @property
    def variance(self) -> Tensor:
        df = ops.where(self.df > 2, self.df, 3)
        finite = self.scale.square() * df / (df - 2)
        return finite.masked_fill(self.df <= 2, math.inf).masked_fill(self.df <= 1, math.nan)

    def rsample(self, sample_shape: Shape = SCALAR) -> Tensor:
        noise = _standard_normal(self._extended_shape(sample_shape), self.df.dtype, self.df.device)
        return self.loc + self.scale * (
            noise * (self._chi2.rsample(sample_shape) / self.df).rsqrt()
        )

    def _log_peak(self) -> Tensor:
        return log_rising(self.df / 2, 0.5) - 0.5 * (math.pi * self.df).log() - self.scale.log()

    def log_prob(self, value: Tensor) -> Tensor:
        if self._validate_args:
            self._validate_sample(value)
        offset = (value - self.loc) / (self.scale * self.df.sqrt())
        bound = finfo(offset.dtype).max ** 0.25  # beyond which the square might overflow
        excess = (offset.abs() / bound).clamp_min(1).log()
        falloff = offset.clamp(-bound, bound).square().log1p() / 2 + excess
        return self._log_peak() - (self.df + 1) * falloff

    def entropy(self) -> Tensor:
        half = self.df / 2
        gammas = gamma_entropy(half) - gamma_entropy(half + 0.5)
        digammas = (half + 0.5).digamma() - 1.5 * half.digamma()
        return self.scale.log() + gammas + digammas + 0.5 * (1 + (math.pi * self.df).log())
