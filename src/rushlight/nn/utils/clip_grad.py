"""Limiting gradients. `foreach` chooses among PyTorch's implementations, and here there is one."""

from __future__ import annotations

from collections.abc import Iterable

from ..._checks import warn
from ..._core import Tensor
from ..._functions import stack, tensor

Tensors = Tensor | Iterable[Tensor]


def _listed(tensors: Tensors) -> list[Tensor]:
    return [tensors] if isinstance(tensors, Tensor) else list(tensors)


def _gradients(parameters: Tensors) -> list[Tensor]:
    return [x.grad.detach() for x in _listed(parameters) if x.grad is not None]


def get_total_norm(
    tensors: Tensors,
    norm_type: float = 2.0,
    error_if_nonfinite: bool = False,
    foreach: bool | None = None,
) -> Tensor:
    """The norm of all the elements together."""
    norms = [x.detach().norm(float(norm_type)) for x in _listed(tensors)]
    if not norms:
        return tensor(0.0)
    total = stack([norm.to(norms[0].device) for norm in norms]).norm(float(norm_type))
    if error_if_nonfinite and not total.isfinite():
        raise RuntimeError(
            f"the gradients' norm of order {norm_type} is non-finite: {total.item()}"
        )
    return total


def clip_grads_with_norm_(
    parameters: Tensors, max_norm: float, total_norm: Tensor, foreach: bool | None = None
) -> None:
    """Scale gradients whose norm is `total_norm` down to at most `max_norm`."""
    scale = (float(max_norm) / (total_norm + 1e-6)).clamp_max(1)
    if scale.is_cpu and scale == 1:
        return
    for grad in _gradients(parameters):
        grad.mul_(scale.to(grad.device))


def clip_grad_norm_(
    parameters: Tensors,
    max_norm: float,
    norm_type: float = 2.0,
    error_if_nonfinite: bool = False,
    foreach: bool | None = None,
) -> Tensor:
    """Scale the gradients so that their joint norm is at most `max_norm`. Returns the old norm."""
    listed = _listed(parameters)
    total = get_total_norm(_gradients(listed), norm_type, error_if_nonfinite)
    clip_grads_with_norm_(listed, max_norm, total)
    return total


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
    for grad in _gradients(parameters):
        grad.clamp_(-float(clip_value), float(clip_value))
