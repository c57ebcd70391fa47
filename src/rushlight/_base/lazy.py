"""Names of a package that are imported when they are first asked for."""

from __future__ import annotations

import os
import sys

from . import late
from .stored_names import give_to, respell

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Mapping
    from typing import Any


def on_first_use(
    package: str,
    sources: Mapping[str, str] = {},
    declared: Mapping[str, Any] = {},
    otherwise: Callable[[str], Any] | None = None,
) -> tuple[Callable[[str], Any], Callable[[], list[str]]]:
    """A package's __getattr__ and __dir__, for the modules in its folder and names in `sources`.

    A source of "*" gives all its classes. Importing a source may put a name in `declared`, which
    then counts. Any other name is left to `otherwise`, and then to the stand-ins.
    """
    owner = sys.modules[package]
    folders = vars(owner).get("__path__", [])[:1]

    def part(name: str) -> Any:
        return late.imported(f"{package}.{name}".partition(".")[2])

    def parts() -> list[str]:
        return [
            entry.removesuffix(".py")
            for folder in folders
            for entry in os.listdir(folder)
            if entry.endswith(".py") or os.path.exists(f"{folder}/{entry}/__init__.py")
        ]

    def classes() -> dict[str, type]:
        wholes = [vars(part(source)) for source, names in sources.items() if names == "*"]
        return {key: x for whole in wholes for key, x in whole.items() if isinstance(x, type)}

    def attribute(name: str) -> Any:
        source = next((key for key, names in sources.items() if name in names.split()), None)
        if source is not None:
            module = part(source)
            value = declared.get(name) or getattr(module, name)
            give_to(package, name, value)
            respell(package, value)
        elif name == "__all__" and classes():
            known = vars(owner) | classes()
            value = [key for key, x in known.items() if isinstance(x, type)]
        elif name.startswith("__") and name not in ("__config__", "__future__"):
            raise AttributeError(f"module {package!r} has no attribute {name!r}", name=name)
        elif name in parts():
            try:
                value = part(name)
            except ModuleNotFoundError as error:  # which hasattr() and getmembers() would pass on
                raise AttributeError(f"{package}.{name} cannot be used: {error}") from error
        else:
            value = (name[:1] != "_" and classes().get(name)) or (otherwise and otherwise(name))
            value = value or late.absent_name(package, name)
        setattr(owner, name, value)
        return value

    def listing() -> list[str]:
        public = [name for name in parts() if name[0] != "_"]
        return sorted(
            {*vars(owner), *public, *classes(), *" ".join(sources.values()).split()} - {"*"}
        )

    return attribute, listing
