"""Dropout. The masks are drawn in memory order, so that a seed gives PyTorch's."""

from __future__ import annotations

from ... import _core
from ..._base.checks import warn
from ..._dispatch.annotations import Flag, Tensor
from ..._dispatch.layers import transforms
from ..._tensor import functions as ops
from ._activations import SELU_ALPHA, SELU_SCALE
from ._common import function


def _drop(
    input: Tensor,
    p: float,
    training: bool,
    inplace: bool,
    mask_dims: int | None = None,
    keeps_moments: bool = False,
) -> Tensor:
    """With `mask_dims`, the mask varies along only that many first dims."""
    if not 0 <= p <= 1:
        raise ValueError(f"the probability 'p' must be from 0 to 1, but is {p}")
    if p == 0 or not training or input.numel() == 0:
        return input
    if p == 1:
        return input.mul_(0) if inplace else input * 0
    if mask_dims is None:
        mask = ops.empty_like(input)
    elif input.ndim < mask_dims:
        raise RuntimeError(f"'input' of shape {list(input.shape)} has no dim of channels")
    else:
        mask = input.new_empty(*input.shape[:mask_dims], *[1] * (input.ndim - mask_dims))
    # Within vmap, samples that share the input may still each want a mask.
    is_shared = transforms() and not _core.is_batched(mask)
    mask = mask.bernoulli(1 - p) if is_shared else mask.bernoulli_(1 - p)
    if not keeps_moments:
        return input.mul_(mask.div_(1 - p)) if inplace else input * mask.div_(1 - p)
    # A dropped element becomes SELU's lower limit, and an affine map restores the moments.
    depth = SELU_ALPHA * SELU_SCALE
    gain = ((1 - p) * (1 + p * depth**2)) ** -0.5
    shift = (mask - 1).mul_(gain * depth).add_(gain * depth * p)
    return (input.mul_(mask.mul_(gain)) if inplace else input * mask.mul_(gain)).add_(shift)


@function()
def dropout(input: Tensor, p: float = 0.5, training: Flag = True, inplace: Flag = False) -> Tensor:
    """In training, zero each element with the chance `p`, and scale the rest to keep the mean."""
    return _drop(input, p, training, inplace)


@function()
def dropout1d(
    input: Tensor, p: float = 0.5, training: Flag = True, inplace: Flag = False
) -> Tensor:
    """dropout() of whole channels of sequences."""
    if input.ndim not in (2, 3):
        raise RuntimeError(f"'input' must have 2 or 3 dims, but has the shape {list(input.shape)}")
    return _drop(input, p, training, inplace, input.ndim - 1)


@function()
def dropout2d(
    input: Tensor, p: float = 0.5, training: Flag = True, inplace: Flag = False
) -> Tensor:
    """dropout() of whole channels of a batch of images."""
    if input.ndim != 4:
        warn(f"dropout2d(): the shape {list(input.shape)} is read as (batch, channels, ...)")
    return _drop(input, p, training, inplace, 2)


@function()
def dropout3d(
    input: Tensor, p: float = 0.5, training: Flag = True, inplace: Flag = False
) -> Tensor:
    """dropout() of whole channels of volumes."""
    if input.ndim not in (4, 5):
        warn(f"dropout3d(): the shape {list(input.shape)} is read as (channels, ...)")
    return _drop(input, p, training, inplace, 1 + (input.ndim == 5))


@function()
def alpha_dropout(
    input: Tensor, p: float = 0.5, training: Flag = False, inplace: Flag = False
) -> Tensor:
    """The dropout that keeps the mean and the variance of selu()'s results."""
    return _drop(input, p, training, inplace, None, True)


@function()
def feature_alpha_dropout(
    input: Tensor, p: float = 0.5, training: Flag = False, inplace: Flag = False
) -> Tensor:
    """alpha_dropout() of whole channels."""
    return _drop(input, p, training, inplace, 2, True)
