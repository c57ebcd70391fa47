"""Describes a declaration to the native call path, and converts the arguments that it cannot."""

from __future__ import annotations

import sys

from . import _core, _dtypes
from ._core import Op, Tensor
from ._declare import AS_METHOD, COMPOSITE, FRONT, POINTWISE, Declaration
from ._device import device, device_named
from ._dtypes import dtype
from ._forms import FACTORY, OUT, TRAITS
from ._generator import Generator
from ._layout import layout, memory_format
from ._numpy import is_numpy_scalar
from ._results import result_class

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

# As Accepts, Role and Source::What in csrc/dispatch/op.h.
TENSOR, TENSOR_OR_NUMBER, MASK, NUMBER, INTEGER, FLOAT, INTEGERS, DIMS = range(8)
TENSORS, OPTIONAL_TENSORS, INSTANCE, ANYTHING = range(8, 12)
ROLES = {"Factor": 1, "Divisor": 2, "Value": 3, "Fill": 4, "Scalar": 5, "Mask": 6}
GRAD, GRADS, ARGUMENT, RESULT, SHAPE, DTYPE, GEOMETRY = range(7)

_REQUIRED = object()
_INT64 = range(-(2**63), 2**63)

# ---- Each conversion returns None for a value that it cannot take ----


def _unwrapped(value: Any) -> Any:
    """The Python number in a NumPy scalar or in an instance of a number's subclass."""
    return value.item() if is_numpy_scalar(value) else _dtypes.plain_number(value)


def _to_number(value: Any) -> Any:
    if isinstance(value, Tensor):
        return value.item() if value.ndim == 0 and not value.requires_grad else None
    return _unwrapped(value)


def _to_integer(value: Any) -> int | None:
    if isinstance(value, Tensor):
        value = value.item() if value.numel() == 1 else None
    if isinstance(value, bool) or not hasattr(value, "__index__"):
        return None
    return number if (number := int(value.__index__())) in _INT64 else None


def _to_float(value: Any) -> float | None:
    number = _to_number(value)
    return float(number) if isinstance(number, (int, float)) else None


def _to_integers(value: Any) -> tuple[int | None, ...] | None:
    if not isinstance(value, (tuple, list)):
        return None
    # A bool is refused only in first place, as in PyTorch.
    numbers = [_to_integer(int(v) if i and type(v) is bool else v) for i, v in enumerate(value)]
    return None if None in numbers else tuple(numbers)


def _to_dims(value: Any) -> tuple[int | None, ...] | None:
    return _to_integers(value if isinstance(value, (tuple, list)) else (value,))


def _to_tensors(value: Any) -> tuple[Any, ...] | None:
    is_sequence = isinstance(value, (tuple, list))
    return tuple(value) if is_sequence and all(isinstance(v, Tensor) for v in value) else None


def _to_mask(value: Any) -> None:
    if isinstance(value, Tensor):
        raise RuntimeError(f"expected a mask of torch.bool, but got one of {value.dtype}")


def _to_dtype(value: Any) -> dtype | None:
    return _dtypes.OF_PYTHON_TYPE.get(value) if isinstance(value, type) else None


def _to_device(value: Any) -> device | None:
    if isinstance(value, str):
        return device_named(value)
    return device(value) if isinstance(value, int) else None


def _to_bool(value: Any) -> bool | None:
    return number if isinstance(number := _unwrapped(value), bool) else None


def _nothing(value: Any) -> None:
    return None


# annotation: (what passes natively, its class, the conversion, how a message names it)
_KINDS: dict[str, tuple[int, type | None, Callable[[Any], Any], str]] = {
    "Tensor": (TENSOR, None, _nothing, "a Tensor"),
    **dict.fromkeys(
        ("TensorOrScalar", "Operand", "Factor", "Divisor", "Value", "Fill"),
        (TENSOR_OR_NUMBER, None, _unwrapped, "a Tensor or a number"),
    ),
    "Mask": (MASK, None, _to_mask, "a Tensor"),
    "Scalar": (NUMBER, None, _to_number, "a number"),
    "int": (INTEGER, None, _to_integer, "a 64-bit int"),
    "float": (FLOAT, None, _to_float, "a float"),
    "Ints": (INTEGERS, None, _to_integers, "a sequence of 64-bit ints"),
    "Dims": (DIMS, None, _to_dims, "an int or a sequence of ints"),
    "Tensors": (TENSORS, None, _to_tensors, "a sequence of Tensors"),
    "Indices": (OPTIONAL_TENSORS, None, _to_tensors, "a sequence of Tensors"),
    "bool": (INSTANCE, bool, _to_bool, "a bool"),
    "Flag": (INSTANCE, bool, bool, "true or false"),
    "str": (INSTANCE, str, _nothing, "a str"),
    "DType": (INSTANCE, dtype, _to_dtype, "a torch.dtype"),
    "Device": (INSTANCE, device, _to_device, "a torch.device"),
    "MemoryFormat": (INSTANCE, memory_format, _nothing, "a torch.memory_format"),
    "Generator": (INSTANCE, Generator, _nothing, "a torch.Generator"),
    "Layout": (INSTANCE, layout, _nothing, "torch.strided"),
    "Any": (ANYTHING, None, _nothing, "anything"),
}
FORM_PARAMETERS: dict[int, list[tuple[str, str, object]]] = {
    OUT: [("out", "Any", None)],
    FACTORY: [
        ("layout", "Layout | None", None),
        ("requires_grad", "bool | None", False),
        ("pin_memory", "bool | None", False),
    ],
}


class Parameter:
    def __init__(self, name: str, annotation: str, default: object) -> None:
        self.name, self.default, self.required = sys.intern(name), default, default is _REQUIRED
        self.optional = annotation.endswith(" | None")
        annotation = annotation.removesuffix(" | None")
        if annotation not in _KINDS:
            raise TypeError(f"parameter '{name}' has the unknown annotation {annotation}")
        self.accepts, self.type, self._conversion, self._expected = _KINDS[annotation]
        self.role = ROLES.get(annotation, 0)

    def convert(self, value: object) -> object:
        converted = self._conversion(value)
        if converted is None:
            shown = "a Tensor" if isinstance(value, Tensor) else f"{value!r:.60}"
            kind = "" if isinstance(value, Tensor) else f" ({type(value).__name__})"
            raise TypeError(f"argument '{self.name}' must be {self._expected}, not {shown}{kind}")
        return converted


class Derivative:
    def __init__(self, declaration: Declaration, parameter: str, names: list[str]) -> None:
        self.function, fused, self.position = declaration.derivatives[parameter]
        is_formula = fused and declaration.kind == POINTWISE
        self.kernel = f"{declaration.body.__name__}.{parameter}" if is_formula else None
        known = {"grad": (GRAD, 0), "grads": (GRADS, 0), "result": (RESULT, 0)}
        known |= {field: (RESULT, index) for index, field in enumerate(declaration.returns)}
        suffixes = {"": ARGUMENT, "_shape": SHAPE, "_dtype": DTYPE, "_geometry": GEOMETRY}
        for index, name in enumerate(names):
            known |= {name + suffix: (what, index) for suffix, what in suffixes.items()}
        self.sources = [known[name] for name in _names_of(self.function)] if self.function else []


def _names_of(function: Callable[..., Any]) -> list[str]:
    code = function.__code__
    return list(code.co_varnames[: code.co_argcount + code.co_kwonlyargcount])


class Description:
    """The fields that csrc/dispatch/declaration.cpp reads."""

    def __init__(self, declaration: Declaration) -> None:
        body = self.body = declaration.body
        names = _names_of(body)
        self.kind, self.name = declaration.kind, declaration.name
        self.traits = declaration.forms & TRAITS
        self.arity, self.positional = len(names), body.__code__.co_argcount
        self.keyword_names = tuple(names[self.positional :]) or None

        defaults = dict(zip(reversed(names[: self.positional]), reversed(body.__defaults__ or ())))
        defaults |= body.__kwdefaults__ or {}
        rows = [(n, body.__annotations__[n], defaults.get(n, _REQUIRED)) for n in names]
        if self.kind not in (COMPOSITE, FRONT) and any(row[1] == "Any" for row in rows):
            raise TypeError("only a composite or a front may take Any: a replay cannot compare it")
        for form, extra in FORM_PARAMETERS.items():
            rows += extra if declaration.forms & form else []
        self.parameters = [Parameter(*row) for row in rows]
        positions = {parameter.name: i for i, parameter in enumerate(self.parameters)}
        self.out_index = positions["out"] if declaration.forms & OUT else -1
        self.requires_grad_index = positions["requires_grad"] if declaration.forms & FACTORY else -1
        self.dtype_index = positions.get("dtype", -1)

        self.derivatives = [
            Derivative(declaration, n, names) if n in declaration.derivatives else None
            for n in names
        ]
        self.node_variants = [
            (positions[n], node) for n, node in (declaration.node_if or {}).items()
        ]
        fields = declaration.returns
        self.result_class = result_class(declaration.full_name, fields) if fields else None
        self.kernel = body.__name__ if self.kind == POINTWISE else None
        self.categories, self.refusal = declaration.dtypes, declaration.refusal
        self.outputs, self.second_dtype = declaration.outputs, declaration.second_dtype


def node_name(declaration: Declaration) -> str:
    words = declaration.full_name.removeprefix("nn_functional")
    return words.title().replace("_", "") + "Backward0"


def public_signature(op: Op | _core.Method) -> object:
    from inspect import Parameter as Formal
    from inspect import Signature

    description = Description(op.declaration)
    formals = []
    for index, parameter in enumerate(description.parameters):
        if op.form & AS_METHOD and index == description.out_index:
            continue
        kind = (
            Formal.POSITIONAL_OR_KEYWORD if index < description.positional else Formal.KEYWORD_ONLY
        )
        default = Formal.empty if parameter.required else parameter.default
        name = "self" if op.form & AS_METHOD and index == 0 else parameter.name
        formals.append(Formal(name, kind, default=default))
    return Signature(formals)
