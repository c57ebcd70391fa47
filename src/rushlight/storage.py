"""Storages: the bytes behind tensors, seen as bytes or as elements of one dtype."""

from __future__ import annotations

import sys

from . import _core
from ._base import late
from ._base.devices import device as Device
from ._base.dtypes import BY_CODE, QUANTIZED, complex64, complex128, qint8, qint32, quint8, uint8
from ._base.dtypes import dtype as DType
from ._core import Tensor, UntypedStorage
from ._dispatch.declare import as_members
from ._ops.copies.memory import CAST_METHODS
from ._tensor.functions import empty, frombuffer, tensor
from ._tensor.typed import TYPE_WORDS

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Any


def _new_bytes(contents: Any, dtype: DType, device: Any) -> UntypedStorage:
    """For a number, that many uninitialised elements; for a sequence, its numbers."""
    if isinstance(contents, (bytes, bytearray)) and dtype is uint8:
        return _core.from_buffer(contents, uint8).to(device, copy=True).untyped_storage()
    make = tensor if hasattr(contents, "__len__") else empty
    return make(contents, dtype=dtype, device=device).untyped_storage()


def from_arguments(contents: Any = 0, /, *, device: Any = None) -> UntypedStorage:
    return _new_bytes(contents, uint8, device or "cpu")


def _rebuild(contents: bytes, device: str) -> UntypedStorage:
    return _new_bytes(contents, uint8, device)


@as_members(is_offered=False, of=UntypedStorage)
class _Elements:
    """What both kinds of storage do, by way of a tensor over all their elements."""

    def _tensor(self: Any) -> Tensor:
        dtype = getattr(self, "dtype", uint8)
        return _core.restride(_core.from_storage(self.untyped(), dtype), (self.size(),))

    def _like(self: Any, elements: Tensor) -> Any:
        untyped = elements.untyped_storage()
        is_typed = isinstance(self, TypedStorage)
        return TypedStorage(wrap_storage=untyped, dtype=elements.dtype) if is_typed else untyped

    def size(self: Any) -> int:
        """The number of elements."""
        return self.nbytes() // self.element_size()

    __len__ = size

    def __sizeof__(self: Any) -> int:
        return object.__sizeof__(self) + self.nbytes()

    def element_size(self) -> int:
        """The bytes in one element."""
        return getattr(self, "dtype", uint8).itemsize

    def __getitem__(self: Any, key: int | slice) -> Any:
        if self.device.type == "meta":
            raise NotImplementedError("a storage on the meta device has no elements to read")
        part = self._tensor()[key]
        if part.ndim == 0:
            return part.item()
        if not (part.is_cpu and part.is_contiguous()):
            return self._like(part.clone())
        start = part.storage_offset() * part.itemsize
        shared = memoryview(self.untyped()._lend(True))[start : start + part.nbytes]
        return self._like(_core.from_buffer(shared, part.dtype))

    def __setitem__(self, key: int | slice, value: complex) -> None:
        self._tensor()[key] = value

    def __iter__(self) -> Iterator[Any]:
        return iter(self.tolist())

    def tolist(self) -> list[Any]:
        """The elements as Python numbers."""
        return self._tensor().tolist()

    def clone(self) -> Any:
        """A copy in new memory."""
        return self._like(self._tensor().clone())

    __copy__ = clone

    def new(self) -> Any:
        """An empty storage of the same kind."""
        return self._like(self._tensor().new_empty(0))

    def copy_(self, source: Any, non_blocking: bool = False) -> Any:
        """Overwrite the elements with those of a storage of the same size."""
        if source.size() != self.size():
            raise RuntimeError(f"copy_(): the sizes {self.size()} and {source.size()} differ")
        self._tensor().copy_(source._tensor(), non_blocking)
        return self

    def fill_(self, value: complex) -> Any:
        """Set every element."""
        self._tensor().fill_(value)
        return self

    def cpu(self: Any) -> Any:
        """The storage in the host's memory."""
        return self if self.device.type == "cpu" else self._like(self._tensor().cpu())

    def cuda(self: Any, device: Any = None, non_blocking: bool = False) -> Any:
        """The storage on a GPU."""
        return self._like(self._tensor().cuda(device, non_blocking))

    @property
    def is_cuda(self: Any) -> bool:
        return self.device.type == "cuda"

    @property
    def _cdata(self: Any) -> int:
        """The same for all that share the memory's one owner."""
        return id(self.untyped())

    def is_shared(self: Any) -> bool:
        """Whether other processes can share the memory."""
        from ._base.sharing import is_shared

        return is_shared(self.untyped())

    def share_memory_(self: Any) -> Any:
        """Move to memory that other processes can share."""
        from ._base.sharing import share

        share(self.untyped())
        return self

    def _new_shared(self: Any, size: int, *, device: Any = None) -> Any:
        """For the collate functions of libraries: `size` elements that processes can share."""
        elements = self._tensor().new_empty(size, device=device)
        return self._like(elements.share_memory_() if elements.is_cpu else elements)

    def is_pinned(self) -> bool:
        """Whether the memory is page-locked for an accelerator."""
        return self._tensor().is_pinned()

    def __repr__(self: Any) -> str:
        rows = ["..."] if self.device.type == "meta" else [f" {value}" for value in self]
        is_typed = isinstance(self, TypedStorage)
        kind = f"TypedStorage(dtype={self.dtype}, " if is_typed else "UntypedStorage("
        return "\n".join(
            [*rows, f"[torch.storage.{kind}device={self.device}) of size {len(self)}]"]
        )


@as_members(is_offered=False, of=UntypedStorage)
class _UntypedMethods:
    @staticmethod
    def from_file(filename: Any, shared: bool = False, nbytes: int = 0) -> UntypedStorage:
        """A file's first bytes, mapped. If `shared`, writes reach the file."""
        return late.from_file(filename, shared, nbytes, dtype=uint8).untyped_storage()

    def untyped(self) -> Any:
        """The storage itself."""
        return self

    def __reduce__(self: Any) -> tuple[object, ...]:
        return _rebuild, (bytes(memoryview(self.cpu())), str(self.device))

    def __deepcopy__(self: Any, memo: dict[int, Any]) -> UntypedStorage:
        return self.clone()


class TypedStorage(_Elements):
    """An UntypedStorage whose bytes are read as elements of `dtype`."""

    dtype: DType

    def __init__(
        self,
        contents: Any = 0,
        /,
        *,
        wrap_storage: UntypedStorage | None = None,
        dtype: DType | None = None,
        device: Any = None,
    ) -> None:
        self.dtype = dtype or getattr(self, "dtype", _core.default_dtype())
        is_new = wrap_storage is None
        self._untyped: Any = (
            _new_bytes(contents, self.dtype, device or "cpu") if is_new else wrap_storage
        )

    def untyped(self) -> UntypedStorage:
        """The same memory as bytes."""
        return self._untyped

    @property
    def device(self) -> Device:
        return self._untyped.device

    def nbytes(self) -> int:
        """The size in bytes."""
        return self._untyped.nbytes()

    def data_ptr(self) -> int:
        """The address of the first element."""
        return self._untyped.data_ptr()

    def resizable(self) -> bool:
        """Whether resize_ may be called."""
        return self._untyped.resizable()

    def resize_(self, size: int) -> TypedStorage:
        """Change the number of elements, keeping those that fit."""
        self._untyped.resize_(size * self.dtype.itemsize)
        return self

    def type(self, dtype: Any = None, non_blocking: bool = False) -> Any:
        """The name of the storage's class; or, given a class or its name, the storage cast."""
        names = {f"torch.{kind.__name__}": kind for kind in CLASSES.values()}
        if dtype is None:
            return f"torch.{'cuda.' * self.is_cuda}{CLASSES.get(self.dtype, TypedStorage).__name__}"
        if (kind := names.get(dtype, dtype)) not in names.values():
            raise TypeError(f"type(): {dtype!r} is not a class of storage on the CPU")
        return self._like(self._tensor().to("cpu", kind.dtype, non_blocking))

    @classmethod
    def from_file(cls, filename: Any, shared: bool = False, size: int = 0) -> TypedStorage:
        """A file's first `size` elements, mapped. If `shared`, writes reach the file."""
        return late.from_file(filename, shared, size, dtype=cls.dtype).storage()

    @classmethod
    def from_buffer(
        cls, buffer: Any, byte_order: str = "native", count: int = -1, offset: int = 0
    ) -> TypedStorage:
        """A copy of `count` elements from the byte `offset` on. They may be "big" or "little"."""
        if byte_order not in ("native", "big", "little"):
            raise ValueError(f"from_buffer(): byte_order={byte_order!r} is not known")
        elements = frombuffer(buffer, dtype=cls.dtype, count=count, offset=offset)
        parts = elements.view(uint8).view(-1, cls.dtype.to_real().itemsize)
        parts = parts.clone() if byte_order in ("native", sys.byteorder) else parts.flip(1)
        return TypedStorage(wrap_storage=parts.untyped_storage(), dtype=cls.dtype)

    def __reduce__(self) -> tuple[object, ...]:
        return _wrap, (self._untyped, self.dtype.name)


def _cast_to(dtype: DType) -> Any:
    return lambda self: self._like(self._tensor().to(dtype, copy=True))


for _name, _dtype in (
    CAST_METHODS | {"complex_float": complex64, "complex_double": complex128}
).items():
    setattr(TypedStorage, _name, _cast_to(_dtype))


def _wrap(untyped: UntypedStorage, dtype_name: str) -> TypedStorage:
    dtype = next(dtype for dtype in (*BY_CODE, *QUANTIZED) if dtype.name == dtype_name)
    return TypedStorage(wrap_storage=untyped, dtype=dtype)


class _OfOneDType(type):
    dtype: DType

    def __instancecheck__(cls, value: object) -> bool:
        return isinstance(value, TypedStorage) and value.dtype is cls.dtype


# FloatStorage and its like.
CLASSES = {
    dtype: _OfOneDType(
        f"{word}Storage", (TypedStorage,), {"dtype": dtype, "__module__": "rushlight"}
    )
    for dtype, word in (TYPE_WORDS | {qint8: "QInt8", quint8: "QUInt8", qint32: "QInt32"}).items()
}


def _dtype_to_storage_type_map() -> dict[DType, str]:
    return {dtype: kind.__name__ for dtype, kind in CLASSES.items()}


def is_storage(obj: object, /) -> bool:
    """Whether `obj` is a storage of either kind."""
    return isinstance(obj, (UntypedStorage, TypedStorage))


@as_members()
class _TensorMethods:
    def storage(self: Tensor) -> TypedStorage:
        """The whole storage, as elements of the tensor's dtype."""
        return TypedStorage(wrap_storage=self.untyped_storage(), dtype=self.dtype)

    def _typed_storage(self: Tensor) -> TypedStorage:
        return self.storage()

    def storage_type(self: Tensor) -> type:
        """The class of the tensor's storage, such as FloatStorage."""
        return CLASSES.get(self.dtype, TypedStorage)
