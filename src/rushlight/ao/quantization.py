"""Quantizing a trained model."""

from __future__ import annotations

import copy
from collections.abc import Iterator
from typing import Any

from .. import _core, nn
from .._base import dtypes
from .._base.lazy import on_first_use
from .._dispatch.annotations import DType
from ..nn.modules._calls import RecomputingHook
from ._blocks import Packed
from ._layers import DynamicConfig, Embedding, Linear, PackedLayer, bits_of
from ._recurrent import GRU, LSTM

__all__ = [
    "default_dynamic_qconfig",
    "float16_dynamic_qconfig",
    "float_qparams_weight_only_qconfig",
    "float_qparams_weight_only_qconfig_4bit",
    "per_channel_dynamic_qconfig",
    "quantize_dynamic",
]

# Scales are always per block, which is finer than per tensor or per channel.
default_dynamic_qconfig = per_channel_dynamic_qconfig = DynamicConfig(dtypes.qint8)
float_qparams_weight_only_qconfig = DynamicConfig(dtypes.quint8)
float_qparams_weight_only_qconfig_4bit = DynamicConfig(dtypes.quint4x2)
float16_dynamic_qconfig = DynamicConfig(dtypes.float16)

_QUANTIZED = {nn.Linear: Linear, nn.Embedding: Embedding, nn.LSTM: LSTM, nn.GRU: GRU}
_FORWARD_HOOKS = "pre_hooks pre_hooks_with_kwargs hooks hooks_with_kwargs hooks_always_called"
Place = tuple[str, Any, str, Any]  # a layer's path, its parent, its name there, and its config


def _chosen(module: Any, spec: dict[Any, Any], path: str, config: Any) -> Iterator[Place]:
    """A config holds for all that is below its module. One for a path beats one for a class."""
    config = spec.get(path, spec.get(type(module), config))
    for name, child in module._modules.items():
        if child is not None:
            inner = f"{path}.{name}" if path else name
            if (own := spec.get(inner, spec.get(type(child), config))) is not None:
                yield inner, module, name, own
            yield from _chosen(child, spec, inner, config)


class _Conversion:
    """Quantizes each layer once, and each weight that layers share."""

    def __init__(self, mapping: dict[type, Any]) -> None:
        self.mapping = mapping
        self.layers: dict[int, Any] = {}
        self.matrices: dict[tuple[int, int], Packed] = {}

    def __call__(self, path: str, layer: Any, config: Any) -> Any:
        if id(layer) not in self.layers:
            try:
                self.layers[id(layer)] = self._quantized(layer, config)
            except ValueError as error:
                raise ValueError(f"quantize_dynamic(): in the layer {path!r}, {error}") from None
        return self.layers[id(layer)]

    def _quantized(self, layer: Any, config: Any) -> Any:
        kind, marked = self.mapping[type(layer)], copy.copy(layer)
        marked.qconfig = config
        if issubclass(kind, PackedLayer) and getattr(layer, "max_norm", None) is None:
            key = id(layer.weight), bits_of(config.dtype)
            new = kind.from_float(marked, self.matrices.get(key))
            self.matrices[key] = new.packed()
        else:
            new = kind.from_float(marked)
        for table in _FORWARD_HOOKS.split():
            hooks = getattr(layer, f"_forward_{table}").items()
            kept = {key: hook for key, hook in hooks if not isinstance(hook, RecomputingHook)}
            getattr(new, f"_forward_{table}").update(kept)
        for parameter in layer.parameters():
            _core.page_out(parameter)
        return new.eval()


def quantize_dynamic(
    model: Any,
    qconfig_spec: Any = None,
    dtype: DType = dtypes.qint8,
    mapping: dict[type, Any] | None = None,
    inplace: bool = False,
) -> Any:
    """The model in evaluation mode, with the weights of some layers in fewer bits.

    `qconfig_spec` is a set of classes and paths, whose layers take `dtype`: torch.qint8,
    torch.quint4x2 or torch.float16. Or it is a dict from those to a qconfig or None. By default it
    is Linear, LSTM and GRU. `mapping` gives, for a class, the one whose from_float() replaces it.
    """
    spec = {nn.Linear, nn.LSTM, nn.GRU} if qconfig_spec is None else qconfig_spec
    if not isinstance(spec, dict):
        bits_of(dtype)
        spec = dict.fromkeys(spec, DynamicConfig(dtype))
    for config in spec.values():
        if config is not None and not isinstance(config, DynamicConfig):
            raise NotImplementedError(
                f"quantize_dynamic(): the qconfig {config!r:.60} is not one of this module's"
            )
    convert = _Conversion(_QUANTIZED if mapping is None else mapping)
    # Nothing is replaced until all have succeeded.
    found = [
        (parent, name, convert(path, parent._modules[name], config))
        for path, parent, name, config in _chosen(model, spec, "", None)
        if type(parent._modules[name]) in convert.mapping
    ]
    if not inplace:
        return copy.deepcopy(model, convert.layers).eval()
    for parent, name, layer in found:
        parent._modules[name] = layer
    return model.eval()


__getattr__, __dir__ = on_first_use(__name__)
