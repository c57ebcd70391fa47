"""Neural networks. Reading a checkpoint needs only Parameter, so the rest loads on first use."""

from importlib import import_module

from .._base import late
from .parameter import Buffer, Parameter, UninitializedBuffer, UninitializedParameter

TYPE_CHECKING = False
if TYPE_CHECKING:
    from . import functional, init, modules, parallel, utils
    from .modules import *
else:
    _PARTS = ("functional", "init", "modules", "parallel", "utils")

    def __dir__():
        layers = vars(import_module(f"{__name__}.modules")).items()
        globals().update({name: value for name, value in layers if isinstance(value, type)})
        return sorted({*globals(), *_PARTS, "DataParallel"})

    def __getattr__(name):
        if name in _PARTS:
            return import_module(f"{__name__}.{name}")
        if name == "DataParallel":
            return __getattr__("parallel").DataParallel
        if name == "__all__":
            return [name for name in __dir__() if isinstance(globals().get(name), type)]
        if name.startswith("__"):
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}", name=name)
        if name.startswith("_") or name not in __dir__():
            return globals().setdefault(name, late.absent_name(__name__, name))
        return globals()[name]
