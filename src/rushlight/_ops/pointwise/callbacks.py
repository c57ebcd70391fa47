"""Python functions applied to each element."""

from __future__ import annotations

from ..._base.checks import check_broadcasts_to
from ..._dispatch.annotations import Tensor
from ..._dispatch.declare import composite
from ..._formulas.flags import METHOD

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def _replace_each(function: Any, input: Tensor, *others: Tensor) -> Tensor:
    """Nothing is written until every call has returned."""
    if not callable(function):
        raise TypeError(f"expected a function, not {function!r:.60}")
    for tensor in (input, *others):
        if tensor.requires_grad:
            raise RuntimeError("a Python function cannot be differentiated; detach() the tensor")
        if tensor.dtype is not input.dtype:
            raise TypeError(f"expected tensors of {input.dtype}, but one holds {tensor.dtype}")
        check_broadcasts_to("other", tensor, input.shape)
    if input.is_meta:
        return input
    shape = input.shape
    columns = [tensor.expand(shape).flatten().tolist() for tensor in (input, *others)]
    results = [function(*numbers) for numbers in zip(*columns)]
    return input.copy_(input.new_tensor(results).view(shape))


@composite(METHOD)
def apply_(input: Tensor, callable: Any) -> Tensor:
    """Replace each element by callable(element). This runs at Python's speed."""
    return _replace_each(callable, input)


@composite(METHOD)
def map_(input: Tensor, other: Tensor, callable: Any) -> Tensor:
    """Replace each element by callable(element, its partner in `other`)."""
    return _replace_each(callable, input, other)


@composite(METHOD)
def map2_(input: Tensor, x: Tensor, y: Tensor, callable: Any) -> Tensor:
    """Replace each element by callable(element, its partners in `x` and `y`)."""
    return _replace_each(callable, input, x, y)
