"""Which sizes of a model's inputs may vary."""

from __future__ import annotations

from typing import Any, ClassVar

from .._base.trees import definition_of
from .._core import Tensor


class Dim:
    """A size that may vary from `min` to `max`. Dims of one name are equal.

    `2 * dim + 1` is a Dim too. Dim.DYNAMIC needs no name, and Dim.AUTO may turn out fixed.
    """

    AUTO: ClassVar[Dim]
    DYNAMIC: ClassVar[Dim]
    STATIC: ClassVar[None] = None

    def __init__(self, name: str, *, min: int | None = None, max: int | None = None) -> None:
        if not isinstance(name, str) or (max is not None and max <= (min or 0)):
            raise AssertionError(f"Dim(): no dim can be named {name!r}, with {min=} and {max=}")
        self.__name__ = self.root = name
        self.min, self.max, self.factor, self.offset = min or 0, max, 1, 0
        self.is_strict = True  # so the graph must hold over the whole range

    def __call__(self, min: int | None = None, max: int | None = None) -> Dim:
        """Dim.AUTO or Dim.DYNAMIC, within a range."""
        return self._changed(min=min or 0, max=max)

    def _changed(self, **fields: Any) -> Dim:
        made = object.__new__(Dim)
        vars(made).update(vars(self), **fields)
        return made

    def _derived(self, factor: Any, offset: Any) -> Dim:
        if type(factor) is not int or type(offset) is not int or factor < 1 or not self.is_strict:
            raise NotImplementedError(f"{self} can only be multiplied by, or added to, an int")
        factor, offset = self.factor * factor, self.offset * factor + offset
        name = (
            f"{factor}*" * (factor != 1)
            + self.root
            + f" {'+-'[offset < 0]} {abs(offset)}" * bool(offset)
        )
        return self._changed(__name__=name, factor=factor, offset=offset)

    def __add__(self, other: int) -> Dim:
        return self._derived(1, other)

    def __sub__(self, other: int) -> Dim:
        return self._derived(1, -other)

    def __mul__(self, other: int) -> Dim:
        return self._derived(other, 0)

    __radd__, __rmul__ = __add__, __mul__

    def __repr__(self) -> str:
        return f"Dim({self.__name__!r}, min={self.min}, max={self.max})"

    def root_for(self, size: int) -> int | None:
        """The size of the dim that this one derives from. None if `size` is not allowed."""
        root, rest = divmod(size - self.offset, self.factor)
        return None if rest or root < self.min or root > (self.max or root) else root


def loose(name: str) -> Dim:
    """A dim whose range the model may narrow."""
    return Dim(name)._changed(is_strict=False)


Dim.AUTO, Dim.DYNAMIC = loose("<auto>"), loose("<dynamic>")


def dims(*names: str, min: int | None = None, max: int | None = None) -> tuple[Dim, ...]:
    """A Dim for each name."""
    return tuple(Dim(name, min=min, max=max) for name in names)


def free_dims(value: Any, wanted: Any, path: str) -> list[dict[int, Dim]]:
    """For each leaf of an argument, its free dims by axis, from its part of `dynamic_shapes`."""
    if (definition := definition_of(value)) is not None:
        parts = list(definition.flatten_fn(value)[0])
        if isinstance(wanted, dict) and isinstance(value, dict) and wanted.keys() <= value.keys():
            wanted = [wanted.get(key) for key in value]
        wanted = [None] * len(parts) if wanted is None else wanted
        if not isinstance(wanted, (tuple, list)) or len(wanted) != len(parts):
            raise ValueError(f"'dynamic_shapes' has {wanted!r} for {path}, of {len(parts)} parts")
        names = value if isinstance(value, dict) else range(len(parts))
        rows = zip(parts, wanted, names)
        return [
            leaf for part, own, key in rows for leaf in free_dims(part, own, f"{path}[{key!r}]")
        ]
    if wanted is None:
        return [{}]
    if not isinstance(value, Tensor) or not isinstance(wanted, (dict, tuple, list)):
        raise ValueError(f"'dynamic_shapes' has {wanted!r} for {path}, a {type(value).__name__}")
    found = {}
    for axis, dim in wanted.items() if isinstance(wanted, dict) else enumerate(wanted):
        dim = loose(dim) if isinstance(dim, str) else dim
        size = value.size(axis) if type(axis) is int and -value.ndim <= axis < value.ndim else None
        if size is not None and isinstance(dim, Dim) and dim.root_for(size) is not None:
            found[axis % value.ndim] = dim
        elif size is None or dim not in (None, size):
            raise ValueError(
                f"'dynamic_shapes' has {dim!r} for dim {axis!r} of {path}, whose shape is "
                f"{list(value.shape)}"
            )
    return [found]
