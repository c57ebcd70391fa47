"""The three kinds of transform, over any dims and of any length, with their derivatives."""

from __future__ import annotations

import math
from functools import lru_cache

from .._base.dtypes import float64
from .._core import launch, new_empty
from .._dispatch.annotations import Device, DType, Ints, Tensor
from .._dispatch.declare import primitive
from .._formulas.flags import ALONG_DIMS, INTERNAL, LINEAR
from .._ops.creation.ranges import arange

_LARGEST_RADIX = 127  # as in csrc/cpu/simd/fourier_plan.h

_CONVOLVED_AT_ONCE = 1 << 16


def _is_smooth(length: int) -> bool:
    for factor in range(2, _LARGEST_RADIX + 1):
        while length % factor == 0:
            length //= factor
    return length == 1


def _roomy_length(least: int) -> int:
    """A length from `least` up that the kernel is quick at."""
    return min(odd << (-(-least // odd) - 1).bit_length() for odd in (1, 3, 5, 9, 15, 25))


@lru_cache(maxsize=8)
def _chirp(length: int, inverse: bool, dtype: DType, device: Device) -> tuple[Tensor, Tensor]:
    """exp(-i pi k^2 / length), and the spectrum of its conjugate, wrapped around a roomy length."""
    steps = arange(length, device=device)
    angles = (steps * steps % (2 * length)).to(float64) * (math.pi / length)
    chirp = (angles * (1j if inverse else -1j)).exp()
    wrapped = chirp.new_zeros(_roomy_length(2 * length - 1))
    wrapped[:length] = chirp.conj()
    wrapped[1 - length :] = chirp[:0:-1].conj()
    launch("fft", wrapped, wrapped, False, 1 / len(wrapped))
    return chirp.to(dtype), wrapped.to(dtype)


def _as_convolution(result: Tensor, input: Tensor, inverse: bool, scale: float) -> None:
    """Bluestein's method, which does a transform of any length by two of a smooth length."""
    length = (input if result.is_complex() else result).size(-1)
    chirp, spectrum = _chirp(length, inverse, input.dtype.to_complex(), input.device)
    work = chirp.new_zeros(*input.shape[:-1], len(spectrum))
    given = work[..., : input.size(-1)].copy_(input)
    if not result.is_complex():  # each bin but the ends also stands for its conjugate
        given.mul_(bin_counts(length, result))
        given.imag[..., :: length // 2 if length % 2 == 0 else length] = 0
    given.mul_(chirp[: input.size(-1)])
    launch("fft", work, work, False, 1.0)
    launch("fft", work.mul_(spectrum), work, True, scale)
    found = work[..., : result.size(-1)].mul_(chirp[: result.size(-1)])
    result.copy_(found if result.is_complex() else found.real)


def _along(dim: int, result: Tensor, input: Tensor, inverse: bool, scale: float) -> Tensor:
    rows, source = result.transpose(dim, -1), input.transpose(dim, -1)
    if not input.is_cpu or _is_smooth((source if result.is_complex() else rows).size(-1)):
        launch("fft", rows, source, inverse, scale)
    elif result.numel():
        # A band at a time, so that the several passes stay in the cache.
        band = max(_CONVOLVED_AT_ONCE * len(rows) // max(rows.numel(), source.numel()), 1)
        pairs = zip(rows.split(band), source.split(band)) if rows.ndim > 1 else [(rows, source)]
        for pair in pairs:
            _as_convolution(*pair, inverse, scale)
    return result


def _resized(input: Tensor, dim: int, length: int, dtype: DType) -> Tensor:
    return new_empty((*input.shape[:dim], length, *input.shape[dim + 1 :]), dtype, input.device)


def bin_counts(length: int, like: Tensor, trailing_dims: int = 0) -> Tensor:
    """How many bins of a whole spectrum each bin of its first half stands for."""
    counts = like.new_ones(length // 2 + 1, dtype=like.dtype.to_real())
    counts[1 : (length + 1) // 2] = 2
    return counts.view(-1, *[1] * trailing_dims)


@primitive(INTERNAL | ALONG_DIMS | LINEAR)
def to_spectrum(input: Tensor, dims: Ints, inverse: bool, scale: float, halved: bool) -> Tensor:
    """The transform of real or complex data. If `halved`, the last of `dims` keeps half."""
    *others, last = dims
    length = input.size(last) // 2 + 1 if halved else input.size(last)
    result = _resized(input, last, length, input.dtype.to_complex())
    _along(last, result, input, inverse, scale)
    for dim in others:
        _along(dim, result, result, inverse, 1.0)
    return result


@to_spectrum.derivative("input")
def _(
    grad: Tensor, input_shape: Ints, dims: Ints, inverse: bool, scale: float, halved: bool
) -> Tensor:
    if not halved:
        return to_spectrum(grad, dims, not inverse, scale, False)
    length = input_shape[dims[-1]]
    shares = grad / bin_counts(length, grad, grad.ndim - 1 - dims[-1])
    return from_half_spectrum(shares, dims, not inverse, scale, length)


@primitive(INTERNAL | ALONG_DIMS | LINEAR)
def from_half_spectrum(
    input: Tensor, dims: Ints, inverse: bool, scale: float, length: int
) -> Tensor:
    """The real transform of Hermitian data, whose last of `dims` holds length // 2 + 1 bins."""
    *others, last = dims
    if others:
        input = to_spectrum(input, others, inverse, 1.0, False)
    return _along(last, _resized(input, last, length, input.dtype.to_real()), input, inverse, scale)


@from_half_spectrum.derivative("input")
def _(grad: Tensor, dims: Ints, inverse: bool, scale: float, length: int) -> Tensor:
    counts = bin_counts(length, grad, grad.ndim - 1 - dims[-1])
    return to_spectrum(grad, dims, not inverse, scale, True) * counts
