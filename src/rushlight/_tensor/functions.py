"""Every operator that is a top-level function. The stub beside this file lists them."""

from .. import _ops  # noqa: F401
from .._dispatch.registry import EXPORTS
from . import construction  # noqa: F401

globals().update(EXPORTS[""])
__all__ = list(EXPORTS[""])
