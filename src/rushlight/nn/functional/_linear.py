"""Affine maps, and distances between vectors."""

from __future__ import annotations

from itertools import pairwise
from typing import Any

from ... import _core
from ..._base.checks import check_category, check_ndim, check_same_dtype
from ..._base.dtypes import computed_in
from ..._dispatch.annotations import Dims, DType, Flag, Ints, Tensor
from ..._dispatch.declare import primitive
from ..._formulas.flags import BILINEAR, FLOAT, FUSES
from ..._ops.reductions.distances import distances_within
from ..._tensor import functions as ops
from ._common import function, widened


@function(primitive, takes_out=True, traits=BILINEAR, plan="linear")
def linear(input: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """`input @ weight.T + bias`, over the last dim of `input`."""
    check_ndim("weight", weight, 1, 2)
    check_same_dtype(input=input, weight=weight, **({} if bias is None else {"bias": bias}))
    if input.shape[-1:] != weight.shape[-1:]:
        raise RuntimeError(
            f"the shapes cannot be multiplied: 'input' is {list(input.shape)}, and 'weight' "
            f"{list(weight.shape)} takes {weight.size(-1)} features"
        )
    is_vector = bias is not None and bias.shape == weight.shape[:-1] != ()
    rows = bias.addmm(_as_rows(input), weight.t()) if is_vector else _as_rows(input) @ weight.t()  # type: ignore[union-attr]
    result = rows.view(input.shape[:-1] + weight.shape[:-1])
    return result if bias is None or is_vector else result.add_(bias)


def _as_rows(tensor: Tensor) -> Tensor:
    return tensor.flatten(0, -2) if tensor.ndim > 1 else tensor.unsqueeze(0)


@linear.derivative("input")
def _(grad: Tensor, weight: Tensor) -> Tensor:
    return linear(grad, weight.mH) if weight.ndim == 2 else grad.unsqueeze(-1) * weight.conj()


@linear.derivative("weight")
def _(grad: Tensor, input: Tensor, weight_shape: Ints) -> Tensor:
    if len(weight_shape) == 1:
        return grad.unsqueeze(-1) * input.conj()
    return _as_rows(grad).t() @ _as_rows(input).conj()


@linear.derivative("bias")
def _(grad: Tensor, bias_shape: Ints) -> Tensor:
    return _as_rows(grad).sum(0) if len(bias_shape) == 1 <= grad.ndim else grad


@function()
def grouped_mm(
    mat_a: Tensor,
    mat_b: Tensor,
    *,
    offs: Tensor | None = None,
    bias: Tensor | None = None,
    out_dtype: DType | None = None,
) -> Tensor:
    """A product for each group, as in a mixture of experts.

    A 3-dim operand has a matrix for each group. One of 2 dims is cut at the ends `offs`: along its
    outer dim, or along the inner one if both have 2. Results past the last end are zeros.
    """
    if bias is not None or out_dtype not in (None, mat_a.dtype):
        raise NotImplementedError(f"'bias', and out_dtype={out_dtype}, are not implemented")
    check_ndim("mat_a", mat_a, 2, 3)
    check_ndim("mat_b", mat_b, 2, 3)
    if (offs is None) != (mat_a.ndim == mat_b.ndim == 3):
        raise RuntimeError("'offs' is needed just when an operand has 2 dims")
    if offs is None:
        return mat_a.bmm(mat_b)
    ends = offs.tolist()
    if mat_a.ndim == mat_b.ndim:
        pairs = zip(mat_a.tensor_split(ends, 1)[:-1], mat_b.tensor_split(ends))
        return ops.stack([left @ right for left, right in pairs])
    if mat_a.ndim == 3:
        return grouped_mm(mat_b.mT, mat_a.mT, offs=offs).mT
    if len(ends) != len(mat_b):
        raise RuntimeError(f"'offs' ends {len(ends)} groups, and 'mat_b' has {len(mat_b)} matrices")
    *groups, rest = mat_a.split([end - start for start, end in pairwise([0, *ends, len(mat_a)])])
    return ops.cat([*map(ops.mm, groups, mat_b), rest.new_zeros(len(rest), mat_b.size(2))])


@function(top_level=True)
def bilinear(input1: Tensor, input2: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """`input1 @ weight[k] @ input2 + bias[k]` for each output feature k."""
    features = input1.shape[-1:] + input2.shape[-1:]
    if input1.shape[:-1] != input2.shape[:-1] or weight.shape[1:] != features or weight.ndim != 3:
        raise RuntimeError(
            f"inputs of shapes {list(input1.shape)} and {list(input2.shape)} do not suit a "
            f"'weight' of shape {list(weight.shape)}"
        )
    check_same_dtype(input1=input1, input2=input2, weight=weight)
    halves = linear(widened(input2), widened(weight).flatten(0, 1)).unflatten(-1, weight.shape[:2])
    result = (halves * widened(input1).unsqueeze(-2)).sum(-1)
    return (result if bias is None else result + bias).to(input1.dtype)


@function(traits=FUSES)
def normalize(
    input: Tensor,
    p: Any = 2.0,
    dim: Dims | None = (1,),
    eps: float = 1e-12,
    out: Tensor | None = None,
) -> Tensor:
    """The vectors along `dim`, divided by their `p`-norms, or by `eps` if that is larger."""
    # 16 bits may hold neither the norm nor `eps`.
    lengths = input.norm(p, dim, True, computed_in(input.dtype)).clamp_min(eps)
    return (input / lengths).to(input.dtype) if out is None else ops.div(input, lengths, out=out)


@function(top_level=True, traits=FUSES)
def cosine_similarity(x1: Tensor, x2: Tensor, dim: int = 1, eps: float = 1e-8) -> Tensor:
    """The cosines of the angles between the vectors along `dim`. No length counts under `eps`."""
    dtype = _core.result_type(x1, x2)
    check_category(dtype, FLOAT, RuntimeError)
    if eps < 0:
        raise RuntimeError(f"'eps' must not be negative, but is {eps}")

    def direction(vectors: Tensor) -> Tensor:
        lengths = vectors.norm(2, dim, True)
        # The floor moves the value, and leaves the gradient as it was.
        return vectors / (lengths + (eps - lengths.detach()).clamp_min(0))

    first, second = ops.broadcast_tensors(widened(x1.to(dtype)), widened(x2.to(dtype)))
    return (direction(first) * direction(second)).sum(dim).to(dtype)


@function(top_level=True, traits=FUSES)
def pairwise_distance(
    x1: Tensor, x2: Tensor, p: float = 2.0, eps: float = 1e-6, keepdim: Flag = False
) -> Tensor:
    """The `p`-norms of `x1 - x2 + eps` along the last dim."""
    return (x1 - x2 + eps).norm(p, -1, keepdim)


@function(top_level=True)
def pdist(input: Tensor, p: float = 2.0) -> Tensor:
    """The `p`-norm distance of each row from each later row."""
    check_ndim("input", input, 2)
    check_category(input.dtype, FLOAT, RuntimeError)
    if not p >= 0:
        raise RuntimeError(f"'p' must be at least 0, but is {p}")
    first, second = ops.triu_indices(len(input), len(input), 1, device=input.device)
    return (
        distances_within(input, p).flatten().index_select(0, second.add_(first, alpha=len(input)))
    )
