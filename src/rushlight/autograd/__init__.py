"""Automatic differentiation."""

from __future__ import annotations

from .._base.checks import warn
from .._base.lazy import on_first_use
from .._base.stored_names import publish
from .._core import Tensor
from . import _node
from ._engine import NOT_VOLATILE, backward, grad
from ._engine import Engine as _Engine
from .grad_mode import enable_grad, inference_mode, no_grad, set_grad_enabled

__all__ = [
    "Function",
    "Variable",
    "backward",
    "detect_anomaly",
    "enable_grad",
    "forward_ad",
    "functional",
    "grad",
    "gradcheck",
    "gradgradcheck",
    "graph",
    "inference_mode",
    "no_grad",
    "set_detect_anomaly",
    "set_grad_enabled",
]

TYPE_CHECKING = False
if TYPE_CHECKING:
    from . import forward_ad, functional, graph, profiler
    from ._anomaly import detect_anomaly, set_detect_anomaly
    from ._gradcheck import gradcheck, gradgradcheck
    from .function import Function
else:
    __getattr__, __dir__ = on_first_use(
        __name__,
        {
            "_anomaly": "detect_anomaly set_detect_anomaly",
            "_gradcheck": "GradcheckError gradcheck gradgradcheck",
            "function": "Function",
            "profiler": """DeviceType ProfilerActivity _disable_profiler _profiler_enabled
                kineto_available""",
        },
    )


class _EveryTensor(type):
    def __instancecheck__(cls, instance: object) -> bool:
        return isinstance(instance, Tensor)


class Variable(metaclass=_EveryTensor):
    """The wrapper that early PyTorch needed for gradients. It returns a plain tensor."""

    _execution_engine = _Engine()

    def __new__(  # type: ignore[misc]
        cls, data: Tensor, requires_grad: bool = False, volatile: bool = False
    ) -> Tensor:
        if volatile:
            warn(NOT_VOLATILE)
        if not isinstance(data, Tensor):
            raise TypeError(
                f"Variable(): argument 'data' must be a Tensor, not {type(data).__name__}"
            )
        return data.detach().requires_grad_(requires_grad)


publish(globals())
