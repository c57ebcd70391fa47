"""Multi-head attention with its projections (Vaswani et al., 2017)."""

from __future__ import annotations

from typing import Any

from ... import _core
from ..._base.dtypes import bool_, float16
from ..._core import Tensor
from ..._dispatch.declare import plain
from ..._tensor import functions as ops
from ._attention import additive, masked_softmax, scaled_dot_product_attention, without_unseen
from ._common import function, widened
from ._dropout import dropout
from ._linear import linear
from ._padding import constant_pad_nd


def _require(holds: bool, problem: str, kind: type[Exception] = AssertionError) -> None:
    if not holds:
        raise kind(
            f"multi_head_attention_forward(): {problem}" if kind is AssertionError else problem
        )


def _projections(
    inputs: tuple[Tensor, ...], weights: Any, bias: Tensor | None
) -> tuple[Tensor, ...]:
    """`weights` is three matrices, or one that stacks them."""
    if isinstance(weights, Tensor):
        if inputs[0] is inputs[1] is inputs[2]:
            return linear(inputs[0], weights, bias).chunk(3, -1)
        weights = weights.chunk(3)
    return tuple(map(linear, inputs, weights, [None] * 3 if bias is None else bias.chunk(3)))


def _merged_mask(
    by_pair: Tensor | None, by_key: Tensor | None, scores: tuple[int, ...], like: Tensor
) -> Tensor | None:
    """One additive mask that broadcasts to `scores`: (batch, heads, queries, keys)."""
    batch, heads, queries, keys = scores
    for mask in (by_pair, by_key):
        if mask is not None and mask.dtype is not bool_ and not mask.is_floating_point():
            _require(False, f"a mask must be of bools or floats, not {mask.dtype}")
    merged = None
    if by_pair is not None:
        shapes = (queries, keys), (batch * heads, queries, keys)
        if by_pair.shape not in shapes:
            _require(
                False,
                f"'attn_mask' has the shape {list(by_pair.shape)}, not one of {shapes}",
                RuntimeError,
            )
        merged = additive(by_pair if by_pair.ndim == 2 else by_pair.reshape(scores), True, like)
    if by_key is not None:
        if by_key.shape != (batch, keys):
            _require(
                False, f"'key_padding_mask' has the shape {list(by_key.shape)}, not {[batch, keys]}"
            )
        padding = additive(by_key, True, like)[:, None, None]
        merged = padding if merged is None else merged + padding
    return merged


@function(plain)
def multi_head_attention_forward(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    embed_dim_to_check: int,
    num_heads: int,
    in_proj_weight: Tensor | None,
    in_proj_bias: Tensor | None,
    bias_k: Tensor | None,
    bias_v: Tensor | None,
    add_zero_attn: bool,
    dropout_p: float,
    out_proj_weight: Tensor,
    out_proj_bias: Tensor | None,
    training: bool = True,
    key_padding_mask: Tensor | None = None,
    need_weights: bool = True,
    attn_mask: Tensor | None = None,
    use_separate_proj_weight: bool = False,
    q_proj_weight: Tensor | None = None,
    k_proj_weight: Tensor | None = None,
    v_proj_weight: Tensor | None = None,
    static_k: Tensor | None = None,
    static_v: Tensor | None = None,
    average_attn_weights: bool = True,
    is_causal: bool = False,
) -> tuple[Tensor, Tensor | None]:
    """What nn.MultiheadAttention computes, on (length, batch, features) or (length, features).

    Here a mask of bools says what is hidden. `is_causal` promises that `attn_mask` is causal.
    """
    width, is_single = embed_dim_to_check, query.ndim == 2
    fits = query.ndim == key.ndim and query.ndim in (2, 3) and key.shape[:-1] == value.shape[:-1]
    if not fits or query.size(-1) != width or width % num_heads:
        shapes = [list(x.shape) for x in (query, key, value)]
        _require(
            False,
            f"query, key and value of shapes {shapes} do not suit {num_heads} heads in {width} "
            "features",
        )
    _require(
        attn_mask is not None or not is_causal, "is_causal=True needs 'attn_mask'", RuntimeError
    )
    _require((bias_k is None) == (bias_v is None), "'bias_k' and 'bias_v' go together")
    _require(bias_k is None or static_k is static_v is None, "static keys and values take no bias")
    if is_single and key_padding_mask is not None:
        key_padding_mask = key_padding_mask.unsqueeze(0)
    batch, head = 1 if is_single else query.size(1), (num_heads, width // num_heads)

    def by_head(sequence: Tensor) -> Tensor:
        return sequence.view(sequence.size(0), batch, *head).permute(1, 2, 0, 3)

    weights = (
        (q_proj_weight, k_proj_weight, v_proj_weight)
        if use_separate_proj_weight
        else in_proj_weight
    )
    queries, *memory = map(by_head, _projections((query, key, value), weights, in_proj_bias))
    for index, (static, learned) in enumerate(((static_k, bias_k), (static_v, bias_v))):
        if static is not None:
            memory[index] = static.unflatten(0, (batch, num_heads))
        if learned is not None:
            memory[index] = ops.cat((memory[index], by_head(learned.expand(1, batch, width))), 2)
        if add_zero_attn:
            memory[index] = constant_pad_nd(memory[index], (0, 0, 0, 1))
    (keys, values), added = memory, (bias_k is not None) + add_zero_attn

    is_causal = is_causal and key_padding_mask is None and not need_weights
    scores = (*queries.shape[:3], keys.size(2) - added)
    mask = None if is_causal else _merged_mask(attn_mask, key_padding_mask, scores, queries)
    if added and mask is not None:
        mask = constant_pad_nd(mask, (0, added))
    chance, shares = dropout_p if training else 0.0, None
    if need_weights:
        may_overflow = queries.dtype is float16 and _core.casts() is None
        if may_overflow:
            queries, keys = widened(queries), widened(keys)
        shares = (queries * head[1] ** -0.5) @ without_unseen(keys, mask).mT
        shares = masked_softmax(shares, mask if mask is None else mask.to(shares.dtype))
        shares = dropout(shares.to(float16) if may_overflow else shares, chance)
        mixed = shares @ without_unseen(values, mask)
        shares = shares.mean(1) if average_attn_weights else shares
        shares = shares.squeeze(0) if is_single else shares
    else:
        mixed = scaled_dot_product_attention(queries, keys, values, mask, chance, is_causal)
    return linear(
        mixed.permute(2, 0, 1, 3).reshape(query.shape), out_proj_weight, out_proj_bias
    ), shares
