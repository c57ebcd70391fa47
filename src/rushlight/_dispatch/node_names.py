"""What each operator's grad_fn is called, which is what PyTorch calls it.

An operator that is not listed has its own name, as `log_softmax` has LogSoftmaxBackward0. A
composite or a front that is listed renames the last node that it made.

    key=Name.1        NameBackward1; without the dot, NameBackward0; after `!`, Name as it stands
    key               the operator's own name
    key(a,b)=...      when each of these arguments is no tensor, if it could be a tensor or a
                      number, and otherwise is not the default
    key/name=...      for the form of the operator that has this __name__
"""

from __future__ import annotations

from .._core import Op
from .._formulas.flags import Kind

_CASTS = "bool byte char short int long half bfloat16 float double chalf cfloat cdouble"
_VIEWS = """alias as_strided diagonal expand permute select slice squeeze t transpose unfold
unsqueeze view view_as_real view_as_complex"""
_FUNCTIONAL = """avg_pool1d avg_pool2d avg_pool3d binary_cross_entropy celu embedding_bag glu
binary_cross_entropy_with_logits grouped_mm huber_loss mse_loss multi_margin_loss nll_loss pdist
multilabel_margin_loss smooth_l1_loss soft_margin_loss affine_grid=AffineGridGenerator fold=Col2Im
grid_sample=GridSampler2D group_norm=NativeGroupNorm linear=Mm linear(bias)=Addmm unfold=Im2Col
prelu=PreluKernel rrelu=RreluWithNoise"""
_OTHERS = """
Tensor.copy_=!CopyBackwards fill_=Fill.2 Tensor.contiguous=Clone _convert=ToCopy _repeat_each=View
narrow_copy _copy_with_storage=Clone Tensor.index_reduce_ masked_select/index=Index

reshape=View unflatten=View swapaxes=Transpose Tensor.mT=Transpose movedim=Permute Tensor.T=Permute
broadcast_to=Expand _conjugated=Conj _stored_parts=ViewAsReal _negated=NegView _slice_dim=Slice
narrow=Slice _copied_diagonal=Diagonal.0_copy _reinterpret=AsStrided chunk=Split
unsafe_chunk=UnsafeSplit

sub/__rsub__=Rsub.1 rsub=Rsub rsub(other)=Rsub.1 true_divide=Div true_divide/__rtruediv__=Mul
_divide_toward_zero=Div.2 _divide_downward=Div.2 floor_divide=!NotImplemented
_floored_remainder=Remainder.1 _floored_remainder(other)=Remainder _truncated_remainder=Fmod.1
_truncated_remainder(other)=Fmod _blend=Lerp.1 _blend(weight)=Lerp _with_sign_of=Copysign
_with_sign_of(other)=Copysign.1 _fill_where=MaskedFill.1 _fill_where(value)=MaskedFill clamp
clamp(min,max)=Clamp.1 heaviside=!NotImplemented _replace_nonfinite=NanToNum _from_parts=Complex
polar _flip_imaginary=ConjPhysical _log_odds=Logit _clamped_log_odds=Logit _round_to_whole=Round
_round_to_fraction=Round.1 _round_to_multiple=Round.1 _next_float=Nextafter _shift_exponent=Ldexp
_next_narrow_float=Nextafter _times_power_of_two=Ldexp _uniform_power=Pow _second_power=Pow
_general_power=Pow.1 _general_power(input)=Pow.2 _general_power(exponent)=Pow
_complex_power=Pow.1 _complex_power(input)=Pow.2 _complex_power(exponent)=Pow
_times_log=Xlogy _times_log(input)=Xlogy.1 _times_log(other)=Xlogy.2
_times_log1p=SpecialXlog1Py _times_log1p(input)=SpecialXlog1Py.1
_times_log1p(other)=SpecialXlog1Py.2

_hurwitz_zeta=SpecialZeta _hurwitz_zeta(input)=SpecialZeta.1 _hurwitz_zeta(other)=SpecialZeta.2
special.ndtr=Mul.1 _trigamma=Polygamma _digamma_derivative=Polygamma mvlgamma

Tensor.bernoulli_=Bernoulli.1 Tensor.bernoulli_(p)=Bernoulli.2 bernoulli(p)=Bernoulli.2
Tensor.random_=Random.2 normal=Normal.3 normal(mean)=Normal.2 normal(std)=Normal.1

sum(dim)=Sum.1 mean(dim)=Mean.1 prod(dim)=Prod.1 dist renorm _distances=Cdist _runs=Unique2
_distances_by_product=EuclideanDist _max_of_all=Max.1 _min_of_all=Min.1 _median_of_all=Median
_nanmedian_of_all=Nanmedian _median_along=Median.1 _nanmedian_along=Nanmedian.1 quantile=Squeeze.4
nanquantile=Squeeze.4 matmul=Mm vdot

_exact_gelu=Gelu _tanh_gelu=Gelu _masked_score=Add _replace_low=Threshold _look_up=Embedding
_attend=ScaledDotProductFlashAttentionForCpu _windows=Unfold _overlap_add=Col2Im
_window_maxima=MaxPool2DWithIndices _surprise=BinaryCrossEntropy _softmax_loss=NllLoss
_convolve=Convolution _spread=Convolution _correlate=ConvolutionBackward _alignment_loss=CtcLoss
_through_alignment=CtcLossBackward _rescale=NativeBatchNorm _standardise=NativeLayerNorm
_standardise/batch_norm=NativeBatchNorm _standardise/group_norm=NativeGroupNorm
_lstm_layer=!LstmLayerBackward

_substitute=LinalgSolveTriangular linalg.solve_triangular _factor_lu=LinalgLuFactorEx cholesky
linalg.lu_solve _solve_factored=LinalgSolveEx _factor_hermitian=LinalgEigh ormqr _fit=LinalgLstsq
_factor_general=LinalgEig linalg.householder_product _factor_svd=LinalgSvd

_take_values=Values _put_values=SparseCooTensorWithDimsAndTensors _densify=ToDense _times_dense=Mm
_put_values/compressed=SparseCompressedTensor _lay_out=ToSparse.1 _lay_out/coalesce=Coalesce
_look_up_sparsely=Embedding

_to_spectrum=FftC2C _to_spectrum/rfft=FftR2C _from_half_spectrum=FftC2R
"""


def _capitalised(words: str) -> str:
    return words.title().replace("_", "")


# By key: each short name, after the parameters that call for it. The usual one has none.
TABLE: dict[str, dict[tuple[str, ...], str]] = {}
for _entry in (
    *[f"{name}_copy={_capitalised(name)}.0_copy" for name in _VIEWS.split()],
    *[f"Tensor.{name}=ToCopy" for name in _CASTS.split()],
    *[f"nn.functional.{entry}" for entry in _FUNCTIONAL.split()],
    *_OTHERS.split(),
):
    _case, _, _short = _entry.partition("=")
    _key, *_parameters = _case.rstrip(")").replace("(", ",").split(",")
    TABLE.setdefault(_key, {})[tuple(_parameters)] = _short


def node_names(op: Op) -> tuple[tuple[int, str], ...]:
    """Each name after a bit for each of its parameters. The first that applies counts."""
    declaration = op.declaration
    cases = TABLE.get(f"{op.key}/{op.__name__}") or TABLE.get(op.key, {})
    if not cases and declaration.kind >= Kind.COMPOSITE:
        return ()
    own = _capitalised(declaration.full_name.removeprefix("nn_functional"))
    found = []
    for parameters, short in sorted(({(): own} | cases).items(), key=lambda case: not case[0]):
        name, _, number = (short or own).partition(".")
        bits = sum(1 << declaration.body.__code__.co_varnames.index(p) for p in parameters)
        found.append((bits, name[1:] if name[0] == "!" else f"{name}Backward{number or 0}"))
    return tuple(found)
