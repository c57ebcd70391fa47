"""Looking into the graph, and hooks on it."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from .. import _core
from .._base.stored_names import publish
from .._core import Tensor
from . import _engine
from ._hooks import RemovableHandle
from ._mutation import allow_mutation_on_saved_tensors
from ._node import Node
from ._saved import refusals, saved_tensors_hooks

__all__ = [
    "GradientEdge",
    "Node",
    "allow_mutation_on_saved_tensors",
    "disable_saved_tensors_hooks",
    "get_gradient_edge",
    "increment_version",
    "register_multi_grad_hook",
    "save_on_cpu",
    "saved_tensors_hooks",
]
publish(globals(), ["allow_mutation_on_saved_tensors", "saved_tensors_hooks"])


class GradientEdge(NamedTuple):
    """A place in the graph where a gradient arrives. It may stand for a tensor in grad()."""

    node: Node
    output_nr: int


def get_gradient_edge(tensor: Tensor) -> GradientEdge:
    """Where the gradient of the tensor's present value will arrive."""
    return GradientEdge(*_engine.edge_of("get_gradient_edge", "tensors", 0, tensor))


def increment_version(tensor: Tensor | Iterable[Tensor]) -> None:
    """Tell autograd of a write that it could not see, such as one through NumPy."""
    for written in (tensor,) if isinstance(tensor, Tensor) else tensor:
        _core.finish_write(written)


class save_on_cpu(saved_tensors_hooks):
    """Within this context, nodes keep what they save in the host's memory."""

    def __init__(self, pin_memory: bool = False, device_type: str = "cuda") -> None:
        def pack(tensor: Tensor) -> tuple[Any, Tensor]:
            kept = tensor.cpu()
            wants_pinning = pin_memory and tensor.device.type == device_type
            return tensor.device, kept.pin_memory() if wants_pinning else kept

        super().__init__(pack, lambda packed: packed[1].to(packed[0]))


@contextlib.contextmanager
def disable_saved_tensors_hooks(error_message: str) -> Iterator[None]:
    """Within this context, saved_tensors_hooks raise a RuntimeError with this message."""
    if _core.pack_saved() is not None:
        raise RuntimeError(error_message)
    refusals.messages.append(error_message)
    try:
        yield
    finally:
        refusals.messages.pop()


class _Handles(RemovableHandle):
    def __init__(self, handles: list[RemovableHandle]) -> None:
        self.handles = handles

    def remove(self) -> None:
        for handle in self.handles:
            handle.remove()

    def __getstate__(self) -> Any:
        return vars(self)


def register_multi_grad_hook(
    tensors: Sequence[Tensor], fn: Callable[[Any], None], *, mode: str = "all"
) -> RemovableHandle:
    """Call `fn` once a backward pass: with all the tensors' gradients, or with "any" first one."""
    if mode not in ("all", "any"):
        raise ValueError(f"register_multi_grad_hook(): the mode {mode!r} is not 'all' or 'any'")
    nodes = [get_gradient_edge(tensor).node for tensor in tensors]

    def receive(index: int, grad: Tensor) -> None:
        current = _engine.current_pass()
        arrived = current.notes.setdefault(receive, {})
        arrived[index] = grad
        if mode == "any":
            if len(arrived) == 1:
                fn(grad)
        elif len(arrived) == sum(node in current.order for node in nodes):
            fn([arrived.get(position) for position in range(len(nodes))])

    hooks = [lambda grad, index=index: receive(index, grad) for index in range(len(nodes))]
    return _Handles([tensor.register_hook(hook) for tensor, hook in zip(tensors, hooks)])
