"""Which operators autocast runs in which precision. The rest keep their inputs'."""

from __future__ import annotations

LOW, FULL, WIDEST = "the lower precision", "float32", "the widest of the inputs"


def _keys(top_level: str = "", *, layers: str = "", linalg: str = "", fft: str = "") -> list[str]:
    """As the registry has them."""
    modules = {"": top_level, "nn.functional.": layers, "linalg.": linalg, "fft.": fft}
    return [module + name for module, names in modules.items() for name in names.split()]


_PRODUCTS = _keys(
    "addbmm addmm baddbmm bmm matmul mm",
    layers="""conv1d conv2d conv3d conv_transpose1d conv_transpose2d conv_transpose3d linear prelu
    scaled_dot_product_attention""",
    linalg="vecdot",
)
_LOSSES = _keys(
    "cdist prod",
    layers="""binary_cross_entropy_with_logits cosine_embedding_loss cross_entropy
    hinge_embedding_loss huber_loss kl_div l1_loss margin_ranking_loss mse_loss multi_margin_loss
    multilabel_margin_loss nll_loss poisson_nll_loss smooth_l1_loss soft_margin_loss
    triplet_margin_loss""",
)
_FULL_ON_CPU = _keys(
    """cholesky cholesky_inverse cholesky_solve geqrf grid_sampler inverse lu_solve nanquantile
    orgqr ormqr pinverse polar qr quantile stft svd trace triangular_solve view_as_complex""",
    layers="""adaptive_avg_pool3d adaptive_max_pool3d avg_pool3d binary_cross_entropy ctc_loss
    fractional_max_pool2d fractional_max_pool3d grid_sample max_pool3d max_unpool1d max_unpool2d
    max_unpool3d""",
    linalg="""cholesky cholesky_ex cond eig eigh eigvals eigvalsh householder_product inv inv_ex
    lstsq lu_solve matrix_rank qr solve svd svdvals tensorinv tensorsolve""",
    fft="fft fft2 fftn hfft ifft ifft2 ifftn ihfft irfft irfft2 irfftn rfft rfft2 rfftn",
)
_FULL_ON_GPU = _keys(
    """acos asin cosh cumprod cumsum dist erfinv exp expm1 log log10 log1p log2 log_softmax
    logsumexp norm pow reciprocal renorm rsqrt sinh softmax sum tan""",
    layers="""cosine_similarity group_norm interpolate layer_norm log_softmax normalize pdist
    softmax softmin softplus""",
    linalg="norm vector_norm",
)
_KEYS = {
    "cpu": {LOW: _PRODUCTS, FULL: _LOSSES + _FULL_ON_CPU, WIDEST: _keys("index_copy")},
    "cuda": {
        LOW: _PRODUCTS + _keys("addmv addr _chain mv", linalg="multi_dot"),
        FULL: _LOSSES + _FULL_ON_GPU,
        WIDEST: _keys(
            "cross dot index_put scatter_add tensordot vdot",
            layers="bilinear grid_sample",
            linalg="cross",
        ),
    },
}

# By device type, then by the operator's key.
POLICIES = {
    device: {key: policy for policy, keys in lists.items() for key in keys}
    for device, lists in _KEYS.items()
}
