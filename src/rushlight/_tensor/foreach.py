"""The _foreach_ functions, which apply an operator to each tensor of a list.

Their other arguments are lists of the same length, or values that serve every tensor.
"""

from __future__ import annotations

from .._base.checks import name_error
from .._core import Tensor
from . import functions

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence
    from typing import Any

_UNARY = """abs acos asin atan ceil cos cosh erf erfc exp expm1 floor frac lgamma log log10 log1p
    log2 neg reciprocal round rsqrt sigmoid sign sin sinh sqrt tan tanh trunc"""
_BINARY = {"Scalar": "Scalar scalar", "List": "Tensor[] other", "ScalarList": "Scalar[] scalars"}
_SCALED = {"List": "Tensor[] other, *, Scalar alpha=1"}
_TWO_LISTS = "Tensor[] tensor1, Tensor[] tensor2"
# By operators: their overloads in aten, and each one's arguments after the list. A name that ends
# in an underscore only writes, and one that ends in "!" never does.
_SIGNATURES = {
    f"{_UNARY} max! zero_": {"default": ""},
    "add": _BINARY | _SCALED | {"Tensor": "Tensor other, *, Scalar alpha=1"},
    "sub": _BINARY | _SCALED,
    "div mul": _BINARY | {"Tensor": "Tensor other"},
    "clamp_max clamp_min maximum minimum": _BINARY,
    "pow": {
        "List": "Tensor[] exponent",
        "Scalar": "Scalar exponent",
        "ScalarList": "Scalar[] exponent",
    },
    "addcdiv addcmul": {
        "Scalar": f"{_TWO_LISTS}, Scalar value=1",
        "ScalarList": f"{_TWO_LISTS}, Scalar[] scalars",
        "Tensor": f"{_TWO_LISTS}, Tensor scalars",
    },
    "lerp": {
        "List": "Tensor[] tensors1, Tensor[] weights",
        "Scalar": "Tensor[] tensors1, Scalar weight",
        "ScalarList": "Tensor[] tensors1, Scalar[] weight",
    },
    "norm! powsum!": {"Scalar": "Scalar ord=2, ScalarType? dtype=None"},
    "copy_": {"default": "Tensor[] src, bool non_blocking=False"},
    "clone!": {"default": "*, MemoryFormat? memory_format=None"},
    "mm!": {"default": "Tensor[] mat2"},
}
_SAME_AS = {"maximum": "clamp_min", "minimum": "clamp_max"}  # which take numbers too
# Keywords whose values the operator takes by position.
_BY_POSITION = """other exponent scalar scalars src mat2 tensor1 tensor2 tensors1 value weight
    weights"""


def _norm(input: Tensor, ord: float = 2, dtype: Any = None) -> Tensor:
    return input.flatten().norm(ord, dtype=dtype)


def _powsum(input: Tensor, ord: float = 2, dtype: Any = None) -> Tensor:
    return input.to(dtype=dtype).abs().pow(ord).sum()


def signatures(name: str) -> dict[str, str]:
    """Empty for a function that does not exist."""
    plain = name.removeprefix("_foreach_")
    spellings = {plain, plain.removesuffix("_"), f"{plain}!"}
    return next((row for names, row in _SIGNATURES.items() if spellings & {*names.split()}), {})


def _operator(name: str) -> Callable[..., Tensor]:
    plain, suffix = name.rstrip("_"), "_" * name.endswith("_")
    if own := {"norm": _norm, "powsum": _powsum, "pow": functions.pow}.get(name):
        return own  # type: ignore[return-value]
    method = _SAME_AS.get(plain, plain) + suffix
    if plain in ("addcdiv", "addcmul"):
        return lambda x, first, second, value=1: getattr(x, method)(first, second, value=value)
    return lambda x, *args, **kwargs: getattr(x, method)(*args, **kwargs)


def _rows(arguments: Sequence[Any]) -> list[tuple[Any, ...]]:
    lengths = [len(value) for value in arguments if isinstance(value, (list, tuple))]
    if not lengths:
        raise TypeError(f"expected a list of tensors, not {type(arguments[0]).__name__}")
    if len(set(lengths)) > 1 or not lengths[0]:
        raise RuntimeError(f"the lists must be of one length above 0, but have {lengths} items")
    columns = [x if isinstance(x, (list, tuple)) else [x] * lengths[0] for x in arguments]
    return list(zip(*columns))


def function_named(name: str) -> Any:
    """None if there is no such function."""
    if not signatures(name):
        return None
    plain = name.removeprefix("_foreach_")
    operator, splits_factors = _operator(plain), plain.startswith("addc")

    def function(self: Any, *args: Any, **kwargs: Any) -> Any:
        rest = [*args, *(kwargs.pop(key) for key in _BY_POSITION.split() if key in kwargs)]
        if splits_factors and len(rest) == 3 and isinstance(rest[2], Tensor):
            rest[2] = rest[2].tolist()
        try:
            rows = _rows([self, *rest])
            if plain != "pow" and not all(isinstance(row[0], Tensor) for row in rows):
                raise TypeError("argument 'self' must be a list of Tensors")
            results = tuple([operator(*row, **kwargs) for row in rows])
        except Exception as error:
            name_error(error, name)
            raise
        return self if name.endswith("_") else results

    function.__name__ = function.__qualname__ = name
    function.__module__, function.__doc__ = "rushlight", f"{plain}() of each tensor in a list."
    return function
