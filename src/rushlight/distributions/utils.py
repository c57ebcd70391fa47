"""Helpers for writing distributions."""

from __future__ import annotations

import math
from collections.abc import Callable
from numbers import Number
from typing import Any, Generic, TypeVar, overload

from .._base.dtypes import dtype as DType
from .._base.limits import finfo
from .._base.settings import get_default_dtype
from .._core import Tensor, grad_enabled
from .._tensor import functions as ops
from ..autograd.grad_mode import enable_grad

__all__ = [
    "broadcast_all",
    "clamp_probs",
    "lazy_property",
    "logits_to_probs",
    "probs_to_logits",
    "tril_matrix_to_vec",
    "vec_to_tril_matrix",
]

Result = TypeVar("Result")
euler_constant = 0.5772156649015329


def broadcast_all(*values: Any) -> tuple[Tensor, ...]:
    """Tensors of one shape. A number takes the dtype and device of the first tensor."""
    first = values[0] if values else None
    for value in values:
        if not isinstance(value, Tensor) or value.shape != first.shape:  # type: ignore[union-attr]
            return ops.broadcast_tensors(*_as_tensors(values))
    return values


def _as_tensors(values: tuple[Any, ...]) -> list[Tensor]:
    dtype, device = get_default_dtype(), None
    for value in reversed(values):
        if isinstance(value, Tensor):
            dtype, device = value.dtype, value.device
        elif not (isinstance(value, (float, Number)) or hasattr(value, "__torch_function__")):
            raise ValueError(f"a parameter must be a number or a tensor, not {value!r}")
    return [
        x if hasattr(x, "__torch_function__") else ops.tensor(x, dtype=dtype, device=device)
        for x in values
    ]


def _standard_normal(shape: Any, dtype: DType, device: Any) -> Tensor:
    return ops.randn(shape, dtype=dtype, device=device)


def _sum_rightmost(value: Tensor, dim: int) -> Tensor:
    """The sum over the last `dim` dims."""
    return value.sum(tuple(range(-dim, 0))) if dim else value


def logits_to_probs(logits: Tensor, is_binary: bool = False) -> Tensor:
    """Chances from log odds if `is_binary`, and otherwise from log weights along the last dim."""
    return logits.sigmoid() if is_binary else logits.softmax(-1)


def clamp_probs(probs: Tensor) -> Tensor:
    """Chances kept a rounding away from 0 and 1."""
    margin = finfo(probs.dtype).eps
    return probs.clamp(margin, 1 - margin)


def probs_to_logits(probs: Tensor, is_binary: bool = False) -> Tensor:
    """The inverse of logits_to_probs(), kept finite by clamp_probs()."""
    inside = clamp_probs(probs)
    return inside.log() - (-inside).log1p() if is_binary else inside.log()


class lazy_property(Generic[Result]):
    """A property that is computed once, with gradients enabled, and then is a plain attribute."""

    def __init__(self, wrapped: Callable[[Any], Result]) -> None:
        self.wrapped, self.__name__, self.__doc__ = wrapped, wrapped.__name__, wrapped.__doc__

    @overload
    def __get__(self, instance: None, obj_type: Any = None) -> lazy_property[Result]: ...

    @overload
    def __get__(self, instance: object, obj_type: Any = None) -> Result: ...

    def __get__(self, instance: object, obj_type: Any = None) -> Any:
        if instance is None:
            return self
        if grad_enabled():
            value = self.wrapped(instance)
        else:
            with enable_grad():
                value = self.wrapped(instance)
        setattr(instance, self.wrapped.__name__, value)
        return value


def tril_matrix_to_vec(mat: Tensor, diag: int = 0) -> Tensor:
    """The elements on and below the diagonal `diag` of each matrix, row by row."""
    size = mat.shape[-1]
    if not -size <= diag < size:
        raise ValueError(f"tril_matrix_to_vec(): a matrix of {size} rows has no diagonal {diag}")
    rows, columns = ops.tril_indices(size, size, diag, device=mat.device)
    return mat[..., rows, columns]


def vec_to_tril_matrix(vec: Tensor, diag: int = 0) -> Tensor:
    """The inverse of tril_matrix_to_vec(), with zeros elsewhere."""
    count = vec.shape[-1]
    # Above the main diagonal, the triangle loses a corner at each end.
    size = round(math.sqrt(2 * count + 0.25 + 2 * max(diag, 0) * (diag + 1)) - 0.5 - diag)
    rows, columns = ops.tril_indices(max(size, 0), max(size, 0), diag, device=vec.device)
    if len(rows) != count:
        raise ValueError(
            f"vec_to_tril_matrix(): {count} elements fill no triangle up to the diagonal {diag}"
        )
    flat = vec.new_zeros((*vec.shape[:-1], size * size))
    return flat.index_copy(-1, rows * size + columns, vec).unflatten(-1, (size, size))
