"""Generated files are up to date, and the manual is true."""

import inspect
import re
from pathlib import Path

import pytest

import rushlight
from tools import write_coverage, write_stubs

ROOT = Path(__file__).parents[1]
PACKAGE = ROOT / "src" / "rushlight"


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
