"""Turns operator declarations into C++ kernels, without importing the package."""

import importlib.util
import sys
from pathlib import Path
from types import ModuleType

PACKAGE = Path(__file__).resolve().parents[1] / "src" / "rushlight"


def load_standalone(name: str) -> ModuleType:
    """A module of rushlight/_formulas, which imports nothing else from the package."""
    spec = importlib.util.spec_from_file_location(
        f"codegen.{name}", PACKAGE / f"_formulas/{name}.py"
    )
    assert spec is not None and spec.loader is not None
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


flags = load_standalone("flags")


def write_if_changed(path: Path, text: str) -> None:
    """Leaves an unchanged file's time alone, so that it is not compiled again."""
    if not path.exists() or path.read_text(encoding="utf-8") != text:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8")
