"""The layers of networks as functions. The stub beside this file lists the names."""

from ..._base.stored_names import publish
from ..._dispatch.registry import EXPORTS
from ...overrides import (
    handle_torch_function,
    has_torch_function,
    has_torch_function_unary,
    has_torch_function_variadic,
)
from . import (
    _activations,
    _attention,
    _averaging,
    _classification,
    _convolution,
    _ctc,
    _dropout,
    _embedding,
    _grids,
    _linear,
    _losses,
    _margins,
    _normalization,
    _padding,
    _pooling,
    _resampling,
    _windows,
)
from ._multihead import multi_head_attention_forward

globals().update(EXPORTS["nn.functional"])
__all__ = [*EXPORTS["nn.functional"], "multi_head_attention_forward"]

publish(globals())
