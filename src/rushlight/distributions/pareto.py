"""A power law."""

from __future__ import annotations

from .._core import Tensor
from . import constraints
from .constraints import Constraint
from .distribution import Param, expands
from .exponential import Exponential
from .transformed_distribution import TransformedDistribution
from .transforms import AffineTransform, ExpTransform
from .utils import broadcast_all

__all__ = ["Pareto"]


@expands("scale alpha")
class Pareto(TransformedDistribution):
    """With the tail `(scale / x) ** alpha`, from `scale` up."""

    arg_constraints = dict.fromkeys(("alpha", "scale"), constraints.positive)

    def __init__(self, scale: Param, alpha: Param, validate_args: bool | None = None) -> None:
        self.scale, self.alpha = broadcast_all(scale, alpha)
        steps = [ExpTransform(), AffineTransform(0, self.scale)]
        super().__init__(Exponential(self.alpha, False), steps, validate_args)

    @constraints.dependent_property(is_discrete=False, event_dim=0)
    def support(self) -> Constraint:
        return constraints.greater_than_eq(self.scale)

    @property
    def mean(self) -> Tensor:
        alpha = self.alpha.clamp_min(1)
        return self.scale * alpha / (alpha - 1)

    @property
    def mode(self) -> Tensor:
        return self.scale

    @property
    def variance(self) -> Tensor:
        alpha = self.alpha.clamp_min(2)
        return (self.scale / (alpha - 1)).square() * alpha / (alpha - 2)

    def entropy(self) -> Tensor:
        return (self.scale / self.alpha).log() + 1 + 1 / self.alpha
