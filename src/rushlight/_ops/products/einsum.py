"""Einstein summation."""

from __future__ import annotations

import math

from ..._dispatch.annotations import Tensor
from ..._dispatch.declare import plain
from ..views.reshaping import spread_or_listed
from .contraction import grouped
from .matrices import matmul

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Sequence
    from typing import Any

    # A letter, or a negative number for a dim that an ellipsis covers, counted from its end.
    Label = str | int
    Term = tuple[Tensor, list[Label]]

_LETTERS = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"
_PARSED: dict[tuple[object, ...], Any] = {}  # by the equation and the operands' ranks
_MOST_PARSED = 1024


def _from_sublists(arguments: Sequence[Any]) -> tuple[str, Sequence[Any]]:
    """The equation for: operand, labels, operand, labels, ..., and perhaps the result's labels."""

    def spelled(labels: Iterable[Any]) -> str:
        for label in labels:
            if label is not ... and label not in range(len(_LETTERS)):
                raise ValueError(f"the subscript {label!r} is not in the range [0, 52)")
        return "".join("..." if label is ... else _LETTERS[label] for label in labels)

    equation = ",".join(map(spelled, arguments[1::2]))
    if len(arguments) % 2:
        return f"{equation}->{spelled(arguments[-1])}", arguments[:-1:2]
    return equation, arguments[::2]


def _labels(subscripts: str, covered: int) -> list[Label]:
    before, ellipsis, after = subscripts.partition("...")
    if strange := set(before + after) - set(_LETTERS):
        raise RuntimeError(
            f"the subscripts {subscripts!r} hold {min(strange)!r}; expected letters, and at most "
            "one ellipsis"
        )
    return [*before, *range(-covered if ellipsis else 0, 0), *after]


def _parse(equation: str, operands: Sequence[Tensor]) -> tuple[list[list[Label]], list[Label]]:
    """The labels of each operand's dims, and of the result's. Nobody may change them."""
    key = equation, *[operand.ndim for operand in operands]
    if (known := _PARSED.get(key)) is None:
        if len(_PARSED) >= _MOST_PARSED:
            _PARSED.clear()
        known = _PARSED[key] = _parse_anew(equation, operands)
    return known


def _parse_anew(equation: str, operands: Sequence[Tensor]) -> tuple[list[list[Label]], list[Label]]:
    sources, arrow, target = equation.replace(" ", "").partition("->")
    if sources.count(",") + 1 != len(operands):
        raise RuntimeError(f"the equation {equation!r} is not for {len(operands)} operands")
    terms = []
    for subscripts, operand in zip(sources.split(","), operands):
        terms.append(_labels(subscripts, operand.ndim + 3 - len(subscripts)))
        if len(terms[-1]) != operand.ndim:
            raise RuntimeError(
                f"the subscripts {subscripts!r} do not fit the shape {list(operand.shape)}"
            )
    used = [label for term in terms for label in term]
    if not arrow:
        target = "..." + "".join(letter for letter in _LETTERS if used.count(letter) == 1)
    result = _labels(target, len({label for label in used if isinstance(label, int)}))
    if len(set(result)) < len(result) or not set(result) <= set(used):
        raise RuntimeError(
            f"each of the result's subscripts {target!r} must be new, and an input's"
        )
    return terms, result


def _without_repeats(operand: Tensor, labels: list[Label]) -> Term:
    """A label that occurs twice takes the diagonal."""
    for second, label in enumerate(labels if len({*labels}) < len(labels) else ()):
        if (first := labels.index(label)) == second:
            continue
        if operand.size(first) != operand.size(second):
            raise RuntimeError(f"{label!r} is repeated for unequal dims of {list(operand.shape)}")
        others = [other for dim, other in enumerate(labels) if dim not in (first, second)]
        return _without_repeats(operand.diagonal(0, first, second), [*others, label])
    return operand, labels


def _sizes(terms: list[Term]) -> dict[Label, int]:
    sizes: dict[Label, int] = {}
    for operand, labels in terms:
        for label, size in zip(labels, operand.shape):
            if sizes.setdefault(label, size) == 1:
                sizes[label] = size
            elif size not in (1, sizes[label]):
                name = "the ellipsis" if isinstance(label, int) else repr(label)
                raise RuntimeError(
                    f"the sizes {sizes[label]} and {size} of {name} do not broadcast"
                )
    return sizes


def _unbroadcast(term: Term, sizes: dict[Label, int]) -> Term:
    """A dim that broadcasts is as good as absent."""
    operand, labels = term
    if 1 not in operand.shape:
        return term
    dims = [dim for dim, label in enumerate(labels) if operand.size(dim) != sizes[label]]
    kept = [label for dim, label in enumerate(labels) if dim not in dims]
    return (operand.squeeze(dims), kept) if dims else term


def _summed(term: Term, needed: set[Label], keep_dtype: bool) -> Term:
    operand, labels = term
    if needed.issuperset(labels):
        return term
    dims = [dim for dim, label in enumerate(labels) if label not in needed]
    total = operand.sum(dims, dtype=operand.dtype if keep_dtype else None)
    return total, [label for label in labels if label in needed]


def _aligned(term: Term, order: list[Label]) -> Tensor:
    """A view with a dim for each label in `order`, of size 1 where the term has none."""
    operand, labels = term
    if labels == order:
        return operand
    present = [labels.index(label) for label in order if label in labels]
    operand = operand if present == sorted(present) else operand.permute(present)
    if len(order) == len(labels):
        return operand
    return operand[tuple([slice(None) if label in labels else None for label in order])]


def _contracted(first: Term, second: Term, needed: set[Label], sizes: dict[Label, int]) -> Term:
    is_product = bool({*first[1]} & {*second[1]} - needed)  # which needs operands of one dtype
    left, left_labels = first = _summed(first, needed | set(second[1]), is_product)
    right, right_labels = second = _summed(second, needed | set(left_labels), is_product)
    shared = [label for label in left_labels if label in right_labels]
    batch = [label for label in shared if label in needed]
    inner = [label for label in shared if label not in needed]
    rows = [label for label in left_labels if label not in shared]
    columns = [label for label in right_labels if label not in shared]
    if not inner:
        order = left_labels + columns
        return _aligned(first, order) * _aligned(second, order), order
    product = matmul(
        grouped(left, *[[*map(left_labels.index, group)] for group in (batch, rows, inner)]),
        grouped(right, *[[*map(right_labels.index, group)] for group in (batch, inner, columns)]),
    )
    order = batch + rows + columns
    return product.view([sizes[label] for label in order]), order


def _next_pair(
    terms: list[Term], result: list[Label], sizes: dict[Label, int]
) -> tuple[int, int, set[Label]]:
    """The two terms with the smallest product, and the labels that outlast it."""
    if len(terms) == 2:
        return 0, 1, set(result)
    candidates = []
    for second in range(len(terms)):
        for first in range(second):
            rest = [term[1] for i, term in enumerate(terms) if i not in (first, second)]
            needed = set(result).union(*rest)
            kept = needed & {*terms[first][1], *terms[second][1]}
            candidates.append((math.prod([sizes[label] for label in kept]), first, second, needed))
    return min(candidates)[1:]


@plain()
def einsum(*args: Any) -> Tensor:
    """Sums of products, as an equation such as "bij,bjk->bik" says, followed by the operands.

    Each operand may instead be followed by a list of its labels, as ints.
    """
    if len(args) < 2:
        raise ValueError("expected an equation and at least one operand")
    equation, operands = (
        _from_sublists(args) if isinstance(args[0], Tensor) else (args[0], args[1:])
    )
    if not isinstance(equation, str):
        raise TypeError(f"the equation must be a str, not {type(equation).__name__}")
    operands = spread_or_listed("operands", tuple(operands))
    labels, result = _parse(equation, operands)
    terms = [_without_repeats(*term) for term in zip(operands, labels)]
    sizes = _sizes(terms)
    terms = [_unbroadcast(term, sizes) for term in terms]
    while len(terms) > 1:
        first, second, needed = _next_pair(terms, result, sizes)
        terms[first] = _contracted(terms[first], terms.pop(second), needed, sizes)
    total = _aligned(_summed(terms[0], set(result), False), result)
    return total[...] if total is operands[0] else total
