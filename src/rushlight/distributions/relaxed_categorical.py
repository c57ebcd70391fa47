"""A choice that can be differentiated, after Maddison, Mnih and Teh (2017)."""

from __future__ import annotations

import math

from .._core import Tensor
from . import constraints
from ._shared import WEIGHTS, OverCategorical, log_temperature, uniform_draws
from .categorical import Categorical
from .distribution import SCALAR, Distribution, Shape, expands
from .transformed_distribution import TransformedDistribution
from .transforms import ExpTransform
from .utils import clamp_probs

__all__ = ["ExpRelaxedCategorical", "RelaxedOneHotCategorical"]


@expands("_categorical", shared="temperature")
class ExpRelaxedCategorical(OverCategorical, Distribution):
    """The `log_softmax` of the logits plus Gumbel noise, over `temperature`."""

    arg_constraints, support, has_rsample = WEIGHTS, constraints.real_vector, True

    def __init__(
        self,
        temperature: Tensor,
        probs: Tensor | None = None,
        logits: Tensor | None = None,
        validate_args: bool | None = None,
    ) -> None:
        self._categorical, self.temperature = Categorical(probs, logits, False), temperature
        super().__init__(self._categorical.batch_shape, self.param_shape[-1:], validate_args)

    def rsample(self, sample_shape: Shape = SCALAR) -> Tensor:
        draws = clamp_probs(uniform_draws(self._param, self._extended_shape(sample_shape)))
        return ((self.logits - (-draws.log()).log()) / self.temperature).log_softmax(-1)

    def log_prob(self, value: Tensor) -> Tensor:
        if self._validate_args:
            self._validate_sample(value)
        count, scores = self._event_shape[0], self.logits - value * self.temperature
        normalizer = math.lgamma(count) + (count - 1) * log_temperature(self, scores)
        return scores.log_softmax(-1).sum(-1) + normalizer


@expands()
class RelaxedOneHotCategorical(TransformedDistribution):
    """On the simplex, and the nearer to a one-hot draw the lower the `temperature` is."""

    arg_constraints, support, has_rsample = WEIGHTS, constraints.simplex, True
    temperature = property(lambda self: self.base_dist.temperature)
    probs = property(lambda self: self.base_dist.probs)
    logits = property(lambda self: self.base_dist.logits)

    def __init__(
        self,
        temperature: Tensor,
        probs: Tensor | None = None,
        logits: Tensor | None = None,
        validate_args: bool | None = None,
    ) -> None:
        base = ExpRelaxedCategorical(temperature, probs, logits, validate_args)
        super().__init__(base, ExpTransform(), validate_args)
