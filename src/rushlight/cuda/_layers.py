"""Pooling: see kernels/windows.cuh."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from .._base.devices import META
from .._base.dtypes import uint8
from .._core import Tensor, new_empty
from ._launching import Launcher, Walk, instance, launcher, planned
from ._types import type_of, working_type

_AXIS_WORDS = 18


def _over_result(function: str, words: int, tensors: Sequence[Tensor], *more: bool) -> Launcher:
    result = tensors[0]
    coordinates = [
        new_empty((result.size(dim), *[1] * (-1 - dim)), uint8, META) for dim in (-3, -2, -1)
    ]
    call = instance(function, type_of(result.dtype), working_type(result.dtype), *more) + "(given)"
    return launcher("windows.cuh", call, words, Walk(result.shape, [*tensors, *coordinates]))


@planned("max_pool")
def _max_pool(values: Tensor, input: Tensor, third: Any, *settings: int) -> Launcher:
    """The arguments are those of csrc/cpu/simd/pooling.cpp."""
    finds_indices, extent = isinstance(third, Tensor), (*input.shape[-3:], *input.stride()[-3:])
    tensors = values, input[..., :1, :1, :1], third if finds_indices else values
    run = _over_result("max_pool", 3 + _AXIS_WORDS, tensors, finds_indices)
    return lambda *words: run(*words[:2], words[2 * finds_indices], *extent, *words[-12:])


@planned("overlap_add")
def _overlap_add(total: Tensor, parts: Tensor, *settings: int) -> Launcher:
    """`parts` ends in three dims of windows and three of taps. The settings are steps and gaps."""
    extent = *parts.shape[-6:-3], *parts.stride()[-6:-3], *parts.shape[-3:]
    tap_strides, starts = parts.stride()[-3:], parts[..., :1, :1, :1, 0, 0, 0]
    run = _over_result("overlap_add", 5 + _AXIS_WORDS, (total, starts))
    return lambda *words: run(*words[:2], *extent, *words[2:5], 0, 0, 0, *words[5:], *tap_strides)
