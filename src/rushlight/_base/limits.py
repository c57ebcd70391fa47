"""The limits of the number types."""

from __future__ import annotations

from .. import _core
from .._formulas.flags import INEXACT, INTEGER
from . import dtypes

# dtype: (bits after the point, exponent of the smallest normal number, largest number)
_FORMATS = {
    dtypes.float8_e4m3fn: (3, -6, 448.0),
    dtypes.float8_e5m2: (2, -14, 57344.0),
    dtypes.float16: (10, -14, 65504.0),
    dtypes.bfloat16: (7, -126, (2 - 2.0**-7) * 2.0**127),
    dtypes.float32: (23, -126, (2 - 2.0**-23) * 2.0**127),
    dtypes.float64: (52, -1022, (2 - 2.0**-52) * 2.0**1023),
}


def significant_bits(dtype: dtypes.dtype) -> int:
    return _FORMATS[dtype][0] + 1


class _Limits:
    _shown: tuple[str, ...]

    def _accept(self, given: object, categories: int) -> dtypes.dtype:
        dtype = dtypes.OF_PYTHON_TYPE.get(given, given)
        if not isinstance(dtype, dtypes.dtype) or not dtype.category & categories:
            raise TypeError(f"{type(self).__name__}(): does not describe {given!r}")
        dtype = dtype.to_real()
        self.dtype, self.bits = dtype.name, 8 * dtype.itemsize
        return dtype

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Limits) and self.dtype == other.dtype

    def __repr__(self) -> str:
        fields = "".join(f"{name}={getattr(self, name):g}, " for name in self._shown)
        return f"{type(self).__name__}({fields}dtype={self.dtype})"


class finfo(_Limits):
    """The range and precision of a floating point dtype, or of a complex one's parts."""

    _shown = ("resolution", "min", "max", "eps", "smallest_normal", "tiny")

    def __init__(self, type: object = None) -> None:
        dtype = self._accept(type or _core.default_dtype(), INEXACT)
        fraction_bits, least_exponent, self.max = _FORMATS[dtype]
        self.min, self.eps = -self.max, 2.0**-fraction_bits
        self.tiny = self.smallest_normal = 2.0**least_exponent
        self.resolution = 10.0 ** (1 - len(str(2**fraction_bits)))


class iinfo(_Limits):
    """The range of an integer dtype."""

    _shown = ("min", "max")

    def __init__(self, type: object) -> None:
        is_signed = self._accept(type, INTEGER).is_signed
        self.min = -(1 << self.bits - 1) if is_signed else 0
        self.max = self.min + (1 << self.bits) - 1
