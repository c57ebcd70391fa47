"""A choice among distributions of one kind."""

from __future__ import annotations

from .._core import Tensor, broadcast_shapes
from . import constraints
from .categorical import Categorical
from .constraints import Constraint
from .distribution import SCALAR, Distribution, Shape, expands

__all__ = ["MixtureSameFamily"]


@expands("_mixture_distribution _component_distribution", shared="_num_component _event_ndims")
class MixtureSameFamily(Distribution):
    """A Categorical chooses along the last batch dim of `component_distribution`."""

    arg_constraints = {}
    mixture_distribution = property(lambda self: self._mixture_distribution)
    component_distribution = property(lambda self: self._component_distribution)

    def __init__(
        self,
        mixture_distribution: Categorical,
        component_distribution: Distribution,
        validate_args: bool | None = None,
    ) -> None:
        choice, parts = mixture_distribution, component_distribution
        if not (isinstance(choice, Categorical) and isinstance(parts, Distribution)):
            raise ValueError(
                f"MixtureSameFamily needs a Categorical and a distribution: {choice!r}, {parts!r}"
            )
        batch, count = parts.batch_shape[:-1], choice.param_shape[-1]
        pairs = zip(reversed(batch), reversed(choice.batch_shape))
        if parts.batch_shape[-1] != count or any(a != b and 1 not in (a, b) for a, b in pairs):
            raise ValueError(
                f"MixtureSameFamily: weights of shape {list(choice.param_shape)} do not fit "
                f"components with the batch shape {list(parts.batch_shape)}"
            )
        batch = broadcast_shapes(batch, choice.batch_shape)
        self._mixture_distribution, self._component_distribution = choice, parts
        self._num_component, self._event_ndims = count, len(parts.event_shape)
        super().__init__(batch, parts.event_shape, validate_args)

    @constraints.dependent_property
    def support(self) -> Constraint:
        return constraints.MixtureSameFamilyConstraint(self._component_distribution.support)

    def _pad(self, x: Tensor) -> Tensor:
        return x.unsqueeze(-1 - self._event_ndims)

    def _averaged(self, each: Tensor) -> Tensor:
        weights = self._mixture_distribution.probs
        weights = weights.reshape((*weights.shape, *[1] * self._event_ndims))
        return (weights * each).sum(-1 - self._event_ndims)

    @property
    def mean(self) -> Tensor:
        return self._averaged(self._component_distribution.mean)

    @property
    def variance(self) -> Tensor:
        parts = self._component_distribution
        return self._averaged(parts.variance + (parts.mean - self._pad(self.mean)).square())

    def cdf(self, x: Tensor) -> Tensor:
        each = self._component_distribution.cdf(self._pad(x))
        return (self._mixture_distribution.probs * each).sum(-1)

    def log_prob(self, x: Tensor) -> Tensor:
        if self._validate_args:
            self._validate_sample(x)
        each = self._component_distribution.log_prob(self._pad(x))
        return (each + self._mixture_distribution.logits.log_softmax(-1)).logsumexp(-1)

    def sample(self, sample_shape: Shape = SCALAR) -> Tensor:
        choice, parts = self._mixture_distribution, self._component_distribution
        batch, event, dim = self._batch_shape, self._event_shape, -1 - self._event_ndims
        if choice.batch_shape != batch:  # or members of the batch would share their choices
            choice = choice.expand(batch)
        if parts.batch_shape[:-1] != batch:
            parts = parts.expand((*batch, self._num_component))
        chosen = choice.sample(sample_shape)
        index = chosen.reshape((*chosen.shape, *[1] * -dim)).expand((*chosen.shape, 1, *event))
        return parts.sample(sample_shape).gather(dim, index).squeeze(dim)

    def __repr__(self) -> str:
        parts = f"  {self._mixture_distribution},\n  {self._component_distribution}"
        return f"{type(self).__name__}(\n{parts})"
