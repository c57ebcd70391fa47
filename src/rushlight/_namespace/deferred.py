"""The package's names that are made or imported on first use."""

from __future__ import annotations

from .._base import late
from .._core import Method, Tensor, make_op
from .._dispatch.registry import EXPORTS
from .._formulas.flags import Form
from .absent import ABSENT_MEMBERS, AbsentMember

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

# By the module that defines them: top-level functions that are also methods, and the rest.
DEFERRED = {
    "linalg._classic": (
        """cholesky cholesky_inverse cholesky_solve det geqrf inverse logdet lu lu_solve matrix_exp
        matrix_power orgqr ormqr pinverse qr slogdet svd triangular_solve""",
        "chain_matmul lu_unpack pca_lowrank svd_lowrank",
    ),
    "_ops.creation.variates": (
        "",
        "_dirichlet_grad _sample_dirichlet _standard_gamma _standard_gamma_grad binomial",
    ),
    "_ops.indexing.segments": (
        "",
        """_convert_indices_from_coo_to_csr _convert_indices_from_csr_to_coo _segment_reduce
        segment_reduce""",
    ),
    "sparse": (
        "resize_as_sparse_ smm sspaddmm",
        """ccol_indices_copy col_indices_copy crow_indices_copy hspmm indices_copy row_indices_copy
        sparse_bsc_tensor sparse_bsr_tensor sparse_compressed_tensor sparse_coo_tensor
        sparse_csc_tensor sparse_csr_tensor values_copy""",
    ),
    "signal._short_time": ("istft stft", ""),
    "signal._windows": (
        "",
        "bartlett_window blackman_window hamming_window hann_window kaiser_window",
    ),
    "_namespace.removed": (
        "btrifact btrisolve eig gels gesv ifft irfft potrf potri potrs rfft symeig",
        "",
    ),
    "nn.functional": (
        "",
        """adaptive_avg_pool1d avg_pool1d bilinear celu celu_ constant_pad_nd conv1d conv2d conv3d
        conv_transpose1d conv_transpose2d conv_transpose3d cosine_similarity grid_sampler
        grid_sampler_2d grid_sampler_3d group_norm layer_norm max_pool1d max_pool2d max_pool3d
        pairwise_distance pdist prelu rms_norm rrelu rrelu_ selu selu_ threshold threshold_""",
    ),
    "amp": ("", "GradScaler autocast"),
    "amp.autocast_mode": (
        "",
        """clear_autocast_cache get_autocast_dtype is_autocast_cache_enabled is_autocast_enabled
        set_autocast_dtype set_autocast_enabled""",
    ),
    "ao._tensors": (
        """dequantize int_repr q_per_channel_axis q_per_channel_scales q_per_channel_zero_points
        q_scale q_zero_point""",
        """_make_per_channel_quantized_tensor _make_per_tensor_quantized_tensor
        fake_quantize_per_channel_affine fake_quantize_per_tensor_affine quantize_per_channel
        quantize_per_tensor""",
    ),
    "_utils": ("", "ScriptObject"),
    "compiler": ("", "compile"),
    "func": ("", "vmap"),
    "_graph.symbols": (
        "",
        "SymBool SymFloat SymInt sym_float sym_int sym_max sym_min sym_not sym_sqrt",
    ),
    "jit": ("", "ScriptFunction ScriptModule"),
    "serialization": ("", "from_file load save"),
    "utils.dlpack": ("", "from_dlpack to_dlpack"),
    "_base.limits": ("", "finfo iinfo"),
    "_tensor.printing": ("", "set_printoptions"),
    "autograd._anomaly": ("", "is_anomaly_check_nan_enabled is_anomaly_enabled"),
}
# The same for methods that are not functions.
DEFERRED_METHODS = {
    "_namespace.removed": "fft",
    "ao._tensors": "qscheme",
    "sparse": """_coalesced_ _dimI _dimV _indices _nnz _values ccol_indices coalesce col_indices
        crow_indices dense_dim indices is_coalesced row_indices sparse_dim sparse_mask
        sparse_resize_ sparse_resize_and_clear_ to_sparse to_sparse_bsc to_sparse_bsr to_sparse_coo
        to_sparse_csc to_sparse_csr values""",
}


def derived_function(name: str) -> Any:
    """torch.exp_(x) is x.exp_(), and torch._foreach_exp(xs) is exp of each. Otherwise None."""
    if name.startswith("_foreach_"):
        return late.foreach_function(name)
    method = vars(Tensor).get(name)
    if type(method) is not Method or name[-1] != "_" or name[:-1] not in EXPORTS[""]:
        return None
    return make_op(method.declaration, name, method.form & Form.AS_IN_PLACE)


class _DeferredMember:
    """Stands in until importing `module` puts the real method in its place."""

    def __init__(self, name: str, module: str) -> None:
        self.name, self.module = name, module

    def __get__(self, tensor: object, owner: object = None) -> Any:
        late.imported(self.module)
        return vars(Tensor)[self.name].__get__(tensor, owner)


for _module, (_methods, _) in DEFERRED.items():
    for _name in f"{_methods} {DEFERRED_METHODS.get(_module, '')}".split():
        setattr(Tensor, _name, _DeferredMember(_name, _module))
for _name in ABSENT_MEMBERS:
    setattr(Tensor, _name, AbsentMember(_name))
