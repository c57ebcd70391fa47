"""Which frequency each bin of a spectrum holds."""

from __future__ import annotations

from .. import _core
from .._base.checks import check_category
from .._base.dtypes import float64
from .._dispatch.annotations import Device, Dims, DType, Tensor
from .._dispatch.declare import composite, primitive
from .._formulas.flags import FUNCTION, INEXACT
from .._ops.creation.ranges import arange
from .._ops.creation.sized import SIZED


def _in_cycles(bins: Tensor, n: int, d: float, dtype: DType | None) -> Tensor:
    check_category(dtype := dtype or _core.default_dtype(), INEXACT, RuntimeError)
    if n < 0:
        raise RuntimeError(f"'n' must not be negative, but is {n}")
    return (bins / (n * d)).to(dtype)


@primitive(SIZED, name="fft.fftfreq")
def fftfreq(
    n: int, d: float = 1.0, *, dtype: DType | None = None, device: Device | None = None
) -> Tensor:
    """The frequencies of the bins of fft(), for `n` samples that are `d` apart."""
    bins = arange(max(n, 0), dtype=float64, device=device)
    bins[(n + 1) // 2 :] -= n
    return _in_cycles(bins, n, d, dtype)


@primitive(SIZED, name="fft.rfftfreq")
def rfftfreq(
    n: int, d: float = 1.0, *, dtype: DType | None = None, device: Device | None = None
) -> Tensor:
    """The frequencies of the bins of rfft(), for `n` samples that are `d` apart."""
    return _in_cycles(arange(max(n, 0) // 2 + 1, dtype=float64, device=device), n, d, dtype)


def _shifted(input: Tensor, dim: Dims | None, direction: int) -> Tensor:
    dims = tuple(range(input.ndim)) if dim is None else dim
    if input.ndim == 0 and not dims:
        return input.clone()
    return input.roll([direction * (input.size(d) // 2) for d in dims], dims)


@composite(FUNCTION, name="fft.fftshift")
def fftshift(input: Tensor, dim: Dims | None = None) -> Tensor:
    """A spectrum rolled along `dim`, by default every dim, so that frequency 0 is in the middle."""
    return _shifted(input, dim, 1)


@composite(FUNCTION, name="fft.ifftshift")
def ifftshift(input: Tensor, dim: Dims | None = None) -> Tensor:
    """The inverse of fftshift()."""
    return _shifted(input, dim, -1)
