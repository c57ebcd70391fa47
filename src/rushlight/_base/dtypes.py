"""Element types."""

from __future__ import annotations

from .._core import DTYPES
from .._formulas.flags import COMPLEX, FLOAT

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


class dtype:
    """The type of a tensor's elements."""

    __slots__ = ("category", "is_complex", "is_floating_point", "is_signed", "itemsize", "name")
    name: str
    itemsize: int
    category: int
    is_complex: bool
    is_floating_point: bool
    is_signed: bool

    def __new__(cls, *args: object) -> dtype:
        raise TypeError("cannot create 'torch.dtype' instances")

    def __repr__(self) -> str:
        return f"torch.{self.name}"

    def __reduce__(self) -> str:
        return self.name

    def to_real(self) -> dtype:
        """The dtype of the real part."""
        return _REAL_PARTS.get(self, self)

    def to_complex(self) -> dtype:
        """The complex dtype with parts of this precision."""
        if self.category < FLOAT:
            raise RuntimeError(f"to_complex(): {self} has no complex counterpart")
        whole = (whole for whole, part in _REAL_PARTS.items() if self in (whole, part))
        return next(whole, complex64)


dtype.__module__ = "rushlight"


def _define(
    name: str, itemsize: int, category: int, is_signed: bool, kind: type[dtype] = dtype
) -> dtype:
    new = object.__new__(kind)
    new.name, new.itemsize, new.category, new.is_signed = name, itemsize, category, is_signed
    new.is_complex, new.is_floating_point = category == COMPLEX, category == FLOAT
    return new


BY_CODE = tuple([_define(*row) for row in DTYPES])
BY_NAME = {each.name: each for each in BY_CODE}
bool_ = BY_NAME["bool"]
uint8, uint16, uint32, uint64 = [BY_NAME[f"uint{bits}"] for bits in (8, 16, 32, 64)]
int8, int16, int32, int64 = [BY_NAME[f"int{bits}"] for bits in (8, 16, 32, 64)]
float16, float32, float64 = [BY_NAME[f"float{bits}"] for bits in (16, 32, 64)]
complex32, complex64, complex128 = [BY_NAME[f"complex{bits}"] for bits in (32, 64, 128)]
bfloat16 = BY_NAME["bfloat16"]
float8_e4m3fn, float8_e5m2 = BY_NAME["float8_e4m3fn"], BY_NAME["float8_e5m2"]


class QuantizedDType(dtype):
    """Integers that stand for real numbers. No kernel takes one; see rushlight/ao/_tensors.py."""

    __slots__ = ("stored",)
    stored: dtype


def _define_quantized(name: str, stored: dtype) -> QuantizedDType:
    new: Any = _define(name, stored.itemsize, stored.category, stored.is_signed, QuantizedDType)
    new.stored = stored
    return new


QuantizedDType.__module__ = "rushlight"
qint8, qint32 = _define_quantized("qint8", int8), _define_quantized("qint32", int32)
quint8, quint4x2 = _define_quantized("quint8", uint8), _define_quantized("quint4x2", uint8)
QUANTIZED = qint8, quint8, qint32, quint4x2

_REAL_PARTS = {complex32: float16, complex64: float32, complex128: float64}
_COMPUTED = {float16: float32, bfloat16: float32, complex32: complex64}
# Python's own number types may stand for a dtype.
OF_PYTHON_TYPE: dict[object, dtype] = {bool: bool_, int: int64, float: float64, complex: complex128}


def plain_number(value: Any) -> Any:
    """The built-in number in an instance of a subclass of one; None for anything else."""
    kinds: tuple[Any, ...] = (bool, int, float, complex)
    return next((kind(value) for kind in kinds if isinstance(value, kind)), None)


def computed_in(stored: dtype) -> dtype:
    """The dtype in which arithmetic on `stored` is carried out."""
    return _COMPUTED.get(stored, stored)


def can_cast(from_: dtype, to: dtype) -> bool:
    """Whether a result of one dtype may be written to a tensor of another."""
    return from_.category <= to.category
