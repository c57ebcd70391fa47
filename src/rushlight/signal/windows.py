"""Window functions. The stub beside this file lists the names."""

from .._dispatch.registry import EXPORTS
from . import _windows  # noqa: F401

globals().update(EXPORTS["signal.windows"])
__all__ = list(EXPORTS["signal.windows"])
