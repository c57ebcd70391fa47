"""The names under which pickles and checkpoints know classes and functions.

A stored name never depends on a private file. publish() gives what such a file defines to the
public module that exports it, and the table below holds every name that differs from that.
"""

from __future__ import annotations

import sys

from . import late

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable
    from importlib.machinery import ModuleSpec
    from types import ModuleType
    from typing import Any

    Name = tuple[str, str]  # a module, and a qualified name in it
    Rows = tuple[tuple[str, str, str], ...]

# A row is a stored module, the module that has its names here, and those names. Modules are given
# without the package's name. "old=new" is a name that differs too, and "*" is any ending.

# What PyTorch calls them. Checkpoints are written with these.
BOTH_WAYS: Rows = (
    ("", "amp.autocast_mode", "clear_autocast_cache get_autocast_dtype is_autocast_cache_enabled"),
    ("", "amp.autocast_mode", "is_autocast_enabled set_autocast_dtype set_autocast_enabled"),
    ("", "autograd.grad_mode", "is_grad_enabled is_inference_mode_enabled"),
    ("", "serialization", "from_file"),
    ("", "storage", "is_storage"),
    ("_C", "", "Generator"),
    ("_tensor", "_utils", "_rebuild_from_type_v2"),
    ("autograd.anomaly_mode", "autograd", "detect_anomaly set_detect_anomaly"),
    ("autograd.profiler_util", "autograd.profiler", "FunctionEventAvg"),
    ("autograd.variable", "autograd", "Variable"),
    ("cuda", "cuda", "StreamContext current_stream default_stream set_stream stream synchronize"),
    ("cuda.amp.autocast_mode", "cuda.amp", "autocast"),
    ("cuda.amp.grad_scaler", "cuda.amp", "GradScaler"),
    ("distributed.tensor.placement_types", "compat._answers", "Partial Replicate Shard"),
    ("nn.modules.linear_cross_entropy_options", "nn", "LinearCrossEntropyOptions"),
    ("nn.utils", "nn.utils", "clip_grads_with_norm_ get_total_norm"),
    ("optim", "optim", "Muon"),
    ("optim.adadelta", "optim", "Adadelta"),
    ("optim.adagrad", "optim", "Adagrad"),
    ("optim.adamax", "optim", "Adamax"),
    ("optim.adamw", "optim", "AdamW"),
    ("optim.asgd", "optim", "ASGD"),
    ("optim.nadam", "optim", "NAdam"),
    ("optim.radam", "optim", "RAdam"),
    ("optim.rmsprop", "optim", "RMSprop"),
    ("optim.rprop", "optim", "Rprop"),
    ("optim.sparse_adam", "optim", "SparseAdam"),
    ("serialization", "_utils", "_get_layout"),
    ("storage", "", "UntypedStorage"),
    ("torch_version", "compat", "TorchVersion"),
    ("utils.data._utils.collate", "utils.data", "default_collate default_convert"),
    ("utils.data._utils.worker", "utils.data", "WorkerInfo get_worker_info"),
)
# PyTorch writes these, and also reads the names that they have here.
PYTORCH_ALONE: Rows = (
    ("_C", "", "TensorBase=Tensor _TensorBase=Tensor _VariableFunctionsClass="),
    ("_C", "linalg", "_LinAlgError=LinAlgError"),
    ("_C._fft", "fft", "fft_*"),
    ("_C._linalg", "linalg", "linalg_*"),
    ("_C._nn", "nn.functional", "log_sigmoid=logsigmoid *"),
    ("_C._special", "special", "special_*"),
    ("cuda", "", "BFloat16Storage BoolStorage ByteStorage CharStorage DoubleStorage"),
    ("cuda", "", "FloatStorage HalfStorage IntStorage LongStorage ShortStorage"),
    ("distributed.distributed_c10d", "distributed", "*"),
    ("functional", "", "*"),
    ("nn.backends.thnn", "_utils", "_get_thnn_function_backend"),
    ("nn.functional", "nn.functional", "_threshold=threshold"),
    ("storage", "serialization", "_load_from_bytes"),
)
# Files of this package that stored data names. A row keeps its names loading, by plain pickle too,
# when the file is gone. Where its second module is private, change that when the file moves.
OWN_FILES: Rows = (
    ("_device", "", "get_default_device set_default_device"),
    ("_dtypes", "", "can_cast"),
    ("_limits", "", "finfo iinfo"),
    ("_numpy", "", "from_numpy to_numpy=Tensor.numpy"),
    ("_overrides", "overrides", "handle_torch_function has_torch_function"),
    ("_printing", "", "set_printoptions"),
    ("_removed", "", "btrifact btrisolve eig gels gesv ifft irfft potrf potri potrs rfft symeig"),
    (
        "_settings",
        "",
        """are_deterministic_algorithms_enabled get_default_dtype get_deterministic_debug_mode
        get_float32_matmul_precision get_num_interop_threads get_num_threads
        is_deterministic_algorithms_warn_only_enabled is_warn_always_enabled
        set_default_dtype set_deterministic_debug_mode set_float32_matmul_precision
        set_flush_denormal set_num_interop_threads set_num_threads set_warn_always
        use_deterministic_algorithms""",
    ),
    ("_tensor", "", "TensorMethods=Tensor is_tensor"),
    ("_typed", "", "new=Tensor.new set_default_tensor_type type_method=Tensor.type typename"),
    ("_utils", "_utils", "*"),
    ("autograd._anomaly", "", "is_anomaly_check_nan_enabled is_anomaly_enabled"),
    ("autograd._anomaly", "autograd", "detect_anomaly set_detect_anomaly"),
    ("autograd._engine", "autograd", "backward grad"),
    ("autograd._gradcheck", "autograd", "GradcheckError gradcheck gradgradcheck"),
    (
        "autograd._hooks",
        "",
        """register_hook=Tensor.register_hook retain_grad=Tensor.retain_grad
        register_post_accumulate_grad_hook=Tensor.register_post_accumulate_grad_hook""",
    ),
    ("autograd._hooks", "utils.hooks", "RemovableHandle"),
    ("autograd._saved", "autograd.graph", "saved_tensors_hooks"),
    ("compat._answers", "compat._answers", "Partial Replicate Shard"),
    ("compat._version", "compat", "TorchVersion"),
    (
        "cuda._devices",
        "cuda",
        """current_device device device_count device_of get_device_capability get_device_name
        get_device_properties init is_available is_bf16_supported is_current_stream_capturing
        is_initialized set_device""",
    ),
    (
        "distributed._collectives",
        "distributed",
        """P2POp all_gather all_gather_into_tensor all_reduce all_to_all all_to_all_single
        barrier batch_isend_irecv broadcast gather irecv isend recv reduce reduce_scatter
        reduce_scatter_tensor scatter send""",
    ),
    (
        "distributed._groups",
        "distributed",
        """Backend GroupMember ProcessGroup destroy_process_group get_backend get_global_rank
        get_group_rank get_process_group_ranks get_rank get_world_size init_process_group
        is_available is_initialized is_torchelastic_launched new_group""",
    ),
    (
        "distributed._objects",
        "distributed",
        """all_gather_object broadcast_object_list gather_object recv_object_list
        scatter_object_list send_object_list""",
    ),
    ("distributed._work", "distributed", "DistError ReduceOp Work"),
    ("nn.functional._classification", "nn", "LinearCrossEntropyOptions"),
    ("nn.functional._multihead", "nn.functional", "multi_head_attention_forward"),
    (
        "nn.modules._calls",
        "nn.modules.module",
        """Calls=Module register_module_forward_hook register_module_forward_pre_hook
        register_module_full_backward_hook register_module_full_backward_pre_hook""",
    ),
    ("nn.modules._state", "nn.modules.module", "State=Module _IncompatibleKeys _WrappedHook"),
    ("optim._adaptive", "optim", "Adadelta Adafactor Adagrad RMSprop Rprop"),
    ("optim._cycles", "optim.lr_scheduler", "CosineAnnealingWarmRestarts CyclicLR OneCycleLR"),
    ("optim._scheduling", "optim.lr_scheduler", "ChainedScheduler LRScheduler SequentialLR"),
    (
        "serialization._globals",
        "serialization",
        "add_safe_globals clear_safe_globals get_safe_globals safe_globals",
    ),
    ("serialization._load", "serialization", "from_file load"),
    ("serialization._save", "serialization", "save"),
    ("utils.data._collate", "utils.data", "default_collate default_convert"),
    ("utils.data._fetching", "utils.data", "WorkerInfo get_worker_info"),
)
_Function = type(lambda: None)


def _within(module: object) -> str | None:
    """A module's name without the package's, or None if it is another package's."""
    root, _, rest = str(module).partition(".")
    return rest if root in ("rushlight", "torch") else None


def _under(root: str, module: str) -> str:
    return f"{root}.{module}" if module else root


def is_private(module: str) -> bool:
    return "._" in module


def _follow(rows: Rows, module: str, name: str) -> Name | None:
    first, dot, rest = name.partition(".")
    for _, ours, entries in (row for row in rows if row[0] == module):
        for entry in entries.split():
            stored, is_renamed, new = entry.partition("=")
            if stored == first:
                return ours, (new if is_renamed else first) + dot + rest
            if entry[-1] == "*" and name.startswith(entry[:-1]) and not name.startswith("__"):
                return ours, name.removeprefix(entry[:-1])
    return None


def _value_at(module: str, name: str) -> Any:
    __import__(module := _under("rushlight", module))
    value = sys.modules[module]
    for step in filter(None, name.split(".")):
        value = getattr(value, step)
    return value


def listed(module: str, name: str) -> Any:
    """What the table has under a name in a module of either package, or None."""
    stored = _within(module) or "", name
    place = _follow(BOTH_WAYS + PYTORCH_ALONE, *stored) or stored
    place = _follow(OWN_FILES, *place) or place
    return None if place == stored else _value_at(*place)


def find(module: str, name: str) -> Any:
    """What a stored name stands for, or None if it is another package's."""
    if (own := _within(module)) is None:
        return None
    return _value_at(own, name) if (value := listed(module, name)) is None else value


def as_written(module: str, name: str) -> Name:
    """The spelling that a checkpoint would have today. Nothing is imported."""
    if (own := _within(module)) is None:
        return module, name
    own, name = _follow(PYTORCH_ALONE + OWN_FILES * is_private(module), own, name) or (own, name)
    return _stored_module(own, name), name


def _stored_module(own: str, name: str) -> str:
    for stored, ours, names in BOTH_WAYS:
        if f"{own}.".startswith(f"{ours}.") and name.partition(".")[0] in names.split():
            return _under("torch", stored)
    return _under("torch", own)


def stored_name(value: Any, name: str | None = None) -> Name | None:
    """What a checkpoint calls one of this package's classes, functions or constants."""
    if (own := _within(getattr(value, "__module__", None))) is None:
        return None
    name = name or value.__qualname__
    try:
        is_there = find(module := _stored_module(own, name), name) is value
    except (AttributeError, ImportError):  # as for a lambda
        return None
    return (module, name) if is_there else None


def _is_defined_privately(value: object) -> bool:
    home = value.__module__ if isinstance(value, (type, _Function)) else ""
    return is_private(home) and home.startswith("rushlight.")


def is_aliased() -> bool:
    return sys.modules["rushlight"].__name__ == "torch"


def respell(module: str, value: Any) -> None:
    """Under the alias, a class or function of `module` says that it is from PyTorch's."""
    if isinstance(value, (type, _Function)) and value.__module__ == module and is_aliased():
        value.__module__ = as_written(module, value.__name__)[0]


def give_to(module: str, name: str, value: Any) -> None:
    """Have pickle look in `module` for a class or function from a private file, and its methods."""
    if _is_defined_privately(value) and value.__name__ == name:
        value.__module__ = module
    if not isinstance(value, type) or value.__module__ != module:
        return
    parts = [base for base in value.__bases__ if _is_defined_privately(base)]
    for part in (value, *(base for base in parts if base.__subclasses__() == [value])):
        for key, member in vars(part).items():
            method = member.__func__ if type(member) is staticmethod else member
            if type(method) is not _Function:
                continue
            if _is_defined_privately(method) or method.__qualname__.startswith("_"):
                method.__module__, method.__qualname__ = module, f"{name}.{key}"


def publish(namespace: dict[str, Any], names: Iterable[str] | None = None) -> None:
    """For the end of a public module: give_to() it its `names`, or all from its own package."""
    module, package = namespace["__name__"], namespace["__package__"]
    for name in list(namespace) if names is None else names:
        value = namespace[name]
        if type(value) is not _Function and not isinstance(value, type):
            continue
        if names is not None or (name[0] != "_" and value.__module__.startswith(package)):
            give_to(module, name, value)
    for stored, _, entries in OWN_FILES:  # a file may stay, though names have left it
        if (file := sys.modules.get(f"rushlight.{stored}")) and file.__name__.startswith(package):
            wanted = {entry.partition("=")[0] for entry in entries.split()} - {"*"}
            if not wanted <= vars(file).keys():
                answer_from_table(file)


def answer_from_table(module: ModuleType) -> None:
    """Let a module give the names that the table lists for it, and that it lacks."""

    def attribute(name: str) -> Any:
        if (value := listed(module.__name__, name)) is not None:
            return value
        if name.startswith("__"):
            raise AttributeError(f"module {module.__name__!r} has no attribute {name!r}", name=name)
        return late.absent_name(module.__name__, name)

    vars(module).setdefault("__getattr__", attribute)


class _WithoutFiles:
    """The last importer: of the stand-ins, and of files that are gone, for plain pickle."""

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        root, _, own = name.partition(".")
        if root != "rushlight":
            return None
        if all(row[0] != own for row in OWN_FILES):
            return late.spec_of_stand_in(name)
        from importlib.machinery import ModuleSpec

        return ModuleSpec(name, self)  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        answer_from_table(module)


sys.meta_path.append(_WithoutFiles())
