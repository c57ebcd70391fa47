"""Reading and writing along one dim, at an index for each element."""

from __future__ import annotations

from .. import _core
from .._checks import check_category, check_same_device, check_same_dtype, wrap_dim
from .._core import launch, new_empty, restride
from .._declare import composite, primitive
from .._dtypes import int32, int64
from .._forms import DISJOINT, INEXACT, INTEGER, INTERNAL, METHOD, OUT, REAL, SAME_OUT, WITH_OUT
from .._types import Ints, Scalar, Tensor, TensorOrScalar
from .indexing import ADD, ASSIGN, MAXIMUM, MINIMUM, MULTIPLY, share_derivatives
from .selection import where
from .views import contiguous_copy

COPIES = WITH_OUT | SAME_OUT | DISJOINT
UPDATES = METHOD | DISJOINT

_MODES = {"sum": ADD, "mean": ADD, "prod": MULTIPLY, "amax": MAXIMUM, "amin": MINIMUM}
_OTHER_NAMES = {"add": "sum", "multiply": "prod", "max": "amax", "min": "amin"}


def with_a_dim(tensor: Tensor) -> Tensor:
    """A 0-dim tensor counts as a vector of one element."""
    return tensor if tensor.ndim else tensor.unsqueeze(0)


class Along:
    """The elements of `tensor` that `index` picks along `dim`, for the gather and scatter kernels.

    Both tensors have the same number of dims, and `index` is no longer along the others.
    """

    def __init__(
        self,
        tensor: Tensor,
        dim: int,
        index: Tensor,
        error: type[Exception] = RuntimeError,
        *,
        wrap_negative: bool = False,
    ) -> None:
        check_same_device(tensor, index)
        self.tensor, self.dim, self.index = tensor, dim, index
        size, stride = tensor.size(dim), tensor.stride(dim)
        self.bounds = (wrap_negative, error is IndexError, dim, size, stride)

    def check(self, index: Tensor) -> None:
        launch("check_indices", index, *self.bounds)

    def _spread(self) -> Tensor | None:
        """The tensor in the index's shape, as if every index were 0; None if there is nothing."""
        if self.index.numel() == 0 or self.tensor.numel() == 0:
            self.check(self.index)
            return None
        strides = list(self.tensor.stride())
        strides[self.dim] = 0
        return restride(self.tensor, self.index.shape, strides)

    def read(self) -> Tensor:
        result = new_empty(self.index.shape, self.tensor.dtype, self.tensor.device)
        if (source := self._spread()) is not None:
            launch("gather", result, source, self.index, *self.bounds)
        return result

    def write(self, values: TensorOrScalar, mode: int = ASSIGN) -> None:
        """`values` is a number, or broadcasts to the index."""
        if not isinstance(values, Tensor):
            values = self.tensor.new_full((), values)
        if (target := self._spread()) is not None:
            values = values.expand(self.index.shape)
            launch("scatter", values, target, self.index, mode, *self.bounds)


def as_int64(index: Tensor) -> Tensor:
    if index.dtype not in (int64, int32) and index.numel() > 0:
        raise RuntimeError(f"'index' must be torch.int64 or torch.int32, not {index.dtype}")
    return index.long()


def _check_covers(name: str, tensor: Tensor, index: Tensor, but: int | None = None) -> None:
    if tensor.ndim != index.ndim or any(
        size < wanted and dim != but
        for dim, (size, wanted) in enumerate(zip(tensor.shape, index.shape))
    ):
        exception = "" if but is None else f" apart from dim {but}"
        raise RuntimeError(
            f"'index' of shape {list(index.shape)} must have as many dims as '{name}' of shape "
            f"{list(tensor.shape)}, and be no larger{exception}"
        )


def _along(input: Tensor, dim: int, index: Tensor) -> Along:
    input, index = with_a_dim(input), with_a_dim(as_int64(index))
    dim = wrap_dim(dim, input.ndim)
    if index.numel() > 0:
        _check_covers("input", input, index, but=dim)
    return Along(input, dim, index)


def _corner(src: Tensor, shape: Ints) -> Tensor:
    """The leading elements of each dim, which are all that a scatter reads."""
    return with_a_dim(src)[tuple([slice(size) for size in shape or (1,)])]


def _values_for(places: Along, src: TensorOrScalar) -> TensorOrScalar:
    if not isinstance(src, Tensor):
        return src
    check_same_dtype(input=places.tensor, src=src)
    if places.index.numel() == 0:
        return src
    check_same_device(places.tensor, src)
    _check_covers("src", with_a_dim(src), places.index)
    return _corner(src, places.index.shape)


def _for_source(picked: Tensor, src_shape: Ints) -> Tensor:
    """A gradient in the index's shape, padded with zeros to the shape of `src`."""
    if picked.shape == src_shape:
        return picked
    padded = picked.new_zeros(src_shape)
    if picked.numel() > 0:
        _corner(padded, picked.shape).copy_(picked)
    return padded


@primitive(COPIES)
def gather(input: Tensor, dim: int, index: Tensor, *, sparse_grad: bool = False) -> Tensor:
    """In `index`'s shape, the elements whose position along `dim` it gives."""
    if sparse_grad:
        raise NotImplementedError("sparse_grad=True needs sparse tensors")
    return restride(_along(input, dim, index).read(), index.shape)


@gather.derivative("input")
def _(grad: Tensor, input_shape: Ints, dim: int, index: Tensor) -> Tensor:
    return scatter_add_(grad.new_zeros(input_shape), dim, index, grad)


@composite(WITH_OUT | SAME_OUT)
def take_along_dim(input: Tensor, indices: Tensor, dim: int | None = None) -> Tensor:
    """gather() after broadcasting the other dims; without `dim`, from the flattened input."""
    if indices.dtype is not int64:
        raise RuntimeError(f"'indices' must be torch.int64, not {indices.dtype}")
    if dim is None:
        return gather(input.reshape(-1), 0, indices.reshape(-1))
    if input.ndim != indices.ndim:
        raise RuntimeError(
            f"'input' of shape {list(input.shape)} and 'indices' of shape {list(indices.shape)} "
            "must have the same number of dims"
        )
    dim = wrap_dim(dim, input.ndim)
    if input.ndim == 0:
        return gather(input, 0, indices)
    size = input.size(dim)
    shape = list(
        _core.broadcast_shapes(*[(*t.shape[:dim], *t.shape[dim + 1 :]) for t in (input, indices)])
    )
    indices = indices.remainder(size) if size else indices
    return gather(
        input.expand(*shape[:dim], -1, *shape[dim:]),
        dim,
        indices.expand(*shape[:dim], -1, *shape[dim:]),
    )


@primitive(UPDATES)
def scatter_(input: Tensor, dim: int, index: Tensor, src: TensorOrScalar) -> Tensor:
    """Write each element of `src`, or one number, at the place along `dim` that `index` gives."""
    places = _along(input, dim, index)
    if isinstance(src, Tensor) and src.ndim == 0:  # it serves as a number, of any dtype
        places.write(src.to(input.device, input.dtype))
    else:
        places.write(_values_for(places, src))
    return input


@primitive(COPIES)
def scatter(input: Tensor, dim: int, index: Tensor, src: TensorOrScalar) -> Tensor:
    """A copy of `input` after scatter_()."""
    return scatter_(contiguous_copy(input), dim, index, src)


@scatter.derivative("input")
def _(grad: Tensor, dim: int, index: Tensor) -> Tensor:
    return scatter(grad, dim, index, 0)


@scatter.derivative("src")
def _(grad: Tensor, dim: int, index: Tensor, src_shape: Ints) -> Tensor:
    picked = gather(grad, dim, index)
    return _for_source(picked, src_shape) if src_shape else picked.sum()


share_derivatives(scatter, scatter_)


@scatter_.overload
@composite(INTERNAL)
def scatter_reducing_(
    input: Tensor, dim: int, index: Tensor, src: TensorOrScalar, *, reduce: str | None = None
) -> Tensor:
    if reduce is None:
        return scatter_(input, dim, index, src)
    if reduce not in ("add", "multiply"):
        raise RuntimeError(f"'reduce' must be 'add' or 'multiply', not {reduce!r}")
    if not isinstance(src, Tensor):
        src = input.new_full((), src).expand(index.shape)
    return scatter_reduce_(input, dim, index, src, reduce)


@scatter.overload
@composite(INTERNAL | OUT | SAME_OUT | DISJOINT)
def scatter_reducing(
    input: Tensor, dim: int, index: Tensor, src: TensorOrScalar, *, reduce: str | None = None
) -> Tensor:
    return scatter_reducing_(contiguous_copy(input), dim, index, src, reduce=reduce)


@scatter_.overload
@composite(INTERNAL)
def scatter_value_(
    input: Tensor, dim: int, index: Tensor, value: Scalar, *, reduce: str | None = None
) -> Tensor:
    return scatter_reducing_(input, dim, index, value, reduce=reduce)


@scatter.overload
@composite(INTERNAL | OUT | SAME_OUT | DISJOINT)
def scatter_value(
    input: Tensor, dim: int, index: Tensor, value: Scalar, *, reduce: str | None = None
) -> Tensor:
    return scatter_reducing(input, dim, index, value, reduce=reduce)


@primitive(UPDATES)
def scatter_add_(input: Tensor, dim: int, index: Tensor, src: Tensor) -> Tensor:
    """Add each element of `src` at the position along `dim` that `index` gives."""
    places = _along(input, dim, index)
    places.write(_values_for(places, src), ADD)
    return input


@primitive(COPIES)
def scatter_add(input: Tensor, dim: int, index: Tensor, src: Tensor) -> Tensor:
    """A copy of `input` after scatter_add_()."""
    return scatter_add_(contiguous_copy(input), dim, index, src)


@scatter_add.derivative("src")
def _(grad: Tensor, dim: int, index: Tensor, src_shape: Ints) -> Tensor:
    return _for_source(gather(grad, dim, index), src_shape)


scatter_add.passes_gradient("input")
share_derivatives(scatter_add, scatter_add_)


def _group_sizes(like: Tensor, dim: int, index: Tensor, include_self: bool) -> Tensor:
    """How many values were merged into each element; an untouched one counts itself."""
    counts = like.new_full(like.shape, int(include_self), dtype=int64)
    _along(counts, dim, index).write(1, ADD)
    return counts.clamp_min_(1)


@primitive(UPDATES)
def scatter_reduce_(
    input: Tensor, dim: int, index: Tensor, src: Tensor, reduce: str, *, include_self: bool = True
) -> Tensor:
    """Merge the elements of `src` into the positions along `dim` that `index` gives.

    `reduce` is "sum", "prod", "mean", "amax" or "amin". Without `include_self`, what was at such a
    position takes no part.
    """
    mode = _MODES.get(_OTHER_NAMES.get(reduce, reduce))
    if mode is None:
        raise RuntimeError(f"'reduce' must be one of {list(_MODES)}, not {reduce!r}")
    if mode in (MAXIMUM, MINIMUM):
        check_category(input.dtype, REAL)
    elif reduce == "mean":
        check_category(input.dtype, INTEGER | INEXACT)
    places = _along(input, dim, index)
    values = _values_for(places, src)
    if not include_self:  # an extreme may start from any of its candidates
        places.write({ADD: 0, MULTIPLY: 1}.get(mode, values))
    places.write(values, mode)
    if reduce == "mean":
        counts = _group_sizes(input, dim, index, include_self)
        input.copy_(input / counts if input.dtype.category & INEXACT else input // counts)
    return input


@primitive(COPIES)
def scatter_reduce(
    input: Tensor, dim: int, index: Tensor, src: Tensor, reduce: str, *, include_self: bool = True
) -> Tensor:
    """A copy of `input` after scatter_reduce_()."""
    copy = contiguous_copy(input)
    return scatter_reduce_(copy, dim, index, src, reduce, include_self=include_self)


def _products_of_others(input: Tensor, dim: int, index: Tensor, src: Tensor) -> tuple[Tensor, ...]:
    """For each factor in `input` and `src`, the product of the rest of its group."""
    zero, src_zero = input == 0, src == 0
    nonzeros = scatter_reduce(where(zero, 1, input), dim, index, where(src_zero, 1, src), "prod")
    count = scatter_add(zero.long(), dim, index, src_zero.long())
    zeros = scatter_add(where(zero, input, 0), dim, index, where(src_zero, src, 0))

    def without(factor: Tensor, nonzeros: Tensor, count: Tensor, zeros: Tensor) -> Tensor:
        # A lone zero that is left stays in the product, which keeps second derivatives right.
        is_zero = factor == 0
        left, lone = count - is_zero.long(), zeros - where(is_zero, factor, 0)
        return nonzeros / where(is_zero, 1, factor) * where(left == 0, 1, where(left == 1, lone, 0))

    picked = [gather(whole, dim, index) for whole in (nonzeros, count, zeros)]
    return without(input, nonzeros, count, zeros), without(src, *picked)


def _slopes(
    input: Tensor, dim: int, index: Tensor, src: Tensor, reduce: str, include_self: bool
) -> tuple[Tensor, ...]:
    """The derivative of a group's result by each of its members in `input` and in `src`."""
    if index.numel() == 0:
        return input.new_ones(()), input.new_ones(())
    src = _corner(src, index.shape).reshape(index.shape)
    mode = _MODES[_OTHER_NAMES.get(reduce, reduce)]
    if reduce == "mean":
        share = 1 / _group_sizes(input, dim, index, include_self).to(input.dtype)
        return share, gather(share, dim, index)
    if mode == ADD:
        return input.new_ones(()), input.new_ones(())
    if mode == MULTIPLY:
        start = input if include_self else scatter(input, dim, index, 1)
        return tuple([slope.conj() for slope in _products_of_others(start, dim, index, src)])
    input, src = input.detach(), src.detach()
    result = scatter_reduce(input, dim, index, src, reduce, include_self=include_self)
    wins = input == result if include_self else scatter(input == result, dim, index, False)
    src_wins = src == gather(result, dim, index)
    share = 1 / scatter_add(wins.long(), dim, index, src_wins.long()).clamp_min(1).to(input.dtype)
    return wins * share, src_wins * gather(share, dim, index)


@scatter_reduce.derivative("input")
def _(
    grad: Tensor,
    input: Tensor,
    dim: int,
    index: Tensor,
    src: Tensor,
    reduce: str,
    include_self: bool,
) -> Tensor:
    grad = grad * _slopes(input, dim, index, src, reduce, include_self)[0]
    return grad if include_self else scatter(grad, dim, index, 0)


@scatter_reduce.derivative("src")
def _(
    grad: Tensor,
    input: Tensor,
    dim: int,
    index: Tensor,
    src: Tensor,
    reduce: str,
    include_self: bool,
) -> Tensor:
    slope = _slopes(input, dim, index, src, reduce, include_self)[1]
    return _for_source(gather(grad, dim, index) * slope, src.shape)


share_derivatives(scatter_reduce, scatter_reduce_)
