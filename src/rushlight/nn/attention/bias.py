"""Causal masks for scaled_dot_product_attention() that hold only their sizes."""

from __future__ import annotations

import enum
from collections.abc import Callable
from typing import Any

from ..._base.checks import warn
from ..._base.dtypes import bool_
from ..._core import Tensor
from ..._dispatch.overrides import disabled
from ..._tensor.functions import empty, ones
from ..functional import scaled_dot_product_attention

__all__ = ["CausalBias", "CausalVariant", "causal_lower_right", "causal_upper_left"]


class CausalVariant(enum.IntEnum):
    """The corner of the scores at which the mask's diagonal starts."""

    UPPER_LEFT, LOWER_RIGHT = 1, 2


class CausalBias(Tensor):
    """An `attn_mask` under which a query sees the keys up to its own place."""

    def __new__(cls, variant: CausalVariant, seq_len_q: int, seq_len_kv: int) -> CausalBias:
        return empty(0).as_subclass(cls)  # type: ignore[return-value]

    def __init__(self, variant: CausalVariant, seq_len_q: int, seq_len_kv: int) -> None:
        if not isinstance(variant, CausalVariant):
            raise AssertionError(f"CausalBias(): {variant!r} is not a CausalVariant")
        self.variant, self.seq_len_q, self.seq_len_kv = variant, seq_len_q, seq_len_kv
        if self._diagonal() < 0:
            warn(f"with {seq_len_q} queries and {seq_len_kv} keys, the first queries see nothing")

    def _diagonal(self) -> int:
        return (self.seq_len_kv - self.seq_len_q) * (self.variant is CausalVariant.LOWER_RIGHT)

    def _materialize(self, device: Any = None) -> Tensor:
        everything = ones(self.seq_len_q, self.seq_len_kv, dtype=bool_, device=device or "cpu")
        return everything.tril(self._diagonal())

    def __repr__(self) -> str:
        return repr(self._materialize())

    @classmethod
    def __torch_function__(
        cls, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        if func is scaled_dot_product_attention:
            return _attend(*args, **(kwargs or {}))
        return disabled(func, types, args, kwargs)


def _attend(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attn_mask: CausalBias,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    **options: Any,
) -> Tensor:
    if is_causal:
        raise ValueError("scaled_dot_product_attention(): a CausalBias excludes is_causal=True")
    mask = attn_mask._materialize(query.device) if attn_mask._diagonal() else None
    return scaled_dot_product_attention(query, key, value, mask, dropout_p, mask is None, **options)


def _bias(variant: CausalVariant, size: tuple[int, ...]) -> CausalBias:
    if len(size) != 2:
        raise AssertionError(f"a causal mask takes the numbers of queries and keys, not {size}")
    return CausalBias(variant, *size)


def causal_upper_left(*size: int) -> CausalBias:
    """The first query sees the first key alone, as with is_causal=True."""
    return _bias(CausalVariant.UPPER_LEFT, size)


def causal_lower_right(*size: int) -> CausalBias:
    """The last query sees every key, as when earlier keys come from a cache."""
    return _bias(CausalVariant.LOWER_RIGHT, size)
