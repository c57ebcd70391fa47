"""The flags and enumerations that Python and C++ share.

The build reads this file by itself, and writes the traits and the classes into a header.
"""

# ---- Traits. A declaration gives them among its forms. ----

SAME_OUT = 1 << 0  # `out` must have the result's dtype, not merely a dtype that can hold it
ANY_OUT = 1 << 1  # `out` may have any dtype
OUT_KEEPS_SHAPE = 1 << 2  # an `out` with the right number of elements is filled as it is
DISJOINT = 1 << 3  # what is written, in place or as `out`, must share no memory with an input
OVERLAP_OK = 1 << 4  # an input that lies within the tensor written is copied, not refused
EXPANDED_OK = 1 << 5  # the tensor written in place may hold an element twice
LAZY_BITS = 1 << 6  # the body deals with lazily conjugated or negated arguments itself
WRITES = 1 << 7  # set for a primitive whose name ends in an underscore
MAY_RETURN_INPUT = 1 << 8  # a primitive with nothing to do returns its first argument itself
UNTIED = 1 << 9  # a write, or a view for writing, that autograd does not connect with its target
NEEDS_TENSOR = 1 << 10  # either operand of a formula may be a number, but not both
QUERY = 1 << 11  # asks only for what a wrapper knows itself, such as its shape
OPAQUE = 1 << 12  # a plain function that works on the bytes, so a layer must not decline it
OWN_ERRORS = 1 << 13  # a plain function whose exceptions pass as they are, without its name

# Promotion rules for @pointwise; they combine with |
TO_FLOAT = 1 << 14  # integers and bools compute in the default dtype
TO_BOOL = 1 << 15  # the formula returns a mask
TO_REAL = 1 << 16  # complex operands give a real result
SAME_DTYPE = 1 << 17  # tensors with dims must already agree
EACH_DTYPE = 1 << 18  # every operand must be among `dtypes`, not just the common dtype

RANDOM = 1 << 19  # set for an operator that takes a generator
FUSES = 1 << 20  # on large tensors its body runs as a compiled call does

TRAITS = (1 << 22) - 1  # each constant above is one
PROMOTE = 0  # the usual rule

# ---- The forms that a declaration asks for ----

INTERNAL = 0
FUNCTION = 1 << 22  # torch.name(input, ...)
METHOD = 1 << 23  # input.name(...)
IN_PLACE = 1 << 24  # input.name_(...)
OUT = 1 << 25  # torch.name(..., out=)
FACTORY = 1 << 26  # layout=, requires_grad= and pin_memory=
PROPERTY = 1 << 27  # input.name

BOTH = FUNCTION | METHOD
WITH_OUT = BOTH | OUT
ALL = WITH_OUT | IN_PLACE

# ---- The rule that vmap shares among a kind of operator; see rushlight/func/_batch_rules.py ----

EACH_ELEMENT = 1 << 28  # works on elements one by one, and its tensors broadcast
ALONG_DIMS = 1 << 29  # works along the dims that its arguments name, and alike across the others
LAST_DIMS = 1 << 30  # works on matrices, or other last dims, and any before those are a batch
SAMPLEWISE = 1 << 31  # works on each index of its first argument's first dim apart
RESHAPES = 1 << 32  # gives the same elements in the same order
TO_SIZE = 1 << 33  # is told its result's shape, as `size` or `shape`
BY_PARTS = 1 << 34  # its body only combines operators that have rules
READS_NO_DATA = 1 << 35  # beside one of those: it takes only the form of its first tensor

# ---- The same for forward mode; see rushlight/func/_tangent_rules.py. Views are linear. ----

LINEAR = 1 << 36  # in all the parameters that have derivatives, taken together
BILINEAR = 1 << 37  # in two parameters; a third that has a derivative is added to their product

# ---- Categories of dtype, as `dtype.category` gives them ----

BOOL, INTEGER, FLOAT, COMPLEX = 1, 2, 4, 8
INTEGRAL = BOOL | INTEGER
INEXACT = FLOAT | COMPLEX
REAL = INTEGRAL | FLOAT
ANY_DTYPE = REAL | COMPLEX


def computed_categories(traits: int, categories: int) -> int:
    """Those of a formula's categories that its promotion rule can lead to."""
    return categories & INEXACT if traits & TO_FLOAT else categories


def derivative_kernel(formula: str, *parameters: str, fused: bool = True) -> str | None:
    """The name of the kernel for a derivative of a pointwise operator, if it is to have one."""
    return f"{formula}.{parameters[0]}" if fused and len(parameters) == 1 else None


class Kind:
    """The decorator of an operator. From COMPOSITE on, its body calls other operators."""

    POINTWISE, PRIMITIVE, VIEW, COMPOSITE, FRONT, PLAIN = range(6)


class Form:
    """How one Op is called. These are bits."""

    AS_FUNCTION = 0
    AS_METHOD = 1
    AS_IN_PLACE = 2
    AS_SYMBOL = 4  # such as `+`
    AS_REFLECTED = 8  # a symbol whose operands are swapped
    AS_GETTER = 16
    AS_SETTER = 32


class Accepts:
    """What a parameter takes without conversion."""

    TENSOR, TENSOR_OR_NUMBER, MASK, NUMBER, INTEGER, FLOAT, INTEGERS, DIMS = range(8)
    TENSORS, OPTIONAL_TENSORS, INSTANCE, ANYTHING = range(8, 12)


class Role:
    """What a pointwise operator does with an argument. Up to VALUE, it takes part in promotion."""

    OPERAND = 0  # a number wraps into the common dtype
    FACTOR = 1  # the same, but a number keeps its range when the common dtype is a narrow float
    DIVISOR = 2  # a factor that must not hold an integer zero
    VALUE = 3  # a number must fit
    FILL = 4  # likewise
    SETTING = 5  # a number that must fit, and be of no higher category than the common dtype
    MULTIPLE = 6  # a setting that may be a bool only if the operands are
    MASK = 7


class Given:
    """What a derivative is given for one of its parameters."""

    GRAD, GRADS, ARGUMENT, RESULT, SHAPE, DTYPE, GEOMETRY = range(7)


class Manner:
    """Which calls a layer is given, and where their history is kept. These are bits."""

    WATCHES = 1  # each call as it was made; the layer passes it on, to be recorded further down
    LEAVES_ONLY = 2  # composites are expanded without asking
    OWN_ONLY = 4  # only calls on its wrappers, and random ones
    NO_HISTORY = 8  # its wrappers stay out of the graph, and their payloads are recorded
    OWN_HISTORY = 16  # its wrappers form a graph of their own, to which other tensors are constants
    BATCHES = 32  # each of its wrappers stands for many values


class Deferral:
    """Whether launches are put off, to be fused. COMPILED covers the backward pass too."""

    OFF, FORWARD_ONLY, COMPILED = range(3)


class Arithmetic:
    """What a link of a fused chain does to the value in hand. Each operation rounds by itself."""

    LOAD, STORE, ADD, SUBTRACT, SUBTRACT_FROM, MULTIPLY, DIVIDE, DIVIDE_INTO = range(8)
    LARGER, LARGER_SWAPPED, SMALLER, SMALLER_SWAPPED = range(8, 12)
    # These have two operands, of which only the second may be one number.
    ADD_PRODUCT, SUBTRACT_PRODUCT, SUBTRACT_FROM_PRODUCT, ADD_SQUARED_GAP = range(12, 16)
    # These have none.
    SQUARE, NEGATE, MAGNITUDE, ROOT, ROUND_TO_BFLOAT16, CHECK_FINITE = range(16, 22)
