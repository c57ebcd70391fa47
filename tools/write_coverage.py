"""Writes docs/coverage.md, by comparing with PyTorch: python -m tools.write_coverage"""

from __future__ import annotations

import importlib
import inspect
import pkgutil
import textwrap
from collections import defaultdict
from operator import attrgetter
from pathlib import Path
from typing import Any

import rushlight
from rushlight._base.stored_names import BOTH_WAYS, PYTORCH_ALONE
from rushlight._namespace.absent import INERT, reason_for
from rushlight.compat._answers import ELSEWHERE
from rushlight.compat._stand_ins import spec_of

PAGE = Path(__file__).parents[1] / "docs" / "coverage.md"
NAMESPACES = """torch Tensor special linalg fft signal.windows sparse autograd autograd.functional
nn nn.functional nn.init nn.utils nn.utils.rnn optim optim.lr_scheduler utils.data"""
INTRODUCTION = """# Coverage

Which of the functions and methods that PyTorch 2.13 documents are in rushlight. `make stubs` writes
this page. A name that is out of scope raises an `AttributeError` that says so, and what to use.
"""
PACKAGES = "torch autograd backends cuda distributed nn nn.utils optim utils"
MODULES_INTRODUCTION = """
## Modules

The public modules directly under each of these packages. A stand-in can be imported, but it only
answers questions; what else it has raises `NotImplementedError`.

| Package | Present | Stand-ins | Absent |
|---|--:|--:|--:|"""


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


def state_of(module: str) -> str:
    path = Path(rushlight.__file__).parent.joinpath(*module.split("."))
    stored = {row[0] for row in BOTH_WAYS + PYTORCH_ALONE}  # ours, under another module's name
    if path.with_suffix(".py").exists() or (path / "__init__.py").exists():
        return "Present"
    if module in stored or module in ELSEWHERE:
        return "Present"
    return "Stand-ins" if spec_of(f"torch.{module}") else "Absent"


def module_lines() -> list[str]:
    rows, by_state = [MODULES_INTRODUCTION], defaultdict(list)
    for package in PACKAGES.split():
        prefix = "" if package == "torch" else f"{package}."
        folders = importlib.import_module(f"torch.{prefix}".rstrip(".")).__path__
        names = [prefix + m.name for m in pkgutil.iter_modules(folders) if m.name[0] != "_"]
        states = [state_of(name) for name in names]
        for name, state in zip(names, states):
            by_state[state].append(name)
        counts = (states.count(state) for state in ("Present", "Stand-ins", "Absent"))
        rows.append(f"| `{package}` | " + " | ".join(map(str, counts)) + " |")
    return [*rows, "", *(listed(state, by_state[state]) for state in ("Stand-ins", "Absent"))]


def generate() -> dict[Path, str]:
    rows = ["| Namespace | Present | Out of scope | Missing |", "|---|--:|--:|--:|"]
    excluded, gaps = defaultdict(list), []
    for namespace in NAMESPACES.split():
        names = documented(namespace)
        inert = INERT.get(namespace.removeprefix("torch"), "").split()
        absent = [n for n in names if n in inert or not hasattr(find(rushlight, namespace), n)]
        missing = [name for name in absent if not reason_for(name)]
        for name in absent:
            if reason := reason_for(name):
                excluded[reason].append(f"{namespace}.{name}")
        counts = (len(names) - len(absent), len(absent) - len(missing), len(missing))
        rows.append(f"| `{namespace}` | " + " | ".join(map(str, counts)) + " |")
        gaps += [listed(namespace, missing)] if missing else []
    scope = [listed(reason.capitalize(), names) for reason, names in sorted(excluded.items())]
    parts = [
        INTRODUCTION,
        *rows,
        *module_lines(),
        "\n## Missing\n",
        *gaps,
        "\n## Out of scope\n",
        *scope,
    ]
    return {PAGE: "\n".join(parts) + "\n"}


if __name__ == "__main__":
    for path, contents in generate().items():
        path.write_text(contents, encoding="utf-8")
