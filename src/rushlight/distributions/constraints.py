"""The sets in which parameters and samples lie."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable
from typing import Any

from .. import linalg
from .._base.dtypes import bool_
from .._base.limits import finfo
from .._core import Tensor
from .._ops.fused.densities import is_whole_between
from .._tensor import functions as ops

__all__ = [
    "Constraint", "MixtureSameFamilyConstraint", "boolean", "cat", "corr_cholesky", "dependent",
    "dependent_property", "greater_than", "greater_than_eq", "half_open_interval", "independent",
    "integer_interval", "interval", "is_dependent", "less_than", "lower_cholesky",
    "lower_triangular", "multinomial", "nonnegative", "nonnegative_integer", "one_hot", "positive",
    "positive_definite", "positive_integer", "positive_semidefinite", "real", "real_vector",
    "simplex", "square", "stack", "symmetric", "unit_interval",
]  # fmt: skip

_SLACK = 1e-6  # of a sum that should be 1, or between elements that should be equal


class Constraint:
    """A set of events, each of which has `event_dim` dims."""

    is_discrete: Any = False
    event_dim: Any = 0

    def check(self, value: Tensor) -> Tensor:
        """For each event in `value`, whether it is in the set."""
        raise NotImplementedError(f"{type(self).__name__} does not define check()")

    def __repr__(self) -> str:
        return f"{type(self).__name__.removeprefix('_')}({self._settings()})"

    def _settings(self) -> str:
        return ""


class _Dependent(Constraint):
    """Stands for a set that is known only with the values of other parameters."""

    def __init__(self, *, is_discrete: Any = NotImplemented, event_dim: Any = NotImplemented):
        self._is_discrete, self._event_dim = is_discrete, event_dim

    def _known(self, name: str) -> Any:
        if (value := getattr(self, f"_{name}")) is NotImplemented:
            raise NotImplementedError(f"'{name}' of this constraint depends on the parameters")
        return value

    is_discrete = property(lambda self: self._known("is_discrete"))
    event_dim = property(lambda self: self._known("event_dim"))

    def __call__(
        self, *, is_discrete: Any = NotImplemented, event_dim: Any = NotImplemented
    ) -> _Dependent:
        """The same, with more that is known."""
        return _Dependent(
            is_discrete=self._is_discrete if is_discrete is NotImplemented else is_discrete,
            event_dim=self._event_dim if event_dim is NotImplemented else event_dim,
        )

    def check(self, value: Tensor) -> Tensor:
        raise ValueError("a dependent constraint cannot check a value without the parameters")


def is_dependent(constraint: object) -> bool:
    """Whether the constraint only stands for one that depends on parameters."""
    return isinstance(constraint, _Dependent)


class _DependentProperty(property, _Dependent):
    """A property on an instance, and a dependent constraint on its class."""

    def __init__(
        self,
        fn: Callable[[Any], Any] | None = None,
        *,
        is_discrete: Any = NotImplemented,
        event_dim: Any = NotImplemented,
    ) -> None:
        super().__init__(fn)
        self._is_discrete, self._event_dim = is_discrete, event_dim

    def __call__(self, fn: Callable[[Any], Any]) -> Any:  # type: ignore[override]
        return _DependentProperty(fn, is_discrete=self._is_discrete, event_dim=self._event_dim)


class _Wrapping(Constraint):
    base_constraint: Constraint
    is_discrete = property(lambda self: self.base_constraint.is_discrete)

    def _check_ndim(self, value: Tensor) -> None:
        if value.ndim < self.event_dim:
            raise ValueError(f"{self} needs {self.event_dim} dims, not {list(value.shape)}")


class _IndependentConstraint(_Wrapping):
    """Takes the last batch dims of another constraint as one event."""

    def __init__(self, base_constraint: Constraint, reinterpreted_batch_ndims: int) -> None:
        if not isinstance(base_constraint, Constraint) or reinterpreted_batch_ndims < 0:
            raise AssertionError(
                "independent() takes a constraint and a number of dims, "
                f"not {base_constraint!r} and {reinterpreted_batch_ndims!r}"
            )
        self.base_constraint = base_constraint
        self.reinterpreted_batch_ndims = reinterpreted_batch_ndims

    event_dim = property(lambda it: it.base_constraint.event_dim + it.reinterpreted_batch_ndims)

    def check(self, value: Tensor) -> Tensor:
        each, count = self.base_constraint.check(value), self.reinterpreted_batch_ndims
        if each.ndim < count:
            self._check_ndim(value)
        return each.all(tuple(range(-count, 0)))

    def _settings(self) -> str:
        return f"{self.base_constraint!r}, {self.reinterpreted_batch_ndims}"


class MixtureSameFamilyConstraint(_Wrapping):
    """What every component allows. They lie along the last batch dim of the base."""

    def __init__(self, base_constraint: Constraint) -> None:
        self.base_constraint = base_constraint

    event_dim = property(lambda self: self.base_constraint.event_dim)

    def check(self, value: Tensor) -> Tensor:
        self._check_ndim(value)
        return self.base_constraint.check(value.unsqueeze(-1 - self.event_dim)).all(-1)

    def _settings(self) -> str:
        return repr(self.base_constraint)


class _Real(Constraint):
    def check(self, value: Tensor) -> Tensor:
        return value == value


class _Boolean(Constraint):
    is_discrete = True

    def check(self, value: Tensor) -> Tensor:
        return is_whole_between(value, 0, 1)


class _Above(Constraint):
    def __init__(self, lower_bound: Any) -> None:
        self.lower_bound = lower_bound

    def _settings(self) -> str:
        return f"lower_bound={self.lower_bound}"


class _Below(Constraint):
    def __init__(self, upper_bound: Any) -> None:
        self.upper_bound = upper_bound

    def _settings(self) -> str:
        return f"upper_bound={self.upper_bound}"


class _Between(Constraint):
    def __init__(self, lower_bound: Any, upper_bound: Any) -> None:
        self.lower_bound, self.upper_bound = lower_bound, upper_bound

    def _settings(self) -> str:
        return f"lower_bound={self.lower_bound}, upper_bound={self.upper_bound}"


class _GreaterThan(_Above):
    def check(self, value: Tensor) -> Tensor:
        return value > self.lower_bound


class _GreaterThanEq(_Above):
    def check(self, value: Tensor) -> Tensor:
        return value >= self.lower_bound


class _LessThan(_Below):
    def check(self, value: Tensor) -> Tensor:
        return value < self.upper_bound


class _Interval(_Between):
    def check(self, value: Tensor) -> Tensor:
        return (value >= self.lower_bound) & (value <= self.upper_bound)


class _HalfOpenInterval(_Between):
    def check(self, value: Tensor) -> Tensor:
        return (value >= self.lower_bound) & (value < self.upper_bound)


class _IntegerGreaterThan(_Above):
    """The bounds of integers are included."""

    is_discrete = True

    def check(self, value: Tensor) -> Tensor:
        return is_whole_between(value, self.lower_bound, math.inf)


class _IntegerLessThan(_Below):
    is_discrete = True

    def check(self, value: Tensor) -> Tensor:
        return is_whole_between(value, -math.inf, self.upper_bound)


class _IntegerInterval(_Between):
    is_discrete = True

    def check(self, value: Tensor) -> Tensor:
        if isinstance(value, Tensor) and value.itemsize < 4:  # which may not hold the bounds
            value = value.float()
        return is_whole_between(value, self.lower_bound, self.upper_bound)


class _OneHot(Constraint):
    is_discrete, event_dim = True, 1

    def check(self, value: Tensor) -> Tensor:
        return is_whole_between(value, 0, 1).all(-1) & (value.sum(-1) == 1)


class _Simplex(Constraint):
    event_dim = 1

    def check(self, value: Tensor) -> Tensor:
        return (value >= 0).all(-1) & ((value.sum(-1) - 1).abs() < _SLACK)


class _Multinomial(Constraint):
    """Counts that add up to at most the bound."""

    is_discrete, event_dim = True, 1

    def __init__(self, upper_bound: Any) -> None:
        self.upper_bound = upper_bound

    def check(self, value: Tensor) -> Tensor:
        return (value >= 0).all(-1) & (value.sum(-1) <= self.upper_bound)


class _LowerTriangular(Constraint):
    event_dim = 2

    def check(self, value: Tensor) -> Tensor:
        return (value.tril() == value).all((-2, -1))


class _LowerCholesky(Constraint):
    event_dim = 2

    def check(self, value: Tensor) -> Tensor:
        return lower_triangular.check(value) & (value.diagonal(0, -2, -1) > 0).all(-1)


class _CorrCholesky(Constraint):
    event_dim = 2

    def check(self, value: Tensor) -> Tensor:
        slack = 10 * value.shape[-1] * finfo(value.dtype).eps
        errors = (value.detach().square().sum(-1).sqrt() - 1).abs()
        return lower_cholesky.check(value) & (errors <= slack).all(-1)


class _Square(Constraint):
    event_dim = 2

    def check(self, value: Tensor) -> Tensor:
        is_square = value.shape[-2] == value.shape[-1]
        return ops.full(value.shape[:-2], is_square, dtype=bool_, device=value.device)


class _Symmetric(_Square):
    def check(self, value: Tensor) -> Tensor:
        if value.shape[-2] != value.shape[-1]:
            return super().check(value)
        is_symmetric = ops.isclose(value, value.mT, atol=_SLACK).all((-2, -1))
        return self._narrowed(value.detach(), is_symmetric)

    def _narrowed(self, value: Tensor, is_symmetric: Tensor) -> Tensor:
        return is_symmetric


class _PositiveSemidefinite(_Symmetric):
    def _narrowed(self, value: Tensor, is_symmetric: Tensor) -> Tensor:
        usable = ops.where(is_symmetric[..., None, None], value, 0)
        return is_symmetric & (linalg.eigvalsh(usable) >= 0).all(-1)


class _PositiveDefinite(_Symmetric):
    def _narrowed(self, value: Tensor, is_symmetric: Tensor) -> Tensor:
        return is_symmetric & (linalg.cholesky_ex(value).info == 0)


class _Several(Constraint):
    def __init__(self, cseq: Iterable[Constraint], dim: int = 0) -> None:
        self.cseq, self.dim = list(cseq), dim

    is_discrete = property(lambda self: any(part.is_discrete for part in self.cseq))


class _Cat(_Several):
    """A constraint for each stretch along `dim`."""

    def __init__(
        self, cseq: Iterable[Constraint], dim: int = 0, lengths: Iterable[int] | None = None
    ) -> None:
        super().__init__(cseq, dim)
        self.lengths = [1] * len(self.cseq) if lengths is None else list(lengths)
        if len(self.lengths) != len(self.cseq):
            raise AssertionError(f"cat() has {len(self.cseq)} constraints, but {self.lengths=}")

    event_dim = property(lambda self: max(part.event_dim for part in self.cseq))

    def check(self, value: Tensor) -> Tensor:
        pieces = value.narrow(self.dim, 0, sum(self.lengths)).split(self.lengths, self.dim)
        return ops.cat([part.check(x) for part, x in zip(self.cseq, pieces)], self.dim)


class _Stack(_Several):
    """A constraint for each slice along `dim`."""

    @property
    def event_dim(self) -> int:
        most = max(part.event_dim for part in self.cseq)
        return most + (self.dim + most < 0)

    def check(self, value: Tensor) -> Tensor:
        pieces = value.unbind(self.dim)
        return ops.stack([part.check(x) for part, x in zip(self.cseq, pieces)], self.dim)


dependent, dependent_property = _Dependent(), _DependentProperty
independent, cat, stack = _IndependentConstraint, _Cat, _Stack
real, boolean, one_hot, simplex = _Real(), _Boolean(), _OneHot(), _Simplex()
real_vector = independent(real, 1)
greater_than, greater_than_eq, less_than = _GreaterThan, _GreaterThanEq, _LessThan
positive, nonnegative = greater_than(0.0), greater_than_eq(0.0)
interval, half_open_interval, integer_interval = _Interval, _HalfOpenInterval, _IntegerInterval
unit_interval = interval(0.0, 1.0)
nonnegative_integer, positive_integer = _IntegerGreaterThan(0), _IntegerGreaterThan(1)
multinomial = _Multinomial
lower_triangular, lower_cholesky = _LowerTriangular(), _LowerCholesky()
corr_cholesky, square, symmetric = _CorrCholesky(), _Square(), _Symmetric()
positive_semidefinite, positive_definite = _PositiveSemidefinite(), _PositiveDefinite()
