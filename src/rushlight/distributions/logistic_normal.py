"""Normal variates, taken to the simplex."""

from __future__ import annotations

from . import constraints
from ._shared import LOC_AND_SCALE
from .distribution import Param, expands
from .normal import Normal
from .transformed_distribution import TransformedDistribution
from .transforms import StickBreakingTransform

__all__ = ["LogisticNormal"]


@expands()
class LogisticNormal(TransformedDistribution):
    """Breaks a stick by draws from `Normal(loc, scale)`, so an event has one more element."""

    arg_constraints, support, has_rsample = LOC_AND_SCALE, constraints.simplex, True
    loc = property(lambda self: self.base_dist.base_dist.loc)
    scale = property(lambda self: self.base_dist.base_dist.scale)

    def __init__(self, loc: Param, scale: Param, validate_args: bool | None = None) -> None:
        base = Normal(loc, scale, validate_args)
        base = base if base.batch_shape else base.expand((1,))
        super().__init__(base, StickBreakingTransform(), validate_args)
