"""Operators by namespace, name and overload: `ops.aten.add.Tensor`, `ops.mylib.scale`."""

from __future__ import annotations

import os as _os

from ._declared import aten, rushlight
from ._overloads import Namespace as _Namespace

loaded_libraries: set[str] = set()
_refused_libraries: set[str] = set()


def load_library(path: str | _os.PathLike[str]) -> None:
    """Raises OSError: such a library is compiled against PyTorch's C++."""
    _refused_libraries.add(_os.fspath(path))
    raise OSError(f"load_library(): {path} needs PyTorch's C++ library, which rushlight lacks")


def __getattr__(name: str) -> _Namespace:
    if name.startswith("__"):
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}", name=name)
    return globals().setdefault(name, _Namespace(name))
