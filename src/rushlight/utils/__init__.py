"""Tools around training, and for exchanging tensors."""

from .._base.lazy import on_first_use

TYPE_CHECKING = False
if TYPE_CHECKING:
    from . import (
        _python_dispatch,
        _pytree,
        checkpoint,
        data,
        deterministic,
        dlpack,
        flop_counter,
        hooks,
        tensorboard,
    )
    from ._swapping import swap_tensors
else:
    __getattr__, __dir__ = on_first_use(__name__, {"_swapping": "swap_tensors"})
