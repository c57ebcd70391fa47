"""Transforms from unconstrained numbers onto a constraint's set.

`biject_to(constraint)` is one to one and has a Jacobian, as samplers need. `transform_to` may
use more numbers, and suits optimisation.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

from . import constraints, transforms
from .constraints import Constraint
from .transforms import Transform

__all__ = ["ConstraintRegistry", "biject_to", "transform_to"]

Factory = Callable[[Any], Transform]


class ConstraintRegistry:
    """Makes a transform for a constraint, by the constraint's class."""

    def __init__(self) -> None:
        self._registry: dict[type, Factory] = {}

    def register(self, constraint: Any, factory: Factory | None = None) -> Any:
        """Add a function from constraints of this class to transforms. It is also a decorator."""
        if factory is None:
            return partial(self.register, constraint)
        kind = type(constraint) if isinstance(constraint, Constraint) else constraint
        if not (isinstance(kind, type) and issubclass(kind, Constraint)):
            raise TypeError(f"register(): expected a constraint or its class, not {constraint!r}")
        self._registry[kind] = factory
        return factory

    def __call__(self, constraint: Constraint) -> Transform:
        if (factory := self._registry.get(type(constraint))) is None:
            raise NotImplementedError(f"no transform is registered for {constraint!r}")
        return factory(constraint)


def _beyond(bound: Any, direction: int) -> Transform:
    parts = [transforms.ExpTransform(), transforms.AffineTransform(bound, direction)]
    return transforms.ComposeTransform(parts)


def _between(constraint: Any) -> Transform:
    low, high = constraint.lower_bound, constraint.upper_bound
    if all(isinstance(bound, (int, float)) for bound in (low, high)) and (low, high) == (0, 1):
        return transforms.SigmoidTransform()
    parts = [transforms.SigmoidTransform(), transforms.AffineTransform(low, high - low)]
    return transforms.ComposeTransform(parts)


def _with_common_rules() -> ConstraintRegistry:
    onto = ConstraintRegistry()
    rules: dict[Any, Factory] = {
        constraints.real: lambda _: transforms.identity_transform,
        constraints.greater_than: lambda it: _beyond(it.lower_bound, 1),
        constraints.greater_than_eq: lambda it: _beyond(it.lower_bound, 1),
        constraints.less_than: lambda it: _beyond(it.upper_bound, -1),
        constraints.interval: _between,
        constraints.half_open_interval: _between,
        constraints.corr_cholesky: lambda _: transforms.CorrCholeskyTransform(),
        constraints.independent: lambda it: transforms.IndependentTransform(
            onto(it.base_constraint), it.reinterpreted_batch_ndims
        ),
        constraints.cat: lambda it: transforms.CatTransform(
            [*map(onto, it.cseq)], it.dim, it.lengths
        ),
        constraints.stack: lambda it: transforms.StackTransform([*map(onto, it.cseq)], it.dim),
    }
    for constraint, factory in rules.items():
        onto.register(constraint, factory)
    return onto


biject_to, transform_to = _with_common_rules(), _with_common_rules()
biject_to.register(constraints.simplex, lambda _: transforms.StickBreakingTransform())
transform_to.register(constraints.simplex, lambda _: transforms.SoftmaxTransform())
transform_to.register(constraints.lower_cholesky, lambda _: transforms.LowerCholeskyTransform())
for _matrices in (constraints.positive_definite, constraints.positive_semidefinite):
    transform_to.register(_matrices, lambda _: transforms.PositiveDefiniteTransform())
