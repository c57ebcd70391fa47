"""What libraries ask of PyTorch beyond tensors and training, by module under `torch`.

A query gets its true answer. What can only be imported is in _namespace/absent.py.
"""

from __future__ import annotations

import contextlib
import dataclasses
import sys
import typing
from collections.abc import Iterator
from types import SimpleNamespace
from typing import Any

from .. import _core, amp, cuda, overrides, utils
from .._base.devices import device as Device
from .._base.dtypes import dtype
from .._base.layouts import contiguous_format, layout
from .._base.sizes import Size
from .._dispatch.overrides import capturing, disabled
from .._ops.reductions.softmax import softmax_gradient
from .._tensor.construction import tensor
from ..autograd.grad_mode import no_grad
from . import _transforms


def _no(*args: Any) -> bool:
    """There is no such library, tracer or device, so the answer is False."""
    return False


def _eagerly(model: Any = None, *args: Any, **options: Any) -> Any:
    """The function or module itself, which runs eagerly. Without one, a decorator that does so."""
    return _eagerly if model is None or isinstance(model, bool) else model


def _hint(*args: Any, **kwargs: Any) -> None:
    """Advice that nothing here needs."""


def _accept(*args: Any, **kwargs: Any) -> Any:
    """Describes a function to a compiler, and so is a decorator that leaves it alone."""
    return lambda function: function


class _Region(contextlib.nullcontext[None], contextlib.ContextDecorator):
    """Gives a compiler other settings for a block."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__()


class _Key:
    """A layout or dtype that no tensor has. It serves in comparisons, and operators refuse it."""

    def __init__(self, name: str) -> None:
        self.name = name

    def __repr__(self) -> str:
        return f"torch.{self.name}"

    def __reduce__(self) -> str:
        return self.name


_Key.__module__ = "rushlight"


class _DispatchKeys(frozenset[str]):
    def __new__(cls, *keys: str) -> _DispatchKeys:
        return super().__new__(cls, keys)


@contextlib.contextmanager
def _without_keys(keys: frozenset[str]) -> Iterator[None]:
    """Of PyTorch's dispatch keys, only those of autocast are offered."""
    with contextlib.ExitStack() as stack:
        for kind in ("cpu", "cuda"):
            if f"Autocast{kind.upper()}" in keys:
                stack.enter_context(amp.autocast(kind, enabled=False))
        yield


def _parse_to(*args: Any, **kwargs: Any) -> tuple[Any, ...]:
    """The arguments of to(), as a device, a dtype, non_blocking and a memory format."""
    rest = [kwargs.pop("tensor"), *args] if "tensor" in kwargs else [*args]
    if rest and isinstance(rest[0], _core.Tensor):
        rest[:1] = rest[0].device, rest[0].dtype
    names = ["device", "dtype", "non_blocking"][bool(rest) and isinstance(rest[0], dtype) :]
    given = dict(zip(names, rest)) | kwargs
    if len(given) < len(rest) + len(kwargs) or not given.keys() <= _TO.keys():
        raise TypeError(f"to(): expected a device, a dtype and non_blocking, not {args or kwargs}")
    device, *others = (_TO | given).values()
    return (None if device is None else Device(device), *others)


def _shape_as_tensor(input: _core.Tensor) -> _core.Tensor:
    return tensor(input.shape, dtype=int, device="cpu")


def _description() -> str:
    """This build, as `python -m rushlight info` gives it."""
    from .._namespace.info import report

    return f"{report()}\n{'Build settings':16} USE_MKL=OFF, USE_MKLDNN=OFF, USE_OPENMP=OFF\n"


def _check(cond: Any, message: Any = None, error: type[Exception] = RuntimeError) -> None:
    """Raise unless `cond` holds."""
    if hasattr(type(cond), "take_as_true") and cond.value:  # it is being traced
        cond.take_as_true()
    elif not cond:
        raise error(message() if callable(message) else message or "a check failed")


def _assert(condition: Any, message: str) -> Any:
    """An `assert` that fx can record."""
    if not isinstance(condition, _core.Tensor) and hasattr(type(condition), "__torch_function__"):
        return overrides.handle_torch_function(_assert, (condition,), condition, message)
    return _check(condition, message, AssertionError)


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
_NO_DEVICE = {
    **dict.fromkeys(["is_available", "is_initialized"], _no),
    **dict.fromkeys(["empty_cache", "manual_seed", "manual_seed_all"], _hint),
    "device_count": lambda: 0,
}
_KEYS = ["jagged", "_mkldnn"]
_KEYS += [f"{sign}int{bits}" for sign in ("", "u") for bits in range(1, 8)]
_TO = {"device": None, "dtype": None, "non_blocking": False, "memory_format": None}
_FUSER_SETTINGS = """override_can_fuse_on_cpu override_can_fuse_on_gpu set_nvfuser_enabled
    set_nvfuser_guard_mode set_profiling_executor set_profiling_mode set_texpr_fuser_enabled"""
_TYPING = {name: getattr(typing, name) for name in ("Any", "Dict", "List", "Optional", "Tuple")}
_TYPING |= {f"BroadcastingList{count}": list for count in (1, 2, 3)}

ANSWERS: dict[str, dict[str, Any]] = {
    "": {
        **{name: _Key(name) for name in _KEYS},
        "get_device_module": _device_module,
        "legacy_contiguous_format": contiguous_format,
        "_softmax_backward_data": lambda grad, result, dim, dtype: softmax_gradient(
            grad, result, dim
        ).to(dtype),
        "_check": _check,
        "_check_index": lambda cond, message=None: _check(cond, message, IndexError),
        "_check_value": lambda cond, message=None: _check(cond, message, ValueError),
        "_check_type": lambda cond, message=None: _check(cond, message, TypeError),
        "_check_not_implemented": lambda cond, message=None: _check(
            cond, message, NotImplementedError
        ),
        "_check_with": lambda error, cond, message=None: _check(cond, message, error),
        "_check_tensor_all": lambda cond, message=None: _check(cond.all(), message),
        "_check_tensor_all_with": lambda error, cond, message=None: _check(
            cond.all(), message, error
        ),
        "_assert": _assert,
        "_assert_async": lambda cond, message=None: _check(cond, message),
        "_shape_as_tensor": _shape_as_tensor,
        "get_autocast_cpu_dtype": lambda: amp.autocast_mode.get_autocast_dtype("cpu"),
        "get_autocast_gpu_dtype": lambda: amp.autocast_mode.get_autocast_dtype("cuda"),
        "is_autocast_cpu_enabled": lambda: amp.autocast_mode.is_autocast_enabled("cpu"),
    },
    "__config__": {"show": _description, "parallel_info": _description},
    "_C": {
        **{f"_jit_{setting}": _hint for setting in _FUSER_SETTINGS.split()},
        **dict.fromkeys(["_jit_can_fuse_on_cpu", "_jit_can_fuse_on_gpu"], _no),
        "DispatchKey": SimpleNamespace(
            **{key: key for key in ("AutocastCPU", "AutocastCUDA", "AutocastXPU")}
        ),
        "DispatchKeySet": _DispatchKeys,
        "_ExcludeDispatchKeyGuard": _without_keys,
        "_TensorMeta": type(_core.Tensor),
        "_are_functorch_transforms_active": lambda: bool(_transforms.interpreters()),
        "_get_accelerator": lambda: Device("cuda" if cuda.is_available() else "cpu"),
        "_get_default_device": lambda: _core.default_device().type,
        "_get_privateuse1_backend_name": lambda: "privateuseone",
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
        "_infer_size": _core.broadcast_shapes,
        "has_lapack": True,
        "is_grad_enabled": lambda: _core.grad_enabled(),
        "_get_tracing_state": lambda: capturing() == "jit" or None,
        "_log_api_usage_once": _hint,
        "_set_math_sdp_allow_fp16_bf16_reduction": _hint,
    },
    "_C._functorch": {
        "TransformType": _transforms.TransformType,
        "get_interpreter_stack": _transforms.interpreters,
        "get_unwrapped": _transforms.unwrapped,
        "is_batchedtensor": _transforms.is_batch,
        "is_functorch_wrapped_tensor": _transforms.is_wrapped,
        "is_legacy_batchedtensor": lambda tensor: False,
    },
    "_C._nn": {"_parse_to": _parse_to},
    "_C._profiler": {"_ExperimentalConfig": lambda *, verbose=False: None},  # stacks always are
    "_dynamo": dict.fromkeys(
        ["graph_break", "mark_dynamic", "mark_static", "mark_static_address", "maybe_mark_dynamic"],
        _hint,
    ),
    "_dynamo.config": {"patch": _Region},
    "_dynamo.eval_frame": {"is_dynamo_supported": lambda: True},
    "_dynamo.utils": {"is_compile_supported": lambda device_type: device_type in ("cpu", "cuda")},
    "_inductor": {"cudagraph_mark_step_begin": _hint},
    "_inductor.config": {"patch": _Region},
    "_jit_internal": _TYPING | {"_copy_to_script_wrapper": _eagerly, "is_scripting": _no},
    "_prims_common": {
        "corresponding_complex_dtype": dtype.to_complex,
        "corresponding_real_dtype": dtype.to_real,
    },
    "backends.cpu": {
        "get_cpu_capability": lambda: _core.ISA.upper().replace("BASELINE", "DEFAULT")
    },
    "backends.cuda": {  # one kernel serves every call of attention
        **{f"enable_{kind}_sdp": _hint for kind in ("cudnn", "flash", "math", "mem_efficient")},
        "sdp_kernel": _Region,
    },
    "backends.mha": {"get_fastpath_enabled": _no, "set_fastpath_enabled": _hint},
    "backends.mkl": {"is_available": _no},
    "backends.mkldnn": {"enabled": False, "flags": _Region, "is_available": _no},
    "backends.openmp": {"is_available": _no},
    "backends.opt_einsum": {"enabled": False, "is_available": _no, "strategy": None},
    "cpu": {
        "is_available": lambda: True,
        "device_count": lambda: 1,
        "synchronize": lambda device=None: None,
    },
    "cuda.nvtx": dict.fromkeys(["mark", "range_pop", "range_push"], _hint) | {"range": _Region},
    "distributed.rpc": {"is_available": _no},
    "distributed.tensor": _PLACEMENTS,
    "distributed.tensor.placement_types": _PLACEMENTS,
    "jit.annotations": _TYPING,
    "mps": _NO_DEVICE,
    "mtia": _NO_DEVICE,
    "nn.attention.flex_attention": {"_DEFAULT_SPARSE_BLOCK_SIZE": 128},
    "onnx": {"register_custom_op_symbolic": _hint},
    "onnx.operators": {"shape_as_tensor": _shape_as_tensor},
    "onnx.symbolic_helper": {"parse_args": _accept},
    "types": {
        "Number": int | float | bool,
        "Device": Device | str | int | None,
        **{f"_{kind.__name__}": kind for kind in (bool, int, float, Device, dtype, layout)},
        "_size": Size,
    },
    "xpu": _NO_DEVICE,
}
# By module: the module that has some of its names here, and those, as "name" or "theirs=ours".
ELSEWHERE = {
    "": {"cuda": "Event Stream"},
    "_C._functions": {"autograd._node": "AccumulateGrad"},
    "_dynamo": {
        "compiler": """OptimizedModule allow_in_graph assume_constant_result disable explain
            is_compiling list_backends reset"""
    },
    "_dynamo.eval_frame": {"compiler": "OptimizedModule"},
    "_custom_ops": {"library": "get_ctx"},
    "_tensor_str": {
        "_tensor.printing": """PRINT_OPTS _add_suffixes=with_suffixes _str_intern=describe
            _tensor_str=contents set_printoptions"""
    },
    "autograd": {"overrides": "handle_torch_function has_torch_function is_tensor_like"},
    "autograd.gradcheck": {"autograd": "GradcheckError gradcheck gradgradcheck"},
    "cuda": {"cuda.memory": "reset_max_memory_allocated=reset_peak_memory_stats"},
    "utils.model_zoo": {"hub": "load_url=load_state_dict_from_url tqdm"},
}
