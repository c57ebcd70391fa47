"""Views given by raw strides, and the gradient that passes between any two views of a storage."""

from __future__ import annotations

from ..._core import restride, with_bits
from ..._dispatch.annotations import DType, Ints, Tensor
from ..._dispatch.declare import view
from ..._formulas.flags import BOTH, IN_PLACE, INTERNAL
from ..creation.ranges import arange

# Where a tensor is in its storage: shape, strides, offset, dtype, and the conj and neg bits.
Geometry = tuple[Ints, Ints, int, DType, bool, bool]


class Frame:
    """A flat buffer that stands for the stretch of a storage which some tensors cover."""

    def __init__(self, *geometries: Geometry) -> None:
        self.dtype = geometries[0][3].to_real()
        ends = []
        for shape, strides, offset, dtype, _, _ in geometries:
            spans = [(size - 1) * stride for size, stride in zip(shape, strides)]
            low, high = sum([min(span, 0) for span in spans]), sum([max(span, 0) for span in spans])
            parts = 2 if dtype.is_complex else 1
            ends += [(offset + low) * parts, (offset + high + 1) * parts]
        self.start = min(ends) // 2 * 2  # never between the parts of a complex number
        self.length = (max(ends) + 1) // 2 * 2 - self.start

    def zeros(self, like: Tensor) -> Tensor:
        return like.new_zeros(self.length, dtype=self.dtype)

    def lay(self, buffer: Tensor, geometry: Geometry) -> Tensor:
        """The view of `buffer` that matches a tensor's place in the storage."""
        shape, strides, offset, dtype, conj, neg = geometry
        shift = offset - self.start // (2 if dtype.is_complex else 1)
        return reinterpret(buffer, shape, strides, shift, dtype, conj, neg)


def _may_overlap(geometry: Geometry) -> bool:
    reach = 0
    for stride, size in sorted(
        (abs(stride), size) for size, stride in zip(*geometry[:2]) if size > 1
    ):
        if stride <= reach:
            return True
        reach += (size - 1) * stride
    return False


def _add_at(frame: Frame, buffer: Tensor, geometry: Geometry, values: Tensor) -> Tensor:
    """`buffer`, with `values` added where `geometry` looks, once for each time that it looks."""
    if not _may_overlap(geometry):
        frame.lay(buffer, geometry).copy_(values)
        return buffer
    shape, strides, offset, dtype, conj, neg = geometry
    parts = 2 if dtype.is_complex else 1
    count, start = frame.length // parts, frame.start // parts
    counting = arange(count, device=buffer.device)
    places = reinterpret(counting, shape, strides, offset - start, counting.dtype, False, False)
    frame.lay(buffer, ((count,), (1,), start, dtype, conj, neg)).index_put_((places,), values, True)
    return buffer


def pull_back(grad: Tensor, source: Geometry, result: Geometry) -> Tensor:
    """The gradient of a tensor, given that of any other view of its storage."""
    if 0 in source[0] or 0 in result[0]:
        return grad.new_zeros(source[0], dtype=source[3])
    frame = Frame(source, result)
    pulled = frame.lay(_add_at(frame, frame.zeros(grad), result, grad), source)
    if not _may_overlap(source):
        return pulled
    # The elements that share a place share its gradient.
    places = (*source[:4], False, False)
    counts = _add_at(frame, frame.zeros(grad), places, pulled.new_ones(source[0]))
    return pulled / frame.lay(counts, places)


@view(INTERNAL)
def reinterpret(
    input: Tensor, size: Ints, stride: Ints, shift: int, dtype: DType, conj: bool, neg: bool
) -> Tensor:
    """Any view of the storage; `shift` counts elements of `dtype` from `input`'s first."""
    return with_bits(restride(input, size, stride, shift, dtype), conj, neg)


@reinterpret.derivative("input")
def _(
    grad: Tensor,
    input_geometry: Geometry,
    size: Ints,
    stride: Ints,
    shift: int,
    dtype: DType,
    conj: bool,
    neg: bool,
) -> Tensor:
    offset = input_geometry[2] * input_geometry[3].itemsize // dtype.itemsize + shift
    return pull_back(grad, input_geometry, (size, stride, offset, dtype, conj, neg))


@view(BOTH | IN_PLACE)
def as_strided(
    input: Tensor, size: Ints, stride: Ints, storage_offset: int | None = None
) -> Tensor:
    """A view of the storage with the given sizes, strides and offset."""
    if min(stride, default=0) < 0 or (storage_offset or 0) < 0:
        raise RuntimeError(
            f"the strides {list(stride)} and offset {storage_offset} must not be negative"
        )
    shift = 0 if storage_offset is None else storage_offset - input.storage_offset()
    return restride(input, size, stride, shift)


@as_strided.derivative("input")
def _(
    grad: Tensor, input_geometry: Geometry, size: Ints, stride: Ints, storage_offset: int | None
) -> Tensor:
    offset = input_geometry[2] if storage_offset is None else storage_offset
    return pull_back(grad, input_geometry, (size, stride, offset, *input_geometry[3:]))
