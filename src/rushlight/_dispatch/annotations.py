"""The annotations of operators' parameters. Each names what the body receives.

rushlight/_dispatch/signatures.py says what callers may pass for each.
"""

from __future__ import annotations

from .._base.devices import device
from .._base.dtypes import dtype
from .._base.layouts import memory_format
from .._core import Op, Tensor

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, TypeVar

    # What a front returns: an operator, which will give a Result, and its arguments.
    Result = TypeVar("Result")
    Choice = tuple[Op | Result | Any, ...]

    # Python's numbers do not share a type that can be both ordered and complex.
    Scalar = Any
    TensorOrScalar = Any
    Settings = tuple[Any, ...]  # that never change, nested to any depth
else:
    Choice = Scalar = TensorOrScalar = Settings = object

Multiple = Scalar  # of an operand in a formula; a bool only if the operands are
DType = dtype
Device = device
MemoryFormat = memory_format
Ints = tuple[int, ...]  # a sequence; as a lone positional parameter, it may be spread out
Dims = tuple[int, ...]  # one int or a sequence of them
Tensors = tuple[Tensor, ...]
Indices = tuple[Tensor | None, ...]
Mask = Tensor  # of bool
Flag = bool  # from any value, by its truth

# In a formula, a tensor or a number. They differ in what becomes of a number:
Operand = Tensor  # it wraps into the common dtype
Factor = Tensor  # the same, but it keeps its range when that dtype is a 16-bit float
Divisor = Tensor  # a factor that must not hold an integer zero
Value = Tensor  # it must fit the common dtype
Fill = Tensor  # it must fit, and has no say in the common dtype
