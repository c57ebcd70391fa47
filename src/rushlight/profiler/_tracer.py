"""The layer that times calls.

It keeps its own clock, which stands still while the tracer itself is at work. So a composite or a
label is not charged for the notes taken about the calls inside it.
"""

from __future__ import annotations

import os
import sys
import threading
from collections.abc import Callable
from time import perf_counter_ns
from typing import Any, NamedTuple

from .. import _core, cuda
from .._base import labels
from .._base.checks import warn
from .._base.devices import device as Device
from .._base.trees import tree_iter
from .._core import Op, Tensor
from .._dispatch.layers import Layer, stack
from .._formulas.flags import OPAQUE, QUERY, Form, Kind, Manner
from ._flops import FORMULAS, shapes_of

OPERATOR, NODE, LABEL = "operator", "node", "label"
# A kind, a name, two times in nanoseconds, and whichever of an event's other fields were asked for.
Span = tuple[str, str, int, int, dict[str, Any] | None]

_CPU = Device("cpu")
_OWN_FILES = (os.path.dirname(__file__) + os.sep, labels.__file__)
_UNSHOWN = {"autograd.backward", "autograd.grad", "Tensor.backward", "_data"}
_ATEN_NAMES = {"slice_dim": "slice", "true_divide": "div", "convolve": "convolution"}


class Wanted(NamedTuple):
    """What is noted beside the times."""

    shapes: bool = False
    memory: bool = False
    stack: bool = False
    modules: bool = False
    flops: bool = False
    gpu: bool = False


def _manner_of(op: Op) -> tuple[str | None, bool]:
    """A call's name, or None if only what it calls is shown; and whether to look inside it."""
    declaration = op.declaration
    is_plain, traits = declaration.kind == Kind.PLAIN, declaration.forms
    is_syntax = op.form & (Form.AS_GETTER | Form.AS_SETTER) or op.__name__.startswith("__")
    if traits & QUERY or op.key in _UNSHOWN or (is_plain and is_syntax):
        return None, True
    name = declaration.full_name.removeprefix("nn_functional_").lstrip("_")
    name = _ATEN_NAMES.get(name, name)
    if op.form & Form.AS_IN_PLACE:
        name = name.removesuffix("_") + "_"
    # A front stands for the overload that it picks, and remembers its choice only under no layer.
    looks_inside = (is_plain and not traits & OPAQUE) or declaration.kind == Kind.COMPOSITE
    return op.key if "::" in op.key else f"aten::{name}", looks_inside


def _frames() -> list[Any]:
    found, frame = [], sys._getframe().f_back
    while frame is not None:
        if not frame.f_code.co_filename.startswith(_OWN_FILES):
            found.append(frame)
        frame = frame.f_back
    return found


def _modules_in(frames: list[Any]) -> str:
    owners = [f.f_locals.get("self") for f in reversed(frames) if f.f_code.co_name == "forward"]
    return ".".join(type(owner).__name__ for owner in owners if hasattr(owner, "_modules"))


def _gpu_among(arguments: tuple[Any, ...]) -> Device | None:
    places = [x.device if isinstance(x, Tensor) else x for x in tree_iter(arguments)]
    devices = [place for place in places if isinstance(place, Device)] or [_core.default_device()]
    return next((device for device in devices if device.type == "cuda"), None)


class Tracer(Layer):
    """Each thread has one, so that a mode which puts an old stack back cannot bring a second."""

    manner = Manner.WATCHES

    def __init__(self) -> None:
        self.manners: dict[Op, tuple[str | None, bool]] = {}
        self.is_recording = False
        self.open_labels: dict[object, tuple[str, int, dict[str, Any]]] = {}

    def start(self, wanted: Wanted) -> None:
        self.spans: list[Span] = []
        self.wanted, self.has_details = wanted, any(wanted)
        self.gpus = [Device("cuda", i) for i in range(cuda.device_count())] if wanted.gpu else []
        self.origin = perf_counter_ns()  # of the tracer's clock; it moves up by each pause
        labels.TRACERS[threading.get_ident()] = self
        self.resume()

    def resume(self) -> None:
        self.is_recording = True
        if self not in stack():
            _core.layers((self, _core.layers()))

    def pause(self) -> None:
        self.is_recording = False
        rest: Any = None
        for layer in reversed(stack()):
            rest = rest if layer is self else (layer, rest)
        _core.layers(rest)

    def stop(self) -> list[Span]:
        for token in reversed(list(self.open_labels)):
            self.close_label(token)
        was_dropped = self.is_recording and self not in stack()
        self.pause()
        labels.TRACERS.pop(threading.get_ident(), None)
        spans, self.spans = self.spans, []
        if was_dropped:
            warn("the profiler missed calls: it began to record inside a mode that has since ended")
        return spans

    def open_label(self, name: str, note: str | None) -> object:
        arrival, token = perf_counter_ns(), object()
        if self.is_recording:
            details = self._details_before(()) | ({} if note is None else {"note": str(note)})
            self.open_labels[token] = name, arrival - self.origin, details
            self.origin += perf_counter_ns() - arrival
        return token

    def close_label(self, token: object) -> None:
        end = perf_counter_ns()
        if opened := self.open_labels.pop(token, None):
            name, start, details = opened
            self._add_details_after(details)
            self.spans.append((LABEL, name, start, end - self.origin, details))
            self.origin += perf_counter_ns() - end

    def call(self, op: Op, arguments: tuple[Any, ...]) -> Any:
        arrival = perf_counter_ns()
        if not self.is_recording:
            return op.run(arguments)
        name, looks_inside = self.manners.get(op) or self.manners.setdefault(op, _manner_of(op))
        if name is None:
            return NotImplemented
        kind, inputs = OPERATOR, arguments
        if name == "aten::evaluate_node":
            node = arguments[0][0]
            # Under a layer, a pointwise derivative would not be the fused one.
            kind, name, looks_inside = NODE, node.name(), not node._is_pointwise
            inputs = arguments[0][1]
        elif name == "aten::apply_function":
            name, inputs = arguments[0][0].__name__, arguments[0][1:]
        elif self.has_details and op.declaration.kind == Kind.PLAIN:
            inputs = (*arguments[0], *arguments[1].values())
        details = self._details_before(inputs) if self.has_details else None
        spans, proceed = self.spans, op.run
        if looks_inside:  # the caller restores the stack, however this call ends
            proceed = op.expand
            _core.layers((self, _core.layers()))
        elif details is not None and self.wanted.gpu and op.declaration.kind != Kind.VIEW:
            proceed = self._timed_on_gpu(op, arguments, details)
        start = arrival - self.origin
        self.origin += perf_counter_ns() - arrival
        try:
            result = proceed(arguments)
        finally:
            end = perf_counter_ns()
            spans.append((kind, name, start, end - self.origin, details))
            if details is not None:
                self._add_details_after(details)
        if details is not None and self.wanted.flops and op.key in FORMULAS:
            details["flops"] = FORMULAS[op.key](*shapes_of((result, *arguments)))
        self.origin += perf_counter_ns() - end
        return result

    def _timed_on_gpu(
        self, op: Op, arguments: tuple[Any, ...], details: dict[str, Any]
    ) -> Callable[..., Any]:
        if (gpu := _gpu_among(arguments)) is None:
            return op.run
        stream = cuda.current_stream(gpu)
        before, after = stream.record_event(cuda.Event(True)), cuda.Event(True)

        def run(arguments: tuple[Any, ...]) -> Any:
            result, end = op.run(arguments), perf_counter_ns()
            details["on_gpu"] = stream, before, stream.record_event(after)
            self.origin += perf_counter_ns() - end
            return result

        return run

    def _bytes_held(self) -> tuple[int, int]:
        on_gpus = sum([_core.storage_bytes(gpu, False)[0] for gpu in self.gpus])
        return _core.storage_bytes(_CPU, False)[0], on_gpus

    def _details_before(self, inputs: Any) -> dict[str, Any]:
        wanted = self.wanted
        details: dict[str, Any] = {}
        if wanted.shapes or wanted.flops:
            details["inputs"] = _described(inputs)
        if wanted.stack:
            details["frames"] = [(frame.f_code, frame.f_lineno) for frame in _frames()]
        if wanted.modules:
            details["modules"] = _modules_in(_frames())
        if wanted.memory:
            details["bytes_before"] = self._bytes_held()
        return details

    def _add_details_after(self, details: dict[str, Any]) -> None:
        if "bytes_before" in details:
            details["bytes_after"] = self._bytes_held()


def _described(inputs: Any) -> list[tuple[Any, Any, Any]]:
    """A shape, a dtype and a value for each. Nothing is kept that would keep a tensor alive."""
    found: list[tuple[Any, Any, Any]] = []
    for value in inputs:
        if isinstance(value, Tensor):
            found.append((*_core.geometry(value)[0:4:3], None))
        elif isinstance(value, (tuple, list)) and all(type(item) is int for item in value):
            found.append(((), None, list(value)))
        else:
            found.append(((), None, value if isinstance(value, (int, float)) else None))
    return found


class _OfThread(threading.local):
    def __init__(self) -> None:
        self.tracer = Tracer()


of_thread = _OfThread()


def _stop_in_child() -> None:
    """A forked worker would only pile up spans that nobody reads."""
    of_thread.tracer.pause()
    labels.TRACERS.clear()


os.register_at_fork(after_in_child=_stop_in_child)
