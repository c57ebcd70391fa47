"""Quantiles."""

from __future__ import annotations

from ..._base.checks import wrap_dim
from ..._base.dtypes import float32, float64
from ..._dispatch.annotations import Tensor, TensorOrScalar
from ..._dispatch.declare import composite
from ..._dispatch.layers import whole_batch
from ..copies.joining import cat
from ..indexing.scattering import gather, with_a_dim
from ..pointwise.selection import where
from .sorting import RANKS, argsort, as_rows, at_rank

_ROUNDINGS = {"lower": "floor", "higher": "ceil", "nearest": "round"}


def _checked_fractions(input: Tensor, q: TensorOrScalar) -> Tensor:
    if input.numel() == 0:
        raise RuntimeError("'input' must not be empty")
    if input.dtype not in (float32, float64):
        raise RuntimeError(f"'input' must be torch.float32 or torch.float64, not {input.dtype}")
    if not isinstance(q, Tensor):
        if not 0 <= q <= 1:
            raise RuntimeError(f"'q' must be from 0 to 1, not {q}")
        return input.new_full((), q)
    if q.ndim > 1 or q.dtype is not input.dtype:
        raise RuntimeError(
            f"'q' must be a number or a vector of {input.dtype}, not {q.dtype} of shape "
            f"{list(q.shape)}"
        )
    if not q.is_meta and not whole_batch((q >= 0) & (q <= 1)).all():
        raise RuntimeError(f"'q' must be from 0 to 1, not {q.tolist()}")
    return q


def _values_at(rows: Tensor, ranks: Tensor) -> Tensor:
    """What sorting each row would put at these ranks. For a few, selection beats the sort."""
    plain = rows.detach()
    if ranks.size(-1) > 4:
        return gather(rows, -1, gather(argsort(plain), -1, ranks))
    each = plain.unsqueeze(-2).expand(*ranks.shape, -1)
    return gather(rows, -1, at_rank(each, ranks)[1])


def _quantiles(
    input: Tensor,
    q: TensorOrScalar,
    dim: int | None,
    keepdim: bool,
    interpolation: str,
    skip_nan: bool,
) -> Tensor:
    if interpolation not in ("linear", "midpoint", *_ROUNDINGS):
        raise RuntimeError(
            "'interpolation' must be 'linear', 'lower', 'higher', 'midpoint' or 'nearest', not "
            f"{interpolation!r}"
        )
    q = _checked_fractions(input, q)
    rows = input.reshape(-1) if dim is None else as_rows(input, wrap_dim(dim, input.ndim))
    size = rows.size(-1)
    # Ranks have the input's precision, as in PyTorch, for as long as that tells them apart.
    fractions = with_a_dim(q if size <= 2**24 else q.double())
    numbers = (rows == rows).sum(-1, True)
    if skip_nan:
        ranks = fractions * (numbers - 1).clamp_min(0)
    else:
        ranks = where(numbers == size, fractions * (size - 1), size - 1)
    if interpolation in _ROUNDINGS:
        result = _values_at(rows, getattr(ranks.detach(), _ROUNDINGS[interpolation])().long())
    else:
        below, above = ranks.detach().floor(), ranks.detach().ceil()
        weight = 0.5 if interpolation == "midpoint" else (ranks - below).to(input.dtype)
        low, high = _values_at(rows, cat([below, above], -1).long()).tensor_split(2, -1)
        result = low.lerp(high, weight)
    reduced = range(input.ndim) if dim is None else [wrap_dim(dim, input.ndim)]
    sizes = [1 if d in reduced else size for d, size in enumerate(input.shape)]
    shape = [size for d, size in enumerate(sizes) if keepdim or d not in reduced]
    return result.movedim(-1, 0).reshape((*q.shape, *shape))


@composite(RANKS)
def quantile(
    input: Tensor,
    q: TensorOrScalar,
    dim: int | None = None,
    keepdim: bool = False,
    *,
    interpolation: str = "linear",
) -> Tensor:
    """The value below which a fraction `q` of the elements lie, along `dim` or among all.

    A vector of fractions adds a first dim. Between two elements, `interpolation` is "linear",
    "lower", "higher", "midpoint" or "nearest". NaN wins.
    """
    return _quantiles(input, q, dim, keepdim, interpolation, False)


@composite(RANKS)
def nanquantile(
    input: Tensor,
    q: TensorOrScalar,
    dim: int | None = None,
    keepdim: bool = False,
    *,
    interpolation: str = "linear",
) -> Tensor:
    """quantile() of the values that are not NaN."""
    return _quantiles(input, q, dim, keepdim, interpolation, True)
