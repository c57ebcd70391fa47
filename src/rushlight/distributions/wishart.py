"""Scatter matrices of normal samples."""

from __future__ import annotations

import math

from .. import linalg
from .._base.checks import warn
from .._base.limits import finfo
from .._core import Tensor, broadcast_shapes
from .._ops.fused.densities import LOG_ROOT_TAU, gamma_entropy
from .._ops.reductions.reduction import _is_all_true
from .._tensor import functions as ops
from . import constraints
from ._matrices import COVARIANCES, Covariance, half_log_det
from .chi2 import Chi2
from .constraints import Constraint
from .distribution import SCALAR, Param, Shape, expands
from .exp_family import ExponentialFamily
from .utils import _standard_normal, vec_to_tril_matrix

__all__ = ["Wishart"]


@expands(
    "df covariance_matrix precision_matrix scale_tril _dist_chi2",
    shared="_unbroadcasted_scale_tril",
)
class Wishart(Covariance, ExponentialFamily):
    """The sum of `df` outer products of normal vectors that have the given covariance."""

    support, has_rsample, _mean_carrier_measure = constraints.positive_definite, True, 0

    def __init__(
        self,
        df: Param,
        covariance_matrix: Tensor | None = None,
        precision_matrix: Tensor | None = None,
        scale_tril: Tensor | None = None,
        validate_args: bool | None = None,
    ) -> None:
        name, matrix = self._chosen(AssertionError, covariance_matrix, precision_matrix, scale_tril)
        size, freedom = matrix.shape[-1], df if isinstance(df, Tensor) else matrix.new_tensor(df)
        if not _is_all_true(~(freedom <= size - 1)):
            raise ValueError(f"Wishart: 'df' must be above {size - 1}, but is {df}")
        if not _is_all_true(~(freedom < size)):
            warn(f"Wishart: with 'df' below {size}, samples are often singular")
        batch = broadcast_shapes(freedom.shape, matrix.shape[:-2])
        self.df = freedom.expand(batch)
        setattr(self, name, matrix.expand((*batch, -1, -1)))
        super().__init__(batch, matrix.shape[-2:], validate_args)
        self._batch_dims = [-1 - dim for dim in range(len(batch))]  # for PyTorch, in a pickle
        self._factorise(name, matrix)
        rows = ops.arange(size, dtype=matrix.dtype, device=matrix.device)
        self._dist_chi2 = Chi2(self.df.unsqueeze(-1) - rows, validate_args=False)

    @property
    def arg_constraints(self) -> dict[str, Constraint]:
        return {**COVARIANCES, "df": constraints.greater_than(self.event_shape[-1] - 1)}

    @property
    def mean(self) -> Tensor:
        return self.df[..., None, None] * self.covariance_matrix

    @property
    def mode(self) -> Tensor:
        factor = self.df - self.event_shape[-1] - 1
        return ops.where(factor > 0, factor, math.nan)[..., None, None] * self.covariance_matrix

    @property
    def variance(self) -> Tensor:
        covariance = self.covariance_matrix
        own = covariance.diagonal(0, -2, -1)
        return self.df[..., None, None] * (
            covariance.square() + own.unsqueeze(-1) * own.unsqueeze(-2)
        )

    def _bartlett_sampling(self, sample_shape: Shape = SCALAR) -> Tensor:
        diagonal, size = self._dist_chi2.rsample(sample_shape).sqrt(), self.event_shape[-1]
        shape = (*diagonal.shape[:-1], size * (size - 1) // 2)
        below = vec_to_tril_matrix(_standard_normal(shape, diagonal.dtype, diagonal.device), -1)
        triangle = below + diagonal.clamp_min(finfo(diagonal.dtype).eps).diag_embed()
        factor = self._unbroadcasted_scale_tril @ triangle
        return factor @ factor.mT

    def rsample(
        self, sample_shape: Shape = SCALAR, max_try_correction: int | None = None
    ) -> Tensor:
        """A singular draw is made again, `max_try_correction` times at most."""
        draws = self._bartlett_sampling(sample_shape)
        is_sound = draws.new_zeros(draws.shape[:-2]).bool()  # PyTorch's stream skips the first
        for _ in range(10 if max_try_correction is None else max_try_correction):
            draws = ops.where(
                is_sound[..., None, None], draws, self._bartlett_sampling(sample_shape)
            )
            is_sound = self.support.check(draws)
            if _is_all_true(is_sound):
                break
        else:
            if not _is_all_true(self.support.check(draws)):
                warn("Wishart: a sample is singular to within rounding")
        return draws

    def _normalizer(self, half_df: Tensor, half_log_scale: Tensor) -> Tensor:
        size = self.event_shape[-1]
        return half_df * (size * math.log(2) + 2 * half_log_scale) + half_df.mvlgamma(size)

    def log_prob(self, value: Tensor) -> Tensor:
        if self._validate_args:
            self._validate_sample(value)
        factor, size = self._unbroadcasted_scale_tril, self.event_shape[-1]
        trace = value.cholesky_solve(factor).diagonal(0, -2, -1).sum(-1)
        kernel = (self.df - size - 1) * linalg.slogdet(value).logabsdet - trace
        return kernel / 2 - self._normalizer(self.df / 2, half_log_det(factor))

    def entropy(self) -> Tensor:
        # Bartlett's gamma and normal variates, through the Jacobian of their product.
        halves, size = self._dist_chi2.concentration, self.event_shape[-1]
        below = ops.arange(size - 1, -1, -1, dtype=halves.dtype, device=halves.device)
        diagonal = (
            gamma_entropy(halves) + math.log(2) + below / 2 * (halves.digamma() + math.log(2))
        )
        normals = size * (size - 1) / 2 * (0.5 + LOG_ROOT_TAU)
        return (
            diagonal.sum(-1) + normals + (size + 1) * half_log_det(self._unbroadcasted_scale_tril)
        )

    @property
    def _natural_params(self) -> tuple[Tensor, Tensor]:
        return -self.precision_matrix / 2, (self.df - self.event_shape[-1] - 1) / 2

    def _log_normalizer(self, x: Tensor, y: Tensor) -> Tensor:
        half_log_scale = -linalg.slogdet(-2 * x).logabsdet / 2
        return self._normalizer(y + (self.event_shape[-1] + 1) / 2, half_log_scale)
