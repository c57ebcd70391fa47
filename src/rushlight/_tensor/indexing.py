"""The general cases of tensor[key] and tensor[key] = value.

csrc/python/indexing.cpp takes keys of ints, plain slices, None, one ellipsis and int64 tensors with
dims. Every other key is reduced to those here.
"""

from __future__ import annotations

from .._base.checks import broadcasts_to, name_error, warn
from .._base.dtypes import bool_, int32, int64, uint8
from .._base.numpy_values import is_numpy_scalar
from .._core import Tensor, is_batched, unwrap
from .._ops.indexing.advanced import brought, masked_select, put_at
from .construction import tensor

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

# A shorter list that holds a sequence or a slice is read as a tuple, as NumPy once did.
_LONGEST_LIST_AS_TUPLE = 31


def _is_sequence(item: object) -> bool:
    return hasattr(item, "__len__") and hasattr(item, "__getitem__") and not isinstance(item, dict)


def _items_of(key: Any) -> tuple[Any, ...]:
    if isinstance(key, tuple):
        return key
    is_short_list = isinstance(key, list) and len(key) <= _LONGEST_LIST_AS_TUPLE
    if is_short_list and any(
        v is None or v is ... or type(v) is slice or _is_sequence(v) for v in key
    ):
        warn("a list of sequences or slices is read as a tuple here; write x[tuple(key)]")
        return tuple(key)
    return (key,)


def _simplify_item(item: Any) -> Any:
    """An int, a plain slice, None, an ellipsis, or a tensor of int64 or bool."""
    if item is None or item is ...:
        return item
    if isinstance(item, slice):
        parts = (item.start, item.stop, item.step)
        if not all(part is None or hasattr(part, "__index__") for part in parts):
            raise TypeError(f"slice indices must be integers or None, not {item}")
        return slice(*[None if part is None else int(part.__index__()) for part in parts])
    if not isinstance(item, Tensor):
        is_flag = type(item).__name__ in ("bool", "bool_")
        if not is_flag and not _is_sequence(item) and hasattr(item, "__index__"):
            return int(item.__index__())
        if not is_flag and not _is_sequence(item):
            raise IndexError(
                "only integers, slices, ..., None, and integer or bool tensors are valid indices "
                f"(got {type(item).__name__})"
            )
        item = tensor(item, device="cpu")
        item = item if item.dtype in (bool_, uint8) else item.long()
    if item.dtype is uint8:
        warn("a torch.uint8 index is read as a mask; use torch.bool")
        return item.bool()
    if item.dtype is bool_:
        return item
    if item.ndim == 0 and not item.is_floating_point() and not item.is_complex():
        return item.long() if is_batched(item) else item.item()
    if item.dtype not in (int64, int32):
        raise IndexError(f"tensors used as indices must be long, int or bool, not {item.dtype}")
    return item.long()


def _is_mask(item: Any) -> bool:
    return isinstance(item, Tensor) and item.dtype is bool_


def _simplify(input: Tensor, items: list[Any]) -> tuple[Tensor, tuple[Any, ...]]:
    """Spell out ellipses and masks. A 0-dim mask indexes a new dim of size 1."""
    widths = [
        item.ndim if _is_mask(item) else int(item is not None and item is not ...) for item in items
    ]
    spare = input.ndim - sum(widths)
    if spare < 0:
        raise IndexError(
            f"too many indices for tensor of dimension {input.ndim}: got {sum(widths)}"
        )
    key: list[Any] = []
    dim = 0
    for item, width in zip(items, widths):
        if item is ...:
            width = min(spare, input.ndim - dim)
            key += [slice(None)] * width
        elif _is_mask(item):
            if width == 0:
                input, item, width = input.unsqueeze(dim), item.unsqueeze(0), 1
            if item.shape != input.shape[dim : dim + width]:
                raise IndexError(
                    f"the mask of shape {list(item.shape)} does not match the shape "
                    f"{list(input.shape)} of the indexed tensor at dim {dim}"
                )
            key += item.nonzero().unbind(1)
        else:
            key.append(item)
        dim += width
    return input, tuple(key)


def simplify_tensors(
    input: Tensor, indices: tuple[Tensor | None, ...]
) -> tuple[Tensor | None, ...]:
    """The indices of index_put_, with masks spelled out. Here a 0-dim tensor stays a tensor."""
    if all(index is None for index in indices):
        raise IndexError("expected at least one index tensor")
    items = [
        slice(None) if i is None else _simplify_item(i if i.ndim else i[None]) for i in indices
    ]
    return tuple(item if isinstance(item, Tensor) else None for item in _simplify(input, items)[1])


def _is_whole_mask(input: Tensor, items: list[Any]) -> bool:
    return (
        len(items) == 1 and _is_mask(items[0]) and items[0].shape == input.shape and input.ndim > 0
    )


def get_item(input: Tensor, key: Any) -> Tensor:
    try:
        items = [_simplify_item(item) for item in _items_of(key)]
        if _is_whole_mask(input, items):
            return _select_masked(input, brought(items[0], input))
        input, key = _simplify(input, items)
        return input[key]
    except Exception as error:
        name_error(error, "__getitem__")
        raise


def set_item(input: Tensor, key: Any, value: Any) -> None:
    items = [_simplify_item(item) for item in _items_of(key)]
    if len(items) == 1 and _is_mask(mask := items[0]) and mask.shape == input.shape[: mask.ndim]:
        value = _as_value(value)
        if not isinstance(value, Tensor) or (value.numel() == 1 and not value.requires_grad):
            if isinstance(value, Tensor):
                is_readable = not value.is_cuda and unwrap(value) is None
                value = value.item() if is_readable else value.reshape(()).clone()
            trailing = [None] * (input.ndim - mask.ndim)
            input.masked_fill_(brought(mask, input)[(..., *trailing)], value)
            return
    input, key = _simplify(input, items)
    input[key] = value


def _as_value(value: Any) -> Any:
    if isinstance(value, (Tensor, int, float, complex)):
        return value
    if is_numpy_scalar(value):
        return value.item()
    raise TypeError(f"cannot assign a {type(value).__name__} to a tensor's elements; use tensor()")


def assign(view: Tensor, indices: tuple[Tensor | None, ...], value: Any) -> None:
    """view[indices] = value, once the basic part of the key has been applied."""
    try:
        value = _as_value(value)
        if indices:
            values = value if isinstance(value, Tensor) else view.new_full((), value)
            put_at(view, indices, values, False)
        elif not isinstance(value, Tensor) or (value.ndim == 0 and view.ndim > 0):
            view.fill_(value)
        else:
            extra = value.ndim - view.ndim
            if extra > 0 and broadcasts_to(value.shape[:extra], (1,) * extra):
                value = value.view(value.shape[extra:])
            view.copy_(value)
    except Exception as error:
        name_error(error, "__setitem__")
        raise


_select_masked = masked_select.named("index")
