"""In a source checkout, refuses an extension whose kernels came from other formulas."""

import os

from .. import _core

_OPERATORS = os.path.join(os.path.dirname(os.path.dirname(__file__)), "_ops")


def _last_change() -> float:
    subjects = [
        entry for entry in os.scandir(_OPERATORS) if entry.is_dir() and entry.name[0] != "_"
    ]
    families = [entry for subject in subjects for entry in os.scandir(subject) if entry.is_file()]
    return max(family.stat().st_mtime for family in families)


def check_build() -> None:
    is_checkout = os.path.exists(f"{_OPERATORS}/../../../codegen/kernels.py")
    if not is_checkout or _last_change() <= os.stat(_core.__file__).st_mtime:
        return
    from pathlib import Path

    from . import flags
    from .translator import Library

    if Library(Path(_OPERATORS), vars(flags)).digest() != _core.FORMULA_HASH:
        raise ImportError("a formula has changed since rushlight was compiled; run `make build`")


check_build()
