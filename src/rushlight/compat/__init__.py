"""Makes `import torch` give rushlight, for programs and libraries that cannot be edited."""

from __future__ import annotations

import os
import sys
from importlib import import_module
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader

from .._base import late, stored_names
from ._version import AS_PYTORCH, TorchVersion

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import CodeType, ModuleType
    from typing import Any

# It holds a `torch` that switches the alias on, and the package metadata. That is in the egg-info
# form, because a dist-info folder inside a package is left out of its wheel.
_FOLDER = os.path.join(os.path.dirname(__file__), "_alias")
_STORED = {row[0] for row in stored_names.BOTH_WAYS + stored_names.PYTORCH_ALONE}
_STORED_PACKAGES = {m.rsplit(".", n + 1)[0] for m in _STORED for n in range(m.count("."))}


def _rename(module: ModuleType, name: str) -> None:
    """Programs print and compare these names, and plain pickles find their classes by them."""
    own = name.partition(".")[2]
    sys.modules.setdefault(alias := "torch" + name.removeprefix("rushlight"), module)
    if own in _STORED:
        stored_names.answer_from_table(module)
    if own in _STORED_PACKAGES:
        vars(module).setdefault("__path__", [])
    if not stored_names.is_private(name):  # the module that publishes its classes comes later
        module.__name__ = alias
        for value in list(vars(module).values()):
            stored_names.respell(name, value)


class _RenamingLoader(SourceFileLoader):
    def exec_module(self, module: ModuleType) -> None:
        super().exec_module(module)
        _rename(module, self.name)


class _AliasImporter:
    """Answers for torch.x with the module object of rushlight.x, so that nothing loads twice."""

    def find_spec(self, name: str, path: Any = None, target: object = None) -> ModuleSpec | None:
        root, dot, rest = name.partition(".")
        if root not in ("rushlight", "torch"):
            return None
        own = PathFinder.find_spec(f"rushlight{dot}{rest}", path)
        if root == "rushlight":
            if own and type(own.loader) is SourceFileLoader:
                own.loader = _RenamingLoader(name, own.loader.path)
            return own
        if own is None or own.loader is None:
            return late.spec_of_stand_in(name)
        spec = ModuleSpec(name, self, origin=own.origin, loader_state=own.name)  # type: ignore[arg-type]
        spec.submodule_search_locations = own.submodule_search_locations
        return spec

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, placeholder: ModuleType) -> None:
        assert placeholder.__spec__ is not None
        module = sys.modules[placeholder.__name__] = import_module(
            placeholder.__spec__.loader_state
        )
        # A thread that waited for this import is handed the placeholder.
        vars(placeholder)["__getattr__"] = lambda name: getattr(module, name)

    def get_code(self, name: str) -> CodeType | None:
        """For `python -m torch.x`."""
        spec = self.find_spec(name, sys.modules[name.rpartition(".")[0]].__path__)
        assert spec is not None and spec.origin is not None
        return SourceFileLoader(name, spec.origin).get_code(name)


def alias_in_this_process() -> None:
    """Bind `torch` and `torch.*` to rushlight. The installed stand-in calls this."""
    rushlight = sys.modules["rushlight"]
    if sys.modules.setdefault("torch", rushlight) is not rushlight:
        raise ImportError(
            "alias_as_torch(): PyTorch is already imported; restart, and call this first"
        )
    if any(isinstance(finder, _AliasImporter) for finder in sys.meta_path):
        return
    sys.meta_path.insert(0, _AliasImporter())
    vars(rushlight).update(__name__="torch", __version__=AS_PYTORCH, torch=rushlight)
    for name, module in list(sys.modules.items()):
        if name.partition(".")[0] == "rushlight":
            _rename(module, name)


def alias_as_torch() -> None:
    """Bind `torch` and `torch.*` to rushlight, in this process and in those that it starts."""
    alias_in_this_process()
    if _FOLDER not in sys.path:
        sys.path.insert(not sys.flags.safe_path, _FOLDER)
    inherited = os.environ.get("PYTHONPATH", "").split(os.pathsep)
    os.environ["PYTHONPATH"] = os.pathsep.join(dict.fromkeys(filter(None, [_FOLDER, *inherited])))


stored_names.give_to(__name__, "TorchVersion", TorchVersion)
