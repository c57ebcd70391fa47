"""Quantized layers."""

from ..._base.lazy import on_first_use

TYPE_CHECKING = False
if TYPE_CHECKING:
    from . import quantized
else:
    __getattr__, __dir__ = on_first_use(__name__)
