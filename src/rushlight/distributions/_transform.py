"""The base of transforms, their inverses and their chains."""

from __future__ import annotations

import math
import weakref
from collections.abc import Callable, Sequence
from typing import Any, NoReturn

from .._core import Tensor
from .._tensor import functions as ops
from . import constraints
from .constraints import Constraint
from .distribution import Shape
from .utils import _sum_rightmost, lazy_property


def with_event_dim(constraint: Constraint, event_dim: int) -> Constraint:
    """The constraint over events of at least that many dims."""
    more = event_dim - constraint.event_dim
    return constraints.independent(constraint, more) if more > 0 else constraint


class Transform:
    """A map from `domain` to `codomain`. With `cache_size=1` it remembers its last pair.

    A subclass gives `_call` and `_inverse`, and `log_abs_det_jacobian` if it is bijective.
    """

    bijective: Any = False
    domain: Any
    codomain: Any

    def __init__(self, cache_size: int = 0) -> None:
        if cache_size not in (0, 1):
            raise ValueError(f"{type(self).__name__}: 'cache_size' must be 0 or 1: {cache_size!r}")
        self._cache_size = cache_size
        self._inv: Any = None
        if cache_size:
            self._cached_x_y: tuple[Any, Any] = None, None
        super().__init__()

    def __getstate__(self) -> dict[str, Any]:
        return {k: None if isinstance(v, weakref.ref) else v for k, v in vars(self).items()}

    def _lacks(self, member: str) -> NoReturn:
        raise NotImplementedError(f"{type(self).__name__} does not implement {member}")

    @property
    def event_dim(self) -> int:
        """Of both the domain and the codomain."""
        if self.domain.event_dim != self.codomain.event_dim:
            raise ValueError(f"the domain and the codomain of {self} differ in 'event_dim'")
        return self.domain.event_dim

    def _kept_inverse(self, make: Callable[[], Transform]) -> Transform:
        inverse = None if self._inv is None else self._inv()
        if inverse is None:
            inverse = make()
            self._inv = weakref.ref(inverse)
        return inverse

    @property
    def inv(self) -> Transform:
        """The inverse, whose `inv` is this transform."""
        return self._kept_inverse(lambda: _InverseTransform(self))

    sign: Any = property(
        lambda self: self._lacks("sign"), doc="1 where a scalar map rises, and -1 where it falls."
    )

    def with_cache(self, cache_size: int = 1) -> Transform:
        """The same map, with that cache."""
        return self if cache_size == self._cache_size else self._with_other_cache(cache_size)

    def _with_other_cache(self, cache_size: int) -> Transform:
        if type(self).__init__ is not Transform.__init__:
            self._lacks("with_cache()")
        return type(self)(cache_size=cache_size)

    def __eq__(self, other: object) -> bool:
        return self is other

    def __ne__(self, other: object) -> bool:
        return not self.__eq__(other)

    def __call__(self, x: Tensor) -> Tensor:
        if not self._cache_size:
            return self._call(x)
        if x is not (pair := self._cached_x_y)[0]:
            pair = self._cached_x_y = x, self._call(x)
        return pair[1]

    def _inv_call(self, y: Tensor) -> Tensor:
        if not self._cache_size:
            return self._inverse(y)
        if y is not (pair := self._cached_x_y)[1]:
            pair = self._cached_x_y = self._inverse(y), y
        return pair[0]

    def _call(self, x: Tensor) -> Tensor:
        self._lacks("_call()")

    def _inverse(self, y: Tensor) -> Tensor:
        self._lacks("_inverse()")

    def log_abs_det_jacobian(self, x: Tensor, y: Tensor) -> Tensor:
        """The logarithm of how much the map stretches volume, where it takes `x` to `y`."""
        self._lacks("log_abs_det_jacobian()")

    def forward_shape(self, shape: Shape) -> Any:
        """The shape of the result, from the argument's."""
        return shape

    def inverse_shape(self, shape: Shape) -> Any:
        """The shape of the argument, from the result's."""
        return shape

    def __repr__(self) -> str:
        return f"{type(self).__name__}()"


def equal_by_class(cls: Any) -> Any:
    """For a transform that has no parameters."""
    cls.__eq__ = lambda self, other: isinstance(other, cls)
    return cls


class _InverseTransform(Transform):
    """What `inv` gives. It uses the cache of the transform that it inverts."""

    def __init__(self, transform: Transform) -> None:
        super().__init__(transform._cache_size)
        self._inv = transform

    domain = constraints.dependent_property(lambda self: self._inv.codomain, is_discrete=False)
    codomain = constraints.dependent_property(lambda self: self._inv.domain, is_discrete=False)
    bijective = property(lambda self: self._inv.bijective)
    sign = property(lambda self: self._inv.sign)

    @property
    def inv(self) -> Transform:
        return self._inv

    def with_cache(self, cache_size: int = 1) -> Transform:
        return self._inv.with_cache(cache_size).inv

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _InverseTransform) and self._inv == other._inv

    def __call__(self, x: Tensor) -> Tensor:
        return self._inv._inv_call(x)

    def log_abs_det_jacobian(self, x: Tensor, y: Tensor) -> Tensor:
        return -self._inv.log_abs_det_jacobian(y, x)

    def forward_shape(self, shape: Shape) -> Any:
        return self._inv.inverse_shape(shape)

    def inverse_shape(self, shape: Shape) -> Any:
        return self._inv.forward_shape(shape)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self._inv!r})"


def _event_dim_after(steps: Sequence[tuple[Constraint, Constraint]]) -> int:
    """The fewest dims that an event can have after steps from one constraint to another."""
    event_dim = 0
    for source, target in steps:
        event_dim = max(event_dim - source.event_dim, 0) + target.event_dim
    return event_dim


class ComposeTransform(Transform):
    """Applies `parts` in their order."""

    def __init__(self, parts: list[Transform], cache_size: int = 0) -> None:
        super().__init__(cache_size)
        self.parts = [part.with_cache(cache_size) for part in parts] if cache_size else parts

    def __eq__(self, other: object) -> bool:
        return isinstance(other, ComposeTransform) and self.parts == other.parts

    @constraints.dependent_property(is_discrete=False)
    def domain(self) -> Constraint:
        steps = [(part.codomain, part.domain) for part in reversed(self.parts)]
        return with_event_dim(steps[-1][1], _event_dim_after(steps)) if steps else constraints.real

    @constraints.dependent_property(is_discrete=False)
    def codomain(self) -> Constraint:
        steps = [(part.domain, part.codomain) for part in self.parts]
        return with_event_dim(steps[-1][1], _event_dim_after(steps)) if steps else constraints.real

    @lazy_property
    def bijective(self) -> bool:
        return all(part.bijective for part in self.parts)

    @lazy_property
    def sign(self) -> Any:
        return math.prod(part.sign for part in self.parts)

    @property
    def inv(self) -> Transform:
        return self._kept_inverse(self._reversed)

    def _reversed(self) -> Transform:
        inverse = ComposeTransform([part.inv for part in reversed(self.parts)])
        inverse._inv = weakref.ref(self)
        return inverse

    def _with_other_cache(self, cache_size: int) -> Transform:
        return ComposeTransform(self.parts, cache_size)

    def __call__(self, x: Tensor) -> Tensor:
        for part in self.parts:
            x = part(x)
        return x

    def log_abs_det_jacobian(self, x: Tensor, y: Tensor) -> Tensor:
        if not self.parts:
            return ops.zeros_like(x)
        total: Any = None
        event_dim = self.domain.event_dim
        for number, part in enumerate(self.parts, 1):
            image = y if number == len(self.parts) else part(x)
            spare_dims = event_dim - part.domain.event_dim
            term = _sum_rightmost(part.log_abs_det_jacobian(x, image), spare_dims)
            total = term if total is None else total + term
            x, event_dim = image, spare_dims + part.codomain.event_dim
        return total

    def forward_shape(self, shape: Shape) -> Any:
        for part in self.parts:
            shape = part.forward_shape(shape)
        return shape

    def inverse_shape(self, shape: Shape) -> Any:
        for part in reversed(self.parts):
            shape = part.inverse_shape(shape)
        return shape

    def __repr__(self) -> str:
        lines = ",\n    ".join(map(repr, self.parts))
        return f"{type(self).__name__}(\n    {lines}\n)"


identity_transform = ComposeTransform([])
