"""What every optimizer has: groups of parameters, state, hooks, and saving."""

from __future__ import annotations

import copy
import functools
from collections import OrderedDict, defaultdict
from collections.abc import Callable, Iterable
from itertools import chain
from typing import Any

from .._base.checks import type_name, warn
from .._base.dtypes import computed_in
from .._base.labels import TRACERS, record_function
from .._core import Tensor
from ..autograd._hooks import RemovableHandle
from ..autograd.grad_mode import set_grad_enabled
from ..nn.parameter import clear_gradients

Hook = Callable[..., Any]
ParamsT = Iterable[Tensor] | Iterable[dict[str, Any]] | Iterable[tuple[str, Tensor]]
_EVENTS = [
    f"{call}_{when}"
    for call in ("step", "state_dict", "load_state_dict")
    for when in ("pre", "post")
]


class _Required:
    def __repr__(self) -> str:
        return "<required parameter>"


required = _Required()  # as a default, it makes each group give its own value
_BEFORE_EVERY_STEP: OrderedDict[int, Hook] = OrderedDict()
_AFTER_EVERY_STEP: OrderedDict[int, Hook] = OrderedDict()


def register_optimizer_step_pre_hook(hook: Hook) -> RemovableHandle:
    """Optimizer.register_step_pre_hook() for every optimizer. It runs before their own."""
    return RemovableHandle(_BEFORE_EVERY_STEP, hook)


def register_optimizer_step_post_hook(hook: Hook) -> RemovableHandle:
    """Optimizer.register_step_post_hook() for every optimizer. It runs after their own."""
    return RemovableHandle(_AFTER_EVERY_STEP, hook)


def _label(optimizer: Optimizer, method: str) -> record_function:
    return record_function(f"Optimizer.{method}#{type(optimizer).__name__}.{method}")


def _with_hooks(step: Hook) -> Hook:
    @functools.wraps(step)
    def hooked(self: Optimizer, *args: Any, **kwargs: Any) -> Any:
        whole = (self, *args)
        if _BEFORE_EVERY_STEP or self._optimizer_step_pre_hooks:
            for hook in (*_BEFORE_EVERY_STEP.values(), *self._optimizer_step_pre_hooks.values()):
                whole, kwargs = hook(self, whole, kwargs) or (whole, kwargs)
        self._opt_called = True
        loss = (_label(self, "step")(step) if TRACERS else step)(*whole, **kwargs)
        if _AFTER_EVERY_STEP or self._optimizer_step_post_hooks:
            for hook in (*self._optimizer_step_post_hooks.values(), *_AFTER_EVERY_STEP.values()):
                hook(self, whole, kwargs)
        return loss

    vars(hooked)["hooked"] = True
    return hooked


# These three, and _group_tensors_by_device_and_dtype(), are for other libraries' optimizers.


def _use_grad_for_differentiable(step: Hook) -> Hook:
    @functools.wraps(step)
    def with_grad_mode(self: Optimizer, *args: Any, **kwargs: Any) -> Any:
        with set_grad_enabled(self.defaults["differentiable"]):
            return step(self, *args, **kwargs)

    return with_grad_mode


def _default_to_fused_or_foreach(
    params: list[Tensor], differentiable: bool, use_fused: bool = False
) -> tuple[bool, bool]:
    """Neither, since the _foreach_ functions are loops here."""
    return False, False


def _get_capturable_supported_devices(supports_xla: bool = True) -> list[str]:
    return []


class Optimizer:
    """The base class. `params` holds tensors, named tensors, or dicts with their own settings."""

    _optimizer_step_pre_hooks: OrderedDict[int, Hook]
    _optimizer_step_post_hooks: OrderedDict[int, Hook]
    _opt_called = False
    _has_wide_state = False  # whether a 16-bit parameter's state is float32

    def __init__(self, params: ParamsT, defaults: dict[str, Any]) -> None:
        if isinstance(params, Tensor):
            raise TypeError("'params' must be an iterable of Tensors or of dicts, not one Tensor")
        if not (given := list(params)):
            raise ValueError("optimizer got an empty parameter list")
        self.__setstate__({"defaults": defaults, "state": defaultdict(dict), "param_groups": []})
        for group in given if isinstance(given[0], dict) else [{"params": given}]:
            self.add_param_group(group)  # type: ignore[arg-type]

    def __getstate__(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in ("defaults", "state", "param_groups")}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.defaults: dict[str, Any]
        self.state: defaultdict[Tensor, Any]
        self.param_groups: list[dict[str, Any]]
        vars(self).update(
            {f"_optimizer_{event}_hooks": OrderedDict() for event in _EVENTS} | vars(self) | state
        )
        if not hasattr(type(self).step, "hooked"):
            type(self).step = _with_hooks(type(self).step)  # type: ignore[method-assign]

    def __repr__(self) -> str:
        lines = [f"{type(self).__name__} ("]
        for number, group in enumerate(self.param_groups):
            lines += [""] * (number > 0) + [f"Parameter Group {number}"]
            lines += [f"    {name}: {group[name]}" for name in sorted(group) if name != "params"]
        return "\n".join([*lines, ")"])

    def add_param_group(self, param_group: dict[str, Any]) -> None:
        """Also optimise the tensors under "params", by the dict's settings or the defaults."""
        if not isinstance(param_group, dict) or isinstance(given := param_group["params"], set):
            raise TypeError("a parameter group must be a dict, with its 'params' in a fixed order")
        entries = [given] if isinstance(given, Tensor) else list(given)
        names = [entry[0] for entry in entries if isinstance(entry, tuple)]
        tensors = [entry[1] if isinstance(entry, tuple) else entry for entry in entries]
        for tensor in tensors:
            if not isinstance(tensor, Tensor):
                raise TypeError(f"only Tensors can be optimised, not a {type_name(tensor)}")
            if not (tensor.is_leaf or tensor.retains_grad or self.defaults.get("differentiable")):
                raise ValueError(
                    f"can't optimize a non-leaf Tensor, here of shape {list(tensor.shape)}"
                )
        is_named = {("param_names" in group) for group in self.param_groups} | {
            bool(names) or "param_names" in param_group
        }
        if len(names) not in (0, len(tensors)) or len(is_named) > 1:
            raise ValueError("either all the parameters have names, or none has")
        if any(not set(tensors).isdisjoint(group["params"]) for group in self.param_groups):
            raise ValueError("some parameters appear in more than one parameter group")
        if len(set(tensors)) < len(tensors):
            warn("a parameter appears twice in one group, and will be updated twice in each step")
        param_group.update({"params": tensors} | ({"param_names": names} if names else {}))
        for name, default in self.defaults.items():
            if param_group.setdefault(name, default) is required:
                raise ValueError(f"the parameter group gives no {name!r}, and there is no default")
        self.param_groups.append(param_group)

    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        """Update the parameters. `closure` computes the loss and its gradients again."""
        raise NotImplementedError(f"{type(self).__name__} does not define step()")

    def zero_grad(self, set_to_none: bool = True) -> None:
        """Forget the parameters' gradients, or fill them with zeros."""
        clear = _label(self, "zero_grad")(clear_gradients) if TRACERS else clear_gradients
        clear(chain.from_iterable([group["params"] for group in self.param_groups]), set_to_none)

    @staticmethod
    def _group_tensors_by_device_and_dtype(
        tensorlistlist: list[list[Any]], with_indices: bool = False
    ) -> dict[Any, tuple[list[list[Any]], list[int]]]:
        """Lists that correspond, divided by the first one's tensors; and if asked their places."""
        places: dict[Any, list[int]] = {}
        for place, tensor in enumerate(tensorlistlist[0]):
            places.setdefault((tensor.device, tensor.dtype), []).append(place)
        return {
            key: ([[row[i] for i in own if row] for row in tensorlistlist], own * with_indices)
            for key, own in places.items()
        }

    def _hooks(self, event: str) -> OrderedDict[int, Hook]:
        return getattr(self, f"_optimizer_{event}_hooks")

    def _add_hook(self, event: str, hook: Hook, prepend: bool = False) -> RemovableHandle:
        handle = RemovableHandle(self._hooks(event), hook)
        self._hooks(event).move_to_end(handle.id, last=not prepend)
        return handle

    def register_step_pre_hook(self, hook: Hook) -> RemovableHandle:
        """Call hook(optimizer, args, kwargs) before each step. It may return both replaced."""
        return self._add_hook("step_pre", hook)

    def register_step_post_hook(self, hook: Hook) -> RemovableHandle:
        """Call hook(optimizer, args, kwargs) after each step."""
        return self._add_hook("step_post", hook)

    def register_state_dict_pre_hook(self, hook: Hook, prepend: bool = False) -> RemovableHandle:
        """Call hook(optimizer) before the state is gathered."""
        return self._add_hook("state_dict_pre", hook, prepend)

    def register_state_dict_post_hook(self, hook: Hook, prepend: bool = False) -> RemovableHandle:
        """Call hook(optimizer, state_dict) afterwards. It may return a replacement."""
        return self._add_hook("state_dict_post", hook, prepend)

    def register_load_state_dict_pre_hook(
        self, hook: Hook, prepend: bool = False
    ) -> RemovableHandle:
        """Call hook(optimizer, state_dict) before loading. It may return a replacement."""
        return self._add_hook("load_state_dict_pre", hook, prepend)

    def register_load_state_dict_post_hook(
        self, hook: Hook, prepend: bool = False
    ) -> RemovableHandle:
        """Call hook(optimizer) after loading."""
        return self._add_hook("load_state_dict_post", hook, prepend)

    def _parameters(self) -> list[Tensor]:
        return [parameter for group in self.param_groups for parameter in group["params"]]

    def state_dict(self) -> dict[str, Any]:
        """The settings and the state, with each parameter as its place among them all."""
        for hook in self._hooks("state_dict_pre").values():
            hook(self)
        numbers: dict[Any, int] = {}
        for number, parameter in enumerate(self._parameters()):
            numbers.setdefault(parameter, number)
        packed = {
            "state": {numbers.get(key, key): entry for key, entry in self.state.items()},
            "param_groups": [
                {name: value for name, value in group.items() if name != "params"}
                | {"params": [numbers[x] for x in group["params"]]}
                for group in self.param_groups
            ],
        }
        for hook in self._hooks("state_dict_post").values():
            packed = hook(self, packed) or packed
        return packed

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        """Copy in a state_dict() of an optimizer of parameters that correspond to these."""
        state_dict = dict(state_dict)
        for hook in self._hooks("load_state_dict_pre").values():
            state_dict = hook(self, state_dict) or state_dict
        saved = copy.deepcopy(state_dict["param_groups"])
        sizes = [
            [len(group["params"]) for group in groups] for groups in (saved, self.param_groups)
        ]
        if sizes[0] != sizes[1]:
            raise ValueError(
                f"the saved groups have {sizes[0]} parameters, and the optimizer's {sizes[1]}"
            )
        owners = dict(
            zip([number for group in saved for number in group["params"]], self._parameters())
        )
        state = {
            owners.get(key, key): self._copy_for(owners[key], entry)
            if key in owners
            else copy.deepcopy(entry)
            for key, entry in state_dict["state"].items()
        }
        for new, old in zip(saved, self.param_groups):
            # An older file may lack newer settings.
            new.update(
                {
                    name: old[name]
                    for name in (*self.defaults, "param_names")
                    if name in old and name not in new
                },
                params=old["params"],
            )
        self.__setstate__({"state": defaultdict(dict, state), "param_groups": saved})
        for hook in self._hooks("load_state_dict_post").values():
            hook(self)

    def _copy_for(self, parameter: Tensor, value: Any, name: object = None) -> Any:
        """State follows its parameter's device and dtype, but for the count of steps."""
        if isinstance(value, dict):
            return {key: self._copy_for(parameter, item, key) for key, item in value.items()}
        if isinstance(value, (list, tuple)):
            return type(value)(self._copy_for(parameter, item) for item in value)
        if not isinstance(value, Tensor):
            return copy.deepcopy(value)
        if name == "step":
            return value.detach().clone()
        dtype = parameter.dtype if parameter.is_floating_point() else value.dtype
        dtype = computed_in(dtype) if self._has_wide_state else dtype
        return value.detach().to(parameter.device, dtype, copy=True)
