"""fft, rfft, hfft, their inverses, and each of those over two dims and over any."""

from __future__ import annotations

import math

from .. import _core
from .._base.checks import wrap_dims
from .._dispatch.annotations import Dims, Ints, Tensor
from .._dispatch.declare import composite
from .._formulas.flags import FUNCTION, OUT
from ._kernels import from_half_spectrum, to_spectrum

WHOLE, TO_HALF, FROM_HALF = range(3)
_real_to_spectrum = to_spectrum.named("rfft")


def _with_lengths(input: Tensor, dims: Ints, lengths: list[int]) -> Tensor:
    """Cut short, or padded with zeros at the end."""
    shape = list(input.shape)
    for dim, length in zip(dims, lengths):
        input = input.narrow(dim, 0, length) if length < shape[dim] else input
        shape[dim] = length
    if input.shape == tuple(shape):
        return input
    padded = input.new_zeros(shape)
    padded[tuple(map(slice, input.shape))] = input
    return padded


def _scale(norm: str | None, inverse: bool, count: int) -> float:
    if norm not in (None, "backward", "forward", "ortho"):
        raise RuntimeError(f"'norm' must be 'backward', 'forward' or 'ortho', not {norm!r}")
    return count**-0.5 if norm == "ortho" else 1 / count if inverse != (norm == "forward") else 1.0


def _transform(
    kind: int, inverse: bool, input: Tensor, sizes: Ints | None, dims: Ints | None, norm: str | None
) -> Tensor:
    input = input.to(_core.result_type(input, 1.0))
    if input.dtype.to_real().itemsize < 4 or (kind == TO_HALF and input.is_complex()):
        raise RuntimeError(f"a tensor of {input.dtype} is not supported")
    if dims is None:
        if len(sizes or ()) > input.ndim:
            raise RuntimeError(f"'s' is {sizes}, but the shape is only {list(input.shape)}")
        dims = tuple(range(0 if sizes is None else input.ndim - len(sizes), input.ndim))
    if dims and input.ndim == 0:
        raise IndexError(f"the dim {dims[0]} was named, but the tensor has no dims")
    dims, sizes = wrap_dims(dims, input.ndim), (-1,) * len(dims) if sizes is None else sizes
    if len(sizes) != len(dims) or (kind != WHOLE and not dims):
        raise RuntimeError(f"expected a length for each of some dims, but got {sizes} for {dims}")
    lengths = [input.size(dim) if size == -1 else size for dim, size in zip(dims, sizes)]
    if kind == FROM_HALF and sizes[-1] == -1:
        lengths[-1] = 2 * (lengths[-1] - 1)
    if min(lengths, default=1) < 1:
        raise RuntimeError(f"every length must be at least 1, but they are {lengths}")
    scale = _scale(norm, inverse, math.prod(lengths))
    if not dims:
        return input.to(input.dtype.to_complex(), copy=True)
    if kind == FROM_HALF:
        half = _with_lengths(input, dims, [*lengths[:-1], lengths[-1] // 2 + 1])
        return from_half_spectrum(
            half.to(half.dtype.to_complex()), dims, inverse, scale, lengths[-1]
        )
    transform = to_spectrum if input.is_complex() else _real_to_spectrum
    return transform(_with_lengths(input, dims, lengths), dims, inverse, scale, kind == TO_HALF)


def _declare(name: str, kind: int, inverse: bool, summary: str) -> None:
    def one(input: Tensor, n: int | None = None, dim: int = -1, norm: str | None = None) -> Tensor:
        if n is not None and n < 1:
            raise RuntimeError(f"'n' must be at least 1, but is {n}")
        return _transform(kind, inverse, input, None if n is None else (n,), (dim,), norm)

    def two(
        input: Tensor, s: Dims | None = None, dim: Dims = (-2, -1), norm: str | None = None
    ) -> Tensor:
        return _transform(kind, inverse, input, s, dim, norm)

    def many(
        input: Tensor, s: Dims | None = None, dim: Dims | None = None, norm: str | None = None
    ) -> Tensor:
        return _transform(kind, inverse, input, s, dim, norm)

    one.__doc__ = f"{summary} The signal is cut or padded to the length `n`."
    two.__doc__ = f"{name}n(), by default over the last two dims."
    many.__doc__ = f"{name}() over several dims, by default all, with the lengths `s`."
    for suffix, body in (("", one), ("2", two), ("n", many)):
        composite(FUNCTION | OUT, name=f"fft.{name}{suffix}")(body)


_declare("fft", WHOLE, False, "The discrete Fourier transform along `dim`.")
_declare("ifft", WHOLE, True, "The inverse of fft().")
_declare("rfft", TO_HALF, False, "fft() of real data, without the negative frequencies.")
_declare("irfft", FROM_HALF, True, "The inverse of rfft().")
_declare("hfft", FROM_HALF, False, "The real fft() of a Hermitian signal, given its first half.")
_declare("ihfft", TO_HALF, True, "The inverse of hfft().")
