"""Reading and writing along one dim, at an index for each element."""

from __future__ import annotations

from ... import _core
from ..._base import late
from ..._base.checks import check_same_device, check_same_dtype, wrap_dim
from ..._base.dtypes import int32, int64
from ..._core import launch, restride
from ..._dispatch.annotations import Ints, Tensor, TensorOrScalar
from ..._dispatch.declare import composite, primitive
from ..._formulas.flags import ALONG_DIMS, DISJOINT, LINEAR, METHOD, SAME_OUT, WITH_OUT
from ..views.shapes import contiguous_copy
from .advanced import ADD, Places

COPIES = WITH_OUT | SAME_OUT | DISJOINT
UPDATES = METHOD | DISJOINT


def with_a_dim(tensor: Tensor) -> Tensor:
    """A 0-dim tensor counts as a vector of one element."""
    return tensor if tensor.ndim else tensor.unsqueeze(0)


class Along(Places):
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
        self.tensor, self.dim, self.index, self.shape = tensor, dim, index, index.shape
        self.error, self.wrap_negative = error, wrap_negative
        size, stride = tensor.size(dim), tensor.stride(dim)
        self.bounds = (wrap_negative, error is IndexError, dim, size, stride)

    def check(self, index: Tensor) -> None:
        launch("check_indices", index, *self.bounds)

    def within(self, tensor: Tensor) -> Places:
        return Along(tensor, self.dim, self.index, self.error, wrap_negative=self.wrap_negative)

    def launch(self, kernel: str, dense: Tensor, spread: Tensor, *settings: int) -> None:
        launch(kernel, dense, spread, self.index, *settings, *self.bounds)

    def spread(self) -> Tensor | None:
        if self.index.numel() == 0 or self.tensor.numel() == 0:
            self.check(self.index)
            return None
        strides = list(self.tensor.stride())
        strides[self.dim] = 0
        return restride(self.tensor, self.index.shape, strides)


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


def along(input: Tensor, dim: int, index: Tensor) -> Along:
    input, index = with_a_dim(input), with_a_dim(as_int64(index))
    dim = wrap_dim(dim, input.ndim)
    if index.numel() > 0:
        _check_covers("input", input, index, but=dim)
    return Along(input, dim, index)


def corner(src: Tensor, shape: Ints) -> Tensor:
    """The leading elements of each dim, which are all that a scatter reads."""
    return with_a_dim(src)[tuple([slice(size) for size in shape or (1,)])]


def values_for(places: Along, src: TensorOrScalar) -> TensorOrScalar:
    if not isinstance(src, Tensor):
        return src
    check_same_dtype(input=places.tensor, src=src)
    if places.index.numel() == 0:
        return src
    check_same_device(places.tensor, src)
    _check_covers("src", with_a_dim(src), places.index)
    return corner(src, places.index.shape)


def for_source(picked: Tensor, src_shape: Ints) -> Tensor:
    """A gradient in the index's shape, padded with zeros to the shape of `src`."""
    if picked.shape == src_shape:
        return picked
    padded = picked.new_zeros(src_shape)
    if picked.numel() > 0:
        corner(padded, picked.shape).copy_(picked)
    return padded


@primitive(COPIES | ALONG_DIMS | LINEAR)
def gather(input: Tensor, dim: int, index: Tensor, *, sparse_grad: bool = False) -> Tensor:
    """In `index`'s shape, the elements whose position along `dim` it gives."""
    return restride(along(input, dim, index).read(), index.shape)


@gather.derivative("input")
def _(grad: Tensor, input_shape: Ints, dim: int, index: Tensor, sparse_grad: bool) -> Tensor:
    if sparse_grad:
        return late.gradient_of_gather(grad, input_shape, dim, index)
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


@primitive(UPDATES | LINEAR)
def scatter_(input: Tensor, dim: int, index: Tensor, src: TensorOrScalar) -> Tensor:
    """Write each element of `src`, or one number, at the place along `dim` that `index` gives."""
    places = along(input, dim, index)
    if isinstance(src, Tensor) and src.ndim == 0:  # it serves as a number, of any dtype
        places.write(src.to(input.device, input.dtype))
    else:
        places.write(values_for(places, src))
    return input


@primitive(COPIES | LINEAR)
def scatter(input: Tensor, dim: int, index: Tensor, src: TensorOrScalar) -> Tensor:
    """A copy of `input` after scatter_()."""
    return scatter_(contiguous_copy(input), dim, index, src)


@scatter.derivative("input")
def _(grad: Tensor, dim: int, index: Tensor) -> Tensor:
    return scatter(grad, dim, index, 0)


@scatter.derivative("src")
def _(grad: Tensor, dim: int, index: Tensor, src_shape: Ints) -> Tensor:
    picked = gather(grad, dim, index)
    return for_source(picked, src_shape) if src_shape else picked.sum()


scatter_.has_derivatives_of(scatter)


@primitive(UPDATES | ALONG_DIMS | LINEAR)
def scatter_add_(input: Tensor, dim: int, index: Tensor, src: Tensor) -> Tensor:
    """Add each element of `src` at the position along `dim` that `index` gives."""
    places = along(input, dim, index)
    places.write(values_for(places, src), ADD)
    return input


@primitive(COPIES | ALONG_DIMS | LINEAR)
def scatter_add(input: Tensor, dim: int, index: Tensor, src: Tensor) -> Tensor:
    """A copy of `input` after scatter_add_()."""
    return scatter_add_(contiguous_copy(input), dim, index, src)


@scatter_add.derivative("src")
def _(grad: Tensor, dim: int, index: Tensor, src_shape: Ints) -> Tensor:
    return for_source(gather(grad, dim, index), src_shape)


scatter_add.passes_gradient("input")
scatter_add_.has_derivatives_of(scatter_add)
