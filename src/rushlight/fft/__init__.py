"""Fourier transforms. The stub beside this file lists the names."""

import sys

from .._base import late
from .._dispatch.registry import EXPORTS
from . import _frequencies, _transforms

globals().update(EXPORTS["fft"])
__all__ = list(EXPORTS["fft"])


class _OnceAFunction(type(sys)):
    """torch.fft(...) is an old spelling."""

    def __call__(self, *args, **kwargs):
        return late.old_fft(*args, **kwargs)


sys.modules[__name__].__class__ = _OnceAFunction
