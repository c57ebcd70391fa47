"""Linear algebra. The stub beside this file lists the names."""

from . import ops  # noqa: F401
from ._declare import EXPORTS

globals().update(EXPORTS["linalg"])
__all__ = list(EXPORTS["linalg"])
