"""The ratio of two sample variances."""

from __future__ import annotations

import math

from .._base.limits import finfo
from .._core import Tensor
from .._ops.fused.densities import gamma_log_density
from . import constraints
from ._shared import gamma_peak
from .distribution import SCALAR, Distribution, Param, Shape, expands
from .gamma import Gamma
from .utils import broadcast_all

__all__ = ["FisherSnedecor"]


@expands("df1 df2 _gamma1 _gamma2")
class FisherSnedecor(Distribution):
    """The F distribution, with `df1` degrees of freedom above the line and `df2` below."""

    arg_constraints = dict.fromkeys(("df1", "df2"), constraints.positive)
    support, has_rsample = constraints.positive, True

    def __init__(self, df1: Param, df2: Param, validate_args: bool | None = None) -> None:
        self.df1, self.df2 = broadcast_all(df1, df2)
        self._gamma1, self._gamma2 = (Gamma(df / 2, df, False) for df in (self.df1, self.df2))
        super().__init__(self.df1.shape, validate_args=validate_args)

    @property
    def mean(self) -> Tensor:
        df2 = self.df2.masked_fill(self.df2 <= 2, math.nan)
        return df2 / (df2 - 2)

    @property
    def mode(self) -> Tensor:
        peak = (self.df1 - 2) / self.df1 * self.df2 / (self.df2 + 2)
        return peak.masked_fill(self.df1 <= 2, math.nan)

    @property
    def variance(self) -> Tensor:
        df2 = self.df2.masked_fill(self.df2 <= 4, math.nan)
        return 2 * (df2 / (df2 - 2)).square() * (self.df1 + df2 - 2) / (self.df1 * (df2 - 4))

    def rsample(self, sample_shape: Shape = SCALAR) -> Tensor:
        ratio = self._gamma1.rsample(sample_shape) / self._gamma2.rsample(sample_shape)
        return ratio.clamp_min(finfo(ratio.dtype).tiny)

    def log_prob(self, value: Tensor) -> Tensor:
        if self._validate_args:
            self._validate_sample(value)
        # A beta variate, by a change of variables.
        above, below = self.df1 / 2, self.df2 / 2
        total, scaled = above + below, above * value
        share, rest = scaled / (scaled + below), below / (scaled + below)
        parts = gamma_log_density(share, above, total) + gamma_log_density(rest, below, total)
        return parts - gamma_peak(total) + (above / below).log() + 2 * rest.log()
