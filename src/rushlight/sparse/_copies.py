"""Copying, casting, printing and pickling a sparse tensor."""

from __future__ import annotations

from typing import Any

from .. import _core, _utils
from .._base import dtypes
from .._base.devices import CPU, resolve
from .._base.layouts import preserve_format, sparse_coo
from .._core import Op, Tensor
from .._formulas.flags import INEXACT
from .._ops.copies.memory import CAST_METHODS
from .._tensor import printing
from .._tensor.typed import type_method
from ._conversion import densify, ordered
from ._factories import emptied
from ._indices import check_indices
from ._stored import BY_ROWS, LAYER, Stored, is_sparse, replace, rule, stored, wrap

_WITH_COPIES = "narrow permute select t transpose unsqueeze"


@rule("_detach", "_data", "_alias")
def _alias(input: Tensor) -> Tensor:
    return LAYER.wrap(stored(input), input)


@rule("_convert")
def _convert(
    input: Tensor, device: Any, dtype: Any, copy: bool, format: Any, non_blocking: bool = False
) -> Tensor:
    if format not in (None, preserve_format):
        raise RuntimeError(f"a sparse tensor cannot have {format}")
    device, dtype = resolve(device or input.device), dtype or input.dtype
    if device is input.device and dtype is input.dtype and not copy:
        return input
    # Where values share a place, rounding each is not rounding their sum.
    keeps_sums = dtype is input.dtype or (
        dtype.category & INEXACT and input.dtype is not dtypes.bool_
    )
    parts = stored(input if keeps_sums else ordered(input))
    values = parts.values.to(device, dtype, non_blocking, True)
    return wrap(parts.with_each(lambda x: x.to(device, None, non_blocking, True), values))


@rule("clone")
def _clone(input: Tensor, memory_format: Any = None) -> Tensor:
    return _convert(input, None, None, True, memory_format)


@rule(*[f"{name}_copy" for name in _WITH_COPIES.split()], records=True, takes_op=True)
def _view_copy(op: Op, input: Tensor, *arguments: Any) -> Tensor:
    return getattr(input, op.key.removesuffix("_copy"))(*arguments).clone()


@rule(*[f"Tensor.{name}" for name in CAST_METHODS], takes_op=True)
def _cast(op: Op, input: Tensor, memory_format: Any) -> Tensor:
    return _convert(input, None, CAST_METHODS[op.declaration.name], False, memory_format)


def overwrite(target: Tensor, parts: Stored, is_elementwise: bool = False) -> Tensor:
    """Where the indices stay, the values are written in place, so that their aliases follow.

    As in PyTorch, an operator that could have changed COO's indices gives it new values too.
    """
    old = stored(target, parts.layout)
    pairs = [(old.indices, parts.indices), (old.offsets, parts.offsets)]
    is_alike = (old.shape, old.values.shape) == (parts.shape, parts.values.shape)
    is_alike &= is_elementwise or parts.layout is not sparse_coo
    if is_alike and all(a is b or (not a.is_meta and a.equal(b)) for a, b in pairs):
        old.values.copy_(parts.values)
        return target
    return replace(target, parts.holding(parts.values.to(target.dtype)))


@rule("Tensor.copy_")
def _copy_(input: Tensor, other: Tensor, non_blocking: bool) -> Tensor:
    if not is_sparse(input):
        return input.copy_(densify(other, True), non_blocking)
    stored(other, input.layout)
    return overwrite(input, stored(_convert(other, input.device, input.dtype, True, None)))


@rule("zero_")
def _zero_(input: Tensor) -> Tensor:
    return replace(input, emptied(stored(input), input.dtype, input.device))


@rule("Tensor.item")
def _item(args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    if args[0].numel() != 1:
        raise RuntimeError(f"item(): a tensor of shape {list(args[0].shape)} is not one number")
    return densify(args[0], True).item()


@rule("Tensor.numpy", "Tensor.tolist", "Tensor.untyped_storage", "Tensor.data_ptr", takes_op=True)
def _without_memory(op: Op, *arguments: Any) -> None:
    error = TypeError if op.key == "Tensor.numpy" else NotImplementedError
    raise error(f"{op.__name__}(): the tensor is sparse; use to_dense(), or its values")


def _tensors_in(parts: Stored) -> dict[str, Tensor]:
    if parts.layout is sparse_coo:
        return {"indices": parts.indices, "values": parts.values}
    line, other = ("row", "col") if parts.layout in BY_ROWS else ("col", "row")
    indices = {f"c{line}_indices": parts.offsets, f"{other}_indices": parts.indices}
    return indices | {"values": parts.values}


@rule("Tensor.is_pinned", "Tensor.is_shared", takes_op=True)
def _is_true_of_each(op: Op, args: tuple[Any, ...], kwargs: dict[str, Any]) -> bool:
    return all(map(op, _tensors_in(stored(args[0])).values()))


@rule("Tensor.share_memory_")
def _share_memory_(args: tuple[Any, ...], kwargs: dict[str, Any]) -> Tensor:
    for tensor in _tensors_in(stored(args[0])).values():
        tensor.share_memory_()
    return args[0]


@rule("Tensor.pin_memory")
def _pin_memory(args: tuple[Any, ...], kwargs: dict[str, Any]) -> Tensor:
    parts = stored(args[0])
    return wrap(parts.with_each(Tensor.pin_memory, parts.values.pin_memory()))


@rule("Tensor.type", records=True)
def _type(args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    found = type_method(*args, **kwargs)
    return "{}.sparse.{}".format(*found.rsplit(".", 1)) if isinstance(found, str) else found


def describe(tensor: Tensor) -> str:
    parts, start = (
        stored(tensor),
        "tensor(" if type(tensor) is Tensor else f"{type(tensor).__name__}(",
    )
    fields = []
    for name, part in _tensors_in(parts).items():
        opening = f"{name}=tensor("
        size = f", size={tuple(part.shape)}" * (part.numel() == 0 or part.is_meta)
        fields.append(f"{opening}{printing.contents(part, len(start + opening))}{size})")
    is_elsewhere = tensor.device is not CPU or _core.default_device() is not CPU
    suffixes = [f"device='{tensor.device}'"] * is_elsewhere
    suffixes += [f"size={tuple(tensor.shape)}", f"nnz={parts.indices.size(-1)}"][
        : 2 - tensor.is_meta
    ]
    suffixes += [f"dtype={tensor.dtype}"] * (tensor.dtype not in printing.evident_dtypes())
    suffixes += f"layout={parts.layout}", *printing.history_of(tensor)
    text = start + f",\n{' ' * len(start)}".join(fields)
    return printing.with_suffixes(text, suffixes, len(start), parts.layout is sparse_coo)


def reduce(tensor: Tensor) -> tuple[Any, ...]:
    check_indices(parts := stored(tensor))  # or the file could not be read back
    claim = [parts.is_coalesced] * (parts.layout is sparse_coo)
    data = *[part.detach() for part in _tensors_in(parts).values()], tensor.shape, *claim
    return _utils._rebuild_sparse_tensor, (parts.layout, data)
