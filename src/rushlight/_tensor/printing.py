"""The printed form of a tensor."""

from __future__ import annotations

import math
from types import SimpleNamespace

from .. import _core
from .._base import dtypes, late
from .._base.devices import CPU
from .._base.layouts import strided
from .._core import Tensor
from .._dispatch.layers import Stacked, nested

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Iterator
    from typing import Any

_PROFILES: dict[str, dict[str, Any]] = {
    "default": {"precision": 4, "threshold": 1000, "edgeitems": 3, "linewidth": 80},
    "short": {"precision": 2, "threshold": 1000, "edgeitems": 2, "linewidth": 80},
    "full": {"precision": 4, "threshold": math.inf, "edgeitems": 3, "linewidth": 80},
}
PRINT_OPTS = SimpleNamespace(**_PROFILES["default"], sci_mode=None)
_options = vars(PRINT_OPTS)


def set_printoptions(
    precision: int | None = None,
    threshold: float | None = None,
    edgeitems: int | None = None,
    linewidth: int | None = None,
    profile: str | None = None,
    sci_mode: bool | None = None,
) -> None:
    """Choose how tensors print. `profile` is "default", "short" or "full"; the rest override it."""
    if profile is not None and profile not in _PROFILES:
        raise ValueError(
            f"set_printoptions(): the profile {profile!r} is not one of {list(_PROFILES)}"
        )
    given = {
        "precision": precision,
        "threshold": threshold,
        "edgeitems": edgeitems,
        "linewidth": linewidth,
    }
    _options.update(_PROFILES[profile] if profile else {}, sci_mode=sci_mode)
    _options.update({name: value for name, value in given.items() if value is not None})


class _Column:
    """One style and width for all the real numbers shown."""

    def __init__(self, numbers: list[Any], is_float: bool) -> None:
        self.spec, self.is_whole = "", False
        if is_float:
            numbers = [number for number in numbers if number != 0 and math.isfinite(number)]
            self.choose_float_style(numbers)
        self.width = max([len(self.text(number)) for number in numbers], default=1)

    def choose_float_style(self, numbers: list[float]) -> None:
        magnitudes = [abs(number) for number in numbers] or [1.0]
        low, high = min(magnitudes), max(magnitudes)
        is_scientific = _options["sci_mode"]
        if is_scientific is None:
            is_scientific = high / low > 1000 or high > 1e8 or low < 1e-4
        if is_scientific and numbers:
            self.spec = f".{_options['precision']}e"
        else:
            self.is_whole = all(number == math.floor(number) for number in numbers)
            self.spec = ".0f" if self.is_whole else f".{_options['precision']}f"

    def text(self, number: Any) -> str:
        return format(number, self.spec) + ("." if self.is_whole and math.isfinite(number) else "")

    def padded(self, number: Any) -> str:
        return self.text(number).rjust(self.width)


def _shown(tensor: Tensor, edge: int | None) -> Any:
    """The elements as nested lists, with an ellipsis where the middle of a dim is left out."""
    if edge is None or tensor.ndim == 0 or max(tensor.shape) <= 2 * edge:
        return tensor.tolist()
    size = len(tensor)
    indices = [*range(edge), ..., *range(size - edge, size)] if size > 2 * edge else range(size)
    return [... if index is ... else _shown(tensor[index], edge) for index in indices]


def _leaves(shown: Any) -> Iterator[Any]:
    if isinstance(shown, list):
        for item in shown:
            yield from _leaves(item)
    elif shown is not ...:
        yield shown


class _Body:
    """The brackets and numbers."""

    def __init__(self, tensor: Tensor) -> None:
        self.shown = _shown(
            tensor, _options["edgeitems"] if tensor.numel() > _options["threshold"] else None
        )
        numbers = list(_leaves(self.shown))
        self.imaginary = _Column([z.imag for z in numbers], True) if tensor.is_complex() else None
        reals = [z.real for z in numbers] if self.imaginary else numbers
        self.real = _Column(reals, tensor.is_floating_point() or tensor.is_complex())

    def element(self, number: Any) -> str:
        if number is ...:
            return " ..."
        if self.imaginary is None:
            return self.real.padded(number)
        imaginary = self.imaginary.text(number.imag)
        return f"{self.real.padded(number.real)}{'' if imaginary[0] == '-' else '+'}{imaginary}j"

    def text(self, shown: Any, ndim: int, indent: int) -> str:
        if ndim == 0:
            return self.element(shown)
        if ndim == 1:
            width = self.real.width + 2 + (self.imaginary.width + 1 if self.imaginary else 0)
            count = max(1, (_options["linewidth"] - indent) // width)
            items = ["..."] if shown == [...] else [self.element(number) for number in shown]
            parts = [
                ", ".join(items[start : start + count]) for start in range(0, len(items), count)
            ]
        else:
            parts = ["..." if row is ... else self.text(row, ndim - 1, indent + 1) for row in shown]
        return "[" + ("," + "\n" * max(ndim - 1, 1) + " " * (indent + 1)).join(parts) + "]"


def _suffixes(tensor: Tensor) -> Iterator[str]:
    has_numbers = tensor.numel() > 0 and not tensor.is_meta
    if tensor.device is not CPU or _core.default_device() is not CPU:
        yield f"device='{tensor.device}'"
    if tensor.is_meta or (not has_numbers and tensor.ndim != 1):
        yield f"size={tuple(tensor.shape)}"
    if tensor.dtype not in evident_dtypes()[: None if has_numbers else 1]:
        yield f"dtype={tensor.dtype}"
    yield from history_of(tensor)


def evident_dtypes() -> tuple[dtypes.dtype, ...]:
    """Those that the numbers themselves show, starting with the default."""
    return (default := _core.default_dtype()), default.to_complex(), dtypes.int64, dtypes.bool_


def history_of(tensor: Tensor) -> Iterator[str]:
    try:
        node = tensor.grad_fn
    except RuntimeError:  # a view whose history a write has made meaningless
        yield "grad_fn=<Invalid>"
        return
    if node is not None:
        yield f"grad_fn=<{type(node).__name__}>"
    elif tensor.requires_grad:
        yield "requires_grad=True"


def contents(tensor: Tensor, indent: int) -> str:
    if tensor.is_meta or tensor.numel() == 0:
        return "..." if tensor.is_meta else "[]"
    body = _Body(tensor.data)
    return body.text(body.shown, tensor.ndim, indent)


def with_suffixes(
    text: str, suffixes: Iterable[str], indent: int, force_newline: bool = False
) -> str:
    column = math.inf if force_newline else len(text.rpartition("\n")[2]) + 2
    for suffix in suffixes:
        column += len(suffix) + 2
        if column > _options["linewidth"]:
            text, column = f"{text},\n{' ' * indent}{suffix}", indent + len(suffix)
        else:
            text += f", {suffix}"
    return text + ")"


def describe(tensor: Tensor, *, tensor_contents: str | None = None) -> str:
    if (layer := next(nested(tensor))[1]) is not None:
        with Stacked(None):
            inner = describe(layer.content(tensor))
        return inner if layer.is_over else f"{layer.name}(\n{inner}".replace("\n", "\n    ") + "\n)"
    if tensor.layout is not strided:
        return late.describe_sparse(tensor)
    start = "tensor(" if type(tensor) is Tensor else f"{type(tensor).__name__}("
    text = start + (tensor_contents or contents(tensor, len(start)))
    return with_suffixes(text, _suffixes(tensor), len(start))
