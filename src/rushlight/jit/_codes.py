"""What reading and writing share: the ints that stand for dtypes and modes, and aten's names."""

from __future__ import annotations

from typing import Any

from .._base import dtypes, layouts
from ..ops._declared import ROWS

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
DISTANCE_MODES = (
    "use_mm_for_euclid_dist_if_necessary",
    "use_mm_for_euclid_dist",
    "donot_use_mm_for_euclid_dist",
)

_ALSO_ALIKE = """view expand split _split_evenly tensor_split searchsorted stft istft hann_window
    hamming_window kaiser_window linalg_norm linalg_matrix_norm randint normal fill zero copy
    uniform outer conj matrix_exp hsplit vsplit dsplit elu alpha_dropout feature_alpha_dropout"""
# The operators that take our arguments in our order. A name that is the same does not show that.
ALIKE = {*ROWS, *_ALSO_ALIKE.split()}
