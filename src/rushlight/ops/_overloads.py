"""The objects under `torch.ops`: a namespace holds packets, and a packet holds overloads."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from types import ModuleType
from typing import Any, Self

from .._dispatch.overrides import handle_torch_function, has_torch_function
from ._schemas import Mismatch, Schema

# By qualified name, such as "aten::add". Those of rushlight's own operators come on first use.
PACKETS: dict[str, OpOverloadPacket] = {}


class _Operator:
    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        if has_torch_function(relevant := [*args, *kwargs.values()]):
            return handle_torch_function(self, relevant, *args, **kwargs)
        overload, values = self._choose(args, kwargs)
        return overload._run(values)

    def _choose(self, args: Sequence[Any], kwargs: dict[str, Any]) -> tuple[OpOverload, list[Any]]:
        raise NotImplementedError

    def __deepcopy__(self, memo: object) -> Self:
        return self


class OpOverload(_Operator):
    """One signature of an operator, such as `ops.aten.add.Tensor`."""

    overloadpacket: OpOverloadPacket

    def __init__(
        self, schema: Schema, run: Callable[[list[Any]], Any], tags: Iterable[Any] = ()
    ) -> None:
        self._schema, self._run, self.tags = schema, run, list(tags)
        self.namespace, _, self._opname = schema.name.partition("::")
        self._name, self._overloadname = schema.full_name, schema.overload_name or "default"
        self.__name__ = f"{self._opname}.{self._overloadname}"
        self.__qualname__, self.__module__ = self._name, f"torch._ops.{self.namespace}"
        self.is_view = any(arg.alias_info and not arg.is_write for arg in schema.arguments)

    def _choose(self, args: Sequence[Any], kwargs: dict[str, Any]) -> tuple[OpOverload, list[Any]]:
        return self, self._schema.bind(args, kwargs)

    @property
    def _overloadpacket(self) -> OpOverloadPacket:
        return self.overloadpacket

    def name(self) -> str:
        """As in "aten::add.Tensor"."""
        return self._name

    def __str__(self) -> str:
        return f"{self.namespace}.{self.__name__}"

    def __repr__(self) -> str:
        return f"<OpOverload(op='{self.overloadpacket}', overload='{self._overloadname}')>"


class OpOverloadPacket(_Operator):
    """The overloads of one name. A call goes to the first that its arguments fit."""

    def __init__(self, name: str, overloads: Iterable[OpOverload] = ()) -> None:
        self._qualified_op_name, self._members = name, dict[str, OpOverload]()
        namespace, _, self.__name__ = name.partition("::")
        self.__module__ = f"torch._ops.{namespace}"
        for overload in overloads:
            self._add(overload)

    def _add(self, overload: OpOverload) -> None:
        overload.overloadpacket, self._members[overload._overloadname] = self, overload

    def _choose(self, args: Sequence[Any], kwargs: dict[str, Any]) -> tuple[OpOverload, list[Any]]:
        reasons = []
        for overload in self._members.values():
            try:
                return overload._choose(args, kwargs)
            except Mismatch as error:
                reasons.append(str(error))
        raise Mismatch("\n".join(reasons))

    def overloads(self) -> list[str]:
        """Their names."""
        return list(self._members)

    def op_overloads(self) -> list[OpOverload]:
        """The overloads themselves."""
        return list(self._members.values())

    def __getattr__(self, name: str) -> OpOverload:
        if name.startswith("__") or name not in self._members:
            raise AttributeError(f"'{self}' has no overload named {name!r}", name=name)
        return self._members[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._members)

    def __str__(self) -> str:
        return self._qualified_op_name.replace("::", ".")

    def __repr__(self) -> str:
        return f"<OpOverloadPacket(op='{self}')>"


class Namespace(ModuleType):
    """`make` gives the overloads of a name that is not among PACKETS yet."""

    def __init__(self, name: str, make: Callable[[str], list[OpOverload]] | None = None) -> None:
        super().__init__(f"torch.ops.{name}")
        self.name, self._make = name, make

    def __getattr__(self, name: str) -> Any:
        qualified = f"{self.name}::{name}"
        if qualified in PACKETS:
            return PACKETS[qualified]
        if not (overloads := self._make and self._make(name)):
            raise AttributeError(f"the namespace {self.name!r} has no operator {name!r}", name=name)
        return PACKETS.setdefault(qualified, OpOverloadPacket(qualified, overloads))

    def __repr__(self) -> str:
        return f"<module '{self.__name__}' from 'torch.ops'>"
