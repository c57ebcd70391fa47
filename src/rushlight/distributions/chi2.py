"""Sums of squared normal variates."""

from __future__ import annotations

from . import constraints
from .distribution import Param, expands
from .gamma import Gamma

__all__ = ["Chi2"]


@expands()
class Chi2(Gamma):
    """With `df` degrees of freedom."""

    arg_constraints = {"df": constraints.positive}
    df = property(lambda self: self.concentration * 2)

    def __init__(self, df: Param, validate_args: bool | None = None) -> None:
        super().__init__(0.5 * df, 0.5, validate_args)
