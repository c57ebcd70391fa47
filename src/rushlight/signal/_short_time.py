"""Spectra of overlapping frames, and the signal that they came from."""

from __future__ import annotations

from .._base.checks import check_category, check_ndim, check_same_device, warn
from .._dispatch.annotations import Tensor
from .._dispatch.declare import composite
from .._dispatch.layers import whole_batch
from .._formulas.flags import COMPLEX, INEXACT
from .._ops.copies.joining import cat
from .._ops.copies.margins import extended
from .._ops.creation.ranges import arange
from .._ops.views.complex_parts import view_as_real
from ..fft import fft, ifft, irfft, rfft


def _with_zeros(signal: Tensor, before: int, after: int) -> Tensor:
    lead, tail = [signal.new_zeros(*signal.shape[:-1], count) for count in (before, after)]
    return cat((lead, signal, tail), -1) if before or after else signal


def _framing(
    input: Tensor, n_fft: int, hop_length: int | None, win_length: int | None, window: Tensor | None
) -> tuple[int, Tensor]:
    """The hop, and the window in the middle of a frame."""
    hop = n_fft // 4 if hop_length is None else hop_length
    width = n_fft if win_length is None else win_length
    if hop < 1 or not 0 < width <= n_fft:
        raise RuntimeError(
            f"expected hop_length > 0 and 0 < win_length <= n_fft, "
            f"but got {hop}, {width} and {n_fft}"
        )
    window = input.new_ones(width, dtype=input.dtype.to_real()) if window is None else window
    check_same_device(input, window)
    if window.shape != (width,):
        raise RuntimeError(f"'window' must have the shape [{width}], not {list(window.shape)}")
    before = (n_fft - width) // 2
    return hop, _with_zeros(window, before, n_fft - width - before)


@composite()
def stft(
    input: Tensor,
    n_fft: int,
    hop_length: int | None = None,
    win_length: int | None = None,
    window: Tensor | None = None,
    center: bool = True,
    pad_mode: str = "reflect",
    normalized: bool = False,
    onesided: bool | None = None,
    return_complex: bool | None = None,
    align_to_window: bool | None = None,
) -> Tensor:
    """The spectrum of each windowed frame of a signal, with the frames along the last dim."""
    check_ndim("input", input, 1, 2)
    check_category(input.dtype, INEXACT, RuntimeError)
    hop, window = _framing(input, n_fft, hop_length, win_length, window)
    is_complex = input.is_complex() or window.is_complex()
    if return_complex is None and not is_complex:
        raise RuntimeError("real input needs return_complex=, and True is the better choice")
    if (onesided and is_complex) or (center and align_to_window is not None):
        raise RuntimeError("onesided= needs real data, and align_to_window= needs center=False")
    if center and pad_mode == "constant":
        input = _with_zeros(input, n_fft // 2, n_fft // 2)
    elif center:
        input = extended(input, -1, n_fft // 2, n_fft // 2, pad_mode)
    if input.size(-1) < n_fft:
        raise RuntimeError(f"n_fft={n_fft} is more than the signal's {input.size(-1)} samples")
    if align_to_window:
        spare = n_fft - (win_length or n_fft)
        input = _with_zeros(input, spare // 2, spare - spare // 2)
    transform = fft if is_complex or onesided is False else rfft
    frames = input.unfold(-1, n_fft, hop) * window
    spectra = transform(frames, norm="ortho" if normalized else None).mT
    if return_complex is False:
        warn("return_complex=False is deprecated; call view_as_real() on the complex result")
        return view_as_real(spectra)
    return spectra


def _overlapped(frames: Tensor, hop: int) -> Tensor:
    """The sum of the frames, each placed `hop` after the last."""
    count, width = frames.shape[-2:]
    length = width + hop * (count - 1)
    places = arange(length, device=frames.device).unfold(0, width, hop).flatten()
    return frames.new_zeros(*frames.shape[:-2], length).index_add_(-1, places, frames.flatten(-2))


@composite()
def istft(
    input: Tensor,
    n_fft: int,
    hop_length: int | None = None,
    win_length: int | None = None,
    window: Tensor | None = None,
    center: bool = True,
    normalized: bool = False,
    onesided: bool | None = None,
    length: int | None = None,
    return_complex: bool = False,
) -> Tensor:
    """The signal whose stft() is nearest to the given spectra."""
    check_ndim("input", input, 2, 3)
    check_category(input.dtype, COMPLEX, RuntimeError)
    hop, window = _framing(input, n_fft, hop_length, win_length, window)
    bins, count = input.shape[-2:]
    onesided = bins != n_fft if onesided is None else onesided
    if input.numel() == 0 or bins != (n_fft // 2 + 1 if onesided else n_fft):
        raise RuntimeError(f"the shape {list(input.shape)} does not hold spectra of n_fft={n_fft}")
    if hop > (win_length or n_fft):
        raise RuntimeError(f"hop_length={hop} leaves gaps between the windows")
    if onesided if return_complex else window.is_complex():
        raise RuntimeError("a complex signal needs return_complex=True and two-sided spectra")
    transform = ifft if return_complex else irfft
    frames = transform(input.mT, n_fft, -1, "ortho" if normalized else None)
    start = n_fft // 2 if center else 0
    kept = slice(start, (-start or None) if length is None else start + length)
    signal = _overlapped(frames * window, hop)[..., kept]
    envelope = _overlapped((window * window).expand(count, n_fft), hop)[kept]
    if not input.is_meta and whole_batch(envelope.abs() < 1e-11).any():
        raise RuntimeError("the windows overlap too little: some samples are under none of them")
    if length is not None and length > len(envelope):
        warn(f"the spectra hold {len(envelope)} samples, so zeros pad them to length={length}")
    return _with_zeros(signal / envelope, 0, length - len(envelope) if length else 0)
