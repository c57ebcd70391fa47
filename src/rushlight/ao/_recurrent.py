"""LSTM and GRU whose products are quantized Linear layers."""

from __future__ import annotations

from typing import Any, Self

from .._base import dtypes
from .._core import Tensor
from .._dispatch.annotations import DType
from .._tensor.functions import cat, stack
from ..nn.functional._recurrent import GATES, State, cell_from, scan
from ..nn.modules.rnn import RNNBase
from ._layers import Linear, dtype_for

_SETTINGS = "input_size hidden_size num_layers bias batch_first dropout bidirectional"


class _Recurrent(RNNBase):
    """Each layer and direction has the children `input`, `hidden` and perhaps `projection`."""

    mode: str

    def __init__(self, *args: Any, dtype: DType = dtypes.qint8, **kwargs: Any) -> None:
        super().__init__(self.mode, *args, **kwargs)
        self.dtype, gates = dtype, GATES[self.mode] * self.hidden_size
        width = self.proj_size or self.hidden_size
        for layer, suffix in self._suffixes():
            features = width * (1 + self.bidirectional) if layer else self.input_size
            self.add_module(f"input{suffix}", Linear(features, gates, self.bias, dtype))
            self.add_module(f"hidden{suffix}", Linear(width, gates, self.bias, dtype))
            if self.proj_size:
                self.add_module(
                    f"projection{suffix}", Linear(self.hidden_size, width, False, dtype)
                )

    def _add_weight(self, *args: Any) -> None:
        """The children hold them."""

    def _has_roles(self) -> tuple[bool, ...]:
        return ()

    @classmethod
    def from_float(cls, mod: Any) -> Self:
        """The quantized form of a float layer, in the dtype of its `qconfig`."""
        settings = {name: getattr(mod, name) for name in (*_SETTINGS.split(), "proj_size")}
        layer = cls(**settings, dtype=dtype_for(mod))
        for _, suffix in layer._suffixes():
            first, second, first_bias, second_bias, projection = mod._weights(suffix)
            pairs = {"input": (first, first_bias), "hidden": (second, second_bias)}
            for role, (weight, bias) in (pairs | {"projection": (projection, None)}).items():
                if weight is not None:
                    layer.add_module(role + suffix, Linear.of(weight, bias, layer.dtype))
        return layer

    def _run(
        self, input: Tensor, batch_sizes: list[int] | None, state: State, suffix: str
    ) -> tuple[Tensor, State]:
        children = self._modules
        drives = children[f"input{suffix}"](input)
        cell = cell_from(
            self.mode, children[f"hidden{suffix}"], children.get(f"projection{suffix}")
        )
        steps = drives.unbind() if batch_sizes is None else drives.split(batch_sizes)
        outputs, state = scan(cell, steps, state, suffix.endswith("reverse"))
        return (stack if batch_sizes is None else cat)(outputs), state

    def _load_from_state_dict(self, state_dict: dict[str, Any], prefix: str, *rest: Any) -> None:
        """PyTorch saves an object for each layer and direction, which ends in two matrices."""
        for place, (_, suffix) in enumerate(self._suffixes()):
            if (key := f"{prefix}_all_weight_values.{place}.param") not in state_dict:
                continue
            try:
                matrices = state_dict.pop(key).state[-1]
                for role, matrix in zip(("input", "hidden"), matrices, strict=True):
                    state_dict[f"{prefix}{role}{suffix}._packed_params._packed_params"] = (
                        matrix.state
                    )
            except (AttributeError, LookupError, TypeError, ValueError) as error:
                rest[-1].append(f"{key}: these are no weights of PyTorch's ({error})")
        super()._load_from_state_dict(state_dict, prefix, *rest)

    def _get_name(self) -> str:
        return f"DynamicQuantized{self.mode}"

    def _child_lines(self) -> list[str]:
        return []


class LSTM(_Recurrent):
    """nn.LSTM with quantized weights. It takes the same arguments, and the weights' `dtype`."""

    mode = "LSTM"


class GRU(_Recurrent):
    """nn.GRU with quantized weights. It takes the same arguments, and the weights' `dtype`."""

    mode = "GRU"
