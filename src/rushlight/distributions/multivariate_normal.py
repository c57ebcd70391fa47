"""Correlated normal variates."""

from __future__ import annotations

from .. import linalg
from .._core import Tensor, broadcast_shapes, promote_types
from .._ops.fused.densities import LOG_ROOT_TAU
from . import constraints
from ._matrices import COVARIANCES, Covariance, by_rows, half_log_det
from .distribution import SCALAR, Distribution, Shape, expands
from .utils import _standard_normal

__all__ = ["MultivariateNormal"]


def _batch_mv(bmat: Tensor, bvec: Tensor) -> Tensor:
    return by_rows(lambda matrix, rows: rows @ matrix.mT, bmat, bvec)


def _whitened(factor: Tensor, rows: Tensor) -> Tensor:
    dtype = promote_types(factor.dtype, rows.dtype)  # autocast may have narrowed either
    return linalg.solve_triangular(factor.mT.to(dtype), rows.to(dtype), upper=True, left=False)


def _batch_mahalanobis(bL: Tensor, bx: Tensor) -> Tensor:
    """The squared lengths of vectors, under the covariances whose Cholesky factors are `bL`."""
    return by_rows(_whitened, bL, bx).square().sum(-1)


@expands("loc covariance_matrix precision_matrix scale_tril", shared="_unbroadcasted_scale_tril")
class MultivariateNormal(Covariance, Distribution):
    """With the mean `loc`, and a covariance that is given as itself, its inverse or its factor."""

    arg_constraints = {"loc": constraints.real_vector, **COVARIANCES}
    support, has_rsample = constraints.real_vector, True

    def __init__(
        self,
        loc: Tensor,
        covariance_matrix: Tensor | None = None,
        precision_matrix: Tensor | None = None,
        scale_tril: Tensor | None = None,
        validate_args: bool | None = None,
    ) -> None:
        if loc.ndim < 1:
            raise ValueError(f"MultivariateNormal: 'loc' needs a dim, but is {loc}")
        name, matrix = self._chosen(ValueError, covariance_matrix, precision_matrix, scale_tril)
        batch = broadcast_shapes(loc.shape[:-1], matrix.shape[:-2])
        setattr(self, name, matrix)  # checked once, and not for each mean that shares it
        self.loc = loc.expand((*batch, -1))
        super().__init__(batch, loc.shape[-1:], validate_args)
        setattr(self, name, self._over_batch(matrix))
        self._factorise(name, matrix)

    @property
    def mean(self) -> Tensor:
        return self.loc

    mode = mean

    @property
    def variance(self) -> Tensor:
        return self._unbroadcasted_scale_tril.square().sum(-1).expand((*self._batch_shape, -1))

    def rsample(self, sample_shape: Shape = SCALAR) -> Tensor:
        loc = self.loc
        noise = _standard_normal(self._extended_shape(sample_shape), loc.dtype, loc.device)
        return loc + _batch_mv(self._unbroadcasted_scale_tril, noise)

    def _mahalanobis(self, offsets: Tensor) -> Tensor:
        return _batch_mahalanobis(self._unbroadcasted_scale_tril, offsets)

    def _half_log_det(self) -> Tensor:
        return half_log_det(self._unbroadcasted_scale_tril)

    def log_prob(self, value: Tensor) -> Tensor:
        if self._validate_args:
            self._validate_sample(value)
        normalizer = self._half_log_det() + self._event_shape[0] * LOG_ROOT_TAU
        return -0.5 * self._mahalanobis(value - self.loc) - normalizer

    def entropy(self) -> Tensor:
        each = self._half_log_det() + self._event_shape[0] * (0.5 + LOG_ROOT_TAU)
        return each.expand(self._batch_shape)
