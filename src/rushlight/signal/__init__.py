"""Signal processing: windows, and the short-time Fourier transform."""

from . import windows

__all__ = ["windows"]
