"""What to say about a name that PyTorch has and rushlight does not."""

from __future__ import annotations

# Globs, by the reason that the manual gives. A name after a dot is also a member of Tensor.
OUT_OF_SCOPE = {
    "sparse tensors": """*sparse* *spmm *col_indices* *row_indices* indices_copy values_copy lobpcg
        segment_reduce .to_sparse .to_sparse_coo .to_sparse_csr .to_sparse_csc .to_sparse_bsr
        .to_sparse_bsc .sparse_mask .sparse_dim .dense_dim .coalesce .is_coalesced .indices .values
        .crow_indices .col_indices .ccol_indices .row_indices .smm .sspaddmm""",
    "quantization": "*quantiz* q_* qint* quint* ao .dequantize .int_repr .qscheme .q_scale "
    ".q_zero_point",
    "nested and masked tensors": "nested masked .to_padded_tensor",
    "compilation and tracing": "compile compiler jit fx export onnx sym_* Sym* cond while_loop "
    "fork wait parse_* import_ir*",
    "forward mode and vmap": "vmap func forward_ad",
    "other accelerators and back ends": "mps *mkldnn* .xpu .ipu .mtia .to_mkldnn",
}
ABSENT_MEMBERS = [word[1:] for word in " ".join(OUT_OF_SCOPE.values()).split() if word[0] == "."]

# By module: names that libraries import, and that raise NotImplementedError when they are used.
INERT = {
    "": "SymBool SymFloat SymInt vmap",
    "_dynamo._trace_wrapped_higher_order_op": "TransformGetItemToIndex",
    "_dynamo.eval_frame": "OptimizedModule",
    "_C": "Graph Value",
    "_higher_order_ops.associative_scan": "associative_scan",
    "_subclasses": "FakeTensor",
    "_subclasses.fake_tensor": "FakeTensor",
    "cuda": "CUDAGraph graph",
    "distributed._composable.fsdp": "fully_shard",
    "distributed._functional_collectives": "all_to_all_single_autograd wait_tensor",
    "distributed.algorithms.join": "Join",
    "distributed.device_mesh": "DeviceMesh init_device_mesh",
    "distributed.fsdp": """CPUOffloadPolicy FSDPModule FullyShardedDataParallel
        MixedPrecisionPolicy fully_shard""",
    "distributed.fsdp.fully_sharded_data_parallel": "FullyShardedDataParallel",
    "distributed.tensor": "DTensor Placement distribute_tensor",
    "distributed.tensor._utils": "compute_local_shape_and_global_offset",
    "distributed.tensor.placement_types": "Placement _StridedShard",
    "distributions": """AffineTransform Bernoulli Beta Categorical Distribution Independent
        NegativeBinomial Normal StudentT TransformedDistribution""",
    "distributions.categorical": "Categorical",
    "distributions.gumbel": "Gumbel",
    "distributions.constraints": "Constraint",
    "export": "ExportedProgram export",
    "fx": "GraphModule Proxy symbolic_trace",
    "jit": "ScriptModule load save trace",
    "nn.attention.flex_attention": "AuxRequest BlockMask create_block_mask flex_attention",
    "onnx": "export",
    "utils.checkpoint": "get_device_states set_device_states",
}


def reason_for(name: str) -> str | None:
    from fnmatch import fnmatchcase

    for reason, globs in OUT_OF_SCOPE.items():
        if any(fnmatchcase(name, glob.lstrip(".")) for glob in globs.split()):
            return reason
    return None


def absence(owner: str, name: str) -> AttributeError:
    message = f"{owner} has no attribute {name!r}"
    if not name.startswith("_") and (reason := reason_for(name)):
        message += f": out of scope in rushlight ({reason}); see docs/coverage.md in the manual"
    return AttributeError(message, name=name)


class AbsentMember:
    """Gives the reason. Tensor has no __getattr__, which would slow every method."""

    def __init__(self, name: str) -> None:
        self.name = name

    def __get__(self, tensor: object, owner: object = None) -> object:
        raise absence("'Tensor' object", self.name)
