"""A tensor on another device, in another class, or as another library's array."""

from __future__ import annotations

from .. import _core
from .._base import late
from .._base.devices import device as Device
from .._base.devices import device_named
from .._base.dtypes import dtype as DType
from .._core import Tensor
from .._dispatch.annotations import Choice
from .._dispatch.declare import as_members, front
from .._dispatch.overrides import disabled, keep_subclass
from .._formulas.flags import METHOD, OPAQUE
from .._ops.copies.memory import convert
from . import typed
from .numpy_bridge import from_any_array, to_numpy

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


@front(METHOD)
def to(
    input: Tensor,
    target: Any = ...,
    second: Any = ...,
    third: Any = ...,
    fourth: Any = ...,
    *,
    device: Any = None,
    dtype: Any = None,
    non_blocking: Any = False,
    copy: Any = False,
    memory_format: Any = None,
) -> Choice[Tensor]:
    """The tensor on a device, with a dtype, or like another tensor.

    By position it takes a device and a dtype, either of them, or a tensor; and then the two flags.
    """
    rest = [value for value in (target, second, third, fourth) if value is not ...]
    given = tuple(rest)
    if rest and isinstance(rest[0], Tensor):
        rest[:1] = rest[0].device, rest[0].dtype
    if rest and device is None and not isinstance(rest[0], (DType, type)):
        device = rest.pop(0)
    if rest and dtype is None and not isinstance(rest[0], bool):
        dtype = rest.pop(0)
    if len(rest) > 2 or not all(isinstance(flag, bool) for flag in rest):
        raise TypeError(f"expected a device, a dtype, non_blocking and copy, not {given}")
    non_blocking, copy = (*rest, *(non_blocking, copy)[len(rest) :])
    device = device_named(device) if type(device) is str else device
    return convert, input, device, dtype, copy, memory_format, non_blocking


@as_members()
class Conversions:
    __array_priority__ = 1000  # so that `array * tensor` asks the tensor

    def to_dense(
        self: Tensor, dtype: DType | None = None, *, masked_grad: bool | None = True
    ) -> Tensor:
        """With `masked_grad`, a sparse tensor gets a gradient only where it stores an element."""
        return self.to(dtype=dtype)

    def cuda(
        self: Tensor, device: Any = None, non_blocking: bool = False, memory_format: Any = None
    ) -> Tensor:
        """The tensor on a GPU."""
        device = Device((self.device if self.is_cuda else "cuda") if device is None else device)
        if device.type != "cuda":
            raise RuntimeError(f"cuda(): '{device}' is not a cuda device")
        return convert(self, device, None, False, memory_format, non_blocking)

    def __array__(self: Tensor, dtype: Any = None, copy: bool | None = None) -> Any:
        array = self.numpy()
        if dtype is None and not copy:
            return array
        if copy is False and dtype is not None and array.dtype != dtype:
            raise ValueError(
                f"a tensor of {self.dtype} cannot become an array of {dtype} without a copy"
            )
        return array.astype(dtype or array.dtype, copy=bool(copy))

    def __array_wrap__(
        self: Tensor, array: Any, context: Any = None, return_scalar: bool = False
    ) -> Tensor:
        return from_any_array(array)

    def __dlpack_device__(self: Tensor) -> tuple[int, int]:
        return late.place_of(self)

    new = typed.new
    type = typed.type_method


@as_members(OPAQUE)
class Memory:
    """These need the bytes themselves."""

    def is_pinned(self: Tensor) -> bool:
        """Whether the memory is page-locked, so that a GPU can copy it in the background."""
        return late.is_pinned(self)

    def pin_memory(self: Tensor) -> Tensor:
        """The tensor in page-locked memory, which needs a GPU."""
        return self if self.is_pinned() else late.pinned(self)

    def is_shared(self: Tensor) -> bool:
        """Whether other processes can share the memory."""
        return self.untyped_storage().is_shared()

    def share_memory_(self: Tensor) -> Tensor:
        """Move the storage to memory that processes can share, and that cannot be resized."""
        self.untyped_storage().share_memory_()
        return self

    def record_stream(self: Tensor, stream: Any) -> None:
        """Say that another stream uses the memory. Freeing it then waits for that stream."""
        late.record_stream(self, stream)

    @property
    def __cuda_array_interface__(self: Tensor) -> dict[str, Any]:
        return late.cuda_array_interface(self)

    def __dlpack__(
        self: Tensor,
        *,
        stream: Any = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> Any:
        return late.export_dlpack(self, stream, max_version, dl_device, copy)

    numpy = to_numpy


@as_members(is_offered=False)
class Classes:
    """An override would undo what these do."""

    __torch_function__: Any = classmethod(keep_subclass)

    def __init_subclass__(cls: Any, **options: Any) -> None:
        super(Tensor, cls).__init_subclass__(**options)
        inherited = getattr(cls.__torch_function__, "__func__", None) is keep_subclass
        if inherited and hasattr(cls, "__torch_dispatch__"):  # which chooses its results' classes
            cls.__torch_function__ = disabled

    @staticmethod
    def _make_wrapper_subclass(*args: Any, **kwargs: Any) -> Tensor:
        return late.make_wrapper_subclass(*args, **kwargs)

    @staticmethod
    def _make_subclass(cls: type[Tensor], data: Tensor, require_grad: bool = False) -> Tensor:
        return _core.as_subclass(data.detach(), cls).requires_grad_(require_grad)

    def as_subclass(self: Tensor, cls: type[Tensor]) -> Tensor:
        """The same data and history as an instance of `cls`."""
        return _core.as_subclass(self[...] if self.requires_grad else self, cls)
