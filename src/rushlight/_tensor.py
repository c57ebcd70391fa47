"""Tensor's methods that are not operators: Python's protocols, conversions and autograd."""

from __future__ import annotations

from . import _core, _dtypes, _layout, _typed
from ._checks import warn
from ._core import Tensor
from ._device import CPU, META, device_named
from ._device import device as Device
from ._dtypes import dtype as DType
from ._numpy import from_any_array, to_numpy
from ._overrides import keep_subclass
from .autograd import _engine, _hooks
from .ops.memory import convert

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Any


def _only_element(self: Tensor, conversion: str) -> Any:
    if self.numel() != 1:
        raise ValueError(
            f"{conversion}(): only one-element tensors convert to Python numbers, but the shape is "
            f"{list(self.shape)}"
        )
    return self.item()


def _only_real_element(self: Tensor, conversion: str) -> Any:
    number = _only_element(self, conversion)
    if type(number) is complex:
        _core.check_fits(number, _dtypes.float64)
        return number.real
    return number


def _assignable(part: Any) -> property:
    """A property that gives a view, made to fill that view when it is assigned to."""

    def assign(self: Tensor, value: Any) -> None:
        part.fget(self)[...] = value

    return part.setter(assign)


class TensorMethods:
    """Copied onto Tensor below: there is one Tensor class, and it is native."""

    __array_priority__ = 1000  # so that `array * tensor` asks the tensor
    __torch_function__: Any = classmethod(keep_subclass)

    # ---- Facts ----

    def is_complex(self: Tensor) -> bool:
        """Whether the elements are complex."""
        return self.dtype.is_complex

    def is_floating_point(self: Tensor) -> bool:
        """Whether the elements are real floating point numbers."""
        return self.dtype.is_floating_point

    def is_signed(self: Tensor) -> bool:
        """Whether the elements can be negative."""
        return self.dtype.is_signed

    def element_size(self: Tensor) -> int:
        """The bytes in one element."""
        return self.dtype.itemsize

    def nelement(self: Tensor) -> int:
        """The number of elements."""
        return self.numel()

    def ndimension(self: Tensor) -> int:
        """The number of dims."""
        return self.ndim

    def is_pinned(self: Tensor) -> bool:
        """Whether the memory is page-locked, so that a GPU can copy it in the background."""
        from .cuda._transfers import is_pinned

        return is_pinned(self)

    def is_shared(self: Tensor) -> bool:
        """Whether other processes can share the memory."""
        return self.untyped_storage().is_shared()

    def share_memory_(self: Tensor) -> Tensor:
        """Move the storage to memory that processes can share, and that cannot be resized."""
        self.untyped_storage().share_memory_()
        return self

    def get_device(self: Tensor) -> int:
        """The index of the accelerator that holds the tensor, or -1."""
        return -1 if self.device.index is None else self.device.index

    @property
    def itemsize(self: Tensor) -> int:
        """The bytes in one element."""
        return self.dtype.itemsize

    @property
    def nbytes(self: Tensor) -> int:
        """The bytes in all the elements."""
        return self.numel() * self.dtype.itemsize

    @property
    def layout(self: Tensor) -> _layout.layout:
        """Always torch.strided."""
        return _layout.strided

    @property
    def is_cpu(self: Tensor) -> bool:
        """Whether the elements are in the host's memory."""
        return self.device is CPU

    @property
    def is_meta(self: Tensor) -> bool:
        """Whether the tensor has a shape and no data."""
        return self.device is META

    @property
    def is_cuda(self: Tensor) -> bool:
        """Whether the elements are on a GPU."""
        return self.device.type == "cuda"

    real, imag = _assignable(Tensor.real), _assignable(Tensor.imag)

    # The layouts and devices that no tensor has.
    is_sparse = is_sparse_csr = is_nested = is_quantized = is_mkldnn = False
    is_mps = is_xpu = is_xla = is_ipu = is_mtia = False

    # ---- Conversions ----

    def to_dense(self: Tensor, dtype: DType | None = None) -> Tensor:
        """The tensor itself, cast to `dtype`: every tensor is dense."""
        return self.to(dtype=dtype)

    def pin_memory(self: Tensor) -> Tensor:
        """The tensor in page-locked memory, which needs a GPU."""
        from .cuda._transfers import pinned

        return self if self.is_pinned() else pinned(self)

    def record_stream(self: Tensor, stream: Any) -> None:
        """Say that another stream uses the memory. Freeing it then waits for that stream."""
        from .cuda.streams import record_stream

        record_stream(self, stream)

    def to(
        self: Tensor,
        *args: Any,
        device: Any = None,
        dtype: DType | None = None,
        non_blocking: bool = False,
        copy: bool = False,
        memory_format: _layout.memory_format | None = None,
    ) -> Tensor:
        """The tensor on a device, with a dtype, or like another tensor."""
        if len(args) == 1 and dtype is device is None:  # nearly every call, and parsing is dear
            target = device_named(args[0]) if type(args[0]) is str else args[0]
            if type(target) is DType:
                return convert(self, None, target, copy, memory_format, non_blocking)
            if type(target) is type(CPU):
                return convert(self, target, None, copy, memory_format, non_blocking)
        rest = list(args)
        if rest and isinstance(rest[0], Tensor):
            rest[:1] = rest[0].device, rest[0].dtype
        if rest and device is None and not isinstance(rest[0], (DType, type)):
            device = rest.pop(0)
        if rest and dtype is None and not isinstance(rest[0], bool):
            dtype = rest.pop(0)
        if len(rest) > 2 or not all(isinstance(flag, bool) for flag in rest):
            raise TypeError(f"to(): expected a device, a dtype, non_blocking and copy, not {args}")
        non_blocking, copy = (*rest, *(non_blocking, copy)[len(rest) :])
        return convert(self, device, dtype, copy, memory_format, non_blocking)

    def cuda(
        self: Tensor, device: Any = None, non_blocking: bool = False, memory_format: Any = None
    ) -> Tensor:
        """The tensor on a GPU."""
        device = Device((self.device if self.is_cuda else "cuda") if device is None else device)
        if device.type != "cuda":
            raise RuntimeError(f"cuda(): '{device}' is not a cuda device")
        return convert(self, device, None, False, memory_format, non_blocking)

    @staticmethod
    def _make_subclass(cls: type[Tensor], data: Tensor, require_grad: bool = False) -> Tensor:
        return _core.as_subclass(data.detach(), cls).requires_grad_(require_grad)

    def as_subclass(self: Tensor, cls: type[Tensor]) -> Tensor:
        """The same data and history as an instance of `cls`."""
        return _core.as_subclass(self[...] if self.requires_grad else self, cls)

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

    @property
    def __cuda_array_interface__(self: Tensor) -> dict[str, Any]:
        from .utils.dlpack import cuda_array_interface

        return cuda_array_interface(self)

    def __dlpack__(
        self: Tensor,
        *,
        stream: Any = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> Any:
        from .utils.dlpack import export

        return export(self, stream, max_version, dl_device, copy)

    def __dlpack_device__(self: Tensor) -> tuple[int, int]:
        from .utils.dlpack import place_of

        return place_of(self)

    # ---- Python's protocols ----

    def __hash__(self: Tensor) -> int:
        return id(self)

    def __bool__(self: Tensor) -> bool:
        if self.numel() != 1:
            amount = "more than one value" if self.numel() else "no values"
            raise RuntimeError(f"Boolean value of Tensor with {amount} is ambiguous")
        return bool(self.item())

    def __int__(self: Tensor) -> int:
        return int(_only_real_element(self, "int"))

    def __float__(self: Tensor) -> float:
        return float(_only_real_element(self, "float"))

    def __complex__(self: Tensor) -> complex:
        return complex(_only_element(self, "complex"))

    def __index__(self: Tensor) -> int:
        if self.numel() != 1 or self.dtype.is_floating_point or self.dtype.is_complex:
            raise TypeError("only integer tensors of a single element can be converted to an index")
        return int(self.item())

    def __iter__(self: Tensor) -> Iterator[Tensor]:
        if self.ndim == 0:
            raise TypeError("iteration over a 0-d tensor")
        return iter(self.unbind())

    def __contains__(self: Tensor, element: object) -> bool:
        matches = self == element
        if not isinstance(matches, Tensor):
            raise RuntimeError(f"`in` needs a tensor or a number, not {type(element).__name__}")
        return bool(matches.any())

    def __repr__(self: Tensor) -> str:
        from ._printing import describe

        return describe(self)

    def __format__(self: Tensor, spec: str) -> str:
        if self.ndim == 0 and not self.is_meta and type(self) is Tensor:
            return format(self.item(), spec)
        return object.__format__(self, spec)

    def __reversed__(self: Tensor) -> Tensor:
        return self.flip(0) if self.ndim else self

    def __reduce_ex__(self: Tensor, protocol: Any) -> tuple[Any, ...]:
        from ._utils import reduce_tensor

        return reduce_tensor(self)

    def __deepcopy__(self: Tensor, memo: dict[int, Any]) -> Tensor:
        from ._utils import copy_deeply

        return copy_deeply(self, memo)

    # ---- Autograd ----

    def backward(
        self: Tensor,
        gradient: Tensor | None = None,
        retain_graph: bool | None = None,
        create_graph: bool = False,
        inputs: Any = None,
    ) -> None:
        """Add this tensor's gradient into the `.grad` of the leaves that it was computed from."""
        _engine.backward(self, gradient, retain_graph, create_graph, None, inputs)

    def requires_grad_(self: Tensor, requires_grad: bool = True) -> Tensor:
        """Set whether operators on this leaf are recorded."""
        self.requires_grad = requires_grad
        return self

    def detach_(self: Tensor) -> Tensor:
        """Cut the tensor from its history, making it a leaf."""
        if self._base is not None:
            raise RuntimeError("detach_(): a view cannot be detached in place; use detach()")
        _core.set_history(self, None, 0)
        return self.requires_grad_(False)

    @property
    def grad_dtype(self: Tensor) -> DType:
        """The dtype of a leaf's gradient, which is always the leaf's own."""
        if not self.is_leaf:
            raise RuntimeError("grad_dtype: only a leaf has one")
        return self.dtype

    @grad_dtype.setter
    def grad_dtype(self: Tensor, dtype: DType | None) -> None:
        if dtype is not self.grad_dtype:
            raise NotImplementedError(f"grad_dtype: {dtype} differs from the leaf's {self.dtype}")

    @property
    def volatile(self: Tensor) -> bool:
        """Early PyTorch's flag for inference, which is always False."""
        warn(_engine.NOT_VOLATILE)
        return False

    @volatile.setter
    def volatile(self: Tensor, value: bool) -> None:
        warn(_engine.NOT_VOLATILE)

    @property
    def _grad_fn(self: Tensor) -> Any:
        return self.grad_fn

    @_grad_fn.setter
    def _grad_fn(self: Tensor, node: None) -> None:
        if node is not None:
            raise RuntimeError(f"_grad_fn: it can be set only to None, not to {node!r}")
        self.detach_()

    _grad = Tensor.grad
    _backward_hooks = _hooks.table_property("on_gradient")
    _post_accumulate_grad_hooks = _hooks.table_property("after_accumulating")
    register_hook = _hooks.register_hook
    register_post_accumulate_grad_hook = _hooks.register_post_accumulate_grad_hook
    retain_grad = _hooks.retain_grad
    retains_grad = property(_hooks.retains_grad)

    def __rdiv__(self: Tensor, other: Any) -> Tensor:
        return self.reciprocal() * other

    __div__, __idiv__ = Tensor.__truediv__, Tensor.__itruediv__
    numpy = to_numpy
    new = _typed.new
    type = _typed.type_method


def add_methods(methods: type, target: type = Tensor) -> None:
    for name, member in vars(methods).items():
        if name not in ("__module__", "__doc__", "__dict__", "__weakref__", "__annotations__"):
            setattr(target, name, member)


def is_tensor(obj: object, /) -> bool:
    """Whether `obj` is a Tensor."""
    return isinstance(obj, Tensor)


add_methods(TensorMethods)
