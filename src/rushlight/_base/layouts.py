"""Memory formats, and the strides that they ask for."""

from __future__ import annotations

from .. import _core
from .._core import Tensor


class _Constant:
    __slots__ = ("name",)

    def __init__(self, name: str) -> None:
        self.name = name

    def __repr__(self) -> str:
        return f"torch.{self.name}"

    def __reduce__(self) -> str:
        return self.name


class layout(_Constant):
    """How a tensor's elements are held."""

    __slots__ = ()


class memory_format(_Constant):
    """An order of the dims in memory."""

    __slots__ = ()


class qscheme(_Constant):
    """How a quantized tensor's integers become real numbers."""

    __slots__ = ()


layout.__module__ = qscheme.__module__ = memory_format.__module__ = "rushlight"
strided, sparse_coo = layout("strided"), layout("sparse_coo")
sparse_csr, sparse_csc = layout("sparse_csr"), layout("sparse_csc")
sparse_bsr, sparse_bsc = layout("sparse_bsr"), layout("sparse_bsc")
contiguous_format = memory_format("contiguous_format")
preserve_format = memory_format("preserve_format")
channels_last = memory_format("channels_last")
channels_last_3d = memory_format("channels_last_3d")
per_tensor_affine, per_channel_affine = qscheme("per_tensor_affine"), qscheme("per_channel_affine")
per_channel_affine_float_qparams = qscheme("per_channel_affine_float_qparams")
per_tensor_symmetric = qscheme("per_tensor_symmetric")
per_channel_symmetric = qscheme("per_channel_symmetric")

_BY_NDIM = {0: contiguous_format, 4: channels_last, 5: channels_last_3d}
_FASTEST_FIRST = {channels_last: (1, 3, 2, 0), channels_last_3d: (1, 4, 3, 2, 0)}


def strides_in(format: memory_format | None, shape: tuple[int, ...]) -> tuple[int, ...] | None:
    """The strides of a new tensor; None stands for contiguous ones."""
    if format is None or format is contiguous_format:
        return None
    order = _FASTEST_FIRST.get(format, ())
    if not order or len(shape) != len(order):
        raise RuntimeError(f"{format} does not apply to a tensor of shape {list(shape)}")
    strides, step = [0] * len(shape), 1
    for dim in order:
        strides[dim] = step
        step *= shape[dim]
    return tuple(strides)


def strides_like(input: Tensor, format: memory_format | None) -> tuple[int, ...] | None:
    """The strides of a new tensor of `input`'s shape, which by default follows its layout."""
    if format is None or format is preserve_format:
        return _core.strides_following(input)
    return strides_in(format, input.shape)


def has_format(input: Tensor, format: memory_format) -> bool:
    if not isinstance(format, memory_format):
        raise TypeError(f"is_contiguous(): argument 'memory_format' cannot be {format!r}")
    if format not in _FASTEST_FIRST:
        return input.is_contiguous()
    if input.ndim != len(_FASTEST_FIRST[format]):
        return False
    wanted = strides_in(format, input.shape) or ()
    return all(size == 1 or a == b for size, a, b in zip(input.shape, input.stride(), wanted))


def suggested_format(input: Tensor) -> memory_format:
    """The format whose order the strides follow, gaps or not. A tie goes to contiguous."""
    return _BY_NDIM[_core.suggested_format(input)]
