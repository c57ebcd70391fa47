"""vmap's wrappers, as the rules see them. A payload always has the samples along its first dim."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from .._core import Op, Tensor, payloads, wrap_each
from .._formulas.flags import Manner
from ._levels import Arguments, Level


class Batch(Level):
    name = "vmap"
    manner = Manner.LEAVES_ONLY | Manner.OWN_ONLY | Manner.NO_HISTORY | Manner.BATCHES

    def __init__(self, size: int, randomness: str) -> None:
        self.size, self.randomness = size, randomness

    def outlived(self, wrapper: Tensor) -> Tensor:
        raise RuntimeError(
            f"a tensor of shape {list(wrapper.shape)} escaped from inside vmap(), where it stood "
            f"for {self.size} samples; return it from the function"
        )

    def rows(self, tensor: Tensor, least_ndim: int = 0) -> Tensor:
        """The samples, or a view that repeats a tensor which they share.

        Each gets leading dims of size 1, until it has `least_ndim`.
        """
        rows = payloads(self, tensor)
        if rows is tensor:
            rows = tensor.expand(self.size, *tensor.shape)
        for _ in range(least_ndim - tensor.ndim):
            rows = rows.unsqueeze(1)
        return rows

    def aligned(self, value: Any, ndim: int) -> Any:
        """What broadcasts with the rows of a tensor of `ndim` dims as `value` does with that."""
        return self.rows(value, ndim) if self.owns(value) else value

    def wrapped(self, rows: Any) -> Any:
        return wrap_each(self, rows)

    def shaped(self, rows: Any, model: Any) -> Any:
        """Wrappers in the shapes that op.plan() gave."""
        if isinstance(model, tuple):
            return tuple(map(self.shaped, rows, model))
        wrapper = wrap_each(self, rows)
        if wrapper.shape == model.shape:
            return wrapper
        return wrap_each(self, rows.reshape(self.size, *model.shape))


# A rule gets wrappers and returns wrappers. The layer is popped, so it computes only on rows.
Rule = Callable[[Batch, Op, Arguments], Any]
OWN_RULES: dict[str, Rule] = {}


def rule(keys: str) -> Callable[[Rule], Rule]:
    """Declare the rule of operators that share none with their kind."""

    def declare(function: Rule) -> Rule:
        OWN_RULES.update(dict.fromkeys(keys.split(), function))
        return function

    return declare


def shifted(dim: int) -> int:
    """A sample's dim, among those of the rows."""
    return dim + (dim >= 0)
