"""Linear and Embedding over a packed matrix."""

from __future__ import annotations

from typing import Any, NamedTuple, Self

from .. import nn
from .._base import dtypes
from .._base.dtypes import bfloat16, float32, int8, int32, int64
from .._core import Tensor
from .._dispatch.annotations import DType
from .._tensor import functions as ops
from ._blocks import Packed, new_packed, pack, pack_bytes, quantized_linear, rows_at
from ._tensors import dequantize, parts_of

STATE_VERSION = 1
BITS = {dtypes.qint8: 8, dtypes.quint8: 8, dtypes.quint4x2: 4, dtypes.float16: 16}


class DynamicConfig(NamedTuple):
    """What a layer's weights become."""

    dtype: DType


def dtype_for(module: Any) -> DType:
    return getattr(module, "qconfig", DynamicConfig(dtypes.qint8)).dtype


def bits_of(dtype: DType) -> int:
    if dtype not in BITS:
        raise ValueError(
            f"'dtype' must be torch.qint8, torch.quint4x2 or torch.float16, not {dtype}"
        )
    return BITS[dtype]


class PackedLayer(nn.Module):
    """Its state is `format`, which holds the version, bits, rows and terms; a Packed; `addends`."""

    codes: Tensor
    scales: Tensor
    factors: Tensor
    addends: Tensor  # one for each row
    format: Tensor
    _checks_values = True

    def __init__(self, rows: int, terms: int, dtype: DType, packed: Packed | None = None) -> None:
        super().__init__()
        self.dtype, self._rows, self._terms, self._bits = dtype, rows, terms, bits_of(dtype)
        packed = packed or new_packed(rows, terms, self._bits)
        self.register_buffer("format", ops.tensor([STATE_VERSION, self._bits, rows, terms]))
        for name, tensor in packed._asdict().items():
            self.register_buffer(name, tensor)
        self.register_buffer("addends", packed.codes.new_zeros(rows, dtype=float32))

    def packed(self) -> Packed:
        return Packed(self.codes, self.scales, self.factors)

    def _matrix(self) -> Tensor:
        return rows_at(self.packed(), ops.arange(self._rows, device=self.codes.device), self._terms)

    def state_for(self, weight: Any, addends: Tensor | None) -> dict[str, Tensor]:
        """The state for a matrix of floats, or for one of PyTorch's quantized ones."""
        if not isinstance(weight, Tensor) or weight.shape != (self._rows, self._terms):
            raise ValueError(
                f"expected a weight of shape {[self._rows, self._terms]}, not {weight!r:.80}"
            )
        addends = ops.zeros(self._rows) if addends is None else addends.detach()
        packed, offsets = self._exactly(weight) or (pack(dequantize(weight), self._bits), 0)
        return {"format": self.format, **packed._asdict(), "addends": addends + offsets}

    def _exactly(self, weight: Tensor) -> tuple[Packed, Any] | None:
        """Bytes with a scale for each row need no second rounding."""
        if not weight.is_quantized or self._bits != 8 or weight.itemsize != 1:
            return None
        codes, scale, zero_point, axis = parts_of(weight)
        middle = 0 if codes.dtype is int8 else 128
        scale, shift = (ops.as_tensor(x, dtype=float32) for x in (scale, middle - zero_point))
        if axis == 1 or (shift.any() and not isinstance(self, Embedding)):
            return None
        return pack_bytes((codes - middle).view(int8), scale), shift * scale

    def _from_pytorch(self, state: dict[str, Any], prefix: str) -> tuple[Any, Any] | None:
        """Takes the weight and the bias out of a state that PyTorch saved."""
        raise NotImplementedError(f"{type(self).__name__} must define _from_pytorch()")

    def _fault_in(self, state: dict[str, Any], prefix: str) -> str | None:
        try:
            if found := self._from_pytorch(state, prefix):
                state.update({prefix + key: x for key, x in self.state_for(*found).items()})
        except (TypeError, ValueError) as error:
            return f"PyTorch's quantized weights do not fit: {error}"
        given = {name: state.get(prefix + name, own) for name, own in self._buffers.items()}
        for name in ("format", *Packed._fields):
            if getattr(given[name], "dtype", None) is not self._buffers[name].dtype:
                return f"'{name}' must be a tensor of {self._buffers[name].dtype}"
        if not self.format.is_meta and not given["format"].equal(self.format):
            return (
                f"the version, bits, rows and columns are {given['format'].tolist()}, and this "
                f"layer's {self.format.tolist()}"
            )
        scales = given["scales"].view(bfloat16), given["factors"].view(float32)
        is_whole = all(x.is_meta or x.isfinite().all() for x in scales)
        return None if is_whole else "a scale is not finite, so the state is damaged"

    def _load_from_state_dict(self, state_dict: dict[str, Any], prefix: str, *rest: Any) -> None:
        if fault := self._fault_in(state_dict, prefix):
            rest[-1].append(f"{prefix[:-1] or self._get_name()}: {fault}")
        else:
            super()._load_from_state_dict(state_dict, prefix, *rest)


class Linear(PackedLayer):
    """A linear layer with weights of 4, 8 or 16 bits. With 4 or 8, inputs round to 8 bits."""

    def __init__(
        self,
        in_features: int,
        out_features: int,
        bias_: bool = True,
        dtype: DType = dtypes.qint8,
        *,
        packed: Packed | None = None,
    ) -> None:
        super().__init__(out_features, in_features, dtype, packed)
        self.in_features, self.out_features, self._has_bias = in_features, out_features, bias_

    @classmethod
    def of(
        cls, weight: Tensor, bias: Tensor | None, dtype: DType, packed: Packed | None = None
    ) -> Self:
        packed = packed or pack(weight, bits_of(dtype))
        layer = cls(weight.size(1), weight.size(0), bias is not None, dtype, packed=packed)
        if bias is not None:
            layer.addends.copy_(bias.detach())
        return layer

    @classmethod
    def from_float(cls, mod: Any, packed: Packed | None = None) -> Self:
        """The quantized form of an nn.Linear, in the dtype of its `qconfig`."""
        return cls.of(mod.weight, mod.bias, dtype_for(mod), packed)

    def forward(self, x: Tensor) -> Tensor:
        return quantized_linear(
            x, self.codes, self.scales, self.factors, self.addends, self._terms, self._bits
        )

    def weight(self) -> Tensor:
        """The values of the weights, in float32."""
        return self._matrix()

    def bias(self) -> Tensor | None:
        """The bias, if there is one."""
        return self.addends if self._has_bias else None

    def set_weight_bias(self, w: Tensor, b: Tensor | None) -> None:
        """Replace the weights, by floats or a quantized tensor, and the bias."""
        self.load_state_dict(self.state_for(w, b), assign=True)
        self._has_bias = b is not None

    def _from_pytorch(self, state: dict[str, Any], prefix: str) -> tuple[Any, Any] | None:
        if (key := f"{prefix}_packed_params._packed_params") not in state:
            return None
        for unused in ("scale", "zero_point", "_packed_params.dtype"):  # by a dynamic layer
            state.pop(prefix + unused, None)
        weight, bias = state.pop(key)
        return weight, bias

    def _get_name(self) -> str:
        return "DynamicQuantizedLinear"

    def extra_repr(self) -> str:
        return (
            f"in_features={self.in_features}, out_features={self.out_features}, dtype={self.dtype}"
        )


class Embedding(PackedLayer):
    """A table of rows with 4, 8 or 16 bits an element. They come out in the model's dtype."""

    def __init__(
        self,
        num_embeddings: int,
        embedding_dim: int,
        *,
        dtype: DType = dtypes.qint8,
        packed: Packed | None = None,
    ) -> None:
        super().__init__(num_embeddings, embedding_dim, dtype, packed)
        self.num_embeddings, self.embedding_dim = num_embeddings, embedding_dim
        self.register_buffer("like", self.addends.new_empty(0), persistent=False)

    @classmethod
    def from_float(cls, mod: Any, packed: Packed | None = None) -> Self:
        """The quantized form of an nn.Embedding, in the dtype of its `qconfig`."""
        weight, dtype = mod.weight.detach(), dtype_for(mod)
        if mod.max_norm is not None:
            weight, packed = weight.renorm(mod.norm_type, 0, mod.max_norm), None
        layer = cls(*weight.shape, dtype=dtype, packed=packed or pack(weight, bits_of(dtype)))
        layer.like = layer.like.to(weight.dtype)
        return layer

    def forward(self, indices: Tensor) -> Tensor:
        if indices.dtype not in (int32, int64):
            raise RuntimeError(f"the indices must be torch.int64 or int32, not {indices.dtype}")
        rows = indices.reshape(-1).long()
        found = rows_at(self.packed(), rows, self._terms).add_(self.addends[rows].unsqueeze(1))
        return found.view(*indices.shape, self._terms).to(self.like.dtype)

    def weight(self) -> Tensor:
        """The values of the table, in float32."""
        return self._matrix() + self.addends.unsqueeze(1)

    def _from_pytorch(self, state: dict[str, Any], prefix: str) -> tuple[Any, Any] | None:
        if (key := f"{prefix}_packed_params._packed_weight") not in state:
            return None
        state.pop(f"{prefix}_packed_params.dtype", None)
        return state.pop(key), None

    def _get_name(self) -> str:
        return "QuantizedEmbedding"

    def extra_repr(self) -> str:
        sizes = f"num_embeddings={self.num_embeddings}, embedding_dim={self.embedding_dim}"
        return f"{sizes}, dtype={self.dtype}"
