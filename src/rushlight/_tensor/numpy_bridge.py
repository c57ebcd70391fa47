"""The NumPy bridge. This is the one module that imports NumPy, and only on first use."""

from __future__ import annotations

import sys

from .. import _core
from .._base import dtypes
from .._core import Tensor

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from numpy.typing import NDArray

_NOT_IN_NUMPY = ("bfloat16", "complex32", "float8_e4m3fn", "float8_e5m2")
_SHARED = {dtype.name: dtype for dtype in dtypes.BY_CODE if dtype.name not in _NOT_IN_NUMPY}
_BY_NUMPY_DTYPE: dict[object, dtypes.dtype] = {}
_IN_NUMPY: dict[dtypes.dtype, tuple[Any, Any]] = {}  # ndarray, and the dtype that it takes


def _dtype_of(array: NDArray[Any]) -> dtypes.dtype:
    if (dtype := _BY_NUMPY_DTYPE.get(array.dtype)) is not None:
        return dtype
    if array.dtype.name not in _SHARED:
        raise TypeError(
            f"can't convert an array of {array.dtype}; the supported types are {', '.join(_SHARED)}"
        )
    if not array.dtype.isnative:
        raise ValueError(
            f"from_numpy(): an array of {array.dtype.str} is in the other byte order, so its "
            "memory cannot be shared; torch.tensor(array) copies it"
        )
    return _BY_NUMPY_DTYPE.setdefault(array.dtype, _SHARED[array.dtype.name])


def from_numpy(array: NDArray[Any], /) -> Tensor:
    """A tensor over an array's memory. A read-only array is copied at the first write."""
    numpy = sys.modules.get("numpy")
    if numpy is None or not isinstance(array, numpy.ndarray):
        raise TypeError(f"from_numpy(): expected np.ndarray, not {type(array).__name__}")
    shared = _core.from_buffer(array, _dtype_of(array))
    if array.ndim and (1 in array.shape or not array.size):
        # NumPy's buffers give contiguous strides to the dims whose strides address nothing.
        strides = [
            given // array.itemsize if given >= 0 and given % array.itemsize == 0 else made
            for given, made in zip(array.strides, shared.stride())
        ]
        if tuple(strides) != shared.stride():
            return _core.restride(shared, array.shape, strides, shared.storage_offset()).data
    return shared


def from_any_array(value: Any) -> Tensor:
    """A tensor with an array's or a NumPy scalar's values, sharing memory where it can."""
    import numpy

    array = numpy.asarray(value)
    if not array.dtype.isnative or any(stride % (array.itemsize or 1) for stride in array.strides):
        array = array.astype(array.dtype.newbyteorder("="))
    return from_numpy(array)


def _numpy_kinds(dtype: dtypes.dtype) -> tuple[Any, Any]:
    import numpy

    if dtype.name not in _SHARED:
        raise TypeError(f"numpy(): NumPy cannot hold a tensor of {dtype}")
    return _IN_NUMPY.setdefault(dtype, (numpy.ndarray, numpy.dtype(dtype.name)))


def to_numpy(self: Tensor, *, force: bool = False) -> NDArray[Any]:
    """An array over the same memory. With `force`, detach and copy as needed."""
    if force:
        self = self.detach().cpu().resolve_conj().resolve_neg()
    if self.requires_grad and _core.grad_enabled():
        raise RuntimeError("numpy(): the tensor requires grad; use tensor.detach().numpy()")
    return _core.as_array(self, _IN_NUMPY.get(self.dtype) or _numpy_kinds(self.dtype))


def global_stream() -> Any:
    """numpy.random, whose own functions share one stream."""
    import numpy.random

    return numpy.random


def seed_global_stream(entropy: list[int]) -> None:
    global_stream().seed(global_stream().SeedSequence(entropy).generate_state(4))
