"""Changing a tensor's size or storage in place."""

from __future__ import annotations

from ... import _core
from ..._base.layouts import preserve_format, strides_in, suggested_format
from ..._core import UntypedStorage, restride
from ..._dispatch.annotations import Ints, MemoryFormat, Tensor
from ..._dispatch.declare import composite
from ..._formulas.flags import BOTH, METHOD
from ..creation.sized import uninitialised

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


@composite(METHOD)
def resize_(input: Tensor, size: Ints, *, memory_format: MemoryFormat | None = None) -> Tensor:
    """Lay the storage out afresh in this size, growing it if needed. New elements are undefined."""
    if input.requires_grad and size != input.shape:
        raise RuntimeError("cannot resize variables that require grad")
    _core.check_write_allowed(input, False)
    if size != input.shape or memory_format is not None:
        storage = input.untyped_storage()
        kept = -(-storage.nbytes() // input.itemsize)
        _core.resize(input, size, strides_in(memory_format, size), False)
        if (added := storage.nbytes() // input.itemsize - kept) > 0:
            uninitialised(restride(_core.from_storage(storage, input.dtype), (added,), None, kept))
        _core.finish_write(input)
    return input


@composite(BOTH)
def resize_as_(
    input: Tensor, the_template: Tensor, *, memory_format: MemoryFormat | None = None
) -> Tensor:
    """resize_() to the shape of another tensor."""
    if memory_format is preserve_format:
        memory_format = suggested_format(the_template)
    return resize_(input, the_template.shape, memory_format=memory_format)


@composite(METHOD)
def set_(
    input: Tensor,
    source: Any = None,
    storage_offset: int = 0,
    size: Ints | None = None,
    stride: Ints | None = None,
) -> Tensor:
    """Point the tensor at a storage, at another tensor's elements, or at nothing."""
    is_recording = _core.grad_enabled() and (
        input.requires_grad or getattr(source, "requires_grad", False)
    )
    if is_recording:
        raise RuntimeError("a change of storage cannot be differentiated; use torch.no_grad()")
    _core.check_write_allowed(input, False)
    if getattr(source, "dtype", input.dtype) is not input.dtype:
        raise RuntimeError(f"'source' holds {source.dtype}, but the tensor holds {input.dtype}")
    if source is None:
        elements = input.new_empty(0)
    elif isinstance(source, Tensor) and size is None:
        elements = source
    else:
        if isinstance(source, Tensor):
            storage_offset += source.storage_offset()
            source = source.untyped_storage()
        storage = source.untyped() if hasattr(source, "untyped") else source
        if not isinstance(storage, UntypedStorage):
            raise TypeError(f"argument 'source' must be a Tensor or a storage, not {source!r:.60}")
        if storage_offset < 0:
            raise RuntimeError(f"the storage offset {storage_offset} is negative")
        size = (storage.nbytes() // input.dtype.itemsize,) if size is None else size
        elements = restride(_core.from_storage(storage, input.dtype), (0,), None, storage_offset)
        _core.resize(elements, size, stride or None, False)
    if elements.device is not input.device:
        raise RuntimeError(f"'source' is on {elements.device}, but the tensor is on {input.device}")
    _core.assign_data(input, elements)
    _core.finish_write(input)
    return input


@composite(METHOD)
def is_set_to(input: Tensor, tensor: Tensor) -> bool:
    """Whether two tensors show the same elements of one storage in the same way."""
    is_shared = input.untyped_storage() is tensor.untyped_storage()
    return is_shared and _core.geometry(input)[:3] == _core.geometry(tensor)[:3]
