"""Special functions. The stub beside this file lists the names."""

from . import ops  # noqa: F401
from ._registry import EXPORTS

globals().update(EXPORTS["special"])
__all__ = list(EXPORTS["special"])
