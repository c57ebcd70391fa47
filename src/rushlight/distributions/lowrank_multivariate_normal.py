"""Normal variates that are correlated through a few factors."""

from __future__ import annotations

from typing import Any

from .. import linalg
from .._core import Tensor, broadcast_shapes
from . import constraints
from ._matrices import half_log_det, identity_like
from .distribution import SCALAR, Distribution, Shape, expands
from .multivariate_normal import MultivariateNormal, _batch_mahalanobis, _batch_mv
from .utils import _standard_normal, lazy_property

__all__ = ["LowRankMultivariateNormal"]


@expands(
    "loc cov_factor cov_diag",
    shared="_unbroadcasted_cov_factor _unbroadcasted_cov_diag _capacitance_tril",
)
class LowRankMultivariateNormal(Distribution):
    """With the covariance `cov_factor @ cov_factor.mT + diag(cov_diag)`, which is never formed.

    By Woodbury's identity, only the capacitance `I + factor.mT @ (factor / diag)` is factorised.
    """

    arg_constraints = {
        "loc": constraints.real_vector,
        "cov_factor": constraints.independent(constraints.real, 2),
        "cov_diag": constraints.independent(constraints.positive, 1),
    }
    support, has_rsample = constraints.real_vector, True

    def __init__(
        self, loc: Tensor, cov_factor: Tensor, cov_diag: Tensor, validate_args: bool | None = None
    ) -> None:
        event = loc.shape[-1:]
        misfit = ValueError(
            f"LowRankMultivariateNormal: 'loc' {list(loc.shape)}, 'cov_factor' "
            f"{list(cov_factor.shape)} and 'cov_diag' {list(cov_diag.shape)} do not fit together"
        )
        if not event or cov_factor.shape[-2:-1] != event or cov_diag.shape[-1:] != event:
            raise misfit
        try:
            batch = broadcast_shapes(loc.shape[:-1], cov_factor.shape[:-2], cov_diag.shape[:-1])
        except RuntimeError:
            raise misfit from None
        self.cov_factor = cov_factor.expand((*batch, -1, -1))
        self.loc, self.cov_diag = loc.expand((*batch, -1)), cov_diag.expand((*batch, -1))
        self._unbroadcasted_cov_factor, self._unbroadcasted_cov_diag = cov_factor, cov_diag
        super().__init__(batch, event, validate_args)
        gram = self._weighted_factors() @ cov_factor
        self._capacitance_tril = linalg.cholesky(gram + identity_like(gram))

    def _weighted_factors(self) -> Tensor:
        return self._unbroadcasted_cov_factor.mT / self._unbroadcasted_cov_diag.unsqueeze(-2)

    def _correction(self) -> Tensor:
        """The precision is `diag(1 / cov_diag) - correction.mT @ correction`."""
        return linalg.solve_triangular(
            self._capacitance_tril, self._weighted_factors(), upper=False
        )

    @property
    def mean(self) -> Tensor:
        return self.loc

    mode = mean

    @lazy_property
    def variance(self) -> Tensor:
        each = self._unbroadcasted_cov_factor.square().sum(-1) + self._unbroadcasted_cov_diag
        return each.expand((*self._batch_shape, -1))

    @lazy_property
    def scale_tril(self) -> Tensor:
        """The lower Cholesky factor of the covariance."""
        spreads = self._unbroadcasted_cov_diag.sqrt().unsqueeze(-1)
        scaled = self._unbroadcasted_cov_factor / spreads  # so that no eigenvalue is below 1
        gram = scaled @ scaled.mT
        return (spreads * linalg.cholesky(gram + identity_like(gram))).expand(
            (*self._batch_shape, -1, -1)
        )

    @lazy_property
    def covariance_matrix(self) -> Tensor:
        factor, diagonal = self._unbroadcasted_cov_factor, self._unbroadcasted_cov_diag
        return (factor @ factor.mT + diagonal.diag_embed()).expand((*self._batch_shape, -1, -1))

    @lazy_property
    def precision_matrix(self) -> Tensor:
        """The inverse of the covariance."""
        correction, diagonal = self._correction(), 1 / self._unbroadcasted_cov_diag
        return (diagonal.diag_embed() - correction.mT @ correction).expand(
            (*self._batch_shape, -1, -1)
        )

    def rsample(self, sample_shape: Shape = SCALAR) -> Tensor:
        loc, factor = self.loc, self._unbroadcasted_cov_factor
        shape = self._extended_shape(sample_shape)
        common = _standard_normal((*shape[:-1], factor.shape[-1]), loc.dtype, loc.device)
        own = _standard_normal(shape, loc.dtype, loc.device)
        return loc + _batch_mv(factor, common) + self._unbroadcasted_cov_diag.sqrt() * own

    def _mahalanobis(self, offsets: Tensor) -> Tensor:
        explained = _batch_mahalanobis(
            self._capacitance_tril, _batch_mv(self._weighted_factors(), offsets)
        )
        return (offsets.square() / self._unbroadcasted_cov_diag).sum(-1) - explained

    def _half_log_det(self) -> Tensor:
        return half_log_det(self._capacitance_tril) + self._unbroadcasted_cov_diag.log().sum(-1) / 2

    log_prob: Any = MultivariateNormal.log_prob
    entropy: Any = MultivariateNormal.entropy
