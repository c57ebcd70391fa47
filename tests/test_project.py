"""The layers import downward only, and generated files are up to date."""

import ast
import inspect
import re
from pathlib import Path

import pytest

import rushlight
from tools import write_coverage, write_stubs

ROOT = Path(__file__).parents[1]
PACKAGE = ROOT / "src" / "rushlight"
# Each may include those before it. The graph and the call path need each other.
NATIVE_LAYERS = [{"base"}, {"cpu"}, {"tensor"}, {"dispatch", "autograd"}, {"python"}]
# Each may import, as it loads, those before it. Any module that is not named is in the first.
LAYERS = [
    set(),
    {"ops", "autograd", "_construct", "_functions"},
    {"_indexing", "_tensor", "_typed", "_writes", "storage", "_utils"},
    {"linalg", "fft", "special", "signal", "_removed", "return_types", "testing", "overrides"},
    {
        "serialization",
        "cuda",
        "nn",
        "optim",
        "utils",
        "amp",
        "distributed",
        "multiprocessing",
        "accelerator",
        "backends",
    },
    {"compat", "_info", "__main__", "__init__"},
]


def level(name, layers):
    return next((i for i, names in enumerate(layers) if name in names), 0)


def test_native_layers():
    for path in (ROOT / "csrc").rglob("*.*"):
        own = level(path.relative_to(ROOT / "csrc").parts[0], NATIVE_LAYERS)
        for folder in re.findall(r'#include "(\w+)/', path.read_text()):
            assert level(folder, NATIVE_LAYERS) <= own, (path, folder)


def test_python_layers():
    for path in PACKAGE.rglob("*.py"):
        parts = path.relative_to(PACKAGE).with_suffix("").parts
        for node in ast.parse(path.read_bytes()).body:
            if isinstance(node, ast.ImportFrom) and node.level == len(parts):
                names = [node.module] if node.module else [alias.name for alias in node.names]
                for name in names:
                    assert level(name.split(".")[0], LAYERS) <= level(parts[0], LAYERS), (
                        path,
                        name,
                    )


def test_pytorch_is_never_imported():
    for path in PACKAGE.rglob("*.py"):
        assert not re.search(r"(?m)^\s*(import|from) torch\b", path.read_text()), path


@pytest.mark.parametrize("tool", [write_stubs, write_coverage], ids=["stubs", "coverage"])
def test_generated_files_are_fresh(tool):
    stale = [path.name for path, text in tool.generate().items() if path.read_text() != text]
    assert not stale, "run `make stubs`"


@pytest.mark.parametrize("name", ["rushlight", "Tensor", "special", "linalg", "fft", "distributed"])
def test_public_functions_have_docstrings(name):
    owner = getattr(rushlight, name, rushlight)
    public = {key: getattr(owner, key, None) for key in dir(owner) if key[0] != "_"}
    functions = {k: v for k, v in public.items() if callable(v) and not inspect.isclass(v)}
    assert functions and not [key for key, value in functions.items() if not value.__doc__]


@pytest.mark.parametrize(
    "page", [ROOT / "README.md", *(ROOT / "docs").glob("*.md")], ids=lambda p: p.name
)
def test_the_manuals_examples_run_and_its_links_lead_somewhere(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text, names = page.read_text(), {}
    for example in re.findall(r"(?s)```python\n(.*?)```", text):
        exec(example, names)
    for target in re.findall(r"\]\(([\w./-]+)[)#]", text):
        assert (page.parent / target).exists(), target
