"""The named tuples that operators return, as `torch.return_types` shows them."""

from __future__ import annotations

CLASSES: dict[str, type] = {}


class NamedResult(tuple[object, ...]):
    __slots__ = ()
    __match_args__: tuple[str, ...]

    def __repr__(self) -> str:
        fields = ",\n".join(f"{name}={value!r}" for name, value in zip(self.__match_args__, self))
        return f"torch.return_types.{type(self).__name__}(\n{fields})"


def result_class(name: str, fields: tuple[str, ...]) -> type:
    if name not in CLASSES:
        members = {field: property(lambda self, i=i: self[i]) for i, field in enumerate(fields)}  # type: ignore[misc]
        fixed = {"__slots__": (), "__match_args__": fields, "__module__": "rushlight.return_types"}
        CLASSES[name] = type(name, (NamedResult,), {**members, **fixed})
    return CLASSES[name]
