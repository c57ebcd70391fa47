"""Describes a declaration to the native call path, and converts the arguments that it cannot."""

from __future__ import annotations

import sys

from .. import _core
from .._base import dtypes
from .._base.devices import device, device_named
from .._base.dtypes import dtype
from .._base.generators import Generator
from .._base.layouts import layout, memory_format
from .._base.numpy_values import is_numpy_scalar
from .._core import Op, Tensor
from .._formulas.flags import FACTORY, OUT, RANDOM, TRAITS, Accepts, Form, Given, Kind, Role
from .declare import Declaration
from .results import result_class

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

# By annotation; any other is an operand.
ROLES = {
    "Factor": Role.FACTOR,
    "Divisor": Role.DIVISOR,
    "Value": Role.VALUE,
    "Fill": Role.FILL,
    "Scalar": Role.SETTING,
    "Multiple": Role.MULTIPLE,
    "Mask": Role.MASK,
}

_REQUIRED = object()
_INT64 = range(-(2**63), 2**63)

# ---- Each conversion returns None for a value that it cannot take ----


def _unwrapped(value: Any) -> Any:
    """The Python number in a NumPy scalar or in an instance of a number's subclass."""
    return value.item() if is_numpy_scalar(value) else dtypes.plain_number(value)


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
    return dtypes.OF_PYTHON_TYPE.get(value) if isinstance(value, type) else None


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
    "Tensor": (Accepts.TENSOR, None, _nothing, "a Tensor"),
    **dict.fromkeys(
        ("TensorOrScalar", "Operand", "Factor", "Divisor", "Value", "Fill"),
        (Accepts.TENSOR_OR_NUMBER, None, _unwrapped, "a Tensor or a number"),
    ),
    "Mask": (Accepts.MASK, None, _to_mask, "a Tensor"),
    **dict.fromkeys(("Scalar", "Multiple"), (Accepts.NUMBER, None, _to_number, "a number")),
    "int": (Accepts.INTEGER, None, _to_integer, "a 64-bit int"),
    "float": (Accepts.FLOAT, None, _to_float, "a float"),
    "Ints": (Accepts.INTEGERS, None, _to_integers, "a sequence of 64-bit ints"),
    "Dims": (Accepts.DIMS, None, _to_dims, "an int or a sequence of ints"),
    "Tensors": (Accepts.TENSORS, None, _to_tensors, "a sequence of Tensors"),
    "Indices": (Accepts.OPTIONAL_TENSORS, None, _to_tensors, "a sequence of Tensors"),
    "bool": (Accepts.INSTANCE, bool, _to_bool, "a bool"),
    "Flag": (Accepts.INSTANCE, bool, bool, "true or false"),
    "str": (Accepts.INSTANCE, str, _nothing, "a str"),
    "Settings": (Accepts.INSTANCE, tuple, _nothing, "a tuple"),
    "DType": (Accepts.INSTANCE, dtype, _to_dtype, "a torch.dtype"),
    "Device": (Accepts.INSTANCE, device, _to_device, "a torch.device"),
    "MemoryFormat": (Accepts.INSTANCE, memory_format, _nothing, "a torch.memory_format"),
    "Generator": (Accepts.INSTANCE, Generator, _nothing, "a torch.Generator"),
    "Layout": (Accepts.INSTANCE, layout, _nothing, "a torch.layout"),
    "Any": (Accepts.ANYTHING, None, _nothing, "anything"),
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
        self.role = ROLES.get(annotation, Role.OPERAND)

    def convert(self, value: object) -> object:
        converted = self._conversion(value)
        if converted is None:
            shown = "a Tensor" if isinstance(value, Tensor) else f"{value!r:.60}"
            kind = "" if isinstance(value, Tensor) else f" ({type(value).__name__})"
            raise TypeError(f"argument '{self.name}' must be {self._expected}, not {shown}{kind}")
        return converted


class Derivative:
    def __init__(self, declaration: Declaration, parameter: str, names: list[str]) -> None:
        self.function, self.kernel, self.position = declaration.derivatives[parameter]
        known = {"grad": (Given.GRAD, 0), "grads": (Given.GRADS, 0), "result": (Given.RESULT, 0)}
        known |= {field: (Given.RESULT, index) for index, field in enumerate(declaration.returns)}
        suffixes = {
            "": Given.ARGUMENT,
            "_shape": Given.SHAPE,
            "_dtype": Given.DTYPE,
            "_geometry": Given.GEOMETRY,
        }
        for index, name in enumerate(names):
            known |= {name + suffix: (what, index) for suffix, what in suffixes.items()}
        self.sources = [known[name] for name in _names_of(self.function)] if self.function else []


def _names_of(function: Callable[..., Any]) -> list[str]:
    code = function.__code__
    return list(code.co_varnames[: code.co_argcount + code.co_kwonlyargcount])


def _packed(args: Any, kwargs: Any) -> None:
    """The parameters under which a plain function passes through the layers."""


class Description:
    """The fields that csrc/dispatch/declaration.cpp reads."""

    def __init__(self, declaration: Declaration) -> None:
        self.body, self.key, self.plan = declaration.body, declaration.key, declaration.plan
        body: Any = _packed if declaration.kind == Kind.PLAIN else self.body
        names = _names_of(body)
        self.kind, self.name = declaration.kind, declaration.name
        self.traits = declaration.forms & TRAITS | RANDOM * ("generator" in names)
        self.arity, self.positional = len(names), body.__code__.co_argcount
        self.keyword_names = tuple(names[self.positional :]) or None

        defaults = dict(zip(reversed(names[: self.positional]), reversed(body.__defaults__ or ())))
        defaults |= body.__kwdefaults__ or {}
        rows = [(n, body.__annotations__[n], defaults.get(n, _REQUIRED)) for n in names]
        if self.kind < Kind.COMPOSITE and any(row[1] == "Any" for row in rows):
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
        fields = declaration.returns
        self.result_class = result_class(declaration.full_name, fields) if fields else None
        self.kernel = body.__name__ if self.kind == Kind.POINTWISE else None
        self.categories, self.refusal = declaration.dtypes, declaration.refusal
        self.outputs, self.second_dtype = declaration.outputs, declaration.second_dtype


def public_signature(op: Op | _core.Method) -> object:
    from inspect import Parameter as Formal
    from inspect import Signature, signature

    if op.declaration.kind == Kind.PLAIN:
        return signature(op.declaration.body)
    description = Description(op.declaration)
    formals = []
    for index, parameter in enumerate(description.parameters):
        if op.form & Form.AS_METHOD and index == description.out_index:
            continue
        kind = (
            Formal.POSITIONAL_OR_KEYWORD if index < description.positional else Formal.KEYWORD_ONLY
        )
        default = Formal.empty if parameter.required else parameter.default
        name = "self" if op.form & Form.AS_METHOD and index == 0 else parameter.name
        formals.append(Formal(name, kind, default=default))
    return Signature(formals)
