"""A subscript as steps that file formats have."""

from __future__ import annotations

from typing import Any

from .._base.dtypes import bool_, uint8
from .nodes import Node


def _is_mask(item: Any) -> bool:
    return isinstance(item, Node) and getattr(item.meta.get("tensor_meta"), "dtype", 0) in (
        bool_,
        uint8,
    )


def _rank(item: Any) -> int:
    if isinstance(item, Node):
        return len(item.meta["tensor_meta"].shape) if "tensor_meta" in item.meta else 0
    return 1 + max(map(_rank, item), default=0) if isinstance(item, (list, tuple)) else 0


def subscript_steps(key: Any, rank: int) -> tuple[list[tuple[Any, ...]], list[Any]]:
    """Views, each a name, a dim and its settings; and then None or an index for each first dim."""
    items = key if isinstance(key, tuple) else (key,)
    if any(type(item) is bool or (_is_mask(item) and not _rank(item)) for item in items):
        raise NotImplementedError("a bool as an index")
    widths = [0 if x is None or x is ... else _rank(x) if _is_mask(x) else 1 for x in items]
    views: list[tuple[Any, ...]] = []
    indices: list[Any] = []
    dim = 0
    for item, width in zip(items, widths):
        if item is None:
            views.append(("unsqueeze", dim))
        elif type(item) is slice and item != slice(None):
            views.append(
                ("slice", dim, item.start, item.stop, 1 if item.step is None else item.step)
            )
        elif item is not ... and type(item) is not slice:
            if _rank(item):
                indices.append(item)
                dim += width
            else:
                views.append(("select", dim, item))
            continue
        passed = rank - sum(widths) if item is ... else 1
        indices += [None] * passed
        dim += passed
    while indices and indices[-1] is None:
        indices.pop()
    return views, indices
