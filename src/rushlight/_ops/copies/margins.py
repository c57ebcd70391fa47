"""Margins along one dim that are made of a tensor's own elements."""

from __future__ import annotations

from ..._dispatch.annotations import Tensor
from .joining import cat


def cropped(input: Tensor, dim: int, before: int, after: int) -> Tensor:
    """Without what negative margins remove."""
    if before >= 0 <= after:
        return input
    length = input.size(dim) + min(before, 0) + min(after, 0)
    if length < 0:
        raise RuntimeError(f"cannot pad a size of {input.size(dim)} by {before} and {after}")
    return input.narrow(dim, max(-before, 0), length)


def extended(input: Tensor, dim: int, before: int, after: int, mode: str) -> Tensor:
    """Reflected and repeated margins come from the whole tensor, and wrapped ones from the crop."""
    if mode not in ("reflect", "replicate", "circular"):
        raise NotImplementedError(f"{mode!r} is not a padding mode")
    if mode == "circular":
        input, before, after = cropped(input, dim, before, after), max(before, 0), max(after, 0)
    size, front, back = input.size(dim), max(before, 0), max(after, 0)
    most = {"reflect": size - 1, "circular": size}.get(mode, front + back)
    if max(front, back) > most or size + before + after < (mode != "circular"):
        raise RuntimeError(f"cannot pad a size of {size} by {before} and {after} in {mode} mode")
    if mode == "circular":
        ends = input.narrow(dim, size - front, front), input.narrow(dim, 0, back)
    elif mode == "reflect":
        ends = (
            input.narrow(dim, 1, front).flip(dim),
            input.narrow(dim, size - 1 - back, back).flip(dim),
        )
    else:
        ends = _repeated(input, dim, 0, front), _repeated(input, dim, size - 1, back)
    return cropped(cat((ends[0], input, ends[1]), dim), dim, before, after)


def _repeated(input: Tensor, dim: int, index: int, count: int) -> Tensor:
    shape = list(input.shape)
    shape[dim] = count
    return input.narrow(dim, index, 1).expand(shape)
