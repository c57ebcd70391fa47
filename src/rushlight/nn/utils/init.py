"""Building a module without filling its weights."""

from __future__ import annotations

from typing import Any


def skip_init(module_cls: type, *args: Any, device: Any = "cpu", **kwargs: Any) -> Any:
    """`module_cls(...)` with uninitialised tensors. The class must take `device`."""
    return module_cls(*args, device="meta", **kwargs).to_empty(device=device)
