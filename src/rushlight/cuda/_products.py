"""Matrix products on cuBLAS, and Fourier transforms on cuFFT."""

from __future__ import annotations

import ctypes
from typing import Any

from .._base.dtypes import computed_in, float32
from .._base.settings import get_float32_matmul_precision, gpu_switches
from .._core import Tensor, launch, launch_copy, new_empty
from .._dispatch.annotations import DType
from .._formulas.flags import INTEGER
from ._devices import driver
from ._launching import (
    INT_LIMIT,
    Launcher,
    Walk,
    check_fits_int,
    composed,
    instance,
    launcher,
    planned,
    same_size,
)
from ._types import type_of

# CUDA's code for each dtype, and cuBLAS's for the precision that it computes in.
_CODES = {
    "float16": (2, 68),
    "bfloat16": (14, 68),
    "float32": (0, 68),
    "float64": (1, 70),
    "complex64": (4, 68),
    "complex128": (5, 70),
}
_TENSOR_FLOAT, _ANY_ALGORITHM, _ONLY_WIDE_SUMS = 77, -1, 16
_NARROW_SUMS = {
    "float16": "allow_fp16_reduced_precision_reduction",
    "bfloat16": "allow_bf16_reduced_precision_reduction",
}
# With a zero after it, each serves as a real number and as a complex one.
_ONES: dict[int, ctypes.Array[Any]] = {4: (ctypes.c_float * 2)(1), 8: (ctypes.c_double * 2)(1)}
_ZERO = (ctypes.c_double * 2)()


def address_of_one(dtype: DType) -> int:
    return ctypes.addressof(_ONES[computed_in(dtype).to_real().itemsize])


def _as_stored(matrices: Tensor) -> tuple[int, int] | None:
    """Whether cuBLAS must transpose, and the leading dim; None if it cannot take the layout."""
    (rows, columns), (down, across) = matrices.shape[-2:], matrices.stride()[-2:]
    if max(down * (rows > 1), across * (columns > 1)) >= INT_LIMIT:
        return None
    if (across == 1 or columns == 1) and (down >= columns or rows == 1):
        return 0, down if rows > 1 else columns
    if (down == 1 or rows == 1) and (across >= rows or columns == 1):
        return 1, across if columns > 1 else rows
    return None


def _integer_product(result: Tensor, left: Tensor, right: Tensor) -> Launcher:
    tensors = result.unsqueeze(-1), left.unsqueeze(-2), right.mT.unsqueeze(-3)
    shape, last = (*result.shape, left.size(-1)), result.ndim
    call = instance("integer_product", type_of(same_size(result.dtype))) + "(given)"
    walks = Walk(shape, tensors, range(last)), Walk(shape, tensors, [last])
    return launcher("elementwise.cuh", call, 3, *walks)


@planned("matmul")
def _matmul(result: Tensor, left: Tensor, right: Tensor) -> Launcher:
    if result.numel() == 0 or left.size(-1) == 0:
        return lambda result, *factors: launch("fill", result, 0)
    if result.dtype.category == INTEGER:
        return _integer_product(result, left, right)
    if result.dtype.name not in _CODES:
        raise NotImplementedError(f"not implemented for {result.dtype}")
    sizes = {"rows": left.size(-2), "columns": right.size(-1), "terms": left.size(-1)}
    check_fits_int("cuBLAS", **sizes, matrices=result.shape[:-2].numel())
    corners = [tensor[..., 0, 0] for tensor in (result, left, right)]
    batch = Walk(result.shape[:-2], corners, follows=None)
    left_layout, right_layout = _as_stored(left), _as_stored(right)
    if len(batch.sizes) > 1 or min(batch.strides[0]) < 0:
        return lambda result, *factors: launch("matmul", result, *[_dense(x) for x in factors])
    if left_layout is None:
        return lambda result, left, right: launch("matmul", result, _dense(left), right)
    if right_layout is None:
        return lambda result, left, right: launch("matmul", result, left, _dense(right))

    # cuBLAS is column-major, so it is asked for the transposed product.
    (rows, inner), columns, blas = left.shape[-2:], right.size(-1), driver().blas
    head = right_layout[0], left_layout[0], columns, rows, inner, address_of_one(result.dtype)
    (code, precision), zero = _CODES[result.dtype.name], ctypes.addressof(_ZERO)
    pitches = max(result.stride(-2), columns), left_layout[1], right_layout[1]
    is_batch, may_be_coarse = batch.count > 1, result.dtype is float32
    routine = "gemmStridedBatchedEx" if is_batch else "gemmEx"
    of_result, of_left, of_right = [
        (code, pitch, *[step // result.itemsize] * is_batch)
        for pitch, step in zip(pitches, batch.strides[0])
    ]
    count, narrow_sums = [batch.count] * is_batch, _NARROW_SUMS.get(result.dtype.name)

    def run(result: Tensor, left: Tensor, right: Tensor) -> None:
        is_coarse = may_be_coarse and get_float32_matmul_precision() != "highest"
        factors = right.data_ptr(), *of_right, left.data_ptr(), *of_left
        method = _TENSOR_FLOAT if is_coarse else precision, _ANY_ALGORITHM
        arguments = *head, *factors, zero, result.data_ptr(), *of_result, *count, *method
        if not narrow_sums or gpu_switches[narrow_sums]:
            return blas(routine, *arguments)
        blas("setMathMode", _ONLY_WIDE_SUMS)
        try:
            blas(routine, *arguments)
        finally:
            blas("setMathMode", 0)  # CuPy shares the handle

    return run


def _dense(tensor: Tensor) -> Tensor:
    return new_empty(tensor.shape, tensor.dtype, tensor.device).copy_(tensor)


@composed("fft")
def _fft(result: Tensor, input: Tensor, inverse: bool, scale: float) -> None:
    """cuFFT's real transforms go only one way each, so the other way conjugates."""
    if result.numel() == 0:
        return
    length = (input if result.is_complex() else result).size(-1)
    if result.size(-1) == input.size(-1) and result.is_complex():
        input = input.to(result.dtype)
    letters = "RC" if result.dtype.to_real() is float32 else "DZ"
    kind = f"{letters[input.is_complex()]}2{letters[result.is_complex()]}"
    if not result.is_complex():  # the transform destroys its input, and reads what it should ignore
        input = _dense(input if inverse else input.conj())
        input.imag[..., :: length // 2 if length % 2 == 0 else length] = 0
    elif not input.is_contiguous() or input.data_ptr() % result.itemsize:
        input = _dense(input)
    found = (
        result if result.is_contiguous() else new_empty(result.shape, result.dtype, input.device)
    )
    batch = result.numel() // result.size(-1)
    check_fits_int("cuFFT", points=length, transforms=batch)
    driver().fft(kind, length, batch, found.data_ptr(), input.data_ptr(), inverse)
    if inverse and not input.is_complex():
        found.imag.neg_()
    if scale != 1:
        found.mul_(scale)
    if found is not result:
        launch_copy(result, found)
