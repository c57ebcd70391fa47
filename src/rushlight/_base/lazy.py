"""Names of a package that are imported when they are first asked for."""

from __future__ import annotations

import sys

from . import late
from .stored_names import give_to

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Mapping
    from typing import Any


def on_first_use(
    package: str,
    modules: str,
    sources: Mapping[str, str],
    declared: Mapping[str, Any] = {},
    otherwise: Callable[[str], Any] | None = None,
) -> tuple[Callable[[str], Any], Callable[[], list[str]]]:
    """A package's __getattr__ and __dir__, for its `modules` and the names in each source.

    Importing a source may put a name in `declared`, which then counts. Any other name is left to
    `otherwise`, and then to the stand-ins.
    """
    owner = sys.modules[package]

    def part(name: str) -> Any:
        return late.imported(f"{package}.{name}".partition(".")[2])

    def attribute(name: str) -> Any:
        source = next((key for key, names in sources.items() if name in names.split()), None)
        if source is not None:
            module = part(source)
            value = declared.get(name) or getattr(module, name)
            give_to(package, name, value)
        elif name in modules.split():
            value = part(name)
        elif name.startswith("__"):
            raise AttributeError(f"module {package!r} has no attribute {name!r}", name=name)
        else:
            value = (otherwise and otherwise(name)) or late.absent_name(package, name)
        setattr(owner, name, value)
        return value

    def listing() -> list[str]:
        return sorted({*vars(owner), *" ".join([modules, *sources.values()]).split()})

    return attribute, listing
