"""The names that dtypes have in kernels."""

from __future__ import annotations

from .._base import dtypes
from .._dispatch.annotations import DType

_TYPES = {
    "bool": "bool",
    "float16": "Half",
    "bfloat16": "BFloat16",
    "float32": "float",
    "float64": "double",
    "complex32": "Complex<Half>",
    "complex64": "Complex<float>",
    "complex128": "Complex<double>",
    "float8_e4m3fn": "Float8E4M3",
    "float8_e5m2": "Float8E5M2",
}


def type_of(dtype: DType) -> str:
    return _TYPES.get(dtype.name, f"{dtype.name}_t")


def working_type(dtype: DType) -> str:
    """The type in which a formula computes."""
    return "BoolByte" if dtype is dtypes.bool_ else type_of(dtypes.computed_in(dtype))
