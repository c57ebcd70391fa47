"""The named tuples that operators return, as `torch.return_types` shows them."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

CLASSES: dict[str, type] = {}


class NamedResult(tuple[object, ...]):
    __slots__ = ()
    __match_args__: tuple[str, ...]
    _is_named_result = True  # so _base/trees.py takes it for a container

    def __new__(cls, sequence: Any, unnamed: object = None) -> NamedResult:
        """PyTorch's pickles also give the fields outside the tuple, of which there are none."""
        return tuple.__new__(cls, sequence)

    def __repr__(self) -> str:
        fields = ",\n".join(f"{name}={value!r}" for name, value in zip(self.__match_args__, self))
        return f"torch.return_types.{type(self).__name__}(\n{fields})"


def result_class(name: str, fields: tuple[str, ...]) -> type:
    if name not in CLASSES:
        members = {field: property(lambda self, i=i: self[i]) for i, field in enumerate(fields)}  # type: ignore[misc]
        fixed = {"__slots__": (), "__match_args__": fields, "__module__": "rushlight.return_types"}
        CLASSES[name] = type(name, (NamedResult,), {**members, **fixed})
    return CLASSES[name]
