"""What is certain about the sizes of a node's result, so that few are computed at run time.

A size is an int, or a token that stands for one size that varies. Where no rule applies, the
result gets tokens of its own, which is always right.
"""

from __future__ import annotations

import math
from collections import Counter
from typing import Any

_BROADCASTING = """Add Sub Mul Div Pow Mod Max Min And Or Xor Where Equal Less Greater LessOrEqual
    GreaterOrEqual"""
_LIKE_FIRST = """Cast Neg Not Abs Sqrt Reciprocal Exp Log Sin Cos Erf Tanh Sigmoid Relu Gelu Clip
    Softmax LogSoftmax CumSum LayerNormalization RMSNormalization BatchNormalization
    InstanceNormalization"""
BROADCASTING, LIKE_FIRST = set(_BROADCASTING.split()), set(_LIKE_FIRST.split())
Sizes = list[Any]


def _broadcast(shapes: list[Sizes]) -> Sizes:
    found = []
    for dim in range(-max(map(len, shapes)), 0):
        sizes = {shape[dim] for shape in shapes if len(shape) >= -dim} - {1}
        fixed = [size for size in sizes if type(size) is int]
        found.append(fixed[0] if fixed else None if len(sizes) > 1 else [*sizes, 1][0])
    return found


def _reshaped(old: Sizes, new: Sizes, allows_zero: bool) -> Sizes:
    new = [old[dim] if size == 0 and not allows_zero else size for dim, size in enumerate(new)]
    # Only a size that was read from a tensor is surely not -1.
    if not all(type(size) in (int, tuple) for size in new):
        return [size if type(size) is int and size > 0 else None for size in new]
    (tokens, count), (others, rest) = (
        (
            Counter(x for x in sizes if type(x) is not int),
            math.prod(x for x in sizes if type(x) is int),
        )
        for sizes in (old, new)
    )
    return [x if x != -1 else count // -rest if tokens == others and rest else None for x in new]


def _sliced(sizes: Sizes, *settings: Sizes) -> Sizes:
    sizes = list(sizes)
    for start, stop, dim, step in zip(*settings):
        is_fixed = all(type(x) is int for x in (sizes[dim], start, stop, step)) and step > 0
        sizes[dim] = len(range(sizes[dim])[start:stop:step]) if is_fixed else None
    return sizes


def inferred(kind: str, shapes: list[Any], contents: list[Any], attributes: Any) -> Sizes | None:
    """`contents` are those of the inputs that are vectors of sizes. None stands for the unknown."""
    if not shapes or (first := shapes[0]) is None:
        return None
    if kind in LIKE_FIRST:
        return first
    if None in shapes:
        return None
    given = contents[1] if len(contents) > 1 else None
    match kind:
        case _ if kind in BROADCASTING:
            return _broadcast(shapes)
        case "Transpose":
            return [first[dim] for dim in attributes.get("perm", range(len(first))[::-1])]
        case "MatMul" if min(map(len, shapes)) > 1:
            return [*_broadcast([x[:-2] for x in shapes]), first[-2], shapes[1][-1]]
        case "Gather":
            dim = attributes.get("axis", 0) % len(first)
            return [*first[:dim], *shapes[1], *first[dim + 1 :]]
        case "Attention":
            return [*first[:-1], shapes[2][-1]]
        case "Conv":
            return [first[0], shapes[1][0], *[None] * (len(first) - 2)]
        case "Concat":
            columns = [list(column) for column in zip(*shapes)]
            joined = columns[dim := attributes["axis"]]
            columns[dim] = [sum(joined) if all(type(x) is int for x in joined) else None]
            return [column[0] for column in columns]
        case "Slice" if len(contents) == 5 and None not in contents[1:]:
            return _sliced(first, *contents[1:])
        case "Reshape" if given is not None:
            return _reshaped(first, given, "allowzero" in attributes)
        case "Expand" if given is not None:
            return _broadcast([first, [x if type(x) in (int, tuple) else None for x in given]])
        case "Unsqueeze" if given is not None and len(given) == 1:
            dim = given[0] % (len(first) + 1)
            return [*first[:dim], 1, *first[dim:]]
        case "ReduceMean" | "ReduceSum" if given and attributes["keepdims"]:
            dims = [dim % len(first) for dim in given]
            return [1 if dim in dims else size for dim, size in enumerate(first)]
    return None
