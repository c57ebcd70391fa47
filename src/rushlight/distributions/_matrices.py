"""Covariances, and batches of vectors that share matrices."""

from __future__ import annotations

import math
from collections.abc import Callable

from .. import linalg
from .._base.sizes import Size
from .._core import Tensor, broadcast_shapes
from .._tensor import functions as ops
from . import constraints
from .utils import lazy_property


def by_rows(
    function: Callable[[Tensor, Tensor], Tensor], matrices: Tensor, vectors: Tensor
) -> Tensor:
    """Calls `function(matrices, rows)` with all the vectors that share a matrix as its rows.

    Broadcasting would copy a matrix for each vector. The result has a vector for each row.
    """
    if matrices.ndim == 2:
        rows = function(matrices, vectors.reshape(math.prod(vectors.shape[:-1]), vectors.size(-1)))
        return rows.reshape((*vectors.shape[:-1], rows.size(-1)))
    batch = broadcast_shapes(matrices.shape[:-2], vectors.shape[:-1])
    sizes = (1,) * (len(batch) + 2 - matrices.ndim) + matrices.shape[:-2]
    own = [dim for dim, size in enumerate(sizes) if size != 1]
    shared = [dim for dim, size in enumerate(sizes) if size == 1]
    kept, count = [batch[dim] for dim in own], math.prod(batch[dim] for dim in shared)
    moved = vectors.expand(*batch, vectors.size(-1)).permute(*own, *shared, -1)
    rows = function(
        matrices.reshape((*kept, *matrices.shape[-2:])),
        moved.reshape((*kept, count, moved.size(-1))),
    )
    rows = rows.reshape((*moved.shape[:-1], rows.size(-1)))
    return rows.movedim(tuple(range(len(batch))), (*own, *shared)).contiguous()


def half_log_det(scale_tril: Tensor) -> Tensor:
    """Of the matrix that has this Cholesky factor."""
    return scale_tril.diagonal(0, -2, -1).log().sum(-1)


def identity_like(matrices: Tensor) -> Tensor:
    return ops.eye(matrices.shape[-1], dtype=matrices.dtype, device=matrices.device)


def _precision_to_scale_tril(P: Tensor) -> Tensor:
    """With its order reversed, the Cholesky factor of a precision is the inverse's, inverted."""
    inverse = linalg.cholesky(P.flip(-2, -1)).flip(-2, -1).mT
    return linalg.solve_triangular(inverse, identity_like(inverse), upper=False)


_FACTORS: dict[str, Callable[[Tensor], Tensor]] = {
    "covariance_matrix": linalg.cholesky,
    "precision_matrix": _precision_to_scale_tril,
    "scale_tril": lambda factor: factor,
}
COVARIANCES = {
    "covariance_matrix": constraints.positive_definite,
    "precision_matrix": constraints.positive_definite,
    "scale_tril": constraints.lower_cholesky,
}


class Covariance:
    """For a distribution that is given a matrix in one of three forms."""

    _unbroadcasted_scale_tril: Tensor
    _batch_shape: Size

    def _chosen(self, refusal: type[Exception], *forms: Tensor | None) -> tuple[str, Tensor]:
        given = [(name, form) for name, form in zip(_FACTORS, forms) if form is not None]
        if len(given) != 1:
            raise refusal(f"{type(self).__name__} takes exactly one of {', '.join(_FACTORS)}")
        name, matrix = given[0]
        if matrix.ndim < 2:
            raise ValueError(f"{type(self).__name__}: '{name}' needs 2 dims: {list(matrix.shape)}")
        return name, matrix

    def _factorise(self, name: str, matrix: Tensor) -> None:
        self._unbroadcasted_scale_tril = _FACTORS[name](matrix)

    def _over_batch(self, matrices: Tensor) -> Tensor:
        return matrices.expand((*self._batch_shape, -1, -1))

    @lazy_property
    def scale_tril(self) -> Tensor:
        """The lower Cholesky factor of the covariance."""
        return self._over_batch(self._unbroadcasted_scale_tril)

    @lazy_property
    def covariance_matrix(self) -> Tensor:
        return self._over_batch(self._unbroadcasted_scale_tril @ self._unbroadcasted_scale_tril.mT)

    @lazy_property
    def precision_matrix(self) -> Tensor:
        """The inverse of the covariance."""
        return self._over_batch(self._unbroadcasted_scale_tril.cholesky_inverse())
