"""Which of our operators aten has, and under which overloads. Their parameters are ours.

An overload is `name(changes)>out`, where `out` names its twin that takes `out=`. The changes:

    -dim            it lacks this parameter
    other:Scalar    the parameter has this type, and no default unless the type ends in `?`
    dim:int=0       likewise, with a default
    other=src       aten has another name for it
    *dim            it moves to the end, as a keyword
    +alpha          it may be given by position

An operator's in-place form has the same overloads, unless it is listed itself. `@key`, after an
operator's or an overload's name, gives the key in the registry where the name does not lead to it.
"""

_SCALAR = "Scalar(other:Scalar)>Scalar_out"
_SELF = "Scalar_Tensor(input:Scalar)>Scalar_Tensor_out"
_POLYNOMIALS = [
    *(f"{shift}chebyshev_polynomial_{kind}" for shift in ("", "shifted_") for kind in "tuvw"),
    *("hermite_polynomial_h", "hermite_polynomial_he"),
    *("laguerre_polynomial_l", "legendre_polynomial_p"),
]
_SPECIAL = """airy_ai bessel_j0 bessel_j1 bessel_y0 bessel_y1 entr erfcx i0e i1 i1e log_ndtr ndtr
    ndtri modified_bessel_i0 modified_bessel_i1 modified_bessel_k0 modified_bessel_k1
    scaled_modified_bessel_k0 scaled_modified_bessel_k1 spherical_bessel_j0"""
_LINALG = """cholesky cross det eigvals eigvalsh inv ldl_solve lu_solve
    matrix_power multi_dot solve svdvals tensorinv tensorsolve vecdot vector_norm"""
_LINALG_WITHOUT_OUT = """cholesky_ex diagonal eig eigh inv_ex ldl_factor ldl_factor_ex lstsq lu
    lu_factor lu_factor_ex matrix_exp qr slogdet solve_ex svd vander"""
_FFT = [
    f"{i}{kind}fft{dims}" for i in ("", "i") for kind in ("", "r", "h") for dims in ("", 2, "n")
]


def _within(module: str, names: str | list[str]) -> str:
    return "".join(f" {module}_{name}" for name in (names.split() if type(names) is str else names))


OVERLOADS = {
    "default>out": """abs acos acosh addbmm addcdiv addcmul addmv addr amax amin angle argmax argmin
        asin asinh atan atan2 atanh bitwise_not cat ceil cholesky_inverse cholesky_solve
        column_stack complex conj_physical cos cosh cross cumprod cumsum deg2rad diag diff digamma
        dot dstack erf erfc erfinv exp exp2 expm1 floor fmax fmin frac gather gcd heaviside histc
        hstack hypot i0 igamma igammac index_add index_copy index_reduce index_select inner isneginf
        isposinf kron lcm lgamma log log10 log1p log2 logaddexp logaddexp2 logcumsumexp logical_and
        logical_not logical_or logical_xor logit logsumexp masked_select matmul maximum minimum
        msort multinomial mv mvlgamma nan_to_num nanmean nansum neg nextafter ormqr outer polar
        rad2deg reciprocal renorm rsqrt scatter_add sgn sigmoid sign signbit sin sinc sinh sqrt
        square stack take take_along_dim tan tanh tril triu trunc vdot vstack"""
    + _within("special", _SPECIAL)
    + _within("linalg", _LINALG)
    + _within("fft", _FFT),
    "default": """adaptive_avg_pool1d adaptive_avg_pool2d adaptive_avg_pool3d adjoint alias@_alias
        alias_copy allclose aminmax argwhere as_strided as_strided_copy as_strided_scatter
        avg_pool2d avg_pool3d bilinear bincount broadcast_to cauchy_ cdist channel_shuffle chunk
        clone combinations conj constant_pad_nd contiguous
        corrcoef cosine_similarity cov cummax cummin detach detach_copy diag_embed diagflat diagonal
        diagonal_copy diagonal_scatter dist empty_like empty_permuted empty_strided equal expand_as
        exponential_ fill_diagonal_ flip fliplr flipud full full_like geometric_ geqrf glu
        imag index_add_ index_copy_ index_put index_put_ index_reduce_ is_complex
        is_floating_point is_nonzero is_same_size isclose isfinite isinf isnan isreal ldexp_
        log_normal_ logdet masked_scatter masked_scatter_ narrow narrow_copy
        new_empty new_empty_strided new_full new_ones new_zeros nonzero_static normal_ numel ones
        ones_like pad pairwise_distance pdist permute permute_copy pixel_shuffle pixel_unshuffle
        poisson positive prelu put put_ ravel real relu repeat reshape reshape_as resize_ resize_as_
        resolve_conj resolve_neg roll rot90 scalar_tensor transpose_
        scatter_add_ select_scatter slice_scatter softplus softshrink split_with_sizes sum_to_size
        swapaxes t t_copy tile trace tril_indices triu_indices type_as unfold unfold_copy
        unsafe_chunk unsafe_split_with_sizes unsqueeze unsqueeze_copy vander view_as view_as_complex
        view_as_real view_copy zero_ zeros zeros_like _conj@_conjugated _neg_view@_negated
        fft_fftfreq fft_fftshift fft_ifftshift fft_rfftfreq"""
    + _within("linalg", _LINALG_WITHOUT_OUT),
    "default(-inplace)": """celu hardsigmoid hardswish hardtanh leaky_relu mish relu6 selu silu
        threshold""",
    "default(-inplace input=input training=train)": "dropout",
    "default(-return_indices)": """max_pool1d max_pool2d max_pool3d max_pool2d_with_indices
        max_pool3d_with_indices""",
    "default(other=src)": "copy_",
    "default(from_=from)": "uniform_",
    "default(-as_tuple)>out": "nonzero",
    "default(tensor=self)": "one_hot",
    "default(-out_dtype)>out": "addmm baddbmm bmm mm",
    "default>values": "kthvalue mode topk",
    f"Tensor>out {_SCALAR}": "copysign mul",
    "Tensor>out Scalar(other:Scalar +alpha)>Scalar_out": "add sub",
    "Tensor Scalar(other:Scalar +alpha)": "rsub",
    "default(input=input)": "conv1d conv2d conv3d conv_transpose1d linear rms_norm",
    "default(input=input)>out": "linalg_householder_product",
    "default(*approximate)": "gelu",
    "default(*scale *enable_gqa)": "scaled_dot_product_attention",
    "default(lambd:Scalar=0.5)": "hardshrink",
    "default(start:Scalar end:Scalar)": "linspace logspace",
    f"Tensor>Tensor_out {_SCALAR}": "eq fmod ge gt le lt ne",
    f"Tensor>Tensor_out {_SCALAR} {_SELF}": "bitwise_and bitwise_or bitwise_xor remainder",
    f"Tensor>Tensor_out Tensor_Scalar(other:Scalar)>Tensor_Scalar_out {_SELF}": """
        bitwise_left_shift bitwise_right_shift""",
    "Tensor Scalar(other:Scalar)": "floor_divide_ true_divide",
    f"default>out {_SCALAR}": "floor_divide",
    """Tensor(-rounding_mode)>out Scalar(other:Scalar -rounding_mode) Tensor_mode>out_mode
        Scalar_mode(other:Scalar)""": "div",
    """Tensor_Tensor>Tensor_Tensor_out Tensor_Scalar(exponent:Scalar)>Tensor_Scalar_out
        Scalar(input:Scalar)>Scalar_out""": "float_power pow",
    "Tensor Scalar(exponent:Scalar)": "float_power_ pow_",
    "Tensor>OutTensor Scalar_Other(other:Scalar) Scalar_Self(input:Scalar)": "xlogy",
    "default>out other_scalar(other:Scalar) self_scalar(input:Scalar)": """special_xlog1py
        special_zeta""",
    "default>out n_scalar(n:Scalar) x_scalar(x:Scalar)": _within("special", _POLYNOMIALS),
    "Tensor>Tensor_out Scalar(weight:Scalar)>Scalar_out": "lerp",
    "Tensor Scalar(value:Scalar)": "fill fill_ masked_fill",
    "int_Tensor int_Scalar(value:Scalar)": "index_fill index_fill_",
    """default(min:Scalar? max:Scalar?)>out Tensor(min:Tensor? max:Tensor?)>Tensor_out""": "clamp",
    "default(min:Scalar)>out Tensor>Tensor_out": "clamp_min",
    "default(max:Scalar)>out Tensor>Tensor_out": "clamp_max",
    "default(-decimals)>out decimals(decimals:int)>decimals_out": "round",
    """self(input:Tensor other:Tensor)>self_out ScalarOther(input:Tensor other:Scalar)
        ScalarSelf(input:Scalar other:Tensor) Scalar(input:Scalar other:Scalar)""": "where",
    "Tensor": "frexp ldexp slice_copy split@_split_evenly unsafe_split",
    "Tensor>Tensor_out Scalar(input:Scalar)": "bucketize searchsorted",
    """Tensor_Tensor>Tensor_Tensor_out
        Tensor_Scalar(test_elements:Scalar test_elements=test_element)
        Scalar_Tensor(elements:Scalar elements=element)""": "isin",
    "int": "select select_copy transpose transpose_copy unbind unflatten",
    "int(dim:int)": "log_softmax softmax",
    "input(input=input)": "conv_transpose2d conv_transpose3d",
    "using_ints": "flatten",
    "int(source:int destination:int) intlist": "movedim",
    "default(-dim) dim(dim:int) dims(dim:int[])": "squeeze squeeze_copy",
    "default(-dim -keepdim) dim_IntList>IntList_out": "sum",
    "default(-dim -keepdim) dim>out": "mean",
    "default(-dim -keepdim) dim_int(dim:int)>int_out": "prod",
    "default(-dim -keepdim)>all_out dim(dim:int)>out dims>dims_out": "all any",
    "default(dim:int?) dim_IntList(dim:int[])": "count_nonzero",
    "default@_{}_of_all dim@_{}_along(keepdim:bool=False)": "max median min nanmedian",
    "default dtype@_view_with_dtype": "view",
    """default(-dim -keepdim -correction unbiased:bool?) dim(-correction unbiased:bool?)
        correction(-unbiased *correction *keepdim)""": "std std_mean var var_mean",
    "default(-stable)>values stable(*stable *dim *descending)>values_stable": "sort",
    "default(-stable) stable(*stable *dim *descending)": "argsort",
    "default(q:Tensor)>out scalar(q:float)>scalar_out": "nanquantile quantile",
    "src>src_out value(src:Scalar src=value)>value_out": "scatter",
    "src value(src:Scalar src=value)": "scatter_",
    "two>two_out": "scatter_reduce",
    "two": "scatter_reduce_",
    "self_int(repeats:int) self_Tensor(repeats:Tensor)": "repeat_interleave",
    "memory_format": "empty",
    "default(-m) m(m:int)": "eye",
    "default(start=end -end -step) start(end:Scalar -step) start_step(end:Scalar)": "arange",
    "default(-generator) generator": "rand rand_like randn randn_like randperm",
    "default(-p)": "bernoulli",
    "float(p:float=0.5) Tensor(p:Tensor)": "bernoulli_",
}
# These take a number wherever their schema has a Tensor.
TAKE_NUMBERS = {"add", "sub", "mul", "div", "floor_divide", "true_divide"}
# What a declaration does not say about its results.
RESULTS = {
    "Tensor[]": "chunk split split_with_sizes unbind unsafe_chunk unsafe_split "
    "unsafe_split_with_sizes",
    "Tensor Tensor": "max_pool2d_with_indices max_pool3d_with_indices std_mean var_mean",
    "bool": "allclose equal is_complex is_floating_point is_nonzero is_same_size",
    "int": "numel",
}
