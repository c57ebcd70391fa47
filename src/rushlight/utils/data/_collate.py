"""Turning samples into batches of tensors, through any nesting of dicts, tuples and lists."""

from __future__ import annotations

import copy
import sys
from collections.abc import Callable, Mapping, MutableMapping, Sequence
from typing import Any

from ..._base.dtypes import float64
from ..._core import Tensor
from ..._tensor.functions import as_tensor, stack, tensor


def _numpy_kind(value: object) -> str:
    """The dtype's kind, for an array or one of NumPy's scalars."""
    numpy = sys.modules.get("numpy")
    return value.dtype.kind if numpy and isinstance(value, (numpy.ndarray, numpy.generic)) else ""


def _is_container(value: object) -> bool:
    return isinstance(value, (Mapping, Sequence)) and not isinstance(value, (str, bytes))


def _rebuilt(model: Any, item_at: Callable[[Any], Any]) -> Any:
    """A container like `model`, with item_at(key) for each key. A plain tuple becomes a list."""
    if isinstance(model, Mapping):
        items = {key: item_at(key) for key in model}
        if not isinstance(model, MutableMapping):
            return items
        twin = copy.copy(model)
        twin.update(items)
        return twin
    listed = [item_at(index) for index in range(len(model))]
    return type(model)(*listed) if hasattr(model, "_fields") else listed


def default_convert(data: Any) -> Any:
    """The same structure, with NumPy's numeric arrays and scalars as tensors."""
    if (kind := _numpy_kind(data)) and kind in "biufc":
        return as_tensor(data)
    return _rebuilt(data, lambda key: default_convert(data[key])) if _is_container(data) else data


def default_collate(batch: Sequence[Any]) -> Any:
    """One sample's structure, with each tensor, array or number stacked over the batch."""
    first = batch[0]
    if isinstance(first, Tensor):
        return stack(list(batch))
    if isinstance(first, (str, bytes)):
        return batch
    if (kind := _numpy_kind(first)) and kind in "biufc":
        return stack([as_tensor(array) for array in batch]) if first.ndim else as_tensor(batch)
    if isinstance(first, (int, float)):
        return tensor(batch, dtype=float64 if isinstance(first, float) else None)
    if not _is_container(first):
        raise TypeError(
            "default_collate(): a batch must hold tensors, arrays, numbers, dicts or lists, not "
            f"{getattr(first, 'dtype', type(first))}"
        )
    if isinstance(first, Mapping):
        return _rebuilt(first, lambda key: default_collate([sample[key] for sample in batch]))
    if len(lengths := set(map(len, batch))) > 1:
        raise RuntimeError(
            f"default_collate(): each sample should be of equal size, not {sorted(lengths)}"
        )
    columns = list(zip(*batch))
    return _rebuilt(first, lambda index: default_collate(columns[index]))


def pinned(batch: Any) -> Any:
    """With the tensors, and anything else that has pin_memory(), in page-locked memory."""
    if hasattr(batch, "pin_memory"):
        return batch.pin_memory()
    return _rebuilt(batch, lambda key: pinned(batch[key])) if _is_container(batch) else batch
