"""What `python -m rushlight show FILE` prints."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from .._core import Tensor
from ._load import read_checkpoint
from ._unpickling import Restricted


class _Opaque(dict[Any, Any]):
    """Stands in for whatever the file would have built with code of its own."""

    def __new__(cls, *args: Any) -> _Opaque:
        return super().__new__(cls)

    def __init__(self, *args: Any) -> None:
        self.update(enumerate(args))

    def __setstate__(self, state: Any) -> None:
        self.update(state if isinstance(state, dict) else {"state": state})

    def append(self, item: Any) -> None:
        self[len(self)] = item


class _Lister(Restricted):
    def find_unknown(self, module: str, name: str) -> Any:
        return type(f"{module}.{name}", (_Opaque,), {})

    def is_added(self, value: object) -> bool:
        return isinstance(value, type) and issubclass(value, _Opaque)


def _leaves(value: Any, path: str, seen: set[int]) -> Iterator[tuple[str, Any]]:
    """Tensors, and the other values, by their dotted keys. A list of plain values is one value."""
    is_list = isinstance(value, (list, tuple))
    if is_list and any(isinstance(item, (Tensor, dict, list, tuple)) for item in value):
        items: Any = enumerate(value)
    elif isinstance(value, dict) and value:
        items = value.items()
    else:
        yield path, value
        return
    if id(value) not in seen:
        seen.add(id(value))
        for key, item in items:
            yield from _leaves(item, f"{path}.{key}" if path else str(key), seen)


def _in_units(nbytes: float) -> str:
    for unit in ("B", "kB", "MB", "GB"):
        if nbytes < 1000 or unit == "GB":
            break
        nbytes /= 1000
    return f"{nbytes:.{int(unit != 'B')}f} {unit}"


def listing(path: str) -> str:
    """A line for each value in a checkpoint. It reads no tensor's data, and runs no code."""
    contents = read_checkpoint(path, lambda source: _Lister(source, encoding="latin1"), "meta")
    leaves = [(repr(key)[1:-1] or "-", value) for key, value in _leaves(contents, "", set())]
    tensors = [value for _, value in leaves if isinstance(value, Tensor)]
    width = max((len(key) for key, _ in leaves), default=0)
    lines = []
    for key, value in leaves:
        if isinstance(value, Tensor):
            text = f"{list(value.shape)!s:20} {value.dtype.name:10} {_in_units(value.nbytes):>9}"
        else:
            text = repr(type(value).__name__) if isinstance(value, _Opaque) else f"{value!r:.60}"
        lines.append(f"{key:{width}}  {text}")
    stored = sum(storage.nbytes() for storage in {tensor.untyped_storage() for tensor in tensors})
    elements = sum(tensor.numel() for tensor in tensors)
    return "\n".join(
        [*lines, f"{len(tensors)} tensors, {elements:,} elements, {_in_units(stored)}"]
    )
