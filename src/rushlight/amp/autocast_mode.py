"""Running products in 16 bits, and what needs the range in float32.

The call path looks each operator up in the thread's table of casts (csrc/dispatch/op.cpp).
"""

from __future__ import annotations

import functools
import threading
from collections.abc import Callable
from typing import Any, NamedTuple, Self

from .. import _core
from .._base.checks import warn
from .._base.dtypes import bfloat16, float16, float32, float64
from .._core import Tensor
from .._dispatch.annotations import DType
from ._policies import FULL, LOW, POLICIES, WIDEST

Function = Callable[..., Any]


class Settings(NamedTuple):
    enabled: frozenset[str] = frozenset()  # device types
    dtypes: tuple[DType, DType] = (bfloat16, float16)  # on the CPU, and on GPUs
    caches: bool = True
    is_in_block: bool = False

    def switched(self, kind: str, is_on: bool) -> Settings:
        return self._replace(enabled=self.enabled | {kind} if is_on else self.enabled - {kind})

    def lowering_to(self, kind: str, dtype: DType) -> Settings:
        on_cpu, on_gpu = self.dtypes
        return self._replace(dtypes=(on_cpu, dtype) if kind == "cuda" else (dtype, on_gpu))


class _Thread(threading.local):
    def __init__(self) -> None:
        self.settings = Settings()
        self.weights: dict[tuple[Any, ...], tuple[object, Tensor]] = {}


_thread = _Thread()


def _lowered(tensor: Tensor, dtype: DType) -> Tensor:
    """The graph holds one copy of a weight, however often a block uses it.

    That copy is filled at each use, since a write through `.data` or NumPy leaves no trace.
    """
    is_weight = tensor.requires_grad and tensor.is_leaf and tensor.dtype is not dtype
    settings = _thread.settings
    if not (is_weight and settings.caches and settings.is_in_block and _core.grad_enabled()):
        return tensor.to(dtype)
    key, form = (tensor, dtype), (tensor._version, tensor.shape, tensor.device)
    if (known := _thread.weights.get(key)) and known[0] == form:
        return known[1].data.copy_(tensor)
    _thread.weights[key] = form, (lowered := tensor.to(dtype))
    return lowered


def _is_castable(tensor: Tensor) -> bool:
    return tensor.is_floating_point() and tensor.dtype is not float64


def _cast(name: str, tensor: Tensor, arguments: tuple[Any, ...]) -> Tensor:
    """One of the `arguments` of the operator `name`, as it is to be passed."""
    kind = tensor.device.type
    if kind not in _thread.settings.enabled or not _is_castable(tensor):
        return tensor
    policy = POLICIES[kind].get(name)
    if policy is LOW:
        return _lowered(tensor, get_autocast_dtype(kind))
    has_float32 = any(isinstance(other, Tensor) and other.dtype is float32 for other in arguments)
    return tensor.to(float32) if policy is FULL or (policy is WIDEST and has_float32) else tensor


@functools.cache
def _casts(enabled: frozenset[str]) -> dict[str, Function] | None:
    return {
        name: functools.partial(_cast, name) for kind in enabled for name in POLICIES[kind]
    } or None


def _apply(settings: Settings) -> Settings:
    """Returns the old ones, as the settings of _core do."""
    old, _thread.settings = _thread.settings, settings
    _core.casts(_casts(settings.enabled))
    if not settings.is_in_block:
        clear_autocast_cache()
    return old


def is_autocast_available(device_type: str) -> bool:
    """Whether autocast knows this type of device."""
    return device_type in POLICIES


def _checked(device_type: str) -> str:
    if not isinstance(device_type, str) or device_type.partition(":")[0] not in POLICIES:
        raise RuntimeError(f"autocast takes the device type 'cpu' or 'cuda', not {device_type!r}")
    return device_type.partition(":")[0]


def is_autocast_enabled(device_type: str = "cuda") -> bool:
    """Whether this thread casts on a type of device."""
    return device_type in _thread.settings.enabled


def get_autocast_dtype(device_type: str) -> DType:
    """The lower precision on a type of device."""
    return _thread.settings.dtypes[_checked(device_type) == "cuda"]


def set_autocast_enabled(device_type: str, enabled: bool) -> None:
    """Turn casting on or off for this thread, outside any block."""
    _apply(_thread.settings.switched(_checked(device_type), enabled))


def set_autocast_dtype(device_type: str, dtype: DType) -> None:
    """Choose the lower precision on a type of device."""
    _apply(_thread.settings.lowering_to(_checked(device_type), dtype))


def is_autocast_cache_enabled() -> bool:
    """Whether the uses of a weight in a block share one cast copy."""
    return _thread.settings.caches


def clear_autocast_cache() -> None:
    """Forget the weights that were cast."""
    _thread.weights.clear()


class _Block(_core.Switch):
    """Puts settings in force, as a context or as a decorator."""

    def _inside(self) -> Settings:
        raise NotImplementedError

    @property
    def _changes(self) -> Any:  # type: ignore[override]
        return ((_apply, self._inside()._replace(is_in_block=True)),)

    def __enter__(self) -> Self:  # type: ignore[override]
        super().__enter__()
        return self

    def __call__(self, function: Function) -> Function:
        @functools.wraps(function)
        def within(*args: Any, **kwargs: Any) -> Any:
            with self:
                return function(*args, **kwargs)

        return within


class as_now(_Block):
    """The present settings, for work that runs later."""

    def __init__(self) -> None:
        self._settings = _thread.settings

    def _inside(self) -> Settings:
        return self._settings


class autocast(_Block):
    """Within it, products and convolutions run in `dtype`, and losses in float32.

    By default that is bfloat16 on the CPU and float16 on a GPU. Call backward() outside.
    """

    def __init__(
        self,
        device_type: str,
        dtype: DType | None = None,
        enabled: bool = True,
        cache_enabled: bool | None = None,
    ) -> None:
        self.device = _checked(device_type)
        self.fast_dtype = dtype or get_autocast_dtype(device_type)
        if enabled and self.device == "cuda" and not _has_gpu():
            warn("autocast is off, because CUDA is not available")
            enabled = False
        usable = (float16, bfloat16, float32) if self.device == "cuda" else (float16, bfloat16)
        if enabled and self.fast_dtype not in usable:
            warn(f"autocast is off, because it cannot run in {dtype}")
            enabled = False
        self._enabled = enabled
        self._caches = is_autocast_cache_enabled() if cache_enabled is None else cache_enabled

    def _inside(self) -> Settings:
        settings = _thread.settings._replace(caches=self._caches)
        return settings.lowering_to(self.device, self.fast_dtype).switched(
            self.device, self._enabled
        )


def _has_gpu() -> bool:
    from ..cuda import is_available

    return is_available()


def cast_all(value: Any, device_type: str, dtype: DType) -> Any:
    if isinstance(value, dict):
        return {key: cast_all(item, device_type, dtype) for key, item in value.items()}
    if type(value) in (list, tuple):
        return type(value)(cast_all(item, device_type, dtype) for item in value)
    is_float = isinstance(value, Tensor) and _is_castable(value)
    return value.to(dtype) if is_float and value.device.type == device_type else value


def custom_fwd(
    fwd: Function | None = None, *, device_type: str, cast_inputs: DType | None = None
) -> Function:
    """For a Function's forward(). Under autocast, it runs wholly in any `cast_inputs`."""
    if fwd is None:
        return functools.partial(custom_fwd, device_type=device_type, cast_inputs=cast_inputs)

    @functools.wraps(fwd)
    def forward(ctx: Any, *args: Any, **kwargs: Any) -> Any:
        is_on = is_autocast_enabled(device_type)
        if is_on and cast_inputs:
            args, kwargs = cast_all((args, kwargs), device_type, cast_inputs)
        ctx._autocast = autocast(device_type, enabled=is_on and not cast_inputs)
        return ctx._autocast(fwd)(ctx, *args, **kwargs)

    return forward


def custom_bwd(bwd: Function | None = None, *, device_type: str) -> Function:
    """For a Function's backward(), which then runs under autocast as its forward() did."""
    if bwd is None:
        return functools.partial(custom_bwd, device_type=_checked(device_type))
    return functools.wraps(bwd)(lambda ctx, *grads: ctx._autocast(bwd)(ctx, *grads))
