"""Every operator that is a top-level function. The stub beside this file lists them."""

from . import _construct, ops  # noqa: F401
from ._registry import EXPORTS

globals().update(EXPORTS[""])
__all__ = list(EXPORTS[""])
