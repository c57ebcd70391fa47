"""One setting for all dims, or one for each."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any


def _ntuple(n: int, name: str = "parse") -> Callable[[Any], tuple[Any, ...]]:
    return lambda value: tuple(value) if isinstance(value, Iterable) else (value,) * n


_single, _pair, _triple, _quadruple = map(_ntuple, (1, 2, 3, 4))


def consume_prefix_in_state_dict_if_present(state_dict: dict[str, Any], prefix: str) -> None:
    """Take `prefix`, such as a wrapper's "module.", off the keys that have it."""
    for table in (state_dict, metadata := getattr(state_dict, "_metadata", {})):
        # The metadata's keys are the modules' paths, so the wrapped model's own has no dot.
        ending = "." if table is metadata else ""
        for key in [key for key in table if (key + ending).startswith(prefix)]:
            table[key[len(prefix) :]] = table.pop(key)
