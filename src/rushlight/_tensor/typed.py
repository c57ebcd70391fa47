"""Tensor(...), the typed classes such as FloatTensor, and the default tensor type."""

from __future__ import annotations

from .. import _core
from .._base import dtypes, late
from .._base.checks import name_error
from .._base.devices import CPU, set_default_device
from .._base.devices import device as Device
from .._base.dtypes import dtype as DType
from .._base.layouts import layout as Layout
from .._base.layouts import sparse_coo, strided
from .._base.numpy_values import is_numpy
from .._base.settings import set_default_dtype
from .._base.sizes import Size
from .._core import Tensor, UntypedStorage
from .._ops.creation.sized import empty
from .construction import tensor
from .numpy_bridge import from_any_array

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

# The word for a dtype in the names of tensor and storage classes.
TYPE_WORDS = {
    dtypes.float32: "Float",
    dtypes.float64: "Double",
    dtypes.float16: "Half",
    dtypes.bfloat16: "BFloat16",
    dtypes.uint8: "Byte",
    dtypes.int8: "Char",
    dtypes.int16: "Short",
    dtypes.int32: "Int",
    dtypes.int64: "Long",
    dtypes.bool_: "Bool",
    dtypes.complex64: "ComplexFloat",
    dtypes.complex128: "ComplexDouble",
}


def _from_arguments(args: tuple[Any, ...], dtype: DType, device: Any, any_tensor: bool) -> Tensor:
    """Sizes give an uninitialised tensor, a sequence gives its numbers, and a tensor an alias."""
    data = args[0] if len(args) == 1 else None
    if isinstance(data, Tensor):
        if not any_tensor and data.dtype is not dtype:
            raise TypeError(f"expected a tensor of {dtype}, not one of {data.dtype}")
        return data[...]
    if isinstance(data, UntypedStorage) or hasattr(data, "untyped"):
        return empty(0, dtype=dtype, device=device).set_(data)
    if is_numpy(data) and data.ndim > 0:  # type: ignore[union-attr]
        return from_any_array(data).to(device, dtype)
    if hasattr(data, "__len__") and not isinstance(data, Size):
        return tensor(data, dtype=dtype, device=device)
    if isinstance(data, (float, complex)):
        raise TypeError(f"the data must be a sequence, not the {type(data).__name__} {data}")
    return empty(*args or (0,), dtype=dtype, device=device)


def _construct(
    name: str, dtype: DType, args: tuple[Any, ...], kwargs: dict[str, Any], device: Device
) -> Tensor:
    try:
        device = kwargs.pop("device", None) or device
        if "size" in kwargs:
            args += (Size(kwargs.pop("size")),)
        args += tuple([kwargs.pop(key) for key in ("data", "other") if key in kwargs])
        if kwargs:
            raise TypeError(f"got the unexpected keywords {list(kwargs)}; use torch.tensor()")
        return _from_arguments(args, dtype, device, any_tensor=name == "Tensor")
    except Exception as error:
        name_error(error, name)
        raise


def construct(args: tuple[Any, ...], kwargs: dict[str, Any] | None) -> Tensor:
    device = _core.default_device()
    device = device if device.type == "cuda" else CPU
    return _construct("Tensor", _core.default_dtype(), args, dict(kwargs or {}), device)


def new(self: Tensor, *args: Any, **kwargs: Any) -> Tensor:
    """A tensor of this one's dtype and device: uninitialised for sizes, or holding a sequence."""
    return _construct("new", self.dtype, args, kwargs, self.device)


class tensortype(type):
    """The class of FloatTensor and its like, whose instances are plain tensors of one dtype."""

    dtype: DType
    is_cuda: bool
    is_sparse: bool
    layout: Layout

    @property
    def _device(cls) -> Device:
        return Device("cuda") if cls.is_cuda else CPU

    def __call__(cls, *args: Any, **kwargs: Any) -> Tensor:
        if cls.is_sparse:
            return late.old_sparse_tensor(args, cls.dtype, **{"device": cls._device} | kwargs)
        return _construct(cls.__name__, cls.dtype, args, kwargs, cls._device)

    def __instancecheck__(cls, value: object) -> bool:
        if not isinstance(value, Tensor) or value.device.type != cls._device.type:
            return False
        return value.dtype is cls.dtype and value.layout is cls.layout

    def __repr__(cls) -> str:
        return f"<class 'torch{cls.__module__.removeprefix('rushlight')}.{cls.__name__}'>"


def typed_class(word: str, is_cuda: bool = False, layout: Layout = strided) -> tensortype:
    dtype = next(dtype for dtype, own in TYPE_WORDS.items() if own == word)
    module, place = ("rushlight.cuda", "GPU") if is_cuda else ("rushlight", "CPU")
    facts = {"dtype": dtype, "is_cuda": is_cuda, "layout": layout}
    facts["is_sparse"] = is_sparse = layout is sparse_coo
    names = {
        "__module__": module + ".sparse" * is_sparse,
        "__doc__": f"{place} tensors of {dtype}.",
    }
    return tensortype(f"{word}Tensor", (), facts | names)


FloatTensor = typed_class("Float")
DoubleTensor = typed_class("Double")
HalfTensor = typed_class("Half")
BFloat16Tensor = typed_class("BFloat16")
ByteTensor = typed_class("Byte")
CharTensor = typed_class("Char")
ShortTensor = typed_class("Short")
IntTensor = typed_class("Int")
LongTensor = typed_class("Long")
BoolTensor = typed_class("Bool")


def _type_name(dtype: DType) -> str:
    word = TYPE_WORDS.get(dtype) or dtype.name.capitalize().replace("Uint", "UInt")
    return f"{word}Tensor"


def _meaning_of(operation: str, kind: Any) -> tuple[Device, DType]:
    if isinstance(kind, tensortype):
        return kind._device, kind.dtype
    if kind is Tensor or kind == "torch.Tensor":
        return _core.default_device(), _core.default_dtype()
    if not isinstance(kind, str):
        raise TypeError(f"{operation}(): expected a tensor type or its name, not {kind!r}")
    for dtype in dtypes.BY_CODE:
        for prefix, device in (("torch", CPU), ("torch.cuda", Device("cuda"))):
            if kind.replace(".sparse.", ".") == f"{prefix}.{_type_name(dtype)}":
                return device, dtype
    raise ValueError(f"{operation}(): {kind!r} is not a tensor type")


def type_method(self: Tensor, dtype: Any = None, non_blocking: bool = False) -> Any:
    """The name of the tensor's type; or, given a type or a dtype, the tensor cast to it."""
    if dtype is None:
        place = "" if self.device is CPU else f"{self.device.type}."
        return f"torch.{place}{_type_name(self.dtype)}"
    if isinstance(dtype, DType):
        return self.to(dtype, non_blocking)
    device, dtype = _meaning_of("type", dtype)
    return self.to(self.device if device.type == self.device.type else device, dtype, non_blocking)


def typename(obj: object, /) -> str:
    """A tensor's type, such as "torch.FloatTensor", or any other object's qualified class name."""
    if isinstance(obj, Tensor):
        return obj.type()
    named = obj if hasattr(obj, "__qualname__") else type(obj)
    module = getattr(obj, "__module__", None)
    prefix = f"{module}." if module and module != "builtins" else ""
    return prefix + named.__qualname__


def set_default_tensor_type(t: Any, /) -> None:
    """Make a floating point tensor type, such as DoubleTensor, the default."""
    device, dtype = _meaning_of("set_default_tensor_type", t)
    if not dtype.is_floating_point:
        raise TypeError(f"set_default_tensor_type(): {t} is not a floating point type")
    set_default_device(device)
    set_default_dtype(dtype)
