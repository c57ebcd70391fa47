"""What the pointwise families share: PyTorch's names for their nodes."""

from __future__ import annotations

from ..._core import Op, make_op
from ..._dispatch.annotations import Tensor, TensorOrScalar
from ..._formulas.flags import FUNCTION, OUT, Form

SPECIAL = FUNCTION | OUT  # the forms of a function in `special`


def name_reflected_node(op: Op, node: str) -> None:
    """Give `number <symbol> tensor` a grad_fn name of its own."""
    name = f"__r{op.declaration.symbol}__"
    setattr(
        Tensor,
        name,
        make_op(op.declaration, name, Form.AS_METHOD | Form.AS_SYMBOL | Form.AS_REFLECTED, node),
    )


class Overloads:
    """A binary operator whose grad_fn name tells which operand was a number."""

    def __init__(self, op: Op, *, number_first: str, number_second: str) -> None:
        self._by_tensors = {
            (True, True): op,
            (False, True): op.recorded_as(number_first),
            (True, False): op.recorded_as(number_second),
        }

    def choose(self, first: TensorOrScalar, second: TensorOrScalar) -> tuple[object, ...]:
        """What a front returns for these operands."""
        op = self._by_tensors.get((isinstance(first, Tensor), isinstance(second, Tensor)))
        if op is None:
            raise TypeError(f"expected at least one Tensor, but got {first!r} and {second!r}")
        return op, first, second
