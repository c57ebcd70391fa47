"""Formulas, casts, fills and ranges."""

from __future__ import annotations

from collections.abc import Sequence

from .._base.dtypes import BY_CODE, bool_, complex128, float64, int64, uint64
from .._core import Tensor, from_list, launch, launch_copy
from .._dispatch.annotations import Scalar
from ._faults import fault_words
from ._fused import output_count
from ._launching import THREADS, Launcher, Walk, composed, instance, launcher, planned, same_size
from ._types import type_of, working_type

_HEADER = "elementwise.cuh"
_WIDEST = 8  # lanes; more would only make the kernels slower to compile


def _walk(tensors: Sequence[Tensor]) -> Walk:
    walk = Walk(tensors[0].shape, tensors)
    if walk.strides[0][0] != 0:
        walk.widen(_WIDEST)
    return walk


def _launcher(formula: str, kind: str, walk: Walk, operands: list[str], outputs: int) -> Launcher:
    turns = 4 if walk.width == 1 else 2
    lists = (instance("List", *part) + "{}" for part in (operands[:outputs], operands[outputs:]))
    function = instance("pointwise", "Formula" if formula else "Identity", kind, walk.width, turns)
    call = f"{function}(given, {', '.join(lists)})"
    return launcher(_HEADER, call, len(operands), walk, per_block=THREADS * turns, formula=formula)


def pointwise(formula: str, plan: Sequence[int], tensors: Sequence[Tensor]) -> Launcher:
    """The plan is PointwisePlan of csrc/cpu/pointwise.h."""
    common, computed, result = (BY_CODE[code] for code in plan[:3])
    outputs, masks, unrounded = plan[3:]
    walk, kind, operands = _walk(tensors), working_type(computed), []
    for k in range(len(tensors)):
        if k >= outputs and masks >> k & 1:
            operands.append(walk.operand(k, bool_, "bool"))
        else:
            through = (
                result if k == 0 else computed if k < outputs or unrounded >> k & 1 else common
            )
            operands.append(walk.operand(k, through, kind))
    return _launcher(formula, kind, walk, operands, outputs)


def fused(program: str, tensors: Sequence[Tensor]) -> Launcher:
    walk = _walk(tensors)
    operands = [walk.operand(k, x.dtype, type_of(x.dtype)) for k, x in enumerate(tensors)]
    return _launcher(program, "void", walk, operands, output_count(program))


def cast(target: Tensor, source: Tensor) -> Launcher:
    """A copy within one GPU, or of one number from the host."""
    walk, bits = _walk((target, source)), [t.is_conj() or t.is_neg() for t in (target, source)]
    stored = same_size(target.dtype) if source.dtype is target.dtype and not any(bits) else None
    dtype = stored or target.dtype
    operands = [walk.operand(k, dtype, type_of(dtype), stored) for k in range(2)]
    return _launcher("", type_of(dtype), walk, operands, 1)


@composed("fill")
def _fill(target: Tensor, value: Scalar) -> None:
    if isinstance(value, int):
        dtype = int64 if value < 2**63 else uint64
    else:
        dtype = float64 if isinstance(value, float) else complex128
    launch_copy(target, from_list(value, dtype))


@composed("arange")
def _arange(result: Tensor, start: Scalar, step: Scalar) -> None:
    is_exact = isinstance(start, int) and isinstance(step, int)
    kind = int if is_exact else float
    launch("steps", result, kind(start), kind(step), is_exact)


@planned("steps")
def _steps(result: Tensor, start: Scalar, step: Scalar, is_exact: bool) -> Launcher:
    function = instance("arange", type_of(result.dtype), "int64_t" if is_exact else "double")
    return launcher(_HEADER, f"{function}(given)", 4, Walk(result.shape, [result]))


@planned("require")
def _require(holds: Tensor, *fault: int) -> Launcher:
    return launcher(_HEADER, "require(given)", 3, Walk(holds.shape, [holds]))


def require(holds: Tensor, message: str) -> None:
    """Raise at the next synchronisation, unless every element is true."""
    launch("require", holds, *fault_words(RuntimeError, message))


@composed("check_divisor")
def _check_divisor(divisor: Tensor, code: int) -> None:
    require(divisor.to(BY_CODE[code]) != 0, "ZeroDivisionError: the integer divisor holds 0")
