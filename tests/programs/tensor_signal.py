"""Spectra, filtering, a mel spectrogram and an STFT round trip of a synthetic signal."""

import math

import numpy as np
import torch


def show(name, t):
    print(f"{name}:", *(f"{v:.7g}" for v in torch.as_tensor(t).flatten().tolist()))


rate, n = 8000, 4000  # not a power of two, on purpose
t = torch.arange(n, dtype=torch.float64) / rate
x = torch.sin(2 * math.pi * 440 * t) + 0.5 * torch.cos(2 * math.pi * 1250 * t)
x += 0.3 * torch.sin(2 * math.pi * (2000 * t + 1500 * t**2))
x = (x + torch.from_numpy(np.random.RandomState(0).normal(0, 0.1, n))).float()

spectrum = torch.fft.rfft(x)
freqs = torch.fft.rfftfreq(n, d=1 / rate)
height, where = spectrum.abs().topk(2)
show("peak_hz", freqs[where])
show("peak_amplitude", 2 * height / n)
show("phase_440", spectrum[where[0]].angle())
windows = [
    torch.hann_window,
    torch.hamming_window,
    torch.blackman_window,
    torch.bartlett_window,
    torch.kaiser_window,
]
show("window_energy", torch.stack([w(255).square().sum() for w in windows]))

taps = torch.sinc(0.2 * (torch.arange(101) - 50)) * torch.hamming_window(101, periodic=False)
taps /= taps.sum()
size = n + 100
low = torch.fft.irfft(torch.fft.rfft(x, n=size) * torch.fft.rfft(taps, n=size), n=size)
direct = x.unfold(0, 101, 1) @ taps.flip(0)
show("lowpass_rms", torch.stack([low[100:n].square().mean().sqrt(), direct.square().mean().sqrt()]))

window = torch.hann_window(400)
spec = torch.stft(x, n_fft=400, hop_length=160, window=window, return_complex=True)
power = spec.real**2 + spec.imag**2
edges = 700 * (10 ** (torch.linspace(0, 2595 * math.log10(1 + 4000 / 700), 10) / 2595) - 1)
slope = edges[None] - torch.linspace(0, 4000, 201)[:, None]
width = edges.diff()
bank = torch.minimum(-slope[:, :-2] / width[:-1], slope[:, 2:] / width[1:]).clamp_min(0)
show("stft_shape", list(spec.shape))
show("log_mel", (bank.T @ power).clamp(min=1e-10).log10().mean(1))
back = torch.istft(torch.polar(spec.abs(), spec.angle()), 400, 160, window=window, length=n)
show("round_trip_ok", int(torch.allclose(back, x, atol=1e-3)))

h = torch.zeros(n)
h[0] = h[n // 2] = 1
h[1 : n // 2] = 2
show("envelope_mean", torch.fft.ifft(torch.fft.fft(x) * h).abs().mean())
image = x[:1200].view(30, 40)
cross = torch.fft.fft2(image.roll((3, -7), (0, 1))) * torch.fft.fft2(image).conj()
peak = torch.fft.fftshift(torch.fft.ifft2(cross / cross.abs()).real).argmax().item()
show("shift", [peak // 40 - 15, peak % 40 - 20])
