"""The tuple that holds a shape."""

from __future__ import annotations

import math

from .._core import Sizes

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable
    from typing import Any


class Size(Sizes):
    """A tensor's shape: a tuple of ints."""

    __slots__ = ()

    def __new__(cls, sizes: Iterable[Any] = ()) -> Size:
        sizes = tuple(sizes)
        for position, size in enumerate(sizes):
            if not hasattr(size, "__index__"):
                raise TypeError(f"torch.Size(): item {position} is {size!r}, which is not an int")
        # A size that is being traced stays as it is.
        return tuple.__new__(cls, [x if hasattr(x, "recorder") else x.__index__() for x in sizes])

    def __add__(self, other: Any) -> Size:
        return Size(tuple.__add__(self, other))

    def __radd__(self, other: Any) -> Size:
        return Size(tuple.__add__(other, self)) if isinstance(other, tuple) else NotImplemented

    def __mul__(self, count: Any) -> Size:
        return tuple.__new__(Size, tuple.__mul__(self, count))

    __rmul__ = __mul__

    def __reduce__(self) -> tuple[Any, ...]:
        return Size, (tuple(self),)

    def __repr__(self) -> str:
        return f"torch.Size({list(self)})"

    def numel(self) -> int:
        """The number of elements in a tensor of this shape."""
        return math.prod(self)


Size.__module__ = "rushlight"
