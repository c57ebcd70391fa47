"""Variances and covariances."""

from __future__ import annotations

from ... import _core
from ..._base.checks import check_category, reduced_dims, warn
from ..._base.dtypes import bool_, complex128, computed_in, float64, int64
from ..._dispatch.annotations import Choice, Dims, Ints, Scalar, Tensor
from ..._dispatch.declare import composite, front, primitive, reduction
from ..._dispatch.layers import whole_batch
from ..._formulas import libm
from ..._formulas.flags import ALONG_DIMS, COMPLEX, FUNCTION, INEXACT, INTEGER, INTERNAL, WITH_OUT
from ..pointwise.selection import where
from .reduction import count_of, moment, plus, total, with_dims_kept

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_WORTH_ONE_PASS = 1 << 16  # elements


@reduction(combine=plus, identity=0, dtypes=INEXACT)
def total_deviation(input: Tensor, centre: Tensor) -> Tensor:
    return input - centre


@reduction(combine=plus, identity=0, dtypes=INEXACT)
def total_squared_deviation(input: Tensor, centre: Tensor) -> Tensor:
    deviation = input - centre
    return deviation * deviation.conj()


@reduction(combine=plus, identity=0, dtypes=COMPLEX)
def total_deviation_and_square(input: Tensor, centre: Tensor) -> Tensor:
    """For real inputs. The two totals are the parts of one complex number."""
    deviation = input.real - centre.real
    return libm.make_complex(deviation, deviation * deviation)


def _centre(input: Tensor, dims: Ints, count: int) -> Tensor:
    wide = _core.promote_types(input.dtype, float64)
    mean = moment(total, dims, True, wide, input, divisor=count)
    if input.dtype is wide:  # no digits to spare, so the mean's own rounding is taken out
        error = moment(total_deviation, dims, True, wide, input, mean, divisor=count)
        mean += where(error.isfinite(), error, 0)
    return mean


def _squares_in_one_pass(input: Tensor, dims: Ints, keepdim: bool, count: int) -> Tensor:
    """Measured from the mean of a 64th of the elements, and then corrected.

    That lies within 8 deviations of the true mean, so the correction cancels about 6 bits at most.
    """
    longest = max(dims, key=input.size)
    sample = input.narrow(longest, 0, -(-input.size(longest) // 64))
    centre = total(dims, True, float64, sample).true_divide_(count_of(sample.shape, dims))
    sums = total_deviation_and_square(dims, keepdim, complex128, input, centre)
    return sums.imag.addcmul(sums.real, sums.real, value=-1 / count)


def _in_double(
    input: Tensor, dim: Dims | None, correction: float, keepdim: bool, root: bool
) -> Tensor:
    """The variance or its root, computed in double precision."""
    check_category(input.dtype, INEXACT, RuntimeError)
    dims, count = reduced_dims(dim, input.ndim), count_of(input.shape, dim)
    if count <= correction:
        warn(f"the correction {correction} leaves {count} elements no degrees of freedom")
    # Memory bounds a GPU's speed. A CPU is bound by arithmetic, and has no complex vectors.
    is_memory_bound = input.is_cuda and input.numel() >= _WORTH_ONE_PASS
    has_spare_bits = input.is_floating_point() and input.dtype is not float64
    freedom, dtype = max(count - correction, 0), input.dtype.to_real()
    if is_memory_bound and has_spare_bits:
        variances = _squares_in_one_pass(input, dims, keepdim, count).true_divide_(freedom)
        return (variances.sqrt_() if root else variances).to(dtype)
    centre = _centre(input, dims, count)
    operands = dims, keepdim, centre.dtype, input, centre
    return moment(
        total_squared_deviation, *operands, divisor=freedom, degree=2, root=root, result_dtype=dtype
    )


@primitive(INTERNAL | ALONG_DIMS, name="var")
def variance(input: Tensor, dim: Dims | None, correction: float, keepdim: bool) -> Tensor:
    return _in_double(input, dim, correction, keepdim, False)


@variance.derivative("input")
def _through_variance(grad: Tensor, input: Tensor, dim: Dims | None, correction: float) -> Tensor:
    freedom = max(count_of(input.shape, dim) - correction, 0)
    grad, input = (x.to(computed_in(x.dtype)) for x in (grad, input))
    return 2 * with_dims_kept(grad, input.shape, dim) / freedom * (input - input.mean(dim, True))


@primitive(INTERNAL | ALONG_DIMS, name="std")
def deviation(input: Tensor, dim: Dims | None, correction: float, keepdim: bool) -> Tensor:
    return _in_double(input, dim, correction, keepdim, True)


@deviation.derivative("input")
def _through_deviation(
    grad: Tensor, input: Tensor, result: Tensor, dim: Dims | None, correction: float
) -> Tensor:
    is_flat, result = result == 0, result.to(computed_in(result.dtype))
    return _through_variance(
        where(is_flat, 0, grad / where(is_flat, 1, 2 * result)), input, dim, correction
    )


@composite(INTERNAL)
def variance_and_mean(
    input: Tensor, dim: Dims | None, correction: float, keepdim: bool
) -> tuple[Tensor, Tensor]:
    return variance(input, dim, correction, keepdim), input.mean(dim, keepdim)


@composite(INTERNAL)
def deviation_and_mean(
    input: Tensor, dim: Dims | None, correction: float, keepdim: bool
) -> tuple[Tensor, Tensor]:
    return deviation(input, dim, correction, keepdim), input.mean(dim, keepdim)


def _settle(dim: Any, unbiased: bool | None, correction: Scalar | None) -> tuple[Any, Any]:
    """The dims and the correction. A bool in the place of `dim` is `unbiased`."""
    if type(dim) is bool and unbiased is None:
        dim, unbiased = None, dim
    if unbiased is None:
        return dim, 1.0 if correction is None else correction
    if correction is not None:
        raise TypeError("'unbiased' is the older spelling of 'correction'; give one of them")
    return dim, float(unbiased)


@front(WITH_OUT)
def var(
    input: Tensor,
    dim: Any = None,
    unbiased: bool | None = None,
    keepdim: bool = False,
    *,
    correction: Scalar | None = None,
) -> Choice[Tensor]:
    """The variance over `dim`: squared deviations, divided by their count less `correction`."""
    return variance, input, *_settle(dim, unbiased, correction), keepdim


@front(WITH_OUT)
def std(
    input: Tensor,
    dim: Any = None,
    unbiased: bool | None = None,
    keepdim: bool = False,
    *,
    correction: Scalar | None = None,
) -> Choice[Tensor]:
    """The square root of the variance."""
    return deviation, input, *_settle(dim, unbiased, correction), keepdim


@front(FUNCTION)
def var_mean(
    input: Tensor,
    dim: Any = None,
    unbiased: bool | None = None,
    keepdim: bool = False,
    *,
    correction: Scalar | None = None,
) -> Choice[tuple[Tensor, Tensor]]:
    """The variance and the mean."""
    return variance_and_mean, input, *_settle(dim, unbiased, correction), keepdim


@front(FUNCTION)
def std_mean(
    input: Tensor,
    dim: Any = None,
    unbiased: bool | None = None,
    keepdim: bool = False,
    *,
    correction: Scalar | None = None,
) -> Choice[tuple[Tensor, Tensor]]:
    """The standard deviation and the mean."""
    return deviation_and_mean, input, *_settle(dim, unbiased, correction), keepdim


def _check_weights(name: str, weights: Tensor, count: int, is_whole: bool) -> None:
    is_suited = weights.dtype.category == INTEGER if is_whole else weights.is_floating_point()
    if weights.ndim > 1 or weights.numel() != count or not is_suited:
        raise RuntimeError(
            f"'{name}' must be a vector of {count} {'integers' if is_whole else 'floats'}, one for "
            f"each observation, but is {weights.dtype}{list(weights.shape)}"
        )
    if not weights.is_meta and whole_batch(weights < 0).any():
        raise RuntimeError(f"'{name}' must not be negative, but holds {weights.min().item()}")


@composite()
def cov(
    input: Tensor,
    *,
    correction: int = 1,
    fweights: Tensor | None = None,
    aweights: Tensor | None = None,
) -> Tensor:
    """The covariances of the rows. `fweights` repeats columns, and `aweights` weighs them."""
    if input.ndim > 2 or input.dtype is bool_:
        raise RuntimeError(
            f"expected numbers in at most 2 dims, not {input.dtype}{list(input.shape)}"
        )
    rows = input if input.ndim == 2 else input.reshape(1, -1)
    if (wide := computed_in(rows.dtype)) is not rows.dtype:  # 16 bits cannot hold the sums
        found = cov(rows.to(wide), correction=correction, fweights=fweights, aweights=aweights)
        return found.to(rows.dtype)
    count, weights = rows.size(1), None
    for name, given in (("fweights", fweights), ("aweights", aweights)):
        if given is not None:
            _check_weights(name, given, count, is_whole=given is fweights)
            weights = given if weights is None else weights * given
    weight = rows.new_full((), count, dtype=int64) if weights is None else weights.sum()
    if weights is not None and not weight.is_meta and whole_batch(weight == 0).any():
        raise RuntimeError("the weights sum to zero, so they cannot be normalised")
    centred = rows - (rows if weights is None else rows * weights).sum(1, True) / weight
    if weights is not None and aweights is not None:
        freedom = weight - correction * (weights * aweights).sum() / weight
    else:
        freedom = weight - correction
    if not freedom.is_meta and whole_batch(freedom <= 0).any():
        warn(f"cov(): the correction {correction} leaves no degrees of freedom")
    weighted = centred if weights is None else (centred * weights).to(centred.dtype)
    sums = centred @ weighted.mT.conj()
    if sums.is_complex():  # rounding must not give the variances an imaginary part
        sums = (sums + sums.mH) / 2
    return (sums / freedom.clamp(min=0)).squeeze()


@composite()
def corrcoef(input: Tensor) -> Tensor:
    """The correlations of the rows."""
    if (wide := computed_in(input.dtype)) is not input.dtype:
        return corrcoef(input.to(wide)).to(input.dtype)
    covariances = cov(input)
    if covariances.ndim == 0:
        return covariances / covariances
    spreads = covariances.diagonal().real.sqrt()
    ratios = covariances / spreads.unsqueeze(1) / spreads
    if not ratios.is_complex():  # rounding may have pushed them past 1
        return ratios.clamp(-1, 1)
    return ratios.real.clamp(-1, 1) + 1j * ratios.imag.clamp(-1, 1)
