"""The __torch_dispatch__ protocol: the layer under modes, and the one that serves subclasses."""

from __future__ import annotations

from typing import Any

from .. import _core
from .._base.devices import META, resolve
from .._base.devices import device as Device
from .._base.layouts import strided, strides_in
from .._base.settings import changed
from .._core import Op, Tensor
from .._dispatch.layers import Layer, payload_of
from .._formulas.flags import OPAQUE, Kind
from ._declared import aten
from ._lowering import lower
from ._overloads import OpOverload
from ._schemas import tensors_in

# The graph gets its node around the layer, and autocast has had its turn.
_BELOW_AUTOGRAD = changed((_core.grad_enabled, False), (_core.casts, None))


class AtenLayer(Layer):
    """Subclasses define handle(), which is given each leaf as an overload under `ops`."""

    def handle(self, func: OpOverload, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        raise NotImplementedError

    def call(self, op: Op, arguments: tuple[Any, ...]) -> Any:
        declaration = op.declaration
        if declaration.kind < Kind.COMPOSITE:
            with _BELOW_AUTOGRAD:
                result = lower(op, arguments, self.handle)
            if declaration.kind != Kind.VIEW:
                return _core.without_private_bases(result)
            return tuple(result) if isinstance(result, list) else result
        if declaration.key == "Tensor.item":
            return self.handle(aten._local_scalar_dense.default, *arguments)
        if (custom := getattr(declaration, "overload", None)) is None:
            return NotImplemented
        with _BELOW_AUTOGRAD:
            return self.handle(custom, *arguments)


def dispatching_types(args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[type, ...]:
    """The classes of the arguments that define __torch_dispatch__, each before its parents."""
    found: list[type] = []
    for tensor in tensors_in([*args, *kwargs.values()]):
        if _SUBCLASSES.owns(tensor) and (cls := payload_of(tensor)[0]) not in found:
            parents = (i for i, known in enumerate(found) if issubclass(cls, known))
            found.insert(next(parents, len(found)), cls)
    return tuple(found)


def restored(value: Any) -> Any:
    """The call path makes plain aliases of a wrapper, which here get its class and attributes."""
    if isinstance(value, (tuple, list)):
        return getattr(value, "_make", type(value))(map(restored, value))
    if isinstance(value, dict):
        return {key: restored(item) for key, item in value.items()}
    if not _SUBCLASSES.owns(value):
        return value
    cls, attributes = payload_of(value)
    if type(value) is not cls or vars(value) is not attributes:
        value = _core.as_subclass(value, cls)
        value.__dict__ = attributes
    return value


class _Subclasses(AtenLayer):
    """A wrapper's payload is its class and its __dict__."""

    def handle(self, func: OpOverload, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        if not (types := dispatching_types(args, kwargs)):
            return func(*args, **kwargs)
        args, kwargs = restored((args, kwargs))
        for cls in types:
            result = cls.__torch_dispatch__(func, types, args, kwargs)  # type: ignore[attr-defined]
            if result is not NotImplemented:
                return result
        names = [cls.__name__ for cls in types]
        raise TypeError(f"{func}: no __torch_dispatch__ among {names} handles it")

    def call(self, op: Op, arguments: tuple[Any, ...]) -> Any:
        if op.key == "Tensor.tolist":
            tensor = arguments[0][0].detach()
            return [row.tolist() for row in tensor] if tensor.ndim else tensor.item()
        if op.key == "Tensor.data_ptr":
            return 0
        result = super().call(op, arguments)
        if result is NotImplemented and op.declaration.forms & OPAQUE:
            raise RuntimeError(f"{op.__name__}(): a wrapper subclass has no bytes of its own")
        if op.declaration.kind != Kind.VIEW or not self.owns(arguments[0]):
            return result
        # Autograd follows a write through a view only if it knows that they share their memory.
        places = op.run((_core.unwrap(arguments[0])[2], *arguments[1:]))
        if isinstance(result, tuple):
            return tuple(map(self._placed, result, places))
        return self._placed(result, places)

    def _placed(self, view: Any, place: Tensor) -> Any:
        if not self.owns(view) or (view.shape, view.dtype) != (place.shape, place.dtype):
            return view
        return restored(self.wrap(payload_of(view), place, view.device))


_SUBCLASSES = _Subclasses()


def make_wrapper_subclass(
    cls: type[Tensor],
    size: Any,
    strides: Any = None,
    storage_offset: int | None = None,
    memory_format: Any = None,
    dtype: Any = None,
    layout: Any = strided,
    device: Any = None,
    pin_memory: bool = False,
    requires_grad: bool = False,
    **options: Any,
) -> Tensor:
    """An instance of `cls` with a shape and no bytes, whose calls go to its __torch_dispatch__."""
    if not (
        isinstance(cls, type) and issubclass(cls, Tensor) and hasattr(cls, "__torch_dispatch__")
    ):
        raise TypeError(f"_make_wrapper_subclass(): {cls!r} must define __torch_dispatch__")
    slots = any(vars(parent).get("__slots__") for parent in cls.__mro__)
    options |= {
        "pin_memory": pin_memory,
        "layout": layout not in (None, strided),
        "__slots__": slots,
    }
    for name in filter(options.get, options):
        raise NotImplementedError(f"_make_wrapper_subclass(): {name!r} is not implemented")
    with changed((_core.layers, None), (_core.function_modes, None)):
        strides = strides_in(memory_format, size) if strides is None else strides
        like = _core.new_empty((0,), dtype or _core.default_dtype(), META)
        span = (
            (storage_offset or 0) + 1 + sum(max(n - 1, 0) * s for n, s in zip(size, strides or ()))
        )
        like = (
            like.new_empty(size)
            if strides is None
            else like.new_empty(span).as_strided(size, strides, storage_offset or 0)
        )
        where = _core.default_device() if device is None else resolve(Device(device))
        wrapper = restored(_SUBCLASSES.wrap((cls, {}), like, where))
        with changed((_core.overrides_enabled, False)):
            return wrapper.requires_grad_() if requires_grad else wrapper
