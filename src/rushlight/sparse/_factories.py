"""What the dense factories, and the old constructors, make of a sparse layout or model."""

from __future__ import annotations

from typing import Any

from .. import _core
from .._base.layouts import (
    sparse_coo,
    strided,
)
from .._base.sizes import Size
from .._core import Op, Tensor
from .._dispatch.annotations import Device, DType
from .._tensor import functions as ops
from ..autograd._engine import is_in_backward
from ._construction import nothing_stored, sparse_coo_tensor
from ._indices import compressed
from ._stored import (
    Stored,
    replace,
    rule,
    stored,
    stored_or_none,
    wrap,
)

_ZEROS = ("empty", "zeros", "empty_like", "zeros_like", "Tensor.new_empty", "Tensor.new_zeros")


def make_in_layout(op: Op, arguments: tuple[Any, ...], layout: Any, out: Any) -> Any:
    """What a function that takes `layout=` makes, given a sparse one or a sparse model."""
    given = dict(zip(op.declaration.body.__code__.co_varnames, arguments))
    model: Any = given.get("input")
    parts = stored_or_none(model)
    if (layout := layout or out.layout) is strided:
        if parts is not None:
            arguments = (parts.values.new_empty(()).expand(model.shape), *arguments[1:])
        return op.run(arguments if out is None else (*arguments, out))
    if op.key not in _ZEROS:
        raise NotImplementedError(f"layout={layout} is only for tensors of zeros; use to_sparse()")
    if given.get("memory_format") is not None and "size" not in given:
        raise RuntimeError(f"a sparse tensor cannot have {given['memory_format']}")
    size = given["size"] if model is None else given.get("size", model.shape)
    dtype = given["dtype"] or (None if model is None else model.dtype)
    device = given["device"] or (None if model is None else model.device)
    if out is not None:
        stored(out, layout)
        if dtype not in (None, out.dtype):
            raise RuntimeError(f"dtype={dtype} differs from that of 'out', {out.dtype}")
        _core.finish_write(out)
        return replace(out, nothing_stored(layout, size, out.dtype, out.device))
    if parts is None or "size" in given or parts.layout is not layout:
        return wrap(nothing_stored(layout, size, dtype, device))
    if op.key == "empty_like" and layout is not sparse_coo:
        values = ops.empty_like(parts.values, dtype=dtype, device=device)
        return wrap(parts.with_each(lambda x: x.to(device, copy=True), values))
    return wrap(emptied(parts, dtype, device))


def emptied(parts: Stored, dtype: DType | None, device: Any) -> Stored:
    """Zeros of the same form."""
    zeros = nothing_stored(sparse_coo, parts.shape, dtype, device, parts.indexed_ndim)
    if parts.layout is sparse_coo:
        return zeros
    zeros = compressed(zeros, parts.layout, parts.blocksize)
    return zeros.with_each(lambda x: x.to(parts.indices.dtype), zeros.values)


@rule(*_ZEROS[2:], takes_op=True)
def _like(op: Op, *arguments: Any) -> Tensor:
    # A derivative makes its buffers from the gradient, and then writes through views of them.
    is_buffer = op.key.startswith("Tensor.") and is_in_backward()
    return make_in_layout(op, arguments, strided if is_buffer else arguments[0].layout, None)


def from_old_arguments(args: tuple[Any, ...], dtype: DType, device: Any) -> Tensor:
    """Sizes; or indices and values, with or without a size."""
    if len(args) in (2, 3) and isinstance(args[0], Tensor) and isinstance(args[1], Tensor):
        return sparse_coo_tensor(*args, dtype=dtype, device=device)
    size = args[0] if len(args) == 1 and isinstance(args[0], Size) else args or (0,)
    if not all(type(number) is int for number in size):
        raise TypeError("expected sizes, or tensors of indices and values")
    return sparse_coo_tensor(size, dtype=dtype, device=device)


@rule("Tensor.new", records=True)
def _new(args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    def new(self: Tensor, *args: Any, device: Any = None) -> Tensor:
        if device is not None and Device(device).type != self.device.type:
            raise RuntimeError(f"new(): the device must be {self.device.type}, not {device}")
        return from_old_arguments(args, self.dtype, device or self.device)

    return new(*args, **kwargs) if args[0].layout is sparse_coo else NotImplemented
