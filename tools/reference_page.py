"""A MkDocs hook that makes the reference page from the package's signatures and docstrings."""

from __future__ import annotations

import inspect
from collections.abc import Iterator
from operator import attrgetter
from typing import Any

from mkdocs.structure.files import File

import rushlight

NAMESPACES = """Tensor special linalg fft signal.windows sparse autograd autograd.functional cuda nn
nn.Module nn.functional nn.init nn.utils nn.utils.rnn optim optim.lr_scheduler utils.data amp
distributed hub quasirandom optim.swa_utils nn.grad nn.attention.bias nn.utils.prune
distributions distributions.transforms distributions.constraints"""


def signature_of(function: Any) -> str:
    """Without annotations, which the stubs give to editors."""
    try:
        parameters = inspect.signature(function).parameters.values()
    except ValueError:
        return "()"
    return str(inspect.Signature([p.replace(annotation=p.empty) for p in parameters]))


def entries(owner: object) -> Iterator[str]:
    for name in dir(owner):
        value = None if name[0] == "_" else getattr(owner, name, None)
        is_property = inspect.isdatadescriptor(value)
        module = getattr(value, "__module__", None) or "rushlight"
        if (callable(value) or is_property) and module.startswith("rushlight") and value.__doc__:
            heading = name if is_property else name + signature_of(value)
            yield f"- `{heading}`<br>{' '.join(value.__doc__.split())}"


def page() -> str:
    lines = ["# Reference", "", "## rushlight", "", *entries(rushlight)]
    for namespace in NAMESPACES.split():
        lines += ["", f"## {namespace}", "", *entries(attrgetter(namespace)(rushlight))]
    return "\n".join(lines)


def on_files(files: Any, config: Any) -> None:
    files.append(File.generated(config, "reference.md", content=page()))
