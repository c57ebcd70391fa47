"""The classes that an archive defines, and their instances."""

from __future__ import annotations

import copy
from collections.abc import Callable
from functools import partial
from typing import Any

from .._core import Tensor
from ..nn.modules.module import Module
from ..nn.parameter import Parameter
from ._modules import Error, ScriptModule


class ScriptClass:
    """`kind` is "Module", "NamedTuple", "Enum", "Interface", "ModuleInterface" or ""."""

    def __init__(self, path: str, kind: str) -> None:
        self.path, self.kind = path, kind
        self.types: dict[str, str] = {}  # of the attributes, as text
        self.constants: dict[str, Any] = {}
        self.methods: dict[str, Callable[..., Any]] = {}
        self.sources: dict[str, str] = {}
        self.tuple_class: Any = None

    def __deepcopy__(self, memo: object) -> ScriptClass:
        return self


class ScriptObject:
    """An instance of a class that is no module."""

    def __init__(self, script_class: ScriptClass, **values: Any) -> None:
        self._script_class, self._values = script_class, values

    def __getattr__(self, name: str) -> Any:
        if name[:2] == "__" or name in ("_values", "_script_class"):
            raise AttributeError(name)
        return attribute_for_python(self, name)

    def __deepcopy__(self, memo: dict[int, Any]) -> ScriptObject:
        if self._script_class.kind == "Enum":
            return self
        made = memo[id(self)] = ScriptObject(self._script_class)
        made._values = copy.deepcopy(self._values, memo)
        return made

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return method_of(self, "__call__")(self, *args, **kwargs)


class RecursiveScriptModule(ScriptModule):
    """A module from an archive, with its attributes and methods."""

    def __init__(self, script_class: ScriptClass, archive: Any) -> None:
        super().__init__()
        name = script_class.path.rpartition(".")[2]
        # The file names the values, so they are kept apart from Module's own attributes.
        vars(self).update(
            _script_class=script_class, _archive=archive, _values={}, original_name=name
        )

    def __getattr__(self, name: str) -> Any:
        if name[:2] == "__" or "_values" not in vars(self):
            raise AttributeError(name)
        return attribute_for_python(self, name)

    def __setattr__(self, name: str, value: Any) -> None:
        if name in self._values:
            self._values[name] = value
        else:
            super().__setattr__(name, value)

    def forward(self, *args: Any, **kwargs: Any) -> Any:
        return method_of(self, "forward")(self, *args, **kwargs)

    def _apply(self, fn: Any, recurse: bool = True) -> Any:
        """As in PyTorch, a tensor that is a plain attribute moves and is cast too."""
        self._values.update({k: fn(x) for k, x in self._values.items() if isinstance(x, Tensor)})
        return super()._apply(fn, recurse)

    def extra_repr(self) -> str:
        return f"original_name={self.original_name}"

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *self._values, *self._script_class.methods]

    @property
    def code(self) -> str:
        """The source of forward()."""
        return self._script_class.sources.get("forward", "")


def attribute_of(owner: Any, name: str) -> Any:
    """What an archive's code may read: never an attribute that Python gives an object."""
    kind = type(owner)
    if kind is RecursiveScriptModule:
        own = owner.__dict__
        for table in (own["_modules"], own["_parameters"], own["_values"], own["_buffers"]):
            if name in table:
                return table[name]
        if name == "training":
            return own[name]
    elif kind is ScriptObject and name in owner._values:
        return owner._values[name]
    elif isinstance(owner, tuple) and name in getattr(kind, "_fields", ()):
        return owner[kind._fields.index(name)]
    if kind in _OURS and name in owner._script_class.constants:
        return owner._script_class.constants[name]
    raise AttributeError(f"a {_name_of(owner)} has no attribute {name!r}", name=name)


def assign(owner: Any, name: str, value: Any) -> None:
    if type(owner) not in _OURS or name not in owner._script_class.types:
        raise Error(f"the attribute {name!r} of a {_name_of(owner)} cannot be assigned")
    if type(owner) is ScriptObject:
        owner._values[name] = value
        return
    listed = owner._script_class.constants
    if name == "training":
        vars(owner)[name] = bool(value)
    elif isinstance(value, Module):
        owner._modules[name] = value
    elif isinstance(value, Tensor) and name in listed.get("__parameters__", ()):
        is_ready = isinstance(value, Parameter) or value.grad_fn is not None
        owner._parameters[name] = value if is_ready else Parameter(value, value.requires_grad)
    elif isinstance(value, Tensor) and name in listed.get("__buffers__", ()):
        owner._buffers[name] = value
    else:
        owner._values[name] = value


def method_of(owner: Any, name: str) -> Callable[..., Any]:
    if type(owner) in _OURS and (method := owner._script_class.methods.get(name)):
        return method
    raise AttributeError(f"a {_name_of(owner)} has no method {name!r}", name=name)


def attribute_for_python(owner: Any, name: str) -> Any:
    method = owner._script_class.methods.get(name)
    return partial(method, owner) if method else attribute_of(owner, name)


def _name_of(owner: Any) -> str:
    return (
        owner._script_class.path.rpartition(".")[2]
        if type(owner) in _OURS
        else type(owner).__name__
    )


_OURS = RecursiveScriptModule, ScriptObject
