"""What to say about a name that PyTorch has and rushlight does not."""

from __future__ import annotations

# Globs, by the reason that the manual gives. Each matches some steps of a dotted path. One that
# starts with a dot is also a member of Tensor.
OUT_OF_SCOPE = {
    "static quantization": "*quantiz* quint2x4 ao",
    "nested and masked tensors": "nested masked .to_padded_tensor",
    "compilation and tracing": "compiler jit fx export onnx sym_* Sym* cond while_loop "
    "fork wait parse_* import_ir* Script* _dynamo _inductor _subclasses _higher_order_ops "
    "_C.Graph _C.Value *type_comment unify_type_list",
    "other accelerators and back ends": """mps numa *mkldnn* .xpu .ipu .mtia .to_mkldnn xnnpack
        nnpack miopen kleidiai cusparselt xeon""",
    "sharded training": """fsdp _composable _functional_collectives device_mesh
        DeviceMesh init_device_mesh DTensor pipelining distributed.tensor distributed._tensor
        distributed.checkpoint distributed.optim distributed.algorithms""",
    "remote calls": "rpc futures distributed.autograd",
    "C++ extensions": "cpp_extension classes compiled_with_cxx11_abi",
    "data pipes": "datapipes *DataPipe functional_datapipe",
    "CUDA graphs": "CUDAGraph cuda.graph* make_graphed_callables",
    "packaged models": "package PyTorchFileReader mobile_optimizer bundled_inputs",
    "flex attention": "flex_attention",
    "8-bit products": "*scaled_mm scaled_grouped_mm ScalingType SwizzleType",
    "semi-structured sparsity": "*semi_structured* *SemiStructured* cuda.sparse",
    "timing tools": "utils.benchmark throughput_benchmark monitor nvtx emit_nvtx cuda.profiler",
}
INSTEAD = {
    "static quantization": "use torch.ao.quantization.quantize_dynamic()",
    "nested and masked tensors": "pad with nn.utils.rnn.pad_sequence(), and keep a mask",
    "compilation and tracing": "use jit.trace(), export.export() or fx.symbolic_trace()",
    "other accelerators and back ends": "use the device 'cpu' or 'cuda'",
    "sharded training": "use nn.parallel.DistributedDataParallel",
    "remote calls": "use torch.distributed.send() and recv()",
    "C++ extensions": "write the operator in Python, with torch.library.custom_op()",
    "data pipes": "use a Dataset or an IterableDataset",
    "CUDA graphs": "call the model itself",
    "packaged models": "use torch.save() and torch.load()",
    "flex attention": "use nn.functional.scaled_dot_product_attention() with a mask",
    "8-bit products": "cast to bfloat16, and use matmul()",
    "semi-structured sparsity": "use a dense tensor, or to_sparse_csr()",
    "timing tools": "use torch.profiler or timeit",
}
# Single names, by their last steps, and what takes their place.
REPLACED = {
    "collect_env": "python -m rushlight info",
    "conv_tbc": "nn.functional.conv1d()",
    "cuda.comm": "torch.distributed",
    "cuda.jiterator": "torch.library.custom_op()",
    "cuda.nccl": "torch.distributed",
    "init_num_threads": "torch.set_num_threads()",
    "lobpcg": "torch.linalg.eigh()",
    "module_tracker": "forward hooks",
    "native_channel_shuffle": "nn.functional.channel_shuffle()",
    "thread_safe_generator": "torch.Generator()",
    "utils.model_dump": "python -m rushlight show",
    "utils.show_pickle": "python -m rushlight show",
}
ABSENT_MEMBERS = [word[1:] for word in " ".join(OUT_OF_SCOPE.values()).split() if word[0] == "."]

# By module: names that libraries import, and that raise NotImplementedError when they are used.
INERT = {
    "": "PyTorchFileReader",
    "_C._distributed_c10d": "Reducer",
    "_dynamo.exc": "TensorifyScalarRestartAnalysis",
    "_dynamo._trace_wrapped_higher_order_op": "TransformGetItemToIndex",
    "_C": "Graph Value",
    "_higher_order_ops.associative_scan": "associative_scan",
    "_subclasses": "FakeTensor",
    "_subclasses.fake_tensor": "FakeTensor",
    "ao.quantization": "DeQuantStub QConfig QuantStub",
    "cuda": "CUDAGraph graph",
    "distributed": "DeviceMesh TCPStore",
    "distributed._composable.fsdp": "FSDPModule fully_shard",
    "distributed._functional_collectives": """AsyncCollectiveTensor all_gather_tensor
        all_to_all_single all_to_all_single_autograd permute_tensor wait_tensor""",
    "distributed._tensor": "DTensor",
    "distributed.algorithms._checkpoint.checkpoint_wrapper": """CheckpointImpl CheckpointWrapper
        apply_activation_checkpointing checkpoint_wrapper""",
    "distributed.algorithms.ddp_comm_hooks.post_localSGD_hook": "PostLocalSGDState",
    "distributed.algorithms.join": "Join",
    "distributed.algorithms.model_averaging.averagers": "ModelAverager PeriodicModelAverager",
    "distributed.device_mesh": "DeviceMesh init_device_mesh",
    "distributed.fsdp": """CPUOffload CPUOffloadPolicy FSDPModule FullyShardedDataParallel
        MixedPrecision MixedPrecisionPolicy ShardingStrategy StateDictType fully_shard""",
    "distributed.fsdp.fully_sharded_data_parallel": """CPUOffload FullyShardedDataParallel
        MixedPrecision ShardingStrategy StateDictType""",
    "distributed.fsdp.wrap": "ModuleWrapPolicy transformer_auto_wrap_policy",
    "distributed.optim": "DistributedOptimizer PostLocalSGDOptimizer ZeroRedundancyOptimizer",
    "distributed.rpc": "TensorPipeRpcBackendOptions init_rpc rpc_async shutdown",
    "distributed.tensor": "DTensor Placement distribute_tensor",
    "distributed.tensor._utils": "compute_local_shape_and_global_offset",
    "distributed.tensor.parallel": "ColwiseParallel RowwiseParallel parallelize_module",
    "distributed.tensor.placement_types": "Placement _StridedShard",
    "futures": "Future collect_all",
    "nn.attention.flex_attention": "AuxRequest BlockMask create_block_mask flex_attention",
    "onnx.symbolic_opset11": "select squeeze unsqueeze",
    "ops.aten": "_sparse_addmm _sparse_mm_reduce_impl",
    "xpu": "current_device get_device_capability get_device_name get_device_properties synchronize",
    "utils.checkpoint": "get_device_states set_device_states",
    "utils.cpp_extension": "BuildExtension CUDAExtension CppExtension load load_inline",
}


def reason_for(path: str) -> str | None:
    from fnmatch import fnmatchcase

    for reason, globs in OUT_OF_SCOPE.items():
        if any(fnmatchcase(f".{path}.", f"*.{glob.lstrip('.')}.*") for glob in globs.split()):
            return reason
    return None


def explained(message: str, path: str) -> str:
    """With why the name at `path` under `torch` is absent, and what to use, if that is known."""
    for name, other in REPLACED.items():
        if f".{path}".endswith(f".{name}"):
            return f"{message}: rushlight lacks it; use {other}"
    if path.rpartition(".")[2].startswith("__") or not (reason := reason_for(path)):
        return message
    return f"{message}: out of scope in rushlight ({reason}); {INSTEAD[reason]}"


def absence(module: str, name: str) -> AttributeError:
    message = f"module {module!r} has no attribute {name!r}"
    return AttributeError(explained(message, f"{module}.{name}".partition(".")[2]), name=name)


class AbsentMember:
    """Gives the reason. Tensor has no __getattr__, which would slow every method."""

    def __init__(self, name: str) -> None:
        self.name = name

    def __get__(self, tensor: object, owner: object = None) -> object:
        message = f"'Tensor' object has no attribute {self.name!r}"
        raise AttributeError(explained(message, self.name), name=self.name)
