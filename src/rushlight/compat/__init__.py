"""Makes `import torch` give rushlight, for programs and libraries that cannot be edited."""

from __future__ import annotations

import importlib
import importlib.util
import sys
from importlib.machinery import ModuleSpec
from types import ModuleType

import rushlight


class _AliasImporter:
    """Answers for torch.x with the module object of rushlight.x, so that nothing loads twice."""

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        root, dot, rest = name.partition(".")
        if root != "torch":
            return None
        own = importlib.util.find_spec(f"rushlight{dot}{rest}")
        if own is None:
            return None
        is_package = own.submodule_search_locations is not None
        return ModuleSpec(name, self, loader_state=own.name, is_package=is_package)  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, placeholder: ModuleType) -> None:
        assert placeholder.__spec__ is not None
        sys.modules[placeholder.__name__] = importlib.import_module(
            placeholder.__spec__.loader_state
        )


def alias_as_torch() -> None:
    """Bind `torch` and `torch.*` to rushlight's modules for the rest of the process."""
    if sys.modules.setdefault("torch", rushlight) is not rushlight:
        raise ImportError("alias_as_torch(): PyTorch is already imported; call this first")
    if any(isinstance(finder, _AliasImporter) for finder in sys.meta_path):
        return
    sys.meta_path.insert(0, _AliasImporter())
    # Programs print these classes, and pickles name them.
    for value in vars(rushlight).values():
        if isinstance(value, type) and value.__module__ == "rushlight":
            value.__module__ = "torch"
