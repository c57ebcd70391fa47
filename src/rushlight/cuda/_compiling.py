"""Assembles a kernel's source, and compiles it once for each machine."""

from __future__ import annotations

import contextlib
import hashlib
import os
import re
import tempfile
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from .. import _core
from .._base.release import __version__
from .._formulas import flags
from . import _fused
from ._devices import driver, get_device_capability

_PACKAGE = Path(__file__).parents[1]
_INCLUDE = re.compile(r'(?m)^(?:#include (?:"(.+)"|<.+>)|#pragma once)\n')
_ENTRY = """
namespace rl::gpu {{
{formula}
using Given = {arguments};
extern "C" __global__ void __launch_bounds__(kThreads)
{name}(const __grid_constant__ Given given) {{
  {call};
}}
}}
"""


class Kernel(NamedTuple):
    header: str  # in kernels/
    call: str  # in which `given` is the argument, and `Formula` is the class of `formula`
    arguments: str
    formula: str = ""

    @property
    def name(self) -> str:
        """What profilers show."""
        function, formula = re.split("[<(]", self.call)[0], self.formula.partition(":")[0]
        return re.sub(r"\W", "_", f"rushlight_{function}_{formula}")


@cache
def _expanded(header: str) -> str:
    """With our includes in place. Those of the headers that the CPU shares are left out."""

    def contents(match: re.Match[str]) -> str:
        name = match[1] or ""
        if name.endswith(".h"):
            return _INCLUDE.sub("", (_PACKAGE / "_include" / name).read_text("utf-8"))
        return _expanded(name) if name else ""

    return _INCLUDE.sub(contents, (_PACKAGE / "cuda" / "kernels" / header).read_text("utf-8"))


@cache
def formulas() -> Any:
    from .._formulas.translator import Library

    return Library(_PACKAGE / "_ops", vars(flags))


def source_of(kernel: Kernel) -> str:
    from .._formulas.translator import definitions

    text = ""
    if kernel.formula.startswith(_fused.PREFIX):
        text = _fused.definition(kernel.formula, formulas())
    elif kernel.formula:
        formula = formulas().translated(formulas().formulas[kernel.formula])
        text = f"{definitions([formula])}using Formula = {formula.identifier}_kernel;"
    fields = kernel._asdict() | {"formula": text, "name": kernel.name}
    return _expanded(kernel.header) + _ENTRY.format_map(fields)


def _cache_folder() -> Path:
    if chosen := os.environ.get("RUSHLIGHT_CACHE"):
        return Path(chosen)
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "rushlight")


def _binary(kernel: Kernel) -> bytes:
    major, minor = get_device_capability()
    capability = 10 * major + minor
    # The formulas' hash stands for their source, which takes longer to read than a kernel to load.
    identity = (__version__, _core.FORMULA_HASH, _expanded(kernel.header), kernel, capability)
    path = _cache_folder() / f"{hashlib.sha256(repr(identity).encode()).hexdigest()}.cubin"
    with contextlib.suppress(OSError):
        stored = path.read_bytes()
        if hashlib.sha256(stored[32:]).digest() == stored[:32]:  # the driver would trust anything
            return stored[32:]
    binary = driver().compile_kernel(source_of(kernel), capability)
    with contextlib.suppress(OSError):  # a cache that cannot be written costs only time
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile(dir=path.parent, delete=False) as draft:
            draft.write(hashlib.sha256(binary).digest() + binary)
        os.replace(draft.name, path)
    return binary


@cache
def loaded(kernel: Kernel, device: object) -> Any:
    """`device` must be the current one."""
    return driver().load_kernel(_binary(kernel), kernel.name)
