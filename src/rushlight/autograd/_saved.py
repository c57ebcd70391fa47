"""Hooks on the tensors that nodes save."""

from __future__ import annotations

import _thread

from .. import _core
from .._base.settings import changed
from .._core import Tensor

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any


class _Refusals(_thread._local):
    """The messages of this thread's open disable_saved_tensors_hooks blocks."""

    def __init__(self) -> None:
        self.messages: list[str] = []


refusals = _Refusals()


class Packed:
    """What a pack hook made of a saved tensor, with the place in the graph to give it back."""

    __slots__ = ("_edge", "_payload", "_unpack")

    def __init__(self, tensor: Tensor, hooks: saved_tensors_hooks) -> None:
        self._edge = _core.gradient_receiver(tensor), tensor.output_nr
        self._unpack = hooks.unpack_hook
        version = tensor._version
        with changed((_core.pack_saved, None), (_core.grad_enabled, False)):
            self._payload = hooks.pack_hook(tensor)
        if tensor._version != version:
            raise RuntimeError("a saved tensor's pack hook modified the tensor in place")

    def unpack(self) -> Tensor:
        tensor = self._unpack(self._payload)
        if not isinstance(tensor, Tensor):
            raise TypeError(f"an unpack hook returned a {type(tensor).__name__}, not a Tensor")
        tensor = tensor.detach()
        _core.set_history(tensor, *self._edge)
        return tensor


class saved_tensors_hooks(_core.Switch):
    """Within this context, nodes keep pack_hook(tensor), and call unpack_hook on it in backward."""

    def __init__(
        self, pack_hook: Callable[[Tensor], Any], unpack_hook: Callable[[Any], Tensor]
    ) -> None:
        self.pack_hook, self.unpack_hook = pack_hook, unpack_hook

    @property
    def _changes(self) -> Any:  # type: ignore[override]
        if refusals.messages:
            raise RuntimeError(refusals.messages[-1])
        return ((_core.pack_saved, lambda tensor: Packed(tensor, self)),)
