"""Sorting, what follows from it, and searching: see kernels/sorting.cuh and radix.cuh."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from .._base.dtypes import bool_, int64, uint8
from .._core import Tensor, launch, launch_copy, new_empty
from .._ops.ordering.searching import searchsorted
from ._launching import Launcher, Walk, composed, instance, launcher, planned, same_size
from ._types import type_of, working_type

_HEADER = "sorting.cuh"
_RUN, _DIGITS, _TILE = 8, 256, 2048

Pair = list[Tensor]  # values and indices
Pass = Callable[[Pair, Pair], None]  # writes the first from the second


def _call(function: str, input: Tensor, flag: bool) -> str:
    return instance(function, type_of(input.dtype), working_type(input.dtype), flag) + "(given)"


def _merge_passes(input: Tensor, descending: bool) -> list[Pass]:
    length = input.size(-1)
    threads = Walk((*input.shape[:-1], -(-length // _RUN)))
    sort_runs = launcher(_HEADER, _call("sort_runs", input, descending), 4, threads)
    merge_runs = launcher(_HEADER, _call("merge_runs", input, descending), 6, threads)

    def merge(size: int, new: Pair, old: Pair) -> None:
        merge_runs(*new, *old, length, size)

    doublings = range(((length - 1) // _RUN).bit_length())
    merges = [partial(merge, _RUN << count) for count in doublings]
    return [lambda new, old: sort_runs(*new, old[0], length), *merges]


def _radix_passes(input: Tensor, descending: bool) -> list[Pass]:
    length = input.size(-1)
    rows, tiles = input.numel() // length, -(-length // _TILE)
    dtype = uint8 if input.dtype is bool_ else input.dtype
    types = type_of(dtype), working_type(dtype), type_of(same_size(dtype)), descending
    count_digits, move_by_digit = (
        launcher(
            "radix.cuh", instance(name, *types) + "(given)", words, Walk((rows, tiles)), per_block=1
        )
        for name, words in (("count_digits", 4), ("move_by_digit", 7))
    )

    def by_digit(shift: int, new: Pair, old: Pair) -> None:
        counts = new_empty((rows, _DIGITS * tiles), int64, new[0].device)
        count_digits(counts, old[0], length, shift)
        move_by_digit(*new, *old, counts.cumsum(1), length, shift)

    return [partial(by_digit, 8 * byte) for byte in range(input.itemsize)]


@planned("sort")
def _sort(values: Tensor, indices: Tensor, input: Tensor, descending: bool) -> Launcher:
    is_long = input.size(-1) >= _TILE and input.numel() > 0
    passes = (_radix_passes if is_long else _merge_passes)(input, descending)

    def run(values: Tensor, indices: Tensor, input: Tensor, _: bool) -> None:
        def new_pair() -> Pair:
            return [new_empty(input.shape, dtype, input.device) for dtype in (input.dtype, int64)]

        is_direct = values.is_contiguous() and indices.is_contiguous()
        last = [values, indices] if is_direct else new_pair()
        buffers, old = (last, new_pair() if passes[1:] else last), [input.contiguous(), last[1]]
        for number, run_pass in enumerate(passes, 1):
            run_pass(new := buffers[(len(passes) - number) % 2], old)
            old = new
        if not is_direct:
            launch_copy(values, last[0])
            launch_copy(indices, last[1])

    return run


@composed("topk")
def _topk(values: Tensor, indices: Tensor, input: Tensor, largest: bool) -> None:
    for target, whole in zip((values, indices), input.sort(-1, largest)):
        launch_copy(target, whole[..., : values.size(-1)])


def _take(targets: tuple[Tensor, Tensor], ranked: tuple[Tensor, Tensor], rank: Tensor) -> None:
    for target, whole in zip(targets, ranked):
        launch_copy(target, whole.gather(-1, rank.expand(target.shape)[..., None])[..., 0])


@composed("kthvalue")
def _kthvalue(values: Tensor, indices: Tensor, input: Tensor, rank: Tensor) -> None:
    if input.numel():
        _take((values, indices), input.sort(), rank)


@composed("mode")
def _mode(values: Tensor, indices: Tensor, input: Tensor) -> None:
    if input.numel():
        ranked = input.sort()
        keys = ranked.values.byte() if input.dtype.name == "bool" else ranked.values
        ends = searchsorted(keys, keys, right=True)
        counts = (ends - searchsorted(keys, keys)).masked_fill_(keys != keys, 0)
        _take((values, indices), ranked, ends.gather(-1, counts.argmax(-1, True))[..., 0] - 1)


@planned("searchsorted")
def _searchsorted(result: Tensor, rows: Tensor, queries: Tensor, right: bool) -> Launcher:
    extent = rows.size(-1), rows.stride(-1)
    if rows.size(-1) == 0:
        return lambda result, *others: launch("fill", result, 0)
    walk = Walk(result.shape, (result, rows[..., :1] if result.ndim else rows[0], queries))
    run = launcher(_HEADER, _call("search_sorted", rows, right), 5, walk)
    return lambda *words: run(*words[:3], *extent)
