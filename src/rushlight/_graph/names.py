"""Identifiers for generated code."""

from __future__ import annotations

import builtins
import keyword
import re

_RESERVED = {*keyword.kwlist, *vars(builtins), "self", "torch", "operator", "math"}


def is_identifier(text: str) -> bool:
    """Whether code can spell the text. Python would normalise a name that is not ASCII."""
    return text.isascii() and text.isidentifier() and not keyword.iskeyword(text)


class Names:
    """Makes any text an identifier that differs from all before it."""

    def __init__(self) -> None:
        self.taken: set[str] = set()
        self.counts: dict[str, int] = {}

    def fresh(self, text: str) -> str:
        name = text if is_identifier(text) else re.sub(r"[^0-9a-zA-Z_]+", "_", text) or "_unnamed"
        name = base = "_" * name[0].isdigit() + name
        if name in self.taken or name in _RESERVED:
            base = re.sub(r"(?<=.)_\d+$", "", name)
        while name in self.taken or name in _RESERVED:
            self.counts[base] = self.counts.get(base, 0) + 1
            name = f"{base}_{self.counts[base]}"
        self.taken.add(name)
        return name
