"""The transformer (Vaswani et al., 2017)."""

from __future__ import annotations

import copy
import math
from collections.abc import Callable
from typing import Any

from ..._core import Tensor
from ..._dispatch.layers import needs_gradient
from ..._tensor.functions import full
from ...amp.autocast_mode import is_autocast_enabled
from .. import functional as F
from .. import init
from ._layer import Layer
from .activation import GELU, MultiheadAttention, ReLU
from .container import ModuleList
from .dropout import Dropout
from .linear import Linear
from .module import Module
from .normalization import LayerNorm

__all__ = [
    "Transformer",
    "TransformerDecoder",
    "TransformerDecoderLayer",
    "TransformerEncoder",
    "TransformerEncoderLayer",
]
Mask = Tensor | None


def _get_activation_fn(activation: str) -> Callable[..., Tensor]:
    if activation not in ("relu", "gelu"):
        raise RuntimeError(f"'activation' must be 'relu', 'gelu' or a function, not {activation!r}")
    return getattr(F, activation)


def _get_clones(module: Module, N: int) -> ModuleList:
    return ModuleList([copy.deepcopy(module) for _ in range(N)])


class _Block(Layer):
    """Attentions and a feed-forward network, each a residual branch with its own normalisation."""

    _attentions: tuple[str, ...]

    def __init__(
        self,
        d_model: int,
        nhead: int,
        dim_feedforward: int = 2048,
        dropout: float = 0.1,
        activation: Any = F.relu,
        layer_norm_eps: float = 1e-5,
        batch_first: bool = False,
        norm_first: bool = False,
        bias: bool = True,
        device: Any = None,
        dtype: Any = None,
    ) -> None:
        activation = _get_activation_fn(activation) if isinstance(activation, str) else activation
        super().__init__(norm_first=norm_first)
        for name in self._attentions:
            setattr(
                self,
                name,
                MultiheadAttention(
                    d_model,
                    nhead,
                    dropout,
                    bias,
                    batch_first=batch_first,
                    device=device,
                    dtype=dtype,
                ),
            )
        self.linear1 = Linear(d_model, dim_feedforward, bias, device, dtype)
        self.dropout = Dropout(dropout)
        self.linear2 = Linear(dim_feedforward, d_model, bias, device, dtype)
        branches = range(1, len(self._attentions) + 2)
        for number in branches:
            setattr(
                self, f"norm{number}", LayerNorm(d_model, layer_norm_eps, True, bias, device, dtype)
            )
        for number in branches:
            setattr(self, f"dropout{number}", Dropout(dropout))
        self.activation = activation

    def _residual(
        self, x: Tensor, norm: Module, branch: Callable[..., Tensor], *settings: Any
    ) -> Tensor:
        return x + branch(norm(x), *settings) if self.norm_first else norm(x + branch(x, *settings))

    def _sa_block(
        self, x: Tensor, attn_mask: Mask, key_padding_mask: Mask, is_causal: bool = False
    ) -> Tensor:
        return self.dropout1(
            self.self_attn(x, x, x, key_padding_mask, False, attn_mask, is_causal=is_causal)[0]
        )

    def _ff_block(self, x: Tensor) -> Tensor:
        features = self.linear2(self.dropout(self.activation(self.linear1(x))))
        return self._modules[f"dropout{len(self._attentions) + 1}"](features)


class TransformerEncoderLayer(_Block):
    """Self-attention, then a feed-forward network."""

    _attentions = ("self_attn",)
    # It tells PyTorch which fused kernel may stand for the layer, and 0 is none.
    activation_relu_or_gelu, _also_stored = 0, ("activation_relu_or_gelu",)

    def forward(
        self,
        src: Tensor,
        src_mask: Mask = None,
        src_key_padding_mask: Mask = None,
        is_causal: bool = False,
    ) -> Tensor:
        attended = self._residual(
            src, self.norm1, self._sa_block, src_mask, src_key_padding_mask, is_causal
        )
        return self._residual(attended, self.norm2, self._ff_block)


class TransformerDecoderLayer(_Block):
    """Self-attention, attention to the encoder's `memory`, then a feed-forward network."""

    _attentions = ("self_attn", "multihead_attn")

    def _mha_block(
        self,
        x: Tensor,
        mem: Tensor,
        attn_mask: Mask,
        key_padding_mask: Mask,
        is_causal: bool = False,
    ) -> Tensor:
        return self.dropout2(
            self.multihead_attn(
                x, mem, mem, key_padding_mask, False, attn_mask, is_causal=is_causal
            )[0]
        )

    def forward(
        self,
        tgt: Tensor,
        memory: Tensor,
        tgt_mask: Mask = None,
        memory_mask: Mask = None,
        tgt_key_padding_mask: Mask = None,
        memory_key_padding_mask: Mask = None,
        tgt_is_causal: bool = False,
        memory_is_causal: bool = False,
    ) -> Tensor:
        x = self._residual(
            tgt, self.norm1, self._sa_block, tgt_mask, tgt_key_padding_mask, tgt_is_causal
        )
        x = self._residual(
            x,
            self.norm2,
            self._mha_block,
            memory,
            memory_mask,
            memory_key_padding_mask,
            memory_is_causal,
        )
        return self._residual(x, self.norm3, self._ff_block)


class _Stack(Layer):
    def __init__(
        self, layer: Module, num_layers: int, norm: Module | None, **settings: Any
    ) -> None:
        layers = ModuleList(copy.deepcopy(layer) for _ in range(num_layers))
        super().__init__(layers=layers, num_layers=num_layers, norm=norm, **settings)

    def _finished(self, x: Tensor) -> Tensor:
        return x if self.norm is None else self.norm(x)


class TransformerEncoder(_Stack):
    """Copies of a layer in turn, and then `norm`.

    With `enable_nested_tensor`, inference gives zeros at padded places before `norm`, for the
    layers and masks for which PyTorch's does. With `mask_check`, all padding must be at the ends.
    """

    def __init__(
        self,
        encoder_layer: Module,
        num_layers: int,
        norm: Module | None = None,
        enable_nested_tensor: bool = True,
        mask_check: bool = True,
    ) -> None:
        super().__init__(
            encoder_layer,
            num_layers,
            norm,
            enable_nested_tensor=enable_nested_tensor,
            mask_check=mask_check,
        )

    def forward(
        self,
        src: Tensor,
        mask: Mask = None,
        src_key_padding_mask: Mask = None,
        is_causal: bool | None = None,
    ) -> Tensor:
        encoded, padding = src, src_key_padding_mask
        for layer in self.layers:
            encoded = layer(
                encoded, src_mask=mask, src_key_padding_mask=padding, is_causal=bool(is_causal)
            )
        if padding is not None and mask is None and self._zeroes_padding(src):
            is_hidden = padding.exp() == 0 if padding.is_floating_point() else padding
            if self.mask_check:
                is_hidden = is_hidden & (is_hidden[:, :-1] <= is_hidden[:, 1:]).all()
            encoded = encoded.masked_fill(is_hidden.unsqueeze(-1), 0)
        return self._finished(encoded)

    def _zeroes_padding(self, src: Tensor) -> bool:
        first = self.layers[0] if len(self.layers) else None
        if not (self.enable_nested_tensor and isinstance(first, TransformerEncoderLayer)):
            return False
        if first.training or src.ndim != 3 or needs_gradient(src, *first.parameters()):
            return False
        attention, activation = first.self_attn, first.activation
        return (
            not first.norm_first
            and isinstance(attention, MultiheadAttention)
            and attention.batch_first
            and attention.in_proj_bias is not None
            and attention.num_heads % 2 == 0
            and (activation in (F.relu, F.gelu) or isinstance(activation, (ReLU, GELU)))
            and not is_autocast_enabled("cuda")
        )


class TransformerDecoder(_Stack):
    """Copies of a layer in turn, and then `norm`."""

    def __init__(self, decoder_layer: Module, num_layers: int, norm: Module | None = None) -> None:
        super().__init__(decoder_layer, num_layers, norm)

    def forward(
        self,
        tgt: Tensor,
        memory: Tensor,
        tgt_mask: Mask = None,
        memory_mask: Mask = None,
        tgt_key_padding_mask: Mask = None,
        memory_key_padding_mask: Mask = None,
        tgt_is_causal: bool | None = None,
        memory_is_causal: bool = False,
    ) -> Tensor:
        for layer in self.layers:
            tgt = layer(
                tgt,
                memory,
                tgt_mask=tgt_mask,
                memory_mask=memory_mask,
                tgt_key_padding_mask=tgt_key_padding_mask,
                memory_key_padding_mask=memory_key_padding_mask,
                tgt_is_causal=bool(tgt_is_causal),
                memory_is_causal=memory_is_causal,
            )
        return self._finished(tgt)


class Transformer(Layer):
    """An encoder and a decoder."""

    def __init__(
        self,
        d_model: int = 512,
        nhead: int = 8,
        num_encoder_layers: int = 6,
        num_decoder_layers: int = 6,
        dim_feedforward: int = 2048,
        dropout: float = 0.1,
        activation: Any = F.relu,
        custom_encoder: Any = None,
        custom_decoder: Any = None,
        layer_norm_eps: float = 1e-5,
        batch_first: bool = False,
        norm_first: bool = False,
        bias: bool = True,
        device: Any = None,
        dtype: Any = None,
    ) -> None:
        super().__init__(d_model=d_model, nhead=nhead, batch_first=batch_first)

        def build(stack: Any, block: type[_Block], depth: int) -> Module:
            layer = block(
                d_model,
                nhead,
                dim_feedforward,
                dropout,
                activation,
                layer_norm_eps,
                batch_first,
                norm_first,
                bias,
                device,
                dtype,
            )
            return stack(
                layer, depth, LayerNorm(d_model, layer_norm_eps, True, bias, device, dtype)
            )

        if custom_encoder is None:
            custom_encoder = build(TransformerEncoder, TransformerEncoderLayer, num_encoder_layers)
        if custom_decoder is None:
            custom_decoder = build(TransformerDecoder, TransformerDecoderLayer, num_decoder_layers)
        self.encoder, self.decoder = custom_encoder, custom_decoder
        self._reset_parameters()

    def _reset_parameters(self) -> None:
        for matrix in (parameter for parameter in self.parameters() if parameter.ndim > 1):
            init.xavier_uniform_(matrix)

    @staticmethod
    def generate_square_subsequent_mask(sz: int, device: Any = None, dtype: Any = None) -> Tensor:
        """The additive mask that hides later places."""
        return full((sz, sz), -math.inf, device=device, dtype=dtype).triu_(1)

    def forward(
        self,
        src: Tensor,
        tgt: Tensor,
        src_mask: Mask = None,
        tgt_mask: Mask = None,
        memory_mask: Mask = None,
        src_key_padding_mask: Mask = None,
        tgt_key_padding_mask: Mask = None,
        memory_key_padding_mask: Mask = None,
        src_is_causal: bool | None = None,
        tgt_is_causal: bool | None = None,
        memory_is_causal: bool = False,
    ) -> Tensor:
        batch_dim = 1 - self.batch_first
        if {src.size(-1), tgt.size(-1)} != {self.d_model} or (
            src.ndim == 3 and src.size(batch_dim) != tgt.size(batch_dim)
        ):
            raise RuntimeError(
                f"'src' {list(src.shape)} and 'tgt' {list(tgt.shape)} must share a batch size, and "
                f"have {self.d_model} features"
            )
        memory = self.encoder(
            src, mask=src_mask, src_key_padding_mask=src_key_padding_mask, is_causal=src_is_causal
        )
        return self.decoder(
            tgt,
            memory,
            tgt_mask=tgt_mask,
            memory_mask=memory_mask,
            tgt_key_padding_mask=tgt_key_padding_mask,
            memory_key_padding_mask=memory_key_padding_mask,
            tgt_is_causal=tgt_is_causal,
            memory_is_causal=memory_is_causal,
        )
