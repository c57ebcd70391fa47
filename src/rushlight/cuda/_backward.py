"""Runs each node of a backward pass on the stream of its forward."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from .._core import Node
from .._dispatch.annotations import Device
from ..autograd._node import AccumulateGrad
from .streams import Stream, current_stream, default_stream, record_stream


class StreamOrder:
    """On each GPU, a stream that takes over waits for the one before it."""

    def __init__(self) -> None:
        self._callers: dict[Device, Stream] = {}

    def move_to(self, node: Node, pending: Iterable[list[Any]]) -> None:
        """`pending` has every gradient that the pass holds."""
        device = next((form[2] for form in node._output_forms if form[2].type == "cuda"), None)
        if device is None:
            return
        now = current_stream(device)
        caller = self._callers.setdefault(device, now)
        if type(node) is AccumulateGrad:  # whoever uses .grad next is on the caller's stream
            wanted = caller
        elif noted := vars(node).get("_stream"):
            wanted = Stream._wrapping(*noted)
        else:
            wanted = default_stream(device)
        if wanted != now and wanted.device is device:
            _hand_over(now, wanted, pending)

    def finish(self, results: Iterable[list[Any]]) -> None:
        for device, caller in self._callers.items():
            if (now := current_stream(device)) != caller:
                _hand_over(now, caller, results)


def _hand_over(old: Stream, new: Stream, pending: Iterable[list[Any]]) -> None:
    new.wait_stream(old)
    new._use()
    for gradients in pending:
        for gradient in gradients:
            if gradient is not None and gradient.device is new.device:
                record_stream(gradient, new)
