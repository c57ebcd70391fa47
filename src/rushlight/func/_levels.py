"""What the transforms' layers share. One is made for each call of a transformed function."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache
from typing import Any

from .. import _core
from .._base.trees import tree_leaves, tree_map
from .._core import Op, Tensor
from .._dispatch.layers import Stacked, Transform, nested
from .._formulas.flags import UNTIED, WRITES, Form, Kind
from ..autograd.function import Function

Arguments = tuple[Any, ...]


@cache
def parameter_names(op: Op) -> tuple[str, ...]:
    code = op.declaration.body.__code__
    return code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]


def is_write(op: Op) -> bool:
    return bool(op.form & Form.AS_IN_PLACE or op.declaration.forms & WRITES)


def written(op: Op, arguments: Arguments) -> Any:
    """What a write returns."""
    count = op.declaration.outputs
    return arguments[0] if count == 1 else arguments[:count]


def as_tuple(result: Any) -> tuple[Any, ...]:
    return result if isinstance(result, tuple) else (result,)


def is_view_of(op: Op, result: Any, input: Any) -> bool:
    """A view operator may have had to copy."""
    is_view = op.declaration.kind == Kind.VIEW and (results := as_tuple(result))
    return bool(is_view) and _core.shares_memory(results[0], input)


def is_inexact(tensor: Tensor) -> bool:
    return tensor.dtype.is_floating_point or tensor.dtype.is_complex


class Level(Transform):
    def run(self, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        """The one call that the layer is there for."""
        try:
            with self:
                return function(*args, **kwargs)
        finally:
            self.is_over = True

    def beneath(self) -> _core.Switch:
        """A context with only the layers below this one, as call() has."""
        top, rest = _core.layers()
        while top is not self:
            top, rest = rest
        return Stacked(rest)

    def outlived(self, wrapper: Tensor) -> Tensor:
        return self.content(wrapper)

    def holds_any(self, tree: Any) -> bool:
        return any(map(self.owns, tree_leaves(tree)))

    def unwrapped(self, tree: Any) -> Any:
        return tree_map(lambda leaf: self.content(leaf) if self.owns(leaf) else leaf, tree)

    def check_target(self, op: Op, target: Tensor) -> None:
        """Outside the function, nothing would know what a write had made of the tensor."""
        if not self.owns(target) and not op.declaration.forms & UNTIED:
            raise RuntimeError(
                f"under {self.name}(), the function writes into a captured tensor of shape "
                f"{list(target.shape)}; pass that tensor as an argument, or write to a copy"
            )

    def check_function(self, cls: type[Function]) -> None:
        if cls.setup_context is Function.setup_context:
            raise RuntimeError(
                f"{self.name}(): to be transformed, {cls.__name__} must define setup_context(), "
                "and a forward() without `ctx`"
            )


def debug_unwrap(tensor: Tensor, *, recurse: bool = True) -> Tensor:
    """The tensor within a transform's wrapper, or within all of them. Only for looking at."""
    return [inner for inner, _ in nested(tensor)][: None if recurse else 2][-1]
