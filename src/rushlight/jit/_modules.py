"""The base of scripted, traced and loaded modules, and script()."""

from __future__ import annotations

import copy
import copyreg
import functools
import io
from collections.abc import Callable
from typing import Any

from .._base import late
from ..nn.modules.module import Module


class Error(Exception):
    """What a `raise` or an `assert` in an archive's code raises."""


class ScriptModule(Module):
    """A module from script(), trace() or load()."""

    def save(self, f: Any, _extra_files: dict[str, Any] | None = None) -> None:
        """Write an archive, as jit.save() does."""
        late.save_archive(self, f, _extra_files)

    def save_to_buffer(self, _extra_files: dict[str, Any] | None = None) -> bytes:
        """The bytes that save() writes."""
        self.save(buffer := io.BytesIO(), _extra_files)
        return buffer.getvalue()


def twin(module: Module, kind_for: Callable[[Any], type], twins: dict[int, Any]) -> Any:
    """A module with the same tensors, whose attributes and submodules are its own."""
    if id(module) not in twins:
        made: Any = object.__new__(kind_for(module))
        twins[id(module)] = made
        for name, value in vars(module).items():
            is_table = name[0] == "_" and isinstance(value, (dict, set))
            vars(made)[name] = copy.copy(value) if is_table else value
        for name, child in module._modules.items():
            made._modules[name] = None if child is None else twin(child, type, twins)
    return twins[id(module)]


@functools.cache
def _scripted_class(kind: type[Module]) -> type:
    """A subclass, so that the module's methods and isinstance() work as before."""

    def reduce(self: Any, protocol: Any) -> Any:
        return copyreg._reconstructor, (kind, object, None), self.__getstate__()  # type: ignore[attr-defined]

    def deep_copy(self: Any, memo: dict[int, Any]) -> Any:
        return script(copy.deepcopy(twin(self, lambda _: kind, {}), memo))

    members: dict[str, Any] = {"original_name": kind.__name__, "__module__": kind.__module__}
    members |= {"__reduce_ex__": reduce, "__deepcopy__": deep_copy}
    bases = (ScriptModule,) if kind is Module else (kind, ScriptModule)
    return type(kind)(kind.__name__, bases, members)  # type: ignore[misc]


def script(obj: Any, optimize: Any = None, *, example_inputs: Any = None, **private: Any) -> Any:
    """A function or class as it is. A module's result shares its tensors, and has its own mode.

    Python runs the code, so hints to the compiler have no effect. To save it, use trace().
    """
    if not isinstance(obj, Module) or isinstance(obj, ScriptModule):
        return obj
    return twin(obj, lambda module: _scripted_class(module.__class__), {})


def freeze(mod: ScriptModule, preserved_attrs: Any = None, optimize_numerics: bool = True) -> Any:
    """A copy for inference, whose tensors need no gradients. It keeps every attribute."""
    if not isinstance(mod, ScriptModule) or mod.training:
        raise RuntimeError("freeze(): expected a scripted, traced or loaded module in eval mode")
    return copy.deepcopy(mod).requires_grad_(False)


def optimize_for_inference(mod: ScriptModule, other_methods: Any = None) -> Any:
    """freeze(), in eval mode."""
    return freeze(mod.eval(), other_methods)
