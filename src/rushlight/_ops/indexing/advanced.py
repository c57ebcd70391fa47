"""Reading and writing at tensors of indices, and under masks."""

from __future__ import annotations

import math

from ... import _core
from ..._base import late
from ..._base.checks import check_broadcasts_to, check_same_device, check_same_dtype
from ..._base.dtypes import bool_, computed_in, int64
from ..._core import launch, new_empty, restride
from ..._dispatch.annotations import Indices, Ints, Mask, Tensor, TensorOrScalar, Tensors
from ..._dispatch.declare import composite, primitive
from ..._formulas.flags import DISJOINT, EXPANDED_OK, INTERNAL, LINEAR, SAME_OUT, WITH_OUT
from ..copies.memory import as_batched_as

# How the scatter kernel merges a value with what is already there.
ASSIGN, ADD, MULTIPLY, MAXIMUM, MINIMUM = range(5)
# Up to this, casting a whole tensor costs less than casting the elements that indices pick.
_MOST_ELEMENTS_PER_INDEX = 4


def brought(operand: Tensor, tensor: Tensor) -> Tensor:
    """An index or a mask may come from the CPU, whichever device the tensor is on."""
    if not operand.is_cpu:
        check_same_device(tensor, operand)
    return operand.to(tensor.device) if tensor.is_cuda else operand


class Places:
    """Elements of `tensor` that indices pick, laid out in `shape`. One may be picked many times."""

    tensor: Tensor
    shape: Ints

    def within(self, tensor: Tensor) -> Places:
        """The same places in another tensor of that shape."""
        raise NotImplementedError

    def spread(self) -> Tensor | None:
        """The tensor in `shape`, as if every index were 0; None if there is nothing."""
        raise NotImplementedError

    def launch(self, kernel: str, dense: Tensor, spread: Tensor, *settings: int) -> None:
        raise NotImplementedError

    def read(self) -> Tensor:
        result = new_empty(self.shape, self.tensor.dtype, self.tensor.device)
        if (source := self.spread()) is not None:
            self.launch("gather", result, source)
        return result

    def write(self, values: TensorOrScalar, mode: int = ASSIGN) -> None:
        """`values` is a number, or broadcasts to `shape`."""
        if not isinstance(values, Tensor):
            values = self.tensor.new_full((), values)
        if (target := self.spread()) is None:
            return
        if mode in (ADD, MULTIPLY) and computed_in(target.dtype) is not target.dtype:
            self._merge_widely(values, mode)
        else:
            self.launch("scatter", values.expand(self.shape), target, mode)

    def _merge_widely(self, values: Tensor, mode: int) -> None:
        """Rounded at each step, a sum in 16 bits would stop growing after a few hundred terms."""
        dtype, wide = self.tensor.dtype, computed_in(self.tensor.dtype)
        work = self.tensor.new_empty(self.tensor.shape, dtype=wide)
        places = self.within(work)
        if work.numel() <= _MOST_ELEMENTS_PER_INDEX * math.prod(self.shape):
            work.copy_(self.tensor)
            places.write(values.to(wide), mode)
            self.tensor.copy_(work)
        else:
            places.write(self.read().to(wide))
            places.write(values.to(wide), mode)
            self.write(places.read().to(dtype))


class Lookup(Places):
    """What the gather and scatter kernels need for tensor[indices].

    The indices broadcast together. Their dims replace the indexed ones if those are neighbours, and
    otherwise come first.
    """

    def __init__(self, tensor: Tensor, indices: Indices) -> None:
        used = {
            dim: brought(index, tensor) for dim, index in enumerate(indices) if index is not None
        }
        try:
            block = _core.broadcast_shapes(*[index.shape for index in used.values()])
        except RuntimeError:
            shapes = ", ".join(str(list(index.shape)) for index in used.values())
            raise IndexError(
                f"index tensors of shapes {shapes} do not broadcast together"
            ) from None
        others = [dim for dim in range(tensor.ndim) if dim not in used]
        place = min(used) if max(used) - min(used) < len(used) else 0
        sizes, strides = [tensor.size(d) for d in others], [tensor.stride(d) for d in others]
        self.shape = (*sizes[:place], *block, *sizes[place:])
        self.strides = (*strides[:place], *[0] * len(block), *strides[place:])
        trailing = len(others) - place
        self.indices = [
            restride(index, (*index.shape, *[1] * trailing), (*index.stride(), *[0] * trailing))
            for index in used.values()
        ]
        self.bounds: list[int] = [True, True]  # negative indices wrap; a bad one is an IndexError
        for dim in used:
            self.bounds += [dim, tensor.size(dim), tensor.stride(dim)]
        self.tensor, self.given, self.has_indices = tensor, indices, 0 not in block

    def within(self, tensor: Tensor) -> Places:
        return Lookup(tensor, self.given)

    def launch(self, kernel: str, dense: Tensor, spread: Tensor, *settings: int) -> None:
        launch(kernel, dense, spread, *self.indices, *settings, *self.bounds)

    def spread(self) -> Tensor | None:
        if self.tensor.numel() > 0 and 0 not in self.shape:
            return restride(self.tensor, self.shape, self.strides)
        if self.has_indices:
            launch("check_indices", *self.indices, *self.bounds)
        return None


@primitive(INTERNAL | LINEAR)
def index(input: Tensor, indices: Indices) -> Tensor:
    """The indices are int64."""
    return Lookup(input, indices).read()


@index.derivative("input")
def _(grad: Tensor, input_shape: Ints, indices: Indices) -> Tensor:
    return put_at(grad.new_zeros(input_shape), indices, grad, True)


@primitive(INTERNAL | DISJOINT | EXPANDED_OK | LINEAR, name="index_put_")
def put_at(input: Tensor, indices: Indices, values: Tensor, accumulate: bool) -> Tensor:
    """The indices are int64."""
    check_same_dtype(input=input, values=values)
    lookup = Lookup(input, indices)
    values = values.to(input.device) if values.ndim == 0 and not values.is_meta else values
    while values.ndim > len(lookup.shape) and values.size(0) == 1:
        values = values[0]
    check_broadcasts_to("values", values, lookup.shape)
    lookup.write(values, ADD if accumulate else ASSIGN)
    return input


@put_at.derivative("input")
def _(grad: Tensor, indices: Indices, accumulate: bool) -> Tensor:
    return grad if accumulate else put_at(grad.clone(), indices, grad.new_zeros(()), False)


@put_at.derivative("values")
def _(grad: Tensor, indices: Indices, values_shape: Ints) -> Tensor:
    picked = index(grad, indices)
    missing = len(values_shape) - picked.ndim
    return picked[(None,) * missing] if missing > 0 else picked


@composite()
def index_put_(input: Tensor, indices: Indices, values: Tensor, accumulate: bool = False) -> Tensor:
    """`input[indices] = values`; with `accumulate`, add them, once each time an index occurs."""
    if input.is_meta and any(index is not None and index.dtype is bool_ for index in indices):
        return input  # the mask's count is unknown, and there is nothing to write
    return put_at(input, late.simplify_tensors(input, indices), values, accumulate)


@composite()
def index_put(input: Tensor, indices: Indices, values: Tensor, accumulate: bool = False) -> Tensor:
    """A copy of `input` after index_put_."""
    return index_put_(as_batched_as(input.clone(), values, *indices), indices, values, accumulate)


def _count(mask: Tensor) -> int:
    if mask.is_meta:
        raise NotImplementedError("the result's size depends on data, which a meta tensor lacks")
    return int(mask.sum().item())


@primitive(INTERNAL | SAME_OUT, name="nonzero")
def nonzero_rows(input: Tensor) -> Tensor:
    mask = input.bool()
    result = new_empty((input.ndim, _count(mask)), int64, input.device).T
    if result.numel() > 0:
        launch("nonzero", result, mask)
    return result


@composite(WITH_OUT | SAME_OUT | DISJOINT)
def nonzero(input: Tensor, *, as_tuple: bool = False) -> Tensor | Tensors:
    """A row of indices for each element that is not zero; or a tensor of them for each dim."""
    if not as_tuple:
        return nonzero_rows(input)
    return nonzero_rows(input if input.ndim else input[None]).unbind(1)


@primitive(WITH_OUT | SAME_OUT | DISJOINT | LINEAR)
def masked_select(input: Tensor, mask: Mask) -> Tensor:
    """The elements where `mask` holds, as a vector. The two broadcast together."""
    shape = _core.broadcast_shapes(input.shape, mask.shape)
    mask = mask.expand(shape)
    result = new_empty((_count(mask),), input.dtype, input.device)
    launch("masked_select", result, input.expand(shape), mask)
    return result


@masked_select.derivative("input")
def _(grad: Tensor, input_shape: Ints, mask: Tensor) -> Tensor:
    shape = _core.broadcast_shapes(input_shape, mask.shape) or (1,)
    return put_at(grad.new_zeros(shape), nonzero(mask.expand(shape), as_tuple=True), grad, False)
