"""PyTorch's checkpoint files. docs/files.md describes the format, and what `load` trusts."""

from typing import Any

from .. import nn
from .._base.stored_names import publish
from ._globals import add_safe_globals, clear_safe_globals, get_safe_globals, safe_globals
from ._load import _load_from_bytes, from_file, load
from ._reader import default_restore_location
from ._save import save

MAP_LOCATION = Any  # for annotations

__all__ = [
    "add_safe_globals",
    "clear_safe_globals",
    "default_restore_location",
    "from_file",
    "get_safe_globals",
    "load",
    "safe_globals",
    "save",
]
publish(globals(), __all__)
