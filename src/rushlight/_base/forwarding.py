"""Lets a constructor, whose signature must be PyTorch's, hand its arguments on unlisted."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def forwarded(scope: dict[str, Any], *kept: str, **changed: Any) -> dict[str, Any]:
    """Keywords from locals(), taken before any other local is set, but for those `kept` back."""
    names = [name for name in scope if name not in ("self", *kept) and not name.startswith("__")]
    return {name: scope[name] for name in names} | changed
