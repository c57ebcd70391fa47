"""Choosing a kernel for attention, and masks that are given by their shape."""

from __future__ import annotations

import contextlib
import enum
from collections.abc import Iterator

from ..._base.lazy import on_first_use


class SDPBackend(enum.Enum):
    """PyTorch's kernels for attention."""

    ERROR, MATH, FLASH_ATTENTION, EFFICIENT_ATTENTION, CUDNN_ATTENTION, OVERRIDEABLE = range(-1, 5)


@contextlib.contextmanager
def sdpa_kernel(
    backends: SDPBackend | list[SDPBackend], set_priority: bool = False
) -> Iterator[None]:
    """A hint that changes nothing: one kernel serves every call, with gradients of any order."""
    chosen = backends if isinstance(backends, list) else [backends]
    if not all(isinstance(backend, SDPBackend) for backend in chosen):
        raise AssertionError(f"sdpa_kernel(): expected an SDPBackend or a list, not {backends!r}")
    yield


__getattr__, __dir__ = on_first_use(__name__)
