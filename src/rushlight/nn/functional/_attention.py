"""Scaled dot-product attention."""

from __future__ import annotations

import math
from collections.abc import Iterator
from functools import partial
from typing import Any

from ... import _core
from ..._base import late
from ..._base.checks import broadcasts_to, check_category, check_same_device, check_same_dtype
from ..._base.dtypes import bool_, float32
from ..._core import launch
from ..._dispatch.annotations import Ints, Tensor
from ..._dispatch.declare import primitive
from ..._dispatch.layers import is_differentiating, needs_gradient
from ..._formulas.flags import FLOAT, INTERNAL
from ..._ops.fused.activations import masked_score
from ..._tensor import functions as ops
from ._common import (
    function,
    gradients_through,
    has_kernels,
    may_use_cudnn,
    widened,
)
from ._dropout import dropout

_MOST_SCORES = 1 << 26  # that a device without the kernel holds at a time


def additive(mask: Tensor, hides: bool, like: Tensor) -> Tensor:
    """A mask to add to the scores. One of bools hides the places that equal `hides`."""
    if mask.dtype is not bool_:
        return mask
    hidden, shown = like.new_full((), -math.inf), like.new_zeros(())
    return ops.where(mask, hidden, shown) if hides else ops.where(mask, shown, hidden)


def masked_softmax(scores: Tensor, mask: Tensor | None) -> Tensor:
    """The weights under an additive mask. A query that sees nothing gives none."""
    if mask is None:
        return scores.softmax(-1)
    scores = masked_score(scores, mask)
    sees_nothing = (scores == -math.inf).all(-1, True)
    return scores.softmax(-1).masked_fill(sees_nothing, 0)


def without_unseen(memory: Tensor, mask: Tensor | None) -> Tensor:
    """Zeros for the keys or values that no query sees, since a weight of 0 keeps no NaN out."""
    if mask is None:
        return memory
    is_unseen = (ops.atleast_2d(mask) == -math.inf).all(-2)
    return ops.where(is_unseen.unsqueeze(-1), 0, memory)


def _definition(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    mask: Tensor | None,
    first_causal_row: int | None,
    scale: float,
    dropout_p: float = 0.0,
) -> Tensor:
    queries = widened(query) * scale
    mask = mask if mask is None else additive(mask, False, queries)
    scores = queries @ widened(without_unseen(key, mask)).mT
    if first_causal_row is not None:
        future = scores.new_ones(scores.shape[-2:], dtype=bool_).triu(first_causal_row + 1)
        scores = scores.masked_fill(future, -math.inf)
    weights = dropout(masked_softmax(scores, mask), dropout_p)
    return (weights @ widened(without_unseen(value, mask))).to(query.dtype)


def _batch_shape(query: Tensor, key: Tensor, value: Tensor, mask: Tensor | None) -> Ints:
    check_same_dtype(query=query, key=key, value=value)
    check_same_device(query, key, value, query if mask is None else mask)
    check_category(query.dtype, FLOAT)
    if (
        min(query.ndim, key.ndim, value.ndim) < 2
        or query.size(-1) != key.size(-1)
        or key.size(-2) != value.size(-2)
    ):
        raise RuntimeError(
            f"the shapes of query {list(query.shape)}, key {list(key.shape)} and value "
            f"{list(value.shape)} do not fit"
        )
    batch = _core.broadcast_shapes(query.shape[:-2], key.shape[:-2], value.shape[:-2])
    scores = (*batch, query.size(-2), key.size(-2))
    if mask is not None and (
        mask.dtype not in (bool_, float32, query.dtype) or not broadcasts_to(mask.shape, scores)
    ):
        raise RuntimeError(
            f"'attn_mask' is {mask.dtype}{list(mask.shape)}, but must be of torch.bool or "
            f"{query.dtype}, and broadcast to {list(scores)}"
        )
    return batch


def _for_kernel(batch: Ints, *matrices: Tensor) -> list[Tensor]:
    wide = [widened(x) for x in matrices]
    return [(x if x.stride(-1) == 1 else x.contiguous()).expand(*batch, -1, -1) for x in wide]


def _mask_for_kernel(mask: Tensor | None, query: Tensor, key: Tensor) -> list[Tensor]:
    if mask is None:
        return []
    terms = additive(mask, False, query).to(query.dtype)
    rows = terms.expand(*terms.shape[:-1], key.size(-2))
    return [(rows if rows.stride(-1) == 1 else rows.contiguous()).expand(*query.shape[:-1], -1)]


def _new_rows_like(matrices: Tensor, width: int) -> Tensor:
    """With the other dims in the same order in memory, so that merging the heads copies nothing."""
    steps = [abs(step) or math.inf for step in matrices.stride()[:-1]]
    order = sorted(range(len(steps)), key=lambda dim: -steps[dim])
    dense = matrices.new_empty(*[matrices.size(dim) for dim in order], width)
    return dense.movedim(tuple(range(len(order))), order)


def _bands(
    query: Tensor, key: Tensor, mask: Tensor | None, batch: Ints, is_causal: bool
) -> Iterator[tuple[Tensor, Tensor | None, int | None]]:
    rows = max(_MOST_SCORES // max(math.prod(batch) * key.size(-2), 1), 1)
    for first in range(0, max(query.size(-2), 1), rows):
        band = (..., slice(first, first + rows), slice(None))
        has_rows = mask is not None and mask.ndim > 1 and mask.size(-2) > 1
        yield query[band], mask[band] if has_rows else mask, first if is_causal else None  # type: ignore[index]


def _suits_kernel(*operands: Tensor) -> bool:
    return has_kernels(operands[0]) and all(x.numel() for x in operands)


@primitive(INTERNAL, plan="attention")
def attend(
    query: Tensor, key: Tensor, value: Tensor, mask: Tensor | None, is_causal: bool, scale: float
) -> Tensor:
    batch, dtype = _batch_shape(query, key, value, mask), query.dtype
    if mask is None and may_use_cudnn(query):
        matrices = [x.expand(*batch, -1, -1) for x in (query, key, value)]
        if found := late.cudnn_attention(*matrices, None, scale, is_causal):
            return found[0]
    if not _suits_kernel(query, key, value):
        bands = _bands(query, key, mask, batch, is_causal)
        return ops.cat([_banded((*rest, scale), rows, key, value) for rows, *rest in bands], -2)
    query, key, value = _for_kernel(batch, query, key, value)
    result = _new_rows_like(query, value.size(-1))
    launch(
        "attention",
        query,
        key,
        value,
        result,
        *_mask_for_kernel(mask, query, key),
        scale,
        is_causal,
    )
    return result.to(dtype)


@attend.derivative("query", "key", "value")
def _(
    grad: Tensor,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    mask: Tensor | None,
    is_causal: bool,
    scale: float,
) -> Any:
    if not is_differentiating() and (query.is_meta or _suits_kernel(query, key, value)):
        return _through_attend(grad, query, key, value, mask, is_causal, scale)
    may_be_fused = not is_differentiating() and mask is None and may_use_cudnn(query)
    if may_be_fused and (gradients := _through_cudnn(grad, query, key, value, is_causal, scale)):
        return gradients
    by_query, by_key, by_value, done = [], 0, 0, 0
    for rows, *rest in _bands(query, key, mask, grad.shape[:-2], is_causal):
        seed = grad.narrow(-2, done, rows.size(-2))
        found: Any = gradients_through(partial(_banded, (*rest, scale)), (rows, key, value), seed)
        by_query.append(found[0])
        by_key, by_value, done = by_key + found[1], by_value + found[2], done + rows.size(-2)
    return ops.cat(by_query, -2), by_key, by_value


def _banded(settings: tuple[Any, ...], query: Tensor, key: Tensor, value: Tensor) -> Tensor:
    return _definition(query, key, value, *settings)


@primitive(INTERNAL)
def _through_attend(
    grad: Tensor,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    mask: Tensor | None,
    is_causal: bool,
    scale: float,
) -> tuple[Tensor, ...]:
    *inputs, grad = _for_kernel(grad.shape[:-2], query, key, value, grad)
    found = [_new_rows_like(x, x.size(-1)) for x in inputs]
    found[1].zero_()
    found[2].zero_()
    launch(
        "attention_gradients",
        *inputs,
        grad,
        *found,
        *_mask_for_kernel(mask, *inputs[:2]),
        scale,
        is_causal,
    )
    return tuple(found)


@primitive(INTERNAL)
def _through_cudnn(
    grad: Tensor, query: Tensor, key: Tensor, value: Tensor, is_causal: bool, scale: float
) -> tuple[Tensor, ...]:
    """Nothing, if cuDNN cannot."""
    matrices = [x.expand(*grad.shape[:-2], -1, -1) for x in (query, key, value)]
    return tuple(late.cudnn_attention(*matrices, grad, scale, is_causal) or ())


def _with_shared_heads(
    query: Tensor, key: Tensor, value: Tensor, mask: Tensor | None, *settings: Any
) -> Tensor:
    """Each head of keys and values serves several neighbouring heads of queries."""
    heads, shared = query.size(-3), key.size(-3)
    if 0 in (shared, value.size(-3)) or heads % shared or heads % value.size(-3):
        raise RuntimeError(
            f"{shared} heads of keys and {value.size(-3)} of values cannot serve {heads} of queries"
        )
    if value.size(-3) != shared:
        key, value = (x.repeat_interleave(heads // x.size(-3), -3) for x in (key, value))
        return scaled_dot_product_attention(query, key, value, mask, *settings)
    if mask is None and query.size(-2) == 1 and not any(settings[:2]):
        # One step of a generation: the heads become rows, and each key is read once for them all.
        *batch, _, _, width = query.shape
        rows = query.reshape(*batch, shared, heads // shared, width)
        found = scaled_dot_product_attention(rows, key, value, None, *settings)
        return found.reshape(*found.shape[:-3], heads, 1, found.size(-1))
    if mask is not None and mask.ndim > 2:
        mask = mask.unflatten(-3, (shared if mask.size(-3) > 1 else 1, -1))
    operands = (
        query.unflatten(-3, (shared, heads // shared)),
        key.unsqueeze(-3),
        value.unsqueeze(-3),
    )
    return scaled_dot_product_attention(*operands, mask, *settings).flatten(-4, -3)


@function()
def scaled_dot_product_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attn_mask: Tensor | None = None,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    scale: float | None = None,
    enable_gqa: bool = False,
) -> Tensor:
    """`softmax(query @ key.mT * scale + attn_mask) @ value`. A mask of bools says what is seen.

    Memory grows linearly with the lengths, unless there is dropout or the mask needs a gradient.
    """
    if enable_gqa and not query.size(-3) == key.size(-3) == value.size(-3):
        return _with_shared_heads(query, key, value, attn_mask, dropout_p, is_causal, scale)
    if scale is None:
        scale = (query.size(-1) or 1) ** -0.5
    if dropout_p == 0 and not (attn_mask is not None and needs_gradient(attn_mask)):
        return attend(query, key, value, attn_mask, is_causal, scale)
    _batch_shape(query, key, value, attn_mask)
    return _definition(
        query, key, value, attn_mask, 0 if is_causal else None, scale, dropout_p=dropout_p
    )
