"""The version that the alias reports."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def _release(version: object) -> tuple[int, ...]:
    """The leading numbers, padded to three, of a string, a tuple or a parsed version."""
    import re

    text = ".".join(map(str, version)) if isinstance(version, tuple) else str(version)
    found = re.match(r"\d+(\.\d+)*", text)
    return (*map(int, found[0].split(".")), 0, 0)[:3] if found else ()


class TorchVersion(str):
    """Text that is ordered as a version, so that it is above "2.8" and above (2, 8)."""

    __slots__ = ()

    def __lt__(self, other: Any) -> bool:
        return _release(self) < _release(other)

    def __le__(self, other: Any) -> bool:
        return _release(self) <= _release(other)

    def __gt__(self, other: Any) -> bool:
        return _release(self) > _release(other)

    def __ge__(self, other: Any) -> bool:
        return _release(self) >= _release(other)


AS_PYTORCH = TorchVersion("2.13.0+rushlight")
