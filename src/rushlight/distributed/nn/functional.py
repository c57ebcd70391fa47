"""Collectives that return new tensors. The gradients are those of the sum of all ranks' losses."""

from __future__ import annotations

from typing import Any

from ..._core import Tensor
from ..._tensor.functions import stack
from ...autograd.function import Function
from .. import _collectives
from .._groups import get_group_rank, get_rank, get_world_size
from .._work import ReduceOp


class _Sum(Function):
    @staticmethod
    def forward(ctx: Any, tensor: Tensor, op: ReduceOp, group: Any) -> Tensor:
        ctx.op, ctx.group = op, group
        _collectives.all_reduce(total := tensor.clone(), op, group)
        return total

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Any, ...]:
        if ctx.op not in (ReduceOp.SUM, ReduceOp.AVG):
            raise NotImplementedError(
                f"the derivative of all_reduce by {ctx.op} is not implemented"
            )
        return _Sum.apply(grad, ctx.op, ctx.group), None, None


class _Gather(Function):
    @staticmethod
    def forward(ctx: Any, tensor: Tensor, group: Any) -> tuple[Tensor, ...]:
        ctx.group = group
        parts = [tensor.new_empty(tensor.shape) for _ in range(get_world_size(group))]
        _collectives.all_gather(parts, tensor, group)
        return tuple(parts)

    @staticmethod
    def backward(ctx: Any, *grads: Tensor) -> tuple[Any, ...]:
        return all_reduce(stack(grads), group=ctx.group)[get_rank(ctx.group)], None


class _Broadcast(Function):
    @staticmethod
    def forward(ctx: Any, tensor: Tensor, src: int, group: Any) -> Tensor:
        ctx.is_source, ctx.group = get_group_rank(group, src) == get_rank(group), group
        _collectives.broadcast(copy := tensor.clone(), src, group)
        return copy

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Any, ...]:
        total = all_reduce(grad, group=ctx.group)
        return total if ctx.is_source else total.zero_(), None, None


def all_reduce(tensor: Tensor, op: ReduceOp = ReduceOp.SUM, group: Any = None) -> Tensor:
    """The ranks' tensors, combined."""
    return _Sum.apply(tensor, op, group)


def all_gather(tensor: Tensor, group: Any = None) -> tuple[Tensor, ...]:
    """Each rank's tensor."""
    return _Gather.apply(tensor, group)


def broadcast(tensor: Tensor, src: int, group: Any = None) -> Tensor:
    """The tensor of the rank `src`."""
    return _Broadcast.apply(tensor, src, group)
