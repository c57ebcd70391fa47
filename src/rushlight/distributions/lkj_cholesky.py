"""Correlation matrices, after Lewandowski, Kurowicka and Joe (2009)."""

from __future__ import annotations

import math

from .._base.limits import finfo
from .._base.sizes import Size
from .._core import Tensor
from .._tensor import functions as ops
from . import constraints
from ._shared import log_rising
from .beta import Beta
from .distribution import SCALAR, Distribution, Param, Shape, expands
from .utils import _standard_normal, broadcast_all

__all__ = ["LKJCholesky"]


@expands("concentration _beta", shared="dim")
class LKJCholesky(Distribution):
    """Cholesky factors of correlation matrices whose density is `det ** (concentration - 1)`."""

    arg_constraints, support = {"concentration": constraints.positive}, constraints.corr_cholesky

    def __init__(
        self, dim: int, concentration: Param = 1.0, validate_args: bool | None = None
    ) -> None:
        if dim < 2:
            raise ValueError(f"LKJCholesky: 'dim' must be at least 2, but is {dim}")
        self.dim = dim
        (self.concentration,) = broadcast_all(concentration)
        # Of the squared length of each row, without its diagonal. The first row's is not used.
        self._beta = Beta(*self._row_concentrations(0), validate_args=False)
        super().__init__(self.concentration.shape, Size((dim, dim)), validate_args)

    def _row_concentrations(self, first: int) -> tuple[Tensor, Tensor]:
        eta = self.concentration
        halves = ops.arange(first, self.dim, dtype=eta.dtype, device=eta.device).clamp_min(1) / 2
        return halves, eta.unsqueeze(-1) + ((self.dim - 1) / 2 - halves)

    def sample(self, sample_shape: Shape = SCALAR) -> Tensor:
        """By the onion method: each row is a direction, and a length from a beta distribution."""
        squares = self._beta.sample(sample_shape)
        shape, tiny = self._extended_shape(sample_shape), finfo(squares.dtype).tiny
        noise = _standard_normal(shape, squares.dtype, squares.device).tril(-1)
        directions = noise / noise.square().sum(-1, True).sqrt().clamp_min(tiny)
        is_first = ops.arange(self.dim, device=squares.device) == 0
        diagonal = ops.where(is_first, 1, 1 - squares).sqrt()
        return squares.sqrt().unsqueeze(-1) * directions + diagonal.diag_embed()

    def log_prob(self, value: Tensor) -> Tensor:
        if self._validate_args:
            self._validate_sample(value)
        halves, rests = self._row_concentrations(1)
        log_diagonal = value.diagonal(0, -2, -1)[..., 1:].log()
        normalizers = halves * math.log(math.pi) - log_rising(rests, halves)
        return (2 * (rests - 1) * log_diagonal - normalizers).sum(-1)
