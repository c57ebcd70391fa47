"""The in-place and out= forms of operators whose bodies only return a new result."""

from __future__ import annotations

from .. import _core
from .._base.dtypes import can_cast
from .._core import Tensor
from .._formulas.flags import ANY_OUT, OUT_KEEPS_SHAPE, SAME_OUT

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def stand_in(target: Tensor, is_view: bool) -> Tensor:
    """What the operator reads in place of `target`, so that the write spares what it saves."""
    return _core.as_subclass(target, Tensor) if is_view else target.clone()


def write_back(target: Tensor, result: Tensor, is_view: bool) -> None:
    if is_view:
        history = result.grad_fn
        _core.assign_data(target, result)
        _core.finish_write(target)
        if history is not None:
            _core.set_history(target, history, 0)
        return
    if result.shape != target.shape:
        raise RuntimeError(
            f"the result of shape {list(result.shape)} cannot replace a tensor of shape "
            f"{list(target.shape)}"
        )
    if result is target:
        return
    _check_cast(result, target, 0)
    history = result.grad_fn
    is_plain = target._base is None and _core.unwrap(target) is None
    if history is None or target.dtype is not result.dtype or not is_plain:
        target.copy_(result)
    else:  # the operator's own node becomes the target's, with none for the copy
        target.detach().copy_(result.detach())
        _core.set_history(target, history, result.output_nr)


def _check_cast(result: Tensor, target: Tensor, traits: int) -> None:
    if result.dtype is not target.dtype and (
        traits & SAME_OUT or not (traits & ANY_OUT or can_cast(result.dtype, target.dtype))
    ):
        raise RuntimeError(
            f"result type {result.dtype} can't be cast to the desired output type {target.dtype}"
        )
    if result.device is not target.device:
        raise RuntimeError(f"the result is on {result.device}, and the output on {target.device}")


def write_out(out: Tensor | tuple[Tensor, ...], result: object, traits: int) -> Any:
    outs = out if isinstance(out, tuple) else (out,)
    results = tuple(result) if isinstance(result, (tuple, list)) else (result,)
    if len(outs) != len(results) or isinstance(out, tuple) != isinstance(result, (tuple, list)):
        raise TypeError(f"argument 'out' must hold {len(results)} tensors, not {len(outs)}")
    for target, value in zip(outs, results):
        _check_cast(value, target, traits)
    for target, value in zip(outs, results):
        if traits & OUT_KEEPS_SHAPE and target.numel() == value.numel():
            value = value.view(target.shape)
        _core.resize(target, value.shape, _core.strides_following(value), True)
        target.copy_(value)
    return type(result)(outs) if isinstance(result, tuple) else out
