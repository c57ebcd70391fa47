"""Which operators autocast runs in which precision, by their names. The rest keep their inputs'."""

from __future__ import annotations

LOW, FULL, WIDEST = "the lower precision", "float32", "the widest of the inputs"

_PRODUCTS = """addbmm addmm baddbmm bmm conv1d conv2d conv3d conv_transpose1d conv_transpose2d
    conv_transpose3d linear matmul mm prelu scaled_dot_product_attention vecdot"""
_LOSSES = """binary_cross_entropy_with_logits cdist cosine_embedding_loss cross_entropy
    hinge_embedding_loss huber_loss kl_div l1_loss margin_ranking_loss mse_loss multi_margin_loss
    multilabel_margin_loss nll_loss poisson_nll_loss smooth_l1_loss soft_margin_loss
    triplet_margin_loss prod"""
_NAMES = {
    "cpu": {
        LOW: _PRODUCTS,
        FULL: _LOSSES
        + """ adaptive_avg_pool3d adaptive_max_pool3d avg_pool3d binary_cross_entropy cholesky
        cholesky_ex cholesky_inverse cholesky_solve cond ctc_loss eig eigh eigvals eigvalsh fft fft2
        fftn fractional_max_pool2d fractional_max_pool3d geqrf grid_sample grid_sampler hfft
        householder_product ifft ifft2 ifftn ihfft inv inv_ex inverse irfft irfft2 irfftn lstsq
        lu_solve matrix_rank max_pool3d max_unpool1d max_unpool2d max_unpool3d nanquantile orgqr
        ormqr pinverse polar qr quantile rfft rfft2 rfftn solve stft svd svdvals tensorinv
        tensorsolve trace triangular_solve view_as_complex""",
        WIDEST: "index_copy",
    },
    "cuda": {
        LOW: _PRODUCTS + " addmv addr chain_matmul einsum multi_dot mv",
        FULL: _LOSSES
        + """ acos asin cosh cosine_similarity cumprod cumsum dist erfinv exp expm1 group_norm
        interpolate layer_norm log log10 log1p log2 log_softmax logsumexp norm normalize pdist pow
        reciprocal renorm rsqrt sinh softmax softmin softplus sum tan vector_norm""",
        WIDEST: "bilinear cross dot grid_sample index_put scatter_add tensordot vdot",
    },
}

# By device type, then by operator.
POLICIES = {
    device: {name: policy for policy, names in lists.items() for name in names.split()}
    for device, lists in _NAMES.items()
}
