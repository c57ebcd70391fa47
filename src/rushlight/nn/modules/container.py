"""Lists and dicts whose items are registered."""

from __future__ import annotations

import itertools
import operator
from collections import OrderedDict
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, Self

from ..._core import Tensor
from ..parameter import Parameter
from .module import Module

__all__ = ["ModuleDict", "ModuleList", "ParameterDict", "ParameterList", "Sequential"]


def _position(index: Any, length: int) -> int:
    if not -length <= operator.index(index) < length:
        raise IndexError(f"index {index} is out of range for {length} items")
    return operator.index(index) % length


class _Children(Module):
    """Children in order. Removing or inserting one numbers them all afresh."""

    def __len__(self) -> int:
        return len(self._modules)

    def __iter__(self) -> Iterator[Any]:
        return iter(self._modules.values())

    def _key_at(self, index: Any) -> str:
        return list(self._modules)[_position(index, len(self))]

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return self._sliced(list(self._modules.items())[index])
        return self._modules[self._key_at(index)]

    def __setitem__(self, index: int, module: Module) -> None:
        setattr(self, self._key_at(index), module)

    def _renumber(self, modules: list[Module]) -> None:
        self._modules = {str(number): module for number, module in enumerate(modules)}

    def __delitem__(self, index: Any) -> None:
        modules = list(self)
        del modules[index]
        self._renumber(modules)

    def append(self, module: Module) -> Self:
        """Add a module at the end."""
        self.add_module(str(len(self)), module)
        return self

    def extend(self, modules: Iterable[Module]) -> Self:
        """Add modules at the end."""
        for module in list(modules):
            self.append(module)
        return self

    __iadd__ = extend

    def _insert(self, index: int, module: Module) -> None:
        if not isinstance(module, Module):
            raise TypeError(f"insert(): expected a Module, not a {type(module).__name__}")
        modules = list(self)
        modules.insert(index, module)
        self._renumber(modules)

    def pop(self, key: Any) -> Any:
        """Remove a module, or a slice of them, and return it."""
        removed = self[key]
        del self[key]
        return removed


class Sequential(_Children):
    """Modules that run one after another. An OrderedDict gives them names."""

    def __init__(self, *args: Any) -> None:
        super().__init__()
        is_named = len(args) == 1 and isinstance(args[0], OrderedDict)
        for name, module in args[0].items() if is_named else enumerate(args):
            self.add_module(str(name), module)

    def _sliced(self, items: list[tuple[str, Module]]) -> Self:
        return type(self)(OrderedDict(items))

    def insert(self, index: int, module: Module) -> Self:
        """Add a module before `index`."""
        if not -len(self) <= index <= len(self):
            raise IndexError(f"insert(): index {index} is out of range for {len(self)} items")
        self._insert(index, module)
        return self

    def __add__(self, other: Sequential) -> Sequential:
        if not isinstance(other, Sequential):
            raise ValueError(f"only a Sequential can be added to one, not a {type(other).__name__}")
        return Sequential(*self, *other)

    def __mul__(self, count: int) -> Sequential:
        if operator.index(count) < 1:
            raise ValueError(f"a Sequential cannot be repeated {count} times")
        return Sequential(*list(self) * count)

    __rmul__ = __mul__

    def __imul__(self, count: int) -> Self:
        return self.extend(list(self * count)[len(self) :])

    def forward(self, input: Any) -> Any:
        for step in self._modules.values():
            input = step(input)
        return input


class ModuleList(_Children):
    """A list of modules."""

    def __init__(self, modules: Iterable[Module] | None = None) -> None:
        super().__init__()
        if modules is not None:
            self.extend(modules)

    def _sliced(self, items: list[tuple[str, Module]]) -> Self:
        return type(self)([module for _, module in items])

    def insert(self, index: int, module: Module) -> None:
        """Add a module before `index`."""
        self._insert(index, module)

    def __add__(self, other: Iterable[Module]) -> ModuleList:
        return ModuleList([*self, *other])

    def _child_lines(self) -> list[str]:
        lines = []
        for text, run in itertools.groupby(enumerate(self), lambda item: repr(item[1])):
            first, *rest = (index for index, _ in run)
            lines.append(
                f"({first}-{rest[-1]}): {len(rest) + 1} x {text}" if rest else f"({first}): {text}"
            )
        return lines


class _Keyed(Module):
    """A dict's methods, over __iter__, __getitem__, __setitem__ and __delitem__."""

    def __init__(self, items: Any) -> None:
        super().__init__()
        self._keys: dict[str, None] = {}
        if items is not None:
            self.update(items)

    def _names(self) -> dict[str, Any]:
        return self._keys

    def __len__(self) -> int:
        return len(self._names())

    def __iter__(self) -> Iterator[str]:
        return iter(self._names())

    def __contains__(self, key: object) -> bool:
        return key in self._names()

    def __getitem__(self, key: str) -> Any:
        if key not in self:
            raise KeyError(key)
        return self._modules[key] if key in self._modules else getattr(self, key)

    def __setitem__(self, key: str, value: Any) -> None:
        self._keys[key] = None
        setattr(self, key, _as_parameter(value))

    def __delitem__(self, key: str) -> None:
        self.pop(key)

    def pop(self, key: str) -> Any:
        """Remove an item, and return it."""
        value = self[key]
        delattr(self, key)
        self._names().pop(key, None)
        return value

    def clear(self) -> None:
        """Remove every item."""
        for key in list(self):
            del self[key]

    def keys(self) -> Any:
        """The names, in order."""
        return self._names().keys()

    def values(self) -> Any:
        """The values, in order."""
        return [self[key] for key in self]

    def items(self) -> Any:
        """The pairs of a name and a value, in order."""
        return [(key, self[key]) for key in self]

    def update(self, items: Any) -> None:
        """Add the items of a dict, or pairs."""
        for key, value in items.items() if hasattr(items, "items") else items:
            self[key] = value


class ModuleDict(_Keyed):
    """Modules by name, in the order that they were added."""

    def __init__(self, modules: Any = None) -> None:
        super().__init__(modules)

    def _names(self) -> dict[str, Any]:
        return self._modules

    def __setitem__(self, key: str, value: Module | None) -> None:
        self.add_module(key, value)


def _as_parameter(value: Any) -> Any:
    is_plain = isinstance(value, Tensor) and not isinstance(value, Parameter)
    return Parameter(value) if is_plain else value


def _listing(items: Iterable[tuple[object, Any]], kind_of: Any) -> str:
    def describe(value: Any) -> str:
        if not isinstance(value, Tensor):
            return f"Object of type: {type(value).__name__}"
        place = f" ({value.device})" if value.is_cuda else ""
        size = "x".join(map(str, value.shape))
        return f"Parameter containing: [{kind_of(value)} of size {size}{place}]"

    return "\n".join(f"  ({key}): {describe(value)}" for key, value in items)


class ParameterDict(_Keyed):
    """Parameters by name. A tensor becomes one. The keys of a plain dict are sorted."""

    def __init__(self, parameters: Any = None) -> None:
        super().__init__(parameters)

    def update(self, items: Any) -> None:
        """Add the items of a dict, or pairs."""
        is_unordered = isinstance(items, Mapping) and not isinstance(items, OrderedDict)
        super().update([(key, items[key]) for key in sorted(items)] if is_unordered else items)

    def get(self, key: str, default: Any = None) -> Any:
        """An item, or `default`."""
        return self[key] if key in self else default  # noqa: SIM401

    def setdefault(self, key: str, default: Any = None) -> Any:
        """An item, which is `default` if there was none."""
        self[key] = self.get(key, default)
        return self[key]

    def popitem(self) -> tuple[str, Any]:
        """Remove the last item, and return it with its name."""
        key = self._keys.copy().popitem()[0]
        return key, self.pop(key)

    def copy(self) -> ParameterDict:
        """Another dict of the same parameters."""
        return ParameterDict(self.items())

    def fromkeys(self, keys: Iterable[str], default: Any = None) -> ParameterDict:
        """A new dict with `default` under each key."""
        return ParameterDict((key, default) for key in keys)

    def __reversed__(self) -> Iterator[str]:
        return reversed(self._keys)

    def __or__(self, other: Any) -> ParameterDict:
        return self.copy().__ior__(other)

    def __ror__(self, other: Any) -> ParameterDict:
        return ParameterDict(other).__ior__(self)

    def __ior__(self, other: Any) -> Self:
        self.update(other)
        return self

    def extra_repr(self) -> str:
        return _listing(self.items(), lambda tensor: tensor.data.type())


class ParameterList(Module):
    """A list of parameters. A tensor becomes one."""

    def __init__(self, values: Iterable[Any] | None = None) -> None:
        super().__init__()
        self._size = 0
        if values is not None:
            self.extend(values)

    def __len__(self) -> int:
        return self._size

    def __iter__(self) -> Iterator[Any]:
        return (self[index] for index in range(len(self)))

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return type(self)(list(self)[index])
        return getattr(self, str(_position(index, len(self))))

    def __setitem__(self, index: int, value: Any) -> None:
        setattr(self, str(_position(index, len(self))), _as_parameter(value))

    def append(self, value: Any) -> Self:
        """Add a parameter at the end."""
        self._size += 1
        self[-1] = value
        return self

    def extend(self, values: Iterable[Any]) -> Self:
        """Add parameters at the end."""
        if isinstance(values, Tensor):
            raise TypeError("extend(): expected an iterable of tensors, not a Tensor")
        for value in list(values):
            self.append(value)
        return self

    __iadd__ = extend

    def extra_repr(self) -> str:
        return _listing(enumerate(self), lambda tensor: tensor.dtype)
