"""Sorting, what follows from it, and searching: see kernels/sorting.cuh."""

from __future__ import annotations

from .._base.dtypes import int64
from .._core import Tensor, launch, launch_copy, new_empty
from .._ops.ordering.searching import searchsorted
from ._launching import Launcher, Walk, composed, instance, launcher, planned, type_of, working_type

_HEADER = "sorting.cuh"
_RUN = 8


def _call(function: str, input: Tensor, flag: bool) -> str:
    return instance(function, type_of(input.dtype), working_type(input.dtype), flag) + "(given)"


@planned("sort")
def _sort(values: Tensor, indices: Tensor, input: Tensor, descending: bool) -> Launcher:
    length = input.size(-1)
    threads = Walk((*input.shape[:-1], -(-length // _RUN)))
    sort_runs = launcher(_HEADER, _call("sort_runs", input, descending), 4, threads)
    merge_runs = launcher(_HEADER, _call("merge_runs", input, descending), 6, threads)
    runs = [_RUN << doublings for doublings in range(((length - 1) // _RUN).bit_length())]

    def run(values: Tensor, indices: Tensor, input: Tensor, _: bool) -> None:
        def new_pair() -> list[Tensor]:
            return [new_empty(input.shape, dtype, input.device) for dtype in (input.dtype, int64)]

        is_direct = values.is_contiguous() and indices.is_contiguous()
        last = [values, indices] if is_direct else new_pair()
        spare = new_pair() if runs else last
        current, other = (spare, last) if len(runs) % 2 else (last, spare)
        sort_runs(*current, input.contiguous(), length)
        for size in runs:
            merge_runs(*other, *current, length, size)
            current, other = other, current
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
