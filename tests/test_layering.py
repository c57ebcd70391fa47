"""Every import goes downward, and every call upward goes through the table of late bindings."""

import ast
import graphlib
import importlib
import re
from pathlib import Path

import pytest

from rushlight._base import late
from tests.processes import printed_by

ROOT = Path(__file__).parents[1]
PACKAGE = ROOT / "src" / "rushlight"
# Each may include those before it. The graph and the call path need each other.
NATIVE_LAYERS = ["base", "cpu", "tensor", "dispatch autograd", "python"]
# Each may import those before it. A module belongs to the longest name that it starts with.
LAYERS = [
    "_core _formulas.flags",
    "_base",
    "_formulas",
    "_dispatch",
    "_ops",
    "autograd",
    "_tensor storage _utils",
    "linalg fft special signal sparse cuda amp random overrides return_types testing",
    "func autograd.forward_ad autograd.functional autograd._gradcheck",
    "library ops profiler autograd.profiler autograd.profiler_legacy autograd.profiler_util",
    "nn",
    "nn.utils distributions",
    """optim serialization hub quasirandom utils distributed multiprocessing nn.parallel accelerator
    backends""",
    "ao quantization _graph",
    "compiler fx export jit onnx",
    "_namespace compat version __main__ __init__",
]


def level(module, layers):
    found = [
        (len(name), number)
        for number, names in enumerate(layers)
        for name in names.split()
        if f"{module}.".startswith(f"{name}.")
    ]
    assert found, f"{module} is in no layer"
    return max(found)[1]


def name_of(path):
    return ".".join(path.relative_to(PACKAGE).with_suffix("").parts).removesuffix(".__init__")


MODULES = {name_of(path): path for path in PACKAGE.rglob("*.py") if "_alias" not in path.parts}


def statements(node):
    """Every node that runs, inside functions too."""
    for child in ast.iter_child_nodes(node):
        if isinstance(child, ast.If) and ast.unparse(child.test) == "TYPE_CHECKING":
            child = ast.Module(child.orelse, [])
        yield child
        yield from statements(child)


def imports_of(path):
    package = path.relative_to(PACKAGE).parts[:-1]
    for node in statements(ast.parse(path.read_bytes())):
        if isinstance(node, ast.Import):
            for alias in node.names:
                if alias.name.partition(".")[0] == "rushlight":
                    yield alias.name.partition(".")[2] or "__init__"
        elif isinstance(node, ast.ImportFrom) and node.level:
            base = [*package[: len(package) - node.level + 1], *filter(None, [node.module])]
            for alias in node.names:
                whole = ".".join([*base, alias.name])
                yield whole if whole in (*MODULES, "_core") else ".".join(base) or "__init__"
        elif isinstance(node, ast.ImportFrom):
            assert not node.module.startswith("rushlight"), f"{path} must import relatively"


IMPORTS = {name: set(imports_of(path)) for name, path in MODULES.items()}


def test_native_layers():
    for path in (ROOT / "csrc").rglob("*.*"):
        own = level(path.relative_to(ROOT / "csrc").parts[0], NATIVE_LAYERS)
        for folder in re.findall(r'#include "(\w+)/', path.read_text()):
            assert level(folder, NATIVE_LAYERS) <= own, (path, folder)


def test_imports_go_downward():
    pairs = [(module, other) for module, others in IMPORTS.items() for other in others]
    assert [pair for pair in pairs if level(pair[1], LAYERS) > level(pair[0], LAYERS)] == []


def test_there_is_no_circle():
    graphlib.TopologicalSorter(IMPORTS).prepare()


def test_late_bindings_exist_and_are_used():
    native = "".join(path.read_text() for path in (ROOT / "csrc").rglob("*.*"))
    assert set(re.findall(r'"rushlight\._\w+\.[a-z]\w*', native)) == {'"rushlight._base.late'}
    used = {
        name
        for names in re.findall(r"Imported (\w+\([^;{]*);", native)
        for name in re.findall(r'\("(\w+)"\)', names)
    }
    for path in MODULES.values():
        used.update(re.findall(r"\blate\.(\w+)", path.read_text()) * (path.name != "late.py"))
    entries = [(module, entry) for module, row in late.BINDINGS.items() for entry in row.split()]
    assert sorted(used - {"imported"}) == sorted(entry.partition("=")[0] for _, entry in entries)
    for module, entry in entries:  # by their text, since the GPU's modules load only beside one
        name = entry.rpartition("=")[2]
        if module.startswith("cuda."):
            assert re.search(rf"(?m)^(def |class )?{name}\b", MODULES[module].read_text()), entry
        else:
            assert hasattr(importlib.import_module(f"rushlight.{module}"), name), entry


PUBLIC_PACKAGES = [n for n, path in MODULES.items() if path.name == "__init__.py" and n[0] != "_"]
PUBLIC_PACKAGES.remove("utils.tensorboard")  # it needs TensorBoard


@pytest.mark.parametrize("package", PUBLIC_PACKAGES)
def test_a_package_is_imported_before_its_parts(package):
    """Otherwise two threads that are the first to use them could each wait for the other."""
    code = f"""
import importlib._bootstrap as machinery, sys
from rushlight._base import late
load, early = machinery._find_and_load, []
def noting(name, *rest):
    parent = name.rpartition(".")[0]
    early.extend([name] * (parent.startswith("rushlight.") and parent not in sys.modules))
    return load(name, *rest)
machinery._find_and_load = noting
late.imported({package!r})
print(early)
"""
    assert printed_by(code) == "[]"
