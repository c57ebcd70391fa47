"""Operators by namespace, name and overload: `ops.aten.add.Tensor`, `ops.mylib.scale`."""

from __future__ import annotations

import os as _os

from .._base import late
from ._declared import aten, rushlight
from ._overloads import Namespace as _Namespace

loaded_libraries: set[str] = set()
_refused_libraries: set[str] = set()


def load_library(path: str | _os.PathLike[str]) -> None:
    """Define the operators of a compiled library, if rushlight has its own; the file is not read.

    Any other raises OSError, since it is compiled against PyTorch's C++.
    """
    if late.supply_extension(path := _os.fspath(path)):
        loaded_libraries.add(_os.path.realpath(path))
        return
    _refused_libraries.add(path)
    raise OSError(
        f"load_library(): {path} needs PyTorch's C++ library, which rushlight lacks; write its "
        "operators in Python, with torch.library.custom_op()"
    )


def __getattr__(name: str) -> _Namespace:
    if name.startswith("__"):
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}", name=name)
    return globals().setdefault(name, _Namespace(name))
