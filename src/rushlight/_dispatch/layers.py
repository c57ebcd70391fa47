"""Layers: the one way to watch or change what operators do.

Each thread has a stack of layers. Every call that comes past __torch_function__ and autocast is
handed to the top one, which runs with itself popped. A layer never sees inside a primitive.

A wrapper is a Tensor with a shape and no bytes, whose payload belongs to one layer. It has its own
grad_fn. A call on it reaches that layer even when the layer is not on the stack.
"""

from __future__ import annotations

from .. import _core
from .._core import Op, Tensor

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from .._base.devices import device as Device


class Layer(_core.Switch):
    """Subclasses define call(). A `with` block puts the layer on the stack.

    Around a layer's call of a pointwise operator, a view or a primitive, the graph gets that
    operator's node. The layer does not meet `out=`, nor an in-place form that the operator lacks:
    those arrive as the plain form and a copy.

    One that `only_watches` gets each call as it was made, with any `out` as one more argument. It
    must pass the call on, and the node is recorded further down.
    """

    only_watches = False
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

    def wrap(self, payload: Any, like: Tensor, device: Device | None = None) -> Tensor:
        """A wrapper with the dtype and geometry of `like`, and by default its device.

        Wrappers count as views of each other if their `like`s share a storage.
        """
        return _core.wrap(like, self, payload, device)

    def owns(self, value: object) -> bool:
        """Whether `value` is one of this layer's wrappers."""
        return (parts := _core.unwrap(value)) is not None and parts[0] is self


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
