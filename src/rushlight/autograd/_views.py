"""The history of views whose base has been written, and of bases written through a view.

Both work from geometry alone: a gradient is laid out in a buffer as the base is in its storage, and
the view's strides then pick out the view's part of it.
"""

from __future__ import annotations

from .. import _core
from .._core import Node, Tensor
from .._ops.views.strided import Frame, pull_back

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence

    from .._ops.views.strided import Geometry


class AsStridedBackward0(Node):
    base: Geometry
    view: Geometry

    def _backward(self, grads: list[Tensor | None], wanted: object) -> Sequence[Tensor | None]:
        return (None if grads[0] is None else pull_back(grads[0], self.base, self.view),)


class CopySlices(Node):
    """A write through a view: `write` applies within the view, and the rest passes unchanged."""

    base: Geometry
    view: Geometry
    write: Node
    is_write_in_graph = False  # a gradient that uses the written values has an edge to it

    def name(self) -> str:
        return "torch::autograd::CopySlices"

    def _backward(
        self, grads: list[Tensor | None], wanted: set[Node] | None
    ) -> Sequence[Tensor | None]:
        grad, edges = grads[0], self.next_functions
        if grad is None:
            return [None] * len(edges)
        self.is_write_in_graph |= _core.grad_enabled()
        frame = Frame(self.base, self.view)
        buffer = frame.zeros(grad)
        as_base = frame.lay(buffer, self.base).copy_(grad)
        as_view = frame.lay(buffer, self.view)
        if wanted is not None and edges[0][0] in wanted:
            wanted = {
                *(node for node, _ in edges if node in wanted),
                self.write.next_functions[0][0],
            }
        replaced, *others = self.write._evaluate([as_view.clone()], wanted)
        if replaced is None:
            as_view.zero_()
        else:
            as_view.copy_(replaced)
        return [as_base, *others]

    def _release(self) -> None:
        if not self.is_write_in_graph:
            self.write._release()


def rebuild_view(view: Tensor) -> None:
    base = view._base
    assert base is not None
    node = _core.make_node(AsStridedBackward0, (base,))
    node.base, node.view = _core.geometry(base), _core.geometry(view)
    node._add_output(view)
    _core.set_history(view, node, 0)


def write_through_view(view: Tensor, write: Node) -> None:
    base = view._base
    assert base is not None
    node = _core.make_node(CopySlices, (base, *write.next_functions[1:]))
    node.base, node.view, node.write = _core.geometry(base), _core.geometry(view), write
    node._add_output(base)
    _core.set_history(base, node, 0)
    if view._hooks is not None:  # otherwise it can wait until the view is next used
        rebuild_view(view)
