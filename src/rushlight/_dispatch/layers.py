"""Layers: the one way to watch or change what operators do.

Each thread has a stack of layers. Every call that comes past __torch_function__ and autocast is
handed to the top one, which runs with itself popped. A layer never sees inside a primitive.

A wrapper is a Tensor with a shape and no bytes, whose payload belongs to one layer. It has its own
grad_fn. A call on it reaches that layer even when the layer is not on the stack.
"""

from __future__ import annotations

from .. import _core
from .._base.layouts import layout, strided
from .._core import Op, Tensor

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Any

    from .._base.devices import device as Device


class Layer(_core.Switch):
    """Subclasses define call(). A `with` block puts the layer on the stack.

    Around a layer's call of a pointwise operator, a view or a primitive, the graph gets that
    operator's node. The layer does not meet `out=`, nor an in-place form that the operator lacks:
    those arrive as the plain form and a copy.

    `manner` changes that; see Manner in rushlight/_formulas/flags.py. A layer that watches gets any
    `out` as one more argument.
    """

    manner = 0
    is_over = False  # so its wrappers give way to what outlived() makes of them
    sees_queries = False  # such as `shape` and `dtype`, which wrappers answer themselves

    @property
    def _changes(self) -> Any:  # type: ignore[override]
        pushed = _core.layers, (self, _core.layers())
        return pushed, (_core.queries_offered, self.sees_queries or _core.queries_offered())

    def call(self, op: Op, arguments: tuple[Any, ...]) -> Any:
        """The result of `op`, whose arguments are in the order of its parameters.

        op.run(arguments) passes the call to the layers below. NotImplemented does so too, except
        that the body of a composite then runs under this layer. So does op.expand(arguments), if
        the layer is first put back by `with self`.
        """
        raise NotImplementedError(f"{type(self).__name__} must define call()")

    def outlived(self, wrapper: Tensor) -> Tensor:
        """What a wrapper stands for once the layer is over."""
        return payload_of(wrapper)

    def layout_of(self, wrapper: Tensor) -> layout:
        return strided

    def adopt(self, value: Any) -> Any:
        """What becomes of a new tensor, or a tuple with some, that no operator has made."""
        return value

    def wrap(self, payload: Any, like: Tensor, device: Device | None = None) -> Tensor:
        """A wrapper with the dtype and geometry of `like`, and by default its device.

        Wrappers count as views of each other if their `like`s share a storage.
        """
        return _core.wrap(like, self, payload, device)

    def owns(self, value: object) -> bool:
        """Whether `value` is one of this layer's wrappers."""
        return (parts := _core.unwrap(value)) is not None and parts[0] is self


class Stacked(_core.Switch):
    """A context with another stack of layers: None, or a pair of the top one and the rest."""

    def __init__(self, layers: Any) -> None:
        self._changes = ((_core.layers, layers),)


def payload_of(wrapper: Tensor) -> Any:
    """What a wrapper was made with."""
    return _core.unwrap(wrapper)[1]


def stack() -> list[Layer]:
    """This thread's layers, from the top down."""
    found, rest = [], _core.layers()
    while rest is not None:
        top, rest = rest
        found.append(top)
    return found


def adopted(tensor: Tensor) -> Tensor:
    """A tensor that was just made from Python's data, as the layers would have it."""
    if _core.layers() is not None:
        for layer in reversed(stack()):
            tensor = layer.adopt(tensor)
    return tensor


class Transform(Layer):
    """A layer of rushlight.func. Its wrappers each hold a tensor, which may be a wrapper too."""

    name = ""  # of the transform, for errors
    pushes_tangents = False

    def content(self, wrapper: Tensor) -> Tensor:
        return payload_of(wrapper)

    def layout_of(self, wrapper: Tensor) -> layout:
        return self.content(wrapper).layout

    def apply_function(self, cls: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        """What call() is for an operator, for an autograd.Function. The layer is on the stack."""
        raise NotImplementedError(f"{type(self).__name__} must define apply_function()")

    def apply_operator(self, operator: Any, values: list[Any]) -> Any:
        """The same for an operator from rushlight.library."""
        raise NotImplementedError(f"{type(self).__name__} must define apply_operator()")


def transforms() -> list[Transform]:
    """Those among this thread's layers, from the top down."""
    if _core.layers() is None:
        return []
    return [layer for layer in stack() if isinstance(layer, Transform)]


def nested(tensor: Tensor) -> Iterator[tuple[Tensor, Transform | None]]:
    """The tensor and each that transforms hold within it, with the transform that it belongs to."""
    while (parts := _core.unwrap(tensor)) is not None and isinstance(parts[0], Transform):
        yield tensor, parts[0]
        tensor = parts[0].content(tensor)
    yield tensor, None


def whole_batch(tensor: Tensor) -> Tensor:
    """The values of all of vmap's samples, with a first dim for each vmap, for a check to read."""
    return [*nested(tensor)][-1][0] if _core.is_batched(tensor) else tensor


def is_differentiating() -> bool:
    """Whether what is computed now may be differentiated, in either mode."""
    return _core.grad_enabled() or any(layer.pushes_tangents for layer in transforms())


def needs_gradient(*tensors: Tensor | None) -> bool:
    """Whether a call on these tensors will be differentiated, in either mode."""
    records = _core.grad_enabled()
    for tensor in tensors:
        if tensor is not None and records and tensor.requires_grad:
            return True
        if tensor is not None and _core.unwrap(tensor) is not None:
            for inner, layer in nested(tensor):
                if (records and inner.requires_grad) or (layer and layer.pushes_tangents):
                    return True
    return False
