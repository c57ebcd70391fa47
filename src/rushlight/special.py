"""Special functions. The stub beside this file lists the names."""

from . import _ops  # noqa: F401
from ._dispatch.registry import EXPORTS

globals().update(EXPORTS["special"])
__all__ = list(EXPORTS["special"])
