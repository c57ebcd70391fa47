"""Windows, as signal.windows spells them and as the top level does. All are computed in double."""

from __future__ import annotations

import math

from .. import _core
from .._base.checks import check_category
from .._base.dtypes import float32, float64
from .._dispatch.annotations import Device, DType, Tensor
from .._dispatch.declare import composite
from .._formulas.flags import FACTORY, FLOAT, FUNCTION
from .._ops.creation.ranges import arange
from .._ops.special.bessel import i0e

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable
    from typing import Any

    # A window's heights, given the distances from its middle, and the distance of its ends.
    Shape = Callable[[Tensor, float], Tensor]

WINDOW = FUNCTION | FACTORY


def _sampled(shape: Shape, length: int, sym: bool, dtype: DType, device: Device | None) -> Tensor:
    """A periodic window is a symmetric one without its last sample."""
    reach = (length - 1 if sym or length == 1 else length) / 2
    return shape(arange(length, dtype=float64, device=device) - reach, reach).to(dtype)


def _signal_window(
    shape: Shape, M: int, sym: bool, dtype: DType | None, device: Device | None
) -> Tensor:
    dtype = dtype or _core.default_dtype()
    if M < 0 or dtype not in (float32, float64):
        raise ValueError(f"expected M >= 0 and float32 or float64, but got {M} and {dtype}")
    return _sampled(shape, M, sym, dtype, device)


def _classic_window(
    shape: Shape, length: int, periodic: bool, dtype: DType | None, device: Device | None
) -> Tensor:
    check_category(dtype := dtype or _core.default_dtype(), FLOAT, RuntimeError)
    if length < 0:
        raise RuntimeError(f"'window_length' must not be negative, but is {length}")
    return _sampled(shape, length, not periodic, dtype, device)


def _cosine_sum(weights: Iterable[float]) -> Shape:
    def heights(offsets: Tensor, reach: float) -> Tensor:
        if reach == 0:
            return offsets + 1
        angles = offsets * (math.pi / reach)
        return sum((weight * (angles * k).cos() for k, weight in enumerate(weights)), offsets * 0)

    return heights


def _triangle(offsets: Tensor, reach: float) -> Tensor:
    return 1 - offsets.abs() / (reach or 1)


def _half_sine(offsets: Tensor, reach: float) -> Tensor:
    return (offsets * (math.pi / (2 * reach + 1 or 1))).cos()


def _kaiser(beta: float) -> Shape:
    def heights(offsets: Tensor, reach: float) -> Tensor:
        # The scaled Bessel function does not overflow for a large beta.
        peak = offsets.new_full((), abs(beta))
        heights = peak * (1 - (offsets / (reach or 1)) ** 2).clamp_min(0).sqrt()
        return i0e(heights) / i0e(peak) * (heights - peak).exp()

    return heights


_HANN, _BLACKMAN = _cosine_sum((0.5, 0.5)), _cosine_sum((0.42, 0.5, 0.08))
_NUTTALL = _cosine_sum((0.3635819, 0.4891775, 0.1365995, 0.0106411))


def _declare_fixed(name: str, shape: Shape, summary: str, has_classic: bool = False) -> None:
    def window(
        M: int, *, sym: bool = True, dtype: DType | None = None, device: Device | None = None
    ) -> Tensor:
        return _signal_window(shape, M, sym, dtype, device)

    def classic(
        window_length: int,
        periodic: bool = True,
        *,
        dtype: DType | None = None,
        device: Device | None = None,
    ) -> Tensor:
        return _classic_window(shape, window_length, periodic, dtype, device)

    window.__doc__ = classic.__doc__ = summary
    composite(WINDOW, name=f"signal.windows.{name}")(window)
    if has_classic:
        composite(WINDOW, name=f"{name}_window")(classic)


_declare_fixed("hann", _HANN, "A raised cosine that is zero at its ends.", True)
_declare_fixed("blackman", _BLACKMAN, "Blackman's sum of three cosines.", True)
_declare_fixed("bartlett", _triangle, "A triangle that is zero at its ends.", True)
_declare_fixed("hamming", _cosine_sum((0.54, 0.46)), "A raised cosine that is 0.08 at its ends.")
_declare_fixed("nuttall", _NUTTALL, "Nuttall's sum of four cosines.")
_declare_fixed("cosine", _half_sine, "Half a period of a sine.")


@composite(WINDOW)
def hamming_window(
    window_length: int,
    periodic: bool = True,
    alpha: float = 0.54,
    beta: float = 0.46,
    *,
    dtype: DType | None = None,
    device: Device | None = None,
) -> Tensor:
    """`alpha`, plus a cosine of the height `beta`."""
    return _classic_window(_cosine_sum((alpha, beta)), window_length, periodic, dtype, device)


@composite(WINDOW)
def kaiser_window(
    window_length: int,
    periodic: bool = True,
    beta: float = 12.0,
    *,
    dtype: DType | None = None,
    device: Device | None = None,
) -> Tensor:
    """Kaiser's window, which narrows as `beta` grows."""
    return _classic_window(_kaiser(beta), window_length, periodic, dtype, device)


@composite(WINDOW, name="signal.windows.kaiser")
def kaiser(
    M: int,
    *,
    beta: float = 12.0,
    sym: bool = True,
    dtype: DType | None = None,
    device: Device | None = None,
) -> Tensor:
    """Kaiser's window, which narrows as `beta` grows."""
    if beta < 0:
        raise ValueError(f"'beta' must not be negative, but is {beta}")
    return _signal_window(_kaiser(beta), M, sym, dtype, device)


@composite(WINDOW, name="signal.windows.general_cosine")
def general_cosine(
    M: int, *, a: Any, sym: bool = True, dtype: DType | None = None, device: Device | None = None
) -> Tensor:
    """The sum of cosines of rising frequency, with the weights `a`."""
    if not (weights := list(a)):
        raise ValueError("'a' must hold at least one weight")
    return _signal_window(_cosine_sum(weights), M, sym, dtype, device)


@composite(WINDOW, name="signal.windows.general_hamming")
def general_hamming(
    M: int,
    *,
    alpha: float = 0.54,
    sym: bool = True,
    dtype: DType | None = None,
    device: Device | None = None,
) -> Tensor:
    """`alpha`, plus a cosine that lifts the middle to 1."""
    return _signal_window(_cosine_sum((alpha, 1 - alpha)), M, sym, dtype, device)


@composite(WINDOW, name="signal.windows.gaussian")
def gaussian(
    M: int,
    *,
    std: float = 1.0,
    sym: bool = True,
    dtype: DType | None = None,
    device: Device | None = None,
) -> Tensor:
    """A bell curve with the standard deviation `std`, in samples."""
    if not std > 0:
        raise ValueError(f"'std' must be positive, but is {std}")
    return _signal_window(lambda at, _: ((at / std) ** 2 / -2).exp(), M, sym, dtype, device)


@composite(WINDOW, name="signal.windows.exponential")
def exponential(
    M: int,
    *,
    center: float | None = None,
    tau: float = 1.0,
    sym: bool = True,
    dtype: DType | None = None,
    device: Device | None = None,
) -> Tensor:
    """A decay by e every `tau` samples, to both sides of `center`."""
    if not tau > 0 or (sym and center is not None):
        raise ValueError(f"expected tau > 0, and no center if sym, but got {tau} and {center}")

    def heights(offsets: Tensor, reach: float) -> Tensor:
        return ((offsets if center is None else offsets + (reach - center)).abs() / -tau).exp()

    return _signal_window(heights, M, sym, dtype, device)
