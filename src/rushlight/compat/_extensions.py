"""The compiled extensions whose operators rushlight supplies, in place of loading them."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any

from .. import amp, library
from .._base import late
from .._base.checks import name_error

Kernel = Callable[..., Any]
# By a file's folder and stem: the modules whose import defines its operators.
SUPPLIED = {
    ("torchvision", "_C"): ["_vision.boxes", "_vision.deformable", "_vision.regions"],
    ("torchvision", "image"): ["_vision.images"],
}


def supply(path: str) -> bool:
    """Whether the operators of this library are now defined."""
    modules = SUPPLIED.get((Path(path).parent.name, Path(path).name.partition(".")[0]), [])
    for module in modules:
        late.imported(f"compat.{module}")
    return bool(modules)


def operator(name: str, schema: str) -> Callable[[Kernel], Kernel]:
    """Makes a function the kernel, for every device, of a new operator "namespace::name"."""

    def define(function: Kernel) -> Kernel:
        @functools.wraps(function)
        def kernel(*args: Any) -> Any:
            with contextlib.ExitStack() as stack:  # autocast never sees into a compiled kernel
                for kind in filter(amp.autocast_mode.is_autocast_enabled, ("cpu", "cuda")):
                    stack.enter_context(amp.autocast(kind, enabled=False))
                try:
                    return function(*args)
                except Exception as error:
                    name_error(error, name.partition("::")[2])
                    raise

        library.define(name, schema)
        library.impl(name, "default", kernel)
        return function

    return define
