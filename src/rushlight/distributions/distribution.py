"""What all distributions share: shapes, validation and expansion."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NoReturn, Self, TypeVar

from .._base.checks import warn
from .._base.sizes import Size
from .._core import Tensor
from .._ops.reductions.reduction import _is_all_true
from ..autograd.grad_mode import no_grad
from .constraints import Constraint, _Dependent, _IndependentConstraint
from .utils import lazy_property

__all__ = ["Distribution"]

Shape = Sequence[int]
Param = Tensor | float
Kind = TypeVar("Kind", bound=type)
SCALAR = Size()


def _holds(constraint: Constraint, value: Tensor) -> bool:
    while type(constraint) is _IndependentConstraint and value.ndim >= constraint.event_dim:
        constraint = constraint.base_constraint  # the verdict is over all events anyway
    return bool(_is_all_true(constraint.check(value)))


class Distribution:
    """A batch of probability distributions. A sample's shape is its own, the batch's, the event's.

    A subclass gives `arg_constraints`, `support`, and those methods that it can.
    """

    has_rsample: Any = False
    has_enumerate_support: Any = False
    _validate_args: Any = __debug__

    @staticmethod
    def set_default_validate_args(value: bool) -> None:
        """Whether distributions check parameters and values, unless `validate_args` is given."""
        if value not in (True, False):
            raise ValueError(f"set_default_validate_args(): expected a bool, not {value!r}")
        Distribution._validate_args = value

    def __init__(
        self,
        batch_shape: Size = SCALAR,
        event_shape: Size = SCALAR,
        validate_args: bool | None = None,
    ) -> None:
        self._batch_shape, self._event_shape = batch_shape, event_shape
        if validate_args is not None:
            self._validate_args = validate_args
        if self._validate_args:
            self._validate_parameters()
        super().__init__()

    def _lacks(self, member: str) -> NoReturn:
        raise NotImplementedError(f"{type(self).__name__} does not implement {member}")

    def _warn_unchecked(self, member: str) -> None:
        warn(f"{type(self).__name__} cannot validate: define {member}, or pass validate_args=False")

    def _validate_parameters(self) -> None:
        try:
            constraints = self.arg_constraints
        except NotImplementedError:
            return self._warn_unchecked("arg_constraints")
        given = self.__dict__
        for name, constraint in constraints.items():
            if isinstance(constraint, _Dependent):
                continue
            if name not in given and isinstance(getattr(type(self), name), lazy_property):
                continue
            if not _holds(constraint, value := getattr(self, name)):
                raise ValueError(
                    f"Expected parameter {name} of {type(self).__name__} to satisfy the constraint "
                    f"{constraint}, but found invalid values:\n{value!r}"
                )

    def _validate_sample(self, value: Tensor) -> None:
        """Raise ValueError unless `value` fits the shapes and lies in the support."""
        name, batch, event = type(self).__name__, self._batch_shape, self._event_shape
        if not isinstance(value, Tensor):
            raise ValueError(f"{name}: 'value' must be a tensor, not {value!r}")
        if event or value.shape != batch:
            shape, whole = (*value.shape,), (*batch, *event)
            pairs = zip(shape[::-1], whole[::-1])
            if (event and shape[-len(event) :] != event) or (
                shape != whole and any(a != b and 1 not in (a, b) for a, b in pairs)
            ):
                raise ValueError(
                    f"{name}: a value of shape {list(shape)} does not fit the batch shape "
                    f"{list(batch)} and the event shape {list(event)}"
                )
        try:
            support = self.support
        except NotImplementedError:
            return self._warn_unchecked("support")
        if not _holds(support, value):
            raise ValueError(
                f"Expected value argument of {name} to be within the support ({support}), "
                f"but found invalid values:\n{value!r}"
            )

    @property
    def batch_shape(self) -> Size:
        """The shape over which the parameters vary."""
        return self._batch_shape

    @property
    def event_shape(self) -> Size:
        """The shape of one draw."""
        return self._event_shape

    def _extended_shape(self, sample_shape: Shape = SCALAR) -> Size:
        if sample_shape or self._event_shape or type(self._batch_shape) is not Size:
            return Size((*sample_shape, *self._batch_shape, *self._event_shape))
        return self._batch_shape

    arg_constraints: Any = property(
        lambda self: self._lacks("arg_constraints"), doc="The constraint on each parameter."
    )
    support: Any = property(lambda self: self._lacks("support"), doc="The constraint on samples.")

    @property
    def mean(self) -> Tensor:
        """NaN where there is none."""
        self._lacks("mean")

    @property
    def mode(self) -> Tensor:
        """The most likely value, and NaN where there is no single one."""
        self._lacks("mode")

    @property
    def variance(self) -> Tensor:
        """Of each element of an event."""
        self._lacks("variance")

    @property
    def stddev(self) -> Tensor:
        """The root of the variance."""
        return self.variance.sqrt()

    def sample(self, sample_shape: Shape = SCALAR) -> Tensor:
        """Draws that have no gradient."""
        with no_grad():
            return self.rsample(sample_shape)

    def rsample(self, sample_shape: Shape = SCALAR) -> Tensor:
        """Draws that can be differentiated by the parameters."""
        self._lacks("rsample()")

    def sample_n(self, n: int) -> Tensor:
        """The old spelling of `sample((n,))`."""
        warn("sample_n(n) is deprecated; use sample((n,))", FutureWarning)
        return self.sample(Size((n,)))

    def log_prob(self, value: Tensor) -> Tensor:
        """The logarithm of the density or mass at each event."""
        self._lacks("log_prob()")

    def cdf(self, value: Tensor) -> Tensor:
        """The chance of a draw that is at most `value`."""
        self._lacks("cdf()")

    def icdf(self, value: Tensor) -> Tensor:
        """The inverse of cdf()."""
        self._lacks("icdf()")

    def enumerate_support(self, expand: bool = True) -> Tensor:
        """Every value, along the first dim. The batch's dims have size 1 unless `expand`."""
        self._lacks("enumerate_support()")

    def _enumerated(self, values: Tensor, expand: bool) -> Tensor:
        batch, event = self._batch_shape, self._event_shape
        values = values.view((len(values), *[1] * len(batch), *event))
        return values.expand((len(values), *batch, *event)) if expand else values

    def entropy(self) -> Tensor:
        """In nats."""
        self._lacks("entropy()")

    def perplexity(self) -> Tensor:
        """The exponential of the entropy."""
        return self.entropy().exp()

    def expand(self, batch_shape: Shape, _instance: Any = None) -> Self:
        """The same distribution over a larger batch, with views of its parameters.

        A subclass with its own `__init__` passes the instance to fill.
        """
        self._lacks("expand()")

    def _get_checked_instance(self, cls: Any, _instance: Any = None) -> Any:
        if _instance is not None:
            return _instance
        if type(self).__init__ != cls.__init__:
            self._lacks(f"expand(), which it must since its __init__ is not {cls.__name__}'s")
        return self.__new__(type(self))

    def __repr__(self) -> str:
        given = [(name, vars(self)[name]) for name in self.arg_constraints if name in vars(self)]
        shown = (f"{name}: {x if x.numel() == 1 else x.size()}" for name, x in given)
        return f"{type(self).__name__}({', '.join(shown)})"


def expands(batched: str = "", shared: str = "") -> Callable[[Kind], Kind]:
    """Gives a class its expand(). `batched` names tensors and distributions that lead with the
    batch's dims, and `shared` the other attributes. A lazy one that is not yet computed stays so.
    """

    def install(cls: Any) -> Any:
        extends_parent = cls.expand is not Distribution.expand

        def expand(self: Any, batch_shape: Shape, _instance: Any = None) -> Any:
            new, batch_shape = self._get_checked_instance(cls, _instance), Size(batch_shape)
            old_ndim, done = len(self.batch_shape), {}
            for name in shared.split():
                setattr(new, name, getattr(self, name))
            for name in batched.split():
                is_lazy = isinstance(getattr(cls, name, None), lazy_property)
                if (is_lazy and name not in vars(self)) or (old := getattr(self, name)) is None:
                    continue
                if id(old) not in done:  # two names for one tensor stay so
                    shape = old.batch_shape if isinstance(old, Distribution) else old.shape
                    done[id(old)] = old.expand(batch_shape + shape[old_ndim:])
                setattr(new, name, done[id(old)])
            if extends_parent:
                return super(cls, self).expand(batch_shape, _instance=new)
            Distribution.__init__(new, batch_shape, self._event_shape, validate_args=False)
            new._validate_args = self._validate_args
            return new

        expand.__module__, expand.__qualname__ = cls.__module__, f"{cls.__name__}.expand"
        expand.__doc__, cls.expand = Distribution.expand.__doc__, expand
        return cls

    return install
