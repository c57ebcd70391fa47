"""Writes docs/coverage.md, by comparing with PyTorch: python -m tools.write_coverage"""

from __future__ import annotations

import importlib
import inspect
import textwrap
from collections import defaultdict
from operator import attrgetter
from pathlib import Path
from typing import Any

import rushlight
from rushlight._namespace.absent import reason_for

PAGE = Path(__file__).parents[1] / "docs" / "coverage.md"
NAMESPACES = """torch Tensor special linalg fft signal.windows autograd autograd.functional nn
nn.functional nn.init nn.utils nn.utils.rnn optim optim.lr_scheduler utils.data"""
INTRODUCTION = """# Coverage

Which of the functions and methods that PyTorch 2.13 documents are in rushlight. `make stubs` writes
this page. A name that is out of scope raises an `AttributeError` that says so.
"""


def find(library: Any, namespace: str) -> Any:
    return library if namespace == "torch" else attrgetter(namespace)(library)


def documented(namespace: str) -> list[str]:
    owner = find(importlib.import_module("torch"), namespace)
    values = {name: getattr(owner, name) for name in dir(owner) if name[0] != "_"}
    return [
        name
        for name, value in values.items()
        if (callable(value) or namespace == "Tensor")
        and not (namespace == "torch" and inspect.isclass(value))
        and (getattr(value, "__module__", None) or "torch").startswith("torch")
        and value.__doc__
    ]


def listed(title: str, names: list[str]) -> str:
    text = f"- **{title}:** " + ", ".join(f"`{name}`" for name in names)
    return textwrap.fill(text, 100, subsequent_indent="  ")


def generate() -> dict[Path, str]:
    rows = ["| Namespace | Present | Out of scope | Missing |", "|---|--:|--:|--:|"]
    excluded, gaps = defaultdict(list), []
    for namespace in NAMESPACES.split():
        names = documented(namespace)
        absent = [name for name in names if not hasattr(find(rushlight, namespace), name)]
        missing = [name for name in absent if not reason_for(name)]
        for name in absent:
            if reason := reason_for(name):
                excluded[reason].append(f"{namespace}.{name}")
        counts = (len(names) - len(absent), len(absent) - len(missing), len(missing))
        rows.append(f"| `{namespace}` | " + " | ".join(map(str, counts)) + " |")
        gaps += [listed(namespace, missing)] if missing else []
    scope = [listed(reason.capitalize(), names) for reason, names in sorted(excluded.items())]
    parts = [INTRODUCTION, *rows, "\n## Missing\n", *gaps, "\n## Out of scope\n", *scope]
    return {PAGE: "\n".join(parts) + "\n"}


if __name__ == "__main__":
    for path, contents in generate().items():
        path.write_text(contents, encoding="utf-8")
