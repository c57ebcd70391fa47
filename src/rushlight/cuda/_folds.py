"""Reductions, scans and softmax: see kernels/folds.cuh."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

from .._base.dtypes import BY_CODE, computed_in, int64, uint8
from .._core import Tensor, new_empty
from ._devices import get_device_properties
from ._launching import KERNELS, THREADS, Launcher, Walk, instance, launcher, planned
from ._types import type_of, working_type

_HEADER = "folds.cuh"
_LARGEST_TOTAL = 16  # bytes
_RUN, _POST_BYTES, _WARP = 8, 32, 32
_BLOCKS_PER_PROCESSOR = 16
_LEAST_SHARE = 8  # items that make a thread worth having


def _power_of_two_below(number: int) -> int:
    return 1 << max(number.bit_length() - 1, 0)


def _team_size(rows: int, length: int, is_along: bool) -> int:
    """Along a row, a whole warp reads together. Across rows, a warp should still span them."""
    enough = _power_of_two_below(length // _LEAST_SHARE)
    if is_along:
        return min(max(enough, min(_power_of_two_below(length), _WARP)), THREADS)
    return min(enough, THREADS // min(_power_of_two_below(2 * rows - 1), _WARP))


class _Rows:
    """How threads divide the rows of some tensors. The first input gives the shape."""

    def __init__(
        self, tensors: Sequence[Tensor], outputs: int, dims: Sequence[int], is_ordered: bool
    ) -> None:
        shape, self.count = tensors[outputs].shape, len(tensors)
        self.outer = Walk(shape, tensors, [d for d in range(len(shape)) if d not in dims], outputs)
        self.inner = Walk(shape, tensors, dims, None if is_ordered else outputs)
        along, across = (abs(walk.strides[0][outputs]) for walk in (self.inner, self.outer))
        self.is_along = self.outer.count == 1 or (self.inner.count > 1 and along <= across)
        self.vectors = self.inner if self.is_along else self.outer

    def widen(self, is_scan: bool = False) -> None:
        if self.is_along:
            self.inner.widen(8, [self.outer], allow_tail=not is_scan)
        elif not is_scan:
            self.outer.widen(4, [self.inner], allow_tail=False)

    def blocks(self, team: int, pieces: int = 1) -> int:
        return -(-self.outer.count * team // THREADS) * pieces

    def launcher(self, fold: str, inputs: list[str], formula: str, is_scan: bool) -> Launcher:
        rows, length, count = self.outer.count, self.inner.count, self.count
        length *= self.inner.width if is_scan else 1  # a scan's share is counted in elements
        team = _team_size(rows, length, self.is_along)
        room = get_device_properties().multi_processor_count * _BLOCKS_PER_PROCESSOR
        pieces = max(min(room // max(self.blocks(team), 1), length // (team * _LEAST_SHARE)), 1)

        def kernel(name: str, *parameters: object) -> Launcher:
            function = instance(name, fold, self.is_along, *parameters, count)
            call = f"{function}(given, {instance('List', *inputs)}{{}})"
            return launcher(_HEADER, call, count + 4, self.outer, self.inner, formula=formula)

        if is_scan and self.is_along and pieces > 1:
            return self._in_one_pass(kernel("scan_in_one_pass", self.inner.width))
        last = kernel("scan" if is_scan else "reduce", self.vectors.width)
        blocks = self.blocks(team, pieces)
        if pieces == 1:
            return lambda *words: last(*words[:count], 0, 0, team, 1, blocks=blocks)
        first = kernel("reduce", 1) if is_scan else last
        last_team = team if is_scan else _team_size(rows, _LEAST_SHARE * pieces, self.is_along)
        ending = (0, team, pieces) if is_scan else (pieces, last_team, 1)
        last_blocks = self.blocks(last_team, ending[2])
        scratch = (self.outer.elements * pieces * _LARGEST_TOTAL,)

        def run(*words: Tensor) -> None:
            totals = new_empty(scratch, uint8, words[0].device)
            first(*words[:count], totals, 0, team, pieces, blocks=blocks)
            last(*words[:count], totals, *ending, blocks=last_blocks)

        return run

    def _in_one_pass(self, scan: Launcher) -> Launcher:
        rows, tiles = self.outer.count, -(-self.inner.elements // (_RUN * THREADS))
        posts = tiles + tiles // THREADS

        def run(*words: Tensor) -> None:
            zeros = words[0].new_zeros((1 + rows * posts) * _POST_BYTES, dtype=uint8)
            scan(*words[: self.count], zeros, posts, THREADS, tiles, blocks=rows * tiles)

        return run


def reduction(formula: str, plan: Sequence[int], tensors: Sequence[Tensor]) -> Launcher:
    """The plan is ReductionPlan of csrc/cpu/reduce.h."""
    common, computed = (BY_CODE[code] for code in plan)
    dims = [dim for dim, size in enumerate(tensors[0].shape) if size == 1]
    rows, kind = _Rows(tensors, 1, dims, False), working_type(computed)
    rows.widen()
    fold = instance("ByFormula", "Formula", kind, rows.outer.operand(0, computed, kind))
    inputs = [rows.vectors.operand(k, common, kind) for k in range(1, len(tensors))]
    return rows.launcher(fold, inputs, formula, False)


def _extremum(rows: _Rows, largest: bool, is_scan: bool) -> Launcher:
    dtype = rows.outer.tensors[0].dtype
    kind = "uint8_t" if type_of(dtype) == "bool" else working_type(dtype)
    results = rows.outer.operand(0, dtype, kind), rows.outer.operand(1, int64, "int64_t")
    fold = instance("Extremum", kind, largest, is_scan, *results)
    return rows.launcher(fold, [rows.vectors.operand(2, dtype, kind)], "", is_scan)


@planned("arg_extremum")
def _arg_extremum(
    values: Tensor, indices: Tensor, input: Tensor, largest: bool, row_dims: int = 1
) -> Launcher:
    padding = (..., *[None] * (input.ndim - values.ndim))
    dims = range(values.ndim, input.ndim)
    rows = _Rows((values[padding], indices[padding], input), 2, dims, True)
    rows.widen()
    return _extremum(rows, largest, False)


def _last_dim(*tensors: Tensor) -> _Rows:
    return _Rows(tensors, len(tensors) - 1, range(tensors[0].ndim)[-1:], True)


@planned("cumulative_extremum")
def _cumulative_extremum(values: Tensor, indices: Tensor, input: Tensor, largest: bool) -> Launcher:
    return _extremum(_last_dim(values, indices, input), largest, True)


def _scan(formula: str, adapter: str, result: Tensor, input: Tensor) -> Launcher:
    rows, kind = _last_dim(result, input), working_type(input.dtype)
    rows.widen(is_scan=True)
    output, source = (rows.vectors.operand(k, computed_in(input.dtype), kind) for k in range(2))
    return rows.launcher(instance("ByFormula", adapter, kind, output), [source], formula, True)


KERNELS["cumsum"] = partial(_scan, "total", "Formula")
KERNELS["cumprod"] = partial(_scan, "product", "Formula")
KERNELS["logcumsumexp"] = partial(_scan, "logaddexp", "LogarithmOfSum<Formula>")


def _two_sums(terms: str, *tensors: Tensor) -> Launcher:
    """The first two are the results, with size 1 in the reduced dims. The third has every dim."""
    dtype, dims = tensors[0].dtype, [dim for dim, size in enumerate(tensors[0].shape) if size == 1]
    rows, kind = _Rows(tensors, 2, dims, False), working_type(dtype)
    rows.widen()
    fold = instance("TwoSums", terms, kind, *[rows.outer.operand(k, dtype, kind) for k in (0, 1)])
    inputs = [rows.vectors.operand(k, dtype, kind) for k in range(2, len(tensors))]
    return rows.launcher(fold, inputs, "", False)


KERNELS.update({name: partial(_two_sums, name) for name in ("deviation_sums", "gradient_sums")})


@planned("softmax")
def _softmax(result: Tensor, input: Tensor, as_logarithm: bool) -> Launcher:
    rows = _last_dim(result, input)
    team = _team_size(rows.outer.count, rows.inner.count, True)
    call = instance("softmax", type_of(input.dtype), as_logarithm) + "(given)"
    run, blocks = launcher(_HEADER, call, 4, rows.outer, rows.inner), rows.blocks(team)
    return lambda result, input, _: run(result, input, team, 1, blocks=blocks)
