"""Anomaly detection: where a failing node was made, and where a saved tensor was overwritten."""

from __future__ import annotations

import sys

from .. import _core
from .._base.checks import PACKAGE_FOLDER, warn
from .._core import Node, Tensor
from ._gradients import materialized

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from traceback import StackSummary
    from typing import Any

_REMEMBERED_WRITES = 100_000
# The line of each write, by version counter and the count that it reached.
_writes: dict[tuple[int, int], str] = {}
_check_nan = True


def _user_stack(limit: int | None) -> StackSummary:
    import traceback

    frame = sys._getframe()
    while frame.f_back and frame.f_code.co_filename.startswith(PACKAGE_FOLDER):
        frame = frame.f_back
    return traceback.extract_stack(frame, limit)


def note_node(node: Node) -> None:
    node.metadata["traceback_"] = _user_stack(None).format()


def note_write(tensor: Tensor) -> None:
    if len(_writes) >= _REMEMBERED_WRITES:
        del _writes[next(iter(_writes))]
    _writes[_core.version_identity(tensor), tensor._version] = _user_stack(1).format()[0]


def overwritten_error(
    node: Node, operator: str | None, argument: str | int | None, saved: Any, version: int
) -> RuntimeError:
    tensors = [item for item in saved if item is not None] if isinstance(saved, tuple) else [saved]
    what = "its result" if argument is None else f"its argument {argument!r}"
    who = (
        f"{operator} ({node.name()}) saved {what}"
        if operator
        else f"{node.name()} saved tensor {argument}"
    )
    shapes = ", ".join(f"{tensor.dtype}{list(tensor.shape)}" for tensor in tensors)
    line = _writes.get((_core.version_identity(tensors[0]), version + 1))
    hint = "Run under torch.autograd.detect_anomaly() to see the line that overwrote it."
    return RuntimeError(
        "one of the variables needed for gradient computation has been modified by an inplace "
        f"operation: {who}, {shapes}, at version {version}, and it is now at version "
        f"{sum(tensor._version for tensor in tensors)}. "
        + (f"It was overwritten here:\n{line}" if line else hint)
    )


def evaluate_watched(
    node: Node, grads: list[Tensor | None], wanted: set[Node] | None
) -> Sequence[Any]:
    try:
        gradients = [materialized(gradient) for gradient in node._evaluate(grads, wanted)]
        for index, gradient in enumerate(gradients if _check_nan else ()):
            if gradient is not None and gradient.isnan().any():
                raise RuntimeError(
                    f"Function '{node.name()}' returned nan values in its {index}th output."
                )
    except Exception:
        stack = "".join(node.metadata.get("traceback_", ["  (made outside anomaly detection)\n"]))
        warn(f"Error detected in {node.name()}. The forward call that made it:\n{stack}")
        raise
    return gradients


def _exchange(mode: bool, check_nan: bool) -> tuple[bool, bool]:
    global _check_nan
    previous = _core.anomaly_enabled(mode), _check_nan
    _check_nan = check_nan
    return previous


class set_detect_anomaly:
    """Turn anomaly detection on or off now, or as a context only for that long."""

    def __init__(self, mode: bool, check_nan: bool = True) -> None:
        self._previous = _exchange(mode, check_nan)

    def __enter__(self) -> None:
        pass

    def __exit__(self, *exception: object) -> None:
        _exchange(*self._previous)


class detect_anomaly(set_detect_anomaly):
    """A slow mode that finds the forward line behind a failed or NaN gradient."""

    def __init__(self, check_nan: bool = True) -> None:
        self._check_nan = check_nan

    def __enter__(self) -> None:
        self._previous = _exchange(True, self._check_nan)


def is_anomaly_enabled() -> bool:
    """Whether anomaly detection is on."""
    return _core.anomaly_enabled()


def is_anomaly_check_nan_enabled() -> bool:
    """Whether anomaly detection looks for NaN."""
    return _check_nan
