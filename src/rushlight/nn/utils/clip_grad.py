"""Limiting gradients. `foreach` chooses among PyTorch's implementations, and here there is one."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from functools import reduce

from ..._base.checks import warn
from ..._base.dtypes import computed_in
from ..._core import Tensor, promote_types
from ..._tensor.functions import stack, tensor

Tensors = Tensor | Iterable[Tensor]


def _listed(tensors: Tensors) -> list[Tensor]:
    return [tensors] if isinstance(tensors, Tensor) else list(tensors)


def _gradients(parameters: Tensors) -> list[Tensor]:
    listed = _listed(parameters)
    if not listed and isinstance(parameters, Iterator):
        warn("'parameters' is an empty or spent iterator, so no gradient is clipped")
    return [x.grad.detach() for x in listed if x.grad is not None]


def _limit(operation: str, name: str, value: float) -> float:
    if not (limit := float(value)) >= 0:
        raise ValueError(f"{operation}(): '{name}' must not be negative or NaN, but is {value}")
    return limit


def _wide_norm(tensors: list[Tensor], order: float, error_if_nonfinite: bool) -> Tensor:
    """In float32 or wider, since 16 bits may hold the elements but not their norm."""
    norms = [x.norm(order, dtype=computed_in(x.dtype)) for x in tensors]
    if not norms:
        return tensor(0.0)
    total = stack([norm.to(norms[0].device) for norm in norms]).norm(order)
    if error_if_nonfinite and not total.isfinite():
        raise RuntimeError(f"the gradients' norm of order {order} is non-finite: {total.item()}")
    return total


def _in_dtype_of(tensors: list[Tensor], total: Tensor) -> Tensor:
    dtypes = {x.dtype.to_real() for x in tensors}
    return total.to(reduce(promote_types, dtypes)) if dtypes else total


def _scale_down(grads: list[Tensor], max_norm: float, total: Tensor) -> None:
    scale = (max_norm / (total.to(computed_in(total.dtype)) + 1e-6)).clamp_max(1)
    if scale.is_cpu and scale == 1:
        return
    for grad in grads:
        grad.mul_(scale.to(grad.device))


def get_total_norm(
    tensors: Tensors,
    norm_type: float = 2.0,
    error_if_nonfinite: bool = False,
    foreach: bool | None = None,
) -> Tensor:
    """The norm of all the elements together."""
    listed = [x.detach() for x in _listed(tensors)]
    return _in_dtype_of(listed, _wide_norm(listed, float(norm_type), error_if_nonfinite))


def clip_grads_with_norm_(
    parameters: Tensors, max_norm: float, total_norm: Tensor, foreach: bool | None = None
) -> None:
    """Scale gradients whose norm is `total_norm` down to at most `max_norm`."""
    limit = _limit("clip_grads_with_norm_", "max_norm", max_norm)
    _scale_down(_gradients(parameters), limit, total_norm)


def clip_grad_norm_(
    parameters: Tensors,
    max_norm: float,
    norm_type: float = 2.0,
    error_if_nonfinite: bool = False,
    foreach: bool | None = None,
) -> Tensor:
    """Scale the gradients so that their joint norm is at most `max_norm`. Returns the old norm."""
    limit, grads = _limit("clip_grad_norm_", "max_norm", max_norm), _gradients(parameters)
    total = _wide_norm(grads, float(norm_type), error_if_nonfinite)
    _scale_down(grads, limit, total)
    return _in_dtype_of(grads, total)


def clip_grad_norm(
    parameters: Tensors,
    max_norm: float,
    norm_type: float = 2.0,
    error_if_nonfinite: bool = False,
    foreach: bool | None = None,
) -> Tensor:
    """The old name of clip_grad_norm_()."""
    warn("clip_grad_norm is deprecated; call clip_grad_norm_", FutureWarning)
    return clip_grad_norm_(parameters, max_norm, norm_type, error_if_nonfinite)


def clip_grad_value_(parameters: Tensors, clip_value: float, foreach: bool | None = None) -> None:
    """Limit each element of the gradients to within `clip_value` of zero."""
    limit = _limit("clip_grad_value_", "clip_value", clip_value)
    for grad in _gradients(parameters):
        grad.clamp_(-limit, limit)
