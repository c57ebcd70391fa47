"""Neural networks. Reading a checkpoint needs only Parameter, so the rest loads on first use."""

from .._base.lazy import on_first_use
from .parameter import Buffer, Parameter, UninitializedBuffer, UninitializedParameter

TYPE_CHECKING = False
if TYPE_CHECKING:
    from . import attention, functional, grad, init, modules, parallel, utils
    from .modules import *
else:
    __getattr__, __dir__ = on_first_use(__name__, {"modules": "*", "parallel": "DataParallel"})
