"""TorchScript: tracing, and PyTorch's archives. script() compiles nothing, so Python runs."""

from typing import Final

from .. import nn
from .._base.lazy import on_first_use as _on_first_use
from .._base.stored_names import publish
from ..nn import modules as _layer_classes
from ._marks import (
    Attribute,
    _overload,
    _overload_method,
    _script_if_tracing,
    annotate,
    enable_onednn_fusion,
    export,
    fork,
    ignore,
    interface,
    is_scripting,
    is_tracing,
    isinstance,
    optimized_execution,
    script_if_tracing,
    script_method,
    set_fusion_strategy,
    unused,
    wait,
)
from ._modules import Error, ScriptModule, freeze, optimize_for_inference, script

TYPE_CHECKING = False
if TYPE_CHECKING:
    from .._graph.recording import TracerWarning
    from ._archives import load, save
    from ._objects import RecursiveScriptModule
    from ._tracing import ScriptFunction, TracedModule, trace, trace_module
else:
    __getattr__, __dir__ = _on_first_use(
        __name__,
        {
            "_archives": "load save",
            "_objects": "RecursiveScriptModule",
            "_tracing": "ScriptFunction TracedModule TracerWarning trace trace_module",
        },
    )

publish(globals())
