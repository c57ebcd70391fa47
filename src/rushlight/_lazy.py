"""The package's names that are made or imported on first use."""

from __future__ import annotations

import sys

from ._core import Method, Op, Tensor, make_op
from ._forms import Form
from ._names import give_to
from ._registry import EXPORTS

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

# By the module that defines them: top-level functions that are also methods, and the rest.
DEFERRED = {
    "linalg._classic": (
        """cholesky cholesky_inverse cholesky_solve det geqrf inverse logdet lu lu_solve matrix_exp
        matrix_power orgqr ormqr pinverse qr slogdet svd triangular_solve""",
        "chain_matmul lu_unpack pca_lowrank svd_lowrank",
    ),
    "signal._short_time": ("istft stft", ""),
    "signal._windows": (
        "",
        "bartlett_window blackman_window hamming_window hann_window kaiser_window",
    ),
    "_removed": ("btrifact btrisolve eig gels gesv ifft irfft potrf potri potrs rfft symeig", ""),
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
    "serialization": ("", "from_file load save"),
    "utils.dlpack": ("", "from_dlpack to_dlpack"),
    "_limits": ("", "finfo iinfo"),
    "_printing": ("", "set_printoptions"),
    "autograd._anomaly": ("", "is_anomaly_check_nan_enabled is_anomaly_enabled"),
}
# Tensor members that are out of scope. Tensor has no __getattr__, which would slow every method.
_ABSENT_MEMBERS = """to_sparse to_sparse_coo to_sparse_csr to_sparse_csc to_sparse_bsr to_sparse_bsc
    sparse_mask sparse_dim dense_dim coalesce is_coalesced indices values crow_indices col_indices
    ccol_indices row_indices smm sspaddmm dequantize int_repr qscheme q_scale q_zero_point to_mkldnn
    to_padded_tensor xpu ipu mtia"""


def _imported(module: str) -> Any:
    __import__(module)
    return sys.modules[module]


def on_first_use(
    package: str, modules: str, sources: dict[str, str]
) -> tuple[Callable[[str], Any], Callable[[], list[str]]]:
    """A package's __getattr__ and __dir__, for its `modules` and the names in each source."""
    owner = sys.modules[package]

    def attribute(name: str) -> Any:
        source = next((key for key, names in sources.items() if name in names.split()), None)
        if source is not None:
            module = _imported(f"{package}.{source}")
            value = EXPORTS[""].get(name) or getattr(module, name)
            give_to(package, name, value)
        elif name in modules.split():
            value = _imported(f"{package}.{name}")
        elif (value := _in_place_function(vars(owner), name)) is None:
            value = stand_in(package, name)
        setattr(owner, name, value)
        return value

    def listing() -> list[str]:
        return sorted({*vars(owner), *" ".join([modules, *sources.values()]).split()})

    return attribute, listing


def stand_in(package: str, name: str) -> Any:
    """What compat has under a name that the package itself lacks."""
    from ._absent import absence

    if not name.startswith("__"):
        from .compat._stand_ins import member

        if (value := member(package.partition(".")[2], name)) is not None:
            return value
    raise absence(f"module {package!r}", name)


def _in_place_function(namespace: dict[str, Any], name: str) -> Op | None:
    """torch.exp_(x) is x.exp_()."""
    method = vars(Tensor).get(name)
    if type(method) is not Method or name[-1] != "_" or type(namespace.get(name[:-1])) is not Op:
        return None
    return make_op(
        method.declaration, name, method.form & Form.AS_IN_PLACE, method.declaration.node
    )


class _DeferredMember:
    """Stands in until importing `module` puts the real method in its place."""

    def __init__(self, name: str, module: str) -> None:
        self.name, self.module = name, module

    def __get__(self, tensor: object, owner: object = None) -> Any:
        _imported(f"rushlight.{self.module}")
        return vars(Tensor)[self.name].__get__(tensor, owner)


class _AbsentMember:
    def __init__(self, name: str) -> None:
        self.name = name

    def __get__(self, tensor: object, owner: object = None) -> Any:
        from ._absent import absence

        raise absence("'Tensor' object", self.name)


for _module, (_methods, _) in DEFERRED.items():
    for _name in _methods.split():
        setattr(Tensor, _name, _DeferredMember(_name, _module))
Tensor.fft = _DeferredMember("fft", "_removed")  # type: ignore[assignment, method-assign]
for _name in _ABSENT_MEMBERS.split():
    setattr(Tensor, _name, _AbsentMember(_name))
