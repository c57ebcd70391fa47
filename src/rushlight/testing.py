"""Assertions for tests of numerical code."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from . import _core
from ._base import dtypes
from ._base.layouts import strided
from ._base.numpy_values import is_numpy, is_numpy_scalar
from ._core import Tensor
from ._tensor.functions import as_tensor, isclose, unravel_index

__all__ = ["assert_close"]

# Relative and absolute, by the dtype of a real part. Other dtypes must match exactly.
_TOLERANCES = {
    dtypes.float16: (1e-3, 1e-5),
    dtypes.bfloat16: (1.6e-2, 1e-5),
    dtypes.float32: (1.3e-6, 1e-5),
    dtypes.float64: (1e-7, 1e-7),
}


def _pairs(actual: Any, expected: Any, path: str) -> Iterator[tuple[Any, Any, str]]:
    """The matching leaves of two nested containers, and where they are."""
    keys: Any
    if all(isinstance(side, Mapping) for side in (actual, expected)):
        keys, other_keys = actual.keys(), expected.keys()
    elif all(
        isinstance(side, Sequence) and not isinstance(side, str) for side in (actual, expected)
    ):
        keys, other_keys = range(len(actual)), range(len(expected))
    else:
        yield actual, expected, path
        return
    if keys != other_keys:
        odd = sorted({*keys} ^ {*other_keys}, key=str)
        raise AssertionError(
            f"Only one of the containers{path and ' at '}{path} has the items {odd}."
        )
    for key in keys:
        yield from _pairs(actual[key], expected[key], f"{path}[{key!r}]")


def _is_number(value: object) -> bool:
    return isinstance(value, (int, float, complex)) or is_numpy_scalar(value)


def _as_tensors(actual: Any, expected: Any, allow_subclasses: bool) -> list[Tensor]:
    sides = (actual, expected)
    if all(map(_is_number, sides)):
        return [as_tensor(side, dtypes.OF_PYTHON_TYPE.get(type(side))) for side in sides]
    is_related = isinstance(actual, type(expected)) or isinstance(expected, type(actual))
    is_alike = is_related if allow_subclasses else type(actual) is type(expected)
    if not is_alike or not (isinstance(actual, Tensor) or is_numpy(actual)):
        names = [type(side).__name__ for side in sides]
        raise TypeError(f"assert_close(): cannot compare a {names[0]} with a {names[1]}")
    return [as_tensor(side).data for side in sides]


def _comparable(actual: Tensor, expected: Tensor) -> tuple[Tensor, Tensor]:
    """Of two sparse tensors, the elements where either is not zero."""
    if strided in (actual.layout, expected.layout):
        return actual.to_dense(), expected.to_dense()
    places = actual.bool().logical_or(expected.bool())
    return actual.sparse_mask(places).values(), expected.sparse_mask(places).values()


def _difference(actual: Tensor, expected: Tensor, rtol: float, atol: float, equal_nan: bool) -> str:
    """How the values differ; empty if they are close."""
    dtype = _core.promote_types(actual.dtype, expected.dtype)
    actual, expected = actual.to(dtype), expected.to(dtype)
    is_far = ~isclose(actual, expected, rtol, atol, equal_nan)
    if not (count := int(is_far.sum())):
        return ""
    wide = _core.promote_types(dtype, dtypes.float64)
    absolute = (actual.to(wide) - expected.to(wide)).abs()
    lines = [
        f"{'Tensor-likes' if actual.ndim else 'Scalars'} "
        f"are not {'close' if rtol or atol else 'equal'}!\n",
        f"Mismatched elements: {count} / {actual.numel()} ({count / actual.numel():.1%})",
    ]
    relative = absolute / expected.to(wide).abs()
    for kind, errors, allowed in (("absolute", absolute, atol), ("relative", relative, rtol)):
        worst, place = errors.where(is_far, 0).flatten().max(0)
        index = tuple(map(int, unravel_index(place, actual.shape))) if actual.ndim else ()
        lines.append(
            f"Greatest {kind} difference: {worst.item()} at index {index} (up to {allowed} allowed)"
        )
    return "\n".join(lines)


def assert_close(
    actual: Any,
    expected: Any,
    *,
    allow_subclasses: bool = True,
    rtol: float | None = None,
    atol: float | None = None,
    equal_nan: bool = False,
    check_device: bool = True,
    check_dtype: bool = True,
    check_layout: bool = True,
    check_stride: bool = False,
    msg: str | Callable[[str], str] | None = None,
) -> None:
    """Raise AssertionError unless |actual - expected| <= atol + rtol * |expected| everywhere.

    Both may be tensors, arrays, numbers, or sequences and mappings of them. The default tolerances
    depend on the dtype.
    """
    if (rtol is None) != (atol is None):
        raise ValueError(
            f"assert_close(): give both rtol and atol or neither, not {rtol} and {atol}"
        )

    def fault(first: Any, second: Any) -> str:
        ours, theirs = _as_tensors(first, second, allow_subclasses)
        attributes = [
            ("shape", True, ours.shape, theirs.shape),
            ("layout", check_layout, ours.layout, theirs.layout),
            ("stride", check_stride, ours.stride(), theirs.stride()),
            ("device", check_device, ours.device, theirs.device),
            ("dtype", check_dtype and not _is_number(first), ours.dtype, theirs.dtype),
        ]
        for name, is_checked, own, wanted in attributes:
            if is_checked and own != wanted:
                return f"The attribute '{name}' differs: {own} != {wanted}."
        if ours.is_meta or theirs.is_meta:
            return ""
        if ours.device != theirs.device:
            ours, theirs = ours.cpu(), theirs.cpu()
        loosest = max(_TOLERANCES.get(t.dtype.to_real(), (0.0, 0.0)) for t in (ours, theirs))
        tolerances = loosest if rtol is None or atol is None else (rtol, atol)
        return _difference(*_comparable(ours, theirs), *tolerances, equal_nan)

    for first, second, path in _pairs(actual, expected, ""):
        if (first is not None or second is not None) and (problem := fault(first, second)):
            problem += f"\n\nThis is the item {path}." if path else ""
            raise AssertionError(msg(problem) if callable(msg) else msg or problem)
