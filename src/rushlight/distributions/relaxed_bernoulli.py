"""A trial whose outcome can be differentiated, after Maddison, Mnih and Teh (2017)."""

from __future__ import annotations

from .._core import Tensor
from .._ops.fused.activations import log_sigmoid
from . import constraints
from ._shared import ODDS, Odds, log_temperature, one_of, uniform_draws
from .distribution import SCALAR, Distribution, Param, Shape, expands
from .transformed_distribution import TransformedDistribution
from .transforms import SigmoidTransform
from .utils import broadcast_all, probs_to_logits

__all__ = ["LogitRelaxedBernoulli", "RelaxedBernoulli"]


@expands("probs logits _param", shared="temperature")
class LogitRelaxedBernoulli(Odds, Distribution):
    """The log odds plus logistic noise, over `temperature`."""

    arg_constraints, support = ODDS, constraints.real

    def __init__(
        self,
        temperature: Tensor,
        probs: Param | None = None,
        logits: Param | None = None,
        validate_args: bool | None = None,
    ) -> None:
        self.temperature = temperature
        self._set_odds(broadcast_all(one_of(self, probs, logits))[0], probs is None)
        super().__init__(self._param.shape, validate_args=validate_args)

    def rsample(self, sample_shape: Shape = SCALAR) -> Tensor:
        draws = uniform_draws(self._param, self._extended_shape(sample_shape))
        return (probs_to_logits(draws, is_binary=True) + self.logits) / self.temperature

    def log_prob(self, value: Tensor) -> Tensor:
        if self._validate_args:
            self._validate_sample(value)
        noise = value * self.temperature - self.logits
        return log_temperature(self, noise) + log_sigmoid(noise) + log_sigmoid(-noise)


@expands()
class RelaxedBernoulli(TransformedDistribution):
    """Between 0 and 1, and the nearer to a Bernoulli draw the lower the `temperature` is."""

    arg_constraints, support, has_rsample = ODDS, constraints.unit_interval, True
    temperature = property(lambda self: self.base_dist.temperature)
    probs = property(lambda self: self.base_dist.probs)
    logits = property(lambda self: self.base_dist.logits)

    def __init__(
        self,
        temperature: Tensor,
        probs: Param | None = None,
        logits: Param | None = None,
        validate_args: bool | None = None,
    ) -> None:
        base = LogitRelaxedBernoulli(temperature, probs, logits, validate_args)
        super().__init__(base, SigmoidTransform(), validate_args)
