"""The classes of the named tuples that operators return."""

from __future__ import annotations

from ._dispatch.registry import RESULT_FIELDS
from ._dispatch.results import result_class
from .linalg import _classic  # noqa: F401


def __getattr__(name: str) -> type:
    if name not in RESULT_FIELDS:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return result_class(name, RESULT_FIELDS[name])
