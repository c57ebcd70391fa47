"""In a source checkout, refuses an extension whose kernels came from other formulas."""

import os

from . import _core

_PACKAGE = os.path.dirname(__file__)


def check_build() -> None:
    if not os.path.exists(f"{_PACKAGE}/../../codegen/kernels.py"):
        return
    built = os.stat(_core.__file__).st_mtime
    with os.scandir(f"{_PACKAGE}/ops") as entries:
        if all(entry.is_dir() or entry.stat().st_mtime <= built for entry in entries):
            return
    from pathlib import Path

    from . import _forms
    from ._formula import Library

    if Library(Path(_PACKAGE, "ops"), vars(_forms)).digest() != _core.FORMULA_HASH:
        raise ImportError("a formula has changed since rushlight was compiled; run `make build`")


check_build()
