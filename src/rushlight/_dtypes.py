"""Element types."""

from __future__ import annotations

from ._forms import BOOL, COMPLEX, FLOAT, INTEGER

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
# In the order of csrc/base/dtype.h.
BY_CODE: tuple[dtype, ...] = ()


def _define(name: str, itemsize: int, category: int) -> dtype:
    global BY_CODE
    new = object.__new__(dtype)
    new.name, new.itemsize, new.category = name, itemsize, category
    new.is_complex, new.is_floating_point = category == COMPLEX, category == FLOAT
    new.is_signed = category != BOOL and not name.startswith("u")
    BY_CODE += (new,)
    return new


bool_ = _define("bool", 1, BOOL)
uint8 = _define("uint8", 1, INTEGER)
int8 = _define("int8", 1, INTEGER)
int16 = _define("int16", 2, INTEGER)
int32 = _define("int32", 4, INTEGER)
int64 = _define("int64", 8, INTEGER)
uint16 = _define("uint16", 2, INTEGER)
uint32 = _define("uint32", 4, INTEGER)
uint64 = _define("uint64", 8, INTEGER)
float16 = _define("float16", 2, FLOAT)
bfloat16 = _define("bfloat16", 2, FLOAT)
float32 = _define("float32", 4, FLOAT)
float64 = _define("float64", 8, FLOAT)
complex32 = _define("complex32", 4, COMPLEX)
complex64 = _define("complex64", 8, COMPLEX)
complex128 = _define("complex128", 16, COMPLEX)
float8_e4m3fn = _define("float8_e4m3fn", 1, FLOAT)
float8_e5m2 = _define("float8_e5m2", 1, FLOAT)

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
