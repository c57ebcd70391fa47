"""Fourier transforms of every kind of length, against NumPy's in double precision."""

import numpy as np
import pytest

import rushlight
from tests.oracle import agrees, refuses, table

# Short, each radix, split in two, and with a large prime factor.
LENGTHS = [
    *range(1, 41),
    74,
    97,
    127,
    131,
    2 * 137,
    256,
    400,
    961,
    1001,
    1021,
    4096,
    6000,
    2 * 4099,
    3**9,
    2**17,
]


@pytest.mark.parametrize("name", ["fft", "ifft", "rfft", "irfft", "hfft", "ihfft"])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_any_length(name, dtype):
    random = np.random.default_rng(0)
    for length in LENGTHS:
        for rows, dim in [(1, 1), (19, 1), (19, 0)][: 1 if length > 10_000 else 3]:
            x = random.standard_normal((rows, length) if dim else (length, rows)).astype(dtype)
            if name in ("ifft", "irfft", "hfft"):
                x = x + 1j * x[::-1, ::-1]
            found = getattr(rushlight.fft, name)(rushlight.from_numpy(x), length, dim).numpy()
            exact = getattr(np.fft, name)(x.astype(np.result_type(x, float)), length, dim)
            assert found.real.dtype == dtype and found.shape == exact.shape
            error = np.linalg.norm(found - exact) / np.linalg.norm(exact)
            assert error < 6 * np.finfo(dtype).eps, (length, rows, dim)


@table("""
    torch.fft.rfftn(leaf(6, 37, 5), dim=(2, 1)), torch.fft.irfft2(leaf(4, 38), norm="ortho")
    torch.fft.fft2(leaf(41, 6, dtype=torch.cdouble).conj()), torch.fft.hfftn(leaf(3, 4), s=(5, 7))
    torch.fft.fftfreq(5, 0.1), torch.fft.rfftfreq(6), torch.fft.fftshift(floats(3, 4))
    leaf(2, 90).stft(16, 5, 12, torch.hann_window(12, dtype=torch.double), return_complex=True)
    [floats(50).stft(8, pad_mode=m, return_complex=True) for m in ("constant", "replicate")]
    floats(50).stft(8, pad_mode="circular", onesided=False, return_complex=True)
    floats(50).stft(16, 3, 9, center=False, return_complex=True, align_to_window=True)
    floats(99).stft(16, return_complex=True).istft(16, window=torch.hamming_window(16), length=90)
    [(torch.hann_window(n), torch.blackman_window(n, False)) for n in (0, 1, 6)]
    torch.bartlett_window(7), torch.kaiser_window(8, False, 4.0), torch.hamming_window(5, True, 0.6)
""")
def test_agrees(code):
    agrees(code, strides=False)


@table("""
    torch.fft.fft(floats(4), 0)
    torch.fft.fft(floats(4).half())
    torch.fft.rfft(floats(4, dtype=torch.cfloat))
    torch.fft.fftn(floats(4, 4), dim=(0, 0))
    torch.fft.fft(floats(4), norm="none")
    floats(4).stft(16, return_complex=True)
""")
def test_refuses(code):
    refuses(code)
