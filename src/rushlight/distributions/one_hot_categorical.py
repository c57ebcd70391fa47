"""One of several categories, as a vector."""

from __future__ import annotations

from .._core import Tensor
from .._tensor import functions as ops
from . import constraints
from ._matrices import identity_like
from ._shared import WEIGHTS, OverCategorical
from .categorical import Categorical
from .distribution import SCALAR, Distribution, Shape, expands

__all__ = ["OneHotCategorical", "OneHotCategoricalStraightThrough"]


@expands("_categorical")
class OneHotCategorical(OverCategorical, Distribution):
    """A vector of zeros, with a 1 at an index from `Categorical(probs, logits)`."""

    arg_constraints, support, has_enumerate_support = WEIGHTS, constraints.one_hot, True

    def __init__(
        self,
        probs: Tensor | None = None,
        logits: Tensor | None = None,
        validate_args: bool | None = None,
    ) -> None:
        self._categorical = Categorical(probs, logits, validate_args)
        super().__init__(self._categorical.batch_shape, self.param_shape[-1:], validate_args)

    def _validate_parameters(self) -> None:
        """The Categorical has done so."""

    def _encoded(self, indices: Tensor) -> Tensor:
        places = ops.arange(self._event_shape[0], device=indices.device)
        return (indices.unsqueeze(-1) == places).to(self._param.dtype).contiguous()

    @property
    def mean(self) -> Tensor:
        return self.probs

    @property
    def mode(self) -> Tensor:
        return self._encoded(self._categorical.mode)

    @property
    def variance(self) -> Tensor:
        return self.probs * (1 - self.probs)

    def sample(self, sample_shape: Shape = SCALAR) -> Tensor:
        return self._encoded(self._categorical.sample(sample_shape))

    def log_prob(self, value: Tensor) -> Tensor:
        if self._validate_args:
            self._validate_sample(value)
        return self._categorical.log_prob(value.max(-1).indices)

    def entropy(self) -> Tensor:
        return self._categorical.entropy()

    def enumerate_support(self, expand: bool = True) -> Tensor:
        return self._enumerated(identity_like(self._param), expand)


class OneHotCategoricalStraightThrough(OneHotCategorical):
    """The same, and a draw passes its gradient to the chances as if it were they."""

    has_rsample = True

    def rsample(self, sample_shape: Shape = SCALAR) -> Tensor:
        return self.sample(sample_shape) + (self.probs - self.probs.detach())
