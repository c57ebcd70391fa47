"""A tensor's members for autograd."""

from __future__ import annotations

from .. import _core
from .._base.checks import warn
from .._base.dtypes import dtype as DType
from .._core import Tensor
from .._dispatch.declare import as_members
from ..autograd import _engine, _hooks

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


@as_members()
class Gradients:
    def backward(
        self: Tensor,
        gradient: Tensor | None = None,
        retain_graph: bool | None = None,
        create_graph: bool = False,
        inputs: Any = None,
    ) -> None:
        """Add this tensor's gradient into the `.grad` of the leaves that it was computed from."""
        _engine.backward(self, gradient, retain_graph, create_graph, None, inputs)

    def requires_grad_(self: Tensor, requires_grad: bool = True) -> Tensor:
        """Set whether operators on this leaf are recorded."""
        self.requires_grad = requires_grad
        return self

    def detach_(self: Tensor) -> Tensor:
        """Cut the tensor from its history, making it a leaf."""
        if self._base is not None:
            raise RuntimeError("detach_(): a view cannot be detached in place; use detach()")
        _core.set_history(self, None, 0)
        return self.requires_grad_(False)

    @property
    def grad_dtype(self: Tensor) -> DType:
        """The dtype of a leaf's gradient, which is always the leaf's own."""
        if not self.is_leaf:
            raise RuntimeError("grad_dtype: only a leaf has one")
        return self.dtype

    @grad_dtype.setter
    def grad_dtype(self: Tensor, dtype: DType | None) -> None:
        if dtype is not self.grad_dtype:
            raise NotImplementedError(f"grad_dtype: {dtype} differs from the leaf's {self.dtype}")

    @property
    def volatile(self: Tensor) -> bool:
        """Early PyTorch's flag for inference, which is always False."""
        warn(_engine.NOT_VOLATILE)
        return False

    @volatile.setter
    def volatile(self: Tensor, value: bool) -> None:
        warn(_engine.NOT_VOLATILE)

    @property
    def _grad_fn(self: Tensor) -> Any:
        return self.grad_fn

    @_grad_fn.setter
    def _grad_fn(self: Tensor, node: None) -> None:
        if node is not None:
            raise RuntimeError(f"_grad_fn: it can be set only to None, not to {node!r}")
        self.detach_()

    _grad = Tensor.grad
    _backward_hooks = _hooks.table_property("on_gradient")
    _post_accumulate_grad_hooks = _hooks.table_property("after_accumulating")
    register_hook = _hooks.register_hook
    register_post_accumulate_grad_hook = _hooks.register_post_accumulate_grad_hook
    retain_grad = _hooks.retain_grad
    retains_grad = property(_hooks.retains_grad)
