"""A module's tensors as one dict, under PyTorch's keys."""

from __future__ import annotations

import weakref
from collections import OrderedDict
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

from ..._base.checks import type_name, warn
from ..._core import Tensor
from ...autograd import no_grad
from ...autograd._hooks import RemovableHandle
from ..parameter import Parameter, is_lazy
from ._calls import Hook, Table, add_hook

_EXTRA_STATE_KEY_SUFFIX = "_extra_state"


class _IncompatibleKeys(NamedTuple):
    missing_keys: list[str]
    unexpected_keys: list[str]

    def __repr__(self) -> str:
        if self.missing_keys or self.unexpected_keys:
            return f"_IncompatibleKeys(missing_keys={self[0]}, unexpected_keys={self[1]})"
        return "<All keys matched successfully>"


class _WrappedHook:
    """A hook that is given its module first. The module holds it, so it holds the module weakly."""

    def __init__(self, hook: Hook, module: object = None) -> None:
        self.hook, self.module = hook, None if module is None else weakref.ref(module)

    def __call__(self, *args: Any) -> Any:
        return self.hook(*args) if self.module is None else self.hook(self._owner(), *args)

    def _owner(self) -> object:
        if (module := self.module and self.module()) is None:
            raise RuntimeError(
                "the module on which this load_state_dict hook was registered is gone"
            )
        return module

    def __getstate__(self) -> dict[str, Any]:
        if self.module is None:
            return {"hook": self.hook, "with_module": False}
        return {"hook": self.hook, "with_module": True, "module": self._owner()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        _WrappedHook.__init__(self, state["hook"], state.get("module"))


class State:
    """The part of Module that saves and loads."""

    _version = 1  # of the layer's keys; it is stored beside them
    _parameters: dict[str, Any]
    _buffers: dict[str, Any]
    _modules: dict[str, Any]
    _non_persistent_buffers_set: set[str]
    _checks_values = False  # so a state may be refused though its names and shapes fit
    _state_dict_pre_hooks: Table
    _state_dict_hooks: Table
    _load_state_dict_pre_hooks: Table
    _load_state_dict_post_hooks: Table

    def get_extra_state(self) -> Any:
        """Override this, with set_extra_state(), to save something besides tensors."""
        raise RuntimeError(f"{type(self).__name__} has no extra state")

    def set_extra_state(self, state: Any) -> None:
        """Takes what get_extra_state() gave."""
        raise RuntimeError(f"{type(self).__name__} has no extra state")

    def register_state_dict_pre_hook(self, hook: Hook) -> RemovableHandle:
        """Call hook(module, prefix, keep_vars) before the state is gathered."""
        return add_hook(self._state_dict_pre_hooks, hook)

    def register_state_dict_post_hook(self, hook: Hook) -> RemovableHandle:
        """Call hook(module, state_dict, prefix, local_metadata) after the state is gathered."""
        return add_hook(self._state_dict_hooks, hook)

    _register_state_dict_hook = register_state_dict_post_hook

    def _register_load_state_dict_pre_hook(
        self, hook: Hook, with_module: bool = False
    ) -> RemovableHandle:
        return add_hook(
            self._load_state_dict_pre_hooks, _WrappedHook(hook, self) if with_module else hook
        )

    def register_load_state_dict_pre_hook(self, hook: Hook) -> RemovableHandle:
        """Call a hook before this module loads, with it and _load_from_state_dict()'s arguments."""
        return self._register_load_state_dict_pre_hook(hook, with_module=True)

    def register_load_state_dict_post_hook(self, hook: Hook) -> RemovableHandle:
        """Call hook(module, incompatible_keys) after loading. It may change the lists."""
        return add_hook(self._load_state_dict_post_hooks, hook)

    def _saved_tensors(self) -> dict[str, Tensor]:
        named = (self._parameters | self._buffers).items()
        return {
            name: x
            for name, x in named
            if x is not None and name not in self._non_persistent_buffers_set
        }

    def _save_to_state_dict(
        self, destination: dict[str, Any], prefix: str, keep_vars: bool
    ) -> None:
        for name, tensor in self._saved_tensors().items():
            destination[prefix + name] = tensor if keep_vars or is_lazy(tensor) else tensor.detach()
        if type(self).get_extra_state is not State.get_extra_state:
            destination[prefix + _EXTRA_STATE_KEY_SUFFIX] = self.get_extra_state()

    def state_dict(
        self, destination: Any = None, prefix: str = "", keep_vars: bool = False
    ) -> dict[str, Any]:
        """The parameters and persistent buffers by their paths. They are not copied."""
        found: Any = OrderedDict() if destination is None else destination
        if destination is None:
            found._metadata = OrderedDict()
        notes = getattr(found, "_metadata", {})[prefix[:-1]] = {"version": self._version}
        for hook in self._state_dict_pre_hooks.values():
            hook(self, prefix, keep_vars)
        self._save_to_state_dict(found, prefix, keep_vars)
        for name, child in self._modules.items():
            if child is not None:
                child.state_dict(destination=found, prefix=f"{prefix}{name}.", keep_vars=keep_vars)
        for hook in self._state_dict_hooks.values():
            if (replacement := hook(self, found, prefix, notes)) is not None:
                found = replacement
        return found

    def _load_tensor(self, prefix: str, name: str, given: Any, assigns: bool) -> str | None:
        """What is wrong, if anything."""
        key, own = prefix + name, getattr(self, name)
        if not isinstance(given, Tensor):
            return f"{key}: expected a Tensor, but the checkpoint holds a {type_name(given)}"
        if is_lazy(own):
            if is_lazy(given):
                return None
            own.materialize(given.shape)
        given = given[0] if own.ndim == 0 and given.shape == (1,) else given  # as PyTorch 0.3 saved
        if given.shape != own.shape:
            return (
                f"size mismatch for {key}: the checkpoint's shape is {given.shape}, and the "
                f"model's {own.shape}"
            )
        if assigns and isinstance(own, Parameter):
            parameter = given if isinstance(given, Parameter) else Parameter(given, False)
            setattr(self, name, parameter.requires_grad_(own.requires_grad))
        elif assigns:
            setattr(self, name, given)
        elif given.is_meta and not own.is_meta:
            return f"{key}: the checkpoint's tensor is on the meta device, and has no data"
        else:
            if own.is_meta and not given.is_meta:
                warn(f"{key!r} is on the meta device, so loading leaves it empty; pass assign=True")
            with no_grad():
                own.copy_(given)
        return None

    def _load_from_state_dict(
        self,
        state_dict: dict[str, Any],
        prefix: str,
        local_metadata: dict[str, Any],
        strict: bool,
        missing_keys: list[str],
        unexpected_keys: list[str],
        error_msgs: list[str],
    ) -> None:
        """Load this module's own tensors. Layers override it to read their older forms."""
        reports = missing_keys, unexpected_keys, error_msgs
        for hook in self._load_state_dict_pre_hooks.values():
            hook(state_dict, prefix, local_metadata, strict, *reports)
        offered = {
            key[len(prefix) :]: value for key, value in state_dict.items() if key.startswith(prefix)
        }
        wanted = list(self._saved_tensors())
        if type(self).set_extra_state is not State.set_extra_state:
            wanted.append(_EXTRA_STATE_KEY_SUFFIX)
        assigns = local_metadata.get("assign_to_params_buffers", False)
        for name in filter(offered.__contains__, wanted):
            if name == _EXTRA_STATE_KEY_SUFFIX:
                self.set_extra_state(offered[name])
            elif fault := self._load_tensor(prefix, name, offered[name], assigns):
                error_msgs.append(fault)
        if strict:
            missing_keys += [prefix + name for name in wanted if name not in offered]
            children = tuple(f"{name}." for name in self._modules)
            unexpected_keys += [
                prefix + name
                for name in offered
                if name not in wanted and not name.startswith(children)
            ]

    def _walk(self, prefix: str = "") -> Iterator[tuple[str, State]]:
        yield prefix, self
        for name, child in self._modules.items():
            if child is not None:
                yield from child._walk(f"{prefix}{name}.")

    def load_state_dict(
        self, state_dict: Mapping[str, Any], strict: bool = True, assign: bool = False
    ) -> _IncompatibleKeys:
        """Copy a state_dict() in, or with `assign` adopt its tensors.

        If it does not fit, the error lists every fault, and no weight has changed.
        """
        if not isinstance(state_dict, Mapping):
            raise TypeError(
                f"load_state_dict(): expected a dict, not a {type(state_dict).__name__}"
            )
        metadata, keys = getattr(state_dict, "_metadata", None) or {}, _IncompatibleKeys([], [])
        faults: list[str] = []

        def load(module: State, offered: dict[str, Any], prefix: str) -> None:
            notes = dict(metadata.get(prefix[:-1], {}))
            if assign:
                notes["assign_to_params_buffers"] = True
            module._load_from_state_dict(offered, prefix, notes, True, *keys, faults)
            by_child: dict[str, dict[str, Any]] = {}
            for key, value in offered.items():
                if key.startswith(prefix):
                    by_child.setdefault(key[len(prefix) :].partition(".")[0], {})[key] = value
            for name, child in module._modules.items():
                if child is not None:
                    load(child, by_child.get(name, {}), f"{prefix}{name}.")
            for hook in module._load_state_dict_post_hooks.values():
                hook(module, keys)

        # Hooks and overrides may yet mend a dict that seems not to fit, so it is tried, and undone.
        undo = None if _plainly_fits(self, state_dict, strict) else _snapshot(self)
        ties = _ties(self) if assign else []
        load(self, dict(state_dict), "")
        listed = [
            f'{kind} key(s) in state_dict: "' + '", "'.join(names) + '".'
            for kind, names in zip(("Missing", "Unexpected"), keys)
            if names and strict
        ]
        if listed or faults:
            if undo:
                undo()
            heading = f"Error(s) in loading state_dict for {type(self).__name__}:"
            raise RuntimeError("\n\t".join([heading, *listed, *faults]))
        for tied, holders in ties:
            _tie_again(tied, holders)
        return keys


Holders = list[tuple[State, str]]  # modules, each with its name for a tensor


def _ties(root: State) -> list[tuple[Tensor, Holders]]:
    """The tensors that are registered more than once."""
    found: dict[Tensor, Holders] = {}
    for _, module in root._walk():
        for name, tensor in (module._parameters | module._buffers).items():
            if tensor is not None:
                found.setdefault(tensor, []).append((module, name))
    return [(tensor, holders) for tensor, holders in found.items() if len(holders) > 1]


def _are_alike(first: Tensor, second: Tensor) -> bool:
    if (first.shape, first.dtype, first.device) != (second.shape, second.dtype, second.device):
        return False
    return first.is_meta or first.is_set_to(second) or first.equal(second)


def _tie_again(old: Tensor, holders: Holders) -> None:
    """The holders of `old` share what replaced it, unless the checkpoint tells them apart."""
    held = [(module._parameters | module._buffers).get(name) for module, name in holders]
    new = [tensor for tensor in held if tensor is not None and tensor is not old]
    if new and all(_are_alike(new[0], other) for other in new[1:]):
        shared = next((x for x in new if isinstance(x, Parameter)), new[0])
        for module, name in holders:
            (module._parameters if name in module._parameters else module._buffers)[name] = shared


def _can_load(old: Tensor, new: object) -> bool:
    if not isinstance(new, Tensor) or (new.is_meta and not old.is_meta):
        return False
    return is_lazy(old) or (not is_lazy(new) and new.shape == old.shape)


def _plainly_fits(root: State, given: Mapping[str, Any], strict: bool) -> bool:
    own = {
        prefix + name: x
        for prefix, module in root._walk()
        for name, x in module._saved_tensors().items()
    }
    pairs = [(own[key], value) for key, value in given.items() if key in own]
    is_whole = not strict or len(pairs) == len(own) == len(given)
    may_refuse = any(module._checks_values for _, module in root._walk())
    return is_whole and not may_refuse and all(_can_load(old, new) for old, new in pairs)


def _snapshot(root: State) -> Callable[[], None]:
    """A function that puts every tensor back as it is now."""
    modules = [
        (module, dict(module._parameters), dict(module._buffers)) for _, module in root._walk()
    ]
    tensors = {x for module, _, _ in modules for x in module._saved_tensors().values()}
    copies = [(x.detach(), x.detach().clone()) for x in tensors if not is_lazy(x)]
    shapeless = [(x, type(x), x.data) for x in tensors if is_lazy(x)]

    def restore() -> None:
        for module, parameters, buffers in modules:
            module._parameters.update(parameters)
            module._buffers.update(buffers)
        for tensor, values in copies:
            tensor.copy_(values)
        for tensor, kind, nothing in shapeless:
            tensor.data, tensor.__class__ = nothing, kind

    return restore
