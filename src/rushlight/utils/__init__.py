"""Tools around training, and for exchanging tensors."""

from .._base.lazy import on_first_use

TYPE_CHECKING = False
if TYPE_CHECKING:
    from . import _pytree, checkpoint, data, deterministic, dlpack, hooks
else:
    __getattr__, __dir__ = on_first_use(
        __name__, "_pytree checkpoint data deterministic dlpack hooks", {}
    )
