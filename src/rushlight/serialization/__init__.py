"""PyTorch's checkpoint files. docs/files.md describes the format, and what `load` trusts."""

from ._globals import add_safe_globals, clear_safe_globals, get_safe_globals, safe_globals
from ._load import from_file, load
from ._save import save

__all__ = [
    "add_safe_globals",
    "clear_safe_globals",
    "from_file",
    "get_safe_globals",
    "load",
    "safe_globals",
    "save",
]
