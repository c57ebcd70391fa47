"""Every operator that has been declared. A module that loads later adds its own."""

from __future__ import annotations

from .._core import Op

# By key: a function's path, such as "linalg.cross"; "Tensor.view" for one that is only a member;
# and "_convert" for an internal one, after its body.
OPERATORS: dict[str, Op] = {}
# Public functions, by module; "" is the top level.
EXPORTS: dict[str, dict[str, Op]] = {}
RESULT_FIELDS: dict[str, tuple[str, ...]] = {}


def register(key: str, op: Op) -> None:
    """A body may be declared again, as when an import that was interrupted is repeated."""
    known, body = OPERATORS.setdefault(key, op).declaration.body, op.declaration.body
    if known is not body and (known.__module__, known.__name__) != (body.__module__, body.__name__):
        raise ValueError(f"there is already an operator named {key!r}, in {known.__module__}")
    OPERATORS[key] = op
