"""Modules as functions of their state."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from .._base import late
from .._core import Tensor
from .._ops.copies.joining import stack

State = dict[str, Tensor]
Slot = tuple[dict[str, Any], str]  # a module's table, and a key in it
_ABSENT: Any = object()


def _slots(module: Any, prefix: str = "") -> Iterator[tuple[str, Slot]]:
    for table in (module._parameters, module._buffers):
        for key, tensor in table.items():
            if tensor is not None:
                yield prefix + key, (table, key)
    for key, child in module._modules.items():
        if child is not None:
            yield from _slots(child, f"{prefix}{key}.")


def _slot_named(module: Any, name: str) -> Slot:
    path, _, key = name.rpartition(".")
    owner = module.get_submodule(path)
    tables = [table for table in (owner._parameters, owner._buffers) if key in table]
    return tables[0] if tables else vars(owner), key


def _merged(given: Any) -> Mapping[str, Tensor]:
    if isinstance(given, dict):
        return given
    if not isinstance(given, Sequence) or not all(isinstance(part, dict) for part in given):
        raise ValueError(
            f"functional_call(): expected one or more dicts, not a {type(given).__name__}"
        )
    names = [name for part in given for name in part]
    if len(set(names)) < len(names):
        repeated = sorted({name for name in names if names.count(name) > 1})
        raise ValueError(f"functional_call(): {repeated} appear in more than one dict")
    return {name: tensor for part in given for name, tensor in part.items()}


def _with_ties(state: Mapping[str, Tensor], slots: dict[str, Slot]) -> State:
    """What replaces a tensor under one of its names does so under all."""
    originals = {name: id(table[key]) for name, (table, key) in slots.items()}
    new: dict[int, Tensor] = {}
    for name, tensor in state.items():
        if name in originals and new.setdefault(originals[name], tensor) is not tensor:
            tied = [other for other in state if originals.get(other) == originals[name]]
            raise ValueError(
                f"functional_call(): {tied} are tied, but were given different tensors; pass "
                "tie_weights=False to untie them"
            )
    return {**{name: new[old] for name, old in originals.items() if old in new}, **state}


def functional_call(
    module: Any,
    parameter_and_buffer_dicts: State | Sequence[State],
    args: Any = None,
    kwargs: dict[str, Any] | None = None,
    *,
    tie_weights: bool = True,
    strict: bool = False,
) -> Any:
    """`module(*args, **kwargs)`, with the given tensors in place of its parameters and buffers.

    With `tie_weights`, a tensor that has several names is replaced under all of them. With
    `strict`, the names must be just those that the module has.
    """
    given = _merged(parameter_and_buffer_dicts)
    slots = dict(_slots(module)) if tie_weights or strict else {}
    state = _with_ties(given, slots) if tie_weights else given
    if strict and state.keys() != slots.keys():
        raise RuntimeError(
            f"functional_call(): missing keys {sorted(slots.keys() - state.keys())}, and "
            f"unexpected keys {sorted(state.keys() - slots.keys())}"
        )
    swapped = []
    try:
        for name, tensor in state.items():
            if tensor is not None and not isinstance(tensor, Tensor):
                raise TypeError(f"functional_call(): {name!r} is a {type(tensor).__name__}")
            table, key = slots.get(name) or _slot_named(module, name)
            swapped.append((name, table, key, table.get(key, _ABSENT)))
            table[key] = tensor
        args = () if args is None else args if isinstance(args, tuple) else (args,)
        return module(*args, **kwargs or {})
    finally:
        for name, table, key, old in reversed(swapped):
            is_replaced = name in given and table.get(key, state[name]) is not state[name]
            if is_replaced and isinstance(parameter_and_buffer_dicts, dict):  # by the module
                parameter_and_buffer_dicts[name] = table[key]
            if old is _ABSENT:
                table.pop(key, None)
            else:
                table[key] = old


def stack_module_state(models: Sequence[Any]) -> tuple[State, State]:
    """The parameters, as new leaves, and the buffers of like modules, stacked for vmap()."""
    if len({(type(model), model.training) for model in models}) != 1:
        raise RuntimeError(
            "stack_module_state(): expected one or more modules, of one class and in one mode"
        )

    def stacked(states: list[State]) -> State:
        found = {}
        for name in states[0]:
            tensors = [state[name] for state in states]
            if len(flags := {tensor.requires_grad for tensor in tensors}) > 1:
                raise RuntimeError(f"stack_module_state(): only some {name!r} require a gradient")
            found[name] = stack([tensor.detach() for tensor in tensors]).requires_grad_(*flags)
        return found

    parameters = stacked([dict(model.named_parameters()) for model in models])
    return parameters, stacked([dict(model.named_buffers()) for model in models])


def replace_all_batch_norm_modules_(root: Any) -> Any:
    """Make each batch norm within `root` keep no running moments, as the transforms need."""
    for module in root.modules():
        if isinstance(module, late.BatchNorm) and module.track_running_stats:
            module.running_mean = module.running_var = module.num_batches_tracked = None
            module.track_running_stats = False
    return root
