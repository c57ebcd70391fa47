"""The wheel of the stand-in: a distribution named `torch`, whose import switches the alias on."""

from __future__ import annotations

import base64
import hashlib
import zipfile
from pathlib import Path

from ._version import AS_PYTORCH

REQUIREMENT = f"torch=={AS_PYTORCH}"
WHEEL_NAME = f"torch-{AS_PYTORCH}-py3-none-any.whl"
# PyTorch brings this, so libraries use it without asking. rushlight itself is not required by name,
# or an installer could look for it on an index and take another's package.
BRINGS = ["jinja2"]

_PACKAGE = Path(__file__).parents[1]
_MODULE = '''"""Stands in for PyTorch. `python -m rushlight install-as-torch --undo` removes it."""

import sys

import rushlight.compat


def __getattr__(name):  # for a thread that waited for this import
    return getattr(rushlight, name)


del sys.modules[__name__]
rushlight.compat.alias_in_this_process()
'''
_DESCRIPTION = {
    "METADATA": f"Metadata-Version: 2.1\nName: torch\nVersion: {AS_PYTORCH}\n"
    "Summary: Makes `import torch` give rushlight. It holds no part of PyTorch.\n"
    "Requires-Python: >=3.11\n" + "".join(f"Requires-Dist: {name}\n" for name in BRINGS),
    "WHEEL": "Wheel-Version: 1.0\nGenerator: rushlight\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
    "entry_points.txt": "[console_scripts]\ntorchrun = torch.distributed.run:main\n",
    "top_level.txt": "torch\n",
}


def _stubs() -> dict[str, str]:
    """Editors do not run the alias, so each public module has a stub that leads to ours."""
    stubs = {}
    for path in sorted(_PACKAGE.rglob("*.py")):
        relative = path.relative_to(_PACKAGE)
        parts = [part for part in relative.with_suffix("").parts if part != "__init__"]
        if not any(part.startswith("_") for part in parts):
            module = ".".join(["rushlight", *parts])
            stubs[f"torch/{relative.as_posix()}i"] = f"from {module} import *\n"
    stubs["torch/__init__.pyi"] += "\n__version__: str\n"
    return stubs


def _record(name: str, contents: bytes) -> str:
    digest = base64.urlsafe_b64encode(hashlib.sha256(contents).digest()).rstrip(b"=").decode()
    return f"{name},sha256={digest},{len(contents)}\n"


def write_wheel(folder: Path) -> Path:
    """The same bytes each time, since a lock file holds their hash."""
    about = f"torch-{AS_PYTORCH}.dist-info"
    files = {"torch/__init__.py": _MODULE, "torch/py.typed": "", **_stubs()}
    files |= {f"{about}/{name}": text for name, text in _DESCRIPTION.items()}
    records = "".join(_record(name, text.encode()) for name, text in files.items())
    files[f"{about}/RECORD"] = f"{records}{about}/RECORD,,\n"
    folder.mkdir(parents=True, exist_ok=True)
    with zipfile.ZipFile(folder / WHEEL_NAME, "w") as wheel:
        for name, text in files.items():
            entry = zipfile.ZipInfo(name)
            entry.external_attr = 0o100644 << 16
            wheel.writestr(entry, text)
    return folder / WHEEL_NAME
