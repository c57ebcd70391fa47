"""Transforms of vectors and matrices."""

from __future__ import annotations

import math
from typing import Any

from .. import linalg
from .._base.limits import finfo
from .._base.sizes import Size
from .._core import Tensor
from .._ops.fused.activations import log_sigmoid
from .._tensor import functions as ops
from . import constraints
from ._scalar_transforms import inside_unit_interval, log_tanh_slope
from ._transform import Transform, equal_by_class
from .distribution import Shape
from .utils import tril_matrix_to_vec, vec_to_tril_matrix

_MATRICES = constraints.independent(constraints.real, 2)


def _batch_of(transform: Transform, shape: Shape, event_dim: int) -> Size:
    if len(shape) < event_dim:
        raise ValueError(f"{transform} needs {event_dim} dims, not the shape {list(shape)}")
    return Size(shape[: len(shape) - event_dim])


def _after_one(rows: Tensor) -> Tensor:
    return ops.cat((rows.new_ones((*rows.shape[:-1], 1)), rows), -1)


class ReshapeTransform(Transform):
    """Gives events of `in_shape` the `out_shape`."""

    bijective = True
    domain = constraints.dependent_property(
        lambda self: constraints.independent(constraints.real, len(self.in_shape))
    )
    codomain = constraints.dependent_property(
        lambda self: constraints.independent(constraints.real, len(self.out_shape))
    )

    def __init__(self, in_shape: Shape, out_shape: Shape, cache_size: int = 0) -> None:
        self.in_shape, self.out_shape = Size(in_shape), Size(out_shape)
        if self.in_shape.numel() != self.out_shape.numel():
            raise ValueError(f"ReshapeTransform: {in_shape=} and {out_shape=} differ in size")
        super().__init__(cache_size)

    def _with_other_cache(self, cache_size: int) -> Transform:
        return ReshapeTransform(self.in_shape, self.out_shape, cache_size)

    def _call(self, x: Tensor) -> Tensor:
        return x.reshape(_batch_of(self, x.shape, len(self.in_shape)) + self.out_shape)

    def _inverse(self, y: Tensor) -> Tensor:
        return y.reshape(_batch_of(self, y.shape, len(self.out_shape)) + self.in_shape)

    def log_abs_det_jacobian(self, x: Tensor, y: Tensor) -> Tensor:
        return x.new_zeros(_batch_of(self, x.shape, len(self.in_shape)))

    def _replaced(self, shape: Shape, old: Size, new: Size) -> Size:
        batch = _batch_of(self, shape, len(old))
        if batch + old != tuple(shape):
            raise ValueError(f"{self}: the shape {list(shape)} does not end in {list(old)}")
        return batch + new

    def forward_shape(self, shape: Shape) -> Any:
        return self._replaced(shape, self.in_shape, self.out_shape)

    def inverse_shape(self, shape: Shape) -> Any:
        return self._replaced(shape, self.out_shape, self.in_shape)


@equal_by_class
class SoftmaxTransform(Transform):
    """Onto the simplex, though not one to one."""

    domain, codomain = constraints.real_vector, constraints.simplex

    def _call(self, x: Tensor) -> Tensor:
        return x.softmax(-1)

    def _inverse(self, y: Tensor) -> Tensor:
        return y.log()

    def forward_shape(self, shape: Shape) -> Any:
        return _batch_of(self, shape, 1) + (shape[-1],)

    inverse_shape = forward_shape


def _log_pieces_left(x: Tensor) -> Tensor:
    """With these offsets, zeros break the stick evenly."""
    return ops.arange(x.shape[-1], 0, -1, dtype=x.dtype, device=x.device).log()


@equal_by_class
class StickBreakingTransform(Transform):
    """Onto the simplex of one more element. Each takes a share of what the earlier ones left."""

    domain, codomain = constraints.real_vector, constraints.simplex
    bijective = True

    def _call(self, x: Tensor) -> Tensor:
        logits = x - _log_pieces_left(x)
        shares = ops.cat(
            (inside_unit_interval(logits.sigmoid()), x.new_ones((*x.shape[:-1], 1))), -1
        )
        return shares * _after_one((-logits).sigmoid().clamp_min(finfo(x.dtype).tiny).cumprod(-1))

    def _inverse(self, y: Tensor) -> Tensor:
        pieces = y[..., :-1]
        left = 1 - pieces.cumsum(-1)
        left = ops.where(left > 0.01, left, y[..., 1:].flip(-1).cumsum(-1).flip(-1))  # all digits
        return pieces.log() - left.clamp_min(finfo(y.dtype).tiny).log() + _log_pieces_left(pieces)

    def log_abs_det_jacobian(self, x: Tensor, y: Tensor) -> Tensor:
        return (y[..., :-1].log() + log_sigmoid(_log_pieces_left(x) - x)).sum(-1)

    def forward_shape(self, shape: Shape) -> Any:
        return _batch_of(self, shape, 1) + (shape[-1] + 1,)

    def inverse_shape(self, shape: Shape) -> Any:
        return _batch_of(self, shape, 1) + (shape[-1] - 1,)


class CorrCholeskyTransform(Transform):
    """Onto the Cholesky factors of correlation matrices, through partial correlations `tanh(x)`."""

    domain, codomain = constraints.real_vector, constraints.corr_cholesky
    bijective = True

    def _call(self, x: Tensor) -> Tensor:
        bound = 1 - finfo(x.dtype).eps
        partial = vec_to_tril_matrix(x.tanh().clamp(-bound, bound), -1)
        lengths_left = _after_one((1 - partial[..., :-1].square()).sqrt().cumprod(-1))
        return (partial + ops.eye(partial.shape[-1], dtype=x.dtype, device=x.device)) * lengths_left

    def _squares_left(self, y: Tensor) -> Tensor:
        """What its row has left for each element below the diagonal."""
        return tril_matrix_to_vec(_after_one(1 - y[..., :-1].square().cumsum(-1)), -1)

    def _inverse(self, y: Tensor) -> Tensor:
        return (tril_matrix_to_vec(y, -1) / self._squares_left(y).sqrt()).atanh()

    def log_abs_det_jacobian(self, x: Tensor, y: Tensor, intermediates: None = None) -> Tensor:
        return (0.5 * self._squares_left(y).log() + log_tanh_slope(x)).sum(-1)

    def forward_shape(self, shape: Shape) -> Any:
        batch, size = _batch_of(self, shape, 1), (math.isqrt(8 * shape[-1] + 1) + 1) // 2
        if size * (size - 1) != 2 * shape[-1]:
            raise ValueError(f"{self}: {shape[-1]} elements fill no triangle")
        return batch + (size, size)

    def inverse_shape(self, shape: Shape) -> Any:
        batch, size = _batch_of(self, shape, 2), shape[-1]
        if shape[-2] != size:
            raise ValueError(f"{self}: the shape {list(shape)} is not square")
        return batch + (size * (size - 1) // 2,)


@equal_by_class
class LowerCholeskyTransform(Transform):
    """Keeps the lower triangle, and makes its diagonal positive by `exp`."""

    domain, codomain = _MATRICES, constraints.lower_cholesky

    def _call(self, x: Tensor) -> Tensor:
        return x.tril(-1) + x.diagonal(0, -2, -1).exp().diag_embed()

    def _inverse(self, y: Tensor) -> Tensor:
        return y.tril(-1) + y.diagonal(0, -2, -1).log().diag_embed()


@equal_by_class
class PositiveDefiniteTransform(Transform):
    """The matrix whose Cholesky factor LowerCholeskyTransform gives."""

    domain, codomain = _MATRICES, constraints.positive_definite

    def _call(self, x: Tensor) -> Tensor:
        factor = LowerCholeskyTransform()(x)
        return factor @ factor.mT

    def _inverse(self, y: Tensor) -> Tensor:
        return LowerCholeskyTransform().inv(linalg.cholesky(y))
