"""The flags that declarations are written with. The build reads this file by itself."""

# ---- Traits, as in csrc/dispatch/op.h. They are given among the forms. ----

SAME_OUT = 1 << 0  # `out` must have the result's dtype, not merely a dtype that can hold it
DISJOINT = 1 << 1  # what is written, in place or as `out`, must share no memory with an input
EXPANDED_OK = 1 << 2  # the tensor written in place may hold an element twice
LAZY_BITS = 1 << 3  # the body deals with lazily conjugated or negated arguments itself
WRITES = 1 << 4  # set for a primitive whose name ends in an underscore
MAY_RETURN_INPUT = 1 << 10  # a primitive with nothing to do returns its first argument itself
NEEDS_TENSOR = 1 << 11  # either operand of a formula may be a number, but not both
OUT_KEEPS_SHAPE = 1 << 12  # an `out` with the right number of elements is filled as it is
ANY_OUT = 1 << 13  # `out` may have any dtype
OVERLAP_OK = 1 << 14  # an input that lies within the tensor written is copied, not refused
UNTIED = 1 << 15  # a view whose writes autograd does not connect with its base

# ---- Promotion rules for @pointwise; they combine with | ----

PROMOTE = 0
TO_FLOAT = 1 << 5  # integers and bools compute in the default dtype
TO_BOOL = 1 << 6  # the formula returns a mask
TO_REAL = 1 << 7  # complex operands give a real result
SAME_DTYPE = 1 << 8  # tensors with dims must already agree
EACH_DTYPE = 1 << 9  # every operand must be among `dtypes`, not just the common dtype

TRAITS = (1 << 16) - 1

# ---- Forms ----

INTERNAL = 0
FUNCTION = 1 << 16  # torch.name(input, ...)
METHOD = 1 << 17  # input.name(...)
IN_PLACE = 1 << 18  # input.name_(...)
OUT = 1 << 19  # torch.name(..., out=)
FACTORY = 1 << 20  # layout=, requires_grad= and pin_memory=
PROPERTY = 1 << 21  # input.name

BOTH = FUNCTION | METHOD
WITH_OUT = BOTH | OUT
ALL = WITH_OUT | IN_PLACE

# ---- Categories of dtype, as `dtype.category` gives them ----

BOOL, INTEGER, FLOAT, COMPLEX = 1, 2, 4, 8
INTEGRAL = BOOL | INTEGER
INEXACT = FLOAT | COMPLEX
REAL = INTEGRAL | FLOAT
ANY_DTYPE = REAL | COMPLEX
