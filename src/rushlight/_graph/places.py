"""The user's line that a step was recorded at."""

from __future__ import annotations

import linecache
import sys
from typing import Any

from .._base.checks import PACKAGE_FOLDER


def users_frame() -> tuple[Any, bool]:
    """The innermost frame outside the package, and whether any but the recorder's lie within."""
    frame, is_inside = sys._getframe(1), False
    while frame.f_back and (file := frame.f_code.co_filename).startswith(PACKAGE_FOLDER):
        is_inside |= not file.startswith(("_graph", "_dispatch", "_tensor"), len(PACKAGE_FOLDER))
        frame = frame.f_back
    return frame, is_inside


def current_place() -> str:
    frame = users_frame()[0]
    file, line = frame.f_code.co_filename, frame.f_lineno
    source = linecache.getline(file, line).strip()
    return f'  File "{file}", line {line}, in {frame.f_code.co_name}\n    {source}'
