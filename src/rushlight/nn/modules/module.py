"""The base of every layer and model."""

from __future__ import annotations

from collections import OrderedDict
from collections.abc import Callable, Iterator
from typing import Any, Self

from ..._base import dtypes as _dtypes
from ..._base.stored_names import publish
from ..._core import Tensor, shortcut_module
from ..._tensor.functions import empty_like
from ...autograd import no_grad
from ..parameter import Buffer, Parameter, clear_gradients
from ._calls import (
    Calls,
    RecomputingHook,
    common_ids,
    note_place,
    register_module_forward_hook,
    register_module_forward_pre_hook,
    register_module_full_backward_hook,
    register_module_full_backward_pre_hook,
)
from ._state import _EXTRA_STATE_KEY_SUFFIX, State, _IncompatibleKeys, _WrappedHook

__all__ = [
    "_EXTRA_STATE_KEY_SUFFIX",
    "Module",
    "_IncompatibleKeys",
    "_WrappedHook",
    "register_module_forward_hook",
    "register_module_forward_pre_hook",
    "register_module_full_backward_hook",
    "register_module_full_backward_pre_hook",
]

# Libraries read and write these attributes, and pickled models hold them, under PyTorch's names.
_REGISTRIES = ("_parameters", "_buffers", "_modules")
_HOOK_TABLES = [
    "_backward_pre_hooks",
    "_backward_hooks",
    "_forward_hooks",
    "_forward_hooks_with_kwargs",
    "_forward_hooks_always_called",
    "_forward_pre_hooks",
    "_forward_pre_hooks_with_kwargs",
    "_state_dict_hooks",
    "_state_dict_pre_hooks",
    "_load_state_dict_pre_hooks",
    "_load_state_dict_post_hooks",
]


def _fresh_attributes() -> dict[str, Any]:
    return {
        "training": True,
        "_non_persistent_buffers_set": set(),
        "_is_full_backward_hook": None,
        **{name: {} for name in _REGISTRIES},
        **{name: OrderedDict() for name in _HOOK_TABLES},
    }


def _joined(prefix: str, name: str) -> str:
    return f"{prefix}.{name}" if prefix else name


def indented(text: str) -> str:
    return text.replace("\n", "\n  ")


class _Conversion:
    """A function over the tensors of one model, which gives a shared buffer one replacement."""

    def __init__(self, convert: Callable[[Tensor], Tensor]) -> None:
        self.convert = convert
        self.buffers: dict[Tensor, Tensor] = {}

    def __call__(self, tensor: Tensor) -> Tensor:
        return self.convert(tensor)

    def of_buffer(self, buffer: Tensor) -> Tensor:
        if buffer not in self.buffers:
            converted = self.buffers[buffer] = self.convert(buffer)
            self.buffers[converted] = converted  # a shared module is met again
        return self.buffers[buffer]


class Module(Calls, State):
    """A layer or a model. Subclass it, assign its parts in __init__(), and define forward()."""

    training: bool
    call_super_init = False

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        shortcut_module(cls, *_PLAIN_METHODS, note_place, common_ids)

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        if (args or kwargs) and not self.call_super_init:
            raise TypeError(
                f"{type(self).__name__}.__init__() takes no arguments, but got {args or kwargs}"
            )
        vars(self).update(_fresh_attributes())
        if self.call_super_init:
            super().__init__(*args, **kwargs)

    def __getstate__(self) -> Any:
        """A tensor that a hook computes anew for each call is copied without its history."""
        state: Any = super().__getstate__()
        if "_compiled_call_impl" in vars(self):
            state = {key: value for key, value in state.items() if key != "_compiled_call_impl"}
        for hook in vars(self).get("_forward_pre_hooks", {}).values():
            if isinstance(hook, RecomputingHook) and hook.name in vars(self):
                state = {**state, hook.name: state[hook.name].detach()}
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update({**_fresh_attributes(), **state})

    # ---- Registering parts ----

    def _register(self, registry: str, name: str, value: object, kind: Any) -> None:
        table = vars(self).get(registry)
        if table is None:
            raise AttributeError(f"cannot assign {name!r} before Module.__init__() is called")
        if not isinstance(name, str) or not (value is None or isinstance(value, kind)):
            raise TypeError(
                f"cannot assign a {type(value).__name__} as {name!r}: expected a {kind.__name__} "
                "or None"
            )
        if not name or "." in name:
            raise KeyError(f"the name {name!r} is empty or has a dot in it")
        if name not in table and hasattr(self, name):
            raise KeyError(f"attribute {name!r} already exists")
        table[name] = value

    def register_parameter(self, name: str, param: Parameter | None) -> None:
        """Add a trained tensor. None keeps the name, and stays out of state_dict()."""
        self._register("_parameters", name, param, Parameter)

    def register_buffer(self, name: str, tensor: Tensor | None, persistent: bool = True) -> None:
        """Add a tensor that moves with the module untrained. It is saved if `persistent`."""
        self._register("_buffers", name, tensor, Tensor)
        unsaved = self._non_persistent_buffers_set
        (unsaved.discard if persistent else unsaved.add)(name)

    def add_module(self, name: str, module: Module | None) -> None:
        """Add a child."""
        self._register("_modules", name, module, Module)

    def register_module(self, name: str, module: Module | None) -> None:
        """Another name for add_module()."""
        self.add_module(name, module)

    def __getattr__(self, name: str) -> Any:
        attributes = self.__dict__
        for registry in _REGISTRIES:
            if name in attributes.get(registry, ()):
                return attributes[registry][name]
        raise AttributeError(
            f"'{type(self).__name__}' object has no attribute '{name}'", name=name, obj=self
        )

    def _holder_of(self, name: str) -> str | None:
        attributes = self.__dict__
        for registry in _REGISTRIES:
            if name in attributes.get(registry, ()):
                return registry
        return None

    def __setattr__(self, name: str, value: Any) -> None:
        holder = wanted = self._holder_of(name)
        if isinstance(value, Parameter):
            wanted = "_parameters"
        elif holder != "_parameters" and isinstance(value, Module):
            wanted = "_modules"
        elif holder is None and isinstance(value, Buffer):
            wanted = "_buffers"
        if wanted is None:
            return super().__setattr__(name, value)
        if wanted != holder and (holder or name in vars(self)):
            Module.__delattr__(self, name)
        if wanted == "_parameters":
            self.register_parameter(name, value)
        elif wanted == "_buffers":
            self.register_buffer(
                name,
                value,
                getattr(value, "persistent", name not in self._non_persistent_buffers_set),
            )
        elif isinstance(value, Module) and wanted in vars(self):
            self._modules[name] = value  # even where a property has the name
        else:
            self._register(wanted, name, value, Module)

    def __delattr__(self, name: str) -> None:
        if (holder := self._holder_of(name)) is None:
            return super().__delattr__(name)
        del vars(self)[holder][name]
        self._non_persistent_buffers_set.discard(name)

    def __dir__(self) -> list[str]:
        names = [*super().__dir__(), *self._parameters, *self._buffers, *self._modules]
        return [name for name in names if not name[0].isdigit()]

    # ---- Finding parts ----

    def _find(self, target: str, kind: type) -> Any:
        path, _, name = target.rpartition(".")
        if not isinstance(found := getattr(self.get_submodule(path), name), kind):
            raise AttributeError(f"{target!r} of {self._get_name()} is not a {kind.__name__}")
        return found

    def get_submodule(self, target: str) -> Module:
        """The module at a dotted path."""
        return self._find(target, Module) if target else self

    def get_parameter(self, target: str) -> Parameter:
        """The parameter at a dotted path."""
        return self._find(target, Parameter)

    def get_buffer(self, target: str) -> Tensor:
        """The buffer at a dotted path."""
        path, _, name = target.rpartition(".")
        if name not in (buffers := self.get_submodule(path)._buffers):
            raise AttributeError(f"{target!r} of {self._get_name()} is not a buffer")
        return buffers[name]

    def set_submodule(self, target: str, module: Module, strict: bool = False) -> None:
        """Put a module at a dotted path, where with `strict` there must already be one."""
        if not target or not isinstance(module, Module):
            raise ValueError(f"set_submodule(): cannot put a {type(module).__name__} at {target!r}")
        path, _, name = target.rpartition(".")
        if strict or hasattr(self.get_submodule(path), name):
            self.get_submodule(target)
        setattr(self.get_submodule(path), name, module)

    def named_modules(
        self, memo: set[Module] | None = None, prefix: str = "", remove_duplicate: bool = True
    ) -> Iterator[tuple[str, Module]]:
        """This module and all below it, parents first, with their paths."""
        seen = set() if memo is None else memo
        if self in seen:
            return
        if remove_duplicate:
            seen.add(self)
        yield prefix, self
        for name, child in self._modules.items():
            if child is not None:
                yield from child.named_modules(seen, _joined(prefix, name), remove_duplicate)

    def modules(self, remove_duplicate: bool = True) -> Iterator[Module]:
        """This module and all below it, parents first."""
        return (module for _, module in self.named_modules(remove_duplicate=remove_duplicate))

    def _named_members(
        self,
        get_members_fn: Callable[[Module], Any],
        prefix: str = "",
        recurse: bool = True,
        remove_duplicate: bool = True,
    ) -> Iterator[tuple[str, Any]]:
        seen = set()
        for path, owner in (
            self.named_modules(None, prefix, remove_duplicate) if recurse else [(prefix, self)]
        ):
            for name, member in get_members_fn(owner):
                if member is not None and not (remove_duplicate and id(member) in seen):
                    seen.add(id(member))
                    yield _joined(path, name), member

    def named_children(self) -> Iterator[tuple[str, Module]]:
        """The modules directly below this one, each once, with their names."""
        return self._named_members(lambda owner: owner._modules.items(), recurse=False)

    def children(self) -> Iterator[Module]:
        """The modules directly below this one, each once."""
        return (child for _, child in self.named_children())

    def named_parameters(
        self, prefix: str = "", recurse: bool = True, remove_duplicate: bool = True
    ) -> Iterator[tuple[str, Parameter]]:
        """The parameters, with their paths."""
        return self._named_members(
            lambda owner: owner._parameters.items(), prefix, recurse, remove_duplicate
        )

    def parameters(self, recurse: bool = True) -> Iterator[Parameter]:
        """The parameters, each once."""
        return (parameter for _, parameter in self.named_parameters(recurse=recurse))

    def named_buffers(
        self, prefix: str = "", recurse: bool = True, remove_duplicate: bool = True
    ) -> Iterator[tuple[str, Tensor]]:
        """The buffers, with their paths."""
        return self._named_members(
            lambda owner: owner._buffers.items(), prefix, recurse, remove_duplicate
        )

    def buffers(self, recurse: bool = True) -> Iterator[Tensor]:
        """The buffers, each once."""
        return (buffer for _, buffer in self.named_buffers(recurse=recurse))

    # ---- Changing every part ----

    def apply(self, fn: Callable[[Module], object]) -> Self:
        """Call `fn` on every module, children first."""
        for child in self.children():
            child.apply(fn)
        fn(self)
        return self

    def train(self, mode: bool = True) -> Self:
        """Choose how layers such as dropout and batch normalisation behave."""
        if not isinstance(mode, bool):
            raise ValueError(f"train(): 'mode' must be a bool, not {mode!r}")
        self.training = mode
        for child in self.children():
            child.train(mode)
        return self

    def eval(self) -> Self:
        """train(False)."""
        return self.train(False)

    def requires_grad_(self, requires_grad: bool = True) -> Self:
        """Freeze or thaw every parameter."""
        for parameter in self.parameters():
            parameter.requires_grad = requires_grad
        return self

    def zero_grad(self, set_to_none: bool = True) -> None:
        """Forget the parameters' gradients, or fill them with zeros."""
        clear_gradients(self.parameters(), set_to_none)

    def _apply(self, fn: Callable[[Tensor], Tensor], recurse: bool = True) -> Self:
        """Parameters stay the same objects, so that optimizers and ties still hold."""
        fn = fn if isinstance(fn, _Conversion) else _Conversion(fn)
        for child in self.children() if recurse else ():
            child._apply(fn)
        with no_grad():
            for parameter in [x for x in self._parameters.values() if x is not None]:
                grad, moved = parameter.grad, fn(parameter)
                if moved is not parameter:
                    parameter.grad, parameter.data = None, moved
                    parameter.grad = grad if grad is None else fn(grad)
        self._buffers.update(
            {name: fn.of_buffer(x) for name, x in self._buffers.items() if x is not None}
        )
        return self

    def to(self, *args: Any, **kwargs: Any) -> Self:
        """Move every tensor, and cast those that are not integers, by Tensor.to()'s arguments."""
        layout = kwargs.pop("memory_format", None)
        given = [*args, *kwargs.values()]
        dtypes = [
            x.dtype if isinstance(x, Tensor) else _dtypes.OF_PYTHON_TYPE.get(x, x) for x in given
        ]
        dtype = next((x for x in dtypes if isinstance(x, _dtypes.dtype)), None)
        if dtype is not None and not (dtype.is_floating_point or dtype.is_complex):
            raise TypeError(
                f"to(): a module takes only floating point and complex dtypes, not {dtype}"
            )

        def convert(tensor: Tensor) -> Tensor:
            format = layout if tensor.ndim in (4, 5) else None
            if tensor.dtype.is_floating_point or tensor.dtype.is_complex:
                return tensor.to(*args, **kwargs, memory_format=format)
            return tensor.to(tensor.new_empty(0).to(*args, **kwargs).device, memory_format=format)

        return self._apply(convert)

    def to_empty(self, *, device: Any, recurse: bool = True) -> Self:
        """Give every tensor new, uninitialised memory on `device`."""
        return self._apply(lambda tensor: empty_like(tensor, device=device), recurse)

    def cuda(self, device: Any = None) -> Self:
        """Move every tensor to a GPU."""
        return self._apply(lambda tensor: tensor.cuda(device))

    def cpu(self) -> Self:
        """Move every tensor to the host's memory."""
        return self._apply(Tensor.cpu)

    def share_memory(self) -> Self:
        """Move every tensor to memory that other processes can share."""
        return self._apply(Tensor.share_memory_)

    def type(self, dst_type: Any) -> Self:
        """Cast every tensor, the integers too."""
        return self._apply(lambda tensor: tensor.type(dst_type))

    def _cast_floats(self, dtype: _dtypes.dtype) -> Self:
        return self._apply(
            lambda tensor: tensor.to(dtype) if tensor.is_floating_point() else tensor
        )

    def float(self) -> Self:
        """Cast the floating point tensors to float32."""
        return self._cast_floats(_dtypes.float32)

    def double(self) -> Self:
        """Cast the floating point tensors to float64."""
        return self._cast_floats(_dtypes.float64)

    def half(self) -> Self:
        """Cast the floating point tensors to float16."""
        return self._cast_floats(_dtypes.float16)

    def bfloat16(self) -> Self:
        """Cast the floating point tensors to bfloat16."""
        return self._cast_floats(_dtypes.bfloat16)

    # ---- Printing ----

    def _get_name(self) -> str:
        return type(self).__name__

    def extra_repr(self) -> str:
        """The settings to print between the parentheses."""
        return ""

    def _child_lines(self) -> list[str]:
        return [f"({name}): {child!r}" for name, child in self._modules.items()]

    def __repr__(self) -> str:
        settings, children = self.extra_repr(), self._child_lines()
        if not children and "\n" not in settings:
            return f"{self._get_name()}({settings})"
        body = "\n".join([f"{self._get_name()}(", *filter(None, [settings]), *children])
        return indented(body) + "\n)"


_PLAIN_METHODS = Module.__call__, Module.__getattr__  # as they are before anyone replaces one
publish(globals(), __all__)
