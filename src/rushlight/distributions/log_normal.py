"""The exponential of a normal variate."""

from __future__ import annotations

from .._core import Tensor
from . import constraints
from ._shared import LOC_AND_SCALE
from .distribution import Param, expands
from .normal import Normal
from .transformed_distribution import TransformedDistribution
from .transforms import ExpTransform

__all__ = ["LogNormal"]


@expands()
class LogNormal(TransformedDistribution):
    """`exp(x)`, for `x` from `Normal(loc, scale)`."""

    arg_constraints, support, has_rsample = LOC_AND_SCALE, constraints.positive, True
    loc = property(lambda self: self.base_dist.loc)
    scale = property(lambda self: self.base_dist.scale)

    def __init__(self, loc: Param, scale: Param, validate_args: bool | None = None) -> None:
        super().__init__(Normal(loc, scale, validate_args), ExpTransform(), validate_args)

    @property
    def mean(self) -> Tensor:
        return (self.loc + self.scale.square() / 2).exp()

    @property
    def mode(self) -> Tensor:
        return (self.loc - self.scale.square()).exp()

    @property
    def variance(self) -> Tensor:
        spread = self.scale.square()
        return spread.expm1() * (2 * self.loc + spread).exp()

    def entropy(self) -> Tensor:
        return self.base_dist.entropy() + self.loc
