"""What libraries ask of PyTorch beyond tensors and training, by module under `torch`.

A query gets its true answer, and a request to compile gets the eager function back. What can only
be imported is in _namespace/absent.py.
"""

from __future__ import annotations

import contextlib
import dataclasses
import enum
import sys
import typing
from typing import Any

from .. import _core, cuda, overrides, utils
from .._base.devices import device as Device
from .._base.dtypes import dtype
from .._base.layouts import contiguous_format
from .._base.sizes import Size
from .._dispatch.overrides import disabled
from .._ops.reductions.softmax import softmax_gradient
from ..autograd.grad_mode import no_grad


def _no(*args: Any) -> bool:
    """There is no compiler, tracer or such device, so the answer is False."""
    return False


def _eagerly(model: Any = None, *args: Any, **options: Any) -> Any:
    """The function or module itself, which runs eagerly. Without one, a decorator that does so."""
    return _eagerly if model is None or isinstance(model, bool) else model


def _hint(*args: Any, **kwargs: Any) -> None:
    """Advice to a compiler, of which there is none."""


class _Region(contextlib.nullcontext[None], contextlib.ContextDecorator):
    """Picks among kernels for a block, where there is only one."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__()


def _check(cond: Any, message: Any = None, error: type[Exception] = RuntimeError) -> None:
    """Raise unless `cond` holds."""
    if not cond:
        raise error(message() if callable(message) else message or "a check failed")


def _device_module(device: Any = None) -> Any:
    """The module for a type of device, by default for the best that there is."""
    best = "cuda" if cuda.is_available() else "cpu"
    return getattr(sys.modules["rushlight"], Device(device or best).type)


@dataclasses.dataclass(frozen=True)
class Shard:
    dim: int


@dataclasses.dataclass(frozen=True)
class Replicate:
    pass


@dataclasses.dataclass(frozen=True)
class Partial:
    reduce_op: str = "sum"


_PLACEMENTS = {"Shard": Shard, "Replicate": Replicate, "Partial": Partial}
_COMPILER = {
    **dict.fromkeys(["is_compiling", "is_dynamo_compiling", "is_exporting"], _no),
    **dict.fromkeys(["allow_in_graph", "assume_constant_result", "compile", "disable"], _eagerly),
    **dict.fromkeys(
        [
            "reset",
            "mark_static_address",
            "mark_dynamic",
            "graph_break",
            "cudagraph_mark_step_begin",
        ],
        _hint,
    ),
}
_NO_DEVICE = {"is_available": _no, "is_initialized": _no, "device_count": lambda: 0}

ANSWERS: dict[str, dict[str, Any]] = {
    "": {
        "compile": _eagerly,
        "get_device_module": _device_module,
        "legacy_contiguous_format": contiguous_format,
        "sym_float": float,
        "sym_int": int,
        "sym_max": max,
        "sym_min": min,
        "_softmax_backward_data": lambda grad, result, dim, dtype: softmax_gradient(
            grad, result, dim
        ).to(dtype),
        "_check": _check,
        "_check_with": lambda error, cond, message=None: _check(cond, message, error),
        "_check_tensor_all": lambda cond, message=None: _check(cond.all(), message),
        "_check_tensor_all_with": lambda error, cond, message=None: _check(
            cond.all(), message, error
        ),
        "_assert": lambda cond, message: _check(cond, message, AssertionError),
    },
    "_C": {
        "_AutoDispatchBelowAutograd": no_grad,
        "DisableTorchFunction": overrides.DisableTorchFunction,
        "DisableTorchFunctionSubclass": overrides.DisableTorchFunctionSubclass,
        "_disabled_torch_function_impl": disabled,
        "_has_torch_function": overrides.has_torch_function,
        "_has_torch_function_unary": overrides.has_torch_function_unary,
        "_has_torch_function_variadic": overrides.has_torch_function_variadic,
        "_is_torch_function_enabled": _core.overrides_enabled,
        "_is_torch_function_mode_enabled": overrides._is_torch_function_mode_enabled,
        "_len_torch_function_stack": lambda: len(overrides._get_current_function_mode_stack()),
        "_len_torch_dispatch_stack": lambda: len(
            utils._python_dispatch._get_current_dispatch_mode_stack()
        ),
        "_get_tracing_state": lambda: None,
        "_log_api_usage_once": _hint,
    },
    "_C._profiler": {"_ExperimentalConfig": lambda *, verbose=False: None},  # stacks always are
    "_dynamo": _COMPILER,
    "compiler": _COMPILER,
    "cpu": {
        "is_available": lambda: True,
        "device_count": lambda: 1,
        "synchronize": lambda device=None: None,
    },
    "distributed.tensor": _PLACEMENTS,
    "distributed.tensor.placement_types": _PLACEMENTS,
    "fx": {"wrap": lambda target: target},
    "jit": {
        **dict.fromkeys(["is_scripting", "is_tracing"], _no),
        **dict.fromkeys(
            ["script", "script_if_tracing", "export", "ignore", "unused", "interface"], _eagerly
        ),
        "annotate": lambda kind, value: value,
        "Final": typing.Final,
        "TracerWarning": type("TracerWarning", (Warning,), {}),
    },
    "mps": _NO_DEVICE,
    "mtia": _NO_DEVICE,
    "nn.attention": {
        "SDPBackend": enum.Enum(
            "SDPBackend", "MATH FLASH_ATTENTION EFFICIENT_ATTENTION CUDNN_ATTENTION"
        ),
        "sdpa_kernel": _Region,
    },
    "nn.attention.flex_attention": {"_DEFAULT_SPARSE_BLOCK_SIZE": 128},
    "onnx": {"is_in_onnx_export": _no},
    "types": {
        "Number": int | float | bool,
        "Device": Device | str | int | None,
        "_dtype": dtype,
        "_size": Size,
    },
    "xpu": _NO_DEVICE,
}
