"""The ints by which TorchScript knows dtypes and memory formats."""

from __future__ import annotations

from typing import Any

from .._base import dtypes, layouts

_NAMES = "uint8 int8 int16 int32 int64 float16 float32 float64 complex32 complex64 complex128 bool_"
DTYPES: dict[int, Any] = {code: getattr(dtypes, name) for code, name in enumerate(_NAMES.split())}
DTYPES[15] = dtypes.bfloat16
FORMATS: dict[int, Any] = {
    0: layouts.contiguous_format,
    1: layouts.preserve_format,
    2: layouts.channels_last,
    3: layouts.channels_last_3d,
}
LAYOUTS: dict[int, Any] = {0: layouts.strided}
CODES = {value: code for table in (DTYPES, FORMATS, LAYOUTS) for code, value in table.items()}
CODES |= {kind: CODES[each] for kind, each in dtypes.OF_PYTHON_TYPE.items()}
REDUCTIONS = "none", "mean", "sum"
INTERPOLATIONS, BORDERS = ("bilinear", "nearest", "bicubic"), ("zeros", "border", "reflection")
