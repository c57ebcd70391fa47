"""What a bug report needs to say about this install: python -m rushlight info"""

from __future__ import annotations

import ctypes
import platform
from pathlib import Path

from .. import _core
from .._base.release import __version__
from ..cuda import _devices


def _lapack() -> str:
    (path,) = Path(__file__).parents[1].glob("_openblas/lib/libscipy_openblas.*")
    configuration = ctypes.CDLL(str(path)).scipy_openblas_get_config
    configuration.restype = ctypes.c_char_p
    return " ".join(configuration().decode().split())


def _cuda() -> str:
    try:
        _devices.driver()
    except RuntimeError as absence:
        return str(absence)
    return ", ".join(map(_devices.get_device_name, range(_devices.device_count())))


def report() -> str:
    from importlib.metadata import version

    facts = {
        "rushlight": __version__,
        "Python": f"{platform.python_version()} on {platform.platform()}",
        "NumPy": version("numpy"),
        "instruction set": _core.ISA,
        "threads": _core.thread_count(),
        "BLAS": _lapack(),
        "CUDA": _cuda(),
    }
    return "\n".join(f"{name:16} {fact}" for name, fact in facts.items())
