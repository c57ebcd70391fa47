"""Gather, scatter and compaction: see kernels/indexing.cuh."""

from __future__ import annotations

import itertools
import os
from functools import partial
from typing import Any

from .._base.dtypes import int64
from .._base.settings import are_deterministic_algorithms_enabled
from .._core import Tensor, launch, new_empty
from .._ops.creation.ranges import arange
from .._ops.indexing.advanced import ASSIGN, MINIMUM
from ._faults import fault_words
from ._launching import (
    KERNELS,
    VECTOR_BYTES,
    Launcher,
    Walk,
    composed,
    instance,
    launcher,
    planned,
    same_size,
)
from ._types import type_of, working_type

_HEADER = "indexing.cuh"
_OUT_OF_BOUNDS = "index {} is out of bounds for dimension {} with size {}"
# From a start that stale memory will not hold by chance.
_tickets = itertools.count(int.from_bytes(os.urandom(8), "little") >> 2)


def _split(arguments: tuple[Any, ...]) -> tuple[tuple[Tensor, ...], tuple[Any, ...]]:
    count = sum(isinstance(argument, Tensor) for argument in arguments)
    return arguments[:count], arguments[count:]


def _following(function: str, walk: Walk, indices: int, has_verdict: bool = True) -> Launcher:
    """Takes the arguments of the CPU's gather. Every bad index is an IndexError here.

    A verdict's place is the last tensor, and its ticket the last number.
    """
    count = len(walk.tensors)
    run = launcher(_HEADER, f"{function}(given)", count + 3 + 3 * indices + 2 * has_verdict, walk)

    def follow(*words: Any) -> None:
        wraps, _, *bounds = words[count + has_verdict :]
        if has_verdict:
            bounds.insert(-1, words[count])
        run(*words[:count], *fault_words(IndexError, _OUT_OF_BOUNDS), wraps, *bounds)

    return follow


@composed("gather")
def _gather(*arguments: Any) -> None:
    strides = _split(arguments)[1][4::3]
    # Whole vectors can be moved only if no index leads into the middle of one.
    keeps_alignment = not any(stride * arguments[0].itemsize % VECTOR_BYTES for stride in strides)
    launch("gather_vectors" if keeps_alignment else "gather_elements", *arguments)


def _plan_gather(in_vectors: bool, *arguments: Any) -> Launcher:
    result, _, *indices = tensors = _split(arguments)[0]
    walk = Walk(result.shape, tensors)
    if in_vectors and walk.strides[0][1] != 0 and not any(walk.strides[0][2:]):
        walk.widen(VECTOR_BYTES // result.itemsize, allow_tail=False)
    function = instance("gather", type_of(same_size(result.dtype)), walk.width, len(indices))
    return _following(function, walk, len(indices), has_verdict=False)


KERNELS["gather_vectors"] = partial(_plan_gather, True)
KERNELS["gather_elements"] = partial(_plan_gather, False)


@composed("check_indices")
def _check_indices(*arguments: Any) -> Any:
    indices, (wraps, _, *bounds) = _split(arguments)
    place, ticket = new_empty((), int64, indices[0].device), next(_tickets)
    for k, index in enumerate(indices):
        launch("check_index", index, place, wraps, True, *bounds[3 * k : 3 * k + 3], ticket)
    return place, ticket


@planned("check_index")
def _check_index(index: Tensor, *others: Any) -> Launcher:
    return _following("check_index", Walk(index.shape, [index]), 1)


@composed("scatter")
def _scatter(*arguments: Any) -> None:
    (values, target, *indices), (mode, *bounds) = _split(arguments)
    place, ticket = _check_indices(*indices, *bounds)
    followed = *indices, place, *bounds, ticket
    # Atomics apply duplicates in any order, and do not span 16 bytes.
    if not are_deterministic_algorithms_enabled() and (mode == ASSIGN or values.itemsize < 16):
        return launch(f"scatter:{mode}", values, target, *followed)
    addresses = new_empty(values.shape, int64, values.device)
    launch("find_addresses", addresses, target, *followed)
    addresses, order = addresses.flatten().sort()
    launch(f"update_in_order:{mode}", addresses, values.flatten()[order])


def _update_types(mode: int, values: Tensor) -> tuple[str, str, int]:
    dtype = same_size(values.dtype) if mode == ASSIGN else values.dtype
    return type_of(dtype), working_type(dtype), mode


def _plan_scatter(mode: int, *arguments: Any) -> Launcher:
    values, _, *indices = tensors = _split(arguments)[0][:-1]
    function = instance("scatter", *_update_types(mode, values), len(indices))
    return _following(function, Walk(values.shape, tensors, follows=None), len(indices))


def _plan_update_in_order(mode: int, addresses: Tensor, values: Tensor) -> Launcher:
    function = instance("update_in_order", *_update_types(mode, values))
    return launcher(_HEADER, f"{function}(given)", 2, Walk(values.shape))


for _mode in range(ASSIGN, MINIMUM + 1):
    KERNELS[f"scatter:{_mode}"] = partial(_plan_scatter, _mode)
    KERNELS[f"update_in_order:{_mode}"] = partial(_plan_update_in_order, _mode)


@planned("find_addresses")
def _find_addresses(*arguments: Any) -> Launcher:
    addresses, target, *indices = tensors = _split(arguments)[0][:-1]
    function = instance("find_addresses", type_of(same_size(target.dtype)), len(indices))
    return _following(function, Walk(addresses.shape, tensors), len(indices))


@planned("compact")
def _compact(source: Tensor, mask: Tensor, ranks: Tensor, result: Tensor) -> Launcher:
    call = instance("compact", type_of(same_size(source.dtype))) + "(given)"
    run = launcher(_HEADER, call, 6, Walk(ranks.shape, (source, mask, ranks), follows=2))
    extent = result.stride(0), len(result)
    return lambda *tensors: run(*tensors, *extent)


def _ranks(mask: Tensor) -> Tensor:
    return mask.flatten().cumsum(0).view(mask.shape)


@composed("masked_select")
def _masked_select(result: Tensor, source: Tensor, mask: Tensor) -> None:
    launch("compact", source, mask, _ranks(mask.expand(source.shape)), result)


@composed("nonzero")
def _nonzero(result: Tensor, mask: Tensor) -> None:
    ranks = _ranks(mask)
    for dim, size in enumerate(mask.shape):
        places = arange(size, device=mask.device).view(size, *[1] * (mask.ndim - 1 - dim))
        launch("compact", places, mask, ranks, result[:, dim])


@planned("pivot_rows")
def _pivot_rows(matrices: Tensor, pivots: Tensor, undo: bool) -> Launcher:
    if matrices.numel() == 0 or pivots.numel() == 0:
        return lambda *arguments: None
    columns, counts = matrices[..., 0, :], (pivots.size(-1), matrices.size(-2))
    call = instance("swap_rows", type_of(same_size(matrices.dtype))) + "(given)"
    run = launcher(_HEADER, call, 7, Walk(columns.shape, (columns, pivots[..., :1])))
    message = "'pivots' must name rows from 1 to {}, but names {}"
    return lambda *words: run(*words[:2], *counts, undo, *fault_words(RuntimeError, message))
