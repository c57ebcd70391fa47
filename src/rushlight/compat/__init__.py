"""Makes `import torch` give rushlight, for programs and libraries that cannot be edited."""

from __future__ import annotations

import importlib
import importlib.util
import os
import sys
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from types import ModuleType

from .._base import stored_names
from ._version import AS_PYTORCH, TorchVersion

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

# It holds a `torch` that switches the alias on, and the package metadata. That is in the egg-info
# form, because a dist-info folder inside a package is left out of its wheel.
_FOLDER = os.path.join(os.path.dirname(__file__), "_alias")


def _rename_classes(module: ModuleType) -> None:
    """Programs print these classes, and plain pickles name them by their modules."""
    sys.modules.setdefault("torch" + module.__name__.removeprefix("rushlight"), module)
    own = module.__name__.partition(".")[2]
    for stored, _, _ in stored_names.BOTH_WAYS + stored_names.PYTORCH_ALONE:
        if stored == own:
            stored_names.answer_from_table(module)
        elif stored.startswith(f"{own}."):  # PyTorch has a package here
            vars(module).setdefault("__path__", [])
    if stored_names.is_private(
        module.__name__
    ):  # the module that publishes its classes comes later
        return
    for value in list(vars(module).values()):
        if isinstance(value, type) and value.__module__ == module.__name__:
            value.__module__ = stored_names.as_written(module.__name__, value.__name__)[0]


class _RenamingLoader(SourceFileLoader):
    def exec_module(self, module: ModuleType) -> None:
        super().exec_module(module)
        _rename_classes(module)


class _AliasImporter:
    """Answers for torch.x with the module object of rushlight.x, so that nothing loads twice."""

    def find_spec(self, name: str, path: Any = None, target: object = None) -> ModuleSpec | None:
        root, dot, rest = name.partition(".")
        if root == "rushlight":
            spec = PathFinder.find_spec(name, path)
            if spec and type(spec.loader) is SourceFileLoader:
                spec.loader = _RenamingLoader(name, spec.loader.path)
            return spec
        if root != "torch":
            return None
        parent = f"rushlight{dot}{rest}".rpartition(".")[0]
        own = importlib.util.find_spec(f"rushlight{dot}{rest}") if parent in sys.modules else None
        if own is None:
            from ._stand_ins import spec_of

            return spec_of(name)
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
    """Bind `torch` and `torch.*` to rushlight, in this process and in those that it starts."""
    rushlight = sys.modules["rushlight"]
    if sys.modules.setdefault("torch", rushlight) is not rushlight:
        raise ImportError(
            "alias_as_torch(): PyTorch is already imported; restart, and call this first"
        )
    if any(isinstance(finder, _AliasImporter) for finder in sys.meta_path):
        return
    sys.meta_path.insert(0, _AliasImporter())
    vars(rushlight).update(__version__=AS_PYTORCH, torch=rushlight)
    for name, module in list(sys.modules.items()):
        if name.partition(".")[0] == "rushlight":
            _rename_classes(module)
    if _FOLDER not in sys.path:
        sys.path.insert(not sys.flags.safe_path, _FOLDER)
    inherited = os.environ.get("PYTHONPATH", "").split(os.pathsep)
    os.environ["PYTHONPATH"] = os.pathsep.join(dict.fromkeys(filter(None, [_FOLDER, *inherited])))


stored_names.give_to(__name__, "TorchVersion", TorchVersion)
