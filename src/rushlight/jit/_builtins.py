"""TorchScript's operators on numbers, texts, lists and dicts, and its questions to tensors."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from typing import Any

from .. import _core
from .._base.checks import warn
from .._base.devices import device
from .._base.dtypes import OF_PYTHON_TYPE
from .._core import Tensor
from .._graph.symbols import Symbol
from .._tensor import functions
from ..amp.autocast_mode import is_autocast_enabled
from ._codes import CODES
from ._modules import Error

Table = dict[str, Callable[..., Any]]


def _number(value: Any) -> Any:
    return value.item() if isinstance(value, Tensor) else value


def _cast(kind: type) -> Callable[[Any], Any]:
    """A size stays symbolic, so that a loaded module can be captured again."""

    def cast(value: Any) -> Any:
        value = _number(value)
        return value if type(value) is Symbol and isinstance(value, kind) else kind(value)

    return cast


CASTS: Table = {"int": _cast(int), "float": _cast(float), "bool": bool, "str": str}
CASTS |= {"number": _number, "complex": complex, "print": print}


def _format(text: str, *values: Any) -> str:
    """Only `{}` is a field. Python's own format() would let the text read attributes."""
    first, *rest = text.split("{}")
    return first + "".join(f"{value}{part}" for value, part in zip(values, rest))


def _raise(message: str, kind: str | None = None) -> None:
    raise Error(f"{kind or 'RuntimeError'}: {message}")


def _slice(owner: Any, *settings: Any) -> Any:
    if isinstance(owner, Tensor):
        settings += (0, None, None, 1)[len(settings) :]
        dim, start, stop, step = settings
        return owner[(slice(None),) * (dim % max(owner.ndim, 1)) + (slice(start, stop, step),)]
    return owner[slice(*settings, *[None] * (3 - len(settings)))]


def _power(base: Any, exponent: Any) -> Any:
    is_tensor = isinstance(base, Tensor) or isinstance(exponent, Tensor)
    return base**exponent if is_tensor else math.pow(base, exponent)


def _set_item(owner: Any, key: Any, value: Any) -> Any:
    owner[key] = value
    return owner


def _append(items: list[Any], item: Any) -> list[Any]:
    list.append(items, item)
    return items


BUILTINS: Table = {
    **{name: getattr(operator, name) for name in ("eq", "ne", "lt", "le", "gt", "ge", "neg")},
    **{name: getattr(operator, name) for name in ("mul", "floordiv")},
    **{f"__{name}__": getattr(operator, f"__{name}__") for name in ("and", "or", "xor", "not")},
    **{f"__{name}__": getattr(operator, f"__{name}__") for name in ("iand", "ior", "ixor")},
    **{
        f"__{name}__": getattr(operator, name)
        for name in ("contains", "getitem", "lshift", "rshift")
    },
    "__is__": operator.is_,
    "__isnot__": operator.is_not,
    "__range_length": lambda start, stop, step: len(range(start, stop, step)),
    "__derive_index": lambda index, start, step: start + index * step,
    "__round_to_zero_floordiv": lambda a, b: int(a / b),
    "_set_item": _set_item,
    "_unwrap_optional": lambda value: value,
    "Delete": operator.delitem,
    "remainder": operator.mod,
    "pow": _power,
    "append": _append,
    "format": _format,
    "slice": _slice,
    "len": lambda value: value.size(0) if isinstance(value, Tensor) else len(value),
    "list": list,
    "dict": dict,
    "sorted": sorted,
    "divmod": divmod,
    "ord": ord,
    "chr": chr,
    "keys": lambda table: list(dict.keys(table)),
    "values": lambda table: list(dict.values(table)),
    "items": lambda table: list(dict.items(table)),
    "device": device,
    "warn": lambda message, stacklevel=2: warn(str(message)),
    "size": lambda x, dim=None: list(x.shape) if dim is None else x.size(dim),
    "stride": lambda x, dim=None: list(x.stride()) if dim is None else x.stride(dim),
    "is_grad_enabled": lambda: _core.grad_enabled(),
    "set_grad_enabled": lambda mode: _core.grad_enabled(bool(mode)),
    "is_autocast_enabled": lambda kind="cuda": is_autocast_enabled(kind),
    "is_autocast_cpu_enabled": lambda: is_autocast_enabled("cpu"),
    "has_torch_function": lambda *values: False,
    "is_scripting": lambda: True,
}
# With just two arguments these are Python's, which serve numbers, lists and tensors alike.
BINARY: Table = {"add": operator.add, "sub": operator.sub, "div": operator.truediv}
BINARY |= {"add_": operator.iadd, "mul_": operator.imul}
# Methods of Python's values, for a first argument that is no tensor.
_METHODS: dict[type, str] = {
    list: "clear copy count extend index insert pop remove reverse sort",
    dict: "clear copy get pop popitem setdefault update",
    str: """capitalize count endswith find index isalnum isalpha isdigit islower isspace isupper
        join lower lstrip replace rfind rsplit rstrip split splitlines startswith strip title
        upper""",
}
_MATH = """acos acosh asin asinh atan atan2 atanh ceil copysign cos cosh erf erfc exp expm1 fabs
    floor fmod gcd isfinite isinf isnan lgamma log log10 log1p sin sinh sqrt tan tanh"""
OF_VALUES: Table = {name: getattr(math, name) for name in _MATH.split()}
OF_VALUES |= {"abs": abs, "all": all, "any": any, "sum": sum, "round": lambda x: float(round(x))}


def _method(name: str) -> Callable[..., Any]:
    def call(owner: Any, *args: Any) -> Any:
        if name not in _METHODS.get(type(owner), "").split():
            raise Error(f"a {type(owner).__name__} has no operator {name}")
        return getattr(owner, name)(*args)

    return call


OF_VALUES |= {name: _method(name) for names in _METHODS.values() for name in names.split()}


def _fact(name: str) -> Callable[[Any], Any]:
    def fact(owner: Any) -> Any:
        if not isinstance(owner, (Tensor, device)):
            raise Error(f"a {type(owner).__name__} has no {name}")
        return getattr(owner, name)

    return fact


_FACTS = """device data grad requires_grad is_cuda is_cpu is_meta is_nested is_sparse is_quantized
    is_mps is_xpu is_mkldnn type index itemsize nbytes"""
PRIMITIVES: Table = {
    **{name: _fact(name) for name in _FACTS.split()},
    "dtype": lambda x: CODES[x.dtype],
    "layout": lambda x: CODES[x.layout],
    "shape": lambda x: list(x.shape),
    "NumToTensor": lambda number: functions.scalar_tensor(
        number, dtype=OF_PYTHON_TYPE[number.__class__]
    ),
    "RaiseException": _raise,
    "unchecked_unwrap_optional": lambda value: value,
    "abs": abs,
    "max": max,
    "min": min,
    "id": lambda value: 0 if value is None else id(value),
}
