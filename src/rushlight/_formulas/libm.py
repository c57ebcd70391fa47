"""The math functions that formulas may call, as `libm.exp(x)`. They exist only inside kernels."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence

    from .._core import Tensor

    Unary = Callable[[Tensor], Tensor]
    Binary = Callable[[Tensor | float, Tensor | float], Tensor]
    Ternary = Callable[[Tensor | float, Tensor | float, Tensor | float], Tensor]

# For floats and complex numbers.
exp: Unary
exp2: Unary
expm1: Unary
log: Unary
log2: Unary
log10: Unary
log1p: Unary
sqrt: Unary
rsqrt: Unary
sin: Unary
cos: Unary
tan: Unary
asin: Unary
acos: Unary
atan: Unary
sinh: Unary
cosh: Unary
tanh: Unary
asinh: Unary
acosh: Unary
atanh: Unary
pow: Binary
# Coefficients from the highest power down; they must be constants.
polynomial: Callable[[Tensor, Sequence[float]], Tensor]

# For floats.
erf: Unary
erfc: Unary
erfinv: Unary
lgamma: Unary
logb: Unary
floor: Unary
ceil: Unary
trunc: Unary
rint: Unary
atan2: Binary
copysign: Binary
fmod: Binary
hypot: Binary
ldexp: Binary
nextafter: Binary
fma: Ternary

# For any type. `multiply_add` is fused where the processor can.
abs: Unary
isnan: Unary
isinf: Unary
isfinite: Unary
signbit: Unary
multiply_add: Ternary

# Only as the test of an `if` or a `while`. `any` asks about the elements computed together,
# so the code that it guards must leave the others' results as they would be.
any: Unary
is_bool: Callable[[Tensor], bool]

# For complex numbers: the real parts of the two arguments become the parts of the result.
# `atan2` also takes complex numbers, and reads their real parts.
make_complex: Binary
