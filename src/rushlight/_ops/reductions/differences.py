"""Finite differences and the trapezoid rule."""

from __future__ import annotations

from ..._base.checks import wrap_dim, wrap_dims
from ..._base.dtypes import bool_, uint8
from ..._dispatch.annotations import Dims, Scalar, Tensor, Tensors
from ..._dispatch.declare import composite
from ..._formulas.flags import FUNCTION, WITH_OUT
from ..copies.joining import cat

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def _neighbours(input: Tensor, dim: int) -> tuple[Tensor, Tensor]:
    """All but the last along `dim`, and all but the first."""
    pairs = max(input.size(dim) - 1, 0)
    return input.narrow(dim, 0, pairs), input.narrow(dim, input.size(dim) - pairs, pairs)


@composite(WITH_OUT)
def diff(
    input: Tensor,
    n: int = 1,
    dim: int = -1,
    prepend: Tensor | None = None,
    append: Tensor | None = None,
) -> Tensor:
    """The differences of neighbours along `dim`, taken `n` times, after extending both ends."""
    if input.ndim == 0 or n < 0:
        raise RuntimeError(
            f"expected dims and n >= 0, but got the shape {list(input.shape)} and n={n}"
        )
    dim = wrap_dim(dim, input.ndim)
    if n == 0:
        return input.clone()
    parts = [part for part in (prepend, input, append) if part is not None]
    if any(part.ndim != input.ndim for part in parts):
        raise RuntimeError(f"'prepend' and 'append' must have {input.ndim} dims, as the input does")
    result = cat(parts, dim) if len(parts) > 1 else input
    for _ in range(min(n, max(result.size(dim), 1))):
        earlier, later = _neighbours(result, dim)
        result = later != earlier if result.dtype is bool_ else later - earlier
    return result


def _along(vector: Tensor, dim: int, ndim: int) -> Tensor:
    return vector.view(-1, *[1] * (ndim - dim - 1))


def _trapezoids(y: Tensor, x: Tensor | None, dx: Scalar | None, dim: int) -> tuple[Tensor, int]:
    """The area under each pair of neighbours, and `dim` counted from the end."""
    if x is not None and dx is not None:
        raise TypeError("give either 'x' or 'dx', not both")
    if bool_ in (y.dtype, x is not None and x.dtype) or isinstance(dx, (bool, complex)):
        raise RuntimeError("'y' and 'x' cannot hold bools, and 'dx' must be a real number")
    dim = wrap_dim(dim, y.ndim)
    left, right = _neighbours(y, dim)
    if x is None:
        return (left + right) * ((1 if dx is None else dx) / 2), dim - y.ndim
    if x.ndim == 1 and len(x) != y.size(dim):
        raise RuntimeError(f"'x' has {len(x)} points, but 'y' has {y.size(dim)} along dim {dim}")
    x = _along(x, dim, y.ndim) if x.ndim == 1 else x
    start, end = _neighbours(x[(None,) * (y.ndim - x.ndim)], dim - y.ndim)
    return (left + right) * (end - start) / 2, dim - y.ndim


@composite(FUNCTION, aliases=("trapz",))
def trapezoid(
    y: Tensor, x: Tensor | None = None, *, dx: Scalar | None = None, dim: int = -1
) -> Tensor:
    """The integral along `dim` by the trapezoid rule, over the points `x` or in steps of `dx`."""
    if y.size(dim) == 0:
        return y.sum(dim, dtype=y.dtype)
    areas, dim = _trapezoids(y, x, dx, dim)
    return areas.sum(dim)


@composite(FUNCTION)
def cumulative_trapezoid(
    y: Tensor, x: Tensor | None = None, *, dx: Scalar | None = None, dim: int = -1
) -> Tensor:
    """The running integral along `dim` by the trapezoid rule."""
    areas, dim = _trapezoids(y, x, dx, dim)
    return areas.cumsum(dim)


def _slopes(input: Tensor, dim: int, spacing: Any, edge_order: int) -> Tensor:
    """Each slope is that of the parabola through three neighbours; order 1 ends on a line."""
    count = input.size(dim)
    if count <= edge_order:
        raise RuntimeError(
            f"edge_order={edge_order} needs more than the {count} elements of dim {dim}"
        )
    if isinstance(spacing, Tensor) and spacing.ndim > 0:
        if spacing.shape != (count,):
            raise RuntimeError(f"dim {dim} needs {count} coordinates, not {list(spacing.shape)}")
        steps = _along(diff(spacing), dim, input.ndim)[(None,) * dim]
        before, after = _neighbours(steps, dim)
        share = before / (before + after)
    else:
        steps, share = spacing.item() if isinstance(spacing, Tensor) else spacing, None
    samples = input * 1.0
    earlier, later = _neighbours(samples, dim)
    chords = (later - earlier) / steps
    if share is None:  # the middle sample has no say, whatever it holds
        rises = _neighbours(later, dim)[1] - _neighbours(earlier, dim)[0]
        inner = rises / (2 * steps)
    else:
        left, right = _neighbours(chords, dim)
        inner = left + share * (right - left)
    first, last = chords.narrow(dim, 0, 1), chords.narrow(dim, -1, 1)
    if edge_order == 2:  # a parabola's slope at the middle of a chord is the chord's own
        first, last = 2 * first - inner.narrow(dim, 0, 1), 2 * last - inner.narrow(dim, -1, 1)
    return cat((first, inner, last), dim)


@composite(FUNCTION)
def gradient(
    input: Tensor, *, spacing: Any = None, dim: Dims | None = None, edge_order: int = 1
) -> Tensors:
    """The slope along each dim, estimated from samples at a step or at given coordinates."""
    if input.dtype is uint8 or edge_order not in (1, 2):
        raise RuntimeError(f"cannot estimate slopes of {input.dtype} with edge_order={edge_order}")
    dims = range(input.ndim) if dim is None else wrap_dims(dim, input.ndim)
    if not isinstance(spacing, (list, tuple)):
        spacing = [1 if spacing is None else spacing] * len(dims)
    if len(spacing) != len(dims):
        raise RuntimeError(f"'spacing' has {len(spacing)} entries for {len(dims)} dims")
    return tuple([_slopes(input, d, step, edge_order) for d, step in zip(dims, spacing)])
